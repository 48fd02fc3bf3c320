"""Dates, times and zones of the standard library, pytz, dateutil and pydantic."""

import re
import zoneinfo
from datetime import date, datetime, time, timedelta, timezone
from functools import cache

from dbos_tui.model.values import Record, Scalar, Value
from dbos_tui.payloads.notation import brief

_ZONE = "timezone"
_DURATION = re.compile(r"(?:(-?\d+) days?, )?(\d+):(\d\d):(\d\d)")
_ZONE_CHARS = 80


def interpret(name: str, args: list[Value], state: Value) -> Value:
    """Return the value of a pickled date, time, duration or zone, or None for anything else."""
    match name, args:
        case "datetime.date", [bytes(packed)] if len(packed) == 4:
            return Scalar("date", _date(packed).isoformat())
        case "datetime.time", [bytes(packed), *zone] if len(packed) == 6:
            return Scalar("time", _time(packed).isoformat() + _zone_suffix(zone, None))
        case "datetime.datetime", [bytes(packed), *zone] if len(packed) == 10:
            moment = datetime.combine(_date(packed), _time(packed[4:])).replace(fold=packed[2] >> 7)
            return Scalar("datetime", moment.isoformat() + _zone_suffix(zone, moment))
        case "datetime.timedelta", [int(days), int(seconds), int(microseconds)]:
            return Scalar("timedelta", str(timedelta(days, seconds, microseconds)))
    return _time_zone(name, args, state)


def _time_zone(name: str, args: list[Value], state: Value) -> Value:
    match name, args:
        case "datetime.timezone", [Scalar("timedelta", text), *_]:
            return _fixed_zone(text)
        case "zoneinfo.ZoneInfo._unpickle", [str(key), _]:
            return Scalar(_ZONE, key)
        case "pytz._p", [str(key), int(seconds), *_]:
            return Scalar(_ZONE, f"{_offset(timedelta(seconds=seconds))}[{key}]")
        case "pytz._p", [str(key)]:
            return Scalar(_ZONE, key)
        case _, [] if name == "pytz._UTC" or (name.startswith("dateutil.") and name.endswith(".tzutc")):
            return Scalar(_ZONE, "+00:00")
        case _, [_, Scalar("timedelta", text)] if name.startswith("dateutil.") and name.endswith(".tzoffset"):
            return _fixed_zone(text)
        case _, [int(seconds)] if name.startswith("pydantic_core.") and name.endswith(".TzInfo"):
            return Scalar(_ZONE, _offset(timedelta(seconds=seconds)))
    match name, state:
        case "dateutil.tz.tz.tzoffset", {"_offset": Scalar("timedelta", text)}:
            return _fixed_zone(text)
        case "dateutil.tz.tz.tzfile", {"_filename": str(path)}:
            return Scalar(_ZONE, path.rpartition("zoneinfo/")[2])
    return None


def _date(packed: bytes) -> date:
    # The top bit of the month, and of a time's hour, says which of two equal clock times is meant.
    return date(int.from_bytes(packed[:2]), packed[2] & 0x7F, packed[3])


def _time(packed: bytes) -> time:
    return time(packed[0] & 0x7F, packed[1], packed[2], int.from_bytes(packed[3:6]))


def _fixed_zone(duration: str) -> Value:
    found = _DURATION.match(duration)
    if not found:
        return None
    days, hours, minutes, seconds = (int(part or 0) for part in found.groups())
    return Scalar(_ZONE, _offset(timedelta(days=days, hours=hours, minutes=minutes, seconds=seconds)))


def _offset(ahead: timedelta) -> str:
    return time(tzinfo=timezone(ahead)).isoformat().removeprefix("00:00:00")


def _zone_suffix(zones: list[Value], moment: datetime | None) -> str:
    match zones:
        case [] | [None]:
            return ""
        case [Scalar("timezone", text)] if text.startswith(("+", "-")):
            return text
        # Only a listed key is looked up, so stored text never names a file or module.
        case [Scalar("timezone", key)] if moment and key in _zone_keys():
            return f"{_offset(zoneinfo.ZoneInfo(key).utcoffset(moment) or timedelta())}[{key}]"
        case [Scalar("timezone", name) | Record(name)]:
            return f"[{name}]"
    return f"[{brief(zones[0], _ZONE_CHARS)}]"


@cache
def _zone_keys() -> set[str]:
    return zoneinfo.available_timezones()

"""Parses and formats times and durations, which are milliseconds throughout."""

import math
import re
from datetime import UTC, datetime, timedelta, tzinfo

from dbos_tui.model.errors import UsageError

SECOND = 1000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR
WEEK = 7 * DAY
ENDLESS_SECONDS = 10**15  # near where its milliseconds overflow 64 bits

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
# Years 2 to 9998: what datetime can show in any zone. Stored deadlines can lie beyond.
_EARLIEST, _LATEST = -62_100_000_000_000, 253_370_000_000_000
_UNITS = {"s": SECOND, "m": MINUTE, "h": HOUR, "d": DAY, "w": WEEK}
_ROUND_SPANS = (
    *(count * unit for unit in (SECOND, MINUTE) for count in (1, 2, 5, 10, 15, 30)),
    *(count * HOUR for count in (1, 2, 3, 6, 12, 24, 48)),
)
_AMOUNT = re.compile(r"([0-9]{1,9}(?:\.[0-9]{1,9})?)([smhdw])")


def moment(ms: int) -> datetime:
    """Convert epoch milliseconds to a UTC datetime, clamped to the range that can be shown."""
    return _EPOCH + timedelta(milliseconds=round(min(max(ms, _EARLIEST), _LATEST)))


def iso(ms: int | None) -> str | None:
    """Format a time as ISO 8601 in UTC, the form of every time in JSON."""
    if ms is None:
        return None
    return moment(ms).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def full_time(ms: int, zone: tzinfo | None = None) -> str:
    """Format a time with its date and zone. The default zone is the local one."""
    return moment(ms).astimezone(zone).strftime("%Y-%m-%d %H:%M:%S %Z")


def parse_span(text: str) -> int | None:
    """Parse a duration such as `90m` or `1h30m` into milliseconds. Return None if it is invalid."""
    text = text.lower()
    if not text or _AMOUNT.sub("", text):
        return None
    return round(sum(float(amount) * _UNITS[unit] for amount, unit in _AMOUNT.findall(text)))


def parse_timeout(timeout: str) -> int:
    """Parse the value of --timeout into milliseconds, or raise UsageError."""
    if (timeout_ms := 0 if timeout == "0" else parse_span(timeout)) is None:
        raise UsageError(f"--timeout takes a time such as 30s, 10m or 1h30m, not '{timeout}'")
    return timeout_ms


def parse_instant(text: str) -> int | None:
    """Parse a typed ISO 8601 date or time, or return None. Without an offset it is local time."""
    try:
        return round(datetime.fromisoformat(text.upper()).timestamp() * 1000)
    except (ValueError, OverflowError, OSError):
        return None


def stored_instant(text: str | None) -> int | None:
    """Parse an ISO 8601 time that an SDK wrote, or return None. Without an offset it is UTC."""
    try:
        # Java adds the zone's name in brackets.
        time = datetime.fromisoformat((text or "").partition("[")[0])
    except ValueError:
        return None
    return round(time.replace(tzinfo=time.tzinfo or UTC).timestamp() * 1000)


def lifetime(ms: int | None) -> str:
    """Format how long a workflow took. Zero is `<1s`, since SQLite before 3.42 stores whole seconds."""
    return "<1s" if ms == 0 else span(ms)


def period(seconds: float) -> str:
    """Format a rate limit's period, which an application can make infinite."""
    return span(round(seconds * 1000)) if seconds < ENDLESS_SECONDS else "endless period"


def span(ms: int | None) -> str:
    """Format a duration in at most two units: 120ms, 1.2s, 4m 10s, 3d 2h. None gives empty text."""
    if ms is None:
        return ""
    ms = max(int(ms), 0)  # SQLite can hold a time with a fraction
    if ms < SECOND:
        return f"{ms}ms"
    if ms < 10 * SECOND:
        return f"{ms // 100 / 10:g}s"
    for large, small in ("dh", "hm", "ms"):
        if ms >= _UNITS[large]:
            whole, rest = divmod(ms, _UNITS[large])
            parts = rest // _UNITS[small]
            return f"{whole}{large} {parts}{small}" if parts else f"{whole}{large}"
    return f"{ms // SECOND}s"


def round_span(least: float) -> int:
    """Return the shortest round duration, such as 5s, 15m or 6h, that is at least this many milliseconds."""
    return next((each for each in _ROUND_SPANS if each >= least), math.ceil(least / WEEK) * WEEK)

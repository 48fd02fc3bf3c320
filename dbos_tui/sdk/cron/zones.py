"""Converts between instants (epoch milliseconds) and wall clocks (naive datetimes)."""

from bisect import bisect_left
from datetime import UTC, datetime, timedelta, tzinfo
from functools import lru_cache
from itertools import pairwise
from zoneinfo import ZoneInfo, available_timezones

from dbos_tui.model.errors import UsageError
from dbos_tui.model.times import HOUR, WEEK

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MILLISECOND = timedelta(milliseconds=1)


def load_zone(name: str | None) -> tzinfo:
    """Return the zone for an IANA name, or for a fixed offset as Java may store it. No name means UTC."""
    if not name:
        return UTC
    try:
        offset = name.removeprefix("UTC").removeprefix("GMT")
        if offset == "Z" or (offset.startswith(("+", "-")) and ":" in offset):
            return datetime.strptime(offset, "%z").tzinfo or UTC
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        # TypeScript accepts a name in any case, and stores it as given.
        for known in available_timezones():
            if known.lower() == name.lower():
                return ZoneInfo(known)
        raise UsageError(f"{name[:80]!r} is not a time zone; use a name such as Europe/Paris.") from None


def local_time(ms: int, zone: tzinfo) -> datetime:
    return (_EPOCH + ms * _MILLISECOND).astimezone(zone)


def epoch_ms(moment: datetime) -> int:
    return (moment - _EPOCH) // _MILLISECOND


def wall_clock(ms: int, zone: tzinfo) -> datetime:
    return local_time(ms, zone).replace(tzinfo=None, fold=0)


def offset_ms(ms: int, zone: tzinfo) -> int:
    return (local_time(ms, zone).utcoffset() or timedelta()) // _MILLISECOND


def instants_showing(wall: datetime, zone: tzinfo) -> list[int]:
    """Return the instants of a wall-clock time: none if daylight saving skips it, two if it repeats it."""
    first, second = (epoch_ms(wall.replace(tzinfo=zone, fold=fold)) for fold in (0, 1))
    return [] if first > second else sorted({first, second})


@lru_cache(maxsize=4)
def distinct_zones(year: int) -> tuple[tzinfo, ...]:
    """Return one zone for each distinct pattern of UTC offsets in this year and the next."""
    start = epoch_ms(datetime(year, 1, 1, tzinfo=UTC))
    zones = (ZoneInfo(name) for name in sorted(available_timezones()))
    return tuple({_clock_changes(zone, start): zone for zone in zones}.values())


def _clock_changes(zone: tzinfo, start: int) -> tuple[tuple[int, int], ...]:
    """Return the zone's offset at `start` and each change in the next two years, as (time, offset)."""
    samples = [(ms, offset_ms(ms, zone)) for ms in range(start, start + 108 * WEEK, 3 * WEEK)]
    changes = [samples[0]]
    for (earlier, old), (later, new) in pairwise(samples):
        if old != new:
            hours = range(earlier, later + 1, HOUR)
            changes.append((hours[bisect_left(hours, True, key=lambda ms: offset_ms(ms, zone) != old)], new))
    return tuple(changes)

"""Times, sizes and counts as people read them. Times are epoch milliseconds."""

from collections.abc import Sequence
from datetime import tzinfo

from dbos_tui.model.times import moment

_BARS = "▁▂▃▄▅▆▇█"


def short_time(ms: int, now: int, zone: tzinfo | None = None) -> str:
    """Format a time in at most 12 characters, with only as much of the date as tells it from today."""
    then, today = moment(ms).astimezone(zone), moment(now).astimezone(zone)
    if then.date() == today.date():
        return then.strftime("%H:%M:%S")
    if abs((then - today).days) < 180:
        return then.strftime("%b %d %H:%M")
    return then.strftime("%Y-%m-%d")


def zone_name(now: int, zone: tzinfo | None = None) -> str:
    return moment(now).astimezone(zone).strftime("%Z")


def size(n_bytes: int) -> str:
    """Format a number of bytes, such as `1.5 MB`."""
    for unit, scale in (("GB", 10**9), ("MB", 10**6), ("kB", 10**3)):
        if n_bytes >= scale:
            return f"{n_bytes / scale:.1f} {unit}"
    return f"{n_bytes} B"


def dollars(cost: float) -> str:
    return f"${cost:,.2f}" if cost >= 1 or not cost else f"${cost:.4f}" if cost >= 0.0001 else "<$0.0001"


def sparkline(counts: Sequence[int]) -> str:
    """Return one bar character for each count. Only zero gets the lowest bar, so a single event shows."""
    peak = max(counts, default=0)
    return "".join(_BARS[-(-count * (len(_BARS) - 1) // peak) if count else 0] for count in counts)

"""A scale of time on which long waits are shortened, so that the work between them can be seen."""

from bisect import bisect_right
from collections.abc import Iterable, Sequence

from dbos_tui.model.times import SECOND

SHORTEST_GAP = SECOND
# A wait is long if it exceeds all the work together. It is then drawn as this share of that work.
SHORTENED_SHARE = 0.15

Interval = tuple[float, float]


def gaps_between(intervals: Iterable[Interval]) -> list[Interval]:
    """Return the times from the first interval to the last that none of them covers, oldest first."""
    gaps: list[Interval] = []
    reached = None
    for start, end in sorted(intervals):
        if reached is not None and start > reached:
            gaps.append((reached, start))
        reached = end if reached is None else max(reached, end)
    return gaps


class TimeScale:
    """Maps times to positions on an axis, compressing each interval in `waits` to `length`."""

    def __init__(self, waits: Sequence[Interval] = (), length: float = 1) -> None:
        self._times: list[float] = []
        self._positions: list[float] = []
        saved = 0.0
        for start, end in waits:
            self._times += start, end
            self._positions += start - saved, start - saved + length
            saved += end - start - length

    @classmethod
    def around(cls, work: Sequence[Interval], start: float, end: float) -> "TimeScale":
        """Return a scale from `start` to `end` that compresses the long idle gaps between the `work`
        intervals.
        """
        waits = [
            it for it in gaps_between([(start, start), *work, (end, end)]) if it[1] - it[0] >= SHORTEST_GAP
        ]
        busy = max(end - start - sum(last - first for first, last in waits), 1)
        long = [(first, last) for first, last in waits if last - first > busy]
        return cls(long, busy * SHORTENED_SHARE) if work else cls()

    @property
    def shortened(self) -> list[float]:
        """Return the position of the middle of each shortened wait."""
        return [(a + b) / 2 for a, b in zip(self._positions[::2], self._positions[1::2], strict=True)]

    def position(self, time: float) -> float:
        return _interpolate(time, self._times, self._positions)

    def time(self, position: float) -> float:
        return _interpolate(position, self._positions, self._times)


def _interpolate(value: float, known: Sequence[float], results: Sequence[float]) -> float:
    """Map a value from the `known` points to `results` by linear interpolation, with slope 1 past the
    ends.
    """
    at = bisect_right(known, value)
    if at in (0, len(known)):
        nearest = max(at - 1, 0)
        return results[nearest] + value - known[nearest] if known else value
    share = (value - known[at - 1]) / (known[at] - known[at - 1])
    return results[at - 1] + share * (results[at] - results[at - 1])

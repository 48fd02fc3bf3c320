"""Arrival and completion rates of queues."""

from bisect import bisect_right
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise
from math import sqrt

from dbos_tui.model.times import MINUTE, SECOND

RATE_PERIOD = 10 * MINUTE
ENOUGH_EVENTS = 5
BURST_DEVIATIONS = 4  # every arrival is tried as the end of a burst, so chance alone would reach 2
BURSTS_IN_A_PATTERN = 3


@dataclass(frozen=True, slots=True)
class Rates:
    """A queue's arrivals and completions per minute."""

    arrivals_per_minute: float
    completions_per_minute: float
    period: int  # the milliseconds up to now that they were measured over

    def drains_in(self, backlog: int) -> int | None:
        """Return the milliseconds until this backlog is empty, or None if it is not shrinking."""
        gain = self.completions_per_minute - self.arrivals_per_minute
        return 0 if not backlog else round(backlog / gain * MINUTE) if gain > 0 else None


@dataclass(frozen=True)
class Flow:
    """The times, in order, of all of a queue's arrivals and completions after `since`."""

    since: int
    now: int
    arrivals: tuple[int, ...] = ()
    completions: tuple[int, ...] = ()

    def rates(self, *, has_backlog: bool) -> Rates:
        """Return the queue's arrivals and completions per minute, normally over the last ten minutes.

        With `has_backlog`, the window is longer if few workflows completed, and starts no earlier than
        the last burst of arrivals or change of trend.
        """
        start = self.now - RATE_PERIOD
        if has_backlog and self.counts(start)[1] < ENOUGH_EVENTS:
            start = self.since
        if len(self._depths) >= ENOUGH_EVENTS:
            start = max(start, self._depths[0][0] - 1)
        if has_backlog:
            turn = self._end_of_burst(start) or self._falling_since(start) or self.growing_since
            start = max(start, turn or start)
        start = max(start, self.since)
        period = max(self.now - start, SECOND)
        arrived, completed = self.counts(start)
        return Rates(arrived * MINUTE / period, completed * MINUTE / period, period)

    def counts(self, after: int, until: int | None = None) -> tuple[int, int]:
        """Return the numbers of arrivals and of completions in a time range."""
        end = self.now if until is None else until
        arrived, completed = (
            bisect_right(times, end) - bisect_right(times, after)
            for times in (self.arrivals, self.completions)
        )
        return arrived, completed

    @cached_property
    def growing_since(self) -> int | None:
        """Return when the backlog was last at its lowest, if it has grown in each third of the time since."""
        if (start := self._lowest_at) is None:
            return None
        edges = [start + (self.now - start) * third // 3 for third in range(4)]
        grew = all(
            arrived > completed for arrived, completed in (self.counts(*third) for third in pairwise(edges))
        )
        arrived, completed = self.counts(start)
        return start if grew and _beyond_chance(arrived, completed) else None

    def _end_of_burst(self, start: int) -> int | None:
        """Return when the last burst of arrivals after `start` ended, unless another one is due."""
        end = None
        while drop := self._sharpest_drop(end or start):
            end = drop
        return None if end is None or self._is_next_burst_due(end) else end

    def _sharpest_drop(self, start: int) -> int | None:
        """Return the arrival time after which the arrival rate fell most sharply, if it clearly did."""

        def counts_around(time: int) -> tuple[int, int]:
            return self.counts(max(2 * time - self.now - 1, start), time)[0], self.counts(time)[0]

        times = self.arrivals[bisect_right(self.arrivals, start) :]
        split = max(times, key=lambda time: _deviations(*counts_around(time)), default=None)
        if split is None or _deviations(*counts_around(split)) <= BURST_DEVIATIONS:
            return None
        # The burst ended where arrivals were furthest ahead of their average pace around the split.
        earliest = 2 * split - self.now - 1
        pace = sum(counts_around(split)) / (self.now - earliest)
        return max((count - pace * t, t) for count, t in enumerate(times) if earliest < t <= split)[1]

    def _is_next_burst_due(self, end: int) -> bool:
        """Return whether bursts have come again and again, with pauses as long as the one since `end`."""
        width = max(int(self.now - end) // 3, SECOND)
        slices = (self.counts(until - width, until) for until in range(end, int(self.since), -width))
        is_burst = [False, *(_deviations(*counts) > BURST_DEVIATIONS for counts in slices)]
        return sum(burst and not other for other, burst in pairwise(is_burst)) >= BURSTS_IN_A_PATTERN

    def _falling_since(self, start: int) -> int | None:
        """Return when the backlog peaked after `start`, if it has clearly been shrinking since."""
        _, peak = max(((depth, time) for time, depth in self._depths if time > start), default=(0, start))
        arrived, completed = self.counts(peak)
        # Work that comes in batches has a fall after each, which must outlast the gaps between them.
        rise = self.arrivals[bisect_right(self.arrivals, self._lowest_at or self.since) :]
        gap = max((later - earlier for earlier, later in pairwise(rise) if later <= peak), default=0)
        has_stopped = completed and not arrived and self.now - peak > 3 * gap
        return (
            peak
            if has_stopped or (_beyond_chance(completed, arrived) and self.now - peak > 1.5 * gap)
            else None
        )

    @cached_property
    def _lowest_at(self) -> int | None:
        """Return the last time at which the backlog was at its lowest, or None if that is now."""
        depths = [0, *(depth for _, depth in self._depths)]
        events = max(range(len(depths)), key=lambda place: (-depths[place], place))
        return self._depths[events][0] - 1 if events < len(self._depths) else None

    @cached_property
    def _depths(self) -> list[tuple[int, int]]:
        """Return the time of each event, with the backlog after it relative to the backlog at `since`."""
        events = sorted([*((time, 1) for time in self.arrivals), *((time, -1) for time in self.completions)])
        depths = accumulate(change for _, change in events)
        return [(time, depth) for (time, _), depth in zip(events, depths, strict=True)]


def _deviations(more: int, fewer: int) -> float:
    """Return the difference of two counts of random events, in standard deviations."""
    return (more - fewer) / sqrt(more + fewer or 1)


def _beyond_chance(more: int, fewer: int) -> bool:
    """Return whether one count exceeds the other by more than two standard deviations."""
    return _deviations(more, fewer) > 2


@dataclass(frozen=True)
class Flows:
    """The recent arrivals and completions of every queue."""

    since: int  # on a busy database, only moments ago
    now: int
    by_queue: dict[str, Flow]
    # False where nothing indexes the ends of workflows, and only those of the newest rows were seen.
    complete: bool = True

    def of(self, queue: str) -> Flow | None:
        """Return one queue's arrivals and completions, or None if they could not be measured."""
        flow = self.by_queue.get(queue) or Flow(self.since, self.now)
        return flow if (self.complete or flow.completions) and self.now - self.since >= SECOND else None

"""Work that joins a queue and work that leaves it, and the rates that this comes to."""

from bisect import bisect_right
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise
from math import sqrt

from dbos_tui.model.times import MINUTE, SECOND

RATE_PERIOD = 10 * MINUTE
ENOUGH_EVENTS = 5


@dataclass(frozen=True, slots=True)
class Rates:
    arrivals_per_minute: float
    completions_per_minute: float
    period: int  # the milliseconds up to now that they were measured over

    def drains_in(self, backlog: int) -> int | None:
        """Milliseconds. None if it does not drain."""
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
        """Over the last ten minutes, or since the backlog turned: a burst that is over is no rate."""
        start = self.now - RATE_PERIOD
        if has_backlog and self.counts(start)[1] < ENOUGH_EVENTS:
            start = self.since
        if len(self._depths) >= ENOUGH_EVENTS:
            start = max(start, self._depths[0][0] - 1)
        if has_backlog:
            start = max(start, self._falling_since(start) or self.growing_since or start)
        start = max(start, self.since)
        period = max(self.now - start, SECOND)
        came, went = self.counts(start)
        return Rates(came * MINUTE / period, went * MINUTE / period, period)

    def counts(self, after: int, until: int | None = None) -> tuple[int, int]:
        """Arrivals and completions."""
        end = self.now if until is None else until
        came, went = (
            bisect_right(times, end) - bisect_right(times, after)
            for times in (self.arrivals, self.completions)
        )
        return came, went

    @cached_property
    def growing_since(self) -> int | None:
        """When the backlog was last at its lowest, if it has grown in each third of the time since."""
        if (start := self._lowest_at) is None:
            return None
        edges = [start + (self.now - start) * third // 3 for third in range(4)]
        grew = all(came > went for came, went in (self.counts(*third) for third in pairwise(edges)))
        came, went = self.counts(start)
        return start if grew and _beyond_chance(came, went) else None

    def _falling_since(self, start: int) -> int | None:
        _, peak = max(((depth, time) for time, depth in self._depths if time > start), default=(0, start))
        came, went = self.counts(peak)
        # Work that comes in batches has a fall after each, which must outlast the gaps between them.
        rise = self.arrivals[bisect_right(self.arrivals, self._lowest_at or self.since) :]
        gap = max((later - earlier for earlier, later in pairwise(rise) if later <= peak), default=0)
        has_stopped = went and not came and self.now - peak > 3 * gap
        return peak if has_stopped or (_beyond_chance(went, came) and self.now - peak > 1.5 * gap) else None

    @cached_property
    def _lowest_at(self) -> int | None:
        """The last moment at which the backlog was at its lowest. None if that is now."""
        depths = [0, *(depth for _, depth in self._depths)]
        events = max(range(len(depths)), key=lambda place: (-depths[place], place))
        return self._depths[events][0] - 1 if events < len(self._depths) else None

    @cached_property
    def _depths(self) -> list[tuple[int, int]]:
        """The backlog after each event, against what it was at `since`."""
        events = sorted([*((time, 1) for time in self.arrivals), *((time, -1) for time in self.completions)])
        depths = accumulate(change for _, change in events)
        return [(time, depth) for (time, _), depth in zip(events, depths, strict=True)]


def _beyond_chance(more: int, fewer: int) -> bool:
    return more - fewer > 2 * sqrt(more + fewer)


@dataclass(frozen=True)
class Flows:
    since: int  # on a busy database, only moments ago
    now: int
    by_queue: dict[str, Flow]
    # False where nothing indexes the ends of workflows, and only those of the newest rows were seen.
    complete: bool = True

    def of(self, queue: str) -> Flow | None:
        """None if it could not be measured."""
        flow = self.by_queue.get(queue) or Flow(self.since, self.now)
        return flow if (self.complete or flow.completions) and self.now - self.since >= SECOND else None

"""Keeps a timeline up to date for the TUI, by reading only its newest buckets again."""

from dataclasses import dataclass, replace

from dbos_tui.db.queries.timeline import Grid, read_newest_creation
from dbos_tui.model.notes import Note
from dbos_tui.model.times import DAY, HOUR, MINUTE, SECOND
from dbos_tui.reads.inspector import Inspector
from dbos_tui.reads.timeline.counts import grid_for, read_counts
from dbos_tui.reads.timeline.events import read_events
from dbos_tui.reads.timeline.model import MOST_BUCKETS, Detail, Event, Subject, Timeline
from dbos_tui.reads.timeline.read import DEFAULT_PERIOD, silences_in, with_events

SHORTEST_PERIOD = MINUTE
WIDER_PERIOD = 30 * DAY  # looked at when the usual one is empty
# A resume or a deletion changes old buckets, so all are read again: sooner, the fewer rows they have.
ROWS_PER_SECOND = 25
UNVACUUMED_ROW_COST = 10
LONGEST_PAUSE = HOUR
EVENTS_EVERY = MINUTE
LATE_COMMITS = 5 * SECOND


@dataclass(frozen=True)
class Window:
    """The period that a chart is asked to show."""

    length: int = DEFAULT_PERIOD
    until: int | None = None  # None follows the present
    fits: bool = True  # it narrows to the data that exists
    widens: bool = True  # and if it has none, looks further back


class TimelineWatch:
    """Keeps one timeline up to date over repeated reads. It is used on one worker thread."""

    def __init__(self, subject: Subject, window: Window) -> None:
        self._subject, self._window = subject, window
        self._counts: Timeline | None = None
        self._events: tuple[list[Event], list[Note]] = [], []
        self._read_at = self._all_due_at = self._events_due_at = self._forks = 0
        self._follows = window.until is None

    def read(self, inspector: Inspector) -> Timeline:
        """Return the timeline as it is now, without the events of failures."""
        now, known = inspector.now(), self._counts
        counts = self._extended(inspector, known, now) if known and now < self._all_due_at else None
        if counts is None:
            counts, scanned = self._read_all(inspector, now)
            cost = scanned * (UNVACUUMED_ROW_COST if inspector.db.schema.unvacuumed else 1)
            pause = min(cost * SECOND // ROWS_PER_SECOND, LONGEST_PAUSE)
            self._all_due_at, self._events_due_at = now + pause, 0
        forks = sum(each.forks for each in counts.buckets)
        if now >= self._events_due_at or forks != self._forks:
            self._events = read_events(inspector, counts)
            self._events_due_at = self._all_due_at if counts.is_sampled else now + EVENTS_EVERY
        self._counts, self._forks, self._read_at = counts, forks, now
        events = (each for each in self._events[0] if each.time >= counts.since)
        return with_events(counts, [*events, *silences_in(inspector, counts)], self._events[1])

    def _read_all(self, inspector: Inspector, now: int) -> tuple[Timeline, int]:
        """Read every bucket, and return the timeline and the number of rows scanned.

        If the window's `fits` is set, the period is narrowed to where there is data.
        """
        window, scanned = self._window, 0

        def read(since: int, until: int) -> Timeline:
            nonlocal scanned
            grid = grid_for(since, until)
            counts = read_counts(inspector, self._subject, grid._replace(since=grid.origin))
            scanned += counts.scanned
            return counts

        until = window.until or now + 1
        counts = read(until - window.length, until)
        self._follows = window.until is None
        if window.fits and window.widens and not counts.active:
            newest = read_newest_creation(inspector.db)
            wider = counts if newest is None else read(min(newest, until) - WIDER_PERIOD, until)
            if wider.active:
                counts, self._follows = wider, False
        # Each pass sees more exactly where the data lies.
        while window.fits and (active := counts.active):
            end = until if self._follows else active[-1].end
            start = min(active[0].start, end - SHORTEST_PERIOD)
            if grid_for(start, end).width >= counts.width:
                counts = replace(
                    counts, buckets=[it for it in counts.buckets if start < it.end and it.start < end]
                )
                break
            counts = read(start, end)
        if self._subject.detail is Detail.DEPTH and counts.until <= now:
            later = read_counts(inspector, self._subject, grid_for(counts.until, now + 1))
            counts, scanned = replace(counts, later=later.buckets), scanned + later.scanned
        return counts, scanned

    def _extended(self, inspector: Inspector, known: Timeline, now: int) -> Timeline | None:
        """Return the counts with the newest buckets read again, or None if all must be."""
        if self._window.until is not None:
            return known
        changed_from = self._read_at - LATE_COMMITS
        if not self._follows:
            lately = read_counts(inspector, self._subject, grid_for(changed_from, now + 1), is_refresh=True)
            return None if lately.active else known
        # A wide bucket holds too many rows to count again each time.
        if known.width > MINUTE * 5:
            return known
        grid = Grid(changed_from // known.width * known.width, now + 1, known.width)
        if len(grid.edges) > MOST_BUCKETS:
            return None
        newest = read_counts(inspector, self._subject, grid, is_refresh=True)
        kept = (it for it in known.buckets if now - self._window.length < it.end <= grid.since)
        buckets = [*kept, *newest.buckets]
        if len(buckets) > MOST_BUCKETS + 4 or newest.is_sampled > known.is_sampled:
            return None
        return replace(known, buckets=buckets)

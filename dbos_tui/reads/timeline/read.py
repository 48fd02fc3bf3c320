"""The `timeline` read."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial

from dbos_tui.model.errors import UsageError
from dbos_tui.model.filters import Filter
from dbos_tui.model.notes import Note, capped
from dbos_tui.model.periods import Period, filter_of, period_of
from dbos_tui.model.scope import EVERYTHING
from dbos_tui.model.times import DAY, HOUR
from dbos_tui.reads.declaration import FILTER, Answer, Read, ReadParam, SingleOutput
from dbos_tui.reads.inspector import Inspector
from dbos_tui.reads.timeline.counts import grid_for, read_counts
from dbos_tui.reads.timeline.events import read_events, silences
from dbos_tui.reads.timeline.failure_events import read_failure_events
from dbos_tui.reads.timeline.model import Event, EventKind, Subject, Timeline
from dbos_tui.reads.timeline.present import timeline_json, timeline_lines
from dbos_tui.reads.workflows.listing import NO_FILTER

DEFAULT_PERIOD = 2 * HOUR
MOST_OF_A_KIND = 15
FAILURES_OF_A_DAY, FAILURES_OF_LONGER = 5_000, 1_000


def without_period(query: Filter, period: Period) -> Filter:
    """Return the filter without the terms that set this period."""
    keys = ("ended-since", "ended-until") if period.by_end else ("since", "until")
    return filter_of(term for term in query.terms if term.key not in keys)


def split_period(query: Filter, now: int) -> tuple[Filter, int | None, int]:
    """Return the filter without the terms that set its period, and that period's start and end."""
    period = period_of(query, now)
    until = now + 1 if period.until is None else min(period.until, now + 1)
    if period.since is not None and period.since >= until:
        raise UsageError("the period is empty: it must begin before it ends, and before now")
    return without_period(query, period), period.since, until


def with_events(timeline: Timeline, events: Iterable[Event], notes: Iterable[Note] = ()) -> Timeline:
    """Return the timeline with these events and notes added. Only the largest of each kind are kept."""
    ranked = sorted([*timeline.events, *events], key=lambda event: (-event.size, -event.time, event.text))
    kept, left_out = list[Event](), list[Note]()
    for kind in EventKind:
        own = [each for each in ranked if each.kind is kind]
        kept += own[:MOST_OF_A_KIND]
        if len(own) > MOST_OF_A_KIND:
            text = f"{MOST_OF_A_KIND} of {len(own):,} {kind} events are shown; a shorter period shows others"
            left_out.append(capped(text))
    kept.sort(key=lambda event: event.time)
    return replace(timeline, events=kept, notes=[*timeline.notes, *notes, *left_out])


def silences_in(inspector: Inspector, timeline: Timeline) -> list[Event]:
    if EventKind.SILENCE not in timeline.subject.kinds:
        return []
    is_narrowed = bool(timeline.subject.query.terms) or inspector.scope != EVERYTHING
    return list(silences(timeline, inspector.now(), is_narrowed=is_narrowed))


def timeline(inspector: Inspector, query: Filter = NO_FILTER, limit: int | None = None) -> Answer[Timeline]:
    """Return the counts and events of the filter's period, or of two hours if it gives no start."""
    query, since, until = split_period(query, inspector.now())
    since = until - DEFAULT_PERIOD if since is None else since
    if limit is None:
        limit = FAILURES_OF_A_DAY if until - since < DAY + HOUR else FAILURES_OF_LONGER
    found = read_counts(inspector, Subject(query), grid_for(since, until))
    (events, notes), (failures, failure_notes) = inspector.db.together(
        partial(read_events, inspector, found), partial(read_failure_events, inspector, found, limit)
    )
    found = with_events(found, [*events, *failures, *silences_in(inspector, found)], [*notes, *failure_notes])
    return Answer([found], list(found.notes))


_LIMIT = f"how many failures to group: {FAILURES_OF_A_DAY}, or {FAILURES_OF_LONGER} over days; 0 for all"
TIMELINE = Read(
    ("timeline",),
    "what happened when, over the last 2 hours unless the filter says",
    timeline,
    SingleOutput(timeline_lines, timeline_json),
    (FILTER, ReadParam("limit", _LIMIT, int, "N")),
    lists=True,
)

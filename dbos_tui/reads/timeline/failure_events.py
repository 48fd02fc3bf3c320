"""Turns the episodes of failure groups into events."""

from dataclasses import replace
from math import expm1, inf, log

from dbos_tui.model.diagnosis import Episode, FailureGroup, Failures
from dbos_tui.model.filters import Term
from dbos_tui.model.notes import Note, capped
from dbos_tui.model.periods import time_term
from dbos_tui.model.times import MINUTE, SECOND, span
from dbos_tui.model.words import count_of, listed
from dbos_tui.reads.inspector import Inspector
from dbos_tui.reads.problems.failures import FailureCache
from dbos_tui.reads.timeline.model import Event, EventKind, Timeline, earliest
from dbos_tui.text.columns import Clock
from dbos_tui.text.safe import clip

# A first failure is a beginning only after this long without one, and after this many of the usual gaps.
QUIET_BEFORE = 10 * MINUTE
QUIET_GAPS = 4
LEAST_FOR_A_RATE = 5  # fewer failures are only counted, since they may be a trickle
ERROR_CELLS = 200


def read_failure_events(
    inspector: Inspector, timeline: Timeline, limit: int
) -> tuple[list[Event], list[Note]]:
    """Return when each failure group began and stopped, from the period's newest `limit` failures."""
    if timeline.has_all_failures and not any(each.failed for each in timeline.buckets):
        return [], []
    known_from = timeline.since - max(2 * QUIET_BEFORE, (timeline.until - timeline.since) // 4)
    oldest = earliest([known_from, *(each.oldest_failure for each in timeline.buckets)]) or 0
    period = time_term("since", oldest), time_term("until", timeline.until)
    cache = FailureCache(timeline.subject.query_with(*period))
    cache.read_further(inspector, limit)
    failures = cache.read_groups(inspector)
    events, notes = failure_events(timeline, failures, known_from)
    notes += unread_failures(timeline, failures, Clock(inspector.now()), "--limit")
    return events, [*cache.notes(inspector), *notes]


def unread_failures(timeline: Timeline, failures: Failures, clock: Clock, remedy: str) -> list[Note]:
    """Return a note if the period has failures from before those that were grouped."""
    reach = failures.read_back_to or 0
    if failures.complete or not any(each.failed and each.start < reach for each in timeline.buckets):
        return []
    return [capped(f"failures are grouped only back to {clock.short(reach)}; {remedy} reads further")]


def failure_events(
    timeline: Timeline, failures: Failures, known_from: int = 0
) -> tuple[list[Event], list[Note]]:
    """Return the beginnings and ends in the period, and a note on the groups that may have begun earlier."""
    if not failures.complete:
        known_from = max(known_from, failures.read_back_to or 0)
    events, earlier = [], []
    for group in map(_without_chance_breaks, failures.groups):
        for episode in group.episodes:
            if episode.last_failure < timeline.since or episode.began >= timeline.until:
                continue
            members = f"{group.filter} {timeline.subject.filter_with(*_period_of(group, episode))}"
            if episode.began >= timeline.since and _is_new(timeline, group, episode, known_from):
                text = _began_text(group, episode)
                events.append(Event(episode.began, EventKind.FAILURES_BEGAN, text, members, episode.count))
            else:
                earlier.append(_place(group))
            if not episode.ongoing and episode.count > 1 and episode.last_failure < timeline.until:
                text, kind = _stopped_text(group, episode), EventKind.FAILURES_STOPPED
                events.append(Event(episode.last_failure, kind, text, members, episode.count))
    names = listed(list(dict.fromkeys(earlier)), 3)
    return events, [capped(f"no beginning is shown for failures that may go back further: {names}")] * bool(
        names
    )


def _period_of(group: FailureGroup, episode: Episode) -> list[Term]:
    """Return filter terms for workflows that ended between this outbreak's start and the next one's.

    Times are rounded down to whole seconds, as SQLite may store them.
    """
    after = episode.last_failure + SECOND
    later = [max(each.began, after) for each in group.episodes if each.began > episode.began]
    edges = zip(("ended-since", "ended-until"), (episode.began, *later[-1:]), strict=False)
    return [time_term(key, time // SECOND * SECOND) for key, time in edges]


def _least_quiet(episode: Episode, failures: int) -> float:
    """Return the milliseconds without a failure that chance does not explain, at this episode's rate."""
    usual_gap = (episode.last_failure - episode.began) / max(episode.count - 1, 1)
    # The longest of many random gaps grows with the logarithm of their number, and a rate that was
    # measured on few of them may be too high.
    measured = max(episode.count, LEAST_FOR_A_RATE) - 1
    gaps = measured * expm1((QUIET_GAPS + log(failures)) / measured)
    return gaps * max(usual_gap, episode.opening_gap)


def _without_chance_breaks(group: FailureGroup) -> FailureGroup:
    """Return the group with episodes joined where the same trickle of failures goes on after a lull."""
    joined: list[Episode] = []
    for later in reversed(group.episodes):
        lull = later.began - joined[-1].last_failure if joined else inf
        if joined and lull < _least_quiet(
            later if later.count >= LEAST_FOR_A_RATE else joined[-1], group.count
        ):
            before = joined.pop()
            count = before.count + later.count
            joined.append(replace(later, began=before.began, count=count, opening_gap=before.opening_gap))
        else:
            joined.append(later)
    return replace(group, episodes=tuple(reversed(joined)))


def _succeeded(timeline: Timeline, start: int, end: int) -> float:
    """Return about how many of the timeline's workflows succeeded between two times."""
    return sum(
        each.succeeded * max(min(end, each.end) - max(start, each.start), 0) / (each.end - each.start)
        for each in timeline.buckets
        if each.succeeded
    )


def _is_new(timeline: Timeline, group: FailureGroup, episode: Episode, known_from: int) -> bool:
    """Return whether the time before the episode is known to have been free of such failures."""
    if episode is not group.episodes[-1]:
        return True
    if episode.began - known_from < max(QUIET_BEFORE, _least_quiet(episode, episode.count)):
        return False
    if episode.count < LEAST_FOR_A_RATE:
        return True
    # A time in which nothing ran was quiet too, and says nothing about a step that fails now and then.
    between = _succeeded(timeline, episode.began, episode.last_failure) / (episode.count - 1)
    before = _succeeded(timeline, timeline.since, episode.began)
    return between < 1 or before >= (QUIET_GAPS + log(episode.count)) * between


def _place(group: FailureGroup) -> str:
    return f"{group.workflow_name} at {group.step_name}" if group.step_name else group.workflow_name


def _began_text(group: FailureGroup, episode: Episode) -> str:
    if episode.count >= LEAST_FOR_A_RATE:
        what = "began to fail" + f" ({episode.count:,} so far)" * episode.ongoing
    elif episode.count > 1:
        what = f"failed {episode.count} times in {span(episode.last_failure - episode.began)}"
    else:
        what = "failed once"
    return f"{_place(group)} {what}: {clip(group.error, ERROR_CELLS)}"


def _stopped_text(group: FailureGroup, episode: Episode) -> str:
    length = span(episode.last_failure - episode.began)
    return f"{_place(group)} stopped failing, after {count_of(episode.count, 'failure')} in {length}"

"""Finds a timeline's deploys, repairs, missed ticks and silences."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice, pairwise
from statistics import median

from dbos_tui.db.queries.applications.versions import version_from_row
from dbos_tui.db.queries.schedules.health import ACTIVE_SCHEDULES, read_run_ids, select_active_schedules
from dbos_tui.db.queries.timeline import MOST_FORKS, read_matching, select_deploys, select_forks
from dbos_tui.db.queries.workflows.listing import Listing
from dbos_tui.db.sql import Row
from dbos_tui.model import status
from dbos_tui.model.diagnosis_facts import ActiveSchedule
from dbos_tui.model.filters import Filter
from dbos_tui.model.notes import Note, Unsearched, capped, unavailable
from dbos_tui.model.periods import filter_of, term_of, terms_with
from dbos_tui.model.results import Outcome
from dbos_tui.model.times import MINUTE, SECOND, span
from dbos_tui.model.words import count_of, listed, short_version
from dbos_tui.reads.action_log import LogUnusable, entries_about
from dbos_tui.reads.inspector import Inspector
from dbos_tui.reads.schedules.health import timetable_from_row
from dbos_tui.reads.timeline.model import Event, EventKind, Timeline, created_between
from dbos_tui.reads.workflows.payload_ids import ids_matching_payloads
from dbos_tui.sdk.run_ids import instant_of
from dbos_tui.sdk.tick_gaps import MOST_COUNTED, cron_of, missed_ticks

# Forks of one name that are closer together than this, or than a bucket, are one repair.
REPAIR_PAUSE = 2 * MINUTE
LOGGED_REPAIRS = {"workflow resume": "resumed", "workflow rewind": "rewound"}
TICKS_IN_ALL = 8_000
TICKS_BEFORE = 3
# A gap between ends is a silence if it is this many times the usual gap, and would have held this many.
SILENCE_TIMES_USUAL = 4
SILENCE_LEAST_MISSING = 20
SILENCE_LEAST_BUCKETS = 4  # with ends, to know what is usual
SHORTEST_SILENCE = 30 * SECOND


def read_events(inspector: Inspector, timeline: Timeline) -> tuple[list[Event], list[Note]]:
    """Return the deploys, repairs and missed ticks that the subject asks for, and notes on what is unread."""
    db, scope, kinds = inspector.db, inspector.scope, timeline.subject.kinds
    since, until = timeline.since, timeline.until
    listing = Listing(db, timeline.subject.query, scope)
    may_have_forks = timeline.is_sampled or any(each.forks for each in timeline.buckets)
    found = db.batch(
        deploys=select_deploys(db, scope, since, until) if EventKind.DEPLOY in kinds else None,
        forks=select_forks(db, listing, since, until)
        if EventKind.REPAIR in kinds and may_have_forks
        else None,
        schedules=select_active_schedules(db, scope) if EventKind.MISSED_TICKS in kinds else None,
    )
    reasons = {
        EventKind.DEPLOY: ("deploys", db.schema.lacks("application_versions")),
        EventKind.REPAIR: ("retries", db.schema.lacks("workflow_status", "forked_from")),
        EventKind.MISSED_TICKS: ("missed ticks", db.schema.lacks("workflow_schedules")),
    }
    notes = [
        unavailable(f"{what} are not shown: {why}")
        for kind, (what, why) in reasons.items()
        if why and kind in kinds
    ]
    if len(found["forks"]) == MOST_FORKS:
        notes.append(capped(f"repairs are told from the last {MOST_FORKS:,} forks"))
    events = [
        *_deploys(timeline, found["deploys"]),
        *_forks(timeline, _with_matching_payloads(inspector, timeline.subject.query, found["forks"])),
        *(_logged_repairs(inspector, timeline, listing, notes) if EventKind.REPAIR in kinds else ()),
        *_missed_ticks(inspector, timeline, found["schedules"], notes),
    ]
    return [each for each in events if since <= each.time < until], notes


def _with_matching_payloads(inspector: Inspector, query: Filter, rows: list[Row]) -> list[Row]:
    if not query.searches_payloads:
        return rows
    matching = ids_matching_payloads(inspector, [row["id"] for row in rows], query, Unsearched())
    return [row for row in rows if row["id"] in matching]


def _may_match(query: Filter, key: str, value: str | None) -> bool:
    """Return False if the filter names other values for this key, and not this one."""
    exact = (term for term in terms_with(query, [key]) if all(each.is_exact for each in term.values))
    return value is None or all((value in [it.text for it in term.values]) != term.negated for term in exact)


def _deploys(timeline: Timeline, rows: Sequence[Row]) -> Iterator[Event]:
    for version in map(version_from_row, rows):
        if _may_match(timeline.subject.query, "app", version.app):
            name = " ".join(filter(None, (version.app, short_version(version.name))))
            its_work = timeline.subject.filter_with(term_of("version", version.name))
            yield Event(int(version.created_at), EventKind.DEPLOY, f"{name} deployed", its_work)
            if version.timestamp - version.created_at > SECOND:
                yield Event(int(version.timestamp), EventKind.DEPLOY, f"{name} made the latest", its_work)


def _outcomes(rows: Sequence[Row]) -> str:
    """Return how these workflows stand now, such as "26 succeeded, 2 failed"."""
    words = {status.SUCCESS: "succeeded", status.CANCELLED: "cancelled"} | dict.fromkeys(
        status.FAILED, "failed"
    )
    counts = Counter(words.get(row["status"], "unfinished") for row in rows)
    order = ("succeeded", "failed", "cancelled", "unfinished")
    return ", ".join(f"{counts[word]:,} {word}" for word in order if counts[word])


def _forks(timeline: Timeline, rows: Sequence[Row]) -> Iterator[Event]:
    bursts = defaultdict[str, list[list[Row]]](list)
    for row in reversed(rows):
        own = bursts[row["name"] or ""]
        if not own or row["created_at"] - own[-1][-1]["created_at"] > max(REPAIR_PAUSE, timeline.width):
            own.append([])
        own[-1].append(row)
    for name, burst in ((name, burst) for name, own in bursts.items() for burst in own):
        first, last = int(burst[0]["created_at"]), int(burst[-1]["created_at"])
        verb = "retried" if all(row["original"] in status.FAILED for row in burst) else "forked"
        terms = (
            term_of("name", name),
            term_of("forked-from", "", negated=True),
            *created_between(first, last + 1),
        )
        text = f"{len(burst):,} {name} {verb}: {_outcomes(burst)}"
        yield Event(first, EventKind.REPAIR, text, timeline.subject.filter_with(*terms), len(burst))


def _logged_repairs(
    inspector: Inspector, timeline: Timeline, listing: Listing, notes: list[Note]
) -> Iterator[Event]:
    """Yield the resumes and rewinds in this machine's action log. The database keeps no time for them."""
    try:
        entries = [
            (entry, [each.target for each in entry.results if each.outcome is Outcome.DONE])
            for entry in entries_about("workflow")
            if entry.action in LOGGED_REPAIRS and entry.is_about(inspector.target)
            if timeline.since <= entry.time < timeline.until
        ]
    except LogUnusable as error:
        notes.append(unavailable(f"resumes and rewinds are not shown: {error}"))
        return
    wanted = list(dict.fromkeys(each for _, ids in entries for each in ids))
    if len(wanted) > MOST_FORKS:
        notes.append(capped(f"only the last {MOST_FORKS:,} resumed or rewound workflows are counted"))
    found = read_matching(inspector.db, listing, wanted[:MOST_FORKS])
    by_id = {row["id"]: row for row in _with_matching_payloads(inspector, timeline.subject.query, found)}
    for entry, ids in entries:
        if rows := [by_id[each] for each in ids if each in by_id]:
            names = sorted({row["name"] or "" for row in rows})
            text = f"{len(rows):,} {listed(names, 2)} {LOGGED_REPAIRS[entry.action]}: {_outcomes(rows)}"
            # Many IDs would be too long for a filter.
            term = (
                term_of("id", *(row["id"] for row in rows))
                if len(rows) <= 20
                else term_of("name", *names[:20])
            )
            yield Event(entry.time, EventKind.REPAIR, text, timeline.subject.filter_with(term), len(rows))


def _missed_ticks(
    inspector: Inspector, timeline: Timeline, rows: Sequence[Row], notes: list[Note]
) -> Iterator[Event]:
    query, now = timeline.subject.query, inspector.now()
    if len(rows) > ACTIVE_SCHEDULES:
        notes.append(capped(f"only {ACTIVE_SCHEDULES:,} schedules were checked for missed ticks"))
    schedules = [
        (each, cron)
        for each in map(timetable_from_row, rows)
        if _may_match(query, "schedule", each.name) and _may_match(query, "name", each.workflow_name)
        if _may_match(query, "app", each.app) and (cron := cron_of((each.cron, each.language, each.zone)))
    ]
    most = min(TICKS_IN_ALL // max(len(schedules), 1), MOST_COUNTED)
    due = {
        each.name: sum(1 for _ in islice(cron.ticks(timeline.since, now), most)) for each, cron in schedules
    }
    ids = read_run_ids(inspector.db, {name: count + TICKS_BEFORE for name, count in due.items() if count})
    partly = []
    for each, _ in schedules:
        ticks = [tick for run in ids.get(each.name, ()) if (tick := instant_of(each.name, run)) is not None]
        if len(ticks) >= most and min(ticks) > timeline.since:
            partly.append(each.name)
        if ticks:
            yield from _gaps_of(inspector, timeline, each, ids[each.name], max(ticks))
    if partly:
        notes.append(capped(f"only the last {most:,} ticks of {listed(partly, 3)} were checked for gaps"))


def _gaps_of(
    inspector: Inspector, timeline: Timeline, schedule: ActiveSchedule, ids: Sequence[str], last_tick: int
) -> Iterator[Event]:
    """Yield the gaps between a schedule's runs, and the one after its last run if a tick is overdue."""
    spec, name = (schedule.cron, schedule.language, schedule.zone), schedule.name
    runs = filter_of([term_of("schedule", name)]).text
    for gap in missed_ticks(name, spec, ids):
        if gap.last >= timeline.since:
            count = "at least " * gap.count_capped + count_of(gap.count, "tick")
            text = f"schedule {name} missed {count}, in a gap of {span(gap.before - gap.after)}"
            yield Event(max(gap.first, timeline.since), EventKind.MISSED_TICKS, text, runs, gap.count)
    cron, grace = cron_of(spec), inspector.thresholds.of(schedule.workflow_name).schedule_grace
    if cron and (due := cron.surely_due_by(last_tick)) and due + grace < inspector.now():
        text = f"schedule {name} has not fired for {span(inspector.now() - last_tick)}"
        yield Event(max(due, timeline.since), EventKind.MISSED_TICKS, text, runs, MOST_COUNTED)


def silences(timeline: Timeline, now: int, *, is_narrowed: bool) -> Iterator[Event]:
    """Yield an event for each unusually long gap in which no workflow ended.

    A timeline that is both sampled and filtered (`is_narrowed`) yields none, since it proves no gap.
    """
    busy = [each for each in timeline.buckets if each.ended]
    if len(busy) < SILENCE_LEAST_BUCKETS or (timeline.is_sampled and is_narrowed):
        return
    usual = median(later.start - each.start for each, later in pairwise(busy))
    rate = median(each.ended for each in busy) / usual
    ends = [each.first_end or each.start for each in busy[1:]]
    for before, end in zip(busy, [*ends, timeline.until], strict=True):
        start = before.last_end or before.end
        length = end - start
        # Work that ends in every bucket has no usual gap, so two empty buckets are enough.
        least = 2 * usual if usual <= timeline.width else SILENCE_TIMES_USUAL * usual
        if length >= max(least, SHORTEST_SILENCE) and length * rate >= SILENCE_LEAST_MISSING:
            started = round(sum(it.started for it in timeline.buckets if start < it.start and it.end <= end))
            goes_on = end == timeline.until and now - end < timeline.width
            text = f"no workflow {'has ended' if goes_on else 'ended'} for {span(length)}"
            text += f", though at least {started:,} started" if started else ""
            around = timeline.subject.filter_with(*created_between(before.start, end))
            yield Event(start, EventKind.SILENCE, text, around, length)

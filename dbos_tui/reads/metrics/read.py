"""The figures that `metrics` exports. They hold names and numbers, and never a payload or an error's text."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache, partial
from typing import TypeVar

from dbos_tui.db.queries.diagnosis.recent_outcomes import OutcomeCount, read_outcome_counts
from dbos_tui.model.diagnosis import Code
from dbos_tui.model.errors import QueryFailed, Unsupported, UsageError
from dbos_tui.model.executors import VersionState
from dbos_tui.model.filters import Filter
from dbos_tui.model.notes import Note, capped, unavailable
from dbos_tui.model.queue_health import QueueOutlook
from dbos_tui.model.queue_throughput import RATE_PERIOD
from dbos_tui.model.times import SECOND
from dbos_tui.reads.applications.versions import versions_and_executors
from dbos_tui.reads.declaration import Answer
from dbos_tui.reads.inspector import Inspector
from dbos_tui.reads.metrics.model import Gauge, Labels
from dbos_tui.reads.problems.check import gaps_in
from dbos_tui.reads.problems.ignored import ignore_filters
from dbos_tui.reads.problems.read import PROBLEMS, ProblemsAnswer, ProblemWatch
from dbos_tui.reads.queues.listing import QUEUES
from dbos_tui.reads.schedules.listing import schedules
from dbos_tui.sdk.cron.expression import Cron
from dbos_tui.sdk.run_ids import time_of_run

T = TypeVar("T")

MOST_SERIES = 100  # of one metric


def reachable(is_up: bool) -> Gauge:
    """Return the `dbos_up` gauge."""
    return Gauge("dbos_up", "Whether the system database could be reached.", (), {(): is_up})


def gauges(inspector: Inspector, watch: ProblemWatch, ignore: Sequence[Filter] = ()) -> Answer[Gauge]:
    """Read all gauges. Those of a part that cannot be read are absent, never zero, and the others remain."""
    inspector.now()
    check = inspector.db.once(lambda: PROBLEMS(inspector, watch=watch, ignore=ignore))
    parts: dict[str, Callable[[_Part], Iterable[Gauge]]] = {
        "problems": partial(_problems, check),
        "queues": _queues,
        "versions": _versions,
        "workflows": partial(_workflows, check if ignore_filters(inspector, ignore) else None),
        "schedules": _schedules,
    }

    def read(name: str) -> tuple[_Part, list[Gauge]]:
        part = _Part(inspector)
        try:
            return part, list(parts[name](part))
        except (QueryFailed, Unsupported) as error:
            part.gaps.append(unavailable(f"no figures for {name}: {error}"))
            return part, []

    found, notes = [reachable(True)], []
    complete: dict[Labels, float] = {}
    left_out: dict[Labels, float] = {}
    for name, (part, own) in zip(parts, inspector.db.each(read, list(parts)), strict=True):
        found += own
        notes += part.gaps
        complete[name,], left_out[name,] = not part.gaps, part.left_out
    found += [
        Gauge("dbos_check_complete", "0 if some of this part could not be read.", ("part",), complete),
        Gauge("dbos_series_left_out", f"Series beyond the {MOST_SERIES} largest.", ("part",), left_out),
    ]
    return Answer(found, list(dict.fromkeys(notes)))


class _Part:
    """Records what one group of gauges could not read, and how many series it left out."""

    def __init__(self, inspector: Inspector) -> None:
        self.inspector = inspector
        self.gaps: list[Note] = inspector.row_security_notes()
        self.left_out = 0

    def largest(self, rows: Iterable[T], size: Callable[[T], float | tuple[float, ...]]) -> Sequence[T]:
        """Return the MOST_SERIES largest rows, and record how many were left out."""
        ranked = sorted(rows, key=size, reverse=True)
        self.left_out = len(ranked[MOST_SERIES:])
        return ranked[:MOST_SERIES]


def _problems(check: Callable[[], ProblemsAnswer], part: _Part) -> Iterator[Gauge]:
    answer = check()
    part.gaps += gaps_in(answer.notes)
    problems, workflows = Counter[Code](), Counter[Code]()
    for problem in answer.rows:
        problems[problem.code] += 1
        workflows[problem.code] += problem.count
    for name, meaning, counts in (
        ("dbos_problems", "What `dbos-tui problems` lists.", problems),
        ("dbos_problem_workflows", "The workflows that those problems concern, at least.", workflows),
    ):
        yield Gauge(name, meaning, ("code",), {(code,): counts[code] for code in Code})
    yield Gauge(
        "dbos_ignored_failures",
        "Recent failures that were left out as expected.",
        (),
        {(): len(answer.ignored)},
    )


def _queues(part: _Part) -> Iterator[Gauge]:
    answer, now = QUEUES(part.inspector), part.inspector.now()
    rows = part.largest(answer.rows, lambda row: (row.queue.enqueued, row.queue.pending))
    if "queues" in part.inspector.db.schema.denied:
        part.gaps += gaps_in(answer.notes)
    if any(row.queue.counts_capped for row in rows):
        part.gaps.append(capped("the queues are deeper than was counted"))

    def gauge(name: str, meaning: str, value: Callable[[QueueOutlook], float | None]) -> Gauge:
        values = ((row.name, value(row)) for row in rows)
        known: dict[Labels, float] = {(queue,): each for queue, each in values if each is not None}
        return Gauge(f"dbos_queue_{name}", meaning, ("queue",), known)

    yield gauge("enqueued", "Workflows that wait on the queue.", lambda row: row.queue.enqueued)
    yield gauge("running", "PENDING workflows that came from the queue.", lambda row: row.queue.pending)
    yield gauge("paused", "1 if the queue is paused.", lambda row: row.queue.paused)
    yield gauge(
        "oldest_age_seconds",
        "Seconds since the oldest waiting workflow was created.",
        lambda row: max(now - (row.queue.oldest_enqueued_at or now), 0) / SECOND,
    )
    yield gauge(
        "arrivals_per_second",
        "Workflows that have lately joined the queue.",
        lambda row: row.rates.arrivals_per_minute / 60 if row.rates else None,
    )
    yield gauge(
        "completions_per_second",
        "Workflows of the queue that have lately ended.",
        lambda row: row.rates.completions_per_minute / 60 if row.rates else None,
    )


def _versions(part: _Part) -> Iterator[Gauge]:
    answer = versions_and_executors(part.inspector)
    part.gaps += gaps_in(answer.notes)
    lives = (life for life in answer.rows if life.state is not VersionState.DRAINED)
    yield Gauge(
        "dbos_version_in_flight",
        "Unfinished workflows. A drained version is absent.",
        ("app", "version", "state"),
        {(it.app, it.name, it.state): it.in_flight for it in part.largest(lives, lambda it: it.in_flight)},
    )


def _workflows(check: Callable[[], ProblemsAnswer] | None, part: _Part) -> Iterator[Gauge]:
    """Yield gauges of completions and failures per second, by workflow name.

    `check`, if given, returns the problems, whose ignored failures are not counted.
    """
    db = part.inspector.db
    endings, since = read_outcome_counts(db, part.inspector.scope, db.now() - RATE_PERIOD)
    until = db.now()
    ignored = Counter(
        (it.app, it.name) for it in (check().ignored if check else ()) if since < it.failed_at <= until
    )
    endings = [it._replace(failed=max(it.failed - ignored[it.app, it.name], 0)) for it in endings]
    rows = part.largest(endings, lambda it: (it.failed, it.total))
    seconds = max((until - since) / SECOND, 1)

    def gauge(name: str, meaning: str, count: Callable[[OutcomeCount], int]) -> Gauge:
        rates: dict[Labels, float] = {(it.app, it.name): count(it) / seconds for it in rows}
        return Gauge(f"dbos_workflow_{name}_per_second", meaning, ("app", "workflow"), rates)

    yield gauge("completions", "Workflows that have lately ended, in any way.", lambda it: it.total)
    yield gauge("failures", "Workflows that have lately failed.", lambda it: it.failed)


def _schedules(part: _Part) -> Iterator[Gauge]:
    schema, now = part.inspector.db.schema, part.inspector.now()
    if not schema.has("workflow_schedules") and "workflow_schedules" not in schema.denied:
        return
    due_by = cache(lambda text, language, zone, after: Cron(text, language, zone).surely_due_by(after))
    late: dict[Labels, float] = {}
    for outlook in schedules(part.inspector):
        schedule = outlook.schedule
        if schedule.runs and not schedule.paused:
            last = max(time_of_run(schedule.name, run.id) or int(run.created_at) for run in schedule.runs)
            with suppress(UsageError):  # `schedule list` says what is wrong with its cron text
                due = due_by(schedule.cron, outlook.language, schedule.zone, last)
                late[schedule.app, schedule.name] = max(now - (due or now), 0) / SECOND
    yield Gauge(
        "dbos_schedule_late_seconds",
        "Seconds that the next run is overdue. Absent while paused, or before the first run.",
        ("app", "schedule"),
        dict(part.largest(late.items(), lambda entry: entry[1])),
    )

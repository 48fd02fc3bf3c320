"""What needs attention now, within the scope."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from dbos_tui import payloads
from dbos_tui.db.connection import Connection, in_batches
from dbos_tui.db.queries import backlog, timetables
from dbos_tui.db.queries.progress import these
from dbos_tui.db.queries.queues import queue_from_row
from dbos_tui.db.queries.recent_activity import recent_activity_from_rows, select_recent_activity
from dbos_tui.db.queries.workflows import workflow_from_row
from dbos_tui.db.sql import Row
from dbos_tui.diagnosis.facts import Facts
from dbos_tui.diagnosis.overdue import missed_tick, overdue_problem
from dbos_tui.diagnosis.problems import failure_problems, stuck_work, worst_first
from dbos_tui.diagnosis.progress import is_waiting, newest_signs, signs_in, silence_of
from dbos_tui.diagnosis.queue_reasons import effective_limits, is_built_in
from dbos_tui.diagnosis.thresholds import GRACE, RECOVERIES_WITHOUT_PROGRESS, SILENCE
from dbos_tui.model import status
from dbos_tui.model.diagnosis import Failures, Problem, Problems
from dbos_tui.model.notes import Note, capped, inferred, unavailable
from dbos_tui.model.resources import Queue
from dbos_tui.model.scope import EVERYTHING, Scope
from dbos_tui.model.situation import Cohort, Progress, QueueLoad, RecentActivity, Sign, Timetable, Wait
from dbos_tui.model.times import stored_instant
from dbos_tui.model.words import count_of, listed
from dbos_tui.model.workflow import Workflow
from dbos_tui.present.diagnosis import HEALTHY, PROBLEM_COLUMNS, evidence_lines, how_far_back, problem_json
from dbos_tui.reads import facts
from dbos_tui.reads.declaration import Answer, Param, Read, Table
from dbos_tui.reads.failures import FAILURES_PER_READ, FailureLog, why_failures_are_partial
from dbos_tui.reads.scope import doubt_about_scope
from dbos_tui.reads.session import Inspector
from dbos_tui.text.columns import Clock

FAILURE_PROBLEMS = 20
REFRESH_CHUNKS = 2
FURTHER_CHUNKS = 20
REREAD_PER_POLL = 40
SUSPECT_SCHEDULES = 100
QUEUES_AT_ONCE = 20
_CHECKED_TABLES = ("application_versions", "queues", "workflow_schedules", "notifications")


class ProblemWatch:
    """Keeps what it has read of failures and steps, so that a poll costs the same at any size."""

    def __init__(self) -> None:
        self._source: object = None
        self._failures = FailureLog()
        self._progress: dict[tuple[str, int], Progress] = {}
        self._signs: tuple[Sign, ...] = ()  # a busy database shows only the last moments in one read
        self._stuck: list[Problem] = []
        self._notes: list[Note] = []
        self.notes: list[Note] = []  # on the last result

    def read(self, inspector: Inspector) -> Problems:
        if self._source != (inspector.target, inspector.scope):
            self._failures, self._progress, self._signs = FailureLog(), {}, ()
        self._source = (inspector.target, inspector.scope)
        notes = [inferred(doubt)] if (doubt := doubt_about_scope(inspector)) else []
        self._stuck, self._notes = self._find_stuck(inspector.db, inspector.scope, notes), notes
        self._failures.refresh(inspector, REFRESH_CHUNKS)
        return self._problems(inspector)

    def read_further(self, inspector: Inspector) -> Problems:
        """With older failures too, which later reads keep."""
        if self._source != (inspector.target, inspector.scope):
            self.read(inspector)
        self._failures.read_further(inspector, FAILURES_PER_READ, FURTHER_CHUNKS)
        return self._problems(inspector)

    def _problems(self, inspector: Inspector) -> Problems:
        now = inspector.now()
        failures = self._failures.grouped(now)
        failing = list(failure_problems(failures, now))
        notes = self.notes = [*self._notes, *why_failures_are_partial(inspector)]
        if left_out := len(failing[FAILURE_PROBLEMS:]):
            notes.append(capped(f"{count_of(left_out, 'smaller failure group')} not listed as problems"))
        return Problems(
            worst_first([*self._stuck, *failing[:FAILURE_PROBLEMS]]),
            failures,
            tuple(note.text for note in notes),
        )

    def _find_stuck(self, db: Connection, scope: Scope, notes: list[Note]) -> list[Problem]:
        since = db.now() - SILENCE
        found = db.batch(
            **facts.version_statements(db),
            recent=select_recent_activity(db, since),
            pending=backlog.select_pending(db, EVERYTHING),
            delayed=backlog.select_parked(db, scope, status.DELAYED),
            suspended=backlog.select_parked(db, scope, status.SUSPENDED),
            waiting=backlog.select_waiting_queues(db, scope),
            schedules=timetables.select_active_schedules(db, scope),
        )
        # Another application's workflows can hold slots that an unclaimed one waits for.
        all_pending: list[Workflow] | None = list(map(workflow_from_row, found["pending"]))
        if len(found["pending"]) > backlog.PENDING_ROWS:
            all_pending = None
            if scope.apps is not None:
                found["pending"] = db.rows(backlog.select_pending(db, scope))
        cut = set()
        for part, most, what in (
            ("pending", backlog.PENDING_ROWS, "oldest PENDING workflows"),
            ("delayed", backlog.PARKED_ROWS, "DELAYED workflows due first"),
            ("suspended", backlog.PARKED_ROWS, "SUSPENDED workflows due first"),
            ("waiting", backlog.WAITING_QUEUES, "first queues with work waiting"),
            ("schedules", timetables.ACTIVE_SCHEDULES, "first active schedules"),
        ):
            if len(found[part]) > most:
                del found[part][most:]
                cut.add(part)
                notes.append(capped(f"only the {most:,} {what} were checked"))
        cohorts = [
            Cohort(workflow, (workflow.id,), part in cut)
            for part in ("pending", "delayed", "suspended")
            for workflow in map(workflow_from_row, found.pop(part))
            if scope.includes(workflow.app)
        ]
        started = [each.example for each in cohorts if each.example.status != status.DELAYED]
        waiting = [row["name"] for row in found["waiting"]]
        delayed = {each.example.queue for each in cohorts if each.example.status == status.DELAYED}
        loads, enqueued = _read_queues(db, scope, waiting, delayed, all_pending)
        if deep := sorted({str(each.example.queue) for each in enqueued if each.capped}):
            notes.append(
                capped(f"only the first {backlog.QUEUE_HEAD_ROWS:,} in line were checked on {listed(deep)}")
            )
        progress = self._read_progress(db, started)
        recent = recent_activity_from_rows(found["recent"], since)
        self._signs = newest_signs([*self._signs, *recent.signs, *signs_in(started, progress)], since)
        around = Facts(
            db.now(),
            facts.features_of(db),
            facts.versions_from_rows(found),
            RecentActivity(self._signs, recent.since),
            loads,
            progress,
        )
        notes += (
            unavailable(f"not checked: {db.schema.lacks(table)}")
            for table in _CHECKED_TABLES
            if table in db.schema.denied
        )
        return [*stuck_work([*cohorts, *enqueued], around), *_overdue(db, found["schedules"], around, notes)]

    def _read_progress(self, db: Connection, started: Sequence[Workflow]) -> dict[str, Progress]:
        """Of those not seen before, and again of those read longest ago."""
        now = db.now()
        keys = [
            (each.id, each.updated_at)
            for each in started
            if silence_of(each, None, now) >= GRACE
            or (each.recovery_attempts or 0) > RECOVERIES_WITHOUT_PROGRESS
        ]
        known = self._progress = {key: self._progress[key] for key in keys if key in self._progress}
        asleep = {key for key, own in known.items() if own.wait is Wait.SLEEP and is_waiting(own, now)}
        known.update({key: replace(known[key], read_at=now) for key in asleep})  # nothing cuts a sleep short
        stalest = sorted(known.keys() - asleep, key=lambda key: (known[key].read_at, key))
        # Someone may be answering an unread message, and would like to see the problem go.
        again = {*stalest[:REREAD_PER_POLL], *[key for key in stalest if known[key].unread][:REREAD_PER_POLL]}
        for batch in in_batches([key for key in keys if key in again or key not in known]):
            ids = [each for each, _ in batch]
            found = db.batch(**facts.progress_statements(db, these(ids), children=1))
            known.update(zip(batch, facts.progress_from_rows(found, ids, db.now()).values(), strict=True))
        return {each: progress for (each, _), progress in known.items()}


def _read_queues(
    db: Connection,
    scope: Scope,
    waiting: Sequence[str | None],
    delayed: set[str | None],
    all_pending: Sequence[Workflow] | None,
) -> tuple[dict[str, QueueLoad], list[Cohort]]:
    """What limits the queues that work waits on, and that work."""
    names = sorted(filter(None, {*waiting, *delayed}))
    rows = db.batch(queues=backlog.select_named_queues(db, names) if names else None)["queues"]
    queues = {row["name"]: queue_from_row(row) for row in rows}
    holders = defaultdict(list)
    for workflow in all_pending or ():
        holders[workflow.queue].append(workflow)
    loads = {name: QueueLoad(queues[name]) for name in queues}
    cohorts = []
    for batch in in_batches(waiting, QUEUES_AT_ONCE):
        statements = {
            f"{part} {index}": statement
            for index, name in enumerate(batch)
            for part, statement in _queue_statements(db, scope, name, queues, all_pending is None).items()
        }
        found = defaultdict(list, db.batch(**statements))
        for index, name in enumerate(batch):
            cohorts += backlog.cohorts_from_rows(found[f"cohorts {index}"], name)
            if name and not is_built_in(name):
                loads[name] = QueueLoad(
                    queues.get(name),
                    (*holders[name], *map(workflow_from_row, found[f"holders {index}"])),
                    backlog.starts_from_rows(found[f"starts {index}"]),
                    backlog.starts_from_rows(found[f"partition_starts {index}"]),
                )
    return loads, cohorts


def _queue_statements(
    db: Connection, scope: Scope, name: str | None, queues: Mapping[str, Queue], read_holders: bool
) -> facts.Statements:
    limits, partitioned = effective_limits(queues.get(name or "") or Queue(""), facts.features_of(db))
    statements: facts.Statements = {
        "cohorts": backlog.select_cohorts(db, scope, name, partitioned=partitioned)
    }
    if name and read_holders and not is_built_in(name):
        statements["holders"] = backlog.select_holders(db, name)
    if name and limits.rate_limit_max is not None:
        statements["starts"] = backlog.select_starts(db, name, by_partition=False)
    if name and limits.partition_rate_limit_max is not None:
        statements["partition_starts"] = backlog.select_starts(db, name, by_partition=True)
    return statements


def _overdue(db: Connection, rows: Sequence[Row], around: Facts, notes: list[Note]) -> Iterator[Problem]:
    # A run can be newer than last_fired_at, which older schemas lack altogether.
    suspects = [
        each
        for each in map(_timetable_from_row, rows)
        if each.fired_at is None or missed_tick(each, around.now)
    ]
    suspects.sort(key=lambda each: each.fired_at is None)
    if len(suspects) > SUSPECT_SCHEDULES:
        notes.append(
            capped(
                f"only {SUSPECT_SCHEDULES} of {len(suspects):,} schedules that may be overdue were checked"
            )
        )
        del suspects[SUSPECT_SCHEDULES:]
    runs = timetables.read_last_runs(db, [each.name for each in suspects])
    for each in suspects:
        run = runs.get(each.name)
        language = each.language or (payloads.language_of(run.serialization) if run else None)
        if problem := overdue_problem(replace(each, last_run=run, language=language), around):
            yield problem


def _timetable_from_row(row: Row) -> Timetable:
    return Timetable(
        row["schedule_name"],
        row["app"],
        row["schedule"],
        row["zone"] or None,
        payloads.language_of(None, row["context"] or ""),
        stored_instant(row["last_fired_at"]),
    )


@dataclass(kw_only=True)
class ProblemsAnswer(Answer[Problem]):
    failures: Failures  # every group, also those too small or too old to be a problem


_TABLE = Table(PROBLEM_COLUMNS, problem_json)


def _answer(
    inspector: Inspector, evidence: bool = False, watch: ProblemWatch | None = None, further: bool = False
) -> ProblemsAnswer:
    """A front end that asks again and again passes the same `watch`."""
    watch = watch or ProblemWatch()
    found = watch.read_further(inspector) if further else watch.read(inspector)
    notes = list(watch.notes)
    empty = "Nothing was found to need attention." if notes else HEALTHY
    if not found.failures.complete:
        extent = how_far_back(found.failures, Clock(inspector.now()))
        notes.append(capped(f"read {extent}; `failures --limit` reads further"))
    text = (lambda *_: [empty]) if not found.problems else evidence_lines if evidence else None
    return ProblemsAnswer(
        found.problems, notes, empty, shape=replace(_TABLE, text=text), failures=found.failures
    )


PROBLEMS = Read(
    ("problems",),
    "list what needs attention, worst first",
    _answer,
    _TABLE,
    (Param("evidence", "also print the evidence and what would help", bool, for_agents=False),),
)

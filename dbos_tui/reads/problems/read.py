"""What needs attention now, within the scope."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from dbos_tui.db.queries.queues.throughput import read_flows
from dbos_tui.db.queries.workflows.by_id import workflows_by_id
from dbos_tui.diagnosis.facts import Facts
from dbos_tui.model import status
from dbos_tui.model.diagnosis import Failures, Problem
from dbos_tui.model.diagnosis_facts import Cohort
from dbos_tui.model.notes import Note, capped, inferred, unavailable
from dbos_tui.model.words import count_of
from dbos_tui.present.diagnosis import (
    HEALTHY,
    PROBLEM_COLUMNS,
    evidence_lines,
    failures_read_text,
    problem_json,
)
from dbos_tui.present.remedies import with_commands
from dbos_tui.reads.applications.scope_check import unknown_app_message
from dbos_tui.reads.declaration import Answer, Read, ReadParam, TableOutput
from dbos_tui.reads.diagnosis.deadlock_facts import with_deadlock_facts
from dbos_tui.reads.diagnosis.finished_runs import RunCache
from dbos_tui.reads.diagnosis.never_started_facts import with_start_facts
from dbos_tui.reads.diagnosis.shared_facts import noting_failure, with_locks, with_stopped_crash_suspects
from dbos_tui.reads.hazards.retry_hazards import RetryHazardCache
from dbos_tui.reads.inspector import Inspector
from dbos_tui.reads.problems import finished_run_checks
from dbos_tui.reads.problems.check import CHECK, as_check
from dbos_tui.reads.problems.failures import FAILURES_PER_READ, FailureCache
from dbos_tui.reads.problems.missed_ticks import TickWatch
from dbos_tui.reads.problems.rules import failures as failed
from dbos_tui.reads.problems.rules import growing_queue
from dbos_tui.reads.problems.rules.crashed_process import merge_by_process
from dbos_tui.reads.problems.rules.lost_pause import lost_pause_problem
from dbos_tui.reads.problems.rules.stuck_work import stuck_work, worst_first
from dbos_tui.reads.problems.traffic import TrafficWatch
from dbos_tui.reads.problems.unfinished_work import UnfinishedWatch
from dbos_tui.reads.queues.lost_pauses import read_lost_pauses
from dbos_tui.reads.schedules import health
from dbos_tui.text.columns import Clock

FAILURE_PROBLEMS = 20
CHILDREN_CHECKED = 200
REFRESH_CHUNKS = 7
FURTHER_CHUNKS = 20
_CHECKED_TABLES = (
    "application_versions",
    "queues",
    "workflow_schedules",
    "notifications",
    "operation_outputs",
)


@dataclass(kw_only=True)
class ProblemsAnswer(Answer[Problem]):
    failures: Failures  # every group, also those too small or too old to be a problem


class ProblemWatch:
    """Finds the problems in a scope. It caches failures and steps, so a poll costs the same at any size."""

    def __init__(self) -> None:
        self._source: object = None
        self._failures, self._unfinished = FailureCache(), UnfinishedWatch()
        self._runs: RunCache | None = None
        self._ticks, self._traffic = TickWatch(), TrafficWatch()
        self._hazards = RetryHazardCache()
        self._found: list[Problem] = []  # all but the failures
        self._notes: list[Note] = []

    def read(self, inspector: Inspector, *, further: bool = False) -> ProblemsAnswer:
        """Return the current problems, worst first.

        With `further`, only read older failures and add them to the last result. Later reads keep them.
        """
        if self._source != (inspector.target, inspector.scope):
            self._source, self._runs = (inspector.target, inspector.scope), None
            self._failures, self._unfinished = FailureCache(), UnfinishedWatch()
            self._ticks, self._traffic, self._hazards = TickWatch(), TrafficWatch(), RetryHazardCache()
            self._refresh(inspector)
        elif not further:
            self._refresh(inspector)
        if further:
            self._failures.read_further(inspector, FAILURES_PER_READ, FURTHER_CHUNKS)
        now = inspector.now()
        failures = self._failures.read_groups(inspector)
        members = self._failures.members
        elsewhere = failed.children_not_listed(members, now, inspector.thresholds)
        children = workflows_by_id(inspector.db, elsewhere[:CHILDREN_CHECKED])
        cancelled = {each.id for each in children.values() if each.status == status.CANCELLED}
        notes, hazards = [*self._notes, *self._failures.notes(inspector)], {}
        with noting_failure("what a retry would skip", notes):
            hazards = self._hazards.read(inspector, members)
        by_group = failed.find(failures, members, cancelled, hazards, now, inspector.thresholds)
        failing = merge_by_process(by_group, members, now)
        if left_out := len(failing[FAILURE_PROBLEMS:]):
            text = f"{count_of(left_out, 'smaller failure group')} not listed as problems"
            notes.append(capped(text, footnote=True))  # they were read, so the check is complete
        return ProblemsAnswer(
            worst_first([*self._found, *failing[:FAILURE_PROBLEMS]]), notes, failures=failures
        )

    def _refresh(self, inspector: Inspector) -> None:
        notes = [inferred(doubt)] if (doubt := unknown_app_message(inspector)) else []
        self._found, self._notes = self._check(inspector, notes), notes
        self._failures.refresh(inspector, REFRESH_CHUNKS)

    def _check(self, inspector: Inspector, notes: list[Note]) -> list[Problem]:
        db, scope = inspector.db, inspector.scope
        work = self._unfinished.read(inspector, notes)
        runs = self._runs = RunCache(db, scope, self._runs)
        facts = work.facts
        with noting_failure("what is usual for silent workflows", notes):
            facts = runs.with_usual(facts)
        with noting_failure("locks on queues", notes):
            facts = with_locks(db, scope, facts)
        with noting_failure("why work has not begun", notes):
            facts = with_start_facts(db, facts, runs)
        with noting_failure("what has crashed processes", notes):
            facts = with_stopped_crash_suspects(db, facts)
        with noting_failure("deadlocks", notes):
            facts = with_deadlock_facts(db, facts)
        problems = stuck_work(work.cohorts, facts)
        for what, found in (
            ("the growth of queues", _growing(inspector, facts, work.cohorts, problems[:], notes)),
            ("lost pauses", _lost_pauses(inspector, facts, notes)),
            ("schedules", health.overdue_schedules(db, work.schedules, facts, notes)),
            ("schedules in code", health.stopped_in_code(db, scope, facts, notes)),
            ("missed ticks", self._ticks.problems(inspector, work.schedules, facts)),
            ("traffic", self._traffic.problems(db, scope, facts)),
            ("failing steps", finished_run_checks.failing_steps(runs, inspector, facts, notes)),
            ("waits that time out", finished_run_checks.waits_timing_out(runs, db, facts, notes)),
            ("regressions", finished_run_checks.regressions(runs, facts, notes)),
            (
                "timeouts",
                finished_run_checks.timed_out(runs, facts, problems),
            ),  # after what a regression counts
        ):
            with noting_failure(what, notes):
                problems += found
        notes += inspector.row_security_notes()
        denied = (table for table in _CHECKED_TABLES if table in db.schema.denied)
        notes += (unavailable(f"not checked: {db.schema.lacks(table)}") for table in denied)
        return problems


def _lost_pauses(inspector: Inspector, facts: Facts, notes: list[Note]) -> Iterator[Problem]:
    for lost in read_lost_pauses(inspector, notes):
        yield lost_pause_problem(lost, facts)


def _growing(
    inspector: Inspector, facts: Facts, cohorts: list[Cohort], others: list[Problem], notes: list[Note]
) -> Iterator[Problem]:
    enqueued = [each for each in cohorts if each.example.status == status.ENQUEUED]
    if backlogs := growing_queue.backlogs(
        enqueued, {each for other in others for each in other.workflow_ids}
    ):
        flows = read_flows(inspector.db, inspector.scope)
        for queue, waiting in backlogs.items():
            if flow := flows.of(queue):
                yield from growing_queue.find(queue, waiting, flow, facts)
            else:
                notes.append(
                    unavailable(f"not checked: the newest rows do not show the rates of queue {queue}")
                )


_TABLE = TableOutput(PROBLEM_COLUMNS, problem_json)


def _answer(
    inspector: Inspector,
    evidence: bool = False,
    watch: ProblemWatch | None = None,
    further: bool = False,
    check: bool = False,
) -> ProblemsAnswer:
    """Return the problems. A front end that polls passes the same `watch` each time, to reuse its caches."""
    answer = (watch or ProblemWatch()).read(inspector, further=further)
    answer.empty = "Nothing was found to need attention." if answer.notes else HEALTHY
    if not answer.failures.complete:
        extent = failures_read_text(answer.failures, Clock(inspector.now()))
        too_old = inspector.now() - (answer.failures.read_back_to or 0) > inspector.thresholds.look_back
        answer.notes.append(capped(f"read {extent}; `failures --limit` reads further", footnote=too_old))
    text = (lambda *_: [answer.empty]) if not answer.rows else evidence_lines if evidence else None
    answer.rows, answer.shape = with_commands(answer.rows, inspector.reach), replace(_TABLE, text=text)
    return as_check(answer) if check else answer


PROBLEMS = Read(
    ("problems",),
    "list what needs attention, worst first",
    _answer,
    _TABLE,
    (ReadParam("evidence", "also print the evidence and what would help", bool, for_agents=False), CHECK),
)

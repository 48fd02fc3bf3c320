"""Runs every check except the one for failure groups. Independent checks share their round trips."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial

from dbos_tui.db.queries.diagnosis.finished_runs import RunSample
from dbos_tui.db.queries.queues.throughput import read_flows
from dbos_tui.diagnosis.facts import Facts
from dbos_tui.model import status
from dbos_tui.model.diagnosis import Problem
from dbos_tui.model.diagnosis_facts import Cohort
from dbos_tui.model.errors import QueryFailed, Unsupported
from dbos_tui.model.notes import Note, inferred, unavailable
from dbos_tui.reads.applications.scope_check import unknown_app_message
from dbos_tui.reads.diagnosis.deadlock_facts import with_deadlock_facts
from dbos_tui.reads.diagnosis.finished_runs import RunCache
from dbos_tui.reads.diagnosis.never_started_facts import with_start_facts
from dbos_tui.reads.diagnosis.shared_facts import noting_failure, with_locks, with_stopped_crash_suspects
from dbos_tui.reads.inspector import Inspector
from dbos_tui.reads.problems import finished_run_checks
from dbos_tui.reads.problems.ignored import IgnoredFailures
from dbos_tui.reads.problems.missed_ticks import TickWatch
from dbos_tui.reads.problems.rules import growing_queue
from dbos_tui.reads.problems.rules.lost_pause import lost_pause_problem
from dbos_tui.reads.problems.rules.stuck_work import stuck_work
from dbos_tui.reads.problems.traffic import TrafficWatch
from dbos_tui.reads.problems.unfinished_work import Unfinished, UnfinishedWatch
from dbos_tui.reads.queues.lost_pauses import read_lost_pauses
from dbos_tui.reads.schedules import health

_CHECKED_TABLES = (
    "application_versions",
    "queues",
    "workflow_schedules",
    "notifications",
    "operation_outputs",
)


# Its name in a note, and a function that is given a list for its own notes.
NamedCheck = tuple[str, Callable[[list[Note]], Iterable[Problem]]]


class WorkChecks:
    """Checks the unfinished work, schedules and finished runs of one scope, with caches for polling."""

    def __init__(self, ignored: IgnoredFailures) -> None:
        self._ignored = ignored
        self._unfinished, self._ticks, self._traffic = UnfinishedWatch(), TickWatch(), TrafficWatch()
        self._runs: RunCache | None = None

    def read(
        self, inspector: Inspector, newest_runs: Callable[[], RunSample]
    ) -> tuple[list[Problem], list[Note]]:
        """Return the problems, and notes on what was not checked."""
        db, scope = inspector.db, inspector.scope
        notes: list[Note] = []
        runs = self._runs = RunCache(
            db, scope, self._runs, partial(self._ignored.among, inspector), newest_runs
        )
        doubt, work, _ = db.together(
            partial(unknown_app_message, inspector),
            partial(self._unfinished.read, inspector, notes),
            partial(_read_recent, runs),
        )
        facts = work.facts
        # Checks that read the steps of finished runs wait for this, so that no steps are read twice.
        with_usual = db.once(partial(_with_usual, runs, facts, notes))
        problems = _run_checks(
            inspector,
            notes,
            ("unfinished work", lambda own: _stuck_or_overdue(inspector, work, with_usual(), runs, own)),
            ("missed ticks", lambda _: self._ticks.problems(inspector, work.schedules, facts)),
            ("traffic", lambda _: self._traffic.problems(db, scope, facts)),
            ("finished runs", lambda own: _in_finished_runs(inspector, with_usual(), runs, own)),
        )
        with noting_failure("timeouts", notes):  # after what a regression counts
            problems += finished_run_checks.timed_out(runs, facts, problems)
        notes += inspector.row_security_notes()
        denied = (table for table in _CHECKED_TABLES if table in db.schema.denied)
        notes += (unavailable(f"not checked: {db.schema.lacks(table)}") for table in denied)
        return problems, [inferred(doubt), *notes] if doubt else notes


def _read_recent(runs: RunCache) -> None:
    """Fill the cache that several checks share. If that fails, each of them tries again and says so."""
    with suppress(QueryFailed, Unsupported):
        _ = runs.recent


def _with_usual(runs: RunCache, facts: Facts, notes: list[Note]) -> Facts:
    with noting_failure("what is usual for silent workflows", notes):
        return runs.with_usual(facts)
    return facts


def _run_checks(inspector: Inspector, notes: list[Note], *checks: NamedCheck) -> list[Problem]:
    """Run the checks side by side, and add their notes in the order of the checks."""

    def run(check: NamedCheck) -> tuple[list[Problem], list[Note]]:
        found: list[Problem] = []
        own: list[Note] = []
        with noting_failure(check[0], own):
            found += check[1](own)
        return found, own

    results = inspector.db.each(run, checks)
    notes += (note for _, own in results for note in own)
    return [problem for found, _ in results for problem in found]


def _stuck_or_overdue(
    inspector: Inspector, work: Unfinished, facts: Facts, runs: RunCache, notes: list[Note]
) -> list[Problem]:
    db, scope = inspector.db, inspector.scope
    with noting_failure("locks on queues", notes):
        facts = with_locks(db, scope, facts)
    with noting_failure("why work has not begun", notes):
        facts = with_start_facts(db, facts, runs)
    with noting_failure("what has crashed processes", notes):
        facts = with_stopped_crash_suspects(db, facts)
    with noting_failure("deadlocks", notes):
        facts = with_deadlock_facts(db, facts)
    stuck = stuck_work(work.cohorts, facts)
    return stuck + _run_checks(
        inspector,
        notes,
        ("the growth of queues", partial(_growing, inspector, facts, work.cohorts, stuck)),
        ("lost pauses", partial(_lost_pauses, inspector, facts)),
        ("schedules", partial(health.overdue_schedules, db, work.schedules, facts)),
        ("schedules in code", partial(health.stopped_in_code, db, scope, facts)),
    )


def _in_finished_runs(inspector: Inspector, facts: Facts, runs: RunCache, notes: list[Note]) -> list[Problem]:
    """Run the checks on finished runs one after another, since each reuses the steps that the last read."""
    problems: list[Problem] = []
    for what, found in (
        ("failing steps", finished_run_checks.failing_steps(runs, inspector, facts, notes)),
        ("waits that time out", finished_run_checks.waits_timing_out(runs, inspector.db, facts, notes)),
        ("regressions", finished_run_checks.regressions(runs, facts, notes)),
    ):
        with noting_failure(what, notes):
            problems += found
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

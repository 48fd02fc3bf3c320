"""The facts around one unfinished workflow, read only as far as its verdict needs them."""

from collections.abc import Sequence
from dataclasses import replace
from weakref import WeakKeyDictionary

from dbos_tui.db.queries.applications.recent_activity import recent_activity_from_rows, select_recent_activity
from dbos_tui.db.queries.applications.unfinished_counts import select_oldest_enqueued_on_version
from dbos_tui.db.queries.queues import backlog
from dbos_tui.db.queries.queues.listing import queue_from_row
from dbos_tui.db.queries.queues.throughput import read_flows
from dbos_tui.db.queries.steps.progress import select_active_children, select_tails
from dbos_tui.db.queries.workflows.by_id import workflow_from_row, workflows_by_id
from dbos_tui.db.queries.workflows.earlier_runs import MOST_RUNS, earlier_runs
from dbos_tui.db.queries.workflows.lookahead import LevelReader, Toward
from dbos_tui.db.sql import id_table
from dbos_tui.diagnosis.facts import Facts
from dbos_tui.diagnosis.progress import signs_in
from dbos_tui.diagnosis.rules.queue_position import StartEstimate, estimate
from dbos_tui.diagnosis.rules.queues import effective_limits, is_built_in
from dbos_tui.diagnosis.rules.silent_executor import active_peers
from dbos_tui.diagnosis.rules.waits import CHILDREN_SHOWN, awaited_id
from dbos_tui.diagnosis.unfinished_verdict import findings_for, verdict_on
from dbos_tui.model import status
from dbos_tui.model.diagnosis import Code, Verdict
from dbos_tui.model.diagnosis_facts import QueueLoad, QueuePosition, RecentActivity
from dbos_tui.model.notes import Note
from dbos_tui.model.scope import Scope
from dbos_tui.model.workflow import INTERNAL_QUEUE, Workflow
from dbos_tui.reads.diagnosis import shared_facts as shared
from dbos_tui.reads.diagnosis.deadlock_facts import with_children_of_holders, with_deadlock_facts
from dbos_tui.reads.diagnosis.finished_runs import RunCache
from dbos_tui.reads.diagnosis.never_started_facts import with_start_facts
from dbos_tui.reads.diagnosis.shared_facts import Found, Statements, noting_failure
from dbos_tui.reads.inspector import Inspector

CHILDREN_READ = 10 * CHILDREN_SHOWN
DESCENDANTS_READ_AHEAD = 25
_NEED_SIGNS = (Code.QUEUE_UNKNOWN, Code.OLD_VERSION)
_MOVING = (Code.QUEUE_FULL, Code.RATE_LIMITED, Code.OLD_VERSION)
# A front end that stays open asks about the same workflow again and again.
_RUNS: WeakKeyDictionary[Inspector, RunCache] = WeakKeyDictionary()


class WorkflowDiagnoser:
    """Reads the facts about unfinished workflows one at a time, and gives a verdict on each."""

    def __init__(self, inspector: Inspector) -> None:
        self._inspector, self._db = inspector, inspector.db
        self._recent: RecentActivity | None = None
        self._runs = _RUNS[inspector] = RunCache(inspector.db, earlier=_RUNS.get(inspector))
        self._version_rows = self._db.once(lambda: self._db.batch(**shared.version_statements(self._db)))
        self._progress_rows = LevelReader(
            self._db, Toward.UNSUCCESSFUL_CHILDREN, self._read_progress_rows, DESCENDANTS_READ_AHEAD
        )
        self.notes: list[Note] = []

    def judge(self, workflow: Workflow) -> tuple[Verdict, Workflow | None]:
        """Return the verdict on this workflow alone, and the unfinished workflow that it waits for."""
        db = self._db
        queued = workflow.status in (status.ENQUEUED, status.DELAYED)
        versions, own = db.together(
            self._version_rows,
            lambda: (
                db.batch(**self._queue_statements(workflow))
                if queued
                else self._progress_rows([workflow.id])[workflow.id]
            ),
        )
        found = {**versions, **own}
        followed = [row["id"] for row in found.get("followed", ())] if queued else [workflow.id]
        facts = replace(
            shared.facts_from_rows(self._inspector, found),
            loads={workflow.queue: _load_from_rows(found)} if queued and workflow.queue else {},
            progress=shared.progress_from_rows(found, followed, db.now()),
            unfinished=[workflow, *map(workflow_from_row, found.get("holders", ()))],
        )
        facts = self._with_history(workflow, facts)
        limits, findings = facts.limits(workflow), findings_for(workflow, facts)
        is_quiet = facts.silence(workflow) >= (limits.grace if queued and not findings else limits.silence)
        if is_quiet or any(each.trouble or each.code in _NEED_SIGNS for each in findings):
            facts = self._look_closer(workflow, facts)
        if not findings and self._is_first_run(workflow, facts):
            facts = replace(facts, is_first_run=True)
        line = _line_from_rows(found, workflow, facts)
        verdict = verdict_on(workflow, facts, line, self._estimate(workflow, facts, line) if line else None)
        waits = any(reason.code is Code.WAITING_CHILD for reason in verdict.reasons)
        return verdict, self._awaited(workflow, facts) if waits else None

    def _read_progress_rows(self, ids: Sequence[str]) -> dict[str, Found]:
        """Return, by workflow ID, the rows of its last steps, active children and unread messages."""
        db = self._db
        found = db.each(
            lambda each: db.batch(**shared.progress_statements(db, id_table([each]), CHILDREN_READ)), ids
        )
        return dict(zip(ids, found, strict=True))

    def _with_history(self, workflow: Workflow, facts: Facts) -> Facts:
        """Return the facts with baselines from earlier runs, and evidence of a deadlock or failed start."""
        with noting_failure("deadlocks", self.notes):
            facts = with_children_of_holders(self._db, workflow, facts)
        with noting_failure("what is usual for its kind", self.notes):
            facts = self._runs.with_usual(facts)
        with noting_failure("deadlocks", self.notes):
            facts = with_deadlock_facts(self._db, facts)
        with noting_failure("why it has not begun", self.notes):
            return with_start_facts(self._db, facts, self._runs)
        return facts

    def _is_first_run(self, workflow: Workflow, facts: Facts) -> bool:
        """Return whether the workflow looks started by hand, under a name that has never finished a run.

        Only workflows that look started by hand are checked, since a search by name has no index.
        """
        own = facts.progress.get(workflow.id)
        has_origin = workflow.forked_from or workflow.schedule or workflow.parent_id
        if workflow.status != status.PENDING or workflow.queue != INTERNAL_QUEUE or has_origin:
            return False
        if own and not own.last_step and facts.features.steps:
            with noting_failure("earlier runs of its name", self.notes):
                runs = earlier_runs(self._db, workflow.name, Scope.of_owner(workflow.app))
                ran = any(run.workflow.status in (status.SUCCESS, status.ERROR) for run in runs)
                return not ran and len(runs) < MOST_RUNS
        return False

    def _look_closer(self, workflow: Workflow, facts: Facts) -> Facts:
        """Return the facts with the costlier reads: recent activity, related work, baselines and locks."""
        db, since = self._db, shared.signs_since(self._inspector)
        self._recent = self._recent or recent_activity_from_rows(
            db.rows(select_recent_activity(db, since)), since
        )
        signs = (*self._recent.signs, *signs_in(facts.unfinished, facts.progress, facts.now))
        facts = replace(facts, recent=replace(self._recent, signs=signs))
        codes = {each.code for each in findings_for(workflow, facts)}
        if Code.RECOVERY_LOOP in codes:
            facts = shared.with_pending_on_versions(db, facts, [workflow], same_executor=True)
            facts = shared.with_stopped_crash_suspects(
                db, shared.with_pending_on_versions(db, facts, [workflow])
            )
        elif active_peers(workflow, facts) or Code.NEVER_STARTED in codes:
            facts = shared.with_pending_on_versions(
                db, facts, [workflow], same_executor=not facts.executor_seen(workflow)
            )
        elif facts.is_on_old_version(workflow) and not facts.version_seen(workflow):
            facts = shared.with_pending_on_versions(db, facts, [workflow])
            if not facts.is_stranded(workflow):
                enqueued = map(workflow_from_row, db.rows(select_oldest_enqueued_on_version(db, workflow)))
                facts = replace(facts, unfinished=[*facts.unfinished, *enqueued])
        with noting_failure("what is usual for its kind", self.notes):
            facts = self._runs.with_usual(facts)
        with noting_failure("locks on its queue", self.notes):
            return shared.with_locks(db, Scope.of_owner(workflow.app), facts)
        return facts

    def _estimate(self, workflow: Workflow, facts: Facts, line: QueuePosition) -> StartEstimate | None:
        """Return when the workflow should start, if it only waits its turn on a queue that moves."""
        findings = findings_for(workflow, facts)
        if any(each.trouble or each.code not in _MOVING for each in findings) or not (findings or line.ahead):
            return None
        with noting_failure("its queue's rate", self.notes):
            flows = read_flows(self._db, Scope.of_owner(workflow.app), _partition(workflow, facts))
            flow = flows.of(workflow.queue or "")
            return estimate(workflow, facts, line, flow) if flow else None
        return None

    def _queue_statements(self, workflow: Workflow) -> Statements:
        db, queue = self._db, workflow.queue
        if queue is None:
            return {}
        statements: Statements = {"queue": backlog.select_named_queues(db, [queue])}
        if workflow.status == status.ENQUEUED:
            statements["ahead"], statements["first"] = backlog.select_queue_position(db, workflow)
        if workflow.status == status.ENQUEUED and not is_built_in(queue):
            followed = backlog.select_holder_ids(db, workflow)
            statements |= {
                "holders": backlog.select_holders(db, queue),
                "followed": followed,
                "tails": select_tails(db, followed),
                "children": select_active_children(db, followed, 1),
                "starts": backlog.select_starts(db, queue, by_partition=False),
                "partition_starts": backlog.select_starts(db, queue, by_partition=True),
            }
        return statements

    def _awaited(self, workflow: Workflow, facts: Facts) -> Workflow | None:
        progress = facts.progress[workflow.id]
        awaited = awaited_id(workflow, progress)
        child = next((each for each in progress.children if each.id == awaited), None)
        if child is None and awaited is not None:
            child = workflows_by_id(self._db, [awaited]).get(awaited)
        return child if child and child.is_active else None


def _load_from_rows(found: Found) -> QueueLoad:
    return QueueLoad(
        next(map(queue_from_row, found["queue"]), None),
        tuple(map(workflow_from_row, found.get("holders", ()))),
        backlog.starts_from_rows(found.get("starts", [])),
        backlog.starts_from_rows(found.get("partition_starts", [])),
    )


def _line_from_rows(found: Found, workflow: Workflow, facts: Facts) -> QueuePosition | None:
    if "ahead" not in found or workflow.queue is None:
        return None
    latest = [version.name for version in facts.latest(workflow.app)]
    versions: list[str | None] = [*latest, None] if latest else []
    if facts.is_on_old_version(workflow):
        versions = [workflow.version]
    return backlog.queue_position_from_rows(
        found["ahead"], found["first"], versions, _partition(workflow, facts)
    )


def _partition(workflow: Workflow, facts: Facts) -> str | None:
    queue = facts.loads[workflow.queue or ""].queue
    is_partitioned = queue is None or effective_limits(queue, facts.features, workflow)[1]
    return workflow.partition_key if is_partitioned else None

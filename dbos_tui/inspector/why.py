"""Why one workflow has not finished."""

from dataclasses import replace

from dbos_tui.analysis.queue_reasons import effective_limits, is_built_in
from dbos_tui.analysis.reasons import through_child, verdict_on, verdict_on_finished
from dbos_tui.analysis.surroundings import Surroundings
from dbos_tui.analysis.thresholds import SILENCE
from dbos_tui.analysis.waits import CHILDREN_SHOWN, awaited_id
from dbos_tui.db.queries import backlog
from dbos_tui.db.queries.progress import select_tails, these
from dbos_tui.db.queries.pulse import pulse_in, select_pulse
from dbos_tui.db.queries.queues import queue_in
from dbos_tui.db.queries.workflows import get_workflow, workflow_in, workflows_by_id
from dbos_tui.db.reader import Reader
from dbos_tui.inspector import surroundings
from dbos_tui.inspector.session import Inspector
from dbos_tui.inspector.surroundings import Found, Statements
from dbos_tui.model import status
from dbos_tui.model.diagnosis import Code, Verdict
from dbos_tui.model.situation import Line, Pulse, QueueLoad
from dbos_tui.model.workflow import Workflow

DEEPEST_CHILD = 20
ERROR_CHARS = 300
CHILDREN_READ = 10 * CHILDREN_SHOWN


def why(inspector: Inspector, workflow: Workflow) -> Verdict:
    """One round trip, another if something looks wrong, and one for each child followed."""
    if workflow.status == status.ERROR:
        return _verdict_on_failed(inspector, workflow)
    if not workflow.is_active:
        return verdict_on_finished(workflow)
    inquiry = _Inquiry(inspector.db)
    verdict, child = inquiry.judge(workflow)
    path: list[Workflow] = []
    last = verdict
    while child and len(path) < DEEPEST_CHILD and child.id not in (workflow.id, *(each.id for each in path)):
        path.append(child)
        last, child = inquiry.judge(child)
        if last.reasons[0].code is not Code.WAITING_CHILD:
            break
    return through_child(verdict, path, last) if path else verdict


def why_by_id(inspector: Inspector, workflow_id: str) -> tuple[Workflow, Verdict]:
    workflow = get_workflow(inspector.db, workflow_id)
    return workflow, why(inspector, workflow)


def _verdict_on_failed(inspector: Inspector, workflow: Workflow) -> Verdict:
    from dbos_tui import payloads  # no other verdict decodes an error
    from dbos_tui.analysis.failed_step import failed_step
    from dbos_tui.inspector.failures import errors_and_last_steps

    error, steps = errors_and_last_steps(inspector, [workflow])[workflow.id]
    if error is None:
        return verdict_on_finished(workflow)
    step, root = failed_step(error, steps), payloads.root_error(payloads.decode(error))
    where = f" at step {step.function_id}, {step.name}" if step else ""
    what = ": ".join(filter(None, (root.type, root.message[:ERROR_CHARS])))
    return Verdict(f"It has finished, with an error{where}: {what}", ())


class _Inquiry:
    def __init__(self, db: Reader) -> None:
        self._db = db
        self._pulse: Pulse | None = None

    def judge(self, workflow: Workflow) -> tuple[Verdict, Workflow | None]:
        """Its own verdict, and the unfinished workflow that it waits for."""
        db = self._db
        queued = workflow.status in (status.ENQUEUED, status.DELAYED)
        own = surroundings.progress_statements(db, these([workflow.id]), CHILDREN_READ)
        found = db.batch(
            **surroundings.version_statements(db), **(self._queue_statements(workflow) if queued else own)
        )
        now = db.now()
        followed = [row["id"] for row in found.get("followed", ())] if queued else [workflow.id]
        around = Surroundings(
            now,
            surroundings.features_of(db),
            surroundings.versions_in(found),
            self._pulse or Pulse((), now - SILENCE),
            {workflow.queue: _load_in(found)} if queued and workflow.queue else {},
            surroundings.progress_in(found, followed, now),
        )
        line = _line_in(found, workflow, around)
        verdict = verdict_on(workflow, around, line)
        # Signs of life cost the most to read, and can only clear a suspicion.
        if self._pulse is None and any(r.trouble or r.code is Code.QUEUE_UNKNOWN for r in verdict.reasons):
            self._pulse = pulse_in(db.rows(select_pulse(db, now - SILENCE)), now - SILENCE)
            verdict = verdict_on(workflow, replace(around, pulse=self._pulse), line)
        waits = any(reason.code is Code.WAITING_CHILD for reason in verdict.reasons)
        return verdict, self._awaited(workflow, around) if waits else None

    def _queue_statements(self, workflow: Workflow) -> Statements:
        db, queue = self._db, workflow.queue
        if queue is None:
            return {}
        statements: Statements = {"queue": backlog.select_named_queues(db, [queue])}
        if workflow.status == status.ENQUEUED:
            statements["ahead"], statements["first"] = backlog.select_line(db, workflow)
        if workflow.status == status.ENQUEUED and not is_built_in(queue):
            followed = backlog.holder_ids(db, workflow)
            statements |= {
                "holders": backlog.select_holders(db, queue),
                "followed": followed,
                "tails": select_tails(db, followed),
                "starts": backlog.select_starts(db, queue, by_partition=False),
                "partition_starts": backlog.select_starts(db, queue, by_partition=True),
            }
        return statements

    def _awaited(self, workflow: Workflow, around: Surroundings) -> Workflow | None:
        progress = around.progress[workflow.id]
        awaited = awaited_id(workflow, progress)
        child = next((each for each in progress.children if each.id == awaited), None)
        if child is None and awaited is not None:
            child = workflows_by_id(self._db, [awaited]).get(awaited)
        return child if child and child.is_active else None


def _load_in(found: Found) -> QueueLoad:
    return QueueLoad(
        next(map(queue_in, found["queue"]), None),
        tuple(map(workflow_in, found.get("holders", ()))),
        backlog.starts_in(found.get("starts", [])),
        backlog.starts_in(found.get("partition_starts", [])),
    )


def _line_in(found: Found, workflow: Workflow, around: Surroundings) -> Line | None:
    if "ahead" not in found or workflow.queue is None:
        return None
    queue = around.loads[workflow.queue].queue
    partitioned = queue is None or effective_limits(queue, around.features)[1]
    latest = [version.name for version in around.latest(workflow.app)]
    versions: list[str | None] = [*latest, None] if latest else []
    if around.is_on_old_version(workflow):
        versions = [workflow.version]
    return backlog.line_in(
        found["ahead"], found["first"], versions, workflow.partition_key if partitioned else None
    )

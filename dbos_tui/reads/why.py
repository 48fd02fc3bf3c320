"""Why one workflow has not finished."""

from dataclasses import replace

from dbos_tui.db.connection import Connection
from dbos_tui.db.queries import backlog
from dbos_tui.db.queries.progress import select_tails, these
from dbos_tui.db.queries.queues import queue_from_row
from dbos_tui.db.queries.recent_activity import recent_activity_from_rows, select_recent_activity
from dbos_tui.db.queries.workflows import get_workflow, workflow_from_row, workflows_by_id
from dbos_tui.diagnosis.facts import Facts
from dbos_tui.diagnosis.queue_reasons import effective_limits, is_built_in
from dbos_tui.diagnosis.reasons import through_child, verdict_on, verdict_on_finished
from dbos_tui.diagnosis.thresholds import SILENCE
from dbos_tui.diagnosis.waits import CHILDREN_SHOWN, awaited_id
from dbos_tui.model import status
from dbos_tui.model.diagnosis import Code, Verdict
from dbos_tui.model.situation import Line, QueueLoad, RecentActivity
from dbos_tui.model.workflow import Workflow
from dbos_tui.present.diagnosis import verdict_json, verdict_lines
from dbos_tui.reads import facts
from dbos_tui.reads.declaration import WORKFLOW_ID, Answer, Read, Single
from dbos_tui.reads.facts import Found, Statements
from dbos_tui.reads.session import Inspector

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
    from dbos_tui.diagnosis.restart import Basis
    from dbos_tui.reads.detail import filled
    from dbos_tui.reads.endings import read_endings

    [ending] = read_endings(inspector.db, [workflow])
    if (error := filled(inspector, ending.error)) is None:
        return verdict_on_finished(workflow)
    step, root = ending.failed, payloads.root_error(payloads.decode(error))
    where = f" at step {step.function_id}, {step.name}" if step else ""
    what = ": ".join(filter(None, (root.type, "" if inspector.hides_values else root.message[:ERROR_CHARS])))
    sentence, restart = f"It has finished, with an error{where}: {what}", ending.restart
    if restart.basis is Basis.MISMATCH and restart.at:
        number, repeats = (
            restart.at.function_id,
            f", and repeats {restart.repeats}" * bool(restart.repeats.total),
        )
        sentence = (
            f"{sentence.removesuffix('.')}. The code has changed, and parts from its recorded steps at step"
            f" {number}: a retry with --step {number} restarts there{repeats}."
        )
    return Verdict(sentence, ())


class _Inquiry:
    def __init__(self, db: Connection) -> None:
        self._db = db
        self._recent: RecentActivity | None = None

    def judge(self, workflow: Workflow) -> tuple[Verdict, Workflow | None]:
        """Its own verdict, and the unfinished workflow that it waits for."""
        db = self._db
        queued = workflow.status in (status.ENQUEUED, status.DELAYED)
        own = facts.progress_statements(db, these([workflow.id]), CHILDREN_READ)
        found = db.batch(
            **facts.version_statements(db), **(self._queue_statements(workflow) if queued else own)
        )
        now = db.now()
        followed = [row["id"] for row in found.get("followed", ())] if queued else [workflow.id]
        around = Facts(
            now,
            facts.features_of(db),
            facts.versions_from_rows(found),
            self._recent or RecentActivity((), now - SILENCE),
            {workflow.queue: _load_from_rows(found)} if queued and workflow.queue else {},
            facts.progress_from_rows(found, followed, now),
        )
        line = _line_from_rows(found, workflow, around)
        verdict = verdict_on(workflow, around, line)
        # Signs of life cost the most to read, and can only clear a suspicion.
        if self._recent is None and any(r.trouble or r.code is Code.QUEUE_UNKNOWN for r in verdict.reasons):
            self._recent = recent_activity_from_rows(
                db.rows(select_recent_activity(db, now - SILENCE)), now - SILENCE
            )
            verdict = verdict_on(workflow, replace(around, recent=self._recent), line)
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

    def _awaited(self, workflow: Workflow, around: Facts) -> Workflow | None:
        progress = around.progress[workflow.id]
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


def _line_from_rows(found: Found, workflow: Workflow, around: Facts) -> Line | None:
    if "ahead" not in found or workflow.queue is None:
        return None
    queue = around.loads[workflow.queue].queue
    partitioned = queue is None or effective_limits(queue, around.features)[1]
    latest = [version.name for version in around.latest(workflow.app)]
    versions: list[str | None] = [*latest, None] if latest else []
    if around.is_on_old_version(workflow):
        versions = [workflow.version]
    return backlog.line_from_rows(
        found["ahead"], found["first"], versions, workflow.partition_key if partitioned else None
    )


def _answer(inspector: Inspector, workflow_id: str) -> Answer[tuple[Workflow, Verdict]]:
    return Answer([why_by_id(inspector, workflow_id)])


WHY = Read(
    ("workflow", "why"),
    "say why a workflow has not finished",
    _answer,
    Single[tuple[Workflow, Verdict]](lambda row, _: verdict_lines(row[1]), lambda row: verdict_json(*row)),
    (WORKFLOW_ID,),
)

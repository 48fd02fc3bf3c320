"""Why one workflow has not finished."""

from dataclasses import replace

from dbos_tui.db.queries.workflows import get_workflow
from dbos_tui.diagnosis.reasons import through_child, verdict_on_finished
from dbos_tui.model import status
from dbos_tui.model.diagnosis import Code, Verdict
from dbos_tui.model.workflow import Workflow
from dbos_tui.present.diagnosis import verdict_json, verdict_lines
from dbos_tui.present.remedies import with_commands
from dbos_tui.reads.declaration import WORKFLOW_ID, Answer, Read, Single
from dbos_tui.reads.inquiry import Inquiry
from dbos_tui.reads.session import Inspector

DEEPEST_CHILD = 20
ERROR_CHARS = 300


def why(inspector: Inspector, workflow: Workflow) -> Verdict:
    """One round trip, a few more if it has long been quiet, and as many for each child followed."""
    if workflow.status == status.ERROR:
        return _verdict_on_failed(inspector, workflow)
    if not workflow.is_active:
        return verdict_on_finished(workflow)
    inquiry = Inquiry(inspector)
    verdict, child = inquiry.judge(workflow)
    path: list[Workflow] = []
    last = verdict
    while child and len(path) < DEEPEST_CHILD and child.id not in (workflow.id, *(each.id for each in path)):
        path.append(child)
        last, child = inquiry.judge(child)
        if last.reasons[0].code is not Code.WAITING_CHILD:
            break
    return replace(through_child(verdict, path, last) if path else verdict, notes=tuple(inquiry.notes))


def why_by_id(inspector: Inspector, workflow_id: str) -> tuple[Workflow, Verdict]:
    workflow = get_workflow(inspector.db, workflow_id)
    verdict = why(inspector, workflow)
    return workflow, replace(verdict, reasons=with_commands(verdict.reasons, inspector.reach))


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


def _answer(inspector: Inspector, workflow_id: str) -> Answer[tuple[Workflow, Verdict]]:
    workflow, verdict = why_by_id(inspector, workflow_id)
    return Answer([(workflow, verdict)], list(verdict.notes))


WHY = Read(
    ("workflow", "why"),
    "say why a workflow has not finished",
    _answer,
    Single[tuple[Workflow, Verdict]](lambda row, _: verdict_lines(row[1]), lambda row: verdict_json(*row)),
    (WORKFLOW_ID,),
)

"""Why one workflow has not finished."""

from dataclasses import replace

from dbos_tui.db.queries.workflows.by_id import get_workflow
from dbos_tui.diagnosis.unfinished_verdict import with_child_verdict
from dbos_tui.model.diagnosis import Code, Verdict
from dbos_tui.model.workflow import Workflow
from dbos_tui.present.diagnosis import verdict_json, verdict_lines
from dbos_tui.present.remedies import with_commands
from dbos_tui.reads.agents.awaited_answers import awaited_answer, waiting_for_answer
from dbos_tui.reads.declaration import WORKFLOW_ID, Answer, Read, SingleOutput
from dbos_tui.reads.diagnosis.outcomes import how_it_ended
from dbos_tui.reads.diagnosis.workflow_facts import WorkflowDiagnoser
from dbos_tui.reads.inspector import Inspector

DEEPEST_CHILD = 20


def _why_unfinished(inspector: Inspector, workflow: Workflow) -> Verdict:
    """Return the verdict on an unfinished workflow, following the children that it awaits.

    It takes one round trip, and a few more if it has long been quiet or has children to follow.
    """
    inquiry = WorkflowDiagnoser(inspector)
    verdict, child = inquiry.judge(workflow)
    verdict = _with_awaited_answer(inspector, workflow, verdict)
    path: list[Workflow] = []
    last = verdict
    while child and len(path) < DEEPEST_CHILD and child.id not in (workflow.id, *(each.id for each in path)):
        path.append(child)
        last, child = inquiry.judge(child)
        if last.reasons[0].code is not Code.WAITING_CHILD:
            break
    return replace(with_child_verdict(verdict, path, last) if path else verdict, notes=tuple(inquiry.notes))


def _with_awaited_answer(inspector: Inspector, workflow: Workflow, verdict: Verdict) -> Verdict:
    """Return the verdict with the approval or other answer that an agent waits for, if it waits for one."""
    waits = any(reason.code is Code.WAITING_MESSAGE for reason in verdict.reasons)
    if not waits or (awaited := awaited_answer(inspector.db, workflow)) is None:
        return verdict
    reasons = tuple(
        waiting_for_answer(reason, workflow, awaited) if reason.code is Code.WAITING_MESSAGE else reason
        for reason in verdict.reasons
    )
    return replace(verdict, sentence=reasons[0].summary, reasons=reasons)


def _answer(inspector: Inspector, workflow_id: str) -> Answer[tuple[Workflow, Verdict]]:
    workflow = get_workflow(inspector.db, workflow_id)
    verdict = (
        _why_unfinished(inspector, workflow) if workflow.is_active else how_it_ended(inspector, workflow)[0]
    )
    verdict = replace(verdict, reasons=with_commands(verdict.reasons, inspector.reach))
    return Answer([(workflow, verdict)], list(verdict.notes))


WHY = Read(
    ("workflow", "why"),
    "say why a workflow has not finished",
    _answer,
    SingleOutput[tuple[Workflow, Verdict]](
        lambda row, _: verdict_lines(row[1]), lambda row: verdict_json(*row)
    ),
    (WORKFLOW_ID,),
)

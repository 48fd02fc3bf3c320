"""Reads and decodes a workflow on a worker, so that the UI thread only has to draw it."""

from dataclasses import replace

from dbos_tui import payloads
from dbos_tui.api import Database
from dbos_tui.model.workflow import Step
from dbos_tui.present.payloads.rendering import outline
from dbos_tui.present.workflows.events_and_messages import event_rows
from dbos_tui.present.workflows.steps import summary_of
from dbos_tui.reads.agents.model_steps import is_agent_run
from dbos_tui.reads.diagnosis.outcomes import how_it_ended
from dbos_tui.reads.workflows.detail import language_in
from dbos_tui.reads.workflows.detail_pages import STEP_PAGE, detail_and_first_steps
from dbos_tui.tui.views.page_sources import StepSource
from dbos_tui.tui.views.workflow.inspection import READY_BYTES, LoadedWorkflow, needs_no_fetch


def load_workflow(
    db: Database, workflow_id: str, known: LoadedWorkflow | None, *, every_row: bool = False
) -> LoadedWorkflow:
    """Read and decode a workflow for display. Return `known` itself if nothing has changed."""
    detail, steps = db.read(detail_and_first_steps, workflow_id, known.detail if known else None)
    if known and known.source.every_row != every_row:
        known = None
    if known and (known.detail, known.steps) == (detail, steps):
        may_become_one = not known.is_agent_run and any(child.is_active for child in detail.children)
        became_one = may_become_one and db.read(is_agent_run, detail, steps)
        return replace(known, is_agent_run=True) if became_one else known
    own = detail.payloads
    source = known.source if known else StepSource(detail.workflow, language_in(own), every_row=every_row)
    source.workflow = detail.workflow
    small = [each for each in own if each and len(each.text) <= READY_BYTES]
    whole = (detail, steps) if len(steps) < STEP_PAGE else None
    verdict, failed = (
        (None, None) if detail.workflow.is_active else db.read(how_it_ended, detail.workflow, whole)
    )
    return LoadedWorkflow(
        detail=detail,
        steps=steps,
        source=source,
        lines=source.lines(steps),
        verdict=verdict,
        failed=failed,
        up_to_failed=source.page(db, Step(failed.function_id + 1, ""), False)
        if failed and steps and failed.function_id > steps[-1].function_id
        else None,
        published=[(item, summary_of(item.value) if item.value else "") for item in event_rows(detail)],
        outlines={each: outline(payloads.decode(each)) for each in small if needs_no_fetch(each)},
        is_agent_run=bool(known and known.is_agent_run) or db.read(is_agent_run, detail, steps),
    )

"""One workflow, with its input, output and error."""

from collections.abc import Iterator
from typing import Any

from dbos_tui.db.queries.steps.listing import STEP_PAGE
from dbos_tui.model import status
from dbos_tui.model.errors import NotFound
from dbos_tui.model.timeouts import has_timed_out
from dbos_tui.model.workflow import WorkflowDetail
from dbos_tui.present.json_documents import detail_json
from dbos_tui.present.tables import status_label
from dbos_tui.present.workflows.events_and_messages import event_rows
from dbos_tui.present.workflows.links import links_for
from dbos_tui.present.workflows.metadata import facts
from dbos_tui.present.workflows.stored_section import stored_section
from dbos_tui.reads.declaration import WORKFLOW_ID, Answer, Read, ReadParam, SingleOutput, VerbatimOutput
from dbos_tui.reads.inspector import Inspector
from dbos_tui.reads.workflows.detail import (
    FULL,
    PAYLOAD_NAMES,
    complete_detail_and_steps,
    payload_chunks,
    unreadable_notes,
)
from dbos_tui.text.columns import Clock, fact_lines
from dbos_tui.text.safe import safe


def _answer(inspector: Inspector, workflow_id: str, full: bool = False, raw: str = "") -> Answer[Any]:
    detail, steps = complete_detail_and_steps(inspector, workflow_id, whole=full and not raw)
    if raw:
        return Answer(_as_stored(inspector, detail, raw), unreadable_notes(detail), shape=VerbatimOutput())

    workflow = detail.workflow
    links = links_for(detail, inspector.preferences.links, inspector.now())

    def lines(detail: WorkflowDetail, clock: Clock) -> Iterator[str]:
        if status.ERROR in (workflow.status, workflow.outcome) or has_timed_out(workflow):
            # The JSON does without this import, and starts sooner.
            from dbos_tui.reads.diagnosis.outcomes import how_it_ended

            known = (detail, steps) if len(steps) < STEP_PAGE else None
            yield safe(how_it_ended(inspector, workflow, known)[0].sentence) + "\n"
        yield from _lines(detail, clock)
        if links:
            yield "\nLinks"
            yield from fact_lines(links.items(), "  ")

    shape = SingleOutput(lines, lambda detail: {**detail_json(detail), "links": links})
    return Answer([detail], unreadable_notes(detail), shape=shape)


def _as_stored(inspector: Inspector, detail: WorkflowDetail, name: str) -> Iterator[str]:
    if (stored := getattr(detail.payloads, name)) is None:
        raise NotFound(f"workflow '{detail.workflow.id}' has no stored {name}")
    yield from payload_chunks(inspector, stored)


def _lines(detail: WorkflowDetail, clock: Clock) -> Iterator[str]:
    yield from fact_lines(facts(detail, clock))
    for name in PAYLOAD_NAMES:
        if stored := getattr(detail.payloads, name):
            yield from stored_section(name.capitalize(), stored)
    for item in event_rows(detail):
        title = f"{item.kind.capitalize()} {item.name}" + (f", {item.state}" if item.state else "")
        yield from stored_section(title, item.value) if item.value else [f"\n{safe(title)}"]
    for title, linked in (("Children", detail.children), ("Forks", detail.forks)):
        if linked:
            yield f"\n{title}"
            yield from fact_lines(((status_label(each.true_status).text, each.id) for each in linked), "  ")
    if detail.capped:
        yield f"\nOnly the first rows are shown of: {', '.join(sorted(detail.capped))}"


WORKFLOW = Read(
    ("workflow", "get"),
    "show a workflow with its input, output and error",
    _answer,
    SingleOutput(_lines, detail_json),
    (
        WORKFLOW_ID,
        FULL,
        ReadParam(
            "raw", "print only this payload as stored, at any size", choices=PAYLOAD_NAMES, for_agents=False
        ),
    ),
    value_keys=("attributes", "request"),
)

"""A workflow's steps, with their values."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from dbos_tui import payloads
from dbos_tui.db.queries.steps.listing import all_steps
from dbos_tui.db.queries.workflows.by_id import get_workflow
from dbos_tui.model.notes import Note, capped, unavailable
from dbos_tui.model.workflow import Step
from dbos_tui.present.json_documents import step_json
from dbos_tui.present.payloads.rendering import UNREADABLE
from dbos_tui.present.workflows.step_columns import STEP_COLUMNS
from dbos_tui.present.workflows.steps import StepLine, step_lines
from dbos_tui.reads.declaration import WORKFLOW_ID, Answer, Read, ReadParam, TableOutput
from dbos_tui.reads.inspector import Inspector
from dbos_tui.reads.workflows.detail import FULL, language_of_workflow, with_full_text
from dbos_tui.sdk.steps import first_step_id

_TABLE = TableOutput(STEP_COLUMNS, step_json, step_lines)


def complete_steps(inspector: Inspector, workflow_id: str, *, whole: bool = False) -> Iterator[Step]:
    """Yield all of a workflow's steps with their values. Those over 1 MB stay cut unless `whole`."""
    for step in all_steps(inspector.db, workflow_id, output_bytes=64_000):
        output, error = (with_full_text(inspector, each, whole=whole) for each in (step.output, step.error))
        yield replace(step, output=output, error=error)


def _light_lines(lines: Iterable[StepLine], notes: list[Note]) -> Iterator[StepLine]:
    """Yield the lines without their values' text, since a table holds many while it measures them."""
    for line in lines:
        stored = line.step.error or line.step.output
        if (
            stored
            and not notes
            and line.value.startswith(UNREADABLE)
            and (why := payloads.decode(stored).reason)
        ):
            notes.append(unavailable(f"step {line.step.function_id} is unreadable: {why}"))
        output, error = (each and replace(each, text="") for each in (line.step.output, line.step.error))
        yield replace(line, step=replace(line.step, output=output, error=error))


def _answer(
    inspector: Inspector, workflow_id: str, full: bool = False, every_row: bool = False
) -> Answer[Step]:
    first_id = first_step_id(language_of_workflow(inspector, workflow_id))
    workflow = get_workflow(inspector.db, workflow_id)
    notes: list[Note] = []

    def arrange(steps: Iterable[Step]) -> Iterator[StepLine]:
        yield from _light_lines(step_lines(steps, None, first_id, workflow, every_row=every_row), notes)
        if workflow.framework and not every_row:
            notes.append(
                capped(f"{workflow.framework}'s own steps are folded; --all lists them", footnote=True)
            )

    return Answer(
        complete_steps(inspector, workflow_id, whole=full),
        notes,
        empty=f"this workflow has recorded no steps{' of its own' if workflow.framework else ''}",
        shape=replace(_TABLE, arrange=arrange),
    )


_ALL = ReadParam(
    "all",
    "a line for every stored row, as in JSON: deadlines, attempts and a framework's own steps",
    bool,
    keyword="every_row",
    for_agents=False,
)
STEPS = Read(
    ("workflow", "steps"), "list a workflow's steps", _answer, _TABLE, (WORKFLOW_ID, FULL, _ALL), lists=True
)

"""A workflow's steps, with their values."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial

from dbos_tui import payloads
from dbos_tui.db.queries.steps import all_steps
from dbos_tui.model.notes import Note, unavailable
from dbos_tui.model.workflow import Step
from dbos_tui.present.documents import step_json
from dbos_tui.present.payloads import UNREADABLE
from dbos_tui.present.steps import STEP_COLUMNS, StepLine, step_lines
from dbos_tui.reads.declaration import WORKFLOW_ID, Answer, Read, Table
from dbos_tui.reads.detail import FULL, filled, language_of_workflow
from dbos_tui.reads.session import Inspector
from dbos_tui.sdk.steps import first_step_id

_TABLE = Table(STEP_COLUMNS, step_json, step_lines)


def complete_steps(inspector: Inspector, workflow_id: str, *, whole: bool = False) -> Iterator[Step]:
    for step in all_steps(inspector.db, workflow_id, output_bytes=64_000):
        output, error = (filled(inspector, each, whole=whole) for each in (step.output, step.error))
        yield replace(step, output=output, error=error)


def _light_lines(steps: Iterable[Step], first_id: int | None, notes: list[Note]) -> Iterator[StepLine]:
    """Without the values' text, since a table holds many lines while it measures them."""
    for line in step_lines(steps, first_id=first_id):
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


def _answer(inspector: Inspector, workflow_id: str, full: bool = False) -> Answer[Step]:
    first_id = first_step_id(language_of_workflow(inspector, workflow_id))
    notes: list[Note] = []
    return Answer(
        complete_steps(inspector, workflow_id, whole=full),
        notes,
        empty="this workflow has recorded no steps",
        shape=replace(_TABLE, arrange=partial(_light_lines, first_id=first_id, notes=notes)),
    )


STEPS = Read(
    ("workflow", "steps"), "list a workflow's steps", _answer, _TABLE, (WORKFLOW_ID, FULL), lists=True
)

"""A workflow's steps, with their values."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

from dbos_tui import payloads
from dbos_tui.db.queries.steps.listing import step_pages
from dbos_tui.db.queries.workflows.by_id import get_workflow
from dbos_tui.model.errors import UsageError
from dbos_tui.model.groups import in_groups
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

BYTES_PER_TRIP = 4_000_000

_TABLE = TableOutput(STEP_COLUMNS, step_json, step_lines)


def complete_steps(
    inspector: Inspector, workflow_id: str, *, whole: bool = False, after: int | None = None
) -> Iterator[Step]:
    """Yield a workflow's steps, or those past step `after`, with their values.

    Values over 1 MB stay cut unless `whole`.
    """

    def completed(step: Step) -> Step:
        output, error = (with_full_text(inspector, each, whole=whole) for each in (step.output, step.error))
        return replace(step, output=output, error=error)

    for page in step_pages(inspector.db, workflow_id, 64_000, after):
        for group in in_groups(page, BYTES_PER_TRIP, _unread_bytes):
            cut = [step for step in group if _unread_bytes(step)]
            filled = {step.function_id: step for step in inspector.db.each(completed, cut)}
            yield from (filled.pop(step.function_id, step) for step in group)


def _unread_bytes(step: Step) -> int:
    return sum(each.size for each in (step.output, step.error) if each and not each.whole)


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
    inspector: Inspector,
    workflow_id: str,
    full: bool = False,
    every_row: bool = False,
    after: str | None = None,
) -> Answer[Step]:
    if after is not None and not re.fullmatch(r"-?[0-9]{1,10}", after):
        raise UsageError("that is not a cursor from an earlier answer")
    language, workflow = inspector.db.together(
        lambda: language_of_workflow(inspector, workflow_id), lambda: get_workflow(inspector.db, workflow_id)
    )
    first_id = first_step_id(language)
    notes: list[Note] = []

    def rows() -> Iterator[Step]:
        for step in complete_steps(inspector, workflow_id, whole=full, after=int(after) if after else None):
            answer.cursor = str(step.function_id)
            yield step
        answer.cursor = None

    def arrange(steps: Iterable[Step]) -> Iterator[StepLine]:
        yield from _light_lines(step_lines(steps, None, first_id, workflow, every_row=every_row), notes)
        if workflow.framework and not every_row:
            notes.append(
                capped(f"{workflow.framework}'s own steps are folded; --all lists them", footnote=True)
            )

    answer = Answer(
        rows(),
        notes,
        empty=f"this workflow has recorded no steps{' of its own' if workflow.framework else ''}",
        shape=replace(_TABLE, arrange=arrange),
    )
    return answer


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

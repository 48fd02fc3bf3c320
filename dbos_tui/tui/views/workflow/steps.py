"""A workflow's steps with their timeline."""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

from dbos_tui.model.workflow import Step
from dbos_tui.present.workflows.step_bars import Axis, last_step_at, step_bar
from dbos_tui.present.workflows.step_columns import STEP_COLUMNS
from dbos_tui.present.workflows.steps import StepLine
from dbos_tui.text.columns import Clock, Column, Tone, Toned
from dbos_tui.text.wrapping import sentence
from dbos_tui.tui.kit.table import RowTable
from dbos_tui.tui.runtime.paging import Pager
from dbos_tui.tui.runtime.session import Session
from dbos_tui.tui.views.workflow.inspection import LoadedWorkflow

if TYPE_CHECKING:
    from dbos_tui.tui.views.workflow.replaying import WorkflowReplay  # imported only by a replay

# At these widths the times give way to a failed step's error. A narrower table has the error beside it.
ROOM_FOR_ERROR_ONLY = range(60, 90)


class StepTable(RowTable[StepLine]):
    def __init__(self, session: Session, changed: Callable[[], object]) -> None:
        super().__init__(STEP_COLUMNS, lambda line: str(line.step.function_id), session.clock, header=False)
        self.pager: Pager[StepLine, Step] = Pager(self, session, changed, polls=False)
        self._inspection: LoadedWorkflow | None = None
        self._replay: WorkflowReplay | None = None
        self._last_step_at = 0
        self._opened_on: StepLine | None = None
        self._opened_at_end = False

    @property
    def chosen_step(self) -> int | None:
        """Return the ID of the step that the user moved the cursor to, or None if it is where the table
        opened.

        Choosing a step lifts some hazards, so the initial position must not count as a choice.
        """
        line, opened_on = self.row, self._opened_on or next(iter(self.rows), None)
        if line is None or opened_on is None or self.key(line) == self.key(opened_on):
            return None
        return None if self._opened_at_end and line is self.rows[-1] else line.step.function_id

    def show_nothing(self, why: str) -> None:
        self._inspection, self.empty = None, why
        self.pager.open(None)

    def show_steps(self, inspection: LoadedWorkflow) -> None:
        """Show a workflow's steps, starting on the failed one, or refresh them if the workflow is the
        same.
        """
        before, self._inspection = self._inspection, inspection
        workflow, unavailable = inspection.workflow, inspection.detail.unavailable.get("steps")
        self._last_step_at = last_step_at(inspection.lines.rows)
        self.empty = "No step has finished yet." if workflow.is_active else "No steps were recorded."
        if inspection.steps:
            self.empty = "Only framework steps were recorded. Press A to show them."
        if unavailable:
            self.empty = sentence(unavailable)
        if inspection.lines.reached:
            self.empty = "Loading…"
        if bool(before and before.failed) != bool(inspection.failed):
            self.on_resize()
        if before and before.source is inspection.source:
            if before.workflow.is_active and inspection.lines.reached:
                self.pager.expect_more()
            self.pager.refresh(inspection.lines)
            return
        if inspection.up_to_failed:
            self.pager.open_at_end_of(inspection.source, inspection.up_to_failed)
        else:
            self.pager.open(inspection.source, inspection.lines)
        failed = inspection.failed
        self._opened_at_end = bool(
            not failed and inspection.detail.payloads.error and inspection.lines.reached
        )
        if failed:  # an attempt shares the line of the last one
            later = (line for line in self.rows if line.step.function_id >= failed.function_id)
            self.go_to_key(str(next((line.step for line in later), failed).function_id))
        elif self._opened_at_end:
            self.action_jump(to_end=True)
        self._opened_on = self.row

    def show_replay(self, replay: "WorkflowReplay | None") -> None:
        """Show each step's arguments and line from this replay in place of the timeline, or stop that."""
        self._replay = replay
        self.on_resize()

    def on_resize(self) -> None:
        if self._replay and self._replay.result:
            self.set_columns(_replayed_columns(self._replay))
            return
        width = max(self.room // 5, 6)

        def bar(line: StepLine, clock: Clock) -> Toned:
            assert self._inspection, "there are no steps without one"
            workflow = self._inspection.workflow
            axis = Axis.of(workflow, clock.now, self._last_step_at)
            return step_bar(line, workflow, axis, clock.now, width)

        number, outcome, name, _, took, result = STEP_COLUMNS
        timeline = Column("", bar, most=width)
        if self._inspection and self._inspection.failed and self.room in ROOM_FOR_ERROR_ONLY:
            self.set_columns([number, outcome, replace(name, most=24), result])
        else:
            self.set_columns([number, outcome, name, timeline, took, replace(result, drop_priority=3)])


def _replayed_columns(replay: "WorkflowReplay") -> list[Column[StepLine]]:
    number, outcome, name, _, _, result = STEP_COLUMNS
    return [
        number,
        outcome,
        Column("", lambda line, clock: replay.call_text(line) or name.value(line, clock), least=20, most=200),
        Column("", lambda line, _: Toned(replay.place_text(line), Tone.MUTED), least=10, keep_end=True),
        replace(result, drop_priority=3),
    ]

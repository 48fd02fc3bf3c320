"""The tabs that show one stored value."""

from dbos_tui.model import status
from dbos_tui.model.stored import Stored
from dbos_tui.present.workflows.step_columns import step_result
from dbos_tui.text.wrapping import sentence
from dbos_tui.tui.views.workflow.tabs.tab import Tab, TabContext


class ValueTab(Tab):
    expected_in = ""  # the status in which the tab is there even without a value

    def label(self, shown: TabContext) -> str | None:
        detail = shown.inspection.detail
        is_expected = self.expected_in in ("", detail.workflow.status)
        return self.name if is_expected or getattr(detail.payloads, self.name.lower()) else None

    def show(self, shown: TabContext) -> None:
        detail, part = shown.inspection.detail, self.name.lower()
        self._put(
            shown, part, getattr(detail.payloads, part), detail.unavailable.get(part, f"no {part} is stored")
        )

    def _put(self, shown: TabContext, part: str, stored: Stored | None, otherwise: str) -> None:
        self.viewer.file_stem = f"{shown.inspection.workflow.id}.{part}"
        if stored:
            self.viewer.show_stored(stored, shown.inspection.outlines.get(stored))
        else:
            self.viewer.show_nothing(sentence(otherwise))


class ErrorTab(ValueTab):
    name, expected_in = "Error", status.ERROR


class OutputTab(ValueTab):
    name, expected_in = "Output", status.SUCCESS


class InputTab(ValueTab):
    name = "Input"


class StepTab(ValueTab):
    name = "Step"

    def label(self, shown: TabContext) -> str | None:
        return f"Step {shown.step.step.function_id}" if shown.step else None

    def show(self, shown: TabContext) -> None:
        if line := shown.step:
            step, told = line.step, step_result(line, self.session.clock()).text
            stored = (
                step.error or step.output if line.wake_at is None and (step.error or line.value) else None
            )
            self._put(shown, f"step-{step.function_id}", stored, told or "it succeeded without a value")

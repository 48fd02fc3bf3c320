"""Two workflows side by side."""

from dataclasses import dataclass

from dbos_tui.model.workflow import Payloads, Step, Workflow


@dataclass(frozen=True, slots=True)
class Side:
    workflow: Workflow
    payloads: Payloads


@dataclass(frozen=True, slots=True)
class StepPair:
    left: Step | None
    right: Step | None
    differences: tuple[str, ...]  # of "missing", "name", "output", "error"; timing is not one


@dataclass(frozen=True, slots=True)
class Diff:
    left: Side
    right: Side
    differences: tuple[str, ...]  # of "name", "status", "version", "input", "output", "error"
    steps: tuple[StepPair, ...]
    notes: tuple[str, ...] = ()  # what could not be compared

    @property
    def first_divergence(self) -> int | None:
        """An index into `steps`."""
        return next((index for index, pair in enumerate(self.steps) if pair.differences), None)

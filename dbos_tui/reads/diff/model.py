"""The result of comparing two workflows."""

from dataclasses import dataclass

from dbos_tui.model.workflow import Payloads, Step, Workflow


@dataclass(frozen=True, slots=True)
class DiffSide:
    """One of the two compared workflows, with its input, output and error."""

    workflow: Workflow
    payloads: Payloads


@dataclass(frozen=True, slots=True)
class StepPair:
    """Corresponding steps of two workflows, and how they differ. A side is None if it has no such step."""

    left: Step | None
    right: Step | None
    differences: tuple[str, ...]  # of "missing", "name", "output", "error"; timing is not one


@dataclass(frozen=True, slots=True)
class WorkflowDiff:
    """Two workflows, what differs between them, and their steps in aligned pairs."""

    left: DiffSide
    right: DiffSide
    differences: tuple[str, ...]  # of "name", "status", "version", "input", "output", "error"
    steps: tuple[StepPair, ...]
    notes: tuple[str, ...] = ()  # what could not be compared

    @property
    def first_divergence(self) -> int | None:
        """Return the index in `steps` of the first pair that differs, or None."""
        return next((index for index, pair in enumerate(self.steps) if pair.differences), None)

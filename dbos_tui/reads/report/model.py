"""The contents of a workflow's report."""

from dataclasses import dataclass

from dbos_tui.model.diagnosis import Verdict
from dbos_tui.model.restart import Checkpoint
from dbos_tui.model.stored import Stored
from dbos_tui.model.workflow import Workflow, WorkflowDetail
from dbos_tui.present.workflows.steps import StepLine


@dataclass(frozen=True, slots=True)
class FailureLink:
    """A workflow in the chain of failed children that leads to the root error, and its failed step if any."""

    workflow: Workflow
    step: Checkpoint | None


@dataclass(frozen=True, slots=True)
class SimilarFailures:
    """How many other workflows failed in the same way, and the filter that lists them."""

    others: int
    filter: str
    back_to: int | None  # None if all failures were read


@dataclass(frozen=True)
class Report:
    """Everything that `workflow report` says about one workflow, before it is redacted and formatted."""

    detail: WorkflowDetail
    last_steps: tuple[StepLine, ...]
    has_earlier_steps: bool
    verdict: Verdict | None  # of an unfinished one
    path: tuple[FailureLink, ...]
    root_error: Stored | None
    alike: SimilarFailures | None
    commands: tuple[tuple[str, str], ...]  # each after what it is for
    notes: tuple[str, ...]

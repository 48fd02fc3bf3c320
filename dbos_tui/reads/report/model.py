"""All that someone else needs to know about one workflow."""

from dataclasses import dataclass

from dbos_tui.model.diagnosis import Verdict
from dbos_tui.model.restart import Checkpoint
from dbos_tui.model.stored import Stored
from dbos_tui.model.workflow import Workflow, WorkflowDetail
from dbos_tui.present.workflows.steps import StepLine


@dataclass(frozen=True, slots=True)
class Link:
    """A workflow on the way down to the root error, and its failed step if it has one."""

    workflow: Workflow
    step: Checkpoint | None


@dataclass(frozen=True, slots=True)
class Alike:
    """The other workflows of its failure group."""

    others: int
    filter: str
    back_to: int | None  # None if all failures were read


@dataclass(frozen=True)
class Report:
    detail: WorkflowDetail
    last_steps: tuple[StepLine, ...]
    has_earlier_steps: bool
    verdict: Verdict | None  # of an unfinished one
    path: tuple[Link, ...]
    root_error: Stored | None
    alike: Alike | None
    commands: tuple[tuple[str, str], ...]  # each after what it is for
    notes: tuple[str, ...]

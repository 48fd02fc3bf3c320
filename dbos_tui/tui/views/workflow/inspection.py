"""The data that the workflow view shows."""

from collections.abc import Mapping
from dataclasses import dataclass

from dbos_tui.model.diagnosis import Verdict
from dbos_tui.model.restart import Checkpoint
from dbos_tui.model.stored import WHOLE_PAYLOAD_BYTES, Stored
from dbos_tui.model.workflow import Step, Workflow, WorkflowDetail
from dbos_tui.present.payloads.rendering import Outline
from dbos_tui.present.workflows.events_and_messages import EventRow
from dbos_tui.present.workflows.steps import StepLine
from dbos_tui.tui.runtime.paging import Page
from dbos_tui.tui.views.page_sources import StepSource

# Larger payloads are decoded only when their tab is opened.
READY_BYTES = 20_000


@dataclass(frozen=True)
class LoadedWorkflow:
    """One workflow with its first steps, verdict and small payloads, decoded and ready to show."""

    detail: WorkflowDetail
    steps: list[Step]  # the first page
    source: StepSource
    lines: Page[StepLine, Step]
    verdict: Verdict | None  # if it has finished
    failed: Checkpoint | None
    up_to_failed: Page[StepLine, Step] | None  # if it is past the first page
    published: list[tuple[EventRow, str]]  # each with its value in one line
    outlines: Mapping[Stored, Outline]
    is_agent_run: bool

    @property
    def workflow(self) -> Workflow:
        return self.detail.workflow


def needs_no_fetch(stored: Stored) -> bool:
    """Return whether a value can be shown with no further read: it is whole, or so large that it is only
    previewed.
    """
    return stored.whole or stored.size > WHOLE_PAYLOAD_BYTES

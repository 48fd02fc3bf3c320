"""A workflow read and decoded on a worker, so that showing it costs the UI nothing."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from dbos_tui import payloads
from dbos_tui.api import Database
from dbos_tui.model import status
from dbos_tui.model.restart import Checkpoint
from dbos_tui.model.stored import WHOLE_PAYLOAD_BYTES, Stored
from dbos_tui.model.times import lifetime
from dbos_tui.model.workflow import Step, Workflow, WorkflowDetail
from dbos_tui.present.payloads import Outline, outline
from dbos_tui.present.published import Published, published
from dbos_tui.present.steps import StepLine, summary_of
from dbos_tui.reads.browsing import cause_of, detail_and_first_steps
from dbos_tui.reads.detail import language_in
from dbos_tui.reads.model_steps import is_agent_run
from dbos_tui.tui.runtime.paging import Page
from dbos_tui.tui.views.sources import Steps

# Larger payloads are decoded only when their tab is opened.
READY_BYTES = 20_000


@dataclass(frozen=True)
class Inspection:
    detail: WorkflowDetail
    steps: list[Step]  # the first page
    source: Steps
    lines: Page[StepLine, Step]
    failed: Checkpoint | None
    up_to_failed: Page[StepLine, Step] | None  # if it is past the first page
    error: str | None  # in one line
    published: list[tuple[Published, str]]  # each with its value in one line
    outlines: Mapping[Stored, Outline]
    is_agent_run: bool

    @property
    def workflow(self) -> Workflow:
        return self.detail.workflow

    @property
    def ending(self) -> str:
        """How a finished workflow ended, in a sentence."""
        workflow = self.workflow
        took = lifetime(workflow.took or 0)
        forks = self.detail.forks
        forked = f" Forked as {forks[-1].id} ({forks[-1].status})." if forks else ""
        if workflow.status == status.SUCCESS:
            return f"Succeeded in {took}.{forked}"
        if workflow.status == status.ERROR:
            where = f" at step {self.failed.function_id}, {self.failed.name}" if self.failed else ""
            return f"Failed{where}{f': {self.error}' if self.error else ''}.{forked}"
        if workflow.status == status.CANCELLED:
            return f"Cancelled. Resuming carries on after its last step.{forked}"
        if workflow.status == status.OUT_OF_ATTEMPTS:
            return f"Gave up after {workflow.recovery_attempts} recovery attempts. It can be resumed.{forked}"
        return f"Its status is {workflow.status}."


def inspect(db: Database, workflow_id: str, known: Inspection | None) -> Inspection:
    detail, steps = db.read(detail_and_first_steps, workflow_id, known.detail if known else None)
    if known and (known.detail, known.steps) == (detail, steps):
        may_become_one = not known.is_agent_run and any(child.is_active for child in detail.children)
        became_one = may_become_one and db.read(is_agent_run, detail, steps)
        return replace(known, is_agent_run=True) if became_one else known
    own = detail.payloads
    source = known.source if known else Steps(workflow_id, language_in(own))
    small = [each for each in (own.input, own.output, own.error) if each and len(each.text) <= READY_BYTES]
    failed = db.read(cause_of, detail, steps)
    return Inspection(
        detail=detail,
        steps=steps,
        source=source,
        lines=source.lines(steps),
        failed=failed,
        up_to_failed=source.page(db, Step(failed.function_id + 1, ""), False)
        if failed and steps and failed.function_id > steps[-1].function_id
        else None,
        error=summary_of(own.error) if own.error else None,
        published=[(item, summary_of(item.value) if item.value else "") for item in published(detail)],
        outlines={each: outline(payloads.decode(each)) for each in small if is_all_there(each)},
        is_agent_run=bool(known and known.is_agent_run) or db.read(is_agent_run, detail, steps),
    )


def is_all_there(stored: Stored) -> bool:
    """Whether this is all that shows before the person asks for more."""
    return stored.whole or stored.size > WHOLE_PAYLOAD_BYTES

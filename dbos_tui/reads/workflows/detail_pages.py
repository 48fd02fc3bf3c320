"""Reads one workflow in the small pieces that the TUI loads."""

from collections.abc import Sequence

from dbos_tui.db.queries.steps.listing import STEP_PAGE, read_steps
from dbos_tui.db.queries.workflows.by_id import workflows_by_id
from dbos_tui.db.queries.workflows.detail import read_detail
from dbos_tui.model.workflow import Step, Workflow, WorkflowDetail
from dbos_tui.reads.inspector import Inspector

__all__ = ["STEP_PAGE", "detail_and_first_steps", "step_page", "workflows_with_ids"]


def detail_and_first_steps(
    inspector: Inspector, workflow_id: str, known: WorkflowDetail | None = None
) -> tuple[WorkflowDetail, list[Step]]:
    return read_detail(inspector.db, workflow_id, known)


def step_page(
    inspector: Inspector, workflow_id: str, after: int | None, *, forward: bool = True, limit: int = STEP_PAGE
) -> list[Step]:
    """Return a page of a workflow's steps after the given step ID, or before it unless `forward`."""
    return read_steps(inspector.db, workflow_id, after, forward=forward, limit=limit)


def workflows_with_ids(inspector: Inspector, ids: Sequence[str]) -> dict[str, Workflow]:
    """Return the workflows with these IDs, by ID. Those that do not exist are absent."""
    return workflows_by_id(inspector.db, ids)

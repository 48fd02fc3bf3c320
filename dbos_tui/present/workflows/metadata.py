"""A workflow's row as labelled facts."""

from collections.abc import Callable, Iterator

from dbos_tui.model.times import span
from dbos_tui.model.workflow import WorkflowDetail
from dbos_tui.present.tables import UNCLAIMED, status_glyph
from dbos_tui.text.columns import Clock

# Columns missing here, a newer SDK's among them, follow under their own names.
_LABELS = {
    "workflow_uuid": "ID",
    "name": "Name",
    "status": "Status",
    "class_name": "Class",
    "config_name": "Instance",
    "application_name": "Application",
    "application_version": "Version",
    "executor_id": "Executor",
    "created_at": "Created",
    "started_at_epoch_ms": "Started",
    "completed_at": "Completed",
    "updated_at": "Updated",
    "queue_name": "Queue",
    "queue_partition_key": "Partition",
    "priority": "Priority",
    "deduplication_id": "Dedup ID",
    "delay_until_epoch_ms": "Delayed until",
    "workflow_timeout_ms": "Timeout",
    "workflow_deadline_epoch_ms": "Deadline",
    "is_debounced": "Debounced",
    "debounce_deadline_epoch_ms": "Debounce limit",
    "suspend_key": "Suspended on",
    "recovery_attempts": "Attempts",
    "schedule_name": "Schedule",
    "parent_workflow_id": "Parent",
    "forked_from": "Forked from",
    "was_forked_from": "Was forked",
    "object_name": "Object",
    "object_id": "Object ID",
    "attributes": "Attributes",
    "authenticated_user": "User",
    "assumed_role": "Role",
    "authenticated_roles": "Roles",
    "serialization": "Format",
    "rate_limited": "Rate limited",
}
_SWITCHES = ("is_debounced", "was_forked_from", "rate_limited", "archive_pending")
_BLANKS = {
    **dict.fromkeys(_SWITCHES, ("0", "false")),
    "attributes": ("null",),
    "authenticated_roles": ("null", "[]"),
}


def _number(text: str, show: Callable[[int], str]) -> str:
    try:
        return show(round(float(text)))
    except (ValueError, OverflowError):
        return text


def facts(detail: WorkflowDetail, clock: Clock) -> Iterator[tuple[str, str]]:
    """Yield a label and a text for each non-empty column of a workflow. The text is not yet safe to print."""
    columns = detail.columns
    for column in dict.fromkeys((*_LABELS, *columns)):
        text = columns.get(column)
        if column == "application_name" and text is None:
            text = UNCLAIMED
        elif not text or text in _BLANKS.get(column, ()):
            continue
        elif column in _SWITCHES:
            text = "yes"
        elif column == "status" and (outcome := detail.workflow.outcome):
            text = (
                f"{status_glyph(outcome).text} {outcome}, which {detail.workflow.framework} stores as {text}"
            )
        elif column == "status":
            text = f"{status_glyph(text).text} {text}"
        elif column.endswith(("_at", "_epoch_ms")):
            text = _number(text, lambda ms: clock.full(ms) if ms else "now")
        elif column == "workflow_timeout_ms":
            text = _number(text, span)
        yield _LABELS.get(column, column), text

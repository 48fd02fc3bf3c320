"""Reads what a replay needs of each workflow: its input, and the steps that its next run would keep."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from dbos_tui import payloads
from dbos_tui.db.connection import Connection
from dbos_tui.db.queries.workflows.by_id import workflows_by_id
from dbos_tui.db.queries.workflows.export import read_rows
from dbos_tui.diagnosis.restart.first_step import restart_of_unfinished
from dbos_tui.model import status
from dbos_tui.model.export import ExportedRow
from dbos_tui.model.restart import KeptSteps
from dbos_tui.model.workflow import Workflow
from dbos_tui.reads.hazards.restart_points import RestartPointReader
from dbos_tui.sdk.built_in_steps import CHILD_RESULT

# What a body can see of its own row. Deadlines and queues are left out, so that nothing cancels or delays it.
_WORKFLOW_COLUMNS = (
    "workflow_uuid",
    "name",
    "class_name",
    "config_name",
    "object_name",
    "object_id",
    "inputs",
    "serialization",
    "authenticated_user",
    "authenticated_roles",
    "assumed_role",
    "application_name",
    "application_version",
    "queue_partition_key",
    "created_at",
    "updated_at",
)
_TABLES = ("workflow_status", "workflow_input", "operation_outputs")
_STEP_COLUMNS = ("function_id", "function_name", "output", "error", "serialization", "child_workflow_id")


class RecordedRun(NamedTuple):
    workflow: Workflow
    history: dict[str, Any]  # as the runner takes it
    obstacle: str | None = None  # why a replay could not tell what its next run does


def steps_kept_by_next_run(
    db: Connection, workflows: Sequence[Workflow], harmless: frozenset[str]
) -> dict[str, KeptSteps]:
    """Return, by ID, the recorded steps that a retry or resume would keep, for failed and stopped
    workflows.
    """
    failed = [each for each in workflows if each.status == status.ERROR]
    stopped = [each for each in workflows if each.status in status.FOR_RESUME]
    reader = RestartPointReader(db, harmless, same_id=False)
    kept = {each: point.restart.cut for each, point in reader.at_failure(failed).items()}
    return kept | {
        each.workflow.id: restart_of_unfinished(each.steps).cut for each in reader.endings(stopped)
    }


def read_recorded_runs(
    db: Connection, workflows: Sequence[Workflow], kept: Mapping[str, KeptSteps]
) -> Iterator[RecordedRun]:
    """Yield the workflows in order. One that is not in `kept` keeps all of its steps."""
    tables = read_rows(db, [each.id for each in workflows], _TABLES)
    rows = {row["workflow_uuid"]: row for row in tables.get("workflow_status", ())}
    for row in tables.get("workflow_input", ()):
        rows[row["workflow_uuid"]]["inputs"] = row["inputs"] or rows[row["workflow_uuid"]]["inputs"]
    steps = defaultdict(list)
    for row in tables.get("operation_outputs", ()):
        if (owner := row["workflow_uuid"]) not in kept or kept[owner].keeps(row["function_id"]):
            steps[owner].append(row)
    children = workflows_by_id(db, [child for own in steps.values() for child, _ in _read_results(own)])
    for each in workflows:
        if each.id not in rows:
            yield RecordedRun(each, {}, "it was deleted while it was being read")
            continue
        history = {
            "workflow": {name: rows[each.id].get(name) for name in _WORKFLOW_COLUMNS},
            "steps": [{name: step.get(name) for name in _STEP_COLUMNS} for step in steps[each.id]],
        }
        obstacle = _why_not_python(rows[each.id], steps[each.id]) or _changed_child(steps[each.id], children)
        yield RecordedRun(each, history, obstacle)


def _why_not_python(row: ExportedRow, steps: Sequence[ExportedRow]) -> str | None:
    language = payloads.language_of(
        row.get("serialization"), text if isinstance(text := row["inputs"], str) else ""
    )
    if language not in (None, "Python"):
        return f"the {language} SDK wrote it, and only Python can be replayed"
    values = [row["inputs"], *(step[name] for step in steps for name in ("output", "error"))]
    if any(step["function_id"] == 0 for step in steps) or any(isinstance(each, bytes) for each in values):
        return "the Python SDK did not write it, and only Python can be replayed"
    return None


def _read_results(steps: Sequence[ExportedRow]) -> Iterator[tuple[str, bool]]:
    """Yield the ID of each child whose result these steps record, and whether that result was an error."""
    for step in steps:
        if step["function_name"] == CHILD_RESULT and step.get("child_workflow_id"):
            yield step["child_workflow_id"], step["error"] is not None


def _changed_child(steps: Sequence[ExportedRow], children: Mapping[str, Workflow]) -> str | None:
    """Return a message naming a child whose status now contradicts its result in `steps`, or None.

    The SDK reads a child's result afresh at each recovery, so the record must still be true.
    """
    for child_id, failed in dict(_read_results(steps)).items():
        child = children.get(child_id)
        if child and (child.is_active or (child.status == status.SUCCESS) == failed):
            return f"its child {child_id} has run again since its result was recorded, and is {child.status}"
    return None

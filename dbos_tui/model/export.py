"""The contents of an export file: the rows of some workflows, in the same form for every database."""

from dataclasses import dataclass
from typing import Any

ExportedRow = dict[str, Any]  # text, numbers, booleans, None, bytes for a SQLite blob, a list of IDs


@dataclass(frozen=True)
class TableShape:
    """An exported table's name, key columns and payload columns."""

    name: str
    key: tuple[str, ...]  # starts with the column that names the workflow
    payloads: tuple[str, ...] = ()

    @property
    def workflow_column(self) -> str:
        return self.key[0]


# In the order that their foreign keys need.
SHAPES = {
    shape.name: shape
    for shape in (
        TableShape("workflow_status", ("workflow_uuid",), ("inputs", "output", "error", "request")),
        TableShape("workflow_input", ("workflow_uuid",), ("inputs",)),
        TableShape("workflow_output", ("workflow_uuid",), ("output", "error")),
        TableShape("operation_outputs", ("workflow_uuid", "function_id"), ("output", "error")),
        TableShape("workflow_events", ("workflow_uuid", "key"), ("value",)),
        TableShape("workflow_events_history", ("workflow_uuid", "function_id", "key"), ("value",)),
        TableShape("streams", ("workflow_uuid", "key", "offset"), ("value",)),
        TableShape(
            "notifications", ("destination_uuid", "created_at_epoch_ms", "message_uuid"), ("message",)
        ),
        TableShape("external_objects", ("workflow_uuid", "store_id", "object_key")),
    )
}
# Its rows belong to objects, which outlive their workflows, so its key names no workflow.
OBJECT_STATE = TableShape(
    "durable_object_state", ("application_name", "object_name", "object_id", "key"), ("value",)
)
ALL_SHAPES = {**SHAPES, OBJECT_STATE.name: OBJECT_STATE}

# SQLite keeps these as numbers and as JSON text, where Postgres has types for them.
BOOLEAN_COLUMNS = frozenset(
    {"was_forked_from", "rate_limited", "is_debounced", "archive_pending", "consumed"}
)
LIST_COLUMNS = frozenset({"result_waiter_ids"})

MOST_WORKFLOWS = 100_000
MOST_BYTES = 1_000_000_000


@dataclass(frozen=True)
class Export:
    """The rows of exported workflows, by table."""

    workflow_id: str
    exported_at: str
    tables: dict[str, list[ExportedRow]]  # only those with rows
    from_prune: bool = False  # its workflows may also be in other files, or still in the database
    object_state: list[ExportedRow] | None = None  # None if it was not exported

    @property
    def workflows(self) -> list[ExportedRow]:
        return self.tables["workflow_status"]

"""Forks. Payloads go from row to row inside the database, so they stay as they are in any format."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from dbos_tui.db.connection import Connection, in_batches
from dbos_tui.db.schema import Schema
from dbos_tui.db.sql import TRUE, Sql, sql, table
from dbos_tui.db.writes.locks import ROWS_PER_STATEMENT
from dbos_tui.db.writes.rows import insert_selected, update, values_table
from dbos_tui.model import status

FORK_TABLES = (
    "workflow_status",
    "workflow_input",
    "operation_outputs",
    "workflow_events_history",
    "workflow_events",
    "streams",
)

_INHERITED = (
    *("name", "class_name", "config_name", "object_name", "object_id", "application_id", "serialization"),
    *("authenticated_user", "authenticated_roles", "assumed_role", "request", "attributes"),
    *("queue_partition_key", "priority"),
)
_EVENT = ("key", "value", "serialization")
_COPIED = {
    "operation_outputs": (
        *("function_id", "function_name", "output", "error", "serialization", "child_workflow_id"),
        *("started_at_epoch_ms", "completed_at_epoch_ms"),
    ),
    "workflow_events_history": ("function_id", *_EVENT),
    "streams": ("function_id", "offset", *_EVENT),
}


class Fork(NamedTuple):
    original: str
    id: str
    start: int
    owner: str | None
    version: str | None
    queue: str
    parent: str | None = None


class ChildSwap(NamedTuple):
    """A step that started one child, and is to name another."""

    workflow: str
    step: int
    child: str


def insert_forks(db: Connection, forks: Sequence[Fork]) -> None:
    for batch in in_batches(forks, ROWS_PER_STATEMENT):
        db.run(list(_fork_statements(db.schema, batch, db.now())))


def swap_children(db: Connection, swaps: Sequence[ChildSwap]) -> None:
    for batch in in_batches(swaps, ROWS_PER_STATEMENT):
        db.rows(
            sql(
                "UPDATE @operation_outputs AS oo SET child_workflow_id = m.child FROM {swaps}"
                " WHERE oo.workflow_uuid = m.workflow AND oo.function_id = m.step",
                swaps=values_table(ChildSwap._fields, batch),
            )
        )


def events_as_of(schema: Schema, cuts: Sql, condition: Sql = TRUE) -> Sql:
    """Gives workflow `m.id` the events that `m.original` had before step `m.start`. Each is `e`."""
    return insert_selected(
        schema,
        "workflow_events",
        {"workflow_uuid": sql("e.id"), **_from(schema, "workflow_events_history", "e", _EVENT)},
        sql(
            """(SELECT m.id, h.*,
                       row_number() OVER (PARTITION BY m.id, h.key ORDER BY h.function_id DESC) AS age
                FROM {cuts} JOIN @workflow_events_history h ON h.workflow_uuid = m.original
                WHERE h.function_id < m.start) e WHERE e.age = 1 AND {condition}""",
            cuts=cuts,
            condition=condition,
        ),
    )


def _from(schema: Schema, table_name: str, alias: str, columns: Sequence[str]) -> dict[str, Sql]:
    return {column: schema.column(table_name, alias, column) for column in columns}


def _fork_statements(schema: Schema, forks: Sequence[Fork], now: int) -> Iterator[Sql]:
    cuts = values_table(Fork._fields[:4], [fork[:4] for fork in forks])
    stamp = {"workflow_uuid": sql("m.id"), "application_name": sql("m.owner"), "retention_timestamp": now}
    # Executors before the input table read only workflow_status.inputs, so a fork gets both.
    inputs = schema.column("workflow_status", "ws", "inputs")
    if schema.has("workflow_input"):
        inputs = sql(
            "COALESCE((SELECT i.inputs FROM @workflow_input i WHERE i.workflow_uuid = m.original), {inline})",
            inline=inputs,
        )
    original = "{forks} JOIN @workflow_status ws ON ws.workflow_uuid = m.original"
    row = {
        **stamp,
        **_from(schema, "workflow_status", "ws", _INHERITED),
        "status": status.ENQUEUED,
        "inputs": inputs,
        "application_version": sql("m.version"),
        "queue_name": sql("m.queue"),
        "forked_from": sql("m.original"),
        "parent_workflow_id": sql("m.parent"),
        "created_at": now,
        "updated_at": now,
    }
    yield insert_selected(
        schema, "workflow_status", row, sql(original, forks=values_table(Fork._fields, forks))
    )
    if schema.has("workflow_input"):
        yield insert_selected(
            schema, "workflow_input", {**stamp, "inputs": inputs}, sql(original, forks=cuts)
        )
    if schema.has("workflow_status", "was_forked_from"):
        originals = sql("workflow_uuid IN {ids}", ids=[fork.original for fork in forks])
        yield update(schema, "workflow_status", {"was_forked_from": TRUE}, originals)
    for table_name, columns in _COPIED.items():
        if schema.has(table_name, "function_id"):
            earlier = sql(
                "{cuts} JOIN {table} t ON t.workflow_uuid = m.original AND t.function_id < m.start",
                cuts=cuts,
                table=table(table_name),
            )
            yield insert_selected(
                schema, table_name, stamp | _from(schema, table_name, "t", columns), earlier
            )
    if schema.has("workflow_events_history"):
        yield events_as_of(schema, cuts)

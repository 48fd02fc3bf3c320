"""Writes forks. Payloads are copied inside the database, so they stay unchanged in any format."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from dbos_tui.db.connection import Connection, in_batches
from dbos_tui.db.queries.workflows.events_and_messages import is_unread
from dbos_tui.db.schema import Schema
from dbos_tui.db.sql import FALSE, TRUE, Sql, sql, table
from dbos_tui.db.writes.locks import ROWS_PER_STATEMENT
from dbos_tui.db.writes.rows import insert_rows, insert_selected, update, values_table
from dbos_tui.model import status
from dbos_tui.model.restart import KeptSteps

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
    *("queue_partition_key", "priority", "workflow_timeout_ms"),
)
_EVENT = ("key", "value", "serialization")
_STEP = (
    *("function_id", "function_name", "output", "error", "serialization", "child_workflow_id"),
    *("started_at_epoch_ms", "completed_at_epoch_ms"),
)
_MESSAGE = ("topic", "message", "serialization", "created_at_epoch_ms")
_PAIRS_PER_STATEMENT = 5_000


class Fork(NamedTuple):
    """A fork to insert: its original, its own ID and placement, and the steps that it keeps."""

    original: str
    id: str
    owner: str | None
    version: str | None
    queue: str
    parent: str | None
    cut: KeptSteps
    takes_unread: bool = False


class StepEdit(NamedTuple):
    """A new child ID or output for a kept step. None leaves that column unchanged."""

    workflow: str
    step: int
    child: str | None
    output: str | None


class SuppliedResult(NamedTuple):
    """A step's output that the user gave, to be recorded instead of running the step."""

    step: int
    name: str
    output: str
    tag: str | None


def supply_result(db: Connection, fork: Fork, result: SuppliedResult) -> None:
    """Record a given output as a step of the fork, which must restart at that step."""
    row = {
        "workflow_uuid": fork.id,
        "application_name": fork.owner,
        **dict(zip(("function_id", "function_name", "output", "serialization"), result, strict=True)),
        **dict.fromkeys(("started_at_epoch_ms", "completed_at_epoch_ms"), db.now()),
    }
    insert_rows(db, "operation_outputs", [row])


def insert_forks(db: Connection, forks: Sequence[Fork], new_input: str | None = None) -> None:
    """Insert ENQUEUED forks, with copies of their kept steps, events and stream values."""
    for batch in in_batches(forks, ROWS_PER_STATEMENT):
        db.run(list(_fork_statements(db, batch, new_input)))


def edit_steps(db: Connection, edits: Sequence[StepEdit]) -> None:
    for batch in in_batches(edits, ROWS_PER_STATEMENT):
        db.query(
            """UPDATE @operation_outputs AS oo SET output = COALESCE(m.output, oo.output),
                      child_workflow_id = COALESCE(m.child, oo.child_workflow_id)
               FROM {edits} WHERE oo.workflow_uuid = m.workflow AND oo.function_id = m.step""",
            edits=values_table(StepEdit._fields, batch),
        )


def is_kept(step: Sql) -> Sql:
    """Return a SQL test that the fork or rewind of workflow `m.id` keeps the step with this number.

    It does if the step is before `m.start` or has a row, so the steps not kept must already be absent.
    """
    return sql(
        """({step} < m.start OR EXISTS
            (SELECT 1 FROM @operation_outputs k WHERE k.workflow_uuid = m.id AND k.function_id = {step}))""",
        step=step,
    )


def kept_events(schema: Schema, cuts: Sql, condition: Sql = TRUE) -> Sql:
    """Return an INSERT that gives workflow `m.id` the last value of each event that its kept steps set.

    `condition` can refer to the event as `e`.
    """
    return insert_selected(
        schema,
        "workflow_events",
        {"workflow_uuid": sql("e.id"), **_from(schema, "workflow_events_history", "e", _EVENT)},
        sql(
            """(SELECT m.id, h.*,
                       row_number() OVER (PARTITION BY m.id, h.key ORDER BY h.function_id DESC) AS age
                FROM {cuts} JOIN @workflow_events_history h ON h.workflow_uuid = m.original
                WHERE {kept}) e WHERE e.age = 1 AND {condition}""",
            cuts=cuts,
            kept=is_kept(sql("h.function_id")),
            condition=condition,
        ),
    )


def _from(schema: Schema, table_name: str, alias: str, columns: Sequence[str]) -> dict[str, Sql]:
    return {column: schema.column(table_name, alias, column) for column in columns}


def _fork_statements(db: Connection, forks: Sequence[Fork], new_input: str | None) -> Iterator[Sql]:
    schema, now = db.schema, db.now()
    cuts = values_table((*Fork._fields[:3], "start"), [(*fork[:3], fork.cut.start) for fork in forks])
    stamp = {"workflow_uuid": sql("m.id"), "application_name": sql("m.owner"), "retention_timestamp": now}
    # Executors before the input table read only workflow_status.inputs, so a fork gets both.
    inputs = schema.column("workflow_status", "ws", "inputs")
    if new_input is not None:
        inputs = sql("{text}", text=new_input)
    elif schema.has("workflow_input"):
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
        schema,
        "workflow_status",
        row,
        sql(original, forks=values_table(Fork._fields[:6], [fork[:6] for fork in forks])),
    )
    if schema.has("workflow_input"):
        yield insert_selected(
            schema, "workflow_input", {**stamp, "inputs": inputs}, sql(original, forks=cuts)
        )
    if schema.has("workflow_status", "was_forked_from"):
        originals = sql("workflow_uuid {in_ids}", in_ids=db.dialect.in_ids([fork.original for fork in forks]))
        yield update(schema, "workflow_status", {"was_forked_from": TRUE}, originals)
    yield from _copy_steps(schema, forks, cuts, stamp)
    yield from _copy_published(schema, cuts, stamp)
    if receivers := [fork[:2] for fork in forks if fork.takes_unread]:
        yield _copy_unread(schema, values_table(Fork._fields[:2], receivers))


def _copy_steps(
    schema: Schema, forks: Sequence[Fork], cuts: Sql, stamp: Mapping[str, object]
) -> Iterator[Sql]:
    row = {**stamp, **_from(schema, "operation_outputs", "t", _STEP)}
    source = "{cuts} JOIN @operation_outputs t ON t.workflow_uuid = m.original AND t.function_id {test}"
    yield insert_selected(schema, "operation_outputs", row, sql(source, cuts=cuts, test=sql("< m.start")))
    later = [(*fork[:3], step) for fork in forks for step in fork.cut.later]
    for batch in in_batches(later, _PAIRS_PER_STATEMENT):
        steps = values_table((*Fork._fields[:3], "step"), batch)
        yield insert_selected(schema, "operation_outputs", row, sql(source, cuts=steps, test=sql("= m.step")))


def _copy_published(schema: Schema, cuts: Sql, stamp: Mapping[str, object]) -> Iterator[Sql]:
    # A reader stops at the first missing offset, so a dropped step's values may leave no gap.
    offset = sql('row_number() OVER (PARTITION BY m.id, t.key ORDER BY t."offset") - 1')
    for table_name in ("workflow_events_history", "streams"):
        if schema.has(table_name, "function_id"):
            row = {**stamp, **_from(schema, table_name, "t", ("function_id", *_EVENT)), "offset": offset}
            source = sql(
                "{cuts} JOIN {table} t ON t.workflow_uuid = m.original WHERE {kept}",
                cuts=cuts,
                table=table(table_name),
                kept=is_kept(sql("t.function_id")),
            )
            yield insert_selected(schema, table_name, row, source)
    if schema.has("workflow_events_history"):
        yield kept_events(schema, cuts)


def _copy_unread(schema: Schema, receivers: Sql) -> Sql:
    row = {
        **_from(schema, "notifications", "n", _MESSAGE),
        "message_uuid": sql("n.message_uuid || '::' || m.id"),
        "destination_uuid": sql("m.id"),
        "consumed": FALSE,
    }
    source = "{receivers} JOIN @notifications n ON n.destination_uuid = m.original WHERE {unread}"
    return insert_selected(
        schema, "notifications", row, sql(source, receivers=receivers, unread=is_unread(schema))
    )

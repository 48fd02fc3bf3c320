"""Everything about one workflow, in one round trip."""

from dbos_tui.db.connection import Connection
from dbos_tui.db.queries.payloads import (
    ALL_SLOTS,
    cell_columns,
    payloads_from_row,
    select_payloads,
    stored_from_row,
    why_unreadable,
)
from dbos_tui.db.queries.steps.listing import select_steps, steps_from_rows
from dbos_tui.db.queries.workflows.by_id import (
    is_child_of,
    no_such_workflow,
    refuse_shared_ids,
    select_workflows,
    workflow_from_row,
)
from dbos_tui.db.sql import FALSE, TRUE, Row, Sql, join, name, sql
from dbos_tui.model import status
from dbos_tui.model.stored import Cell, Slot, Stored
from dbos_tui.model.workflow import (
    NO_TOPIC,
    Event,
    Message,
    Step,
    Stream,
    StreamValue,
    Workflow,
    WorkflowDetail,
)

SECTION_ROWS = 200
SECTION_PAYLOAD_BYTES = 8_000
LINK_ROWS = 50
COLUMN_CHARS = 100_000

_PAYLOAD_COLUMNS = ("inputs", "output", "error")
_SECTION_TABLES = {
    "steps": "operation_outputs",
    "events": "workflow_events",
    "messages": "notifications",
    "streams": "streams",
}


def read_detail(
    db: Connection,
    workflow_id: str,
    known: WorkflowDetail | None = None,
    *,
    section_rows: int = SECTION_ROWS,
    link_rows: int = LINK_ROWS,
) -> tuple[WorkflowDetail, list[Step]]:
    """Return a workflow's detail and first page of steps. The payloads of `known` are reused if current."""
    schema = db.schema
    refuse_shared_ids(db, [workflow_id])
    sections = _select_sections(db, workflow_id, section_rows + 1)
    changed = TRUE
    if known and _has_every_payload(known):
        changed = sql(
            "NOT (COALESCE(ws.status, '') = {status} AND ws.updated_at = {updated})",
            status=known.workflow.status,
            updated=known.workflow.updated_at,
        )
    # Unsorted in SQL: an ORDER BY tempts the planner to walk the whole created_at index.
    links = sql("LIMIT {most}", most=link_rows + 1)
    found = db.batch(
        workflow=select_workflows(schema, sql("ws.workflow_uuid = {id}", id=workflow_id)),
        columns=_select_columns(db, workflow_id),
        payloads=select_payloads(db, [workflow_id], only_if=changed),
        steps=select_steps(db, workflow_id) if schema.has("operation_outputs") else None,
        **sections,
        parent=_select_linked(db, workflow_id, "parent_workflow_id"),
        original=_select_linked(db, workflow_id, "forked_from"),
        children=_select_children(db, workflow_id, links),
        forks=select_workflows(schema, sql("ws.forked_from = {id}", id=workflow_id), links)
        if schema.has("workflow_status", "forked_from")
        else None,
    )
    if not found["workflow"]:
        raise no_such_workflow(db, workflow_id)
    caps = dict.fromkeys(sections, section_rows) | {"children": link_rows, "forks": link_rows}
    capped = frozenset(section for section, cap in caps.items() if len(found[section]) > cap)
    found |= {section: found[section][: caps[section]] for section in capped}
    reasons = {section: schema.lacks(table) for section, table in _SECTION_TABLES.items()}
    reasons |= {slot.value: why_unreadable(db, slot) for slot in ALL_SLOTS}
    refusals = {schema.lacks(table) for table in schema.denied}
    detail = WorkflowDetail(
        workflow=workflow_from_row(found["workflow"][0]),
        columns=found["columns"][0],
        payloads=known.payloads
        if known and not found["payloads"]
        else payloads_from_row(found["payloads"][0]),
        events=tuple(
            Event(row["key"], _value(row, Slot.EVENT, "workflow_events", "workflow_uuid", "key"))
            for row in found["events"]
        ),
        messages=tuple(map(_message, reversed(found["messages"]))),
        streams=tuple(Stream(row["key"], row["length"], _stream_value(row)) for row in found["streams"]),
        stream_values=tuple(
            StreamValue(row["key"], row["offset"], _stream_value(row)) for row in found["stream_values"]
        ),
        object_state=tuple(Event(row["key"], _state_value(row)) for row in found["object_state"]),
        parent=next(map(workflow_from_row, found["parent"]), None),
        original=next(map(workflow_from_row, found["original"]), None),
        children=_oldest_first(found["children"]),
        forks=_oldest_first(found["forks"]),
        capped=capped,
        unavailable={part: reason for part, reason in reasons.items() if reason},
        denied=frozenset(part for part, reason in reasons.items() if reason and reason in refusals),
    )
    return detail, steps_from_rows(found["steps"])


def _has_every_payload(detail: WorkflowDetail) -> bool:
    """Return whether the input and any result were read. A migration or a grant may reveal a missing one."""
    own = detail.payloads
    has_result = detail.workflow.status in (status.SUCCESS, status.ERROR)
    return own.input is not None and (not has_result or (own.output or own.error) is not None)


def _select_columns(db: Connection, workflow_id: str) -> Sql:
    """Select every column of the workflow's row but its payloads, as text, including unknown columns."""
    columns = (
        sql(
            "substr(CAST(ws.{column} AS text), 1, {most}) AS {column}", column=name(column), most=COLUMN_CHARS
        )
        for column in db.schema.tables["workflow_status"]
        if column not in _PAYLOAD_COLUMNS
    )
    return sql(
        "SELECT {columns} FROM @workflow_status ws WHERE ws.workflow_uuid = {id}",
        columns=join(", ", columns),
        id=workflow_id,
    )


def _select_linked(db: Connection, workflow_id: str, column: str) -> Sql | None:
    if not db.schema.has("workflow_status", column):
        return None
    linked = sql(
        "ws.workflow_uuid = (SELECT {column} FROM @workflow_status WHERE workflow_uuid = {id})",
        column=name(column),
        id=workflow_id,
    )
    return select_workflows(db.schema, linked)


def _select_children(db: Connection, workflow_id: str, limit: Sql) -> Sql | None:
    if not (db.schema.has("workflow_status", "parent_workflow_id") or db.schema.has("operation_outputs")):
        return None
    by_parent = sql("ws.parent_workflow_id = {id}", id=workflow_id)
    by_step = sql("oo.workflow_uuid = {id}", id=workflow_id)
    return select_workflows(db.schema, is_child_of(db.schema, by_parent, by_step), limit)


def _oldest_first(rows: list[Row]) -> tuple[Workflow, ...]:
    return tuple(sorted(map(workflow_from_row, rows), key=lambda workflow: workflow.position))


def _select_sections(db: Connection, workflow_id: str, rows: int) -> dict[str, Sql | None]:
    """Return statements for a workflow's events, newest messages, streams and object state."""

    def select(table: str, template: str, column: str = "value", **fields: object) -> Sql | None:
        """Return the statement for one section. The template calls its table `t` and selects {value}."""
        if not db.schema.has(table):
            return None
        value = sql(
            "{payload}, {tag} AS serialization",
            payload=cell_columns(db, table, "t", column, SECTION_PAYLOAD_BYTES, "value"),
            tag=db.schema.column(table, "t", "serialization"),
        )
        return sql(template + " LIMIT {rows}", value=value, id=workflow_id, rows=rows, **fields)

    state = select(
        "durable_object_state",
        """SELECT t.application_name, t.object_name, t.object_id, t.key, {value}
           FROM @workflow_status ws JOIN @durable_object_state t ON t.application_name = ws.application_name
            AND t.object_name = ws.object_name AND t.object_id = ws.object_id
           WHERE ws.workflow_uuid = {id} ORDER BY t.key""",
    )
    return {
        "events": select(
            "workflow_events",
            "SELECT t.workflow_uuid, t.key, {value} FROM @workflow_events t"
            " WHERE t.workflow_uuid = {id} ORDER BY t.key",
        ),
        "messages": select(
            "notifications",
            "SELECT t.message_uuid, t.topic, t.created_at_epoch_ms, {consumed} AS consumed, {value}"
            " FROM @notifications t WHERE t.destination_uuid = {id}"
            " ORDER BY t.created_at_epoch_ms DESC, t.message_uuid",
            column="message",
            consumed=db.schema.column("notifications", "t", "consumed", FALSE),
        ),
        "streams": select(
            "streams",
            """SELECT t.workflow_uuid, t.key, t."offset", ends.length, {value}
               FROM (SELECT key, max("offset") AS last, count(*) AS length FROM @streams
                     WHERE workflow_uuid = {id} GROUP BY key) ends
               JOIN @streams t ON t.workflow_uuid = {id} AND t.key = ends.key AND t."offset" = ends.last
               ORDER BY t.key""",
        ),
        "stream_values": select(
            "streams",
            'SELECT t.workflow_uuid, t.key, t."offset", {value} FROM @streams t'
            ' WHERE t.workflow_uuid = {id} ORDER BY t.key, t."offset"',
        ),
        "object_state": state if db.schema.has("workflow_status", "object_id") else None,
    }


def _value(row: Row, slot: Slot, table: str, *key: str, column: str = "value") -> Stored:
    cell = Cell(table, column, tuple((part, row[part]) for part in key))
    return stored_from_row(row, "value", slot, cell) or Stored("", row["serialization"], slot, 0)


def _stream_value(row: Row) -> Stored:
    return _value(row, Slot.STREAM, "streams", "workflow_uuid", "key", "offset")


def _state_value(row: Row) -> Stored:
    return _value(
        row, Slot.STATE, "durable_object_state", "application_name", "object_name", "object_id", "key"
    )


def _message(row: Row) -> Message:
    return Message(
        id=row["message_uuid"],
        topic=None if row["topic"] == NO_TOPIC else row["topic"],
        value=_value(row, Slot.MESSAGE, "notifications", "message_uuid", column="message"),
        sent_at=row["created_at_epoch_ms"],
        read=bool(row["consumed"]),
    )

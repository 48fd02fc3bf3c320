"""Reads the events and messages that restarting a workflow would undo or leave behind."""

from collections.abc import Sequence

from dbos_tui.db.connection import Connection
from dbos_tui.db.queries.workflows.relatives import all_rows_for_ids
from dbos_tui.db.schema import Schema
from dbos_tui.db.sql import TRUE, Sql, sql
from dbos_tui.model.workflow import NO_TOPIC

MOST_KEYS = 1_000


def events_set_from(db: Connection, workflow_id: str, start: int) -> list[str]:
    """Return the keys of the events that the workflow set at or after step `start`."""
    rows = db.query(
        "SELECT DISTINCT key FROM @workflow_events_history"
        " WHERE workflow_uuid = {id} AND function_id >= {start} ORDER BY key LIMIT {most}",
        id=workflow_id,
        start=start,
        most=MOST_KEYS,
    )
    return [row["key"] for row in rows]


def is_unread(schema: Schema) -> Sql:
    """Return the condition that a message is unread. Schemas without `consumed` keep only unread ones."""
    return sql("NOT consumed") if schema.has("notifications", "consumed") else TRUE


def unread_counts(db: Connection, ids: Sequence[str]) -> dict[str, int]:
    """Count the unread messages of each workflow that has any."""
    select = """SELECT destination_uuid, count(*) AS total FROM @notifications
                WHERE destination_uuid {in_ids} AND {unread} GROUP BY 1"""
    rows = all_rows_for_ids(
        db, ids if db.schema.has("notifications") else (), select, unread=is_unread(db.schema)
    )
    return {row["destination_uuid"]: row["total"] for row in rows}


def unread_messages(db: Connection, workflow_id: str) -> dict[str | None, int]:
    """Count a workflow's unread messages by topic."""
    return _count_by_topic(db, workflow_id, is_unread(db.schema))


def messages_read_from(db: Connection, workflow_id: str, start: int) -> dict[str | None, int]:
    """Count by topic the messages that the workflow read at or after step `start`."""
    return _count_by_topic(db, workflow_id, sql("consumed_by_function_id >= {start}", start=start))


def _count_by_topic(db: Connection, workflow_id: str, condition: Sql) -> dict[str | None, int]:
    rows = db.query(
        "SELECT NULLIF(topic, {none}) AS topic, count(*) AS total FROM @notifications"
        " WHERE destination_uuid = {id} AND {condition} GROUP BY 1 ORDER BY 1 LIMIT {most}",
        none=NO_TOPIC,
        id=workflow_id,
        condition=condition,
        most=MOST_KEYS,
    )
    return {row["topic"]: row["total"] for row in rows}

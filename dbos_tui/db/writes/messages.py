"""Sending a message to a workflow."""

from dbos_tui.db.connection import Connection
from dbos_tui.db.writes.rows import insert_rows
from dbos_tui.db.writes.statuses import wake
from dbos_tui.model.workflow import NO_TOPIC


def send_message(db: Connection, message_id: str, to: str, topic: str | None, text: str, tag: str) -> None:
    """Insert a message, and wake its receiver if it is suspended. On Postgres a trigger notifies it too."""
    topic = NO_TOPIC if topic is None else topic
    row = {"message_uuid": message_id, "destination_uuid": to, "topic": topic}
    insert_rows(db, "notifications", [{**row, "message": text, "serialization": tag}])
    if db.schema.has("workflow_status", "suspend_key"):
        db.rows(wake(db, [to], [topic]))

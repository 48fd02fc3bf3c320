"""Sending messages to workflows."""

from collections.abc import Sequence
from typing import NamedTuple

from dbos_tui.db.connection import Connection, in_batches
from dbos_tui.db.writes.rows import insert_rows
from dbos_tui.db.writes.statuses import wake
from dbos_tui.model.workflow import NO_TOPIC


class Outgoing(NamedTuple):
    """A message to store: its ID, its receiver's, its serialized text and the name of its format."""

    id: str
    to: str
    text: str
    tag: str


def send_messages(db: Connection, topic: str | None, messages: Sequence[Outgoing]) -> None:
    """Insert messages, and wake the receivers that are suspended. On Postgres a trigger notifies them too."""
    topic = NO_TOPIC if topic is None else topic
    rows = [
        {
            "message_uuid": message_id,
            "destination_uuid": to,
            "topic": topic,
            "message": text,
            "serialization": tag,
        }
        for message_id, to, text, tag in messages
    ]
    insert_rows(db, "notifications", rows)
    if db.schema.has("workflow_status", "suspend_key"):
        db.run([wake(db, ids, [topic]) for ids in in_batches([each.to for each in messages])])

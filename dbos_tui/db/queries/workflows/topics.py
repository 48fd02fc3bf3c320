"""The topics that workflows of one name were sent, and whether a message has been read."""

from collections.abc import Sequence

from dbos_tui.db.connection import Connection
from dbos_tui.db.queries.payloads import cell_columns
from dbos_tui.db.queries.workflows.events_and_messages import is_unread
from dbos_tui.model.stored import Slot, Stored
from dbos_tui.model.workflow import NO_TOPIC, Workflow

RECENT_WORKFLOWS = 5_000
SAMPLED_MESSAGES = 1_000
MOST_TOPICS = 20
_MESSAGES_COMPARED, _MESSAGE_BYTES = 20, 64_000


def topics_seen(db: Connection, workflow: Workflow) -> dict[str, bool]:
    """Return the topics sent to a sample of workflows of this name, each with whether a message was read.

    Those that were read come first.
    """
    rows = db.query(
        """SELECT topic, max(CASE WHEN was_read THEN 1 ELSE 0 END) AS was_read FROM (
             SELECT * FROM (
               SELECT n.topic, {n.consumed} AS was_read FROM @notifications n WHERE n.destination_uuid IN (
                 SELECT {id} UNION ALL SELECT workflow_uuid FROM (
                   SELECT workflow_uuid, name FROM @workflow_status
                   ORDER BY created_at DESC LIMIT {recent}) newest WHERE name = {name})
               LIMIT {sampled}) recent
             UNION ALL
             SELECT topic, was_read FROM (
               SELECT n.destination_uuid, n.topic, {n.consumed} AS was_read FROM @notifications n
               LIMIT {sampled}) n
             WHERE (SELECT name FROM @workflow_status WHERE workflow_uuid = n.destination_uuid) = {name}
           ) seen WHERE topic <> {none}
           GROUP BY topic ORDER BY 2 DESC, count(*) DESC, topic LIMIT {most}""",
        id=workflow.id,
        name=workflow.name,
        none=NO_TOPIC,
        recent=RECENT_WORKFLOWS,
        sampled=SAMPLED_MESSAGES,
        most=MOST_TOPICS,
    )
    return {row["topic"]: bool(row["was_read"]) for row in rows}


def messages_on_topic(db: Connection, workflow: Workflow, topic: str | None) -> list[Stored]:
    """Return the newest few messages that recent workflows of this one's name were sent on a topic."""
    rows = db.query(
        """SELECT {n.serialization} AS serialization, {message} FROM @notifications n
           WHERE n.topic = {topic} AND n.destination_uuid IN (
             SELECT {id} UNION ALL SELECT workflow_uuid FROM (
               SELECT workflow_uuid, name FROM @workflow_status
               ORDER BY created_at DESC LIMIT {recent}) newest WHERE name = {name})
           ORDER BY n.created_at_epoch_ms DESC LIMIT {most}""",
        message=cell_columns(db, "notifications", "n", "message", _MESSAGE_BYTES),
        topic=topic or NO_TOPIC,
        id=workflow.id,
        name=workflow.name,
        recent=RECENT_WORKFLOWS,
        most=_MESSAGES_COMPARED,
    )
    return [
        Stored.of(row["message"], row["serialization"], Slot.MESSAGE)
        for row in rows
        if not row["message_cut"]
    ]


def message_was_read(db: Connection, message_id: str) -> bool | None:
    """Return whether a message was read, or None if it is gone. Schemas without `consumed` delete it then."""
    select = "SELECT {n.consumed} AS was_read FROM @notifications n WHERE n.message_uuid = {id}"
    rows = db.query(select, id=message_id)
    return bool(rows[0]["was_read"]) if rows else None


def holders_of_unread(db: Connection, ids: Sequence[str], topic: str | None) -> set[str]:
    """Return those of these workflows that have an unread message on the topic."""
    select = """SELECT DISTINCT destination_uuid FROM @notifications
                WHERE destination_uuid {in_ids} AND topic = {topic} AND {unread}"""
    rows = db.query_ids(select, ids, topic=topic or NO_TOPIC, unread=is_unread(db.schema))
    return {row["destination_uuid"] for row in rows}

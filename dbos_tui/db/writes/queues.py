"""Changing a queue's limits."""

from collections.abc import Mapping

from dbos_tui.db.connection import Connection
from dbos_tui.db.sql import sql
from dbos_tui.db.writes.rows import update


def update_queue(db: Connection, queue_id: str, values: Mapping[str, object]) -> None:
    db.rows(update(db.schema, "queues", values, sql("queue_id = {id}", id=queue_id)))

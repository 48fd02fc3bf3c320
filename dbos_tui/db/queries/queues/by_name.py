"""Reads one queue's row and counts, for the actions on queues."""

from functools import partial

from dbos_tui.db.connection import Connection
from dbos_tui.db.queries.retention.storage import count_up_to
from dbos_tui.db.queries.scope import in_scope
from dbos_tui.db.queries.workflows.listing import in_flight
from dbos_tui.db.sql import TRUE, Row, sql, statuses
from dbos_tui.model.scope import Scope
from dbos_tui.model.status import DELAYED, ENQUEUED, PENDING

COUNT_CAP = 10_000
MOST_NAMES = 500


def queue_row(db: Connection, queue_name: str, *, lock: bool = False) -> Row | None:
    if not db.schema.has("queues"):
        return None
    locking = db.dialect.for_update if lock else sql("")
    rows = db.query("SELECT * FROM @queues WHERE name = {name} LIMIT 1 {lock}", name=queue_name, lock=locking)
    return rows[0] if rows else None


def queue_names(db: Connection, scope: Scope) -> list[str]:
    """Return the names of the registered queues in scope, sorted."""
    if not db.schema.has("queues"):
        return []
    select = "SELECT name FROM @queues q WHERE {scoped} ORDER BY name LIMIT {most}"
    rows = db.query(select, scoped=in_scope(db.schema, scope, "queues", "q"), most=MOST_NAMES)
    return [row["name"] for row in rows]


def queue_load(db: Connection, queue_name: str) -> dict[str, int]:
    """Count a queue's ENQUEUED and PENDING workflows by status, each up to `COUNT_CAP`."""
    rows = "@workflow_status ws WHERE {in_flight} AND ws.queue_name = {queue} AND ws.status = {status}"
    on_queue = partial(sql, rows, in_flight=in_flight(), queue=queue_name)
    return {name: count_up_to(db, on_queue(status=statuses(name)), COUNT_CAP) for name in (ENQUEUED, PENDING)}


def count_waiting_without_key(db: Connection, queue_name: str) -> int:
    """Count a queue's ENQUEUED and DELAYED workflows with no partition key, each up to `COUNT_CAP`."""
    rows = """@workflow_status ws WHERE {indexed} AND ws.queue_name = {queue} AND ws.status = {status}
              AND {ws.queue_partition_key} IS NULL"""
    keyless = partial(db.schema.sql, rows, queue=queue_name)
    return sum(
        count_up_to(db, keyless(indexed=indexed, status=statuses(name)), COUNT_CAP)
        for name, indexed in ((ENQUEUED, in_flight()), (DELAYED, TRUE))
    )

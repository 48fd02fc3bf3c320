"""Queues: the registered ones, and those that only workflow rows name."""

from dataclasses import fields, replace

from dbos_tui.db.connection import Connection
from dbos_tui.db.queries.counting import IN_FLIGHT_CAP, force_bitmap_scans, in_flight_limit
from dbos_tui.db.queries.newest import select_newest
from dbos_tui.db.queries.scope import in_scope
from dbos_tui.db.queries.workflows.listing import in_flight
from dbos_tui.db.sql import TRUE, Row, Sql, sql
from dbos_tui.model import status
from dbos_tui.model.resources import Limits, Queue
from dbos_tui.model.scope import Scope
from dbos_tui.model.workflow import INTERNAL_QUEUE

MOST_QUEUES = 10_000
RECENT_ROWS = 5_000


def select_queues(db: Connection, where: Sql = TRUE) -> Sql | None:
    if not db.schema.has("queues"):
        return None
    return sql("SELECT q.* FROM @queues q WHERE {where} LIMIT {most}", where=where, most=MOST_QUEUES)


def queue_from_row(row: Row) -> Queue:
    limits = {field.name: row[field.name] for field in fields(Limits) if field.name in row}
    for switch in ("priority_enabled", "partition_queue"):
        limits[switch] = bool(limits.get(switch))
    return Queue(row["name"], row.get("application_name"), Limits(**limits), registered=True)


def read_queues(db: Connection, scope: Scope) -> list[Queue]:
    """Return the registered queues and those that workflows name, with their ENQUEUED and PENDING counts."""
    scoped = in_scope(db.schema, scope)
    found = db.batch(
        registered=select_queues(db, in_scope(db.schema, scope, "queues", "q")),
        all_names=sql("SELECT name FROM @queues LIMIT {most}", most=MOST_QUEUES)
        if db.schema.has("queues")
        else None,
        recent=sql(
            "SELECT DISTINCT queue_name FROM ({newest}) s WHERE in_scope",
            newest=select_newest(
                db,
                sql("ws.queue_name, {scoped} AS in_scope", scoped=scoped),
                sql("ws.created_at"),
                RECENT_ROWS,
            ),
        ),
        by_page=force_bitmap_scans(db),
        # Only columns of the in-flight index, so that the table is not touched.
        depths=sql(
            """SELECT queue_name, status, count(*) AS total, min(created_at) AS oldest
               FROM (SELECT ws.queue_name, ws.status, ws.created_at FROM @workflow_status ws
                     WHERE {in_flight} AND {scoped} AND ws.queue_name IS NOT NULL {limit}) s
               GROUP BY queue_name, status""",
            in_flight=in_flight(),
            scoped=scoped,
            limit=in_flight_limit(db),
        ),
    )
    queues = {row["name"]: queue_from_row(row) for row in found["registered"]}
    registered = {row["name"] for row in found["all_names"]}
    for row in found["recent"]:
        if row["queue_name"] not in registered:
            queues[row["queue_name"]] = Queue(row["queue_name"])
    for row in found["depths"]:
        queue = queues.get(row["queue_name"]) or Queue(row["queue_name"])
        if row["status"] == status.ENQUEUED:
            queues[queue.name] = replace(queue, enqueued=row["total"], oldest_enqueued_at=row["oldest"])
        else:
            queues[queue.name] = replace(queue, pending=row["total"])
    capped = sum(row["total"] for row in found["depths"]) >= IN_FLIGHT_CAP
    names = sorted(filter(None, queues), key=lambda name: (name == INTERNAL_QUEUE, name))
    return [replace(queues[name], counts_capped=capped) for name in names]

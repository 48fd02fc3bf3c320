"""Details of one queue: how long its work waited, its busiest partitions, and who holds its slots."""

from dbos_tui.db.connection import Connection
from dbos_tui.db.queries.counting import IN_FLIGHT_CAP, force_bitmap_scans
from dbos_tui.db.queries.scope import in_scope
from dbos_tui.db.queries.workflows.listing import in_flight, status_is
from dbos_tui.db.sql import Row, Sql, all_of, sql
from dbos_tui.model import status
from dbos_tui.model.scope import Scope
from dbos_tui.model.times import HOUR

STARTED_ROWS = 2_000
HOLDER_ROWS = 2_000
MOST_PARTITIONS = 5


def read_queue_use(db: Connection, scope: Scope, queue: str) -> dict[str, list[Row]]:
    """Return the rows of a queue's recent `starts`, its busiest `partitions` and its slot `holders`."""
    on_queue = all_of([sql("ws.queue_name = {queue}", queue=queue), in_scope(db.schema, scope)])
    return db.batch(
        starts=_select_starts(db, on_queue),
        by_page=force_bitmap_scans(db),
        partitions=_select_partitions(db, on_queue),
        holders=db.schema.sql(
            """SELECT ws.workflow_uuid AS id, COALESCE(ws.name, '') AS name,
                      ws.application_version AS version, NULLIF(ws.executor_id, '') AS executor,
                      COALESCE({ws.started_at_epoch_ms}, ws.created_at) AS since
               FROM @workflow_status ws WHERE {holding} LIMIT {most}""",
            holding=all_of([on_queue, in_flight(), status_is(status.PENDING)]),
            most=HOLDER_ROWS,
        ),
    )


def _select_starts(db: Connection, on_queue: Sql) -> Sql | None:
    """Select the last hour's newest starts on any queue. Only first attempts on this queue have a `wait`."""
    if not db.schema.has("workflow_status", "started_at_epoch_ms"):
        return None
    order = sql(
        "ws.started_at_epoch_ms" if db.schema.has_index("idx_workflow_status_started_at") else "ws.created_at"
    )
    return sql(
        """SELECT {order} AS place,
                  CASE WHEN {on_queue} AND ws.recovery_attempts <= 1 THEN ws.started_at_epoch_ms -
                       CASE WHEN {delay} > ws.created_at THEN {delay} ELSE ws.created_at END END AS wait
           FROM @workflow_status ws WHERE {order} > {since} ORDER BY {order} DESC LIMIT {most}""",
        order=order,
        on_queue=on_queue,
        delay=db.schema.column("workflow_status", "ws", "delay_until_epoch_ms", sql("0")),
        since=db.now() - HOUR,
        most=STARTED_ROWS,
    )


def _select_partitions(db: Connection, on_queue: Sql) -> Sql | None:
    if not db.schema.has("workflow_status", "queue_partition_key"):
        return None
    return sql(
        """SELECT partition_key, count(*) FILTER (WHERE status = 'ENQUEUED') AS enqueued,
                  count(*) FILTER (WHERE status = 'PENDING') AS pending, count(*) OVER () AS partitions
           FROM (SELECT ws.queue_partition_key AS partition_key, ws.status FROM @workflow_status ws
                 WHERE {on_queue} AND {in_flight} AND ws.queue_partition_key IS NOT NULL LIMIT {rows}) s
           GROUP BY partition_key ORDER BY count(*) DESC, partition_key LIMIT {most}""",
        on_queue=on_queue,
        in_flight=in_flight(),
        rows=IN_FLIGHT_CAP,
        most=MOST_PARTITIONS,
    )

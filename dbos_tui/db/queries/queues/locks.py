"""Other sessions' locks that keep executors from taking work off a queue. Postgres only."""

from dbos_tui.db.connection import Connection
from dbos_tui.db.queries.queues.backlog import on_queue, queue_head_clause
from dbos_tui.db.queries.scope import in_scope
from dbos_tui.db.sql import Sql, sql
from dbos_tui.model import status
from dbos_tui.model.scope import Scope

LOCKED_HEAD_ROWS = 100
MOST_LOCKS = 5


def select_locks(db: Connection, scope: Scope, queue: str) -> Sql:
    """Select the sessions that lock a queue's first rows, or the whole table, oldest first.

    A locked row's `xmax` is the ID of the transaction that locked it, which is still open if it holds a
    lock on that ID. Every role sees a session's process ID and name, but its state and age only with a
    grant.
    """
    return sql(
        """WITH head AS MATERIALIZED (
             SELECT ws.workflow_uuid, ws.xmax AS locker, ws.tableoid AS home FROM @workflow_status ws
             WHERE {waiting} AND {scoped} {head})
           SELECT l.pid, NULLIF(a.application_name, '') AS application_name, a.state,
                  min(head.workflow_uuid) AS workflow_id,
                  CAST(extract(epoch FROM clock_timestamp() - a.xact_start) * 1000 AS bigint) AS age
           FROM pg_locks l
           LEFT JOIN head ON l.locktype = 'transactionid' AND l.transactionid = head.locker
           LEFT JOIN pg_stat_activity a ON a.pid = l.pid
           WHERE l.granted AND (
             (head.workflow_uuid IS NOT NULL AND l.mode = 'ExclusiveLock')
             OR (l.relation = (SELECT home FROM head LIMIT 1)
                 AND l.database = (SELECT oid FROM pg_database WHERE datname = current_database())
                 AND l.mode IN ('ShareLock', 'ShareRowExclusiveLock', 'ExclusiveLock')))
           GROUP BY l.pid, a.application_name, a.state, a.xact_start
           ORDER BY a.xact_start LIMIT {most}""",
        waiting=on_queue(queue, status.ENQUEUED),
        scoped=in_scope(db.schema, scope),
        head=queue_head_clause(db, LOCKED_HEAD_ROWS),
        most=MOST_LOCKS,
    )

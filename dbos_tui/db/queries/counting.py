"""Counting many rows cheaply, whether or not they have been vacuumed."""

from dbos_tui.db.connection import Connection
from dbos_tui.db.sql import Sql, quoted, sql

IN_FLIGHT_CAP = 250_000


def by_page(db: Connection) -> Sql | None:
    """Makes the statements after it in a batch visit each page once.

    Until a vacuum an index cannot answer alone, and in its order the rows of one page lie far apart.
    """
    if not db.schema.unvacuumed:
        return None
    return sql(
        "SELECT set_config('enable_indexscan', 'off', TRUE), set_config('enable_seqscan', 'off', TRUE)"
    )


def in_flight_limit(db: Connection) -> Sql:
    """Told the limit outright, Postgres may read the whole table to find the backlog."""
    # A bitmap scan has no order, so ORDER BY would make it read and sort a backlog of any size.
    if db.schema.unvacuumed or not db.schema.has_index("idx_workflow_status_in_flight"):
        return sql("LIMIT {cap}", cap=IN_FLIGHT_CAP)
    return sql("ORDER BY ws.queue_name, ws.status LIMIT (SELECT {cap})", cap=IN_FLIGHT_CAP)


def buffers_used(db: Connection) -> Sql:
    """Postgres's count of this session's visits to workflow_status, which rises within a statement."""
    table = f"{quoted(db.schema.name or '')}.workflow_status"
    return sql("pg_stat_get_xact_blocks_fetched(CAST({table} AS regclass))", table=table)

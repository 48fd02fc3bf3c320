"""SQL that keeps large counts cheap, whether or not the table has been vacuumed."""

from dbos_tui.db.connection import Connection
from dbos_tui.db.sql import Sql, quoted, sql

IN_FLIGHT_CAP = 250_000


def force_bitmap_scans(db: Connection) -> Sql | None:
    """Return a statement that makes the rest of its batch use bitmap scans, or None if vacuumed.

    Until a vacuum, an index scan must visit the table for each entry. A bitmap scan visits each page
    once.
    """
    if not db.schema.unvacuumed:
        return None
    return sql(
        "SELECT set_config('enable_indexscan', 'off', TRUE), set_config('enable_seqscan', 'off', TRUE)"
    )


def in_flight_limit(db: Connection) -> Sql:
    """Return the clause that stops a scan of in-flight workflows at `IN_FLIGHT_CAP` rows.

    The limit is in a subquery because, given a plain one, Postgres may scan the whole table.
    """
    # A bitmap scan has no order, so ORDER BY would make it read and sort a backlog of any size.
    if db.schema.unvacuumed or not db.schema.has_index("idx_workflow_status_in_flight"):
        return sql("LIMIT {cap}", cap=IN_FLIGHT_CAP)
    return sql("ORDER BY ws.queue_name, ws.status LIMIT (SELECT {cap})", cap=IN_FLIGHT_CAP)


def buffers_used(db: Connection) -> Sql:
    """Return SQL for how many workflow_status buffers this session has read. It rises during a statement."""
    table = f"{quoted(db.schema.name or '')}.workflow_status"
    return sql("pg_stat_get_xact_blocks_fetched(CAST({table} AS regclass))", table=table)

"""Counting many rows cheaply, whether or not they have been vacuumed."""

from dbos_tui.db.connection import Connection
from dbos_tui.db.sql import Sql, sql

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
    if db.schema.unvacuumed or not db.schema.has_index("idx_workflow_status_in_flight"):
        return sql("LIMIT {cap}", cap=IN_FLIGHT_CAP)
    return sql("ORDER BY ws.queue_name, ws.status LIMIT (SELECT {cap})", cap=IN_FLIGHT_CAP)

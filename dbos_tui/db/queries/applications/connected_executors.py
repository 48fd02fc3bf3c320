"""Which executors have a connection open to the database, by the names in `pg_stat_activity`."""

from collections.abc import Iterable

from dbos_tui.db.connection import Connection
from dbos_tui.db.sql import Row, Sql, sql
from dbos_tui.model.connected_executors import NAME_PREFIX, ConnectedExecutors

MOST_NAMES = 10_000


def select_connected_executors(db: Connection) -> Sql | None:
    """Return the statement for `connected_executors_from_rows`, or None on SQLite.

    It needs no grant: every role sees the names of all sessions.
    """
    if not db.dialect.is_postgres:
        return None
    return sql(
        """SELECT DISTINCT application_name FROM pg_stat_activity
           WHERE datname = current_database() AND {named} LIMIT {most}""",
        named=db.dialect.matches(sql("application_name"), (NAME_PREFIX, "")),
        most=MOST_NAMES,
    )


def connected_executors_from_rows(rows: Iterable[Row]) -> ConnectedExecutors:
    return ConnectedExecutors(frozenset(row["application_name"] for row in rows))


def read_connected_executors(db: Connection) -> ConnectedExecutors:
    """Return the executors that are connected now, in one round trip. On SQLite there are none."""
    return connected_executors_from_rows(db.batch(names=select_connected_executors(db))["names"])

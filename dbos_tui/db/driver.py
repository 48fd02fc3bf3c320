"""The interface that the Postgres and SQLite drivers share."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Protocol

from dbos_tui.db.dialect import SqlDialect
from dbos_tui.db.schema import Schema
from dbos_tui.db.sql import Row, Sql
from dbos_tui.model.target import SqliteTarget, Target


class Driver(Protocol):
    """One connection, opened when first used and again after it is lost. Used by one thread."""

    dialect: SqlDialect

    def now(self) -> int:
        """Return the database's time, in milliseconds since the epoch."""

    def read_schema(self) -> Schema: ...

    def run(self, statements: Sequence[Sql]) -> list[list[Row]]:
        """Return each statement's rows, from one round trip and one snapshot. Read-only outside `writing`."""

    def writing(self) -> AbstractContextManager[None]:
        """Open a write transaction, which commits when the block ends without an error."""

    def interrupt(self) -> None:
        """Stop the read in progress. Another thread may call this; a write is left alone."""

    def close(self) -> None: ...


def driver_for(target: Target, purpose: str) -> Driver:
    """Return an unconnected driver for the target. `purpose` names the connection in pg_stat_activity."""
    if isinstance(target, SqliteTarget):
        from dbos_tui.db.sqlite import SqliteDriver

        return SqliteDriver(target)
    from dbos_tui.db.postgres.driver import PostgresDriver

    return PostgresDriver(target, purpose)

"""Following a Postgres transaction from another connection, once its own is lost."""

from typing import Literal

from dbos_tui.db.connection import Connection

Fate = Literal["committed", "aborted", "in progress"]


def current_transaction(db: Connection) -> int | None:
    """None on SQLite, which has no connection to lose."""
    return db.query("SELECT txid_current() AS id")[0]["id"] if db.dialect.is_postgres else None


def fate_of(db: Connection, transaction: int | None) -> Fate | None:
    """None if the server no longer knows. One that never saw it, as after a failover, raises."""
    fate: Fate | None = db.query("SELECT txid_status({id}) AS fate", id=transaction)[0]["fate"]
    return fate

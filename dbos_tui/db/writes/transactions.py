"""Finds out from a new connection whether a lost Postgres transaction committed."""

from typing import Literal

from dbos_tui.db.connection import Connection

TransactionOutcome = Literal["committed", "aborted", "in progress"]


def current_transaction(db: Connection) -> int | None:
    """Return the current transaction's ID, or None on SQLite, which has no connection to lose."""
    return db.query("SELECT txid_current() AS id")[0]["id"] if db.dialect.is_postgres else None


def transaction_outcome(db: Connection, transaction: int | None) -> TransactionOutcome | None:
    """Return whether a transaction committed, aborted or is in progress, or None if it is too old to
    tell.

    A server that never saw it, as after a failover, raises an error.
    """
    fate: TransactionOutcome | None = db.query("SELECT txid_status({id}) AS fate", id=transaction)[0]["fate"]
    return fate

"""Turns libpq's errors into one-line errors that name the cause."""

import re

import psycopg
from psycopg import errors

from dbos_tui.model.errors import (
    Cancelled,
    Duplicate,
    InspectorError,
    QueryFailed,
    SchemaChanged,
    Unreachable,
)
from dbos_tui.model.target import PostgresTarget

_SCHEMA_CHANGES = (errors.UndefinedTable, errors.UndefinedColumn, errors.InsufficientPrivilege)


def connect_failure(error: Exception, target: PostgresTarget) -> Unreachable:
    """Return the error to raise for a failed connection attempt, with advice where there is some."""
    lines = str(error).splitlines() or ["no reason given"]
    # With several attempts (addresses, TLS or not), the server's own refusal says the most.
    line = next((line for line in lines if "FATAL:" in line), lines[0])
    cause = re.split(r"FATAL:\s*|failed: ", line)[-1].strip()
    if "no password supplied" in cause:
        cause = "the server wants a password; put it in the URL, PGPASSWORD or ~/.pgpass"
    elif cause.startswith("root certificate file"):
        cause += "; name one with sslrootcert=FILE, or use sslmode=require to leave the server unverified"
    elif "refused" in cause or "No such file" in cause:
        cause += "; is Postgres running there?"
    return Unreachable(f"cannot connect to {target.label}: {cause}")


def statement_failure(error: psycopg.Error, target: PostgresTarget, *, lost: bool) -> InspectorError:
    """Return the error to raise for a failed statement. `lost` says that the connection is gone."""
    # Only the primary message: the rest can quote the statement, and so a payload.
    message = error.diag.message_primary
    if lost:
        return Unreachable(f"lost the connection to {target.label}: {message or 'it stopped answering'}")
    if isinstance(error, errors.LockNotAvailable):
        return QueryFailed("another session holds a lock on a table or row that this needs; try again")
    if isinstance(error, errors.QueryCanceled):
        if "user request" in (message or ""):
            return Cancelled("the query was cancelled")
        return QueryFailed("the query hit the statement timeout; the database may be busy")
    message = message or str(error).partition("\n")[0]
    if isinstance(error, _SCHEMA_CHANGES):
        return SchemaChanged(message)
    if isinstance(error, errors.UniqueViolation):
        return Duplicate(message)
    return QueryFailed(message)

"""Inserting exported rows, in statements of moderate size."""

import json
from collections.abc import Iterator, Sequence

from dbos_tui.db.connection import Connection
from dbos_tui.db.sql import BoundValue, Sql, sql
from dbos_tui.db.writes.rows import insert_rows
from dbos_tui.model.export import ALL_SHAPES, ExportedRow

ROWS_PER_TRIP = 1_000
BYTES_PER_TRIP = 4_000_000


def insert_exported(db: Connection, table_name: str, rows: Sequence[ExportedRow]) -> None:
    payloads = ALL_SHAPES[table_name].payloads
    for trip, size in _trips(rows, payloads):
        if db.dialect.is_postgres and size > 2 * BYTES_PER_TRIP:
            _allow_time_for(db, size)
        stored = [{c: _stored(db, value, c in payloads) for c, value in row.items()} for row in trip]
        insert_rows(db, table_name, stored)


def _allow_time_for(db: Connection, size: int) -> None:
    """Raise this transaction's timeouts in proportion to a large payload, which cannot be split.

    Only the new rows are locked meanwhile, and nobody waits for those.
    """
    ms = 10_000 + size // 1_000
    db.run(
        [
            sql("SELECT set_config({limit}, {ms}, TRUE)", limit=limit, ms=str(ms))
            for limit in ("statement_timeout", "idle_in_transaction_session_timeout")
        ]
    )


def _trips(
    rows: Sequence[ExportedRow], payloads: Sequence[str]
) -> Iterator[tuple[Sequence[ExportedRow], int]]:
    """Yield batches of rows that each fit one round trip, with the size of their payloads."""
    start = size = 0
    for end, row in enumerate(rows, 1):
        size += sum(len(row.get(column) or "") for column in payloads)
        if size >= BYTES_PER_TRIP or end - start == ROWS_PER_TRIP or end == len(rows):
            yield rows[start:end], size
            start, size = end, 0


def _stored(db: Connection, value: object, is_payload: bool) -> object:
    if isinstance(value, list):
        return (
            Sql((BoundValue(value),)) if db.dialect.is_postgres else json.dumps(value, separators=(",", ":"))
        )
    if is_payload and isinstance(value, str) and not db.dialect.is_postgres:
        return sql("CAST({raw} AS TEXT)", raw=value.encode(errors="surrogateescape"))  # need not be UTF-8
    return value

"""Finds columns that we do not know. A row inserted without a value for one may be wrong."""

from collections.abc import Iterable

from dbos_tui.db.dbos_tables import KNOWN_COLUMNS
from dbos_tui.db.schema import Schema


def unknown_columns(schema: Schema, tables: Iterable[str]) -> tuple[str, ...]:
    """Return the columns of these tables whose meaning we do not know, each as `table.column`."""
    return tuple(
        f"{table}.{column}"
        for table in tables
        for column in schema.tables.get(table, ())
        if column not in KNOWN_COLUMNS[table].split()
    )

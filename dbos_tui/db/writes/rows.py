"""Inserts and updates that name only the columns this schema has.

A value may be `Sql`. In `insert_selected` and `update`, that is how it refers to other columns.
"""

from collections.abc import Mapping, Sequence

from dbos_tui.db.connection import Connection, in_batches
from dbos_tui.db.schema import Schema
from dbos_tui.db.sql import Sql, join, name, sql, table

# SQLite takes 32,766 values in a statement.
VALUES_PER_STATEMENT = 30_000
# On SQLite no default will do: Go's tables have none, and Python's may need a newer SQLite than ours.
_TIMES = ("created_at", "updated_at", "created_at_epoch_ms", "retention_timestamp")


def _present(schema: Schema, table_name: str, values: Mapping[str, object]) -> dict[str, object]:
    return {column: value for column, value in values.items() if schema.has(table_name, column)}


def insert_rows(
    db: Connection, table_name: str, rows: Sequence[Mapping[str, object]], *, skip_existing: bool = False
) -> None:
    """Insert rows that all have the same keys. Time columns that they leave out get the current time.

    An existing key raises Duplicate, unless `skip_existing` is set.
    """
    if not rows:
        return
    times = _present(db.schema, table_name, dict.fromkeys(_TIMES, db.now()))
    rows = [{**times, **row} for row in rows]
    columns = list(_present(db.schema, table_name, rows[0]))
    db.run(
        [
            sql(
                "INSERT INTO {table} {columns} VALUES {rows} {conflict}",
                table=table(table_name),
                columns=[name(column) for column in columns],
                rows=join(", ", ([row[column] for column in columns] for row in batch)),
                conflict=sql("ON CONFLICT DO NOTHING" if skip_existing else ""),
            )
            for batch in in_batches(rows, VALUES_PER_STATEMENT // len(columns))
        ]
    )


def insert_selected(schema: Schema, table_name: str, values: Mapping[str, object], source: Sql) -> Sql:
    """Return an INSERT ... SELECT of the columns that this schema has. `source` is what follows FROM."""
    present = _present(schema, table_name, values)
    return sql(
        "INSERT INTO {table} {columns} SELECT {values} FROM {source}",
        table=table(table_name),
        columns=[name(column) for column in present],
        values=join(", ", present.values()),
        source=source,
    )


def update(schema: Schema, table_name: str, values: Mapping[str, object], where: Sql) -> Sql:
    """Return an UPDATE that sets those of the columns that this schema has."""
    settings = (
        sql("{column} = {value}", column=name(column), value=value)
        for column, value in _present(schema, table_name, values).items()
    )
    return sql(
        "UPDATE {table} SET {settings} WHERE {where}",
        table=table(table_name),
        settings=join(", ", settings),
        where=where,
    )


def values_table(columns: Sequence[str], rows: Sequence[Sequence[object]]) -> Sql:
    """Return the rows as a subquery with the alias `m`, for a join."""
    labels = (
        sql(f"column{number} AS {{label}}", label=name(label)) for number, label in enumerate(columns, 1)
    )
    return sql(
        "(SELECT {labels} FROM (VALUES {rows}) v) m",
        labels=join(", ", labels),
        rows=join(", ", map(list, rows)),
    )

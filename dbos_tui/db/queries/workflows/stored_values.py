"""Reads everything that many workflows stored, for a search of its values."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from dbos_tui.db.connection import Connection, in_batches
from dbos_tui.db.queries.payloads import cell_columns, payloads_from_row, select_payloads, stored_from_row
from dbos_tui.db.sql import NULL, TRUE, Row, Sql, join, name, sql, table
from dbos_tui.model.stored import Cell, Slot, Stored
from dbos_tui.model.workflow import NO_TOPIC, ValueMatch

# Sized so that no statement passes 3,000 buffers, though each payload may lie on pages of its own.
WORKFLOWS_PER_STATEMENT = 100
ROWS_PER_STATEMENT = 400
WHOLE_BYTES = 16_000


class ValueTable(NamedTuple):
    """A table that holds any number of payloads for each workflow."""

    table: str
    owner: str  # the column with the workflow's ID
    key: tuple[str, ...]  # the rest of a row's key
    name: str  # the column that people know a row by
    payloads: tuple[
        tuple[str, Slot, str], ...
    ]  # each one's column, its slot, and the part that a match names


STEPS = ValueTable(
    "operation_outputs", "workflow_uuid", ("function_id",), "function_name",
    (("output", Slot.OUTPUT, "step"), ("error", Slot.ERROR, "step error")),
)  # fmt: skip
EVENTS = ValueTable("workflow_events", "workflow_uuid", ("key",), "key", (("value", Slot.EVENT, "event"),))
VALUE_TABLES = (
    STEPS,
    EVENTS,
    EVENTS._replace(
        table="workflow_events_history",
        key=("function_id", "key"),
        payloads=(("value", Slot.EVENT, "earlier event"),),
    ),
    ValueTable(
        "notifications",
        "destination_uuid",
        ("message_uuid",),
        "topic",
        (("message", Slot.MESSAGE, "message"),),
    ),
    ValueTable("streams", "workflow_uuid", ("key", "offset"), "key", (("value", Slot.STREAM, "stream"),)),
)


class PlacedPayload(NamedTuple):
    """A payload with its workflow's ID and where it is stored, such as in which step. `stored` is None if
    empty.
    """

    owner: str
    place: ValueMatch
    stored: Stored | None


def select_attributes(db: Connection, ids: Sequence[str]) -> Sql:
    """Select `workflow_uuid` and `attributes`, as JSON text, of those workflows that have any."""
    return db.schema.sql(
        """SELECT ws.workflow_uuid, CAST({ws.attributes} AS text) AS attributes FROM @workflow_status ws
           WHERE ws.workflow_uuid {in_ids} AND COALESCE({ws.attributes} IS NOT NULL, FALSE)""",
        in_ids=db.dialect.in_ids(ids),
    )


class _Query(NamedTuple):
    """A statement, how to read its rows, and the queries that continue after a full page of them."""

    statement: Sql
    payloads: Callable[[Row], Iterator[PlacedPayload]]
    following: "Callable[[list[Row]], Iterator[_Query]] | None" = None


def every_payload(db: Connection, ids: Sequence[str]) -> Iterator[list[PlacedPayload]]:
    """Yield pages of all the readable payloads of these workflows. Large ones are previews."""
    batches = list(in_batches(ids, WORKFLOWS_PER_STATEMENT))
    queries = [_Query(select_payloads(db, batch, whole_bytes=WHOLE_BYTES), _own) for batch in batches]
    queries += (_Query(select_attributes(db, batch), _attributes) for batch in batches)
    for source in VALUE_TABLES:
        if db.schema.has(source.table):
            queries += (_table_query(db, source, batch, TRUE) for batch in batches)
    return _pages(db, queries)


def payloads_in(
    db: Connection, source: ValueTable, ids: Sequence[str], only_if: Sql
) -> Iterator[list[PlacedPayload]]:
    """Yield pages of these workflows' payloads in one table. `only_if` calls that table `t`."""
    db.schema.require(source.table)
    batches = in_batches(ids, WORKFLOWS_PER_STATEMENT)
    return _pages(db, [_table_query(db, source, batch, only_if) for batch in batches])


def _pages(db: Connection, queries: list[_Query]) -> Iterator[list[PlacedPayload]]:
    """Run the queries together, and again together for as long as any has more rows."""
    while queries:
        statements, unfinished = [query.statement for query in queries], list[_Query]()
        # Between statements, the application can write to a SQLite file.
        found = db.run(statements) if db.dialect.is_postgres else map(db.rows, statements)
        for query, rows in zip(queries, found, strict=True):
            yield [placed for row in rows for placed in query.payloads(row)]
            if query.following and len(rows) == ROWS_PER_STATEMENT:
                unfinished += query.following(rows)
        queries = unfinished


def _own(row: Row) -> Iterator[PlacedPayload]:
    for part, stored in payloads_from_row(row)._asdict().items():
        if stored:
            yield PlacedPayload(row["workflow_uuid"], ValueMatch(part), stored)


def _attributes(row: Row) -> Iterator[PlacedPayload]:
    stored = Stored.of(row["attributes"], "portable_json", Slot.OUTPUT)
    yield PlacedPayload(row["workflow_uuid"], ValueMatch("attribute"), stored)


def _table_query(
    db: Connection, source: ValueTable, ids: Sequence[str], only_if: Sql, last: Row | None = None
) -> _Query:
    key = (source.owner, *source.key)
    columns = [sql("t.{column}", column=name(column)) for column in key]
    order, own_key = join(", ", columns), join(", ", columns[1:])
    statement = sql(
        """SELECT {order}, {label} AS label, {tag} AS serialization, {payloads} FROM {table} t
           WHERE t.{owner} {in_ids} AND {past} AND {only_if} ORDER BY {order} LIMIT {most}""",
        order=order,
        label=db.schema.column(source.table, "t", source.name, NULL),
        tag=db.schema.column(source.table, "t", "serialization"),
        payloads=join(
            ", ", (cell_columns(db, source.table, "t", each[0], WHOLE_BYTES) for each in source.payloads)
        ),
        table=table(source.table),
        owner=name(source.owner),
        in_ids=db.dialect.in_ids(ids),
        past=sql("({own}) > {last}", own=own_key, last=[last[each] for each in source.key]) if last else TRUE,
        only_if=only_if,
        most=ROWS_PER_STATEMENT,
    )

    def payloads(row: Row) -> Iterator[PlacedPayload]:
        label, address = row["label"], tuple((column, row[column]) for column in key)
        for place, (column, slot, part) in enumerate(source.payloads):
            if place == 0 or row[column]:
                stored = stored_from_row(row, column, slot, Cell(source.table, column, address))
                found_at = ValueMatch(part, None if label == NO_TOPIC else label, row.get("function_id"))
                yield PlacedPayload(row[source.owner], found_at, stored)

    def following(rows: list[Row]) -> Iterator[_Query]:
        # One query for both would make Postgres scan the index from that row on, through other workflows.
        yield _table_query(db, source, [rows[-1][source.owner]], only_if, rows[-1])
        if others := sorted(set(ids) - {row[source.owner] for row in rows}):
            yield _table_query(db, source, others, only_if)

    return _Query(statement, payloads, following)

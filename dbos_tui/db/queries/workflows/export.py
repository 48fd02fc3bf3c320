"""Reads every row of some workflows for an export, with each payload exactly as it is stored."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from functools import partial

from dbos_tui.db.connection import Connection, in_batches
from dbos_tui.db.queries.payloads import read_in_chunks
from dbos_tui.db.queries.workflows.by_id import refuse_shared_ids
from dbos_tui.db.queries.workflows.lookahead import LevelReader, Toward
from dbos_tui.db.queries.workflows.relatives import all_rows_for_ids
from dbos_tui.db.sql import Row, Sql, all_of, join, name, sql, table
from dbos_tui.model.errors import NotFound, Refused
from dbos_tui.model.export import (
    BOOLEAN_COLUMNS,
    LIST_COLUMNS,
    MOST_BYTES,
    MOST_WORKFLOWS,
    OBJECT_STATE,
    SHAPES,
    ExportedRow,
    TableShape,
)
from dbos_tui.model.objects import objects_in
from dbos_tui.model.stored import Cell, Slot, Stored

ROWS_PER_PAGE = 1_000
WORKFLOWS_PER_PAGE = 100
PAGES_AT_ONCE = 10
BYTES_PER_COLUMN = 10  # of those that are not payloads, at a guess
INLINE_BYTES = 32_000  # a larger payload is fetched by itself


def family_of(db: Connection, workflow_id: str) -> list[str]:
    """Return the IDs of a workflow and its descendants, including children that its copied steps name."""
    family, level = {workflow_id: None}, [workflow_id]
    children = LevelReader(db, Toward.CHILDREN, partial(_children, db))
    while level:
        found = [child for own in children(level).values() for child in own]
        level = [child for child in dict.fromkeys(found) if child not in family]
        family |= dict.fromkeys(level)
        if len(family) > MOST_WORKFLOWS:
            raise Refused(f"it has more than {MOST_WORKFLOWS:,} descendants; export it without them")
    return list(family)


def _children(db: Connection, parents: Sequence[str]) -> dict[str, list[str]]:
    selects = [
        """SELECT DISTINCT workflow_uuid AS parent, child_workflow_id AS id FROM @operation_outputs
           WHERE workflow_uuid {in_ids}
           AND function_name <> 'DBOS.getResult' AND child_workflow_id IS NOT NULL"""
    ]
    if db.schema.has("workflow_status", "parent_workflow_id"):
        selects.append(
            """SELECT parent_workflow_id AS parent, workflow_uuid AS id FROM @workflow_status
               WHERE parent_workflow_id {in_ids}"""
        )
    children = defaultdict(list)
    for rows in db.each(lambda select: list(all_rows_for_ids(db, parents, select)), selects):
        for row in rows:
            children[row["parent"]].append(row["id"])
    return children


def read_rows(
    db: Connection, workflow_ids: Sequence[str], only: Collection[str] = SHAPES
) -> dict[str, list[ExportedRow]]:
    """Return every row of these workflows by table, or raise Refused if the export would be too large.

    The first page of every table comes from one snapshot, and holds all the rows of most workflows.
    """
    if denied := [table_name for table_name in only if table_name in db.schema.denied]:
        raise Refused(f"the export would be incomplete: {db.schema.lacks(denied[0])}")
    db.schema.require("workflow_status", "inputs")
    refuse_shared_ids(db, workflow_ids)
    shapes = [shape for shape in SHAPES.values() if shape.name in only and db.schema.has(shape.name)]
    size = 0

    def read_batch(ids: Sequence[str]) -> dict[str, list[ExportedRow]]:
        nonlocal size
        first_pages = db.run([_select_page(db, shape, _belongs_to(db, shape, ids)) for shape in shapes])
        present = {row["workflow_uuid"] for row in first_pages[0]}  # steps can outlive their workflow
        found: dict[str, list[ExportedRow]] = {shape.name: [] for shape in shapes}
        for shape, page in zip(shapes, first_pages, strict=True):
            for row in _rows_from(db, shape, ids, page):
                size = _size_with(size, shape, row)
                if row[shape.workflow_column] in present:
                    found[shape.name].append(_exported(db, shape, row))
        return found

    batches = db.each(read_batch, in_batches(workflow_ids, WORKFLOWS_PER_PAGE), PAGES_AT_ONCE)
    tables = {shape.name: [row for found in batches for row in found[shape.name]] for shape in shapes}
    return {table_name: rows for table_name, rows in tables.items() if rows}


def read_object_state(db: Connection, workflows: Sequence[ExportedRow]) -> list[ExportedRow] | None:
    """Return the state rows of the durable objects that these workflows are calls on.

    Return None if no workflow is such a call, or if the schema has no table of state.
    """
    shape, objects = OBJECT_STATE, objects_in(workflows)
    if objects and shape.name in db.schema.denied:
        raise Refused(f"the export would be incomplete: {db.schema.lacks(shape.name)}")
    if not (objects and db.schema.has(shape.name)):
        return None
    state, size = [], 0
    for batch in in_batches(objects, WORKFLOWS_PER_PAGE):
        owners = [sql("(application_name, object_name, object_id) = {key}", key=key) for key in batch]
        while owners:
            pages = db.run([_select_page(db, shape, owner) for owner in owners])
            for row in (row for page in pages for row in page):
                size = _size_with(size, shape, row)
                state.append(_exported(db, shape, row))
            owners = [
                sql(
                    "(application_name, object_name, object_id) = {key} AND {past}",
                    key=objects_in(page[-1:])[0],
                    past=_beyond(["key"], page[-1]),
                )
                for page in pages
                if len(page) == ROWS_PER_PAGE
            ]
    return state


def _size_with(size: int, shape: TableShape, row: Row) -> int:
    """Return an export's estimated size with one more row. Raise Refused if that passes the limit."""
    size += sum(row.get(f"size of {column}") or 0 for column in shape.payloads) + BYTES_PER_COLUMN * len(row)
    if size > MOST_BYTES:
        raise Refused(f"the export would be larger than the limit of {MOST_BYTES // 10**6:,} MB")
    return size


def other_tables_with(db: Connection, workflow_ids: Sequence[str]) -> tuple[str, ...]:
    """Return the tables that have rows of these workflows but are not part of the export format."""
    select = "SELECT 1 AS found FROM {table} WHERE workflow_uuid {in_ids} LIMIT 1"
    return tuple(
        other
        for other in db.schema.tables
        if other not in SHAPES
        and db.schema.has(other, "workflow_uuid")
        and any(db.query_ids(select, workflow_ids, table=table(other)))
    )


def _order(db: Connection, shape: TableShape) -> tuple[str, ...]:
    """Return the columns that order a table's rows in an export.

    SQLite can stamp messages in whole seconds, and then delivers them in the order of their rowids.
    """
    by_rowid = shape.name == "notifications" and not db.dialect.is_postgres
    return (shape.workflow_column, "rowid") if by_rowid else shape.key


def _raw(db: Connection, column: str) -> Sql:
    """Return SQL that reads a payload column: as bytes on SQLite, whose text need not be valid UTF-8."""
    return sql("{column}" if db.dialect.is_postgres else "CAST({column} AS BLOB)", column=name(column))


def _belongs_to(db: Connection, shape: TableShape, ids: Sequence[str]) -> Sql:
    return sql("{workflow} {in_ids}", workflow=name(shape.workflow_column), in_ids=db.dialect.in_ids(ids))


def _select_page(db: Connection, shape: TableShape, where: Sql) -> Sql:
    order, stored = _order(db, shape), db.schema.tables[shape.name]
    selected = [name(column) for column in dict.fromkeys((*stored, *order)) if column not in shape.payloads]
    for column in (column for column in shape.payloads if column in stored):
        selected.append(
            sql(
                "CASE WHEN {size} <= {inline} THEN {raw} END AS {column}, {size} AS {size_label},"
                " {is_blob} AS {blob_label}",
                size=db.dialect.size(name(column)),
                inline=INLINE_BYTES,
                raw=_raw(db, column),
                column=name(column),
                size_label=name(f"size of {column}"),
                is_blob=sql("FALSE" if db.dialect.is_postgres else "typeof({c}) = 'blob'", c=name(column)),
                blob_label=name(f"{column} is a blob"),
            )
        )
    return sql(
        "SELECT {selected} FROM {table} WHERE {where} ORDER BY {keys} LIMIT {most}",
        selected=join(", ", selected),
        table=table(shape.name),
        where=where,
        keys=join(", ", map(name, order)),
        most=ROWS_PER_PAGE,
    )


def _beyond(columns: Sequence[str], row: Row) -> Sql:
    return sql("{keys} > {last}", keys=list(map(name, columns)), last=[row[column] for column in columns])


def _rows_from(db: Connection, shape: TableShape, ids: Sequence[str], page: list[Row]) -> Iterator[Row]:
    yield from page
    workflow, *within = shape.key
    while len(page) == ROWS_PER_PAGE:
        if shape.name == "notifications":
            yield from _later_messages(db, shape, ids, page[-1])
            return
        # Given both at once, the index would be read from the workflow's first row for every page.
        last = page[-1]
        rest_of_it = all_of([_belongs_to(db, shape, [last[workflow]]), _beyond(within, last)])
        page = db.rows(_select_page(db, shape, rest_of_it)) if within else []
        yield from page
        if len(page) < ROWS_PER_PAGE:
            page = db.rows(
                _select_page(db, shape, all_of([_belongs_to(db, shape, ids), _beyond([workflow], last)]))
            )
            yield from page


def _later_messages(db: Connection, shape: TableShape, ids: Sequence[str], last: Row) -> Iterator[Row]:
    """Yield the messages after `last`. No index has their order, so they are sorted once and read by key."""
    order = _order(db, shape)
    keys = db.query(
        "SELECT {key} AS key FROM {table} WHERE {where} ORDER BY {order} LIMIT {most}",
        key=name(order[-1]),
        table=table(shape.name),
        where=all_of([_belongs_to(db, shape, ids), _beyond(order, last)]),
        order=join(", ", map(name, order)),
        most=MOST_BYTES // BYTES_PER_COLUMN,  # more would be refused for their size
    )
    for batch in in_batches([row["key"] for row in keys], ROWS_PER_PAGE):
        # SQLite may give a deleted message's rowid to another workflow's. COALESCE keeps it off that index.
        where = sql(
            "{key} IN {keys} AND COALESCE({ours}, FALSE)",
            key=name(order[-1]),
            keys=batch,
            ours=_belongs_to(db, shape, ids),
        )
        yield from db.rows(_select_page(db, shape, where))


def _exported(db: Connection, shape: TableShape, row: Row) -> ExportedRow:
    exported = {}
    for column in db.schema.tables[shape.name]:
        value = row[column]
        if column in shape.payloads:
            if value is None and row[f"size of {column}"] is not None:
                value = _large_payload(db, shape, row, column)
            if isinstance(value, bytes) and not row[f"{column} is a blob"]:
                value = value.decode(errors="surrogateescape")
        elif value is not None:
            value = _portable(column, value)
        exported[column] = value
    return exported


def _portable(column: str, value: object) -> object:
    if column == "authenticated_roles" and isinstance(value, bytes):
        return value.decode(errors="replace")  # Go gives SQLite this JSON as a blob
    if column in BOOLEAN_COLUMNS:
        return bool(value)
    if column in LIST_COLUMNS:
        with suppress(ValueError):
            return json.loads(value) if isinstance(value, str) else value
    return value if isinstance(value, str | int | float) else str(value)  # a type that a newer SDK added


def _large_payload(db: Connection, shape: TableShape, row: Row, column: str) -> str | bytes:
    key = tuple((part, row[part]) for part in shape.key)
    if db.dialect.is_postgres:
        cell = Cell(shape.name, column, key)
        return "".join(
            read_in_chunks(db, Stored("", None, Slot.OUTPUT, row[f"size of {column}"], False, cell))
        )
    rows = db.query(
        "SELECT {raw} AS raw FROM {table} WHERE {key} AND {column} IS NOT NULL",
        raw=_raw(db, column),
        table=table(shape.name),
        key=all_of(sql("{part} = {value}", part=name(part), value=value) for part, value in key),
        column=name(column),
    )
    if not rows:
        raise NotFound("a payload was deleted while it was being read")
    return bytes(rows[0]["raw"])


def ids_in_use(db: Connection, workflow_ids: Sequence[str]) -> list[str]:
    """Return the IDs that have a workflow here, or leftover steps or payloads that would mix with new
    rows.
    """
    tables = filter(
        db.schema.has, ("workflow_status", "workflow_input", "workflow_output", "operation_outputs")
    )
    select = "SELECT DISTINCT workflow_uuid AS id FROM {table} WHERE workflow_uuid {in_ids}"
    return sorted({row["id"] for t in tables for row in db.query_ids(select, workflow_ids, table=table(t))})


def deduplication_holder(db: Connection, workflows: Sequence[ExportedRow]) -> Row | None:
    """Return a stored workflow with the same queue and deduplication ID as one of these, or None."""
    pairs = [(row.get("queue_name"), row.get("deduplication_id")) for row in workflows]
    for batch in in_batches([pair for pair in pairs if None not in pair]):
        select = """SELECT workflow_uuid, queue_name, deduplication_id FROM @workflow_status
                    WHERE queue_name = {queue} AND deduplication_id = {key} LIMIT 1"""
        for rows in db.run([sql(select, queue=queue, key=key) for queue, key in batch]):
            if rows:
                return rows[0]
    return None

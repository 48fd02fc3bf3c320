"""Reads stored payloads, with large ones as previews unless asked for in full."""

import codecs
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import count

from dbos_tui.db.connection import Connection, in_batches
from dbos_tui.db.queries.workflows.by_id import has_unique_id
from dbos_tui.db.sql import TRUE, Row, Sql, all_of, any_of, join, name, sql, table
from dbos_tui.model.errors import NotFound
from dbos_tui.model.stored import PREVIEW_CHARS, WHOLE_PAYLOAD_BYTES, Cell, Slot, Stored
from dbos_tui.model.workflow import Payloads

DIGESTS_PER_TRIP = 20
CHUNK_CHARS = 8_000_000
# The server reads a value from its start for every chunk, so many chunks would take quadratic time.
MOST_CHUNKS = 6
BYTES_TOGETHER = 25_000_000

# Newer schemas keep these in tables of their own, while old rows and old executors still use
# workflow_status. The separate table wins, row by row.
_PAYLOAD_COLUMNS = {
    Slot.INPUT: ("workflow_input", "inputs"),
    Slot.OUTPUT: ("workflow_output", "output"),
    Slot.ERROR: ("workflow_output", "error"),
}
ALL_SLOTS = tuple(_PAYLOAD_COLUMNS)


def cell_columns(
    db: Connection, table_name: str, alias: str, column: str, whole_bytes: int, label: str | None = None
) -> Sql:
    """Return the columns `label`, `label_size` and `label_cut` for a payload.

    A payload larger than `whole_bytes` is cut to its beginning.
    """
    label = label or column
    return sql(
        "CASE WHEN {size} > {whole} THEN {beginning} ELSE {alias}.{column} END AS {label},"
        " {size} AS {size_label}, {size} > {whole} AS {cut_label}",
        size=db.dialect.cell_size(table_name, alias, column),
        beginning=db.dialect.cell_part(table_name, alias, column, 0, min(PREVIEW_CHARS, whole_bytes // 4)),
        alias=name(alias),
        column=name(column),
        whole=whole_bytes,
        label=name(label),
        size_label=name(f"{label}_size"),
        cut_label=name(f"{label}_cut"),
    )


def _decoder() -> codecs.IncrementalDecoder:
    """Return an incremental UTF-8 decoder, since a chunk from SQLite may end inside a character."""
    return codecs.getincrementaldecoder("utf-8")(errors="backslashreplace")


def stored_from_row(row: Row, label: str, slot: Slot, cell: Cell) -> Stored | None:
    """Return the payload that `cell_columns` selected as `label`, or None if there is none."""
    text = row[label]
    # Go records a success as an empty error.
    if text is None or (slot is Slot.ERROR and row[f"{label}_size"] == 0):
        return None
    whole = not row[f"{label}_cut"]
    if isinstance(text, bytes):
        text = _decoder().decode(text, final=whole)
    return Stored(text, row.get("serialization"), slot, row[f"{label}_size"], whole, cell)


def _tables_with(db: Connection, slot: Slot) -> list[str]:
    """Return the readable tables that can hold this payload, the preferred one first."""
    separate, column = _PAYLOAD_COLUMNS[slot]
    return [table_name for table_name in (separate, "workflow_status") if db.schema.has(table_name, column)]


def why_unreadable(db: Connection, slot: Slot) -> str | None:
    """Return why this kind of payload cannot be read here, or None if it can."""
    separate, column = _PAYLOAD_COLUMNS[slot]
    if separate in db.schema.denied:
        return db.schema.lacks(separate)
    return None if _tables_with(db, slot) else db.schema.lacks("workflow_status", column)


def select_payloads(
    db: Connection,
    ids: Sequence[str],
    slots: Sequence[Slot] = ALL_SLOTS,
    whole_bytes: int = WHOLE_PAYLOAD_BYTES,
    only_if: Sql = TRUE,
) -> Sql:
    """Select these workflows' inputs, outputs and errors, for `payloads_from_row`."""
    columns = [db.schema.sql("ws.workflow_uuid, {ws.serialization} AS serialization")]
    joined = {}
    for slot in slots:
        for table_name in _tables_with(db, slot):
            alias = "ws" if table_name == "workflow_status" else table_name
            columns.append(
                cell_columns(
                    db,
                    table_name,
                    alias,
                    _PAYLOAD_COLUMNS[slot][1],
                    whole_bytes,
                    f"{table_name}_{slot.value}",
                )
            )
            if alias != "ws":
                joined[table_name] = sql(
                    "LEFT JOIN {table_name} {alias} ON {alias}.workflow_uuid = ws.workflow_uuid",
                    table_name=table(table_name),
                    alias=name(alias),
                )
    return sql(
        "SELECT {columns} FROM @workflow_status ws {joins} WHERE ws.workflow_uuid {in_ids} AND {only_if}",
        columns=join(", ", columns),
        joins=join(" ", joined.values()),
        in_ids=db.dialect.in_ids(ids),
        only_if=all_of([only_if, has_unique_id(db.schema)]),
    )


def payloads_from_row(row: Row) -> Payloads:
    key = (("workflow_uuid", row["workflow_uuid"]),)
    found = {}
    for slot, (separate, column) in _PAYLOAD_COLUMNS.items():
        for table_name in (separate, "workflow_status"):
            if row.get(label := f"{table_name}_{slot.value}") is not None:
                found[slot.value] = stored_from_row(row, label, slot, Cell(table_name, column, key))
                break
    return Payloads(**found)


def read_payloads(
    db: Connection, ids: Sequence[str], slots: Sequence[Slot] = ALL_SLOTS, whole_bytes: int = 64_000
) -> dict[str, Payloads]:
    """Return the payloads by workflow ID. Those over `whole_bytes` are previews, for `read_whole`."""
    found = db.run_for_ids(ids, lambda batch: select_payloads(db, batch, slots, whole_bytes))
    return {row["workflow_uuid"]: payloads_from_row(row) for rows in found for row in rows}


def read_in_chunks(db: Connection, stored: Stored) -> Iterator[str]:
    """Yield a payload's full text in chunks, so that a large one need not fit in memory."""
    if stored.whole or stored.cell is None:
        yield stored.text
        return
    table_name, column = stored.cell.table, stored.cell.column
    decoder, length = _decoder(), max(CHUNK_CHARS, stored.size // MOST_CHUNKS + 1)
    for start in count(0, length):
        rows = db.query(
            "SELECT {part} AS part FROM {table} t WHERE {key} AND {size} = {expected}",
            part=db.dialect.cell_part(table_name, "t", column, start, length),
            table=table(table_name),
            key=_key(stored.cell),
            size=db.dialect.cell_size(table_name, "t", column),
            expected=stored.size,
        )
        if not rows:
            raise NotFound("the payload changed or was deleted while it was being read")
        part = rows.pop()["part"]
        is_last = len(part) < length or start + length >= stored.size
        yield decoder.decode(part, final=is_last) if isinstance(part, bytes) else part
        if is_last:
            return


def read_whole(db: Connection, stored: Stored) -> Stored:
    """Return the payload with its full text, reading the rest if it is a preview."""
    return stored if stored.whole else replace(stored, text="".join(read_in_chunks(db, stored)), whole=True)


def read_digests(db: Connection, payloads: Sequence[Stored]) -> dict[Cell | None, str]:
    """Return each payload's SHA-256 by cell. Postgres computes them, so the text is not transferred."""
    cells = {each.cell: each for each in payloads if each.cell}
    if not db.dialect.is_postgres:
        return {cell: _digest(read_in_chunks(db, each)) for cell, each in cells.items()}
    select = "SELECT sha256(convert_to(t.{column}, 'UTF8')) AS digest FROM {table} t WHERE {key}"
    digests: dict[Cell | None, str] = {}
    for batch in in_batches(list(cells), DIGESTS_PER_TRIP):
        found = db.run([sql(select, column=name(c.column), table=table(c.table), key=_key(c)) for c in batch])
        digests |= {
            c: row["digest"].hex()
            for c, rows in zip(batch, found, strict=True)
            for row in rows
            if row["digest"]
        }
    return digests


def _digest(chunks: Iterator[str]) -> str:
    import hashlib  # a listing starts sooner without it

    digest = hashlib.sha256()
    for chunk in chunks:
        digest.update(chunk.encode())
    return digest.hexdigest()


def _key(cell: Cell) -> Sql:
    return all_of(sql("t.{column} = {value}", column=name(part), value=value) for part, value in cell.key)


def read_many_whole(db: Connection, cut: Sequence[Stored]) -> Iterator[tuple[int, Stored]]:
    """Yield the index in `cut` and the full payload for each preview, reading many in one statement.

    One that has changed or gone meanwhile is yielded unchanged.
    """
    batches: dict[tuple[str, str], list[dict[int, Cell]]] = defaultdict(lambda: [{}])
    for place, stored in enumerate(cut):
        assert stored.cell
        own = batches[stored.cell.table, stored.cell.column]
        if sum(cut[each].size for each in own[-1]) + stored.size > BYTES_TOGETHER:
            own.append({})
        own[-1][place] = stored.cell
    for (table_name, column), own in batches.items():
        for cells in filter(None, own):
            parts = [part for part, _ in next(iter(cells.values())).key]
            keys = (
                [sql("t.{part} = {v}", part=name(p), v=v) for p, v in cell.key] for cell in cells.values()
            )
            statement = sql(
                "SELECT {parts}, {size} AS size, {text} AS text FROM {table} t WHERE {these}",
                parts=join(", ", map(name, parts)),
                size=db.dialect.cell_size(table_name, "t", column),
                text=db.dialect.cell_part(table_name, "t", column, 0, max(cut[each].size for each in cells)),
                table=table(table_name),
                these=any_of(map(all_of, keys)),
            )
            rows = {tuple((part, row[part]) for part in parts): row for row in db.rows(statement)}
            for place, cell in cells.items():
                stored, row = cut[place], rows.pop(cell.key, None)
                if row and row["size"] == stored.size:
                    text = row["text"]
                    text = _decoder().decode(text, final=True) if isinstance(text, bytes) else text
                    stored = replace(stored, text=text, whole=True)
                yield place, stored

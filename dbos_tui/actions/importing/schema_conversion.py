"""Converts exported rows to another schema, and refuses if a payload or its format tag would be lost."""

import ast
import re
from contextlib import suppress
from dataclasses import dataclass

from dbos_tui.db.schema import Schema
from dbos_tui.model.errors import Refused
from dbos_tui.model.export import ALL_SHAPES, OBJECT_STATE, SHAPES, Export, ExportedRow, TableShape

_SEPARATE_PAYLOADS = ("workflow_input", "workflow_output")
# These mean something only to the process or the database that wrote them.
_BOOKKEEPING = frozenset({"retention_timestamp", "owner_xid", "creator_xid"})
_PRINTED_BYTES = re.compile(r"b'(?:[^'\\]|\\.)*'")
_SURROGATE = re.compile("[\ud800-\udfff]")
_NOT_FOR_A_BYTE = re.compile("[\ud800-\udc7f\udd00-\udfff]")  # the rest stand for bytes that are not UTF-8


@dataclass(frozen=True)
class ConvertedExport:
    """An export's rows by table, ready to insert into the target schema."""

    tables: dict[str, list[ExportedRow]]
    left_out: dict[str, list[str]]  # by table, the columns with values that the target has no place for


def convert_to_schema(export: Export, schema: Schema, *, is_postgres: bool) -> ConvertedExport:
    """Return the export's rows converted for this schema. Raise Refused if it cannot hold them."""
    tables = export.tables | ({OBJECT_STATE.name: export.object_state} if export.object_state else {})
    # The application deletes stored objects by these rows, and the objects are still the source's.
    tables.pop("external_objects", None)
    workflows = {row["workflow_uuid"]: dict(row) for row in export.workflows}
    tables["workflow_status"] = [_with_readable_roles(row) for row in workflows.values()]
    for name in _SEPARATE_PAYLOADS:
        if name in tables and not schema.has(name):
            _move_inline(SHAPES[name], tables.pop(name), workflows)
    left_out = {}
    for name, rows in tables.items():
        if reason := schema.lacks(name):
            raise Refused(f"its {name} rows would be lost: {reason}")
        missing = [c for c in rows[0] if not schema.has(name, c) and c not in _BOOKKEEPING]
        _check_payloads(ALL_SHAPES[name], rows, schema)
        _check_text(ALL_SHAPES[name], rows, is_postgres)
        left_out[name] = [column for column in missing if any(row[column] for row in rows)]
    if "consumed" in left_out.get("notifications", ()):
        raise Refused(
            f"messages already read would be read again: {schema.lacks('notifications', 'consumed')}"
        )
    return ConvertedExport(tables, left_out)


def _with_readable_roles(row: ExportedRow) -> ExportedRow:
    """Return the row with its roles decoded, if they are stored as Python prints bytes.

    Some exports of Go's SQLite files hold them so, which stalls Go's queue.
    """
    roles = row.get("authenticated_roles")
    if isinstance(roles, str) and _PRINTED_BYTES.fullmatch(roles):
        with suppress(SyntaxError, ValueError):
            row["authenticated_roles"] = ast.literal_eval(roles).decode()
    return row


def _move_inline(shape: TableShape, rows: list[ExportedRow], workflows: dict[str, ExportedRow]) -> None:
    """Copy payloads from a separate table into the workflows' rows, for a schema without that table.

    The separate value wins where both exist, as it does for the SDKs.
    """
    for workflow in workflows.values():
        for column in shape.payloads:
            workflow.setdefault(column, None)
    for row in rows:
        workflows[row["workflow_uuid"]] |= {c: row[c] for c in shape.payloads if row.get(c) is not None}


def _check_payloads(shape: TableShape, rows: list[ExportedRow], schema: Schema) -> None:
    """Raise Refused if the schema has no column for a payload or for its format tag."""
    no_tags = schema.lacks(shape.name, "serialization")
    for column in shape.payloads:
        no_column = schema.lacks(shape.name, column)
        for row in (row for row in rows if row.get(column) is not None):
            if no_column:
                raise Refused(f"{_place(shape, row, column)} would be lost: {no_column}")
            if no_tags and (tag := row.get("serialization")):
                raise Refused(f"{_place(shape, row, column)} would lose its tag {tag}: {no_tags}")


def _check_text(shape: TableShape, rows: list[ExportedRow], is_postgres: bool) -> None:
    """Raise Refused if a value has characters or bytes that the target database cannot store."""
    for row in rows:
        for column, value in row.items():
            text = value if isinstance(value, str) else ""
            unusual = not text.isascii() and _SURROGATE.search(text)
            if unusual and (column not in shape.payloads or _NOT_FOR_A_BYTE.search(text)):
                raise Refused(
                    f"{_place(shape, row, column)} has a lone surrogate, which no database can hold"
                )
            if is_postgres and (unusual or "\0" in text or isinstance(value, bytes)):
                raise Refused(
                    f"{_place(shape, row, column)} is binary or has a NUL,"
                    " which Postgres cannot hold; use SQLite"
                )


def _place(shape: TableShape, row: ExportedRow, column: str) -> str:
    """Return a value's table, column and workflow or object, for an error message."""
    owner = row["object_id" if shape is OBJECT_STATE else shape.workflow_column]
    return f"{shape.name}.{column[:80]} of {owner[:200]}"

"""Fitting exported rows to another schema, and refusing one that would lose a payload or its tag."""

import re
from dataclasses import dataclass

from dbos_tui.db.schema import Schema
from dbos_tui.model.errors import Refused
from dbos_tui.model.export import SHAPES, Export, ExportedRow, TableShape

_SEPARATE_PAYLOADS = ("workflow_input", "workflow_output")
# These mean something only to the process or the database that wrote them.
_BOOKKEEPING = frozenset({"retention_timestamp", "owner_xid", "creator_xid"})
_NOT_IN_POSTGRES = re.compile("[\0\ud800-\udfff]")
_NOT_IN_SQLITE = re.compile("[\ud800-\udc7f\udd00-\udfff]")  # the others stand for bytes


@dataclass(frozen=True)
class Fitted:
    tables: dict[str, list[ExportedRow]]
    left_out: dict[str, list[str]]  # by table, the columns with values that the target has no place for


def fit(export: Export, schema: Schema, *, is_postgres: bool) -> Fitted:
    tables = dict(export.tables)
    # The application deletes stored objects by these rows, and the objects are still the source's.
    tables.pop("external_objects", None)
    workflows = {row["workflow_uuid"]: dict(row) for row in export.workflows}
    tables["workflow_status"] = list(workflows.values())
    for name in _SEPARATE_PAYLOADS:
        if name in tables and not schema.has(name):
            _move_inline(SHAPES[name], tables.pop(name), workflows)
    left_out = {}
    for name, rows in tables.items():
        if reason := schema.lacks(name):
            raise Refused(f"its {name} rows would be lost: {reason}")
        missing = [c for c in rows[0] if not schema.has(name, c) and c not in _BOOKKEEPING]
        _check_payloads(SHAPES[name], rows, schema, is_postgres)
        left_out[name] = [column for column in missing if any(row[column] for row in rows)]
    if "consumed" in left_out.get("notifications", ()):
        raise Refused(
            f"messages already read would be read again: {schema.lacks('notifications', 'consumed')}"
        )
    return Fitted(tables, left_out)


def _move_inline(shape: TableShape, rows: list[ExportedRow], workflows: dict[str, ExportedRow]) -> None:
    """Where both places hold a value, readers take the separate one."""
    for workflow in workflows.values():
        for column in shape.payloads:
            workflow.setdefault(column, None)
    for row in rows:
        workflows[row["workflow_uuid"]] |= {c: row[c] for c in shape.payloads if row.get(c) is not None}


def _check_payloads(shape: TableShape, rows: list[ExportedRow], schema: Schema, is_postgres: bool) -> None:
    no_tags = schema.lacks(shape.name, "serialization")
    for row in rows:
        for column in shape.payloads:
            if (payload := row.get(column)) is None:
                continue
            place = f"{shape.name}.{column} of {row[shape.workflow_column]}"
            if reason := schema.lacks(shape.name, column):
                raise Refused(f"{place} would be lost: {reason}")
            if no_tags and row.get("serialization"):
                raise Refused(f"{place} would lose its tag {row['serialization']}: {no_tags}")
            if is_postgres and (isinstance(payload, bytes) or _NOT_IN_POSTGRES.search(payload)):
                raise Refused(f"{place} is binary or has a NUL, which Postgres cannot hold; use SQLite")
            if isinstance(payload, str) and _NOT_IN_SQLITE.search(payload):
                raise Refused(f"{place} has a lone surrogate, which no database can hold")

"""The export file, which docs/export.md describes. Every later release must read version 1."""

import base64
import hashlib
import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any

from dbos_tui import __version__
from dbos_tui.model.errors import Refused
from dbos_tui.model.export import (
    BOOLEAN_COLUMNS,
    LIST_COLUMNS,
    MOST_BYTES,
    OBJECT_STATE,
    SHAPES,
    Export,
    ExportedRow,
    TableShape,
)
from dbos_tui.model.objects import objects_in

FORMAT = "dbos-tui workflow export"
VERSION = 1

_COUNTER_COLUMN = re.compile(r"(consumed_by_)?function_id|offset|priority|recovery_attempts")
# SQLite can hold a time with a fraction.
_TIME_COLUMN = re.compile(r"(created|updated|completed)_at|retention_timestamp|\w+_ms")
_TEXT_COLUMN = re.compile(
    r"(\w+_)?(uuid|name|key|workflow_id)|(application|executor|deduplication|object|store)_id|status|topic"
    r"|serialization|application_version|attributes|forked_from|authenticated_(user|roles)|assumed_role"
)
_MOST_ENTRIES = 2_000
_AFTER_EDITING = "(after editing it on purpose, set sha256 to null)"
_LIMIT = f"the limit of {MOST_BYTES // 10**6:,} MB"


class _Damaged(Exception):
    pass


def _as_json(value: object, **options: Any) -> bytes:
    """Encode a value as ASCII JSON, so that no editor or transfer can change a payload's bytes."""
    return json.dumps(
        value, default=lambda blob: {"base64": base64.b64encode(blob).decode()}, **options
    ).encode()


def _checksum(tables: dict[str, list[ExportedRow]]) -> str:
    """Return a SHA-256 of the rows that ignores their layout, so that reformatting the file does no harm."""
    digest = hashlib.sha256()
    for table in sorted(tables):
        for row in tables[table]:
            digest.update(_as_json([table, row], sort_keys=True, separators=(",", ":")) + b"\n")
    return digest.hexdigest()


def export_chunks(export: Export) -> Iterator[bytes]:
    """Yield the bytes of an export file. Raise Refused once they pass the size limit."""
    size = 0
    for chunk in _lines(export):
        if (size := size + len(chunk)) > MOST_BYTES:
            raise Refused(f"the export would be larger than {_LIMIT}")
        yield chunk


def _lines(export: Export) -> Iterator[bytes]:
    heading = {
        "format": FORMAT,
        "version": VERSION,
        "written_by": f"dbos-tui {__version__}",
        "exported_at": export.exported_at,
        "workflow_id": export.workflow_id,
        **({"from_prune": True} if export.from_prune else {}),
        "sha256": _checksum(export.tables),
    }
    if export.object_state is not None:
        heading["object_state_sha256"] = _checksum({OBJECT_STATE.name: export.object_state})
    yield _as_json(heading, indent=2).removesuffix(b"\n}") + b',\n  "tables": {'
    for number, (table, rows) in enumerate(export.tables.items()):
        yield b"," * bool(number)
        yield from _array(table, rows, b"\n    ")
    yield b"\n  }"
    if export.object_state is not None:  # outside "tables", where an earlier release would refuse it
        yield b","
        yield from _array("object_state", export.object_state, b"\n  ")
    yield b"\n}\n"


def _array(key: str, rows: list[ExportedRow], new_line: bytes) -> Iterator[bytes]:
    """Yield a JSON member whose value is these rows, each on a line of its own."""
    yield new_line + _as_json(key) + b": ["
    for place, row in enumerate(rows):
        yield b"," * bool(place) + new_line + b"  " + _as_json(row)
    yield new_line + b"]"


def exports_near(typed: str) -> list[str]:
    """Return the JSON files in the folder of a partly typed path, for completion."""
    folder = os.path.dirname(typed)
    with suppress(OSError, ValueError), os.scandir(os.path.expanduser(folder) or ".") as entries:
        names = (entry.name for entry in islice(entries, _MOST_ENTRIES))
        return sorted(os.path.join(folder, name) for name in names if name.endswith(".json"))
    return []


def read_export(path: Path) -> Export:
    """Read and check an export file. Raise Refused, naming what is wrong, if it is not valid."""
    document = _load(path)
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise Refused(f"{path} is not a file that dbos-tui workflow export wrote")
    version = document.get("version")
    if type(version) is int and version > VERSION:
        raise Refused(f"{path} has format version {version}, which needs a newer dbos-tui")
    try:
        # The first release marked a prune's files only by their names.
        from_prune = document.get("from_prune") is True or path.name.startswith("pruned-")
        export = _checked(document)
        return replace(export, from_prune=from_prune, object_state=_checked_state(document, export))
    except _Damaged as damage:
        raise Refused(f"{path} is damaged: {damage}") from None


def _load(path: Path) -> object:
    try:
        if not path.is_file():
            raise Refused(f"{path} is not a file" if path.exists() else f"{path} does not exist")
        if path.stat().st_size > MOST_BYTES:
            raise Refused(f"{path} is larger than {_LIMIT}")
        if not path.stat().st_size:
            raise Refused(f"{path} is empty")
        return json.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise Refused(f"{path} cannot be read: {error.strerror}") from None
    except UnicodeDecodeError:
        raise Refused(f"{path} is damaged, or no export: it is not UTF-8 text") from None
    except json.JSONDecodeError as error:
        raise Refused(f"{path} is damaged, or no export: its JSON breaks at line {error.lineno}") from None
    except (RecursionError, ValueError):
        raise Refused(f"{path} is damaged, or no export: it has endless nesting or digits") from None


def _checked(document: dict[str, Any]) -> Export:
    kinds = {"version": int, "workflow_id": str, "exported_at": str, "tables": dict, "sha256": str | None}
    for key, kind in kinds.items():
        if not isinstance(document.get(key, ...), kind) or (key == "version" and document[key] != VERSION):
            raise _Damaged(f"'{key}' is missing or wrong")
    tables: dict[str, list[ExportedRow]] = document["tables"]
    for table, rows in tables.items():
        if table not in SHAPES:
            raise _Damaged(f"'{table[:80]}' is not a table of this format")
        if not isinstance(rows, list):
            raise _Damaged(f"{table} is not a list of rows")
        _check_rows(SHAPES[table], rows)
    if document["sha256"] not in (None, _checksum(tables)):
        raise _Damaged(f"its rows do not match its checksum {_AFTER_EDITING}")
    ids = {row["workflow_uuid"] for row in tables.get("workflow_status", ())}
    if document["workflow_id"] not in ids:
        raise _Damaged("the workflow that it names is not in it")
    if not tables["workflow_status"][0].keys() >= {"status", "name", "created_at"}:
        raise _Damaged("its workflows lack a status, a name or a time of creation")
    for table, rows in tables.items():
        if any(row[SHAPES[table].workflow_column] not in ids for row in rows):
            raise _Damaged(f"{table} has a row of a workflow that is not in it")
    ordered = {table: tables[table] for table in SHAPES if tables.get(table)}
    return Export(document["workflow_id"], document["exported_at"], ordered)


def _checked_state(document: dict[str, Any], export: Export) -> list[ExportedRow] | None:
    """Return the export file's rows of durable object state, or None if it has none. Raise if they are
    damaged.
    """
    rows, checksum = document.get("object_state"), document.get("object_state_sha256")
    if rows is None and None in (checksum, document["sha256"]):
        return None
    if not isinstance(rows, list):
        raise _Damaged("object_state is not a list of rows")
    _check_rows(OBJECT_STATE, rows)
    if any(not row.keys() >= {"value", "serialization", "updated_at"} for row in rows[:1]):
        raise _Damaged("its object state lacks a value, a format or a time")
    if document["sha256"] is not None and checksum != _checksum({OBJECT_STATE.name: rows}):
        raise _Damaged(f"its object state does not match its checksum {_AFTER_EDITING}")
    if not set(objects_in(rows)) <= set(objects_in(export.workflows)):
        raise _Damaged("it has the state of an object that none of its workflows belongs to")
    return rows


def _check_rows(shape: TableShape, rows: list[Any]) -> None:
    """Check a table's columns, value types and keys, and decode its base64 payloads in place."""
    keys = set()
    for number, row in enumerate(rows, 1):
        place = f"row {number} of {shape.name}"
        if not isinstance(row, dict) or row.keys() != rows[0].keys():
            raise _Damaged(f"{place} does not have the table's columns")
        for column, value in row.items():
            if column in shape.payloads and isinstance(value, dict):
                row[column] = _blob(value, place)
            elif value is not None and not _has_valid_type(
                column, value, is_payload=column in shape.payloads
            ):
                raise _Damaged(f"{place} has the wrong kind of value in '{column[:80]}'")
        key = tuple(row.get(column) for column in shape.key)
        if None in key or key in keys:
            raise _Damaged(f"{place} has a missing or repeated key ({', '.join(shape.key)})")
        keys.add(key)


def _blob(value: dict[str, Any], place: str) -> bytes:
    try:
        return base64.b64decode(value["base64"], validate=True)
    except (KeyError, TypeError, ValueError):
        raise _Damaged(f"{place} has a payload that is neither text nor base64") from None


def _has_valid_type(column: str, value: object, *, is_payload: bool) -> bool:
    kinds = (str,) if is_payload else _allowed_types(column)
    if isinstance(value, list) and not all(isinstance(item, str) for item in value):
        return False
    return type(value) in kinds and (not isinstance(value, int | float) or abs(value) < 2**63)


@lru_cache(maxsize=1024)
def _allowed_types(column: str) -> tuple[type, ...]:
    if column in BOOLEAN_COLUMNS:
        return (bool,)
    if column in LIST_COLUMNS:
        return (list,)
    patterns = {_TEXT_COLUMN: (str,), _COUNTER_COLUMN: (int,), _TIME_COLUMN: (int, float)}
    return next(
        (kinds for name, kinds in patterns.items() if name.fullmatch(column)), (str, int, float, bool)
    )

"""An export as a temporary SQLite database, so that every query reads it as it would the original."""

import json
import sqlite3
from collections.abc import Callable, Iterable
from dataclasses import replace

from dbos_tui.db.schema import Schema
from dbos_tui.db.sql import quoted
from dbos_tui.db.sqlite import SqliteDriver, add_sql_functions
from dbos_tui.model.export import ALL_SHAPES, OBJECT_STATE, Export
from dbos_tui.model.target import ExportTarget

# An export leaves out the tables in which it has no rows. They get their key, their payloads and these.
_EMPTY_TABLE_COLUMNS = {
    "operation_outputs": "function_name child_workflow_id started_at_epoch_ms completed_at_epoch_ms",
    "workflow_events": "",
    "workflow_events_history": "",
    "streams": "function_id",
    "notifications": "topic consumed",
}
# These have the SDKs' names, since queries check for an index by its name.
_INDEXES = {
    "idx_workflow_status_created_at": ("workflow_status", "created_at"),
    "idx_workflow_status_parent_workflow_id": ("workflow_status", "parent_workflow_id"),
    "idx_workflow_status_forked_from": ("workflow_status", "forked_from"),
    "idx_workflow_status_completed_at": ("workflow_status", "completed_at"),
    "idx_workflow_status_started_at": ("workflow_status", "started_at_epoch_ms"),
    "idx_workflow_status_object_id": ("workflow_status", "object_id"),
    "idx_operation_outputs_completed_at": ("operation_outputs", "completed_at_epoch_ms"),
}
_NEVER_EXPORTED = frozenset({"queues", "workflow_schedules", "application_versions"})


class LoadedExport(sqlite3.Connection):
    """A temporary SQLite database that holds an export. Its file has no name, so none is left behind."""

    as_of: int

    def close(self) -> None:
        """End the current read but stay open, since closing would lose the rows."""
        self.set_progress_handler(None, 0)
        self.rollback()


def load_export(export: Export, as_of: int) -> LoadedExport:
    """Copy an export into a temporary, read-only SQLite database. Raise ValueError if that fails."""
    loaded = sqlite3.connect("", isolation_level=None, check_same_thread=False, factory=LoadedExport)
    loaded.as_of = as_of
    tables = export.tables | ({OBJECT_STATE.name: export.object_state} if export.object_state else {})
    columns = {table: list(rows[0]) for table, rows in tables.items()}
    expected = _EMPTY_TABLE_COLUMNS | ({"workflow_output": ""} if "workflow_input" in columns else {})
    if export.object_state is not None:
        expected[OBJECT_STATE.name] = "updated_at"
    for table, others in expected.items():
        shape = ALL_SHAPES[table]
        columns.setdefault(table, [*shape.key, *shape.payloads, *others.split(), "serialization"])
    try:
        loaded.execute("BEGIN")
        for table, names in columns.items():
            key = _column_list(ALL_SHAPES[table].key)
            loaded.execute(f"CREATE TABLE {table} ({_column_list(names)}, UNIQUE ({key}))")
            for row in tables.get(table, ()):
                marks = ", ".join("CAST(? AS TEXT)" if isinstance(row[name], str) else "?" for name in names)
                loaded.execute(
                    f"INSERT INTO {table} VALUES ({marks})", [_sqlite_value(row[name]) for name in names]
                )
        for index, (table, column) in _INDEXES.items():
            if column in columns[table]:
                loaded.execute(f"CREATE INDEX {index} ON {table} ({column})")
        loaded.execute("COMMIT")
    except sqlite3.Error as error:
        raise ValueError(str(error)) from None
    loaded.execute("PRAGMA query_only = ON")
    add_sql_functions(loaded)
    return loaded


def _column_list(names: Iterable[str]) -> str:
    return ", ".join(map(quoted, names))


def _sqlite_value(value: object) -> object:
    if isinstance(value, str):
        return value.encode(errors="surrogateescape")  # a payload need not be UTF-8
    return json.dumps(value, separators=(",", ":")) if isinstance(value, list) else value


class ExportDriver(SqliteDriver):
    """A driver that reads a loaded export, with its clock fixed at the time of the export.

    All threads share one copy, and read it in turn.
    """

    def __init__(self, target: ExportTarget, loaded: Callable[[], LoadedExport]) -> None:
        super().__init__(target)
        self._loaded = loaded

    def now(self) -> int:
        return self._loaded().as_of

    def read_schema(self) -> Schema:
        obstacle = f"{self._path.name} is an export; `workflow import` puts it into a database"
        return replace(super().read_schema(), denied=_NEVER_EXPORTED, write_obstacle=obstacle, is_export=True)

    def _open(self, mode: str, lock_seconds: float) -> sqlite3.Connection:
        return self._loaded()

"""A system database in memory, made by the user's SDK. No history is ever written to a disk."""

import importlib
import sqlite3
from typing import Any

from . import guards

_CHANGES = (sqlite3.SQLITE_INSERT, sqlite3.SQLITE_UPDATE, sqlite3.SQLITE_DELETE)
_ALL: list["ScratchDatabase"] = []


class ScratchDatabase:
    """An in-memory SQLite system database that the SDK uses during a replay, in place of the real one.

    `sdk_view` is the SDK's `SystemDatabase` on it. `create` is the SDK's function that makes one.
    """

    def __init__(self, create: Any, serializer: Any) -> None:
        sqlalchemy = importlib.import_module("sqlalchemy")
        self.connection = sqlite3.connect(":memory:", isolation_level=None, check_same_thread=False)
        engine = sqlalchemy.create_engine(
            "sqlite://", creator=lambda: self.connection, poolclass=sqlalchemy.pool.StaticPool
        )
        self.sdk_view = create(
            system_database_url="sqlite://",
            engine_kwargs={},
            engine=engine,
            schema=None,
            serializer=serializer,
            executor_id="replay",
        )
        self.sdk_view.run_migrations()
        self.sdk_view.get_workflow_status("")  # compiles the statement once for all workers
        self._columns = {row[1] for row in self.connection.execute("PRAGMA table_info(workflow_status)")}
        guards.own_connections.append(self.connection)
        _ALL.append(self)

    def load(self, workflow: dict[str, Any], step_names: dict[int, str]) -> None:
        """Replace the contents with one PENDING workflow. The SDK reads its steps' names for patches."""
        self.connection.set_authorizer(lambda *_: sqlite3.SQLITE_OK)
        self.connection.execute("DELETE FROM operation_outputs")
        self.connection.execute("DELETE FROM workflow_status")
        row = workflow | {"status": "PENDING", "recovery_attempts": 0, "owner_xid": "replay"}
        row = {name: value for name, value in row.items() if name in self._columns and value is not None}
        self.connection.execute(
            f"INSERT INTO workflow_status ({', '.join(row)}) VALUES ({', '.join('?' * len(row))})",
            list(row.values()),
        )
        self.connection.executemany(
            "INSERT INTO operation_outputs (workflow_uuid, function_id, function_name) VALUES (?, ?, ?)",
            [(row["workflow_uuid"], number, name) for number, name in step_names.items()],
        )

    def close_to_body(self) -> None:
        """From now on, stop the replay if the workflow uses a DBOS client, or this database except for
        patches.

        The database holds only one workflow, so other queries would get wrong answers.
        """
        for each in _ALL:
            each.connection.set_authorizer(_only_patches if each is self else _refuse_client)


def _only_patches(action: int, table: str | None, *_: object) -> int:
    if action in _CHANGES or (action == sqlite3.SQLITE_READ and table != "operation_outputs"):
        guards.on_effect("uses the system database")
    return sqlite3.SQLITE_OK


def _refuse_client(*_: object) -> int:
    guards.on_effect("uses a DBOSClient")

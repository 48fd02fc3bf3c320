"""The SQLite driver.

The SDK keeps a rollback journal, where an open read makes the application's commits wait. So
each read opens the file, fetches everything and closes it, which also follows a replaced file.
"""

import os
import sqlite3
import threading
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager

from dbos_tui.db.dialect import Dialect
from dbos_tui.db.schema import Schema
from dbos_tui.db.sql import Row, Sql, Value, quoted, sql
from dbos_tui.model.errors import Cancelled, Duplicate, QueryFailed, SchemaChanged, Unreachable
from dbos_tui.model.target import SqliteTarget

# Under the five seconds for which an application waits before "database is locked".
READ_SECONDS = 3
LOCK_SECONDS = 2

_CATALOG = """
    SELECT m.type, m.name, c.name AS column_name
    FROM sqlite_master m LEFT JOIN pragma_table_info(m.name) c
    WHERE m.type = 'index' OR m.type = 'table' AND m.rootpage > 0 ORDER BY m.name, c.cid LIMIT 50000"""


class SqliteLink:
    dialect = Dialect(is_postgres=False, has_octet_length=sqlite3.sqlite_version_info >= (3, 43))

    def __init__(self, target: SqliteTarget) -> None:
        self._path = target.path
        self._writer: sqlite3.Connection | None = None
        self._interrupted = threading.Event()

    def now(self) -> int:
        return time.time_ns() // 1_000_000

    def read_schema(self) -> Schema:
        tables, indexes = defaultdict(list), set()
        for row in self.run([sql(_CATALOG)])[0]:
            if row["type"] == "index":
                indexes.add(row["name"])
            else:
                tables[row["name"]].append(row["column_name"])
        if "workflow_uuid" not in tables.get("workflow_status", ()):
            raise Unreachable(
                f"{self._path} has no DBOS tables; check that it is the application's system database"
            )
        # The journal is made beside the file, so the folder must be writable too.
        writable = all(os.access(path, os.W_OK) for path in (self._path, self._path.parent))
        return Schema(
            {table: tuple(names) for table, names in tables.items()},
            frozenset(indexes),
            write_obstacle=None if writable else "the database file or its folder is read-only",
        )

    def run(self, statements: Sequence[Sql]) -> list[list[Row]]:
        with self._explained():
            if self._writer:
                return [_rows(self._writer, statement) for statement in statements]
            self._interrupted.clear()
            with closing(self._open("ro")) as connection:
                connection.execute("BEGIN")
                connection.execute("SELECT 1 FROM sqlite_master LIMIT 1")  # waits for the lock
                deadline = time.monotonic() + READ_SECONDS
                connection.set_progress_handler(
                    lambda: self._interrupted.is_set() or time.monotonic() > deadline, 50_000
                )
                return [_rows(connection, statement) for statement in statements]

    @contextmanager
    def writing(self) -> Iterator[None]:
        with self._explained(), closing(self._open("rw")) as connection:
            connection.execute("PRAGMA foreign_keys = ON")
            connection.execute("BEGIN IMMEDIATE")
            self._writer = connection
            try:
                yield
                connection.execute("COMMIT")
            finally:
                self._writer = None

    def interrupt(self) -> None:
        self._interrupted.set()

    def close(self) -> None:
        """Nothing stays open between statements."""

    def _open(self, mode: str) -> sqlite3.Connection:
        if not os.path.isfile(self._path):
            problem = "is a folder, not a database file" if os.path.isdir(self._path) else "does not exist"
            raise Unreachable(f"{self._path} {problem}")
        uri = f"{self._path.as_uri()}?mode={mode}"
        connection = sqlite3.connect(uri, uri=True, timeout=LOCK_SECONDS, isolation_level=None)
        connection.text_factory = lambda stored: stored.decode(errors="replace")
        return connection

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except UnicodeEncodeError:
            raise QueryFailed("SQLite cannot hold text with a lone surrogate in it") from None
        except OverflowError:
            raise QueryFailed("a number is too large for SQLite") from None
        except sqlite3.Error as error:
            code, message = getattr(error, "sqlite_errorname", ""), str(error)
            if code == "SQLITE_INTERRUPT":
                if self._interrupted.is_set():
                    raise Cancelled("the query was cancelled") from None
                raise QueryFailed(
                    f"the query was stopped after {READ_SECONDS}s, so that the application can write"
                ) from None
            if code.startswith(("SQLITE_BUSY", "SQLITE_LOCKED")):
                raise QueryFailed(f"{self._path.name} is locked by another process; try again") from None
            if code.startswith(("SQLITE_NOTADB", "SQLITE_CANTOPEN", "SQLITE_CORRUPT", "SQLITE_READONLY")):
                raise Unreachable(f"cannot use {self._path}: {message}") from None
            if code in ("SQLITE_CONSTRAINT_UNIQUE", "SQLITE_CONSTRAINT_PRIMARYKEY"):
                raise Duplicate(message) from None
            if message.startswith("no such "):
                raise SchemaChanged(message) from None
            raise QueryFailed(message) from None


def _rows(connection: sqlite3.Connection, statement: Sql) -> list[Row]:
    text = "".join(
        part if isinstance(part, str) else "?" if isinstance(part, Value) else quoted(part.name)
        for part in statement.parts
    )
    cursor = connection.execute(text, [part.value for part in statement.parts if isinstance(part, Value)])
    names = [column[0] for column in cursor.description or ()]
    return [dict(zip(names, row, strict=True)) for row in cursor.fetchall()]

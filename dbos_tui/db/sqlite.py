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

from dbos_tui.db.dialect import SqlDialect
from dbos_tui.db.schema import Schema
from dbos_tui.db.sql import BoundValue, Row, Sql, quoted, sql
from dbos_tui.model.errors import Cancelled, Duplicate, QueryFailed, SchemaChanged, Unreachable
from dbos_tui.model.target import SqliteTarget

# Under the five seconds for which an application waits before "database is locked".
READ_SECONDS = 3
LOCK_SECONDS = 2
# SQLite's own wait for a lock cannot be interrupted, and backs off until it misses the gaps between commits.
LOCK_RETRY_SECONDS = 0.002
LOCK_TURN_SECONDS = 0.1
# A process's threads share one read lock on the file, even while a writer waits. Overlapping reads
# would never release it.
_ONE_READER = threading.Lock()

_CATALOG = """
    SELECT m.type, m.name, c.name AS column_name
    FROM sqlite_master m LEFT JOIN pragma_table_info(m.name) c
    WHERE m.type = 'index' OR m.type = 'table' AND m.rootpage > 0 ORDER BY m.name, c.cid LIMIT 50000"""


class SqliteDriver:
    dialect = SqlDialect(is_postgres=False, has_octet_length=sqlite3.sqlite_version_info >= (3, 43))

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
        with self._translating_errors():
            if self._writer:
                return [_rows(self._writer, statement) for statement in statements]
            self._interrupted.clear()
            with self._reader_lock(), closing(self._open("ro", 0)) as connection:
                self._begin_reading(connection)
                return self._read(connection, statements)

    @contextmanager
    def _reader_lock(self) -> Iterator[None]:
        """Hold the lock that lets one thread read at a time. Waiting for it can be interrupted."""
        while not _ONE_READER.acquire(timeout=LOCK_TURN_SECONDS):
            if self._interrupted.is_set():
                raise Cancelled("the query was cancelled")
        try:
            yield
        finally:
            _ONE_READER.release()

    def _begin_reading(self, connection: sqlite3.Connection) -> None:
        deadline = time.monotonic() + LOCK_SECONDS
        connection.execute("BEGIN")
        while not self._interrupted.is_set():
            try:
                connection.execute("SELECT 1 FROM sqlite_master LIMIT 1")
                return
            except sqlite3.OperationalError as error:
                if not error.sqlite_errorname.startswith("SQLITE_BUSY") or time.monotonic() > deadline:
                    raise
            time.sleep(LOCK_RETRY_SECONDS)
        raise Cancelled("the query was cancelled")

    def _read(self, connection: sqlite3.Connection, statements: Sequence[Sql]) -> list[list[Row]]:
        deadline = time.monotonic() + READ_SECONDS
        connection.set_progress_handler(
            lambda: self._interrupted.is_set() or time.monotonic() > deadline, 50_000
        )
        try:
            return [_rows(connection, statement) for statement in statements]
        except sqlite3.OperationalError as error:
            if error.sqlite_errorname != "SQLITE_INTERRUPT":
                raise
        if self._interrupted.is_set():
            raise Cancelled("the query was cancelled")
        if time.monotonic() > deadline:
            raise QueryFailed(
                f"the query was stopped after {READ_SECONDS}s, so that the application can write"
            )
        raise KeyboardInterrupt  # it was raised inside the progress handler, where sqlite3 swallows it

    @contextmanager
    def writing(self) -> Iterator[None]:
        with self._translating_errors(), closing(self._open("rw", LOCK_SECONDS)) as connection:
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
        """Do nothing, since no connection stays open between statements."""

    def _open(self, mode: str, lock_seconds: float) -> sqlite3.Connection:
        if not os.path.isfile(self._path):
            problem = "is a folder, not a database file" if os.path.isdir(self._path) else "does not exist"
            raise Unreachable(f"{self._path} {problem}")
        uri = f"{self._path.as_uri()}?mode={mode}"
        if mode == "ro" and self._is_idle_wal_in_read_only_folder():
            uri += "&immutable=1"
        return add_sql_functions(sqlite3.connect(uri, uri=True, timeout=lock_seconds, isolation_level=None))

    def _is_idle_wal_in_read_only_folder(self) -> bool:
        """Return whether the file is in WAL mode and has no log, in a folder where none can be created.

        Reading such a file needs its log, which exists only while someone has it open.
        """
        path = self._path.resolve()
        if os.access(path.parent, os.W_OK) or os.path.exists(f"{path}-wal"):
            return False
        with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True, timeout=0)) as probe:
            try:
                probe.execute("PRAGMA schema_version")
            except sqlite3.OperationalError as error:
                return error.sqlite_errorname in ("SQLITE_READONLY_DIRECTORY", "SQLITE_CANTOPEN")
        return False

    @contextmanager
    def _translating_errors(self) -> Iterator[None]:
        """Turn SQLite's errors inside the block into errors that name the cause."""
        try:
            yield
        except UnicodeEncodeError:
            raise QueryFailed("SQLite cannot hold text with a lone surrogate in it") from None
        except OverflowError:
            raise QueryFailed("a number is too large for SQLite") from None
        except sqlite3.Error as error:
            code, message = getattr(error, "sqlite_errorname", ""), str(error)
            if code == "SQLITE_READONLY_ROLLBACK":
                raise Unreachable(
                    f"{self._path} was left in the middle of a write; start the application to recover it"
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


def _md5(stored: bytes | None) -> str | None:
    """Return the MD5 of a value, as Postgres's md5() does. It is only used to compare stored values."""
    from hashlib import md5

    return None if stored is None else md5(stored, usedforsecurity=False).hexdigest()


def add_sql_functions(connection: sqlite3.Connection) -> sqlite3.Connection:
    """Register our SQL functions and text decoding on a connection, and return it.

    `cell_size` and `cell_part` use blob I/O, since length() and substr() load a whole value of up to 200
    MB.
    """

    def size(table: str, column: str, row: int) -> int:
        with connection.blobopen(table, column, row, readonly=True) as cell:
            return len(cell)

    def part(table: str, column: str, row: int, start: int, length: int) -> bytes:
        with connection.blobopen(table, column, row, readonly=True) as cell:
            cell.seek(start)
            return cell.read(length)

    connection.create_function("cell_size", 3, size)
    connection.create_function("cell_part", 5, part)
    connection.create_function("md5", 1, _md5, deterministic=True)
    connection.text_factory = lambda stored: stored.decode(errors="replace")
    return connection


def _rows(connection: sqlite3.Connection, statement: Sql) -> list[Row]:
    text = "".join(
        part if isinstance(part, str) else "?" if isinstance(part, BoundValue) else quoted(part.name)
        for part in statement.parts
    )
    cursor = connection.execute(
        text, [part.value for part in statement.parts if isinstance(part, BoundValue)]
    )
    names = [column[0] for column in cursor.description or ()]
    return [dict(zip(names, row, strict=True)) for row in cursor.fetchall()]

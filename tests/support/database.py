"""Real databases of both dialects, behind one small interface."""

import shutil
import sqlite3
import uuid
from contextlib import closing
from urllib.parse import urlsplit

import psycopg
from psycopg.rows import dict_row

from tests.support.waiting import TIMEOUT_SECONDS, file_lock

DIALECTS = ("postgres", "sqlite")


class Database:
    """A Postgres or SQLite test database. It keeps no connection open, so it survives restarts and adds
    no session.
    """

    def __init__(self, maker, dialect, name, schema="dbos"):
        assert dialect in DIALECTS, f"{dialect!r} is not one of {DIALECTS}"
        self.maker = maker
        self.dialect = dialect
        self.name = name
        self.schema = schema
        self.folder = maker.folder / name
        self.folder.mkdir(parents=True, exist_ok=True)
        self.path = self.folder / "system.sqlite"

    def __repr__(self):
        return f"Database({self.url})"

    @property
    def url(self):
        if self.dialect == "sqlite":
            return f"sqlite:///{self.path}"
        return urlsplit(self.maker.server_url)._replace(path=f"/{self.name}").geturl()

    def connect(self):
        """Return a driver connection in autocommit, which the caller closes."""
        if self.dialect == "sqlite":
            connection = sqlite3.connect(
                self.path, timeout=TIMEOUT_SECONDS, isolation_level=None, check_same_thread=False
            )
            connection.row_factory = lambda cursor, row: {
                column[0]: value for column, value in zip(cursor.description, row, strict=True)
            }
            connection.execute("PRAGMA foreign_keys = ON")
            return connection
        connection = psycopg.connect(self.url, autocommit=True, row_factory=dict_row)
        quoted = psycopg.sql.Identifier(self.schema).as_string()
        connection.execute(f"SET search_path = {quoted}, public")
        return connection

    def execute(self, sql, params=()):
        """Run one statement, with bare table names and `?` placeholders. Returns the rows it changed."""
        with closing(self.connect()) as connection:
            return self._run(connection, sql, params).rowcount

    def execute_many(self, sql, param_rows):
        with closing(self.connect()) as connection:
            connection.execute("BEGIN")
            for params in param_rows:
                self._run(connection, sql, params)
            connection.execute("COMMIT")

    def rows(self, sql, params=()):
        with closing(self.connect()) as connection:
            return self._run(connection, sql, params).fetchall()

    def column(self, sql, params=()):
        return [next(iter(row.values())) for row in self.rows(sql, params)]

    def value(self, sql, params=()):
        """Return the first column of the first row, or None."""
        return next(iter(self.column(sql, params)), None)

    def workflow(self, workflow_id):
        """Return the workflow's row of workflow_status, or None."""
        return next(
            iter(self.rows("SELECT * FROM workflow_status WHERE workflow_uuid = ?", [workflow_id])), None
        )

    def status(self, workflow_id):
        return self.value("SELECT status FROM workflow_status WHERE workflow_uuid = ?", [workflow_id])

    def steps(self, workflow_id):
        return self.rows(
            "SELECT * FROM operation_outputs WHERE workflow_uuid = ? ORDER BY function_id", [workflow_id]
        )

    def tables(self):
        if self.dialect == "sqlite":
            return self.column("SELECT name FROM sqlite_master WHERE type = 'table' ORDER BY 1")
        return self.column("SELECT tablename FROM pg_tables WHERE schemaname = ? ORDER BY 1", [self.schema])

    def copy(self):
        """Return an independent copy, including the recorded side effects. Nothing may be connected to
        this database.
        """
        return self.maker.copy(self)

    def on(self, server_url):
        """Return the same database at another server URL, such as a standby, a pooler or another role."""
        return Database(Databases(server_url, self.maker.folder), self.dialect, self.name, self.schema)

    def _run(self, connection, sql, params):
        if self.dialect == "sqlite":
            return connection.execute(sql, tuple(params))
        if params:
            return connection.execute(sql.replace("%", "%%").replace("?", "%s"), tuple(params))
        return connection.execute(sql)


class Databases:
    """Makes databases, and drops them again. Makers with one `folder` and `prefix` share their templates.

    `server` is a Postgres URL, or a function that gives one when it is first needed.
    """

    def __init__(self, server, folder, prefix="test"):
        self._server = server
        self.folder = folder
        self.prefix = prefix
        self._made = []

    @property
    def server_url(self):
        return self._server() if callable(self._server) else self._server

    def blank(self, dialect, schema="dbos"):
        """Return a new database with no tables."""
        database = self._create(Database(self, dialect, self._new_name(), schema))
        self._made.append(database)
        return database

    def copy(self, source):
        database = Database(self, source.dialect, self._new_name(), source.schema)
        shutil.copytree(source.folder, database.folder, dirs_exist_ok=True)
        if source.dialect == "postgres":
            self._administer(f'CREATE DATABASE "{database.name}" TEMPLATE "{source.name}"')
        self._made.append(database)
        return database

    def cached(self, key, dialect, build):
        """Return a copy of the database that `build()` makes. `build` is called once in a run for each
        key.
        """
        template = Database(
            self, dialect, f"{self.prefix}_{key}_{dialect}".replace(".", "_").replace("-", "_")
        )
        ready = self.folder / f"{template.name}.ready"
        with file_lock(self.folder / f"{template.name}.lock"):
            if not ready.exists():
                built = build()
                shutil.copytree(built.folder, template.folder, dirs_exist_ok=True)
                if dialect == "postgres":
                    self._administer(f'ALTER DATABASE "{built.name}" RENAME TO "{template.name}"')
                ready.touch()
        return self.copy(template)

    def drop_all(self):
        """Drop what this maker handed out. Templates stay."""
        while self._made:
            database = self._made.pop()
            if database.dialect == "postgres":
                self._administer(f'DROP DATABASE IF EXISTS "{database.name}" WITH (FORCE)')
            shutil.rmtree(database.folder, ignore_errors=True)

    def _create(self, database):
        if database.dialect == "postgres":
            self._administer(f'CREATE DATABASE "{database.name}"')
        else:
            database.path.touch()
        return database

    def _new_name(self):
        return f"{self.prefix}_{uuid.uuid4().hex[:8]}"

    def _administer(self, sql):
        with psycopg.connect(self.server_url, autocommit=True) as connection:
            connection.execute(sql)

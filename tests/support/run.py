"""The Postgres server and the folder of template databases that one test run's processes share."""

import os
import shutil
import tempfile
import uuid
from contextlib import ExitStack
from pathlib import Path

import psycopg

from tests.support.database import Databases
from tests.support.postgres import PostgresServer


class Run:
    """A context manager for a test run's shared resources. xdist workers join with
    `Run(**run.invitation())`.
    """

    def __init__(self, folder=None, prefix=None, url=None):
        self._cleanup = ExitStack()
        self._url = url
        self.prefix = prefix or f"t{uuid.uuid4().hex[:6]}"
        self.folder = Path(folder or tempfile.mkdtemp(prefix="dbos-tui-test-"))
        if not folder:
            self._cleanup.callback(shutil.rmtree, self.folder, ignore_errors=True)

    def postgres_url(self):
        if not self._url:
            if given := os.environ.get("DBOS_TUI_TEST_POSTGRES"):
                self._url = given
                self._cleanup.callback(self._drop_databases)
            else:
                self._url = self._cleanup.enter_context(PostgresServer()).url
        return self._url

    def databases(self):
        return Databases(self.postgres_url, self.folder, self.prefix)

    def invitation(self):
        """Return the arguments with which another process joins this run."""
        return {"folder": str(self.folder), "prefix": self.prefix, "url": self.postgres_url()}

    def close(self):
        self._cleanup.close()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def _drop_databases(self):
        with psycopg.connect(self._url, autocommit=True) as connection:
            ours = "SELECT datname FROM pg_database WHERE starts_with(datname, %s)"
            for (name,) in connection.execute(ours, [f"{self.prefix}_"]).fetchall():
                connection.execute(f'DROP DATABASE "{name}" WITH (FORCE)')

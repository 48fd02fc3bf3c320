"""The server, loaded databases and buffer counters that all benchmark sections share."""

import copy
import os
import platform
import sys
import uuid
from contextlib import ExitStack, contextmanager
from functools import cached_property
from urllib.parse import urlsplit

from benchmarks.load import grow, loaded
from benchmarks.relay import counted, relaying, round_trips
from benchmarks.report import say
from tests.support.churn import churn
from tests.support.database import Database
from tests.support.run import Run


class Bench:
    """A context manager that provides the benchmark's databases, loading each when it is first used."""

    def __init__(self, large_url=None, small_url=None, huge_url=None):
        self._large_url, self._small_url, self._huge_url = large_url, small_url, huge_url
        self._cleanup = ExitStack()

    def __enter__(self):
        if given := self._large_url or self._small_url:
            os.environ["DBOS_TUI_TEST_POSTGRES"] = urlsplit(given)._replace(path="/postgres").geturl()
        with ExitStack() as cleanup:
            self._run = cleanup.enter_context(Run())
            self._isolate()
            self.databases = self._run.databases()
            self._admin = cleanup.enter_context(self.databases.blank("postgres").connect())
            self._admin.execute("CREATE EXTENSION pg_stat_statements SCHEMA public")
            self.role = self._new_role(cleanup)
            self._port = cleanup.enter_context(relaying(self.databases.server_url))
            self._cleanup = cleanup.pop_all()
        return self

    def __exit__(self, *_):
        self._cleanup.close()

    def _new_role(self, cleanup):
        """Create a login role for a measured program and return its name, so that its statements are
        counted alone.
        """
        role = f"{self._run.prefix}_{uuid.uuid4().hex[:6]}"
        self._admin.execute(
            f"CREATE ROLE {role} LOGIN PASSWORD '{role}' IN ROLE pg_read_all_data, pg_write_all_data"
        )
        cleanup.callback(self._admin.execute, f"DROP ROLE {role}")
        return role

    def with_own_role(self):
        """Return a copy of this bench with its own role, for measuring two programs at once."""
        other = copy.copy(self)
        other.role = self._new_role(self._cleanup)
        return other

    def _isolate(self):
        """Set up the environment to ignore the user's settings, and to let every program cache bytecode."""
        for name in ("NO_COLOR", "PYTHONDONTWRITEBYTECODE", "COLUMNS", "LINES"):
            os.environ.pop(name, None)
        for name in ("XDG_CONFIG_HOME", "XDG_STATE_HOME"):
            os.environ[name] = str(self._run.folder / name)
        os.environ.update(TZ="UTC", TERM="xterm-256color", COLORTERM="truecolor")
        sys.setswitchinterval(0.0005)  # the thread that dates a terminal's output must not wait for us

    @cached_property
    def vacuumed(self):
        """Return the database of 1,000,000 workflows, freshly vacuumed."""
        return self._given(self._large_url) or loaded(self.databases, "large")

    @cached_property
    def large(self):
        """Return the database of 1,000,000 workflows with recent dead rows. Most figures use this one."""
        database = self.databases.copy(self.vacuumed)
        say("churning")
        with database.connect() as connection:
            churn(connection)
        return database

    @cached_property
    def small(self):
        return self._given(self._small_url) or loaded(self.databases, "small")

    @contextmanager
    def huge(self):
        if self._huge_url:
            yield self._given(self._huge_url)
        else:
            with self.copy_of(self.vacuumed) as database:
                grow(database)
                yield database

    def _given(self, url):
        return url and Database(self.databases, "postgres", urlsplit(url).path[1:])

    @contextmanager
    def copy_of(self, database):
        """Yield a temporary copy of a database, for a section that writes."""
        maker = self._run.databases()
        try:
            made = maker.copy(database)
            made.execute("ANALYZE workflow_status")  # the count of dead rows is not copied
            yield made
        finally:
            maker.drop_all()

    def measured(self, database):
        """Return the database with a URL that logs in as the measured role, through the counting proxy."""
        if database.dialect == "sqlite":
            return database
        server = urlsplit(database.url)
        return database.on(server._replace(netloc=f"{self.role}:{self.role}@127.0.0.1:{self._port}").geturl())

    def relayed(self, database):
        """Return the database with its own login, through the counting proxy, for a peer that needs it."""
        server = urlsplit(database.url)
        login = server.netloc.rpartition("@")[0]
        return database.on(server._replace(netloc=f"{login}@127.0.0.1:{self._port}").geturl())

    def forget_statements(self):
        """Drop the entries of this run, and of what no longer exists, before pg_stat_statements fills up."""
        self._admin.execute(
            """SELECT pg_stat_statements_reset(userid, dbid, 0)
               FROM (SELECT DISTINCT userid, dbid FROM pg_stat_statements(FALSE)) s
               LEFT JOIN pg_roles r ON r.oid = userid LEFT JOIN pg_database d ON d.oid = dbid
               WHERE COALESCE(starts_with(rolname, %(own)s) OR starts_with(datname, %(own)s), TRUE)""",
            {"own": self._run.prefix},
        )

    def meter(self, database):
        return Meter(self._admin, self.role, database.name)

    def connections(self, database):
        return self._admin.execute(
            "SELECT application_name, state FROM pg_stat_activity WHERE usename = %s AND datname = %s",
            [self.role, database.name],
        ).fetchall()

    def describe(self):
        version = self._admin.execute("SHOW server_version").fetchone()["server_version"].split()[0]
        cores = len(os.sched_getaffinity(0))
        return f"{cores} {platform.machine()} cores, Python {platform.python_version()}, Postgres {version}."


class Meter:
    """Counts one role's buffers and statements in one database from now on, using pg_stat_statements."""

    def __init__(self, admin, role, database):
        self._admin = admin
        self._ids = admin.execute(
            "SELECT r.oid AS role, d.oid AS db FROM pg_roles r, pg_database d"
            " WHERE rolname = %s AND datname = %s",
            [role, database],
        ).fetchone()
        admin.execute("SELECT pg_stat_statements_reset(%(role)s, %(db)s, 0)", self._ids)
        self._evictions, self._round_trips = self._count_evictions(), round_trips()

    def _count_evictions(self):
        return self._admin.execute("SELECT dealloc FROM pg_stat_statements_info").fetchone()["dealloc"]

    def buffers(self):
        return self._sum("shared_blks_hit + shared_blks_read", "")

    def calls(self, pattern=""):
        """Return how many statements were run whose text holds a match of this regular expression."""
        return self._sum("calls", pattern)

    def top_statements(self):
        """Return a text listing of the eight statements that used the most buffers."""
        found = self._admin.execute(
            "SELECT shared_blks_hit + shared_blks_read AS buffers, calls, query FROM pg_stat_statements"
            " WHERE userid = %(role)s AND dbid = %(db)s ORDER BY 1 DESC LIMIT 8",
            self._ids,
        )
        return "\n".join(
            f"{row['buffers']:8,} buffers, {row['calls']:3} calls: …{' '.join(row['query'].split())[-100:]}"
            for row in found
        )

    def _sum(self, what, pattern):
        found = self._admin.execute(
            f"SELECT COALESCE(sum({what}), 0) AS total FROM pg_stat_statements"
            " WHERE userid = %(role)s AND dbid = %(db)s AND query ~ %(pattern)s",
            {**self._ids, "pattern": pattern},
        )
        assert self._count_evictions() == self._evictions, (
            "pg_stat_statements is full and has dropped entries, so the count may be too low;"
            " use a server of the benchmark's own"
        )
        return counted(int(found.fetchone()["total"]), round_trips() - self._round_trips)

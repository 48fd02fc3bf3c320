"""The Postgres driver.

Statements travel as one simple query from BEGIN to COMMIT, with values quoted by libpq. That
is one round trip, is never idle in a transaction, prepares nothing that could get a generic
plan, and leaves no setting on a pooled connection.
"""

import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from functools import partial
from typing import Any

import psycopg
import psycopg.abc
from psycopg.adapt import Transformer
from psycopg.pq import TransactionStatus
from psycopg.types.string import TextLoader

from dbos_tui.db.dialect import SqlDialect
from dbos_tui.db.postgres import catalog
from dbos_tui.db.postgres.errors import connect_failure, statement_failure
from dbos_tui.db.postgres.libpq_settings import locate_system_certificates
from dbos_tui.db.postgres.other_databases import describe_where_tables_are
from dbos_tui.db.postgres.wire import exchange
from dbos_tui.db.schema import Schema
from dbos_tui.db.sql import BoundValue, Name, Row, Sql, SqliteHint, TableName, quoted
from dbos_tui.model.errors import CommitUnknown, QueryFailed, Unreachable
from dbos_tui.model.target import PostgresTarget

CONNECT_SECONDS = 5
STATEMENT_SECONDS = 10
LOCK_SECONDS = 1
# The server gives up first; silence for this much longer means that the network is gone.
SILENCE_MARGIN_SECONDS = 3
CANCEL_SECONDS = 0.4
# The TUI keeps trying a database without DBOS tables, and must not open all the others each time.
SEARCH_AGAIN_SECONDS = 60

_ANSWERED = (TransactionStatus.IDLE, TransactionStatus.INTRANS, TransactionStatus.INERROR)
_CLOCK = "SELECT CAST(extract(epoch FROM clock_timestamp()) * 1000 AS bigint) AS now"
# The server holds back its answers until they fill 8 kB. Between statements, this fills that once a batch
# has taken a second, so that several slow statements are not mistaken for a silent network.
_HEARTBEAT = "SELECT repeat(' ', 8192) WHERE clock_timestamp() > statement_timestamp() + interval '1 second'"


# JIT and parallel workers only add cost to statements this small. With the default
# random_page_cost, the planner can prefer an index in table order that reads 35 times as many pages.
_PLANNER = (
    "; SET LOCAL jit = off; SET LOCAL max_parallel_workers_per_gather = 0; SET LOCAL random_page_cost = 1.1"
)


def _begin(mode: str, *, is_cockroach: bool) -> str:
    return (
        f"BEGIN {mode}; SET LOCAL statement_timeout = {round(STATEMENT_SECONDS * 1000)};"
        f" SET LOCAL lock_timeout = {LOCK_SECONDS * 1000};"
        f" SET LOCAL idle_in_transaction_session_timeout = 10000{'' if is_cockroach else _PLANNER}"
    )


class PostgresDriver:
    dialect = SqlDialect(is_postgres=True)

    def __init__(self, target: PostgresTarget, purpose: str) -> None:
        self._target = target
        self._purpose = purpose
        self._connection: psycopg.Connection[Any] | None = None
        self._clock_offset = time.time() - time.monotonic()
        self._reading = False
        self._writing = False
        self._search_result, self._search_again_at = "", 0.0

    def now(self) -> int:
        return round((time.monotonic() + self._clock_offset) * 1000)

    def read_schema(self) -> Schema:
        self._connect()  # which may find that it is CockroachDB
        return catalog.read_schema(self.run, self._target, self._where_else)

    def _where_else(self) -> str:
        """Return the end of a sentence that says where this server has DBOS tables, cached for a while."""
        if not self._search_result or time.monotonic() >= self._search_again_at:
            self._search_result = describe_where_tables_are(self._target, self.run, self._run_in_database)
            self._search_again_at = time.monotonic() + SEARCH_AGAIN_SECONDS
        return self._search_result

    def _run_in_database(self, database: str, statement: Sql) -> list[Row]:
        """Return the rows of a statement in another database of this server, under the same login."""
        other = replace(self._target, options={**self._target.options, "dbname": database})
        with closing(PostgresDriver(other, self._purpose)) as driver:
            return driver.run([statement])[0]

    def run(self, statements: Sequence[Sql]) -> list[list[Row]]:
        if self._writing:
            return self._send("; ".join(self._render(statements)))
        was_open = self._connection is not None
        began = time.monotonic()
        try:
            return self._read(statements)
        except Unreachable:
            # A connection that died while idle fails at once, and a fresh one may well work.
            if not was_open or time.monotonic() - began > 1:
                raise
            return self._read(statements)

    def _read(self, statements: Sequence[Sql]) -> list[list[Row]]:
        self._connect()
        begin = _begin("ISOLATION LEVEL REPEATABLE READ READ ONLY", is_cockroach=self._target.is_cockroach)
        body = f"; {_HEARTBEAT}; ".join(self._render(statements))
        own = slice(begin.count(";") + 1, None, 2)  # without the settings and the heartbeats
        self._reading = True
        try:
            *results, clock, _ = self._send(f"{begin}; {body}; {_CLOCK}; COMMIT")
        except QueryFailed as error:
            # A syntax error anywhere stops even the BEGIN.
            error.rows_before = error.rows_before[own] if error.rows_before else None
            raise
        finally:
            self._reading = False
            self._end_transaction()
        self._clock_offset = clock[0]["now"] / 1000 - time.monotonic()
        return results[own]

    @contextmanager
    def writing(self) -> Iterator[None]:
        self._connect()
        try:
            self._send(_begin("ISOLATION LEVEL READ COMMITTED", is_cockroach=self._target.is_cockroach))
            self._writing = True
            yield
            try:
                self._send("COMMIT")
            except Unreachable as error:
                raise CommitUnknown(f"{error}, during a commit") from None
        finally:
            self._writing = False
            self._end_transaction()

    def interrupt(self) -> None:
        connection = self._connection
        if connection and self._reading:
            _cancel(connection)

    def close(self) -> None:
        connection, self._connection = self._connection, None
        if connection:
            connection.close()

    def _connect(self) -> None:
        if self._connection:
            return
        options: dict[str, Any] = {
            "connect_timeout": CONNECT_SECONDS,
            **self._target.settings,
            **self._target.options,
            "application_name": f"dbos-tui {self._purpose}",
            "client_encoding": "UTF8",
        }
        if options.get("sslrootcert") == "system":
            locate_system_certificates()
        if self._target.password_command:
            from dbos_tui.db.postgres.password_command import password_from

            options["password"] = password_from(self._target.password_command)
        try:
            self._connection = psycopg.connect(autocommit=True, prepare_threshold=None, **options)
        except (psycopg.Error, UnicodeError) as error:
            raise connect_failure(error, self._target) from None
        if self._connection.info.parameter_status("crdb_version"):  # Go and Java use postgresql:// for it
            self._target = replace(self._target, is_cockroach=True)
        for json_type in ("json", "jsonb"):  # as text, like SQLite's, so that it moves unchanged
            self._connection.adapters.register_loader(json_type, TextLoader)

    def _render(self, statements: Sequence[Sql]) -> list[str]:
        # One transformer for all the values: making one for each slows a bulk action.
        render_part = partial(self._render_part, Transformer(self._connection))
        try:
            return ["".join(map(render_part, statement.parts)) for statement in statements]
        except (psycopg.DataError, UnicodeError):
            raise QueryFailed("Postgres cannot hold text with a NUL or a lone surrogate in it") from None

    def _render_part(self, values: psycopg.abc.Transformer, part: str | TableName | Name | BoundValue) -> str:
        if isinstance(part, str):
            return "" if isinstance(part, SqliteHint) else part
        if isinstance(part, TableName):
            return f"{quoted(self._target.schema)}.{quoted(part.name)}"
        if isinstance(part, Name):
            return quoted(part.name)
        return str(values.as_literal(part.value), values.encoding)

    def _send(self, text: str) -> list[list[Row]]:
        connection = self._connection
        if connection is None:
            raise Unreachable(f"lost the connection to {self._target.label}")
        # Storing a huge value, as an import may, takes about a second for each few megabytes.
        timeout_seconds = STATEMENT_SECONDS + SILENCE_MARGIN_SECONDS + len(text) // 1_000_000
        results: list[list[Row]] = []
        try:
            exchange(connection, text, timeout_seconds, results)
            return results
        except psycopg.Error as error:
            lost = connection.info.transaction_status not in _ANSWERED
            failure = statement_failure(error, self._target, lost=lost)
            if isinstance(failure, QueryFailed):
                failure.rows_before = results
            raise failure from None
        finally:
            # After Ctrl+C or silence the statement may still be running, and its answer is of no use.
            state = connection.info.transaction_status
            if state not in _ANSWERED:
                if state is TransactionStatus.ACTIVE and text != "COMMIT":
                    _cancel(connection)
                self.close()

    def _end_transaction(self) -> None:
        connection = self._connection
        if connection and connection.info.transaction_status != TransactionStatus.IDLE:
            try:
                self._send("ROLLBACK")
            except (Unreachable, QueryFailed):
                self.close()


def _cancel(connection: psycopg.Connection[Any]) -> None:
    with suppress(psycopg.Error):
        connection.cancel_safe(timeout=CANCEL_SECONDS)

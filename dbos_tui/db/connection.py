"""The connection that every query takes."""

import logging
import math
import re
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any, Generic, TypeVar, overload

from dbos_tui.db.batches import SendBatches, send_merged
from dbos_tui.db.driver import Driver
from dbos_tui.db.schema import Schema
from dbos_tui.db.sql import BoundValue, Row, Sql
from dbos_tui.model.errors import Cancelled, InspectorError, SchemaChanged, Unreachable

T = TypeVar("T")
U = TypeVar("U")
V = TypeVar("V")
W = TypeVar("W")

SCHEMA_MAX_AGE_SECONDS = 10.0
IDS_PER_STATEMENT = 200
FUNCTIONS_AT_ONCE = 500

_LOG = logging.getLogger(__name__)


class Connection:
    """A driver with its cached schema, the database's clock and an optional time limit."""

    def __init__(self, driver: Driver, clock: Callable[[], int] | None = None) -> None:
        self.driver = driver
        self.dialect = driver.dialect
        self._clock = clock or driver.now
        self._schema: Schema | None = None
        self._schema_read_at = 0.0
        self._time_limit = self._deadline = math.inf
        self._send: SendBatches = partial(send_merged, self._run_now)

    @property
    def schema(self) -> Schema:
        """Return the database's schema, reading the catalog if none is cached."""
        if self._schema is None:
            began = time.monotonic()
            self._schema, self._schema_read_at = self.driver.read_schema(), time.monotonic()
            _LOG.debug("%.1f ms, the catalog", (self._schema_read_at - began) * 1000)
        return self._schema

    def expire_schema(self, max_age: float = SCHEMA_MAX_AGE_SECONDS) -> None:
        """Drop the cached schema if it is older than `max_age` seconds.

        Call this between jobs, so that a migration is noticed but no job sees two schemas.
        """
        if time.monotonic() - self._schema_read_at >= max_age:
            self._schema = None

    def limit_time(self, seconds: float) -> None:
        """Make statements that are sent more than `seconds` from now raise Cancelled."""
        self._time_limit, self._deadline = seconds, time.monotonic() + seconds

    def now(self) -> int:
        """Return the database's time, in milliseconds since the epoch."""
        _ = self.schema  # connecting sets the clock
        return self._clock()

    def rows(self, statement: Sql) -> list[Row]:
        """Run one statement and return its rows."""
        return self.run([statement])[0]

    def query(self, template: str, /, **fields: object) -> list[Row]:
        """Fill in a template as `Schema.sql` does, run it and return its rows."""
        return self.rows(self.schema.sql(template, **fields))

    def query_ids(self, template: str, ids: Sequence[str], /, **fields: object) -> list[Row]:
        """Return the rows of a template for any number of IDs. `{in_ids}` is their `IN` clause."""

        def select(batch: Sequence[str]) -> Sql:
            return self.schema.sql(template, in_ids=self.dialect.in_ids(batch), **fields)

        return [row for rows in self.run_for_ids(ids, select) for row in rows]

    def run_for_ids(
        self, ids: Sequence[str], statement: Callable[[Sequence[str]], Sql], size: int = IDS_PER_STATEMENT
    ) -> list[list[Row]]:
        """Run a statement for each batch of `size` IDs, in one round trip, and return the rows of each."""
        statements = [statement(batch) for batch in in_batches(ids, size)]
        if self.dialect.is_postgres:
            return self.run(statements)
        return [self.rows(each) for each in statements]  # between them, the application can write to the file

    def run(self, statements: Sequence[Sql]) -> list[list[Row]]:
        """Run statements in one round trip and return the rows of each."""
        if not statements:
            return self._run_now(statements)
        (result,) = self._send([statements])
        if isinstance(result, InspectorError):
            raise result
        return result

    @overload
    def together(self, a: Callable[[], T], b: Callable[[], U], /) -> tuple[T, U]: ...
    @overload
    def together(self, a: Callable[[], T], b: Callable[[], U], c: Callable[[], V], /) -> tuple[T, U, V]: ...
    @overload
    def together(
        self, a: Callable[[], T], b: Callable[[], U], c: Callable[[], V], d: Callable[[], W], /
    ) -> tuple[T, U, V, W]: ...
    @overload
    def together(self, *functions: Callable[[], Any]) -> tuple[Any, ...]: ...
    def together(self, *functions: Callable[[], Any]) -> tuple[Any, ...]:
        """Call independent functions and return their results, in the round trips that the longest needs.

        A failed statement raises in the function that sent it. If a function raises, the earlier ones
        finish and the later ones are stopped. Calls may nest. On SQLite the functions run one after another.
        """
        if len(functions) < 2 or not self.dialect.is_postgres:
            return tuple(function() for function in functions)
        from dbos_tui.db.interleaving import interleave, wait_for_turn

        _ = self.schema  # now, or the first to ask would read it while the others' statements wait
        outer, self._send = self._send, wait_for_turn
        try:
            return tuple(interleave(functions, outer))
        finally:
            self._send = outer

    def each(
        self, function: Callable[[T], U], items: Iterable[T], at_once: int = FUNCTIONS_AT_ONCE
    ) -> list[U]:
        """Return `function(item)` for each item. `at_once` of them share round trips, as in `together`."""
        return [
            result
            for some in in_batches(list(items), at_once)
            for result in self.together(*(partial(function, item) for item in some))
        ]

    def once(self, function: Callable[[], T]) -> Callable[[], T]:
        """Return a cached form of the function, for a read that several functions of `together` need."""
        return _SharedRead(function, wait=lambda: self._send([]))

    def _run_now(self, statements: Sequence[Sql]) -> list[list[Row]]:
        if time.monotonic() > self._deadline:
            raise Cancelled(f"stopped after {self._time_limit:g} s; a narrower filter is quicker")
        run = self._run_and_log if _LOG.isEnabledFor(logging.DEBUG) else self.driver.run
        try:
            return run(statements) if statements else []
        except (SchemaChanged, Unreachable):
            self._schema = None
            raise

    def _run_and_log(self, statements: Sequence[Sql]) -> list[list[Row]]:
        began, outcome = time.monotonic(), "interrupted"
        try:
            found = self.driver.run(statements)
            outcome = f"rows {' + '.join(str(len(rows)) for rows in found)}"
            return found
        except Exception as error:
            outcome = type(error).__name__  # the server's message can quote a value
            raise
        finally:
            took = (time.monotonic() - began) * 1000
            _LOG.debug("%.1f ms, %s: %s", took, outcome, "; ".join(map(_without_values, statements)))

    def batch(self, **statements: Sql | None) -> dict[str, list[Row]]:
        """Run named statements in one round trip and return their rows by name. None gives no rows."""
        real = {key: statement for key, statement in statements.items() if statement is not None}
        found = dict(zip(real, self.run(list(real.values())), strict=True))
        return {key: found.get(key, []) for key in statements}


class _SharedRead(Generic[T]):
    """A function that is called once. Callers that come while it waits for the database wait with it."""

    def __init__(self, function: Callable[[], T], wait: Callable[[], object]) -> None:
        self._function, self._wait = function, wait
        self._is_running = False
        self._outcome: tuple[T] | InspectorError | None = None

    def __call__(self) -> T:
        while self._is_running:
            self._wait()
        if self._outcome is None:
            self._is_running = True
            try:
                self._outcome = (self._function(),)
            except InspectorError as error:
                self._outcome = error
            finally:
                self._is_running = False
        if isinstance(self._outcome, InspectorError):
            raise self._outcome
        return self._outcome[0]


def _without_values(statement: Sql) -> str:
    """Return a statement's text for the log, with `?` in place of each value."""
    parts = (
        p if isinstance(p, str) else "?" if isinstance(p, BoundValue) else p.name for p in statement.parts
    )
    return re.sub(r"\?(, \?){3,}", "?, …", " ".join("".join(parts).split()))


def in_batches(items: Sequence[T], size: int = IDS_PER_STATEMENT) -> Iterator[Sequence[T]]:
    """Yield consecutive slices of at most `size` items."""
    return (items[start : start + size] for start in range(0, len(items), size))

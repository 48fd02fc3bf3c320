"""Independent functions share round trips, and behave as if they had run one after another."""

import threading
from functools import partial

import pytest

from dbos_tui.db.postgres import driver
from dbos_tui.db.sql import sql
from dbos_tui.model.errors import Cancelled, NotFound, QueryFailed, Unreachable
from tests.support import PYTHON, wait_for
from tests.support.reading import inspect
from tests.support.round_trips import counting


@pytest.fixture(scope="module")
def postgres(empty):
    return empty(PYTHON, "postgres")


def count_up(db, start, times):
    for _ in range(times):
        start = db.query("SELECT {n} + 1 AS n", n=start)[0]["n"]
    return start


def outcome(db, *statements):
    try:
        return [rows[0]["n"] for rows in db.run(statements)]
    except QueryFailed as error:
        return str(error)


def test_nested_functions_take_the_round_trips_of_the_longest(postgres):
    with counting(postgres) as (inspector, proxy):
        db = inspector.db
        found = db.together(
            lambda: count_up(db, 10, 1),
            lambda: (db.each(lambda n: count_up(db, n, 2), [20, 30]), count_up(db, 40, 1)),
            lambda: "no query",
            lambda: count_up(db, 50, 3),
        )
        assert (found, proxy.round_trips) == ((11, ([22, 32], 41), "no query", 53), 3)
        assert count_up(db, 0, 1) == 1


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (sql("SELECT 1 / 0 AS n"), "division by zero"),
        (sql("SELECT n FROM @absent"), "does not exist"),
        (sql("SELEC"), "syntax error"),
        (sql("SELECT {text} AS n", text="\0"), "NUL"),
        (sql("SELECT pg_sleep(5) AS n"), "statement timeout"),
    ],
)
def test_a_failed_statement_fails_only_the_function_that_sent_it(postgres, monkeypatch, bad, message):
    monkeypatch.setattr(driver, "STATEMENT_SECONDS", 0.3)
    one, two = sql("SELECT 1 AS n"), sql("SELECT 2 AS n")
    with inspect(postgres) as inspector:
        batches = [(one, two), (bad,), (two,), (one, bad, two), (one,), (two, bad)]
        found = inspector.db.each(lambda batch: outcome(inspector.db, *batch), batches)
    assert found[::2] == [[1, 2], [2], [1]]
    assert all(message in each for each in found[1::2])


def test_the_earliest_error_is_raised_and_later_functions_are_unwound(empty_db):
    ended = []

    def work(name, times, error=None):
        try:
            count_up(db, 0, times)
            if error:
                raise error
            ended.append(name)
        finally:
            open_blocks.discard(name)

    with inspect(empty_db) as inspector:
        db, open_blocks = inspector.db, {"a", "b"} | ({"c", "d"} if empty_db.dialect == "postgres" else set())
        with pytest.raises(NotFound, match="first"):
            db.together(
                partial(work, "a", 4),
                partial(work, "b", 3, NotFound("first")),
                partial(work, "c", 1, NotFound("second")),
                partial(work, "d", 2),
            )
        assert (ended, open_blocks, count_up(db, 0, 1)) == (["a"], set(), 1)


def test_a_shared_read_is_made_once(postgres):
    with counting(postgres) as (inspector, proxy):
        db, calls = inspector.db, []
        shared = db.once(lambda: calls.append(1) or count_up(db, 0, 2))
        assert db.each(lambda n: count_up(db, shared() + n, 1), [10, 20]) == [13, 23]
        assert (calls, proxy.round_trips) == ([1], 3)


def test_interrupting_stops_every_function(postgres):
    sleeping = "SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep' AND datname = ?"
    with inspect(postgres) as inspector:
        db = inspector.db
        stopper = threading.Thread(
            target=lambda: (
                wait_for(lambda: postgres.value(sleeping, [postgres.name])) and inspector.interrupt()
            )
        )
        stopper.start()
        with pytest.raises(Cancelled):
            db.each(lambda _: outcome(db, sql("SELECT pg_sleep(8) AS n")), range(3))
        stopper.join()
        assert count_up(db, 0, 1) == 1


def test_several_slow_statements_are_not_a_silent_network(postgres, monkeypatch):
    monkeypatch.setattr(driver, "STATEMENT_SECONDS", 1)
    monkeypatch.setattr(driver, "SILENCE_MARGIN_SECONDS", 1)
    with counting(postgres) as (inspector, proxy):
        db = inspector.db
        assert db.each(lambda n: outcome(db, sql("SELECT {n} AS n, pg_sleep(0.6)", n=n)), range(4)) == [
            [0],
            [1],
            [2],
            [3],
        ]
        proxy.close()
        with pytest.raises(Unreachable):
            db.each(lambda n: count_up(db, n, 1), range(2))

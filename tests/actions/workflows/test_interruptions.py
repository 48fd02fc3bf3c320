"""A bulk retry that is stopped, killed, cut off, raced or locked out retries each workflow once."""

import os
import signal
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from types import SimpleNamespace

import pytest

from dbos_tui.actions.workflows import checked_batches
from dbos_tui.db import sqlite
from dbos_tui.reads.action_log import read_log
from tests.support import PYTHON, wait_for
from tests.support.failures import fork_counts, multiply
from tests.support.operator import Operator
from tests.support.proxy import Proxy

RETRY_ALL = "workflow retry --filter id:bulk-*"


@pytest.fixture
def postgres(seeded):
    return seeded(PYTHON, "postgres")


@pytest.fixture
def small_batches(monkeypatch):
    monkeypatch.setattr(checked_batches, "BATCH_ROWS", 2)


def outcomes(results):
    return Counter(result.outcome for result in results)


def on_forking(database, original, statement, *, at_commit=False):
    """Has Postgres run a statement when that workflow's fork is inserted, or committed."""
    database.execute(
        "CREATE FUNCTION hitch() RETURNS trigger LANGUAGE plpgsql SET lock_timeout = 0"
        f" AS $$ BEGIN PERFORM {statement}; RETURN NULL; END $$;"
        " CREATE CONSTRAINT TRIGGER hitch AFTER INSERT ON workflow_status"
        f" {'INITIALLY DEFERRED' if at_commit else ''} FOR EACH ROW"
        f" WHEN (NEW.forked_from = '{original}') EXECUTE FUNCTION hitch()"
    )


@contextmanager
def held_at(database, original, *, at_commit=False):
    """That workflow's fork waits until the block ends. Gives a function that waits until it does."""
    on_forking(database, original, "pg_advisory_xact_lock(1)", at_commit=at_commit)
    waiting = "SELECT 1 FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'advisory'"
    with closing(database.connect()) as holder:
        holder.execute("SELECT pg_advisory_lock(1)")
        yield lambda: wait_for(lambda: database.value(waiting))


def command(database):
    words = [sys.executable, "-m", "dbos_tui", "--db", database.url, *RETRY_ALL.split(), "--yes"]
    return subprocess.Popen(words, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)


def finishes_exactly(database, ids):
    """Some were retried and some not, each whole, and one more run takes the rest."""
    assert 0 < len(fork_counts(database)) < len(ids)
    Operator(database).does(RETRY_ALL)
    assert fork_counts(database) == dict.fromkeys(ids, 1)
    kept = database.column(
        "SELECT count(*) FROM operation_outputs JOIN workflow_status USING (workflow_uuid)"
        " WHERE forked_from LIKE 'bulk-%' GROUP BY workflow_uuid"
    )
    assert kept == [2] * len(ids)


def test_an_action_killed_in_mid_write_leaves_postgres_consistent(postgres):
    ids = multiply(postgres, "order-3", checked_batches.BATCH_ROWS + 10)
    with held_at(postgres, ids[-1]) as reached, command(postgres) as process:
        reached()
        process.kill()
    postgres.execute("DROP TRIGGER hitch ON workflow_status")

    assert len(read_log()[0].results) == checked_batches.BATCH_ROWS
    finishes_exactly(postgres, ids)


def test_an_action_killed_in_mid_write_leaves_sqlite_consistent(seeded):
    database = seeded(PYTHON, "sqlite")
    ids = multiply(database, "order-3", checked_batches.BATCH_ROWS + 10)
    endless = ", ".join(f"workflow_status {alias}" for alias in "abcde")
    database.execute(
        f"CREATE TRIGGER hitch AFTER INSERT ON workflow_status WHEN NEW.forked_from = '{ids[-1]}'"
        f" BEGIN SELECT count(*) FROM {endless}; END"
    )
    with command(database) as process:
        try:
            wait_for(lambda: any(r.outcome == "done" for entry in read_log() for r in entry.results))
        finally:
            process.kill()
    database.execute("DROP TRIGGER hitch")
    finishes_exactly(database, ids)


def test_a_sqlite_file_left_in_the_middle_of_a_write_is_recovered_by_an_action(seeded):
    database = seeded(PYTHON, "sqlite")
    multiply(database, "order-3", 200)
    dying = (
        "import os, sqlite3, sys; db = sqlite3.connect(sys.argv[1]); db.execute('PRAGMA cache_size = 1');"
        " db.execute('DELETE FROM workflow_status WHERE 1');"
        " db.execute('UPDATE operation_outputs SET error = 1'); os._exit(0)"
    )
    subprocess.run([sys.executable, "-c", dying, database.path], check=True)
    operator = Operator(database)

    for read_only in ("--dry-run", "--read-only"):
        assert "in the middle of a write" in operator.run("workflow retry order-3", read_only).err
    assert operator.does("workflow retry order-3")["results"][0]["outcome"] == "done"


def test_ctrl_c_stops_after_the_current_batch(postgres):
    ids = multiply(postgres, "order-3", checked_batches.BATCH_ROWS + 10)
    with held_at(postgres, ids[0]) as reached:
        process = command(postgres)
        reached()
        os.kill(process.pid, signal.SIGINT)

    assert process.wait() == 1
    assert outcomes(read_log()[0].results) == {"done": checked_batches.BATCH_ROWS, "skipped": 10}
    finishes_exactly(postgres, ids)


def test_stopping_between_batches_keeps_a_family_together(seeded_db, small_batches):
    plan, apply = Operator(seeded_db).plans("workflow retry", "order-3", "parent-2", "order-4", "parent-2.2")
    progress = []

    results = apply(progress=progress.append, should_stop=lambda: len(progress) == 2)

    assert (len(plan.planned), progress) == (4, [1, 3])
    assert [(each.target, each.reason) for each in results if each.outcome != "done"] == [
        ("order-4", "stopped before it was reached")
    ]


@pytest.mark.parametrize("at_commit", [False, True])
def test_a_connection_lost_before_the_commit_changes_nothing(postgres, small_batches, at_commit):
    ids = multiply(postgres, "order-3", 6)
    on_forking(postgres, ids[3], "pg_terminate_backend(pg_backend_pid()), pg_sleep(5)", at_commit=at_commit)

    result = Operator(postgres).run(RETRY_ALL, "--yes", "--json")

    results = result.json["results"]
    assert result.status == 1
    assert [each["outcome"] for each in results] == ["done"] * 2 + ["failed"] * 2 + ["skipped"] * 2
    assert results[2]["reason"].startswith("not applied: lost the connection")
    assert ("reading back shows that it was rolled back" in results[2]["reason"]) == at_commit
    postgres.execute("DROP TRIGGER hitch ON workflow_status")
    finishes_exactly(postgres, ids)


def test_a_commit_whose_answer_is_lost_is_read_back_and_not_repeated(postgres, small_batches):
    ids = multiply(postgres, "order-3", 6)
    with Proxy(postgres) as proxy, ThreadPoolExecutor() as pool:
        _, apply = Operator(SimpleNamespace(url=proxy.url, schema="dbos")).plans("workflow retry", *ids)
        with held_at(postgres, ids[3], at_commit=True) as reached:
            applying = pool.submit(apply)
            reached()
            connections = proxy.connections
            proxy.cut()
            wait_for(lambda: proxy.connections > connections)
        results = applying.result()

    assert outcomes(results) == {"done": 6}
    assert fork_counts(postgres) == dict.fromkeys(ids, 1)
    assert all(postgres.workflow(each.new_workflow_id)["forked_from"] == each.target for each in results)


@pytest.mark.parametrize("sdk", ["python-2.0.0", PYTHON])
@pytest.mark.parametrize("dialect_name", ["postgres", "sqlite"])
def test_two_people_acting_at_once_do_the_work_once(seeded, small_batches, sdk, dialect_name):
    database = seeded(sdk, dialect_name)
    ids = [*multiply(database, "order-3", 20), "parent-2", "parent-2.2"]
    before = database.value("SELECT count(*) FROM workflow_status")
    plans = [Operator(database).plans("workflow retry", *order) for order in (ids, ids[::-1])]

    with ThreadPoolExecutor() as pool:
        results = [result for each in pool.map(lambda plan: plan[1](), plans) for result in each]

    assert sorted(each.target for each in results if each.outcome == "done") == sorted(ids)
    assert database.value("SELECT count(*) FROM workflow_status") == before + len(ids)


def test_a_locked_row_does_not_stop_the_other_targets(postgres):
    with closing(postgres.connect()) as holder, holder.transaction():
        holder.execute("SELECT 1 FROM workflow_status WHERE workflow_uuid = 'order-3' FOR UPDATE")
        result = Operator(postgres).run("workflow retry order-3 order-4 --yes --json")

    assert result.status == 1
    assert [(each["outcome"], each["reason"]) for each in result.json["results"]] == [
        ("failed", "another session holds a lock on it; try again"),
        ("done", None),
    ]


def test_an_action_times_out_on_a_locked_table_or_file(seeded_db, monkeypatch):
    monkeypatch.setattr(sqlite, "LOCK_SECONDS", 0.2)
    with closing(seeded_db.connect()) as holder:
        holder.execute(
            "BEGIN IMMEDIATE" if seeded_db.dialect == "sqlite" else "BEGIN; LOCK streams IN SHARE MODE"
        )
        message = Operator(seeded_db).is_refused("workflow retry order-3")

    assert "not applied" in message
    assert "lock" in message

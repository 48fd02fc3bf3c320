"""How a write is cut into transactions, and what is on record when the log or the process gives out."""

import os
import resource
import signal
import subprocess
import sys
from itertools import pairwise

import pytest

from dbos_tui.actions import log
from dbos_tui.actions.workflows import batch_sizes, cancel, checked_batches
from dbos_tui.reads.action_log import log_path, read_log
from tests.support import PYTHON
from tests.support.failures import fork_counts, multiply
from tests.support.operator import Operator, contents


@pytest.fixture
def shop(seeded):
    return Operator(seeded(PYTHON, "sqlite"))


def transactions(operator, name, *targets, **options):
    """How many workflows each held."""
    finished = [0]
    results = operator.plans(name, *targets, **options)[1](progress=finished.append)
    assert {each.outcome for each in results} == {"done"}
    return [after - before for before, after in pairwise(finished)]


@pytest.mark.parametrize("verb", ["retry", "delete"])
def test_batches_are_cut_by_rows_and_by_bytes(seeded_db, monkeypatch, verb):
    operator, name = Operator(seeded_db), f"workflow {verb}"
    light, long, large = (multiply(seeded_db, "order-3", 8, prefix) for prefix in ("a-", "b-", "c-"))
    seeded_db.execute(
        "UPDATE workflow_input SET inputs = inputs || ? WHERE workflow_uuid = 'c-3'", [" " * 300_000]
    )

    assert transactions(operator, name, *light) == [8]
    monkeypatch.setattr(batch_sizes, "MOST_BYTES", 200_000)
    assert transactions(operator, name, *large) == [2, 1, 1, 2, 2]
    monkeypatch.setattr(batch_sizes, "MOST_ROWS", 15)  # each has 6
    assert transactions(operator, name, *long) == [2, 2, 2, 2]
    if verb == "retry":
        assert fork_counts(seeded_db, "b-") == dict.fromkeys(long, 1)


def test_a_heavy_family_is_still_one_transaction(seeded_db, monkeypatch):
    monkeypatch.setattr(batch_sizes, "MOST_ROWS", 1)
    operator = Operator(seeded_db)
    assert transactions(operator, "workflow retry", "parent-2", "order-3") == [2, 1]
    assert transactions(operator, "workflow delete", "nested-1", "order-1", children=True) == [3, 1]
    assert not seeded_db.rows("SELECT 1 FROM operation_outputs WHERE workflow_uuid LIKE 'nested-%'")


def with_room_for(size, database, *words):
    """Runs a command that can write no file past `size` bytes."""

    def limit():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))

    command = [sys.executable, "-B", "-m", "dbos_tui", "--db", database.url, *words, "--yes"]
    return subprocess.run(command, preexec_fn=limit, capture_output=True, text=True)


@pytest.mark.parametrize(("room", "deleted"), [(100, 0), (100_000, 500), (130_000, 500)])
def test_nothing_is_deleted_unlogged_as_the_disk_fills(seeded, room, deleted):
    database = seeded(PYTHON, "postgres")
    ids = multiply(database, "order-3", 2 * checked_batches.BATCH_ROWS)

    done = with_room_for(room, database, "workflow", "delete", "--filter", "id:bulk-*")

    gone = set(ids) - set(database.column("SELECT workflow_uuid FROM workflow_status"))
    assert (done.returncode, len(gone)) == (1, deleted)
    assert "cannot be written" in done.stdout + done.stderr
    assert {each.target for entry in read_log() for each in entry.results} == gone


def test_a_run_killed_after_its_commit_is_in_doubt_in_the_log(shop, monkeypatch):
    add = log.LogWriter.add

    def die_unless_announcing(recorder, results, *, sync=False):
        return add(recorder, results, sync=sync) if sync else os._exit(9)

    monkeypatch.setattr(log.LogWriter, "add", die_unless_announcing)
    if (child := os.fork()) == 0:
        try:
            shop.run("workflow fork order-3 --id new --yes")
        finally:
            os._exit(0)
    os.waitpid(child, 0)

    (result,) = shop.run("log --json").json[0]["results"]
    assert (result["outcome"], result["new_workflow_id"]) == ("planned", "new")
    assert "may or may not have been applied" in result["reason"]
    assert "1 in doubt" in shop.run("log").out
    assert shop.database.status("new") == "ENQUEUED"


def test_a_full_disk_refuses_even_one_write(shop):
    log_path().parent.mkdir(parents=True)
    log_path().symlink_to("/dev/full")
    assert "nothing was changed: the action log" in shop.is_refused("workflow delete order-1")


def test_descendants_that_stay_active_fail_a_cancel(shop, monkeypatch):
    monkeypatch.setattr(cancel, "QUIET_SECONDS", 0)
    shop.database.execute(
        "CREATE TRIGGER stubborn AFTER UPDATE OF status ON workflow_status"
        " WHEN NEW.workflow_uuid = 'parent-3.1'"
        " BEGIN UPDATE workflow_status SET status = 'PENDING' WHERE workflow_uuid = 'parent-3.1'; END"
    )
    result = shop.run("workflow cancel parent-3 --children --yes --json")
    assert (result.status, result.json["results"][0]["reason"]) == (
        1,
        "applied, but not finished: descendants are still active (parent-3.1); run this again",
    )


def test_the_descendants_of_a_workflow_that_is_left_alone_are_left_too(shop):
    _, apply = shop.plans("workflow cancel", "parent-3", children=True)
    shop.database.execute("UPDATE workflow_status SET status = 'ENQUEUED' WHERE workflow_uuid = 'parent-3'")
    before = contents(shop.database)
    assert [each.outcome for each in apply()] == ["skipped", "skipped"]
    assert contents(shop.database) == before

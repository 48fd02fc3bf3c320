"""Durations, waits and durable retries, on what an application left that was down for five minutes."""

import subprocess
from pathlib import Path

import pytest

from dbos_tui.db.queries.steps.histories import read_histories
from dbos_tui.db.queries.steps.listing import read_steps
from dbos_tui.model.times import MINUTE
from dbos_tui.present.workflows.steps import step_lines
from dbos_tui.sdk.durable_retries import durable_retries
from tests.support import PYTHON
from tests.support.operator import Operator
from tests.support.reading import inspect

PROGRAM = Path(__file__).with_name("interrupted.py")
OUTAGE = 5 * MINUTE


@pytest.fixture(scope="module", params=["postgres", "sqlite"])
def shop(request, empty):
    database, python = empty(PYTHON, request.param), PYTHON.command()[0][0]
    subprocess.run([python, PROGRAM, database.url, "before"], check=True, timeout=120)
    for table, columns in {
        "workflow_status": ("created_at", "started_at_epoch_ms"),
        "operation_outputs": ("started_at_epoch_ms", "completed_at_epoch_ms"),
    }.items():
        moved = ", ".join(f"{column} = {column} - {OUTAGE}" for column in columns)
        database.execute(f"UPDATE {table} SET {moved} WHERE workflow_uuid LIKE ?", ["slow%"])
    subprocess.run([python, PROGRAM, database.url, "after"], check=True, timeout=120)
    return Operator(database)


def rows(shop, command):
    return [" ".join(line.split()) for line in shop.run(command).out.splitlines()[1:]]


def test_a_duration_counts_from_the_first_start_everywhere(shop):
    slow = {"slow", "slow-queued", "slow-unknown"}
    assert {each["workflow_id"] for each in shop.run("workflow list took:>4m --json").json} == slow
    listed = {row.split()[3]: row for row in rows(shop, "workflow list name:slow")}
    assert [" 5m" in listed[each] for each in sorted(slow)] == [True, True, False]
    assert " ≤5m" in listed["slow-unknown"]
    stats = shop.run("stats name:slow")
    assert stats.out.splitlines()[1].count(" 5m") == 3
    assert "a recovered run counts from its first step" in stats.err
    assert "5m" in next(line for line in shop.run("workflow report slow").out.splitlines() if "Took" in line)


def test_a_resumed_run_counts_from_its_first_step_and_a_fork_from_its_own_start(shop):
    copy = Operator(shop.database.copy())
    copy.database.execute("UPDATE workflow_status SET recovery_attempts = 1")  # as a resume leaves it
    assert copy.run("workflow list id:slow-queued took:>4m --json").json
    copy.database.execute("UPDATE workflow_status SET forked_from = 'x', created_at = created_at + 60000")
    assert not copy.run("workflow list id:slow-queued took:>1m --json").json


@pytest.mark.parametrize(
    ("workflow", "begins", "says"),
    [
        ("paid", "1 ✓ recv", 'received "yes" after'),
        ("null", "1 ✓ recv", "received null after"),
        ("unanswered", "1 ⊘ recv", "timed out after"),
    ],
)
def test_a_wait_that_has_ended_is_one_row(shop, workflow, begins, says):
    [row] = rows(shop, f"workflow steps {workflow}")
    assert row.startswith(begins)
    assert says in row


def test_nothing_waits_in_a_workflow_that_has_ended(shop):
    assert rows(shop, "workflow steps changed")[1] == "3 ⊘ wait the workflow ended with nothing received"


def test_a_wait_after_reserved_ids_is_no_sleep(shop):
    assert rows(shop, "workflow steps listening")[1].startswith("9 ◔ wait waiting for a message")
    assert "waiting for a message" in shop.run("workflow why listening").out


def test_attempts_are_one_step(shop):
    charge, first = rows(shop, "workflow steps pay-2")
    assert charge.startswith("5 ✓ charge")
    assert charge.endswith('after 2 failed attempts: "charged"')
    assert first.startswith("8 ✓ first")
    [exhausted] = rows(shop, "workflow steps pay-9")
    assert "4 failed attempts: " in exhausted
    assert (
        len(rows(shop, "workflow steps pay-2 --all"))
        == len(shop.run("workflow steps pay-2 --json").json)
        == 6
    )


def test_a_back_off_is_no_sleep(shop):
    [row] = rows(shop, "workflow steps patient")
    assert row.startswith("1 ◔ charge_slowly")
    assert "backing off after 1 failed attempt, until" in row
    why = shop.run("workflow why patient").out
    assert why.startswith("It is backing off after charge_slowly failed once with ConnectionError, until")


@pytest.mark.parametrize(
    ("workflow", "attempts", "reserved"),
    [("pay-0", [], [2, 3, 4, 5, 6, 7]), ("pay-2", [1, 3], [6, 7]), ("listening", [1], [4, 5, 6, 7])],
)
def test_attempts_and_reserved_ids_are_told_apart(shop, workflow, attempts, reserved):
    with inspect(shop.database) as inspector:
        [(_, history)] = read_histories(inspector.db, [workflow], errors=False)
    found = durable_retries(history.steps, "Python")
    assert sorted(found.earlier_attempts) == attempts
    assert sorted(found.backoffs) == [each + 1 for each in attempts]
    assert [each for each in range(12) if found.is_reserved(each)] == reserved


@pytest.mark.parametrize("workflow", ["pay-2", "pay-9", "paid", "patient"])
def test_wherever_a_page_ends_no_deadline_or_back_off_gets_a_row(shop, workflow):
    with inspect(shop.database) as inspector:
        steps = read_steps(inspector.db, workflow)
    for cut in range(1, len(steps)):
        lines = [*step_lines(steps[:cut], None, 1), *step_lines(steps[cut:], steps[cut - 1], 1)]
        assert "DBOS.sleep" not in [line.step.name for line in lines]
        assert sum(line.attempts for line in lines) == sum(step.name != "DBOS.sleep" for step in steps)


@pytest.mark.parametrize(
    ("workflow", "count", "says"),
    [
        ("paid", 1, "→ received a value after"),
        ("unanswered", 1, "→ timed out after"),
        ("changed", 2, "3 wait → the workflow ended with nothing received"),
        ("pay-2", 2, '→ after 2 failed attempts: "<string, 7 characters>"'),
        ("pay-9", 1, "→ 4 failed attempts: "),
        ("patient", 1, "→ backing off after 1 failed attempt, until"),
    ],
)
def test_a_report_has_one_row_for_a_wait_or_a_steps_attempts(shop, workflow, count, says):
    steps = shop.run(f"workflow report {workflow}").out.split("## Steps\n\n```text\n")[1].split("\n```")[0]
    assert len(steps.splitlines()) == count
    assert says in steps
    assert not [value for value in ("yes", "charged") if value in steps]


def test_a_report_says_when_it_did_not_read_every_attempt(shop, monkeypatch):
    monkeypatch.setattr("dbos_tui.reads.report.read.LAST_STEP_ROWS", 3)
    assert "attempts are from the last 3 rows only" in shop.run("workflow report pay-9").out

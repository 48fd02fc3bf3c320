"""What people get slightly wrong is named, and never passes for good news."""

import pytest

from tests.support import PYTHON
from tests.support.failures import multiply
from tests.support.operator import Operator


@pytest.mark.parametrize(
    "command", ["problems", "failures", "workflow list", "workflow retry --filter is:failed --dry-run"]
)
def test_a_mistyped_application_is_named(shared, command):
    person = Operator(shared("sqlite"))
    result = person.run(f"--app shpo {command}")
    assert result.err.count("no application named 'shpo' is known here; did you mean 'shop'?") == 1
    assert "Healthy" not in result.out
    assert "known here" not in person.run(f"--app shop --app reports {command}").err


@pytest.mark.parametrize(
    ("words", "status", "hint"),
    [
        ("workflow list status=error", 2, "write 'status:' with a colon"),
        ("workflow list --status ERROR", 2, "status:VALUE"),
        ("--db 127.0.0.1:5544/shop queue list", 2, "postgresql://"),
        ("--demo queue list", 2, "brings its own database"),
    ],
)
def test_a_slip_gets_its_correction(seeded, words, status, hint):
    result = Operator(seeded(PYTHON, "sqlite")).run(words)
    assert (result.status, hint in result.err) == (status, True), result.err


def test_a_command_for_the_demo_says_when_none_is_running(cli, tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    result = cli("--demo", "queue", "list")
    assert (result.status, "no demo is running" in result.err) == (3, True)


def test_a_failure_whose_fork_is_gone_is_not_counted_as_retried(seeded_db):
    person = Operator(seeded_db)
    assert person.run("failures id:order-2 --json").json[0]["retried"] == 1
    person.does("workflow delete order-2-fork")
    assert person.run("failures id:order-2 --json").json[0]["retried"] == 0


@pytest.mark.parametrize("command", ["workflow get", "workflow why"])
def test_a_failed_workflow_leads_with_its_step_and_error(seeded_db, command):
    assert "error at step 3, charge: GatewayDown: 503" in Operator(seeded_db).run(command, "order-3").out


def test_a_large_failure_group_comes_with_a_command(seeded):
    database = seeded(PYTHON, "sqlite")
    multiply(database, "order-3", 20)
    operator = Operator(database)
    [problem] = [each for each in operator.run("problems --json").json if "bulk-1" in each["workflow_ids"]]
    command = problem["remedy"]["command"]
    assert command in operator.run("problems --evidence").out
    plan = operator.run(f"workflow retry {command.split()[-1]} --dry-run --json").json
    planned = {each["target"] for each in plan["results"] if each["outcome"] == "planned"}
    assert planned == {*problem["remedy"]["targets"], "parent-2.2"} >= {"bulk-1", "parent-2"}

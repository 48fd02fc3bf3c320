"""What people get slightly wrong is named, and never passes for good news."""

import pytest

from tests.support import PYTHON
from tests.support.failures import multiply
from tests.support.operator import Operator
from tests.tui.driver import Tui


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
        ("why order-3", 2, "did you mean 'workflow why'?"),
        ("pause payments", 2, "did you mean 'queue pause' or 'schedule pause'?"),
        ("stats --by nmae", 2, "did you mean 'name'?"),
        ("completion zhs", 2, "'zhs' is not one of bash, zsh, fish; did you mean 'zsh'?"),
        ("problemz", 2, "did you mean 'problems'?"),
        ("status:error", 2, "a filter goes after --filter"),
        ("problems out.sqlite", 2, "a database goes after --db"),
        ("workflow retry status:error name:checkout", 1, "write --filter 'status:error name:checkout'"),
        ("workflow list status:error OR status:pending", 0, "'OR' is not an operator"),
        ("workflow list status:error or status:pending --count", 0, "write status:error,pending"),
        ("failures status:error and name:checkout", 0, "a space between terms already means both"),
        ("stats NOT status:error", 0, "write -status:success"),
        ("workflow list version:1 --json", 0, "version '1' is not registered; did you mean 'v1'?"),
        ("stats --against version:1", 0, "did you mean 'v1'?"),
        ("workflow resume --app-version latest --filter version:1", 0, "did you mean 'v1'?"),
        ("workflow list since:1M", 0, "M in since:1M means minutes; for a month, write 30d"),
        ("workflow cancel --filter until:3M --dry-run", 0, "M in until:3M means minutes"),
    ],
)
def test_a_common_mistake_gets_a_hint(seeded, words, status, hint):
    result = Operator(seeded(PYTHON, "sqlite")).run(words)
    assert (result.status, hint in result.err) == (status, True), result.err


@pytest.mark.parametrize(
    "words", ["status:error or", "status:error since:1m id:x", "version:v1 id:x", "or", "version:v1,v9"]
)
def test_a_correct_filter_gets_no_hint(seeded, words):
    assert Operator(seeded(PYTHON, "sqlite")).run("workflow list --json", words).err == ""


@pytest.mark.quick
@pytest.mark.parametrize(
    "word",
    ["out.sqlite", "data/shop", "localhost:5432", "user:hunter2@host/db", "postgres://u:hunter2@host/db"],
)
def test_a_database_in_place_of_a_command_is_sent_to_its_option(cli, word):
    for words in ([word], ["problems", word]):
        result = cli(*words)
        assert (result.status, "goes after --db" in result.err, "hunter2" in result.err) == (2, True, False)


def test_the_list_says_why_it_is_empty(seeded):
    with Tui(seeded(PYTHON, "sqlite").url, size=(120, 40)) as tui:
        tui.filter("status:error OR status:pending").see("'OR' is not an operator")
        assert tui.text.count("╭") == 1  # no empty panel stands beneath the list


@pytest.mark.quick
def test_a_command_for_the_demo_says_when_none_is_running(cli, tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    result = cli("--demo", "queue", "list")
    assert (result.status, "no demo is running" in result.err) == (3, True)


def test_a_failure_whose_fork_is_gone_is_not_counted_as_retried(seeded_db):
    person = Operator(seeded_db)
    assert person.run("failures id:order-2 --json").json[0]["retried"] == 1
    person.does("workflow delete order-2-fork --allow in-use")
    assert person.run("failures id:order-2 --json").json[0]["retried"] == 0


@pytest.mark.parametrize("command", ["workflow get", "workflow why"])
def test_a_failed_workflow_leads_with_its_step_and_error(seeded_db, command):
    assert "failed at step 3, charge: GatewayDown: 503" in Operator(seeded_db).run(command, "order-3").out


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

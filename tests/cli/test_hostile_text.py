"""Hostile text in every stored field, through every read command."""

import re

import pytest
from rich.cells import cell_len

from dbos_tui.model.filters import quote
from tests.support.hostile import LONG, MARKUP, RAW, hostile_id, hostile_name, hostile_short_name
from tests.support.reading import LISTINGS, add_workflows

WORKFLOWS = "order-1 order-2-fork order-4 tolerant-1 parent-2 publisher-1 receiver-2 sender-2 echo-1 cart-1"


@pytest.fixture(scope="module")
def ask(hostile, dialect, cli):
    database = hostile(dialect)

    def ask(*words):
        result = cli("--db", database.url, *words)
        assert not RAW.search(result.out + result.err), words
        return result

    return ask


def start_of(line, pattern):
    return cell_len(line[: list(re.finditer(pattern, line))[-1].start()])


@pytest.mark.parametrize("command", LISTINGS)
def test_a_table_has_one_bounded_line_a_row(ask, command):
    _, *lines = ask(*command.split()).out.splitlines()
    assert len(lines) == len(ask(*command.split(), "--json").json) > 0
    assert MARKUP + "\\x1b[2J" in "".join(lines)
    assert max(map(cell_len, lines)) < 1_000


def test_columns_line_up(ask):
    title, *lines = ask("workflow", "list", "since:1h").out.splitlines()
    times = r"(?<=  )(\w{3} \d\d \d\d:\d\d|\d\d:\d\d:\d\d)"
    assert {start_of(line, times) for line in lines} == {start_of(title, "CREATED")}


def test_details_and_steps_escape_hostile_text(ask):
    for workflow_id in map(hostile_id, WORKFLOWS.split()):
        assert MARKUP in ask("workflow", "get", workflow_id).out
        steps = ask("workflow", "steps", workflow_id, "--json").json
        assert len(ask("workflow", "steps", workflow_id).out.splitlines()[1:]) == len(steps)
    assert "no workflow has the ID" in ask("workflow", "get", hostile_id("absent")).err


def test_json_keeps_the_text_exactly(ask):
    order = ask("workflow", "get", hostile_id("order-1"), "--json").json
    assert (order["workflow_id"], order["name"]) == (hostile_id("order-1"), hostile_name("checkout"))
    assert order["attributes"]["tenant"] == LONG


def test_filters_and_scopes_accept_hostile_text(ask):
    def found(*words):
        return {each["workflow_id"] for each in ask("workflow", "list", *words, "--json").json}

    for workflow_id in map(hostile_id, ("order-2", "echo-1")):
        assert found(workflow_id) == found(f"id:{quote(workflow_id)}") == {workflow_id}
    assert found(f"forked-from:{quote(hostile_id('order-2'))}") == {hostile_id("order-2-fork")}
    queue = f"queue:{quote(hostile_name('payments'))}"
    assert found(queue, "status:pending", "--app", hostile_short_name("shop")) == {hostile_id("blocker-1")}
    assert len(found(f"schedule:{quote(hostile_short_name('nightly'))}")) == 3


def test_a_long_table_keeps_a_column_that_fills_only_late(empty, cli, monkeypatch):
    monkeypatch.setattr("dbos_tui.cli.output.MEASURED_ROWS", 2)
    database = empty("python-3.9.0", "sqlite")
    queues = ["late", None, None, None]
    add_workflows(database, [{"workflow_uuid": f"w{n}", "queue_name": q} for n, q in enumerate(queues)])
    title, *lines = cli("--db", database.url, "workflow", "list").out.splitlines()
    assert (len(lines), lines[-1].index("late")) == (4, title.index("QUEUE"))

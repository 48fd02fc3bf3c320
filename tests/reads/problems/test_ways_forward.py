"""Failures that a plain retry would skip: the problem gives the ways forward that the skip does."""

import shlex

import pytest

from dbos_tui.config.folders import config_folder
from tests.support import PYTHON, LiveApp
from tests.support.diagnosis import Scene


@pytest.fixture(scope="module")
def app(empty):
    with LiveApp(PYTHON, empty(PYTHON, "sqlite")) as app:
        yield app


@pytest.fixture
def ask(app, cli):
    yield lambda *words: cli("--db", app.database.url, *words)
    app.database.execute("DELETE FROM workflow_status")


def refunded(app, *ids):
    app.outage("ship")
    for each in ids:
        app.run("refunding", each, id=each)
    app.end_outage()


def follow(app, cli, command):
    results = cli(*shlex.split(command)[1:], "--yes", "--json").json["results"]
    assert {app.wait(each["new_workflow_id"]) for each in results} == {"SUCCESS"}
    return len(results)


def test_a_compensated_failure_offers_the_same_ways_forward_as_retry(app, ask, cli):
    refunded(app, "one")
    (problem,) = ask("problems", "--json").json
    (skip,) = ask("workflow", "retry", "one", "--dry-run", "--json").json["results"]
    remedy = problem["remedy"]
    assert (remedy["command"], remedy["ways"]) == (None, skip["hazard_details"][0]["ways"])
    assert f"→ If it undid charge\n    {remedy['ways'][1]['command']}\n" in ask("problems", "--evidence").out
    follow(app, cli, remedy["ways"][1]["command"])
    assert [app.effects()[step, "one"] for step in ("charge", "refund", "ship")] == [2, 1, 1]
    assert ask("problems", "--json").json == []


def test_ways_forward_use_a_filter_for_many_workflows_but_ids_with_a_step(app, ask, cli):
    refunded(app, *(f"many-{number}" for number in range(12)))
    harmless, step, _ = ask("problems", "--json").json[0]["remedy"]["ways"]
    assert "--filter" in harmless["command"] and "--filter" not in step["command"]
    assert step["condition"] == "if it undid charge (the command names 10 of 12)"
    assert follow(app, cli, step["command"]) == 10
    assert follow(app, cli, ask("problems", "--json").json[0]["remedy"]["ways"][1]["command"]) == 2


def test_a_configured_harmless_step_leaves_the_plain_retry(app, ask, cli):
    refunded(app, "alerted")
    config_folder().mkdir(parents=True, exist_ok=True)
    (config_folder() / "config.toml").write_text('[steps]\nharmless = ["refund"]')
    remedy = ask("problems", "--json").json[0]["remedy"]
    assert remedy["ways"] == []
    follow(app, cli, remedy["command"])
    assert app.effects()["charge", "alerted"] == 1


def test_changed_code_gets_the_step_to_restart_at(app, ask, cli):
    app.outage("ship")
    app.run("checkout", "changed", id="changed")
    app.end_outage()
    app.database.execute("UPDATE operation_outputs SET function_name = 'bill' WHERE function_name = 'charge'")
    fork = app.fork("changed", 3)
    assert app.wait(fork) == "ERROR"
    (problem,) = Scene(app.database).problems()
    assert (problem.remedy.action, problem.remedy.ways[0].options) == (None, {"step": "bill"})
    follow(app, cli, ask("problems", "--json").json[0]["remedy"]["ways"][0]["command"])

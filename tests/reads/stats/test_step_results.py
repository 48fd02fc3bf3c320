"""`contrast` on what steps returned."""

import asyncio
import json
import random

import pytest

from tests.reads.stats.generated import add, checkout, stored
from tests.support import PYTHON
from tests.support.agent import agent_on
from tests.support.reading import inspect

FAILED = object()


def steps_of(number, run):
    """Return a run's steps. A stale quote fails the charge two steps later, and the rest is noise."""
    fails = run["status"] == "ERROR"
    return [
        ("lookup", FAILED),
        ("lookup", "found"),
        ("quote", {"source": "stale" if fails else "live", "id": f"q-{number}", "token": f"key-{fails}"}),
        ("reserve", {"currency": run["order"]["currency"]}),
        ("charge", FAILED if fails else "paid"),
        ("notify", "sorry" if fails else "thanks"),
        ("refund" if fails else "ship", "done"),
    ]


@pytest.fixture
def shop(empty, dialect):
    database, dice = empty(PYTHON, dialect), random.Random(2)
    with inspect(database) as inspector:
        runs = [checkout(dice, number, inspector.now()) for number in range(120)]
    for run in runs[::4]:
        run["status"], run["order"]["currency"] = "ERROR", "CHF"
    add(database, list(map(stored, runs)))
    steps = [
        (run["workflow_uuid"], place, name, *((None, "{}") if value is FAILED else (json.dumps(value), None)))
        for number, run in enumerate(runs)
        for place, (name, value) in enumerate(steps_of(number, run), 1)
    ]
    marks = ", ".join(["(?, ?, ?, ?, ?, 'portable_json')"] * len(steps))
    database.execute(
        "INSERT INTO operation_outputs (workflow_uuid, function_id, function_name, output, error,"
        f" serialization) VALUES {marks}",
        [value for step in steps for value in step],
    )
    return database


def test_a_bad_result_is_found_but_no_effect_echo_or_unique_value(shop, cli):
    found = {row["field"]: row for row in cli("--db", shop.url, "contrast", "status:error", "--json").json}
    assert set(found) == {"input.currency", "step.quote.source", "step.quote.token"}
    source, token = found["step.quote.source"], found["step.quote.token"]
    assert [source[key] for key in ("value", "count", "total", "baseline_count")] == ["stale", 30, 30, 0]
    assert len(cli("--db", shop.url, "workflow", "list", source["filter"], "--json").json) == 30
    assert "key-" not in token["value"] and token["filter"] is None


def test_a_handler_that_ran_after_the_workflows_own_code_raised_is_not_blamed(shop, cli):
    shop.execute("DELETE FROM operation_outputs WHERE function_name = 'charge' AND error IS NOT NULL")
    found = cli("--db", shop.url, "contrast", "status:error", "--json").json
    assert {row["field"] for row in found} == {"input.currency", "step.quote.source", "step.quote.token"}


def test_an_agent_learns_the_step_but_not_the_value(shop):
    async def ask():
        async with agent_on(shop.url) as agent:
            return await agent.text("contrast", filter="status:error")

    answer = asyncio.run(ask())
    assert "step.quote.source" in answer and "stale" not in answer

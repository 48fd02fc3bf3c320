"""When a timeline says that failures began or stopped, its logged repairs, and the MCP tool."""

import json
import random

import pytest

from dbos_tui.model.times import HOUR, MINUTE, SECOND
from dbos_tui.reads.timeline.read import timeline
from tests.support import PYTHON
from tests.support.agent import agent_on
from tests.support.operator import Operator
from tests.support.reading import add_workflows, found, inspect

NOW = 1_700_000_000_000
ERROR = json.dumps({"name": "Fault", "message": "gave up"})
STEP = 10 * SECOND


def failure_events(database, length, fails):
    """Add a run every ten seconds, which fails if `fails(age)`, and return the events about failures."""
    rows = [
        {"workflow_uuid": f"w{age}", "serialization": "portable_json"}
        | ({"status": "ERROR", "error": ERROR} if fails(age) else {"status": "SUCCESS", "error": None})
        | dict.fromkeys(("created_at", "updated_at", "completed_at"), NOW - age)
        for age in range(0, length, STEP)
    ]
    add_workflows(database, rows)
    with inspect(database, clock=lambda: NOW) as inspector:
        return [each for each in timeline(inspector).only.events if each.kind.startswith("failures")]


def test_an_outage_begins_and_stops_each_time(empty_db):
    events = failure_events(empty_db, HOUR, lambda age: age // MINUTE in (24, 25, 0))
    assert [(NOW - each.time + STEP, each.kind, each.text) for each in events] == [
        (26 * MINUTE, "failures-began", "job began to fail: Fault: gave up"),
        (24 * MINUTE + STEP, "failures-stopped", "job stopped failing, after 12 failures in 1m 50s"),
        (MINUTE, "failures-began", "job began to fail (6 so far): Fault: gave up"),
    ]
    with inspect(empty_db, clock=lambda: NOW) as inspector:
        assert [len(found(inspector, each.filter)) for each in events] == [12, 12, 6]


@pytest.mark.parametrize("length", [30 * MINUTE, 4 * HOUR], ids=["since-the-first-run", "for-long"])
@pytest.mark.parametrize("rate", [0.02, 0.1])
def test_failures_that_always_came_now_and_then_never_began(empty, length, rate):
    for chance in map(random.Random, range(5)):
        events = failure_events(empty(PYTHON, "sqlite"), length, lambda _, it=chance: it.random() < rate)
        assert [each.text for each in events if "began" in each.text] == []


def test_a_trickle_that_is_new_did_begin(empty):
    (event,) = failure_events(
        empty(PYTHON, "sqlite"), 2 * HOUR, lambda age: age <= 20 * MINUTE and age % (2 * MINUTE) == 0
    )
    assert (NOW - event.time, event.text) == (20 * MINUTE, "job began to fail (11 so far): Fault: gave up")


def test_resumes_and_rewinds_come_from_the_action_log_of_that_database(seeded):
    def repairs(database):
        with inspect(database) as inspector:
            events = [each for each in timeline(inspector).only.events if "retried" not in each.text]
            return [(each.text, found(inspector, each.filter)) for each in events if each.kind == "repair"]

    shop = Operator(seeded(PYTHON, "sqlite"))
    shop.does("workflow resume cancelled-1")
    shop.does("workflow rewind order-3")
    assert repairs(shop.database) == [
        (f"1 {shop.database.workflow('cancelled-1')['name']} resumed: 1 unfinished", ["cancelled-1"]),
        ("1 checkout rewound: 1 unfinished", ["order-3"]),
    ]
    assert repairs(seeded(PYTHON, "sqlite")) == []


async def test_an_agent_gets_the_counts_and_events_that_its_filter_matches(seeded_db):
    async with agent_on(seeded_db.url) as agent:
        answer = (await agent.ask("timeline", filter="name:checkout since:3650d"))["result"]
        assert "period is empty" in await agent.refusal("timeline", filter="since:1h until:2h")
    checkouts = seeded_db.column("SELECT status FROM workflow_status WHERE name = 'checkout'")
    assert sum(each["started"] for each in answer["buckets"]) == len(checkouts)
    assert sum(each["failed"] for each in answer["buckets"]) == checkouts.count("ERROR")
    assert "1 checkout retried: 1 succeeded" in [each["text"] for each in answer["events"]]

"""Queues with their rates and holders, and versions with their executors."""

import time

import pytest

from tests.support import PYTHON, TYPESCRIPT, LiveApp
from tests.support.diagnosis import move_back
from tests.tui.driver import Tui

QUEUES = {"payments": {"concurrency": 2}, "tenants": {"partition_concurrency": 1}}


@pytest.fixture(
    scope="module", params=[(PYTHON, "sqlite"), (TYPESCRIPT, "postgres")], ids=lambda pair: pair[1]
)
def deployed(request, empty):
    """v1 was killed an hour ago with work in hand, and v2 has been at work since."""
    sdk, dialect = request.param
    database = empty(sdk, dialect)
    with LiveApp(sdk, database, version="v1", executor_id="web-1", queues=QUEUES) as old:
        old.wait_for_step(old.enqueue("payments", "blocker", "old", id="old"), "reserve")
    move_back(database, minutes=60)
    with LiveApp(sdk, database, version="v2", executor_id="web-2", queues=QUEUES) as new:
        for each in [new.enqueue("payments", "echo") for _ in range(6)]:
            new.wait(each)
        new.wait_for_step(new.enqueue("payments", "blocker", "new", id="new"), "reserve")
        new.enqueue("payments", "echo")
        for number, key in enumerate("aaab"):
            new.enqueue("tenants", "blocker", key, id=f"tenant-{number}", partition_key=key)
        for each in ("tenant-0", "tenant-3"):
            new.wait_for_step(each, "reserve")
    return database


def test_a_queue_says_who_holds_its_slots_and_which_partitions_are_busy(deployed, cli):
    payments, tenants = (cli("--db", deployed.url, "queue", "get", name, "--json").json for name in QUEUES)
    holders = [
        (each["oldest_workflow_id"], each["application_version"], each["executor_id"])
        for each in payments["holders"]
    ]
    assert holders == [("old", "v1", "web-1"), ("new", "v2", "web-2")]
    assert (payments["waiting_time"]["count"], payments["partitions"], payments["paused"]) == (7, [], False)
    assert tenants["partitions"] == [
        {"key": "a", "enqueued": 2, "pending": 1},
        {"key": "b", "enqueued": 0, "pending": 1},
    ]
    assert (tenants["completions_per_minute"], tenants["drains_in_seconds"]) == (0, None)
    missing = cli("--db", deployed.url, "queue", "get", "payment")
    assert (missing.status, "did you mean 'payments'" in missing.err) == (1, True)


def test_versions_and_executors_are_listed_with_their_states(deployed, cli):
    versions, executors = (
        cli("--db", deployed.url, "app", what, "--json").json for what in ("versions", "executors")
    )
    assert [(each["name"], each["state"], each["in_flight"]) for each in versions] == [
        ("v2", "latest", 6),
        ("v1", "stranded", 1),
    ]
    assert [(each["executor_id"], each["pending"]) for each in executors] == [("web-2", 3), ("web-1", 1)]
    assert executors[0]["last_seen"] > executors[1]["last_seen"]


def test_the_panes_lead_to_the_workflows_behind_their_figures(deployed):
    with Tui(deployed.url, size=(120, 40)) as tui:
        tui.press("1").see("web-1 on v1 · 1 pending").see("? stranded")
        tui.press("tab", "tab", "j", "enter").see("is:active version:v1")
        tui.press("3", "j").see("a: 2 enqueued, 1 running")
        tui.press("tab", "tab", "G", "enter").see("partition:b").see("tenant-3")


def test_rates_waits_and_the_time_to_drain_are_those_of_the_rows(empty_db, cli):
    """For twenty minutes two came each minute, and three went that had been due for five."""
    now = round(time.time() * 1000)
    went = [("SUCCESS", now - 7_200_000, now - 10_000 - n * 20_000) for n in range(60)]
    came = [("ENQUEUED", now - 15_000 - n * 30_000, None) for n in range(40)]
    empty_db.execute_many(
        "INSERT INTO workflow_status (workflow_uuid, status, name, queue_name, created_at, updated_at,"
        " delay_until_epoch_ms, started_at_epoch_ms, completed_at, recovery_attempts)"
        " VALUES (?, ?, 'echo', 'mail', ?, ?, ?, ?, ?, 1)",
        [
            [str(n), status, made, made, end and end - 300_000, end, end]
            for n, (status, made, end) in enumerate(went + came)
        ],
    )
    queue = cli("--db", empty_db.url, "queue", "get", "mail", "--json").json
    assert (queue["arrivals_per_minute"], queue["completions_per_minute"]) == pytest.approx((2, 3), abs=0.21)
    gain = queue["completions_per_minute"] - queue["arrivals_per_minute"]
    assert queue["drains_in_seconds"] == pytest.approx(40 / gain * 60, 0.01)
    assert (queue["waiting_time"]["count"], queue["waiting_time"]["p50_ms"]) == (60, 300_000)

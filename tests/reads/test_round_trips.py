"""Commands stay within their round trips, connecting included, and answer as they do a level at a time."""

import json
import time

import pytest

from dbos_tui.db.queries.steps.listing import all_steps
from dbos_tui.db.queries.workflows import lookahead
from tests.support import PYTHON
from tests.support.large import add_chain, add_steps
from tests.support.proxy import Proxy
from tests.support.reading import add_workflows, queues
from tests.support.round_trips import counting, round_trips

DEPTH = 300
DAY = 86_400_000


@pytest.fixture(scope="module")
def chains(empty):
    database, now = empty(PYTHON, "postgres"), time.time_ns() // 1_000_000
    for name, status in (("failed", "ERROR"), ("running", "PENDING"), ("stopped", "CANCELLED")):
        add_chain(database, name, DEPTH, status, now - 60_000)
        add_chain(database, f"short-{name}", 12, status, now - 60_000)
    # A retry that has succeeded ends the walk halfway, and a cycle must not prolong it.
    add_chain(database, "forked", 12, "ERROR", now - 60_000)
    add_workflows(database, [{"workflow_uuid": "repair", "forked_from": "forked-6", "created_at": now}])
    add_chain(database, "cycle", 12, "PENDING", now - 60_000)
    database.execute(
        "UPDATE workflow_status SET parent_workflow_id = 'cycle-11' WHERE workflow_uuid = 'cycle-0'"
    )
    return database


@pytest.mark.parametrize(
    ("command", "planned"),
    [
        ("retry failed-0", DEPTH),
        (f"retry failed-{DEPTH - 1}", 1),
        ("cancel running-0", DEPTH),
        ("cancel running-0 --children", DEPTH),
        ("resume stopped-0", DEPTH),
        ("delete failed-0 --children", DEPTH),
    ],
)
def test_a_plan_for_a_deep_family(cli, chains, command, planned):
    result, trips = round_trips(cli, chains, "workflow", *command.split(), "--dry-run", "--json")
    assert [each["outcome"] for each in result.json["results"]] == ["planned"] * planned
    assert trips <= 30


@pytest.mark.parametrize(
    "command",
    [
        "retry short-failed-0 --dry-run",
        "retry short-failed-11 --dry-run",
        "retry forked-0 --dry-run",
        "retry forked-11 --dry-run",
        "cancel cycle-3 --dry-run",
        "cancel cycle-3 --children --dry-run",
        "resume short-stopped-0 --dry-run",
        "delete forked-0 --children --dry-run",
    ],
)
def test_reading_ahead_changes_no_plan(cli, chains, monkeypatch, command):
    with Proxy(chains) as proxy:
        arguments = ("--db", proxy.url, "workflow", *command.split(), "--json")
        ahead, few = cli(*arguments).json, proxy.round_trips
        monkeypatch.setattr(lookahead, "SHALLOW_LEVELS", 99)
        assert cli(*arguments).json["results"] == ahead["results"] != []
        assert few < proxy.round_trips - few


def test_an_export_of_a_deep_family(cli, chains, tmp_path):
    options = ("--children", "-o", str(tmp_path / "family.json"), "--json")
    result, trips = round_trips(cli, chains, "workflow", "export", "failed-0", *options)
    assert sorted(result.json["workflow_ids"]) == sorted(f"failed-{n}" for n in range(DEPTH))
    assert trips <= 30


@pytest.mark.parametrize(
    ("command", "last", "most"),
    [("why short-running-0", "short-running-11", 10), ("report short-failed-0", "short-failed-11", 15)],
)
def test_following_children_to_the_cause(cli, chains, command, last, most):
    result, trips = round_trips(cli, chains, "workflow", *command.split(), "--json")
    assert last in json.dumps(result.json)
    assert trips <= most


@pytest.mark.parametrize("last_status", ["SUCCESS", "PENDING"])
def test_a_long_chain_is_pruned_whole_or_not_at_all(cli, empty, last_status):
    database = empty(PYTHON, "postgres")
    add_chain(database, "old", 10_000, "SUCCESS", time.time_ns() // 1_000_000 - 100 * DAY)
    add_workflows(database, [{"workflow_uuid": "alone"}])
    database.execute("UPDATE workflow_status SET status = ? WHERE workflow_uuid = 'old-9999'", [last_status])
    result, trips = round_trips(cli, database, "prune", "--older-than", "30d", "--yes")
    left = database.value("SELECT count(*) FROM workflow_status")
    assert (result.status, left) == (0, 0 if last_status == "SUCCESS" else 10_000)
    assert trips <= 200


def test_storage_and_a_report_on_a_large_table(cli, scale):
    database = scale()
    result, trips = round_trips(cli, database, "storage", "--json")
    assert result.json["tables"] and trips <= 12
    failed = database.value("SELECT max(workflow_uuid) FROM workflow_status WHERE status = 'ERROR'")
    result, trips = round_trips(cli, database, "workflow", "report", failed)
    assert failed in result.out and trips <= 15


def test_large_step_outputs_share_round_trips(cli, chains):
    add_steps(chains, "large", 100, 70_000)
    result, trips = round_trips(cli, chains, "workflow", "steps", "large", "--json")
    assert [step["function_id"] for step in result.json] == list(range(100))
    assert trips <= 14


def test_the_children_in_a_transcript_share_round_trips(cli, chains):
    add_workflows(chains, [{"workflow_uuid": f"helper-{n}"} for n in range(61)])
    for n in range(1, 61):
        chains.execute(
            "INSERT INTO operation_outputs (workflow_uuid, function_id, function_name, child_workflow_id)"
            " VALUES ('helper-0', ?, 'job', ?)",
            [n, f"helper-{n}"],
        )
    result, trips = round_trips(cli, chains, "workflow", "transcript", "helper-0", "--json")
    assert [turn["state"] for turn in result.json["turns"]] == ["done"] * 60
    assert trips <= 16


def test_a_page_of_steps_and_the_queues_take_one_round_trip_each(chains):
    add_steps(chains, "long", 5_500, 10)
    with counting(chains) as (inspector, proxy):
        assert [step.function_id for step in all_steps(inspector.db, "long")] == list(range(5_500))
        assert proxy.round_trips == 1 + 6
        proxy.round_trips = 0
        assert (queues(inspector), proxy.round_trips) == ([], 1)

"""What takes the space, and rows whose workflow is gone."""

import asyncio
import json
import random
from collections import Counter

import pytest

from dbos_tui.actions.pruning import estimate
from dbos_tui.db.queries.retention import prunable, storage
from dbos_tui.db.writes import pruning
from tests.actions.pruning.rows import ids, now, rows_by_workflow
from tests.support import PYTHON
from tests.support.agent import agent_on
from tests.support.operator import Operator, contents
from tests.support.reading import add_workflows
from tests.tui.driver import Tui

PRUNE = "prune --older-than 30d"


def test_storage_is_exact_for_a_small_database(seeded_db, cli):
    big = json.dumps(random.Random(0).randbytes(100_000).hex())
    seeded_db.execute("UPDATE operation_outputs SET output = ? WHERE workflow_uuid = 'body-error-1'", [big])
    found = cli("--db", seeded_db.url, "storage", "--json").json
    rows = {table: len(rows) for table, rows in contents(seeded_db).items()}
    assert {table["name"]: table["rows"] for table in found["tables"]} == rows
    names = Counter(seeded_db.column("SELECT name FROM workflow_status"))
    assert {each["name"]: each["count"] for each in found["workflows"]} == names
    largest = found["workflows"][0]
    assert (largest["name"], largest["steps"], largest["step_bytes"]) == ("body_error", 1, len(big))
    assert found["tables"][0]["name"] == "operation_outputs" and not found["sampled"]
    assert found["workflows_per_day"] == names.total() and found["orphans"]["rows"] == 0
    printed = cli("--db", seeded_db.url, "storage")
    assert "body_error" in printed.out and "under a day of history" in printed.err


@pytest.fixture
def large(empty_db, monkeypatch):
    """4,000 workflows whose names come in long stretches, with the limits of exactness lowered."""
    monkeypatch.setattr("dbos_tui.reads.storage.EXACT_WORKFLOWS", 1_000)
    monkeypatch.setattr(storage, "COUNTED_ROWS", 2_000)
    monkeypatch.setattr(estimate, "EXACT_WORKFLOWS", 1_000)
    monkeypatch.setattr(estimate, "SAMPLED_WORKFLOWS", 1_000)
    names = ["early"] * 1_000 + ["rare"] * 14 + ["common"] * 2_986
    rows = [{"workflow_uuid": f"w{n}", "name": name, "created_at": n} for n, name in enumerate(names)]
    add_workflows(empty_db, rows)
    return empty_db


def test_names_are_counted_exactly_and_their_sizes_sampled_vacuumed_or_not(large, cli):
    large.execute(
        "UPDATE workflow_status SET inputs = substr(?, 1, CAST(created_at / 20 AS int))", ["x" * 200]
    )
    result = cli("--db", large.url, "storage", "--json")
    found = {each["name"]: each for each in result.json["workflows"]}
    assert {name: each["count"] for name, each in found.items()} == {
        "common": 2_986,
        "early": 1_000,
        "rare": 14,
    }
    for name, each in found.items():
        size = large.value("SELECT sum(length(inputs)) FROM workflow_status WHERE name = ?", [name])
        assert each["payload_bytes"] == pytest.approx(size, rel=0 if name == "rare" else 0.1)
    assert {table["name"]: table["rows"] for table in result.json["tables"]}["workflow_status"] == 4_000
    assert result.json["sampled"] and "estimated" in result.err
    large.execute("VACUUM ANALYZE" if large.dialect == "postgres" else "VACUUM")
    assert cli("--db", large.url, "storage", "--json").json["workflows"] == result.json["workflows"]


def test_a_plan_counts_a_few_matches_exactly_and_samples_many(large, monkeypatch):
    monkeypatch.setattr(prunable, "_ROWS_PER_SCAN", 1_005)
    assert "Delete 14 workflows" in Operator(large).previews(PRUNE, "--filter", "name:rare")
    assert "nothing to delete" in Operator(large).previews(PRUNE, "--filter", "name:absent")
    done = Operator(large).does(PRUNE, "--filter", "name:common")
    assert int(done["summary"].split()[2].replace(",", "")) == pytest.approx(2_986, rel=0.1)
    assert "about" in done["summary"] and len(ids(large)) == 1_014


def test_a_table_too_large_to_scan_is_sampled_by_page_and_adds_up(empty, cli, monkeypatch):
    database = empty(PYTHON, "postgres")
    monkeypatch.setattr(storage, "SCANNED_WORKFLOWS", 3_000)
    monkeypatch.setattr(estimate, "EXACT_WORKFLOWS", 1_000)
    add_workflows(database, [{"workflow_uuid": f"w{n}"} for n in range(4_000)])
    result = cli("--db", database.url, "storage", "--json")
    rows = {table["name"]: table["rows"] for table in result.json["tables"]}["workflow_status"]
    assert [each["count"] for each in result.json["workflows"]] == [rows] and "a part of" in result.err
    assert "Delete about 4,000 workflows" in Operator(database).previews(PRUNE)


def test_an_agent_gets_the_same_figures_of_an_old_schema(seeded, cli):
    database = seeded("python-2.0.0", "postgres")

    async def ask():
        async with agent_on(database.url) as agent:
            return await agent.ask("storage")

    names = asyncio.run(ask())["result"]["workflows"]
    assert names == cli("--db", database.url, "storage", "--json").json["workflows"]
    assert sum(each["count"] for each in names) == len(ids(database))


def test_the_screen_follows_the_scope(shared):
    with Tui(shared("sqlite").url) as tui:
        everyones = sum(row.usage.workflows for row in tui.press("U").screen.table.rows)
        tui.press("a").type("billing").press("enter").see("The scope narrows")
        assert 0 < sum(row.usage.workflows for row in tui.screen.table.rows) < everyones


def test_orphans_are_deleted_but_not_an_input_stored_before_its_workflow(seeded_db, cli):
    operator, before = Operator(seeded_db), rows_by_workflow(seeded_db)
    with seeded_db.connect() as connection:
        if seeded_db.dialect == "sqlite":  # as in its shell
            connection.execute("PRAGMA foreign_keys = OFF")
        connection.execute("DELETE FROM workflow_status WHERE workflow_uuid IN ('publisher-1', 'order-2')")
    insert = "INSERT INTO workflow_input (workflow_uuid, inputs, retention_timestamp) VALUES (?, 'x', ?)"
    seeded_db.execute_many(insert, [("being-made", now()), ("never-made", 1)])
    left = rows_by_workflow(seeded_db)
    orphans = sum(len(left[each]) for each in ("publisher-1", "order-2", "never-made"))
    assert cli("--db", seeded_db.url, "storage", "--json").json["orphans"]["rows"] == orphans
    assert "--unclaimed" in operator.is_refused("prune --orphans --app shop")
    done = operator.does("prune --orphans --batch 7")
    assert done["summary"] == f"Delete {orphans} orphaned rows."
    assert done["results"][0]["reason"] == f"deleted {orphans} orphaned rows"
    kept = before.keys() - {"publisher-1", "order-2"} | {"being-made"}
    assert rows_by_workflow(seeded_db) == {each: left[each] for each in kept}


def test_an_id_that_is_being_used_again_keeps_the_input_that_it_found(empty, monkeypatch):
    """An SDK's insert of an input does nothing where there is one, and its workflow cannot be seen yet."""
    database, nobody_creates = empty(PYTHON, "postgres"), pruning.no_id_is_reused
    database.execute(
        "INSERT INTO workflow_input (workflow_uuid, inputs, retention_timestamp) VALUES ('w', 'x', 1)"
    )
    with database.connect() as creator:
        creator.execute("BEGIN")
        creator.execute("INSERT INTO workflow_status (workflow_uuid, status) VALUES ('w', 'ENQUEUED')")
        monkeypatch.setattr(pruning, "CREATION_SECONDS", 0.05)
        assert "run it again" in Operator(database).does("prune --orphans")["results"][0]["reason"]

        monkeypatch.setattr(
            pruning, "no_id_is_reused", lambda *given: creator.execute("COMMIT") and nobody_creates(*given)
        )
        assert "deleted 0" in Operator(database).does("prune --orphans")["results"][0]["reason"]
    assert database.column("SELECT inputs FROM workflow_input") == ["x"]

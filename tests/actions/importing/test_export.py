"""Exporting a workflow and importing it elsewhere."""

import json
import stat

import pytest

from dbos_tui.db.queries.workflows import export as export_queries
from dbos_tui.model.results import Outcome
from tests.support import MATRIX, PYTHON, TYPESCRIPT, LiveApp, Sdk
from tests.support.hostile import RAW, hostile_id
from tests.support.operator import Operator, contents
from tests.support.reading import add_workflows
from tests.support.samples import FIXTURES

VERSION_1 = FIXTURES / "export-v1.json"
ROOTS = ("order-1", "parent-2", "publisher-1", "receiver-1")
SHOWN = ("input", "output", "error", "events", "messages", "streams", "status", "name", "created_at")


@pytest.fixture
def file(tmp_path):
    return tmp_path / "export.json"


def export(database, workflow_id, file, *options):
    result = Operator(database).run("workflow export --force --json -o", file, *options, "--", workflow_id)
    assert result.status == 0, result.err
    return result.json


def copy(source, workflow_id, target, file):
    ids = export(source, workflow_id, file, "--children")["workflow_ids"]
    Operator(target).does("workflow import --allow in-use", file)
    return ids


def rows_of(database, ids):
    tables = contents(database).items()
    return {
        table: [row for row in rows if (row.get("workflow_uuid") or row.get("destination_uuid")) in ids]
        for table, rows in tables
    }


def values_of(database, ids):
    """By table, the values that are set, which a newer schema must hold as they are."""
    kept = {}
    for table, rows in rows_of(database, ids).items():
        for row in rows:
            if isinstance(row.get("attributes"), str):
                row["attributes"] = json.loads(row["attributes"])
            if isinstance(row.get("result_waiter_ids"), str):
                row["result_waiter_ids"] = json.loads(row["result_waiter_ids"])
            kept.setdefault(table, []).append({c: v for c, v in row.items() if v is not None})
    return kept


def assert_holds(target, source, ids):
    held = values_of(target, ids)
    for table, rows in values_of(source, ids).items():
        assert len(held[table]) == len(rows)
        for row in rows:
            assert any(row.items() <= other.items() for other in held[table]), (table, row)


def as_shown(database, workflow_id):
    operator = Operator(database)
    workflow = operator.run("workflow get --json", workflow_id).json
    return [workflow[key] for key in SHOWN], operator.run("workflow steps --json", workflow_id).json


@pytest.mark.parametrize(("sdk", "source_dialect"), MATRIX)
def test_every_release_moves_to_the_newest_schema_of_the_other_database(
    seeded, empty, file, sdk, source_dialect
):
    source = seeded(sdk, source_dialect)
    target = empty(PYTHON, "postgres" if source_dialect == "sqlite" else "sqlite")
    ids = [each for root in ROOTS for each in copy(source, root, target, file)]
    assert sorted(ids) == sorted([*ROOTS, "parent-2.1", "parent-2.2"])
    assert_holds(target, source, ids)


@pytest.mark.parametrize(
    ("written_by", "run_by", "target_dialect"),
    [
        (PYTHON, Sdk("python", "2.31.1"), "sqlite"),
        (Sdk("python", "2.0.0"), PYTHON, "sqlite"),
        (Sdk("typescript", "4.25.14"), TYPESCRIPT, "postgres"),
    ],
)
def test_a_live_application_forks_what_was_imported(seeded, empty, file, written_by, run_by, target_dialect):
    source, target = seeded(written_by, "postgres"), empty(run_by, target_dialect)
    copy(source, "order-2", target, file)
    assert as_shown(target, "order-2")[0] == as_shown(source, "order-2")[0]
    with LiveApp(run_by, target) as app:
        theirs = app.fork("order-2", run_by.first_step + 1)
        app.wait(theirs)
        (ours,) = Operator(target).does("workflow fork order-2 --allow duplicate")["results"]
        assert app.result(theirs) == app.result(ours["new_workflow_id"])
        assert app.effects() == {("charge", "order-2"): 2, ("ship", "order-2"): 2}


def test_a_version_1_file_is_read(empty_db):
    results = Operator(empty_db).does("workflow import", VERSION_1)["results"]
    assert [result["new_workflow_id"] for result in results] == ["parent-2", "parent-2.1", "parent-2.2"]
    tables = json.loads(VERSION_1.read_text())["tables"]
    assert (
        values_of(empty_db, [row["workflow_uuid"] for row in tables["workflow_status"]]).keys()
        == tables.keys()
    )
    for row in tables["workflow_output"]:
        select = "SELECT output, error FROM workflow_output WHERE workflow_uuid = ?"
        assert empty_db.rows(select, [row["workflow_uuid"]]) == [{c: row[c] for c in ("output", "error")}]


def test_go_and_java_rows_move_unchanged(sample, empty, file):
    source, target = sample("both"), empty(PYTHON, "sqlite")
    roots = ("go-gob-checkout-1", "go-error-plain-1", "go-stream-1", "go-approval-1", "java-delayed-1")
    assert_holds(target, source, [each for root in roots for each in copy(source, root, target, file)])


def test_hostile_text_moves_unchanged_and_stays_off_the_terminal(hostile, empty, file):
    source, target = hostile("sqlite"), empty(PYTHON, "sqlite")
    for root in ("order-4", "parent-3", "publisher-1"):
        ids = export(source, hostile_id(root), file, "--children")["workflow_ids"]
        result = Operator(target).run("workflow import --yes --allow in-use", file)
        assert (result.status, RAW.search(result.out + result.err)) == (0, None)
        assert rows_of(target, ids) == rows_of(source, ids)


def test_long_histories_and_large_payloads_move_whole(seeded_db, empty_db, file, monkeypatch):
    monkeypatch.setattr(export_queries, "ROWS_PER_PAGE", 2)
    large = "é'\\\r\n😀" + "x" * 8_100_000
    seeded_db.execute("UPDATE streams SET value = ? WHERE key = 'log'", [large])
    seeded_db.execute("UPDATE workflow_output SET error = '' WHERE workflow_uuid = 'publisher-1'")
    ids = copy(seeded_db, "publisher-1", empty_db, file)
    assert rows_of(empty_db, ids) == rows_of(seeded_db, ids)


@pytest.mark.parametrize("value", ["x'00ff80'", "CAST(x'61ff62' AS TEXT)", "CAST(x'610062' AS TEXT)"])
def test_binary_values_import_into_sqlite_and_are_refused_by_postgres(seeded, empty, file, value):
    source, target = seeded(PYTHON, "sqlite"), empty(PYTHON, "sqlite")
    source.execute(f"UPDATE operation_outputs SET output = {value} WHERE workflow_uuid = 'order-1'")
    ids = copy(source, "order-1", target, file)
    assert rows_of(target, ids) == rows_of(source, ids)
    assert "Postgres cannot hold" in Operator(empty(PYTHON, "postgres")).is_refused("workflow import", file)


def test_a_schema_without_tags_is_refused(empty):
    operator = Operator(empty("python-2.0.0", "sqlite"))
    assert "would lose its tag py_pickle" in operator.is_refused("workflow import --force", VERSION_1)


def test_an_older_schema_gets_the_payloads_inline_and_the_plan_names_what_it_lacks(empty):
    database = empty("python-2.14.0", "sqlite")
    assert "application_name" in str(Operator(database).does("workflow import", VERSION_1)["warnings"])
    tables = json.loads(VERSION_1.read_text())["tables"]
    for row in (*tables["workflow_input"], *tables["workflow_output"]):
        del row["retention_timestamp"]
        assert row.items() <= database.workflow(row["workflow_uuid"]).items()


def test_what_a_newer_sdk_added_is_never_dropped_in_silence(seeded, empty, file):
    source, operator = seeded(PYTHON, "sqlite"), Operator(empty(PYTHON, "sqlite"))
    source.execute("ALTER TABLE operation_outputs ADD COLUMN trace text DEFAULT 'kept'")
    source.execute("CREATE TABLE step_logs AS SELECT 'order-1' AS workflow_uuid")
    assert export(source, "order-2", file)["tables_left_out"] == []
    assert export(source, "order-1", file)["tables_left_out"] == ["step_logs"]
    assert "operation_outputs.trace would be lost" in operator.is_refused("workflow import", file)
    assert "trace" in str(operator.does("workflow import --allow unknown-columns", file)["warnings"])


def test_an_id_that_exists_stops_the_whole_import(empty_db):
    operator = Operator(empty_db)
    _, apply = operator.plans("workflow import", str(VERSION_1))
    add_workflows(empty_db, [{"workflow_uuid": "parent-2.2"}])
    assert {result.outcome for result in apply()} == {Outcome.FAILED}
    assert "already exists here: parent-2.2" in operator.is_refused("workflow import", VERSION_1)
    assert empty_db.column("SELECT workflow_uuid FROM workflow_status") == ["parent-2.2"]


def test_a_failure_half_way_leaves_nothing(empty_db):
    empty_db.execute("CREATE UNIQUE INDEX one_step_each ON operation_outputs (workflow_uuid)")
    before = contents(empty_db)
    result = Operator(empty_db).run("workflow import --yes --json", VERSION_1)
    assert (result.status, {each["outcome"] for each in result.json["results"]}) == (1, {"failed"})
    assert contents(empty_db) == before


def test_active_workflows_come_in_cancelled_unless_allowed(seeded, empty_db, file):
    source, operator = seeded(PYTHON, "sqlite"), Operator(empty_db)
    assert export(source, "parent-3", file)["workflow_ids"] == ["parent-3"]
    export(source, "parent-3", file, "--children")
    assert "2 workflows, imported as CANCELLED" in operator.previews("workflow import", file)
    assert "Active" not in operator.previews("workflow import", VERSION_1)
    for options, status in (("", "CANCELLED"), ("--allow in-use", "PENDING")):
        operator.does(f"workflow import {options}", file)
        assert empty_db.column("SELECT status FROM workflow_status") == [status] * 2
        assert len(empty_db.steps("parent-3")) == len(source.steps("parent-3"))
        for table in ("workflow_status", "workflow_input", "workflow_output", "operation_outputs"):
            empty_db.execute(f"DELETE FROM {table}")


def test_export_writes_a_private_file_and_destroys_none(seeded, file):
    database = seeded(PYTHON, "sqlite")
    operator = Operator(database)
    for words, status, cause in [
        (("nobody", "-o", file), 1, "nobody"),
        (("order-1", "-o", file / "x.json"), 1, "folder does not exist"),
        (("order-1", "-o", file.parent), 1, "is a folder"),
        (("order-1", "-o", "-"), 2, "name of a file"),
        (("order-1", "-o", database.path, "--force"), 1, "the database itself"),
    ]:
        result = operator.run("workflow export", *words)
        assert (result.status, cause in result.err) == (status, True), result.err
    assert list(file.parent.iterdir()) == []
    assert "1 workflow and 3 steps" in operator.run("workflow export order-1 --read-only -o", file).out
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    assert "--force" in operator.run("workflow export order-2 -o", file).err
    assert json.loads(file.read_text())["workflow_id"] == "order-1"

"""CockroachDB's URL, a sharded schema, and a SQLite file whose defaults we cannot use."""

from contextlib import closing

import pytest

from dbos_tui.db.driver import driver_for
from dbos_tui.db.sql import sql
from dbos_tui.db.urls import parse_target
from tests.support import PYTHON, LiveApp
from tests.support.operator import Operator


@pytest.mark.parametrize(("scheme", "page_cost"), [("postgresql", "1.1"), ("cockroachdb+psycopg", "4")])
def test_planner_settings_go_only_to_postgres(empty, scheme, page_cost):
    url = scheme + empty(PYTHON, "postgres").url.removeprefix("postgresql")
    settings = sql("SELECT current_setting('random_page_cost') AS a, current_setting('lock_timeout') AS b")
    with closing(driver_for(parse_target(url), "test")) as driver:
        assert driver.read_schema().has("workflow_status")
        assert driver.run([settings]) == [[{"a": page_cost, "b": "1s"}]]
        with driver.writing():
            assert driver.run([settings]) == [[{"a": page_cost, "b": "1s"}]]


def test_actions_on_cockroachdb_are_refused_before_any_write(seeded, cli):
    database = seeded(PYTHON, "postgres")
    url = "cockroachdb" + database.url.removeprefix("postgresql")
    refused = cli("--db", url, "workflow", "cancel", "sleeper-1", "--yes")
    assert (refused.status, "actions are off: this is CockroachDB" in refused.err) == (1, True)
    assert database.status("sleeper-1") == "PENDING"
    assert cli("--db", url, "workflow", "get", "sleeper-1").status == 0


def test_an_id_under_two_shard_keys_is_never_shown_as_one_workflow(seeded, tmp_path):
    database = seeded(PYTHON, "postgres")
    database.execute("ALTER TABLE workflow_status DROP CONSTRAINT workflow_status_pkey CASCADE")
    database.execute("ALTER TABLE workflow_status ADD COLUMN shard_key text NOT NULL DEFAULT 'acme'")
    database.execute(
        "INSERT INTO workflow_status (workflow_uuid, status, name, shard_key)"
        " VALUES ('order-3', 'ERROR', 'twin', 'globex')"
    )
    operator = Operator(database)
    for command in ("get", "steps", "why", "diff sleeper-1", f"export --output {tmp_path / 'out.json'}"):
        result = operator.run(f"workflow {command} order-3")
        assert (result.status, "acme" in result.err, "globex" in result.err) == (1, True, True), command
    assert operator.run("workflow get sleeper-1").status == 0
    listed = [
        each["name"] for each in operator.run("workflow list --json").json if each["workflow_id"] == "order-3"
    ]
    assert (len(listed), "twin" in listed) == (2, True)
    failures = operator.run("failures name:twin").out
    assert ("twin" in failures, "charge" in failures) == (True, False)


def test_times_are_written_when_sqlite_defaults_give_null(empty):
    """As `unixepoch('subsec')`, the default that Python 3.12 sets, does before SQLite 3.42."""
    database = empty(PYTHON, "sqlite")
    with LiveApp(PYTHON, database) as app:
        app.create_schedule("nightly", "0 3 1 1 *")
        waiting = app.start("receiver", "answer")
        app.wait_for_step(waiting, "DBOS.sleep")
    with closing(database.connect()) as connection:
        connection.execute("PRAGMA writable_schema = ON")
        for default in ("strftime('%s','now')", "unixepoch('subsec')"):
            connection.execute("UPDATE sqlite_master SET sql = replace(sql, ?, 'NULL')", [default])
        connection.commit()
    assert "NULL * 1000" in database.value("SELECT sql FROM sqlite_master WHERE name = 'notifications'")
    operator = Operator(database)
    operator.does(f'workflow send {waiting} "yes" --topic answer')
    (triggered,) = operator.does("schedule trigger nightly")["results"]
    for table, column in (("workflow_input", "retention_timestamp"), ("workflow_status", "created_at")):
        select = f"SELECT {column} FROM {table} WHERE workflow_uuid = ?"
        assert database.value(select, [triggered["new_workflow_id"]]) > 0
    assert database.value("SELECT created_at_epoch_ms FROM notifications") > 0

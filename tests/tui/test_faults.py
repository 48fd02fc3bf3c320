"""The database fails under an open screen."""

import os
import sqlite3
from contextlib import closing

import pytest

from dbos_tui.db import sqlite
from dbos_tui.db.connection import Connection
from dbos_tui.db.postgres import driver as postgres
from tests.support import PYTHON, Databases, PostgresServer, histories, wait_for
from tests.support.pgbouncer import pgbouncer
from tests.support.proxy import Proxy
from tests.support.reading import sessions
from tests.tui.driver import Tui


@pytest.fixture(scope="module")
def server():
    with PostgresServer() as server:
        yield server


@pytest.fixture(scope="module")
def own_database(server, tmp_path_factory):
    return histories.seeded(Databases(server.url, tmp_path_factory.mktemp("faults")), PYTHON, "postgres")


def place(tui):
    return tui.ids, tui.table.row.id


def is_back(tui):
    return tui.until(lambda: "Reconnecting" not in tui.words and tui.lines[0].rstrip().endswith("live"))


def test_the_rows_and_the_cursor_survive_a_server_restart(server, own_database):
    with Tui(own_database.url) as tui:
        before = place(tui.press("j", "j"))
        server.stop("immediate")
        tui.see("old. Reconnecting", "offline")
        assert place(tui) == before
        server.start()
        assert place(is_back(tui)) == before
        own_database.execute("UPDATE workflow_status SET name = 'awake' WHERE workflow_uuid = ?", [before[1]])
        tui.see("awake")


def test_the_rows_and_the_cursor_survive_a_silent_or_dropped_connection(seeded, monkeypatch):
    with Proxy(seeded(PYTHON, "postgres")) as proxy, Tui(proxy.url) as tui:
        before = place(tui.press("j", "j"))
        with monkeypatch.context() as patch:
            patch.setattr(postgres, "STATEMENT_SECONDS", 0.5)
            patch.setattr(postgres, "SILENCE_MARGIN_SECONDS", 0.5)
            proxy.silence()
            tui.see("old. Reconnecting", "stopped answering")
        tui.send("?").see("Everywhere").send("escape")
        proxy.resume()
        assert place(is_back(tui)) == before
        opened = proxy.connections
        proxy.cut()
        assert place(is_back(tui.until(lambda: proxy.connections > opened))) == before


def test_a_locked_table_fails_its_own_pane_until_it_is_free(seeded):
    database = seeded(PYTHON, "postgres")
    with Tui(database.url) as tui, closing(database.connect()) as holder:
        with holder.transaction():
            holder.execute("LOCK workflow_schedules")
            tui.send("4").see("holds a lock").send("3").see("payments")
            assert "lock" not in tui.lines[1] + tui.lines[2]
        tui.send("4").see("nightly")
        assert "holds a lock" not in tui.words


def test_a_statement_timeout_fails_its_own_pane(seeded, monkeypatch):
    database = seeded(PYTHON, "postgres")
    database.execute("ALTER TABLE workflow_schedules RENAME TO real_schedules")
    database.execute(
        "CREATE VIEW workflow_schedules AS SELECT real_schedules.* FROM real_schedules, pg_sleep(60)"
    )
    monkeypatch.setattr(postgres, "STATEMENT_SECONDS", 1)
    with Tui(database.url, filter="order-3") as tui:
        tui.send("4").see("statement timeout").send("2").see("failed at step 3")
        assert tui.session.outage is None


def test_retention_deletes_the_selected_workflow(seeded_db):
    with Tui(seeded_db.url, filter="id:order-1,order-3") as tui:
        assert tui.table.row.id == "order-3"
        seeded_db.execute("DELETE FROM workflow_status WHERE workflow_uuid = 'order-3'")
        tui.until(lambda: tui.ids == ["order-1"]).see("Steps · order-1").press("enter")
        seeded_db.execute("DELETE FROM workflow_status WHERE workflow_uuid = 'order-1'")
        tui.press(".").see("order-1 was deleted").press("escape").see("No workflow matches")


def test_a_missing_grant_fails_one_pane_and_is_named(server, own_database):
    own_database.execute(
        "CREATE ROLE reader LOGIN; GRANT USAGE ON SCHEMA dbos TO reader;"
        "GRANT SELECT ON ALL TABLES IN SCHEMA dbos TO reader; REVOKE ALL ON workflow_schedules FROM reader"
    )
    with Tui(own_database.url.replace("postgres@", "reader@"), filter="order-3") as tui:
        tui.see("failed at step 3").press("4").see("SELECT", "workflow_schedules").press("3").see("payments")
        tui.press("5").see("failures").press("2", "f").see("lacks the grants")
        assert not own_database.column("SELECT 1 FROM workflow_status WHERE forked_from = 'order-3'")
    own_database.execute("REVOKE ALL ON application_versions FROM reader")
    with Tui(own_database.url.replace("postgres@", "reader@")) as tui:
        tui.press("1").see("application_versions", "may be missing", "No version of it could be read")
        assert "No version is registered" not in tui.words


def test_a_locked_file_keeps_its_rows_and_a_replaced_one_is_followed(seeded, shared, monkeypatch):
    database, other = seeded(PYTHON, "sqlite"), shared("sqlite")
    for each in (database, other):
        each.execute("PRAGMA journal_mode = DELETE")
    monkeypatch.setattr(sqlite, "LOCK_SECONDS", 0.2)
    with Tui(database.url) as tui:
        before = place(tui.press("j"))
        with closing(sqlite3.connect(database.path)) as holder:
            holder.execute("BEGIN EXCLUSIVE")
            assert place(tui.see("locked")) == before
        tui.until(lambda: "locked" not in tui.words)
        os.replace(other.path, database.path)
        tui.until(lambda: "billing-1" in tui.ids and "order-1" not in tui.ids)


def test_it_reads_and_acts_through_pgbouncer(server, own_database):
    with pgbouncer(server) as pooler, Tui(own_database.on(pooler).url, filter="order-4") as tui:
        tui.press("1", "3", "4", "5").see("failures").press("2", "f", "enter")
        assert own_database.workflow(tui.screen.workflow_id)["forked_from"] == "order-4"


def test_a_standby_reads_and_says_why_it_takes_no_action(server, own_database):
    with PostgresServer(standby_of=server) as standby, Tui(own_database.on(standby.url).url) as tui:
        tui.filter("order-3").see("read-only", "failed at step 3").press("f").see("Cannot ", "standby")


def test_at_most_three_named_connections_and_none_is_idle_in_a_transaction(seeded):
    database = seeded(PYTHON, "postgres")
    with Tui(database.url, filter="order-3", interval=600) as tui:
        tui.press("1", "3", "4", "5", "2", "f", "enter", "t")
        resting = sessions(database, "state = 'idle' AND application_name LIKE 'dbos-tui %%'")
        assert sorted(resting) == sorted(sessions(database))
        assert 2 <= len(resting) <= 3
    wait_for(lambda: not sessions(database))


def test_a_migration_while_open_is_picked_up(seeded, monkeypatch):
    monkeypatch.setattr(Connection.expire_schema, "__defaults__", (0.1,))
    database = seeded(PYTHON, "sqlite")
    database.execute("ALTER TABLE workflow_schedules RENAME TO not_yet")
    with Tui(database.url) as tui:
        assert tui.press("4").see("workflow_schedules").ids == []
        database.execute("ALTER TABLE not_yet RENAME TO workflow_schedules")
        tui.see("nightly")

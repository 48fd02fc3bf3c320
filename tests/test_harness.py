"""Tests of the test harness, on which the other tests rely."""

from datetime import UTC, datetime

import psycopg
import pytest

from scripts.install_tools import install_line
from tests.support import PYTHON, TYPESCRIPT, Databases, LiveApp, PostgresServer, SdkError, wait_for
from tests.support.histories import seeded_statuses
from tests.support.samples import read_sample


def test_seeded_history_has_its_documented_states(seeded, release):
    sdk, dialect = release
    database = seeded(sdk, dialect)
    rows = database.rows("SELECT workflow_uuid, status FROM workflow_status WHERE name <> ?", ["tick"])
    assert {row["workflow_uuid"]: row["status"] for row in rows} == seeded_statuses(sdk)
    runs = database.column("SELECT status FROM workflow_status WHERE workflow_uuid LIKE 'sched-%'")
    assert runs == (["SUCCESS"] * 3 if sdk.has("schedules") else [])

    def failed_steps(workflow_id):
        steps = database.steps(workflow_id)
        return [
            (step["function_id"] - sdk.first_step, step["function_name"]) for step in steps if step["error"]
        ]

    assert failed_steps("order-2") == [(1, "charge")]
    assert failed_steps("order-3") == [(2, "charge")]
    assert failed_steps("parallel-2") == ([(1, "label")] if sdk.has("parallel_steps") else [])
    assert failed_steps("body-error-1") == []
    effects = LiveApp(sdk, database).effects()
    assert [effects[step, "order-2"] for step in ("reserve", "charge", "ship")] == [1, 1, 1]


def test_copies_are_independent(seeded_db):
    copy = seeded_db.copy()
    assert copy.execute("DELETE FROM workflow_status WHERE name LIKE 'check%' AND status = ?", ["ERROR"]) == 4
    assert (copy.status("order-3"), seeded_db.status("order-3")) == (None, "ERROR")


def test_shared_database_has_every_kind_of_owner(shared_db):
    def owners(table):
        return set(shared_db.column(f"SELECT application_name FROM {table}"))

    assert owners("workflow_status") == {"shop", "billing", "reports", None}
    for table in ("queues", "workflow_schedules", "application_versions"):
        assert owners(table) == {"shop", "billing", None}
    child = shared_db.workflow("shop-parent.1")
    assert (child["parent_workflow_id"], child["application_name"]) == ("shop-parent", "billing")


@pytest.mark.parametrize(("name", "migration"), [("go", 107), ("java", 41), ("both", 142)])
def test_samples_load(sample, name, migration):
    database = sample(name)
    files = ("go", "java") if name == "both" else (name,)
    expected = sum(len(read_sample(each)["tables"]["workflow_status"]) for each in files)
    assert database.value("SELECT count(*) FROM workflow_status") == expected
    assert database.value("SELECT version FROM dbos_migrations") == migration


@pytest.mark.parametrize(("sdk", "dialect"), [(PYTHON, "sqlite"), (TYPESCRIPT, "postgres")], scope="function")
def test_a_live_application_runs_seeded_and_client_enqueued_workflows(seeded, sdk_client, sdk, dialect):
    database = seeded(sdk, dialect)
    client = sdk_client(sdk, database)
    fork = client.fork_workflow("order-3", sdk.first_step + 2)
    assert database.status(fork) == "ENQUEUED"
    with pytest.raises(SdkError, match="nobody"):
        client.fork_workflow("nobody", 1)
    days = datetime(2026, 1, 1, tzinfo=UTC), datetime(2026, 1, 2, tzinfo=UTC)
    [run] = client.backfill_schedule("nightly", *days)

    with LiveApp(sdk, database) as app:
        app.release("blocker-1")
        app.send("receiver-2", {"approved": False}, "approval")
        assert app.result("receiver-2") == {"approved": False}
        assert app.result(fork) == {"order": "order-3", "shipped": True}
        assert (app.result(run)["is_date"], app.result(run)["context"]) == (True, {"region": "eu"})
        assert app.wait("backlog-3") == "SUCCESS"
    assert (app.effects()["reserve", "order-3"], app.effects()["charge", "order-3"]) == (1, 1)
    assert app.attempts()["charge", "order-3"] == 2


def test_a_private_server_restarts_and_feeds_a_standby(tmp_path):
    with PostgresServer(hba=["host all stranger 127.0.0.1/32 reject"]) as server:
        database = Databases(server.url, tmp_path).blank("postgres")
        database.execute("CREATE TABLE kept AS SELECT 1 AS n")
        server.settings["work_mem"] = "7MB"
        server.restart()
        assert database.value("SHOW work_mem") == "7MB"
        with pytest.raises(psycopg.OperationalError, match="rejects"):
            psycopg.connect(server.url, user="stranger")
        with PostgresServer(standby_of=server) as standby:
            replica = database.on(standby.url)
            database.execute("INSERT INTO kept VALUES (2)")
            assert wait_for(lambda: replica.value("SELECT n FROM kept WHERE n = 2")) == 2
            assert replica.value("SELECT pg_is_in_recovery()")
    assert not server.folder.exists()


@pytest.mark.quick
def test_a_wait_for_timeout_names_the_condition():
    with pytest.raises(AssertionError, match="the impossible"):
        wait_for(lambda: False, "the impossible", timeout=0)


@pytest.mark.quick
@pytest.mark.parametrize(
    ("manager", "as_root", "line"),
    [
        (
            "apt-get",
            False,
            "sudo apt-get update && sudo apt-get install -y --no-install-recommends postgresql nodejs npm",
        ),
        ("dnf", True, "dnf install -y postgresql-server postgresql-contrib nodejs npm"),
        ("brew", False, "brew install postgresql@17 node"),
    ],
)
def test_the_install_command_suits_the_package_manager(manager, as_root, line):
    assert install_line(manager, ["postgres", "node", "npm"], as_root) == line


def test_cli_runs_in_process_and_keeps_its_streams_apart(cli, seeded_db):
    found = cli("--db", seeded_db.url, "workflow", "get", "order-1", "--json")
    assert (found.status, found.json["workflow_id"]) == (0, "order-1")
    misused = cli("--no-such-option")
    assert (misused.status, misused.out) == (2, "")
    assert "--no-such-option" in misused.err

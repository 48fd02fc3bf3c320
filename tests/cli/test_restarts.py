"""The commands that wait outlast a real restart of Postgres."""

import json
import subprocess
import sys
from contextlib import ExitStack

import pytest

from tests.support import PYTHON, Databases, LiveApp, PostgresServer, histories, run_cli, wait_for
from tests.support.reading import sessions


@pytest.fixture(scope="module")
def server():
    with PostgresServer() as server:
        yield server


def test_every_wait_goes_on_after_a_restart(server, tmp_path):
    database = histories.empty(Databases(server.url, tmp_path), PYTHON, "postgres")
    with LiveApp(PYTHON, database, queues={"orders": {}}) as app:
        app.outage("charge")
        orders = [app.enqueue("orders", "checkout", f"order-{n}", id=f"order-{n}") for n in range(4)]
        assert {app.wait(each) for each in orders} == {"ERROR"}
        app.end_outage()
        app.wait_for_step(app.start("blocker", "held", id="held"), "reserve")
    commands = {
        "wait": ["workflow", "wait", "held"],
        "follow": ["workflow", "transcript", "held", "--follow"],
        "drain": ["app", "drain", "v1"],
        "fork": ["workflow", "fork", "order-0", "--wait", "--yes"],
        "gradual": ["workflow", "retry", *orders[1:], "--gradual", "--yes", "--json"],
        "impatient": ["workflow", "wait", "held", "--timeout", "2s"],
    }
    with ExitStack() as stack:
        running = {}
        for name, words in commands.items():
            with (tmp_path / name).open("w") as log:
                command = [sys.executable, "-m", "dbos_tui", "--db", database.url, *words]
                running[name] = stack.enter_context(
                    subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log)
                )
            stack.callback(running[name].kill)
            wait_for(lambda: len(sessions(database, "application_name = 'dbos-tui command'")) == len(running))
            wait_for(lambda: forks(database) == len(running.keys() & {"fork", "gradual"}))

        server.stop()
        assert running.pop("impatient").wait() == 3
        wait_for(lambda: all("trying again" in (tmp_path / name).read_text() for name in running))
        server.start()
        app.release()
        with app:
            outputs = {name: process.communicate(timeout=60)[0] for name, process in running.items()}

    assert {name: process.returncode for name, process in running.items()} == dict.fromkeys(running, 0)
    assert json.loads(outputs["gradual"])["outcomes"]["succeeded"] == 3
    assert ([app.effects()["charge", each] for each in orders], forks(database)) == ([1] * 4, 4)


def forks(database):
    return database.value("SELECT count(*) FROM workflow_status WHERE forked_from IS NOT NULL")


def test_a_database_that_was_never_reached_is_not_waited_for(server):
    server.stop()
    assert run_cli("--db", server.url, "workflow", "wait", "held").status == 3
    server.start()

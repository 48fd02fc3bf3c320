"""The command line as a process: pipes, signals, imports and crashes."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import PYTHON, wait_for
from tests.support.reading import sessions

PROGRAM = [sys.executable, "-m", "dbos_tui"]


@pytest.fixture(scope="module")
def database(seeded):
    return seeded(PYTHON, "sqlite")


@pytest.fixture(autouse=True)
def _buffered(monkeypatch):
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)


@pytest.fixture
def closed_pipe():
    reader, writer = os.pipe()
    os.close(reader)
    yield writer
    os.close(writer)


@pytest.mark.parametrize("command", ["workflow list --json", "workflow get order-1 --raw input", "--help"])
def test_a_closed_pipe_is_quiet(database, closed_pipe, command):
    words = [*PROGRAM, "--db", database.url, *command.split()]
    done = subprocess.run(words, stdout=closed_pipe, stderr=subprocess.PIPE)
    assert (done.returncode, done.stderr) == (0, b"")


def test_the_status_survives_a_closed_pipe_for_messages(database, closed_pipe):
    words = [*PROGRAM, "--db", database.path.with_name("absent"), "queue", "list"]
    assert subprocess.run(words, stdout=closed_pipe, stderr=closed_pipe).returncode == 3


def test_a_terminal_that_is_not_utf8_gets_escapes(database, monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    done = subprocess.run([*PROGRAM, "--db", database.url, "workflow", "get", "echo-1"], capture_output=True)
    assert (done.returncode, b"caf\\xe9" in done.stdout) == (0, True)


def test_a_listing_loads_no_interface_and_no_decoder(database):
    words = [sys.executable, "-X", "importtime", *PROGRAM[1:], "--db", database.url, "workflow", "list"]
    report = subprocess.run(words, capture_output=True, text=True, check=True).stderr
    loaded = {line.split()[-1] for line in report.splitlines()}
    assert loaded & {"sqlite3", "textual", "psycopg", "yaml", "dbos_tui.payloads", "dbos_tui.actions"} == {
        "sqlite3"
    }


def test_ctrl_c_leaves_no_query_on_the_server(empty):
    database = empty(PYTHON, "postgres")
    database.execute("DROP TABLE queues")
    database.execute("CREATE VIEW queues AS SELECT 'slow' AS name FROM pg_sleep(60)")
    words = [*PROGRAM, "--db", database.url, "queue", "list"]
    with subprocess.Popen(words, stderr=subprocess.PIPE) as process:
        wait_for(lambda: sessions(database, "wait_event = 'PgSleep'"))
        process.send_signal(signal.SIGINT)
        assert (process.stderr.read(), process.wait()) == (b"", 130)
    wait_for(lambda: not sessions(database), "the query to end sooner than its timeout would", timeout=5)


def test_an_unexpected_error_writes_a_report_with_no_secret_in_it(database, cli, monkeypatch):
    def broken(workflow):
        raise ValueError(f"hunter2 {workflow}")

    monkeypatch.setattr("dbos_tui.present.json_documents.iso", broken)
    result = cli("--db", database.url, "workflow", "list", "order-1", "--json")
    message, _, path = result.err.strip().partition("; a report is in ")
    assert (result.status, message) == (1, "dbos-tui: unexpected ValueError")
    assert Path(path).is_relative_to(os.environ["XDG_STATE_HOME"])
    report = Path(path).read_text()
    assert ("broken" in report, "hunter2" in report, "order-1" in report) == (True, False, False)

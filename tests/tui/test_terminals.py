"""The program as a process, in tmux and over ssh."""

import os
import re
import shlex
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import pytest

from tests.support import PYTHON, wait_for
from tests.support.proxy import Proxy
from tests.support.reading import sessions
from tests.support.sshd import sshd
from tests.support.tmux import PROGRAM, Tmux

BEYOND_16_COLOURS = re.compile(r"\x1b\[[0-9;]*[34]8;[25];")
ANY_COLOUR = re.compile(r"\x1b\[(?:[0-9]+;)*(?:[349][0-8]|10[0-7])[;m]")


@pytest.fixture(scope="module")
def database(seeded):
    return seeded(PYTHON, "sqlite")


def test_copying_resizing_and_quitting_work_over_ssh(database, tmp_path):
    folders = [f"{name}={os.environ[name]}" for name in ("XDG_CONFIG_HOME", "XDG_STATE_HOME")]
    remote = shlex.join(["env", *folders, *PROGRAM, "--db", database.url, "--filter", "order-3"])
    with sshd(tmp_path) as ssh, Tmux([*ssh, "-t", remote]) as terminal:
        terminal.see("at step 3, charge").press("y", "Enter")
        assert wait_for(lambda: terminal.clipboard) == "order-3"
        for width, height in ((250, 60), (30, 6), (100, 30)):
            terminal.resize(width, height)
            wait_for(lambda: _ends_its_frames_at(terminal, width))  # noqa: B023
        assert terminal.press("q").exits_cleanly()


def _ends_its_frames_at(terminal, width):
    return any(len(line) == width and line.endswith("╮") for line in terminal.text.splitlines())


@pytest.mark.parametrize(
    ("environment", "has_16", "has_more"),
    [
        ({"TERM": "xterm-256color"}, True, True),
        ({"TERM": "xterm"}, True, False),
        ({"TERM": "xterm-256color", "NO_COLOR": "1"}, False, False),
        ({"TERM": "xterm-256color", "NO_COLOR": ""}, True, True),
    ],
)
def test_it_uses_no_more_colours_than_the_terminal_takes(database, environment, has_16, has_more):
    with Tmux([*PROGRAM, "--db", database.url, "--filter", "order-3"], **environment) as terminal:
        terminal.see("✗ ERROR", "failed at step 3").press("f").see("Keeps").press("Escape")
        wait_for(lambda: "Keeps" in terminal.written)
        written = terminal.written
    assert (bool(ANY_COLOUR.search(written)), bool(BEYOND_16_COLOURS.search(written))) == (has_16, has_more)


def test_times_are_local_and_u_switches_to_utc(seeded):
    database = seeded(PYTHON, "sqlite")
    database.execute("UPDATE workflow_status SET created_at = 1700000000000 WHERE workflow_uuid = 'order-1'")
    command = [*PROGRAM, "--db", database.url, "--open", "order-1"]
    with Tmux(command, size=(120, 40), TZ="Asia/Tokyo") as terminal:
        terminal.see("It succeeded").press("Left").see("JST", "2023-11-15 07:13:20")
        terminal.press("u").see("UTC", "2023-11-14 22:13:20")


@pytest.mark.parametrize("key", ["q", "C-c"])
def test_quitting_leaves_no_query_on_the_server(empty, key):
    database = empty(PYTHON, "postgres")
    database.execute("DROP TABLE queues")
    database.execute("CREATE VIEW queues AS SELECT 'slow' AS name FROM pg_sleep(60)")
    with Tmux([*PROGRAM, "--db", database.url]) as terminal:
        terminal.see("No workflows yet").press("3")
        wait_for(lambda: sessions(database, "wait_event = 'PgSleep'"))
        assert terminal.press(key).exits_cleanly()
        wait_for(lambda: not sessions(database), "the queries to end sooner than their timeout", timeout=5)


def test_quitting_does_not_wait_for_a_silent_server(seeded):
    with Proxy(seeded(PYTHON, "postgres")) as proxy, Tmux([*PROGRAM, "--db", proxy.url]) as terminal:
        terminal.see("SUCCESS")
        proxy.silence()
        assert terminal.press("3").see("Loading").press("q").exits_cleanly()


def test_quitting_does_not_wait_for_a_locked_file(seeded):
    database = seeded(PYTHON, "sqlite")
    database.execute("PRAGMA journal_mode = DELETE")
    with (
        Tmux([*PROGRAM, "--db", database.url]) as terminal,
        closing(sqlite3.connect(database.path)) as holder,
    ):
        terminal.see("SUCCESS")
        holder.execute("BEGIN EXCLUSIVE")
        assert terminal.press("3").see("Loading").press("C-c").exits_cleanly()


def test_an_unexpected_error_restores_the_terminal_and_names_its_report(database):
    sabotage = (
        "import sys; from dbos_tui.cli.main import main; from dbos_tui.tui.views.panes import queues;"
        "queues.QueuesPane.__init__ = lambda *_: {}['hunter' + '2']; sys.exit(main())"
    )
    with Tmux([sys.executable, "-c", sabotage, "--db", database.url]) as terminal:
        assert terminal.see("SUCCESS").press("3").exits_cleanly(1)
        message, path = terminal.text.splitlines()[0].split("; a report is in ")
    report = Path(path).read_text()
    assert (message, "KeyError" in report, "hunter2" in report) == (
        "dbos-tui: unexpected KeyError",
        True,
        False,
    )


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("", "needs a terminal"),
        ("--json", "--json is for a command"),
        ("--demo", "brings its own database"),
        ("--refresh 0.001", "--refresh takes"),
        ("--filter stauts:error", "status"),
    ],
)
def test_bad_start_options_are_refused_in_one_line(database, cli, words, cause):
    result = cli("--db", database.url, *words.split())
    assert (result.status, result.err.count("\n"), cause in result.err) == (2, 1, True)

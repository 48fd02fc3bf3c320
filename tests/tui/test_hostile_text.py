"""Stored text that attacks a terminal is shown as text, and the frames around it stay straight."""

import pytest
from rich.cells import cell_len

from tests.support.hostile import RAW, hostile_id
from tests.support.tmux import PROGRAM, Tmux
from tests.tui.driver import Tui

TOURS = {
    "panes": "1 j enter 3 j j enter escape 4 j enter escape 5 j j tab G enter",
    "pickers": "a escape : escape y escape y enter y down down down enter ? escape",
    "completion": "/ =name: tab enter escape / =queue: tab enter escape / =app: tab enter",
    "application dialogs": "1 v escape e escape A escape",
    "queue dialogs": "3 j e escape p enter H",
    "schedule dialogs": "4 t escape b escape n escape D escape p enter j t escape p escape",
    "many": "* r escape c escape D escape escape space space d",
}
WORKFLOW_TOUR = (
    "right right right right right tab j y escape t e escape x escape f escape R escape m escape c escape"
)
WORKFLOWS = (
    "order-2",
    "order-4",
    "echo-1",
    "parent-2",
    "publisher-1",
    "receiver-2",
    "backlog-1",
    "tolerant-1",
)


@pytest.fixture(scope="module")
def database(hostile):
    return hostile("postgres")


def walk(tui, tour):
    seen = ""
    for key in tour.split():
        tui.type(key[1:]) if key.startswith("=") else tui.press(key)
        lines = tui.lines
        assert not RAW.search("".join(lines)), key
        assert {cell_len(line) for line in lines} == {tui.app.size.width}, key
        assert "\n" not in "".join(lines)
        seen += "".join(lines)
    return seen


@pytest.mark.parametrize("tour", TOURS)
def test_every_pane_and_dialog_escapes_stored_text(hostile, tour):
    with Tui(hostile("sqlite").url, interval=600) as tui:
        assert "[/tmp/f]" in walk(tui, TOURS[tour])


@pytest.mark.parametrize("workflow_id", WORKFLOWS)
def test_every_view_of_a_workflow_escapes_stored_text(database, workflow_id):
    with Tui(database.url, open=hostile_id(workflow_id), interval=600, size=(80, 24)) as tui:
        assert "[/tmp/f]" in walk(tui, WORKFLOW_TOUR)


def test_a_hostile_id_is_forked_and_exported_under_a_harmless_name(hostile, tmp_path, monkeypatch):
    database = hostile("sqlite")
    monkeypatch.chdir(tmp_path)
    with Tui(database.url, open=hostile_id("order-3"), interval=600) as tui:
        walk(tui, "x enter f enter")
        assert database.workflow(tui.screen.workflow_id)["forked_from"] == hostile_id("order-3")
        walk(tui, "d j escape H")
    [export] = tmp_path.iterdir()
    assert (export.is_file(), export.name.isprintable()) == (True, True)


def test_nothing_stored_reaches_a_real_terminal_raw(database):
    with Tmux([*PROGRAM, "--db", database.url], size=(250, 60)) as terminal:
        terminal.see("Steps · ")
        for key, text in (
            ("1", "LATEST"),
            ("3", "payments"),
            ("4", "nightly"),
            ("5", "failures"),
            ("q", "ended"),
        ):
            terminal.press(key).see(text)
        written = terminal.written
    assert "owned" in written
    assert [
        piece for piece in ("\x1b]0;owned", "owned\x07", "\x9b", "\x85", "\u202e") if piece in written
    ] == []

"""Editing an input or a result on the way to a fork or a start."""

import json
import shlex
import sys

import pytest

from tests.support import PYTHON, LiveApp
from tests.support.hostile import RAW, hostile_id
from tests.support.operator import Operator
from tests.support.tmux import PROGRAM, Tmux
from tests.tui.driver import Tui

TO_INPUT = ("up", "space", "down", "down", "down")
TO_RESULT = (*TO_INPUT, "down")


@pytest.fixture(scope="module")
def database(seeded):
    return seeded(PYTHON, "sqlite")


def test_a_live_application_runs_what_was_edited(empty):
    with LiveApp(PYTHON, empty(PYTHON, "sqlite")) as app:
        app.outage("charge", "wrong")
        app.run("checkout", "wrong", id="wrong")
        with Tui(app.database.url, size=(80, 24), open="wrong") as tui:
            tui.press("f").send(*TO_INPUT).press("ctrl+n").see("Input of wrong")
            tui.send("down", "end", "left", *["backspace"] * 5).type("right").press("enter")
            tui.see("from step 1 (reserve)", "repeats-effects").click("To run reserve again")
            tui.see('argument 1: "wrong" → "right"').press("enter")
            assert app.wait(tui.screen.workflow_id) == "SUCCESS"

            tui.press("escape", "f").see("duplicate").send(*TO_RESULT).press("ctrl+n")
            tui.see("Result of step 2, charge, as in another run", '"key": "right"').press("enter")
            tui.see("after step 2 (charge)", "Step charge does not run").press("enter")
            assert app.wait(tui.screen.workflow_id) == "SUCCESS"

            tui.choose("Start workflow").type("check").press("ctrl+n", "tab", "ctrl+n").see("Input, as in")
            tui.press("f7").paste('[\r\n\t"new"\r\n]').press("enter").see("Start workflow checkout")
            tui.press("enter")
            assert app.wait(tui.screen.workflow_id) == "SUCCESS"
        done = {
            key: [step for step, its in app.effects().elements() if its == key]
            for key in ("wrong", "right", "new")
        }
    whole = ["reserve", "charge", "ship"]
    assert done == {"wrong": ["reserve", "ship"], "right": whole, "new": whole}


def test_a_mistake_keeps_the_editor_open_and_escape_discards(database, monkeypatch):
    for name in ("VISUAL", "EDITOR"):
        monkeypatch.delenv(name, raising=False)
    with Tui(database.url, open="order-3") as tui:
        tui.press("k", "f").send(*TO_INPUT).press("ctrl+n").type("q").press("enter").see("This is not JSON")
        tui.press("backspace", "ctrl+o").see("Set EDITOR").press("escape").see("Input the original's")
        tui.type("[1]").see("from step 2 (gift_wrap), with a new input")
        tui.press("tab").type("nothing").press("ctrl+n").see("No step 'nothing' is recorded")


def test_the_editor_escapes_stored_text_and_returns_it_unchanged(hostile):
    with Tui(hostile("sqlite").url, open=hostile_id("order-2")) as tui:
        tui.press("k", "f").send(*TO_INPUT).press("ctrl+n").see("Input of")
        assert not RAW.search("".join(tui.lines))
        assert "The input is the same as the original's." in tui.press("enter").screen.plan.warnings


def test_an_input_is_edited_in_the_external_editor(database, tmp_path):
    script = tmp_path / "my editor.py"
    script.write_text(
        "import pathlib, sys\n"
        "path = pathlib.Path(sys.argv[1])\n"
        "typed = input(f'editing {path.read_text().split()[1]} in {path.parent}: ')\n"
        "path.write_text(typed) if typed else sys.exit(3)\n"
    )
    command = [*PROGRAM, "--db", database.url, "--open", "order-4"]
    editor = shlex.join([sys.executable, str(script)])
    with Tmux(command, VISUAL="", EDITOR=editor, TMPDIR=tmp_path) as terminal:
        terminal.see("charge").press("f").see("Keeps").press("Up", "Space").see("New ID").press(
            "Down", "Down", "Down", "C-n"
        ).see("Input of")
        terminal.press("C-o").see('editing "order-4"').press("Enter").see("not used")
        terminal.press("C-o").see('editing "order-4"').press(json.dumps(["order-9"]), "Enter")
        terminal.see("repeats-effects").press("Tab", "Tab", "Space")
        terminal.see('"order-4" → "order-9"').press("Enter").see("ENQUEUED").press("C-c")
        assert terminal.exits_cleanly()
    assert list(tmp_path.iterdir()) == [script]
    assert len(Operator(database).run("workflow list input:order-9 --json").json) == 1

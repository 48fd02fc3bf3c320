"""The one list of problems: its order, where its cursor starts, and coming back to it."""

import tomllib

import pytest

from dbos_tui.config.folders import config_folder
from tests.support import PYTHON, LiveApp
from tests.tui.driver import Tui


@pytest.fixture(scope="module")
def outage(empty):
    """A database with an outage of ten orders that has stopped, and a smaller failure that has not."""
    database = empty(PYTHON, "sqlite")
    with LiveApp(PYTHON, database) as app:
        app.outage("charge")
        for order in [app.start("checkout", f"order-{n}", id=f"order-{n}") for n in range(10)]:
            app.wait(order)
        app.end_outage()
        for number in range(10, 14):
            app.run("checkout", f"order-{number}")
        app.run("body_error", "order-99")
    return database


def test_what_still_fails_comes_first_and_r_retries_the_outage(outage):
    with Tui(outage.url, size=(80, 24)) as tui:
        tui.press("5").see("still failing", "ago, 4 successes since")
        assert [(row.count, row.ongoing) for row in tui.table.rows] == [(1, True), (10, False)]
        tui.press("r").see("Retry 10")


def test_esc_returns_to_the_same_panel_and_row(outage):
    with Tui(outage.url) as tui:
        pane = tui.press("5").see("still failing").screen.pane
        tui.press("g", "enter").see("ValueError in body_error").press("escape")
        assert (tui.screen.focused, pane.table.cursor) == (pane.table, 0)

        tui.press("tab").see("Failure group")
        while pane.notes.row.note.label != "Filter":
            assert tui.screen.focused is pane.notes
            tui.press("j")
        tui.press("enter").see("It failed: ValueError").press("escape")
        assert (tui.screen.focused, pane.notes.row.note.label, pane.table.cursor) == (pane.notes, "Filter", 0)


def test_the_offered_line_ignores_the_group_and_the_heading_counts_it(outage):
    with Tui(outage.url) as tui:
        line = tui.press("5").see("Under [problems] in config.toml").screen.selection().ignore_line
    config_folder().mkdir(parents=True, exist_ok=True)
    (config_folder() / "config.toml").write_text(f"[problems]\n{line}\n")
    with Tui(outage.url) as tui:
        tui.press("5").see("10 expected failures ignored", "Problems (1)")
        both = tomllib.loads(tui.screen.selection().ignore_line)["ignore"]
        assert both == [*tomllib.loads(line)["ignore"], tui.table.row.failures.filter]

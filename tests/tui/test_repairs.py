"""A repair is followed to its end in the TUI, under a live application."""

import pytest

from dbos_tui.model.repairs import RepairProgress
from dbos_tui.tui.views.repair import bar_pieces
from tests.support import PYTHON, LiveApp, wait_for
from tests.support.tmux import PROGRAM, Tmux
from tests.tui.driver import Tui

ORDERS = 12


def fail_orders(app, count=ORDERS):
    app.outage("charge")
    ids = [app.start("checkout", f"order-{number}", id=f"order-{number}") for number in range(count)]
    assert {app.wait(each) for each in ids} == {"ERROR"}


def forks(database):
    return database.value("SELECT count(*) FROM workflow_status WHERE forked_from IS NOT NULL")


@pytest.fixture
def failed_unattended(empty):
    """Return a database with an outage, and no application left to run the retries."""
    with LiveApp(PYTHON, empty(PYTHON, "sqlite")) as app:
        fail_orders(app)
    return app.database


def test_an_outage_is_repaired_and_seen_to_recover_in_three_keys(empty):
    with LiveApp(PYTHON, empty(PYTHON, "postgres")) as app:
        fail_orders(app)
        app.end_outage()
        with Tmux([*PROGRAM, "--db", app.database.url]) as terminal:
            terminal.see("order-11").press("5").see("r retry")
            terminal.press("r").see(f"Retry {ORDERS} workflows", "[x] Gradually")
            terminal.press("Enter").see(f"{ORDERS} succeeded", "finished")
            assert terminal.press("C-c").exits_cleanly()
        assert [app.effects()["ship", f"order-{number}"] for number in range(ORDERS)] == [1] * ORDERS


def test_a_gradual_retry_stops_while_the_cause_is_there_and_a_key_starts_the_rest(empty):
    with LiveApp(PYTHON, empty(PYTHON, "sqlite")) as app:
        fail_orders(app)
        with Tui(app.database.url, size=(80, 24), filter="status:error") as tui:
            tui.press("*", "r", "enter").see("the cause is still there", "failed again", "in the same way")
            spent = forks(app.database)
            assert spent <= 3
            assert "done" not in tui.words + tui.press("escape", "H").see(f"{spent} started").words
            app.end_outage()
            tui.press("enter").see(f"{ORDERS - spent} not started").press("A")
            tui.see(f"{ORDERS - spent} succeeded", f"{spent} failed again", "finished")
        with Tui(app.database.url) as later:
            later.press("H", "enter").see(f"{ORDERS - spent} succeeded", f"{spent} failed again")


def test_a_single_fork_that_fails_again_is_never_called_done(empty):
    with LiveApp(PYTHON, empty(PYTHON, "sqlite")) as app:
        fail_orders(app, 1)
        with Tui(app.database.url, open="order-0") as tui:
            assert "done" not in tui.press("r", "enter").words.lower()
            tui.see("1 failed again")


def test_leaving_does_not_stop_it_quitting_asks_first_and_s_stops(failed_unattended):
    database = failed_unattended
    with Tui(database.url, size=(80, 24), filter="status:error") as tui:
        tui.press("*", "r", "enter").see("1 queued", "11 not started", "esc leave it running")
        tui.press("escape", "q").see("11 workflows still to start").press("escape", "H", "enter")
        tui.see("wave 1 of").press("s").see("The rest will not start")
        tui.press("r").see("Retry 11 workflows").press("escape").send("q")
        assert tui.app._exit
    assert forks(database) == 1

    with Tui(database.url) as tui:
        tui.press("H", "enter").see("11 not started").press("r", "space").see("[ ] Gradually").press("enter")
        wait_for(lambda: forks(database) == ORDERS)


@pytest.mark.quick
def test_one_failure_among_thousands_has_a_cell_in_the_bar():
    pieces = bar_pieces(RepairProgress((), succeeded=9_000, failed=1, not_started=999), 40)
    assert "".join(piece.text for piece in pieces) == "█" * 36 + "▓" + "░" * 3

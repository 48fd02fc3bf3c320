"""The TUI survives its own errors, and views that are closed while their reads are under way."""

import gc
import logging
import threading
import weakref

import pytest

from dbos_tui.config.folders import state_folder
from dbos_tui.db.connection import Connection
from dbos_tui.reads.action_log import read_log
from dbos_tui.tui.runtime import worker
from dbos_tui.tui.runtime.poller import Poller
from tests.support import PYTHON, wait_for
from tests.support.proxy import Proxy
from tests.support.reading import sessions
from tests.support.tmux import PROGRAM, Tmux
from tests.tui.driver import Tui
from tests.tui.frozen_demo import load_frozen_demo


@pytest.fixture
def demo(tmp_path):
    path, now = load_frozen_demo(tmp_path)
    with Tui(path, now=now, interval=600) as tui:
        yield tui


def test_a_workflow_can_be_left_before_its_reads_return(demo):
    for _ in range(2):
        demo.send(*["j", "enter", "2"] * 3, "enter", "t", "escape", "d", "2")
    assert demo.settle().screen is demo.app.router.main


def test_a_closed_screen_and_its_cached_lines_are_garbage_collected(demo):
    view = demo.press("enter").screen.view
    held = [weakref.ref(each) for each in (view, view.steps._styles_cache)]
    del view
    demo.press("escape", "enter", "escape")
    wait_for(lambda: gc.collect() >= 0 and not any(each() for each in held), timeout=10)


def test_a_late_result_does_not_reach_a_closed_view(demo):
    answers, handed_over = [], threading.Event()
    view = demo.press("enter").screen.view

    def read_then_leave():
        Poller(view, demo.session, answers.append).start(lambda _: "late", answers.append)
        demo.session.front.submit(lambda _: handed_over.set())
        handed_over.wait()
        demo.app.pop_screen()

    demo.app.call_later(read_then_leave)
    assert demo.send().settle().screen is demo.app.router.main
    assert answers == []


@pytest.mark.parametrize("key", ["a", "t"])
def test_closing_a_dialog_or_screen_cancels_its_read(demo, monkeypatch, key):
    released, interrupted = threading.Event(), threading.Event()
    monkeypatch.setattr(worker, "INTERRUPT_AFTER_SECONDS", 0)
    monkeypatch.setattr(demo.session.front.db, "interrupt", interrupted.set)
    began = []
    monkeypatch.setattr(demo.session.front.db, "read", lambda *_, **__: began.append(1) or released.wait())
    demo.tolerates_faults = True  # what the stuck read returns is no answer
    try:
        demo.send(key).until(lambda: began).send("escape").until(interrupted.is_set, "the interrupt")
    finally:
        released.set()


@pytest.mark.parametrize(
    ("keys", "recovered"),
    [("3", "renewals"), ("5", "Failure group"), ("enter", "It succeeded"), ("t", "TOOK"), ("a", "billing")],
)
def test_an_unexpected_error_fails_only_one_view_which_tries_again(
    demo, monkeypatch, caplog, keys, recovered
):
    demo.filter("order-1055").tolerates_faults = True
    with monkeypatch.context() as patch, caplog.at_level(logging.DEBUG, "dbos_tui"):
        for method in ("rows", "batch"):
            patch.setattr(Connection, method, lambda *_, **__: {}["hunter" + "2"])
        demo.press(keys).see("Unexpected KeyError")
    demo.until(lambda: "Unexpected" not in demo.words).see(recovered)
    report = "".join(path.read_text() for path in state_folder().glob("crash-*"))
    for written in (report, caplog.text):
        assert ("KeyError" in written, "hunter2" in written) == (True, False)


def test_the_action_log_opens_while_the_database_is_silent(seeded, cli):
    with Proxy(seeded(PYTHON, "postgres")) as proxy, Tui(proxy.url) as tui:
        assert cli("--db", proxy.url, "workflow", "fork", "order-3", "--yes").status == 0
        proxy.silence()
        tui.send("5", "H").see("workflow fork").send("enter").see("order-3")


def test_quitting_during_a_write_finishes_the_batch_and_logs_it(seeded):
    database = seeded(PYTHON, "postgres")
    with (
        Tmux([*PROGRAM, "--db", database.url, "--open", "order-3"]) as terminal,
        database.connect() as holder,
    ):
        terminal.see("failed at step 3").press("f").see("Keeps")
        holder.execute("BEGIN; LOCK dbos.workflow_status IN SHARE MODE")
        terminal.press("Enter")
        wait_for(lambda: sessions(database, "wait_event_type = 'Lock'"))
        terminal.press("C-c").see("finishing the current batch")
        holder.execute("COMMIT")
        assert terminal.see("workflow fork: 1 queued").exits_cleanly()
    (entry,) = read_log()
    assert database.workflow(entry.results[0].new_workflow_id)["forked_from"] == "order-3"

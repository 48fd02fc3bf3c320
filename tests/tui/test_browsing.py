"""Navigation: the list, its filter, the details, and moving between panes."""

import re

import pytest

from dbos_tui.config.saved_state import SavedState
from tests.support import PYTHON, LiveApp
from tests.support.reading import add_workflows
from tests.tui.driver import Tui


def test_a_failed_workflow_opens_on_its_failed_step_and_error(seeded_db):
    with Tui(seeded_db.url) as tui:
        tui.filter("order-3").press("enter").see("failed at step 3, charge", "GatewayDown: 503")
        assert tui.screen.view.steps.row.step.name == "charge"
        tui.press("i").see('"gift": true')
        tui.send("tab", "escape", "escape").settle()
        assert (tui.screen, tui.ids) == (tui.app.router.main, ["order-3"])
        tui.press("escape")
        assert len(tui.ids) > 30


def test_the_tui_and_the_command_line_name_the_same_failed_step(seeded, cli):
    database = seeded(PYTHON, "sqlite")
    # tolerant-2 goes on past a failed lookup. Here 300 steps lie between that and the charge that ends it.
    database.execute(
        "UPDATE operation_outputs SET function_id = 302 WHERE workflow_uuid = 'tolerant-2'"
        " AND function_id = 2"
    )
    database.execute_many(
        "INSERT INTO operation_outputs (workflow_uuid, function_id, function_name, started_at_epoch_ms,"
        " completed_at_epoch_ms)"
        " SELECT workflow_uuid, ?, 'pack', completed_at_epoch_ms, completed_at_epoch_ms"
        " FROM operation_outputs WHERE workflow_uuid = 'tolerant-2' AND function_id = 1",
        [[number] for number in range(2, 302)],
    )
    with Tui(database.url, filter="status:error", interval=600) as tui:
        named = {}
        for workflow_id in tui.ids:
            said = cli("--db", database.url, "workflow", "why", workflow_id).out
            named[workflow_id] = re.search(r"It failed(.*?: )", said)[1]
            tui.see(f"It failed{named[workflow_id]}").press("j")
        assert (named["tolerant-2"], named["body-error-1"]) == (" at step 302, charge: ", ": ")
        steps = tui.filter("tolerant-2").press("enter").screen.view.steps
        assert steps.row.step.function_id == 302
        assert tui.press("g").screen.view.steps.row.step.name == "lookup"


def test_keys_typed_ahead_reach_the_right_screen(seeded):
    with Tui(seeded(PYTHON, "sqlite").url) as tui:
        tui.send("3", "4", "/", *"stat", "tab", *"canc", "tab", "enter", "?", "escape").settle()
        assert tui.ids == ["cancelled-1"]
        assert SavedState.load().filter_history[0] == "status:cancelled"


def test_a_pasted_id_that_is_not_a_valid_filter_is_found(seeded):
    database = seeded(PYTHON, "sqlite")
    database.execute(
        "UPDATE workflow_status SET workflow_uuid = 'order:42' WHERE workflow_uuid = 'backlog-3'"
    )
    with Tui(database.url) as tui:
        assert tui.filter("order:42").ids == ["order:42"]
        tui.filter("order:43").see("Filter workflows", "unknown key")


def test_a_child_opens_across_applications_and_escape_comes_back(shared_db):
    with Tui(shared_db.url, apps=["shop"], open="shop-parent") as tui:
        tui.press("enter").see("shop-parent.1", "billing")
        assert tui.screen.workflow_id == "shop-parent.1"
        assert tui.press("escape").screen.workflow_id == "shop-parent"


def test_the_scope_holds_in_every_pane(shared_db):
    with Tui(shared_db.url) as tui:
        tui.press("3", "4", "1").until(lambda: "reports" in tui.words)
        tui.press("a").type("billing").press("enter").see("app: billing + unclaimed")
        assert set(tui.press("3").ids) - {"_dbos_internal_queue"} == {"invoices", "common"}
        assert set(tui.press("4").ids) == {"billing-monthly", "common-yearly"}
        assert {row.app for row in tui.press("2").table.rows} == {"billing", None}
        tui.press("a").type("unclaimed only").press("enter")
        assert set(tui.ids) == {"unclaimed-1", "unclaimed-2"}


def test_a_mistyped_application_gets_the_same_hint_as_on_the_command_line(shared, cli):
    url = shared("sqlite").url
    doubt = "application named 'biling' is known here; did you mean 'billing'?"
    assert doubt in cli("--db", url, "--app", "biling", "queue", "list").err
    with Tui(url, apps=["biling"]) as tui:
        for pane in "2345":
            tui.press(pane).see(doubt)


def test_the_sparkline_covers_the_time_that_the_filter_names(empty):
    database, hour = empty(PYTHON, "sqlite"), 3_600_000
    now = 1_000_000 * hour
    ages = (hour // 2, 30 * hour, 70 * hour)
    add_workflows(database, [{"workflow_uuid": f"w{age}", "created_at": now - age} for age in ages])
    with Tui(database.url, now=now) as tui:
        tui.see("▁▁▁▁▁▁▁▁▁▁▁█ 1 in 24h")
        tui.filter("since:3d").see("█▁▁▁▁▁▁█▁▁▁█ 3 in 3d")
        tui.filter("since:1h").see("▁▁▁▁▁▁█▁▁▁▁▁ 1 in 1h")
        tui.filter("since:3d until:1d").see("█▁▁▁▁▁▁▁▁▁█▁ 2 in 2d")


def test_a_queue_or_schedule_lists_its_workflows_and_escape_returns(seeded_db):
    with Tui(seeded_db.url) as tui:
        tui.press("3", "j", "enter")
        assert {row.queue for row in tui.table.rows} == {"payments"}
        assert tui.press("escape").table.row.name == "payments"
        assert [row.name for row in tui.press("4", "enter").table.rows] == ["tick"] * 3


def test_the_cursor_marks_and_dialog_keep_their_workflow_as_rows_arrive(seeded_db):
    with Tui(seeded_db.url, filter="name:checkout") as tui, LiveApp(PYTHON, seeded_db, version="v2") as app:
        tui.press(*"j" * tui.ids.index("order-3"))
        marked = tui.press("k").table.row.id
        tui.press("space", "f").see("Fork order-3")
        app.run("checkout", "late", id="late")
        tui.until(lambda: tui.ids[0] == "late").see("Fork order-3").press("escape")
        assert (tui.table.row.id, list(tui.table.marked)) == ("order-3", [marked])


def test_following_new_rows_keeps_only_a_window_of_them(seeded, monkeypatch):
    monkeypatch.setattr("dbos_tui.tui.runtime.paging.WINDOW_ROWS", 100)
    database = seeded(PYTHON, "sqlite")
    newest = database.value("SELECT max(created_at) FROM workflow_status")
    with Tui(database.url) as tui:
        for turn in range(1, 9):
            ids = [f"new-{turn}-{n}" for n in range(20)]
            add_workflows(database, [{"workflow_uuid": each, "created_at": newest + turn} for each in ids])
            tui.until(lambda: tui.ids[0] in ids)  # noqa: B023
        assert len(tui.ids) <= 100
        seen = set(tui.press("F").ids)
        for _ in range(16):
            seen |= set(tui.press("pagedown").ids)
    assert seen == set(database.column("SELECT workflow_uuid FROM workflow_status"))


def test_scrolling_reaches_every_row_once_and_end_is_the_oldest(scale):
    database = scale()
    order = 'ORDER BY created_at DESC, workflow_uuid COLLATE "C" DESC'
    expected = database.column(f"SELECT workflow_uuid FROM workflow_status {order}")
    with Tui(database.url, interval=600) as tui:
        seen = dict.fromkeys(tui.ids)
        for _ in range(25):
            seen |= dict.fromkeys(tui.press("pagedown").ids)
        assert len(seen) > 350
        assert list(seen) == expected[: len(seen)]
        assert tui.press("G").table.row.id == expected[-1]
        assert tui.press("g").table.row.id == expected[0]


def test_the_largest_workflows_open_and_end_goes_to_their_last_step(scale):
    database = scale()
    with Tui(database.url, interval=600) as tui:
        for workflow_id in ("big-steps", "big-fanout"):
            last = database.value(
                "SELECT max(function_id) FROM operation_outputs WHERE workflow_uuid = ?", [workflow_id]
            )
            steps = tui.filter(workflow_id).press("enter", "G").screen.view.steps
            assert (steps.row.step.function_id, len(steps.rows) < last) == (last, True)


@pytest.mark.parametrize(
    ("term", "found"), [("input:order-3", ["order-3"]), ("error:invalid", ["body-error-1"])]
)
def test_a_filter_searches_inside_pickles(seeded_db, term, found):
    with Tui(seeded_db.url, filter=term) as tui:
        assert tui.ids == found


def test_a_large_value_previews_then_loads_and_saves_whole(empty, tmp_path):
    database = empty(PYTHON, "sqlite")
    with LiveApp(PYTHON, database) as app:
        app.run("echo", ["x" * 1_500_000, "the end"], id="large")
    with Tui(database.url, open="large") as tui:
        tui.press("tab").see("L loads it whole").press("s", "ctrl+u").paste(str(tmp_path / "value"))
        tui.press("enter").see("Saved to")
        assert (tmp_path / "value").stat().st_size > 2_000_000
        tui.press("L", "/").type("the end").press("enter").see("1 match", '"the end"')


def test_saving_refuses_to_overwrite_unless_asked(seeded, tmp_path):
    path = tmp_path / "order.json"
    path.write_text("mine")
    with Tui(seeded(PYTHON, "sqlite").url, open="order-1") as tui:
        tui.press("x", "ctrl+u").paste(str(path)).press("enter").see("already exists")
        assert path.read_text() == "mine"
        tui.press("tab", "tab", "space", "enter")
        assert "order-1" in path.read_text()


def test_messages_events_and_streams_show_their_state(seeded_db):
    with Tui(seeded_db.url, open="publisher-1") as tui:
        tui.click("Data").see("status", "receipt", "progress[1] closed", "log[0] open")
        tui.filter("receiver-2").click("Data").see("aproval unread")


def test_the_mouse_selects_opens_and_switches(seeded):
    with Tui(seeded(PYTHON, "sqlite").url, filter="name:body_error") as tui:
        tui.click("3 Queues").click("payments")
        assert tui.table.row.name == "payments"
        tui.click("2 Workflows").click("body-error-1", times=2)
        assert tui.screen.workflow_id == "body-error-1"
        tui.click("? help").see("Everywhere")


def test_the_trace_unfolds_children_to_reach_the_error_and_zooms(seeded_db):
    with Tui(seeded_db.url, open="parent-2") as tui:
        table = tui.press("t").screen.table
        assert {row.workflow.id for row in table.rows if row.line} == {"parent-2"}
        now = tui.session.clock().now
        ends = [row.stretches(now)[-1].end for row in table.rows if row.workflow.id == "parent-2"]
        assert ends[0] == max(ends)
        tui.press("e", "e")
        assert (table.row.workflow.id, table.row.line.step.name) == ("parent-2.2", "charge")
        ruler = table.columns[-1].title
        assert tui.press("+").screen.table.columns[-1].title != ruler
        assert tui.press("-").screen.table.columns[-1].title == ruler
        tui.press("/").type("parent-2.1").press("enter")
        assert table.row.workflow.id == "parent-2.1"
        working = [row for row in table.rows if (not row.line.waits if row.line else not row.unfolded)]
        assert tui.press("s").screen.table.row.took(now) == max(row.took(now) for row in working)


def test_two_marked_workflows_are_compared(seeded_db):
    with Tui(seeded_db.url, filter="id:order-1,order-3") as tui:
        tui.press("space", "space", "d").see("They diverge at step 1", "different paths at step 2")
        assert tui.screen.table.row.first_divergence


def test_copying_offers_the_id_the_value_the_command_and_a_summary(seeded):
    database = seeded(PYTHON, "sqlite")
    with Tui(database.url, open="order-2") as tui:
        copied = [tui.press("y", *["down"] * nth, "enter").app.clipboard for nth in range(4)]
    assert copied[0] == "order-2"
    assert copied[1].startswith("GatewayDown: 503")
    assert copied[2] == f"dbos-tui --db {database.url} workflow get order-2"
    assert "Status: ERROR\n" in copied[3]


def test_every_pane_opens_on_every_release(seeded, release):
    with Tui(seeded(*release).url, filter="order-3") as tui:
        tui.see("failed at step", "charge")
        assert "payments" in tui.press("3").ids
        tui.press("1", "4", "5").see("failures")


@pytest.mark.parametrize("language", ["go", "java"])
def test_every_workflow_of_the_samples_opens(sample, language):
    with Tui(sample(language).url, interval=600) as tui:
        view = tui.app.router.main.workflows.view
        for workflow_id in tui.ids:
            assert view.inspection.workflow.id == workflow_id
            tui.send("right", "j").settle()

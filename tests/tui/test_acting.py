"""Actions taken by keys, and carried out by live applications."""

from dbos_tui.actions.catalog import ACTIONS
from tests.support import PYTHON, LiveApp, wait_for
from tests.support.reading import sessions
from tests.tui.driver import Tui


def forks(database):
    return database.column("SELECT forked_from FROM workflow_status WHERE forked_from IS NOT NULL")


def fail_orders(app, count):
    app.outage("charge")
    for number in range(count):
        app.run("checkout", f"order-{number}", id=f"order-{number}")
    app.end_outage()


def test_a_fork_made_by_keys_succeeds_without_repeating_earlier_steps(empty_db):
    with LiveApp(PYTHON, empty_db) as app, Tui(empty_db.url) as tui:
        fail_orders(app, 1)
        tui.see("failed at step 2").press("f").see("Keeps 1 reserve").press("enter").see(
            "It succeeded", "copied"
        )
        assert empty_db.workflow(tui.screen.workflow_id)["forked_from"] == "order-0"
        assert [app.effects()[step, "order-0"] for step in ("reserve", "charge", "ship")] == [1, 1, 1]
        tui.press("H").see("workflow fork order-0")


def test_a_fork_starts_at_the_selected_step_and_is_planned_again_as_its_fields_change(seeded):
    database = seeded(PYTHON, "sqlite")
    with Tui(database.url, open="order-3") as tui:
        tui.press("k", "f").see("from step 2 (gift_wrap)")
        tui.press("backspace").type("two").see("No step 'two' is recorded").press("enter", "ctrl+u").type("1")
        tui.press("tab").type("v9").press("enter").see("v9")
        assert "order-3" not in forks(database)
        tui.press("ctrl+u", "tab", "space", "tab", "tab").type("again").press("enter")
        assert (tui.screen.workflow_id, database.steps("again")) == ("again", [])


def test_enter_typed_before_the_plan_shows_does_nothing(seeded):
    database = seeded(PYTHON, "sqlite")
    with Tui(database.url, open="order-3") as tui:
        tui.session.front.submit(lambda _: wait_for(lambda: released))
        released = []
        tui.send("f", "enter")
        released.append(True)
        tui.settle().see("Fork order-3")
    assert "order-3" not in forks(database)


def test_a_failure_group_is_retried_one_first_then_the_rest(empty_db):
    with LiveApp(PYTHON, empty_db) as app:
        fail_orders(app, 5)
        with Tui(empty_db.url) as tui:
            tui.press("5", "r", "tab", "space").click("Try one first").press("enter").see("1 succeeded")
            assert len(forks(empty_db)) == 1
            tui.press("5").see("1 recovered").press("r", "enter").see("4 succeeded")
        assert sorted(forks(empty_db)) == [f"order-{number}" for number in range(5)]
        wait_for(lambda: all(app.effects()["ship", f"order-{number}"] == 1 for number in range(5)))


def test_retrying_a_failure_group_includes_parents_that_failed_with_it(seeded):
    with Tui((database := seeded(PYTHON, "sqlite")).url) as tui:
        groups = [problem.failures for problem in tui.press("5", "g").table.rows]
        place = next(at for at, group in enumerate(groups) if group and "parent-2.2" in group.workflow_ids)
        tui.press(*"j" * place, "r").see("With children", "parent-2.2").press("enter").see("queued")
    assert {"parent-2", "parent-2.2", "order-3"} <= set(forks(database))


def test_a_group_that_ran_out_of_attempts_is_offered_resume(seeded):
    database = seeded(PYTHON, "sqlite")
    database.execute(
        "UPDATE workflow_status SET status = 'MAX_RECOVERY_ATTEMPTS_EXCEEDED' WHERE status = 'ERROR'"
    )
    with Tui(database.url) as tui:
        tui.press("5", "r").see("Resume workflow")


def test_a_schedule_paused_by_keys_stops_firing(empty_db):
    def runs(name):
        return empty_db.value(
            "SELECT count(*) FROM workflow_status WHERE workflow_uuid LIKE ?", [f"sched-{name}-%"]
        )

    def let_pass(ticks):
        start = runs("witness")
        wait_for(lambda: runs("witness") >= start + ticks)

    with LiveApp(PYTHON, empty_db) as app, Tui(empty_db.url) as tui:
        for name in ("beat", "witness"):
            app.create_schedule(name, "* * * * * *", None)
        wait_for(lambda: runs("beat"))
        tui.press("4", "p", "enter").see("PAUSED")
        let_pass(3)
        stopped_at = runs("beat")
        let_pass(2)
        assert runs("beat") == stopped_at


def test_p_on_a_workflow_explains_cancelling_and_r_resumes_it(empty):
    database = empty(PYTHON, "postgres")
    with LiveApp(PYTHON, database, queues={"payments": {"concurrency": 1}}) as app:
        app.wait_for_step(app.enqueue("payments", "blocker", "b"), "reserve")
        app.enqueue("payments", "checkout", "waiting", id="waiting")
        with Tui(database.url, open="waiting") as tui:
            tui.see("queue-full").press("p").see("DBOS has no pause").press("enter").see("CANCELLED")
            app.release()
            tui.press("r", "enter").see("It succeeded")


def test_a_sent_message_shows_as_read_once_the_workflow_receives_it(empty):
    database = empty(PYTHON, "postgres")
    with LiveApp(PYTHON, database) as app:
        app.wait_for_step(app.start("receiver", "approval", id="r"), "DBOS.sleep")
        with Tui(database.url, open="r") as tui:
            tui.press("m").type('{"ok": tru').see("JSON").type("e}").press("tab").type("approval").press(
                "enter"
            )
            tui.see("approval read", "SUCCESS")
        assert app.result("r") == {"ok": True}


def test_deleting_needs_the_confirmation_word_and_the_view_then_says_deleted(seeded_db):
    with Tui(seeded_db.url, open="order-1") as tui:
        tui.press("D", "enter").see("Type delete below").type("yes").press("enter")
        assert seeded_db.status("order-1") == "SUCCESS"
        tui.press("ctrl+u").type("delete").press("enter").see("order-1 was deleted")


def test_a_bulk_action_stops_between_batches(scale):
    database = scale()
    count = "SELECT count(*) FROM workflow_status"
    before = database.value(count)
    with Tui(database.url, filter="status:success", interval=600) as tui, database.connect() as holder:
        tui.press("*", "D").type("delete")
        planned = len(tui.screen.plan.planned)
        holder.execute("BEGIN; LOCK dbos.workflow_status IN SHARE MODE")
        tui.send("enter").see(f"0 of {planned:,}")
        wait_for(lambda: sessions(database, "wait_event_type = 'Lock'"))
        tui.send("escape").see("Stopping after this batch")
        holder.execute("COMMIT")
        tui.settle().see("done", "skipped")
    assert 0 < before - database.value(count) < planned


def test_read_only_refuses_every_action_with_the_reason(seeded):
    with Tui(seeded(PYTHON, "sqlite").url, read_only=True) as tui:
        for pane, noun in zip("1234", ("app", "workflow", "queue", "schedule"), strict=True):
            for key in {action.key for action in ACTIONS if action.noun == noun and action.key}:
                tui.app.clear_notifications()
                tui.press(pane, key).see("Cannot ", "--read-only")
                assert tui.screen is tui.app.router.main


def test_the_key_of_a_problems_remedy_works_on_the_problem(seeded):
    database = seeded(PYTHON, "sqlite")
    database.execute("UPDATE notifications SET created_at_epoch_ms = created_at_epoch_ms - 120000")
    database.execute(
        "UPDATE workflow_status SET created_at = created_at - 180000, updated_at = updated_at - 180000"
    )
    database.execute(
        "UPDATE operation_outputs SET started_at_epoch_ms = started_at_epoch_ms - 180000,"
        " completed_at_epoch_ms = completed_at_epoch_ms - 180000 WHERE workflow_uuid = 'receiver-2'"
    )
    with Tui(database.url) as tui:
        codes = [problem.code for problem in tui.press("5", "g").table.rows]
        tui.press(*"j" * codes.index("unread-message")).see("m send").press("m").see("Send message")


def test_a_remedy_opens_its_action(seeded):
    with Tui(seeded(PYTHON, "sqlite").url, open="delayed-1") as tui:
        tui.press("tab", "j", "enter").see("Change delay").type("now").see("delayed-1")


def test_the_history_tells_another_databases_actions_apart_at_80_columns(seeded, cli):
    here, other = seeded(PYTHON, "sqlite"), seeded(PYTHON, "sqlite")
    cli("--db", here.url, "workflow", "delete", "echo-1", "--yes")
    cli("--db", other.url, "workflow", "delete", "order-1", "--yes")
    with Tui(here.url, size=(80, 24)) as tui:
        tui.press("H").see("echo-1 1 done", "order-1 on another database")

"""With --yes and nothing more, no action does harm, and each printed way forward works."""

import shlex
from collections import Counter

import pytest

from tests.support import PYTHON, LiveApp, run_cli, wait_for
from tests.support.operator import Operator, contents

DAY = 86_400_000


@pytest.fixture(scope="module")
def running(empty, dialect):
    with LiveApp(PYTHON, empty(PYTHON, dialect)) as app:
        yield app


@pytest.fixture
def app(running):
    yield running
    running.end_outage()


def failed(app, workflow, key, *arguments, down=("deliver",), id=None, **options):
    """Run a workflow during an outage that then ends, and return its ID."""
    for step in down:
        app.outage(step, key)
    assert app.wait(app.start(workflow, key, *arguments, id=id or key, **options)) == "ERROR"
    app.end_outage()
    return id or key


def act(app, command, *words):
    """Return the results of an action with --yes, by target."""
    outcome = Operator(app.database).run(command, *words, "--yes", "--json")
    return {result["target"]: result for result in outcome.json["results"]}


def hazards(app, command, target, *words):
    """Return the hazards for which a named target is skipped."""
    outcome = Operator(app.database).run(command, target, *words, "--yes", "--json")
    result = outcome.json["results"][0]
    assert (outcome.status, result["outcome"]) == (1, "skipped"), result
    return result["hazards"]


def finish(app, result):
    assert result["outcome"] == "done", result
    return app.wait(result["new_workflow_id"] or result["target"])


def follow(app, result, condition):
    """Run the printed command of the way forward that has this condition, and wait for what it starts."""
    ways = (way for hazard in result["hazard_details"] for way in hazard["ways"])
    [command] = [way["command"] for way in ways if way["condition"] == condition]
    return finish(app, run_cli(*shlex.split(command)[1:], "--yes", "--json").json["results"][0])


def effects(app, key):
    return Counter({step: times for (step, of), times in app.effects().items() if of == key})


def once(*steps):
    return Counter(steps)


@pytest.mark.parametrize("handler", ["event", "stream"])
def test_publishing_a_failure_does_not_stop_a_retry(app, handler):
    failed(app, "handling", handler, handler)
    assert finish(app, act(app, "workflow retry", handler)[handler]) == "SUCCESS"
    assert effects(app, handler) == once("pay", "deliver", "thank")


@pytest.mark.parametrize("command", ["retry", "retry --rewind", "fork", "rewind", "fork --step deliver"])
def test_no_action_delivers_a_refunded_order(app, command):
    key = failed(app, "handling", f"refunded by {command}", "pay_back")
    assert hazards(app, f"workflow {command}", key) == ["compensated"]


def test_a_rollback_that_failed_halfway_is_a_hazard_until_its_step_is_called_harmless(app):
    key = failed(app, "handling", "paged", "page", down=("deliver", "page"))
    skipped = act(app, "workflow retry", key)[key]
    assert skipped["hazards"] == ["compensated"]
    assert follow(app, skipped, "if page undid nothing") == "SUCCESS"
    assert effects(app, key) == once("pay", "deliver", "thank")


def test_a_failure_that_successful_runs_get_past_is_no_rollback(app):
    key = failed(app, "tolerating", "tolerated")
    assert hazards(app, "workflow retry", key) == ["compensated"]
    app.run("tolerating", "tolerated before")
    assert finish(app, act(app, "workflow retry", key)[key]) == "SUCCESS"


def test_a_cleanup_offers_to_redo_the_step_that_it_undid(app):
    key = failed(app, "cleaning_up", "tmp", down=("upload",))
    printed = Operator(app.database).run("workflow retry tmp --yes")
    assert "--harmless=remove_tmp tmp" in printed.out
    assert "--force" not in printed.out + printed.err
    assert follow(app, act(app, "workflow retry", key)[key], "if it undid make_tmp") == "SUCCESS"
    assert effects(app, key) == {"make_tmp": 2, "upload": 1, "remove_tmp": 2}


def test_the_configuration_can_call_a_step_harmless(app, tmp_path, monkeypatch):
    key = failed(app, "handling", "alerted", "alert")
    assert hazards(app, "workflow retry", key) == ["compensated"]
    (tmp_path / "dbos-tui").mkdir()
    (tmp_path / "dbos-tui/config.toml").write_text('[steps]\nharmless = ["alert"]\n')
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    assert finish(app, act(app, "workflow retry", key)[key]) == "SUCCESS"
    assert effects(app, key) == once("pay", "alert", "deliver", "thank")


def test_a_polling_loop_that_gave_up_offers_to_poll_again(app):
    key = failed(app, "polling", "polled")
    skipped = act(app, "workflow retry", key)[key]
    assert follow(app, skipped, "to run is_ready again, and all after it") == "SUCCESS"
    assert effects(app, key) == once("pay", "deliver", "thank")


def test_a_success_runs_again_only_from_a_chosen_step(app):
    app.run("plain", "paid", id="paid")
    for command in ("workflow fork", "workflow rewind"):
        assert hazards(app, command, "paid") == ["repeats-effects"]
    assert finish(app, act(app, "workflow fork paid --step deliver")["paid"]) == "SUCCESS"
    assert effects(app, "paid") == {"pay": 1, "deliver": 2}


def test_a_new_input_does_not_repeat_an_effect_unasked(app):
    key = failed(app, "plain", "mistyped")
    assert hazards(app, "workflow fork", key, "--input", '["corrected"]') == ["repeats-effects"]


def test_a_repaired_failure_is_not_run_again_by_any_action(app):
    key = failed(app, "plain", "repaired")
    fork = act(app, "workflow fork", key)[key]
    assert finish(app, fork) == "SUCCESS"
    for command in ("retry", "fork", "rewind"):
        assert hazards(app, f"workflow {command}", key) == ["duplicate"]
    assert hazards(app, "workflow delete", fork["new_workflow_id"]) == ["in-use"]
    assert effects(app, key) == once("pay", "deliver")
    assert {
        each["outcome"] for each in act(app, "workflow delete", key, fork["new_workflow_id"]).values()
    } == {"done"}


@pytest.mark.parametrize("command", ["retry", "fork", "rewind"])
def test_a_repair_from_a_chosen_step_that_is_typed_twice_pays_once_more_only(app, command):
    key = failed(app, "handling", f"typed twice {command}", "pay_back")
    words = (f"workflow {command}", key, "--step=pay")
    assert finish(app, act(app, *words)[key]) == "SUCCESS"
    again = act(app, *words)[key]
    assert (again["outcome"], again["hazards"]) == ("skipped", ["duplicate"])
    assert effects(app, key) == {"pay": 2, "pay_back": 1, "deliver": 1, "thank": 1}
    assert "--allow=duplicate" in again["hazard_details"][0]["ways"][-1]["command"]
    assert finish(app, act(app, *words, "--allow=duplicate")[key]) == "SUCCESS"


def test_a_fork_that_links_other_runs_is_not_deleted(app):
    key = failed(app, "plain", "chained")
    app.outage("deliver", key)
    middle = act(app, "workflow fork", key)[key]
    assert finish(app, middle) == "ERROR"
    assert (
        finish(app, act(app, "workflow fork", middle["new_workflow_id"])[middle["new_workflow_id"]])
        == "ERROR"
    )
    app.end_outage()
    assert finish(app, act(app, "workflow rewind", key)[key]) == "SUCCESS"
    assert hazards(app, "workflow delete", middle["new_workflow_id"]) == ["in-use"]
    assert hazards(app, "workflow delete", key) == ["in-use"]


def test_the_printed_way_to_delete_a_second_retry_takes_every_earlier_run(app):
    key = failed(app, "plain", "retried twice")
    app.outage("deliver", key)
    first = act(app, "workflow retry", key)[key]
    assert finish(app, first) == "ERROR"
    app.end_outage()
    results = act(app, "workflow retry --again", key)
    assert "its failed fork stands in for it" in results[key]["reason"]
    second = results[first["new_workflow_id"]]
    assert finish(app, second) == "SUCCESS"
    [skipped] = act(app, "workflow delete", second["new_workflow_id"]).values()
    command = skipped["hazard_details"][0]["ways"][0]["command"]
    deleted = run_cli(*shlex.split(command)[1:], "--yes", "--json").json["results"]
    assert [each["outcome"] for each in deleted] == ["done"] * 3


def test_an_active_workflow_is_not_forked_resumed_or_deleted(app):
    app.wait_for_step(app.start("plain", "active", 600, id="active"), "DBOS.sleep")
    assert hazards(app, "workflow fork", "active") == ["duplicate", "may-be-running"]
    assert hazards(app, "workflow resume", "active") == ["may-be-running"]
    assert hazards(app, "workflow delete", "active") == ["in-use"]


def test_a_sleeper_cancelled_long_ago_is_skipped_until_it_wakes_and_can_be_forked(app):
    app.wait_for_step(app.start("plain", "nap", 7, id="nap"), "DBOS.sleep")
    act(app, "workflow cancel nap")
    app.database.execute(
        "UPDATE workflow_status SET completed_at = completed_at - 61000 WHERE workflow_uuid = 'nap'"
    )
    assert finish(app, act(app, "workflow fork nap")["nap"]) == "SUCCESS"
    assert effects(app, "nap") == once("pay", "deliver")
    app.wait_for_step(app.start("plain", "long nap", 600, id="long-nap"), "DBOS.sleep")
    act(app, "workflow cancel long-nap")
    app.database.execute(
        "UPDATE workflow_status SET completed_at = completed_at - 61000 WHERE name = 'plain'"
    )
    assert hazards(app, "workflow resume", "long-nap") == ["may-be-running"]


def test_a_child_that_timed_out_is_not_resumed_after_its_parents_refund(app):
    app.run("trip", "trip", id="trip")
    result = act(app, "workflow resume --filter", "status:cancelled id:trip*")["trip.delivery"]
    assert (result["outcome"], result["hazards"]) == ("skipped", ["compensated"])


def test_a_cancel_takes_the_awaited_child_and_leaves_the_receipt(app):
    app.run("ordering", "earlier order")
    app.start("ordering", "boss", 600, id="boss")
    wait_for(lambda: len(app.database.steps("boss")) == 2)
    app.wait_for_step("boss.delivery", "DBOS.sleep")
    assert hazards(app, "workflow delete", "boss.delivery") == ["in-use"]
    cancelled = Operator(app.database).does("workflow cancel boss")
    assert "boss.receipt" in cancelled["plan"]["Carries on"]
    statuses = [app.database.status(each) for each in ("boss", "boss.delivery", "boss.receipt")]
    assert statuses == ["CANCELLED", "CANCELLED", "PENDING"]


def test_a_failed_child_that_its_parent_never_looked_at_is_retried(app):
    app.outage("thank", "unread")
    app.run("ordering", "unread", 1, id="unread")
    assert (app.database.status("unread"), app.wait("unread.receipt")) == ("SUCCESS", "ERROR")
    app.end_outage()
    assert finish(app, act(app, "workflow retry unread.receipt")["unread.receipt"]) == "SUCCESS"


def test_a_step_that_fails_after_a_cancel_does_not_make_it_a_failure_to_retry(app):
    app.start("failing_late", "late failure", id="late-failure")
    wait_for(lambda: app.attempts()["block", "late failure"])
    act(app, "workflow cancel late-failure")
    app.release("late failure")
    app.wait("late-failure", "ERROR")
    assert "cancelled before it failed" in act(app, "workflow retry late-failure")["late-failure"]["reason"]


def test_a_rewind_keeps_an_unread_message(app):
    key = failed(app, "approving", "approved")
    app.send(key, "yes", "approval")
    assert finish(app, act(app, "workflow rewind", key)[key]) == "SUCCESS"
    assert app.result(key) == "yes"


@pytest.mark.parametrize("command", ["retry", "fork"])
def test_the_timeout_is_kept(app, command):
    key = failed(app, "bounded", f"bounded {command}", timeout=1)
    assert finish(app, act(app, f"workflow {command}", key)[key]) == "CANCELLED"
    assert not effects(app, key)["pay"]


def test_an_order_that_was_submitted_again_is_a_duplicate(app):
    first = failed(app, "delivery", "resubmitted")
    app.run("delivery", "resubmitted", id="resubmitted-b")
    assert hazards(app, "workflow retry", first) == ["duplicate"]


def test_of_two_failed_submissions_one_retry_takes_only_the_newer(app):
    ids = [failed(app, "delivery", "twice", id=f"twice-{n}") for n in (1, 2)]
    results = act(app, "workflow retry --filter", "id:twice-*")
    assert (results[ids[0]]["hazards"], finish(app, results[ids[1]])) == (["duplicate"], "SUCCESS")
    assert hazards(app, "workflow retry", ids[0]) == ["duplicate"]


def test_a_common_or_empty_input_makes_no_duplicate(app):
    common = failed(app, "delivery", "common")
    for _ in range(3):
        app.run("delivery", "common")
    app.outage("deliver", "empty")
    app.run("without_input", id="empty")
    app.end_outage()
    app.run("without_input")
    assert [finish(app, each) for each in act(app, "workflow retry", common, "empty").values()] == [
        "SUCCESS"
    ] * 2


def test_an_old_failure_needs_a_period_or_its_id(app):
    key = failed(app, "delivery", "ancient")
    moved = ", ".join(
        f"{column} = {column} - {200 * DAY}" for column in ("created_at", "updated_at", "completed_at")
    )
    app.database.execute(f"UPDATE workflow_status SET {moved} WHERE workflow_uuid = 'ancient'")
    operator = Operator(app.database)

    def hazards_with(*words):
        return operator.run("workflow retry --dry-run --json", *words).json["results"][0]["hazards"]

    assert hazards_with("--filter", "id:ancient*") == ["old-failure"]
    assert hazards_with("--filter", "id:ancient* since:300d") == hazards_with(key) == []


def test_a_step_in_flight_at_the_failure_is_not_paid_twice(app):
    app.run("gathering", "gathered well", False)
    app.run("gathering", "gathered well too", False)
    for key, slow_first in (("slow first", True), ("slow last", False)):
        failed(app, "gathering", key, slow_first)
        wait_for(lambda key=key: effects(app, key)["pay"])
        assert hazards(app, "workflow retry", key) == ["may-be-running"]


def test_a_retry_does_not_erase_a_later_deposit(app):
    app.run("banking", "ann", "opening", 100)
    app.outage("deliver", "withdrawal")
    app.wait(app.start("banking", "ann", "withdrawal", -10, id="bank"))
    app.end_outage()
    app.run("banking", "ann", "deposit", 500)
    skipped = act(app, "workflow retry withdrawal")["withdrawal"]
    assert skipped["hazards"] == ["stale-state"]
    assert follow(app, skipped, "to read the state again") == "SUCCESS"
    assert app.result(app.start("banking", "ann", "nothing", 0)) == 590


def test_a_read_of_state_that_has_not_changed_is_kept(app):
    app.run("banking", "bob", "bob opens", 100)
    app.outage("deliver", "bob withdraws")
    app.wait(app.start("banking", "bob", "bob withdraws", -10))
    app.end_outage()
    assert finish(app, act(app, "workflow retry", "bob withdraws")["bob withdraws"]) == "SUCCESS"


def test_a_running_application_is_not_renamed(app):
    app.run("delivery", "at work")
    assert hazards(app, "app rename", "shop", "store") == ["in-use"]


def test_allowing_a_new_column_lifts_nothing_else_and_force_needs_ids(seeded_db):
    seeded_db.execute("ALTER TABLE workflow_status ADD COLUMN newer text")
    operator, before = Operator(seeded_db), contents(seeded_db)
    retry = ("workflow retry --yes --filter", "id:order-3,refund-1")
    forced = operator.run(*retry, "--force")
    assert forced.status == 2
    assert "--allow unknown-columns" in forced.err and "--allow compensated" in forced.err
    assert contents(seeded_db) == before
    results = operator.run(*retry, "--allow", "unknown-columns", "--json").json["results"]
    assert {each["target"]: each["outcome"] for each in results} == {"order-3": "done", "refund-1": "skipped"}


def test_a_mistyped_hazard_is_refused(seeded_db):
    refusal = Operator(seeded_db).is_refused("workflow retry refund-1 --allow compensate", status=2)
    assert "did you mean 'compensated'" in refusal


def test_a_message_is_not_stored_in_the_clear_beside_a_custom_serializer(empty_db):
    with LiveApp(PYTHON, empty_db, custom_serializer=True) as app:
        app.wait_for_step(app.start("receiver", "card", id="wait"), "DBOS.sleep")
        assert hazards(app, "workflow send", "wait", '"4242"', "--topic", "card") == ["plain-text"]
        assert not empty_db.rows("SELECT * FROM notifications")


def test_json_is_not_sent_where_only_objects_of_a_class_have_been(app):
    app.run("answering", app.start("receiver", "typed"), "typed")
    app.wait_for_step(app.start("receiver", "typed", id="typed"), "DBOS.sleep")
    assert hazards(app, "workflow send", "typed", '{"by": "Ann"}', "--topic", "typed") == ["wrong-shape"]
    assert act(app, "workflow send typed 1 --topic other")["typed"]["outcome"] == "done"

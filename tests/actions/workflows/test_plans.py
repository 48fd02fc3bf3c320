"""What each plan says, chooses and refuses. These run on SQLite where the dialect makes no difference."""

import json
import random

import pytest

from dbos_tui.actions import workflows
from dbos_tui.actions.workflows import send
from tests.support import PYTHON
from tests.support.failures import multiply
from tests.support.hostile import RAW, hostile_id
from tests.support.operator import Operator, contents


@pytest.fixture
def shop(seeded):
    return Operator(seeded(PYTHON, "sqlite"))


@pytest.fixture
def several(shared):
    return Operator(shared("sqlite"))


@pytest.fixture(autouse=True)
def _nobody_reads(monkeypatch):
    monkeypatch.setattr(send, "READ_WAIT_SECONDS", 0)


def forked(operator, arguments):
    fork = operator.does(f"workflow {arguments}")["results"][0]["new_workflow_id"]
    return operator.database.workflow(fork)


def update(operator, workflow, **values):
    settings = ", ".join(f"{column} = ?" for column in values)
    operator.database.execute(
        f"UPDATE workflow_status SET {settings} WHERE workflow_uuid = ?", [*values.values(), workflow]
    )


def reasons(document):
    return {each["target"]: each["reason"] for each in document["results"]}


@pytest.mark.parametrize(
    ("command", "said"),
    [
        ("fork order-3", "Fork order-3 from step 3 (charge)\n  Keeps       1 reserve, 2 gift_wrap\n"),
        ("fork order-1 --step 1", "Succeeded, and will run again: 1 reserve, 2 charge, 3 ship."),
        ("fork body-error-1", "from step 2\n  Keeps       1 reserve\n"),
        ("fork tolerant-2", "from step 1 (lookup)"),
        ("retry tolerant-2", "at step 1 lookup"),
        ("fork order-3 --step 4", "The error of step 3 is kept"),
        (
            "fork sleeper-1 --executor-gone --allow duplicate",
            "duplicate: it is still active, so both would run",
        ),
        ("fork order-2 --allow duplicate", "has succeeded (order-2-fork)"),
        (
            "fork parent-2 --allow failed-child",
            "it awaits a failed child that will not run again (parent-2.2)",
        ),
        ("fork receiver-2 --executor-gone --allow duplicate", "keeps 1 unread: receiver-2"),
        ("fork order-3 --queue nowhere", "Queue nowhere is not registered"),
        ("retry parent-2", "With children  parent-2.2"),
        ("retry parent-2.2", "A failed parent stays failed until it is retried: parent-2."),
        (
            "retry refund-1 --allow compensated",
            "Work that was done may be done twice: refund-1. 1 effect will run again if reached: 3 refund.",
        ),
        (
            "retry refund-1 --allow compensated",
            "may have undone earlier ones (step 2 ship failed, and then 3 refund ran)",
        ),
        ("retry --filter status:error", "Skip 1         compensated: steps ran after its failure"),
        (
            "cancel parent-3.1",
            "An active parent that awaits it can fail, and resuming does not undo that: parent-3.",
        ),
        ("cancel parent-3", "With children  parent-3.1"),
        ("cancel parent-3 --without-children", "Carries on  parent-3.1"),
        ("rewind publisher-1 --step 4", "Undoes events  receipt, status"),
        ("rewind publisher-1 --step 1", "3 stream values will stay and be written again"),
        ("rewind receiver-1 --step 1", "1 read message (approval)"),
        ("delete parent-1", "Children stay, without --children: parent-1.1, parent-1.2."),
        ("delete order-2-fork --allow in-use", "could be run again (from order-2)"),
        ("send receiver-2 1 --topic aproval", "receiver has been seen to read only on approval."),
        ("send order-1 1", "It is SUCCESS, so it will not read this"),
        ("delay delayed-1 90m", "in 1h 30m"),
    ],
)
def test_a_dry_run_shows_its_facts_and_warnings_and_writes_nothing(shop, command, said):
    before = shop.database.path.read_bytes()
    assert said in shop.previews(f"workflow {command}")
    assert shop.database.path.read_bytes() == before


def test_a_send_says_whether_its_message_can_still_be_read(shop):
    for target, said in {
        "sleeper-1": "sent, and not read yet",
        "order-1": "stored, but it will never be read: the workflow has already succeeded",
        "cancelled-1": "stored, but the workflow is CANCELLED, and will not read it unless it runs again",
    }.items():
        assert reasons(shop.does(f"workflow send {target} 1")) == {target: said}


@pytest.mark.parametrize(
    ("command", "hazards"),
    [
        ("fork order-1", ["repeats-effects"]),
        ("fork order-3 --input [1]", ["repeats-effects"]),
        ("rewind publisher-1", ["repeats-effects"]),
        ("fork sleeper-1", ["duplicate", "may-be-running"]),
        ("fork order-2", ["duplicate"]),
        ("retry order-2", ["duplicate"]),
        ("fork parent-2", ["failed-child"]),
        ("retry refund-1", ["compensated"]),
        ("resume sleeper-1", ["may-be-running"]),
        ("delete order-2-fork", ["in-use"]),
        ("delete sleeper-1", ["in-use"]),
        ("fork order-3 --step 40", ["unknown-step"]),
        ("fork order-3 --owner shpo", ["unknown-name"]),
        ("fork order-3 --app-version v9", ["unknown-version"]),
    ],
    ids=str,
)
def test_a_skip_names_its_hazards(shop, command, hazards):
    assert shop.hazards(f"workflow {command}") == hazards


@pytest.mark.parametrize(
    ("command", "status", "why"),
    [
        ("fork nobody", 1, "no workflow has the ID 'nobody'"),
        ("fork order-3 --id order-1", 1, "the ID 'order-1' is taken"),
        ("fork order-3 --step 40", 1, "step 40: its last step is 3"),
        ("fork order-3 --step two", 1, "no step 'two' is recorded"),
        ("fork order-3 --app-version v9", 1, "version 'v9' is not registered for shop"),
        ("retry nobody", 1, "no workflow has this ID"),
        ("retry order-1", 1, "it is SUCCESS, and retry takes only ERROR"),
        ("retry order-2", 1, "that run has succeeded (order-2-fork)"),
        ("retry", 2, "either IDs or --filter"),
        ("fork order-3 --result 1=1 --result 2=2", 2, "--result can be given only once"),
        ("retry order-3 --filter status:error", 2, "either IDs or --filter"),
        ("delete --filter=", 2, "the filter is empty"),
        ("cancel cancelled-1", 1, "it is already CANCELLED"),
        ("cancel order-1", 1, "it is already SUCCESS"),
        ("resume order-1", 1, "it has already succeeded"),
        ("resume order-3", 1, "so use workflow retry"),
        ("resume backlog-1", 1, "it is already ENQUEUED"),
        ("resume delayed-1", 1, "it is DELAYED, and starts by itself"),
        ("resume cancelled-1 --app-version v9", 1, "version 'v9' is not registered"),
        ("rewind sleeper-1", 1, "it is still PENDING; cancel it first"),
        ("send nobody 1", 1, "no workflow has the ID 'nobody'"),
        ("send receiver-2 yes", 2, "text goes in double quotes"),
        ("send receiver-2 [NaN]", 2, "NaN is not a JSON number"),
        ("send receiver-2 " + "[" * 5000, 2, "nested too deeply"),
        ("send receiver-2 1 --topic " + "t" * 501, 2, "longer than 500"),
        ("delay order-1 1h", 1, "only a DELAYED workflow"),
        ("delay delayed-1 soon", 2, "'soon' is not a time"),
        ("delay delayed-1 9999-01-01", 2, "more than 100 years away"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_a_refusal_names_its_cause(shop, command, status, why):
    assert why in shop.is_refused(f"workflow {command}", status=status)


def test_no_value_in_a_dialog_field_raises(seeded_db):
    values = ["", " ", "x", "-1", "1e9", "9" * 30, "²", "a\0b", "\ud800", "{", "'", "latest", "9" * 5000]
    targets = {"cancel": "sleeper-1", "resume": "cancelled-1", "send": "receiver-2", "delay": "delayed-1"}
    for action in workflows.ACTIONS:
        for param in (param for param in action.params if param.label and param.kind is not bool):
            for value in values:
                target = targets.get(action.verb, "order-3")
                plan, _ = Operator(seeded_db).plans(action.name, target, **{param.name: value})
                skips = [result.hazards for result in plan.targets]
                assert plan.objection or plan.planned or any(skips), (action.name, param.name, value)


def test_a_dialog_gets_defaults_and_suggestions_even_with_an_objection(shop):
    message, _ = shop.plans("workflow send", "receiver-2")
    fork, _ = shop.plans("workflow fork", "order-3", step="x")

    assert (message.malformed, message.suggestions["topic"]) == (True, ["approval", "aproval"])
    assert fork.objection == "no step 'x' is recorded; workflow steps lists the recorded steps"
    assert (fork.defaults["step"], fork.defaults["app-version"]) == ("3", "v1")
    assert fork.suggestions["queue"] == ["emails", "payments", "_dbos_internal_queue"]


def test_a_fork_goes_to_its_owners_latest_version(several):
    assert forked(several, "fork shop-old-1 --step 1 --app billing")["application_version"] == "shop-v2"
    assert forked(several, "retry billing-2")["application_version"] == "billing-v1"
    assert "is not registered for shop" in several.is_refused(
        "workflow fork shop-1 --step 1 --app-version billing-v1"
    )
    allowed = forked(several, "fork shop-1 --step 1 --app-version next --allow unknown-version")
    assert allowed["application_version"] == "next"
    several.database.execute("DELETE FROM application_versions")
    several.database.execute("UPDATE workflow_status SET status = 'SUCCESS' WHERE forked_from IS NOT NULL")
    assert "Only an executor on version shop-v1 can run this" in several.previews(
        "workflow fork shop-old-1 --step 1 --allow duplicate"
    )
    assert forked(several, "fork shop-old-1 --step 1 --allow duplicate")["application_version"] == "shop-v1"


@pytest.mark.parametrize(
    ("options", "owner"),
    [("", None), ("--app shop", "shop"), ("--app shop --app billing", None), ("--owner billing", "billing")],
)
def test_the_fork_of_an_unclaimed_workflow_gets_its_owner_from_the_scope_or_options(several, options, owner):
    update(several, "shop-2", application_name=None)
    fork = forked(several, f"fork shop-2 {options}")
    assert [row["application_name"] for row in (fork, *several.database.steps(fork["workflow_uuid"]))] == [
        owner
    ] * 2


def test_a_fork_keeps_its_place_in_the_queue(shop):
    update(shop, "order-3", queue_name="payments", queue_partition_key="eu", priority=7, deduplication_id="d")
    fork = forked(shop, "fork order-3")
    columns = ("queue_name", "queue_partition_key", "priority", "deduplication_id")
    assert [fork[column] for column in columns] == ["payments", "eu", 7, None]


def test_a_bulk_plan_keeps_to_the_scope_and_calls_out_other_owners(several):
    everything = several.previews("workflow cancel --filter is:active")
    assert "These belong to 2 applications: shop (2), reports (1)." in everything
    assert "Unclaimed, and so shared by every application: unclaimed-1." in everything
    cancelled = several.does("workflow cancel --filter is:active --app shop")
    assert reasons(cancelled).keys() == {"shop-blocker", "shop-waiting", "unclaimed-1"}
    assert "outside the scope, into billing" in several.previews(
        "workflow delete shop-parent --children --app shop"
    )


def test_resuming_what_has_a_fork_is_a_duplicate(shop):
    shop.does("workflow fork cancelled-1")
    assert shop.hazards("workflow resume cancelled-1") == ["duplicate"]
    shop.does("workflow resume cancelled-1 --allow duplicate")
    assert shop.database.status("cancelled-1") == "ENQUEUED"


def test_a_chosen_step_of_a_named_workflow_may_repeat_a_retry_that_has_finished(shop):
    by_filter = shop.does("workflow retry --filter id:order-2 --step charge")
    assert [(each["outcome"], each["hazards"]) for each in by_filter["results"]] == [
        ("skipped", ["duplicate"])
    ]
    assert reasons(shop.does("workflow retry order-2 --step charge")) == {"order-2": None}
    assert shop.hazards("workflow retry order-2 --step charge") == ["duplicate"]  # that one is active


def test_the_latest_version_of_unclaimed_work_needs_one_application(several):
    rescue = "workflow resume unclaimed-2 --app-version latest"
    assert "billing, shop has its own latest version: choose with --app" in several.is_refused(rescue)
    assert several.does(rescue, "--app", "billing", "--dry-run")["plan"]["Version"] == "billing-v1"
    update(several, "unclaimed-2", queue_name="payments")
    assert several.does(rescue)["plan"]["Version"] == "shop-v2"


def test_unclaimed_work_is_not_sent_to_the_latest_version_of_another_language(several):
    update(several, "unclaimed-2", serialization="java_jackson", application_version="older")
    assert several.does("workflow resume unclaimed-2 --app-version latest")["plan"]["Version"] == "legacy-v0"


def test_a_parent_is_left_with_a_cancelled_child_that_cannot_be_resumed(shop):
    shop.does("workflow cancel parent-3 --children")
    shop.does("workflow fork parent-3.1 --executor-gone --allow compensated")
    resume = "workflow resume parent-3 --executor-gone"
    results = shop.run(f"{resume} --yes --json").json["results"]
    assert [(each["target"], each["outcome"], each["hazards"]) for each in results] == [
        ("parent-3", "skipped", ["failed-child"]),
        ("parent-3.1", "skipped", ["duplicate"]),
    ]
    assert reasons(shop.does(f"{resume} --allow duplicate")) == {"parent-3": None, "parent-3.1": None}


def test_a_child_whose_result_was_read_stays_cancelled(shop):
    for each in ("parent-1", "parent-1.1"):
        update(shop, each, status="CANCELLED")
    assert reasons(shop.does("workflow resume parent-1")) == {"parent-1": None}


def test_a_rescue_keeps_a_delay(shop):
    due = shop.database.workflow("delayed-1")["delay_until_epoch_ms"]
    update(shop, "delayed-1", application_version="v0")
    shop.does("workflow resume delayed-1 --app-version latest")
    row = shop.database.workflow("delayed-1")
    assert (row["status"], row["application_version"], row["delay_until_epoch_ms"]) == ("DELAYED", "v1", due)


def test_a_suspended_workflow_is_woken(seeded_db):
    operator = Operator(seeded_db)
    waiters = '["parent-3"]' if seeded_db.dialect == "sqlite" else ["parent-3"]
    update(operator, "parent-3.1", result_waiter_ids=waiters)
    asleep = {"parent-3": "__dbos_result__:parent-3.1", "receiver-2": "approval", "waiter-2": "other"}
    for workflow, key in asleep.items():
        update(operator, workflow, status="SUSPENDED", suspend_key=key, delay_until_epoch_ms=99)
    operator.does("workflow cancel parent-3.1")
    for workflow in ("receiver-2", "waiter-2"):
        operator.does(f"workflow send {workflow} 1 --topic approval")
    assert [seeded_db.workflow(each)["delay_until_epoch_ms"] for each in asleep] == [0, 0, 99]


def test_deleting_everything_leaves_no_row(seeded_db):
    Operator(seeded_db).does("workflow delete --filter is:root --children --allow in-use")
    left = {table for table, rows in contents(seeded_db).items() if rows}
    assert left == {
        "application_versions",
        "dbos_migrations",
        "durable_object_state",
        "queues",
        "workflow_schedules",
    }


def test_trying_one_first_takes_one_family(shop):
    tried = shop.does("workflow retry parent-2.2 parent-2 order-3 --try-one")
    assert reasons(tried) == {"parent-2.2": None, "parent-2": None, "order-3": "held back, to try one first"}


def test_again_follows_an_original_to_its_last_fork(shop):
    update(shop, "order-2-fork", status="ERROR")
    assert "--again takes its fork (order-2-fork)" in shop.is_refused("workflow retry order-2")
    assert reasons(shop.does("workflow retry order-2 --again"))["order-2-fork"] is None


def test_of_two_forks_of_one_original_only_one_is_retried(shop):
    for fork in ("a", "b"):
        shop.does(f"workflow fork order-3 --id {fork}")
        update(shop, fork, status="ERROR")
    assert reasons(shop.does("workflow retry --filter forked-from:order-3 --again")) == {
        "a": "duplicate: another run of it is newer, and runs instead (b)",
        "b": None,
    }
    assert shop.hazards("workflow retry a") == ["duplicate"]


def test_a_parent_whose_child_was_cancelled_is_left(shop):
    update(shop, "parent-2.2", status="CANCELLED")
    assert shop.hazards("workflow retry parent-2") == ["failed-child"]


def test_a_parent_whose_child_is_gone_is_left_even_when_forced(shop):
    shop.database.execute("DELETE FROM workflow_status WHERE workflow_uuid = 'parent-2.2'")
    assert "the workflow whose result it reads is gone" in shop.is_refused("workflow retry parent-2 --force")


def test_a_child_is_left_once_its_parent_was_forked_without_it(shop):
    shop.does("workflow fork parent-2 --step 1 --id afresh")
    update(shop, "afresh", status="ERROR")
    assert "its parent was forked without it" in shop.is_refused("workflow retry parent-2.2")


def test_a_failed_step_that_started_a_child_is_not_run_again_unless_allowed(shop):
    shop.database.execute(
        "DELETE FROM operation_outputs WHERE workflow_uuid = 'parent-2' AND function_id = 2"
    )
    shop.database.execute(
        "UPDATE operation_outputs SET function_name = 'checkout'"
        " WHERE workflow_uuid = 'parent-2' AND function_id = 4"
    )
    assert shop.hazards("workflow retry parent-2") == ["repeats-effects"]
    assert reasons(shop.does("workflow retry --filter id:parent-2,parent-2.2 --allow repeats-effects")) == {
        "parent-2": None,
        "parent-2.2": "the retry of its parent starts it again (parent-2)",
    }


def test_rows_that_point_at_each_other_end_the_search(shop):
    update(shop, "parent-2", parent_workflow_id="parent-2.2")
    update(shop, "order-3", forked_from="order-4")
    update(shop, "order-4", forked_from="order-3")
    for command in ("retry --again", "delete --children"):
        assert "parent-2.2" in shop.previews(f"workflow {command} --filter status:error")


def test_a_message_is_stored_as_it_was_typed(shop):
    rng = random.Random(5)
    texts = ["".join(rng.choices(' \\"\n{é:,', k=8)) for _ in range(300)]
    shop.does("workflow send sleeper-1", json.dumps(texts, indent=2)[:-1] + ", 0.10000000000000000001]")
    stored = shop.database.value("SELECT message FROM notifications WHERE destination_uuid = 'sleeper-1'")
    assert stored == json.dumps(texts, separators=(",", ":"))[:-1] + ",0.10000000000000000001]"


def test_an_old_schema_loses_only_what_it_lacks(seeded):
    old = Operator(seeded("python-2.0.0", "sqlite"))
    for command in (
        "rewind order-3",
        "retry order-3 --rewind",
        "delay backlog-1 1h",
        "fork order-3 --owner shop",
    ):
        assert "this database has no" in old.is_refused(f"workflow {command}")
    assert "does not record forks" in old.previews("workflow retry order-3")
    old.database.execute("""UPDATE workflow_status SET inputs = '{"args": {"py/tuple": []}}'""")
    assert "(jsonpickle) cannot be written" in old.is_refused("workflow send receiver-2 1")


def test_hostile_text_stays_text(hostile, dialect):
    operator = Operator(hostile(dialect))
    for command, workflow in [
        ("fork", "order-3"),
        ("retry", "parent-2"),
        ("cancel --children", "parent-3"),
        ("rewind --step 1", "publisher-1"),
        ("delete", "echo-1"),
    ]:
        result = operator.run(f"workflow {command} --yes", hostile_id(workflow))
        assert result.status == 0, result.err
        assert not RAW.search((result.out + operator.run("log").out).replace("\n", ""))


@pytest.mark.parametrize(
    ("command", "typed", "goes"),
    [
        ("cancel sleeper-1", "y", True),
        ("cancel sleeper-1", "", False),
        ("cancel sleeper-1", None, False),
        ("delete order-1", "y", False),
        ("delete order-1", "delete", True),
        ("retry --filter id:bulk-*", "y", False),
        ("retry --filter id:bulk-*", "retry", True),
        ("resume sleeper-1 --executor-gone", "y", True),
    ],
)
def test_an_action_is_applied_only_when_confirmed(shop, command, typed, goes):
    multiply(shop.database, "order-3", 50)
    before = shop.database.path.read_bytes()
    result = shop.run(f"workflow {command}", typed=typed)
    assert (result.status == 0, shop.database.path.read_bytes() != before) == (goes, goes)

"""Rows that suit Python can stop a Go or Java application. These must carry ours out, and keep working."""

import json
from datetime import UTC, datetime, timedelta

import pytest

from tests.support import GO, GO_AND_JAVA, GO_RELEASES, JAVA, PYTHON, LiveApp, wait_for
from tests.support.operator import Operator

EACH_SECOND = "* * * * * *"
JAVA_CLASS = "shop.Workflows"


@pytest.fixture(scope="module", params=GO_AND_JAVA, ids=lambda pair: f"{pair[0]}-{pair[1]}")
def app(request, empty):
    sdk, dialect = request.param
    with LiveApp(sdk, empty(sdk, dialect)) as app:
        app.run("echo", "the application has been used")
        yield app


@pytest.fixture(scope="module")
def neighbours(empty):
    """Three languages on a schema that is newer than two of them."""
    database = empty(PYTHON, "postgres")
    with (
        LiveApp(JAVA, database, "ledger", "java-v1") as java,
        LiveApp(GO_RELEASES[0], database, "depot", "go-v1") as go,
        LiveApp(PYTHON, database, "shop", "python-v1") as python,
    ):
        for each in (java, go, python):
            each.register_queue(each.name, concurrency=1)
            each.wait(each.enqueue(each.name, "echo", 1))
        yield Operator(database), python, go, java


def runs_of(app, name):
    like = [f"sched-{name}-%"]
    return app.database.column("SELECT workflow_uuid FROM workflow_status WHERE workflow_uuid LIKE ?", like)


def let_the_queues_be_read(app, new_queue):
    """The reading that finds a new queue has seen every earlier change, and shows that readings work."""
    app.register_queue(new_queue)
    assert app.wait(app.enqueue(new_queue, "echo", 0)) == "SUCCESS"


def test_no_way_of_pausing_a_queue_stops_its_listener(app):
    operator, pauses = Operator(app.database), ["pause", "set --concurrency 0", "set --worker-concurrency 0"]
    queues = [f"held-{number}" for number in range(len(pauses))]
    for queue, pause in zip(queues, pauses, strict=True):
        app.register_queue(queue, concurrency=3, partition_queue=queue == "held-1")
        operator.does(f"queue {pause}", queue)
    let_the_queues_be_read(app, "other")
    held = [app.enqueue(q, "echo", 1, partition_key="a" if q == "held-1" else None) for q in queues]
    for number in (1, 2, 3):
        app.wait(app.enqueue("other", "echo", number))
    assert {app.database.status(each) for each in held} == {"ENQUEUED"}
    for queue in queues:
        operator.does("queue resume", queue)
    assert {app.wait(each) for each in held} == {"SUCCESS"}


def test_a_schedule_with_no_zone_or_class_given_fires(app):
    operator = Operator(app.database)
    create = "schedule create beat --workflow tick --context [1,{}]"
    if app.sdk == JAVA:
        assert "give --class" in operator.is_refused(create, "--cron", EACH_SECOND)
        create += f" --class {JAVA_CLASS}"
    operator.does(create, "--cron", EACH_SECOND)
    first = wait_for(lambda: runs_of(app, "beat"))[0]
    assert app.result(first)["context"] == [1, {}]
    operator.does("schedule pause beat")

    operator.does("schedule create yearly --workflow tick --cron", "0 0 0 1 1 *")  # its class is known by now
    (triggered,) = operator.does("schedule trigger yearly")["results"]
    assert app.result(triggered["new_workflow_id"])["is_date"]
    assert len(app.call("list_schedules")) == 2


def test_a_message_arrives_as_the_type_that_the_workflow_expects(app):
    operator, message = Operator(app.database), {"sizes": [1, 2.5, 2**40, None], "by": {"name": "é"}}
    plain, typed, misfit = (app.start(name, "answer") for name in ("receiver", *["typed_receiver"] * 2))
    sent = operator.does(f"workflow send {plain} --topic answer", json.dumps(message))
    assert app.result(plain) == message
    assert ("arrives as a Map" in str(sent["warnings"])) == (app.sdk == JAVA)

    approval = '{"by":"ann","amount":3}'
    send = f"workflow send {typed} {approval} --topic answer"
    if app.sdk == JAVA:
        send += " --class shop.Approval"
    else:
        assert "leave out --class" in operator.is_refused(f"{send} --class shop.Approval")
    operator.does(send)
    assert app.result(typed) == "ann approved 3"

    send = f"workflow send {misfit} 7 --topic answer"
    if app.sdk == JAVA:
        assert "wrong-shape" in operator.run(send, "--yes").err
    assert "not of the type" in str(operator.does(f"{send} --allow wrong-shape")["warnings"])
    assert app.wait(misfit) == "ERROR"


def test_partition_limits_hold_on_the_go_that_reads_them(app):
    operator = Operator(app.database)
    app.register_queue("keyed", concurrency=2)
    command = "queue set keyed --partition-concurrency 1"
    if app.sdk != GO:
        assert "no queues.partition_concurrency column" in operator.is_refused(command)
        return
    operator.does(command)
    let_the_queues_be_read(app, "unkeyed")
    ids = [app.enqueue("keyed", "blocker", f"k{n}", partition_key=key) for n, key in enumerate("aabc")]
    wait_for(lambda: [app.database.status(each) for each in ids].count("PENDING") == 2)
    for number in (1, 2, 3):
        app.wait(app.enqueue("unkeyed", "echo", number))
    statuses = [app.database.status(each) for each in ids]
    assert (statuses.count("PENDING"), statuses[1]) == (2, "ENQUEUED")
    app.release()


def test_partition_limits_are_refused_where_they_would_loosen_a_queue(neighbours):
    operator, _, go, _ = neighbours
    for force in ("", "--force"):
        assert "Java ignores" in operator.is_refused(f"queue set ledger --partition-concurrency 1 {force}")
    assert "Go SDK seems too old" in operator.is_refused("queue set depot --partition-concurrency 1")
    assert "never start" in operator.previews("queue set shop --partition-concurrency 1")

    operator.does("queue set depot --partition-concurrency 1 --allow loosens-limits")
    for key in "ab":  # two at once, on a queue whose concurrency is 1
        go.wait(go.enqueue("depot", "blocker", key, partition_key=key), "PENDING")
    go.release()


def test_pausing_a_python_queue_leaves_java_listening(neighbours):
    operator, _, _, java = neighbours
    operator.does("queue set shop --concurrency 0")
    let_the_queues_be_read(java, "later")
    operator.does("queue resume shop")


def test_a_concurrency_of_zero_is_known_to_need_a_java_restart(neighbours):
    operator, _, _, java = neighbours
    let_the_queues_be_read(java, "doomed")
    operator.database.execute("UPDATE queues SET concurrency = 0 WHERE name = 'doomed'")
    for number in (1, 2, 3, 4):
        java.wait(java.enqueue("ledger", "echo", number))
    assert "only after a restart" in str(operator.does("queue resume doomed --concurrency 1")["warnings"])
    stuck = java.enqueue("doomed", "echo", 1)
    let_the_queues_be_read(java, "spared")
    assert operator.database.status(stuck) == "ENQUEUED"


def test_schedules_of_each_language_suit_the_others(neighbours):
    operator, _, go, java = neighbours
    yearly = ("--cron", "0 0 0 1 1 *")
    assert "no class stops the Java" in operator.is_refused(
        "schedule create p --workflow tick --owner shop", *yearly
    )
    assert "Java cannot read" in operator.is_refused(
        "schedule create g --workflow tick --owner depot --timezone EST", *yearly
    )
    operator.does("schedule create g --workflow tick --owner depot", *yearly)
    operator.does(f"schedule create j --workflow tick --language java --class {JAVA_CLASS}", *yearly)
    rows = operator.database.rows(
        "SELECT application_name, workflow_class_name, cron_timezone FROM workflow_schedules ORDER BY 2"
    )
    assert [tuple(row.values()) for row in rows] == [("depot", "", "UTC"), (None, JAVA_CLASS, "UTC")]
    for app in (go, java):
        assert len(app.call("list_schedules")) == 2
    (triggered,) = operator.does("schedule trigger g")["results"]
    assert go.result(triggered["new_workflow_id"])["is_date"]
    # Neither the scope nor the newer versions of the others may take a run away from Java.
    (triggered,) = operator.does("--app shop schedule trigger j")["results"]
    assert java.result(triggered["new_workflow_id"])["time_type"] == "Instant"


def test_plans_for_applications_warn_that_java_ignores_owners(neighbours):
    operator, _, _, java = neighbours
    assert "Java's, which ignores owners" in operator.previews("app adopt shop")
    with LiveApp(GO_RELEASES[0], operator.database, "depot", "go-v2"):
        assert "its scheduled runs will wait" in str(operator.does("app set-latest go-v1")["warnings"])
    java.create_schedule("misled", "0 0 0 1 1 *")
    assert (
        operator.database.workflow(java.call("trigger_schedule", "misled"))["application_version"] == "go-v1"
    )


def test_java_repeats_our_backfill_when_it_backfills_by_itself(app):
    operator, today = Operator(app.database), datetime.now(UTC)
    app.create_schedule("daily", "0 0 0 * * *", timezone="UTC", automatic_backfill=True)
    operator.does("schedule pause daily")
    fired = (today - timedelta(days=1)).strftime("%Y-%m-%dT00:00:01Z")
    app.database.execute(
        "UPDATE workflow_schedules SET last_fired_at = ? WHERE schedule_name = 'daily'", [fired]
    )
    operator.does(f"schedule backfill daily --start {fired} --timezone UTC --force")
    if app.sdk == JAVA:
        assert "1 tick already ran" in operator.is_refused("schedule resume daily")
    operator.does("schedule resume daily" + " --allow duplicate" * (app.sdk == JAVA))
    app.create_schedule("witness", EACH_SECOND)
    wait_for(lambda: runs_of(app, "witness"))
    operator.does("schedule delete witness")
    assert len(runs_of(app, "daily")) == (2 if app.sdk == JAVA else 1)


def test_a_go_application_can_be_renamed_to_any_name(empty):
    database = empty(GO, "sqlite")
    with LiveApp(GO, database) as app:
        app.create_schedule("nightly", "0 0 0 1 1 *")
        app.run("echo", 1)
    operator = Operator(database)
    operator.does("app rename --allow in-use shop", "My Shop")
    (triggered,) = operator.does("schedule trigger nightly")["results"]
    with LiveApp(GO, database, "My Shop") as app:
        assert app.wait(triggered["new_workflow_id"]) == "SUCCESS"


def test_a_python_schedule_with_no_class_does_stop_java(neighbours):
    operator, _, _, java = neighbours
    operator.does(
        "schedule create a-plain --workflow tick --owner shop --allow breaks-scheduler --cron @yearly"
    )
    java.create_schedule("z-blocked", EACH_SECOND)
    for number in range(12):  # over a second, as each waits for a poll
        java.wait(java.enqueue("ledger", "echo", number))
    assert runs_of(java, "z-blocked") == []
    operator.does("schedule pause a-plain")
    wait_for(lambda: runs_of(java, "z-blocked"))
    operator.does("schedule delete z-blocked")
    refused = operator.run("schedule resume a-plain --yes")
    assert (refused.status, "no class stops the Java" in refused.err) == (1, True)
    assert (
        java.database.value("SELECT status FROM workflow_schedules WHERE schedule_name = 'a-plain'")
        == "PAUSED"
    )

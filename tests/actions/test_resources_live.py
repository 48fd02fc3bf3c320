"""Live applications carry out what we do to schedules, queues and versions."""

from datetime import UTC, datetime, timedelta

import pytest

from tests.support import PYTHON, TYPESCRIPT, LiveApp, Sdk, wait_for
from tests.support.operator import Operator

CONTEXT = {"region": "é", "sizes": [1, 2.5, None]}
APPS = [
    (PYTHON, "sqlite"),
    (Sdk("python", "2.31.1"), "postgres"),
    (Sdk("python", "2.14.0"), "sqlite"),
    (TYPESCRIPT, "postgres"),
    (Sdk("typescript", "4.25.14"), "postgres"),
]


@pytest.fixture(scope="module", params=APPS, ids=lambda pair: f"{pair[0]}-{pair[1]}")
def app(request, empty):
    sdk, dialect = request.param
    with LiveApp(sdk, empty(sdk, dialect)) as app:
        yield app


def runs_of(app, name):
    like = [f"sched-{name}-%"]
    return app.database.column("SELECT workflow_uuid FROM workflow_status WHERE workflow_uuid LIKE ?", like)


def test_triggered_and_backfilled_runs_get_a_date_and_their_context(app):
    operator = Operator(app.database)
    zone = {"timezone": "Europe/Paris"} if app.sdk.has("time_zones") else {}
    app.create_schedule("nightly", "0 4 * * *", CONTEXT, **zone)
    app.call("pause_schedule", "nightly")
    start = datetime(2024, 1, 10, tzinfo=UTC)
    (theirs,) = app.call("backfill_schedule", "nightly", start, start + timedelta(days=1))

    results = operator.does("schedule backfill nightly --start 2024-01-10 --end 2024-01-13")["results"]
    assert [result["outcome"] for result in results] == ["skipped", "done", "done"]
    ticks = [result["target"] for result in results]
    assert ticks == app.call("backfill_schedule", "nightly", start, start + timedelta(days=3))
    (triggered,) = operator.does("schedule trigger nightly")["results"]

    expected = app.result(theirs)
    assert (expected["is_date"], expected["context"]) == (True, CONTEXT)
    for run in (*ticks, triggered["new_workflow_id"]):
        time = run.removeprefix("sched-nightly-").removeprefix("trigger-")
        assert app.result(run) == {**expected, "time": time}
        assert app.effects()["report", time] == 1
    assert len(runs_of(app, "nightly")) == 4


def test_a_schedule_that_we_create_fires_until_it_is_paused(app):
    operator = Operator(app.database)
    app.run("echo", "the application has been used")
    operator.does("schedule create beat --workflow tick --context [1,{}] --cron", "* * * * * *")
    first = wait_for(lambda: runs_of(app, "beat"))[0]
    operator.does("schedule pause beat")
    assert app.result(first)["context"] == [1, {}]
    if app.sdk != PYTHON:
        return
    # The poll that starts this one has also seen the pause.
    app.create_schedule("clock", "* * * * * *")
    wait_for(lambda: runs_of(app, "clock"))
    fired, ticks = len(runs_of(app, "beat")), len(runs_of(app, "clock"))
    wait_for(lambda: len(runs_of(app, "clock")) >= ticks + 2)
    assert len(runs_of(app, "beat")) == fired
    operator.does("schedule delete clock")
    operator.does("schedule resume beat")
    wait_for(lambda: len(runs_of(app, "beat")) > fired)
    operator.does("schedule delete beat")


def test_a_paused_queue_starts_nothing_until_it_is_resumed(app):
    operator = Operator(app.database)
    if not app.sdk.has("queues"):
        assert "no queues table" in operator.run("queue pause payments --yes").err
        return
    app.register_queue("payments", concurrency=3, worker_concurrency=2)
    keyed = {"partition_concurrency": 1} if app.sdk.has("partition_limits") else {}
    app.register_queue("keyed", **keyed)
    operator.does("queue pause payments")
    operator.does("queue pause keyed")
    # Workers read the queues again now and then. The reading that finds this one has seen the pause.
    app.register_queue("other")
    app.wait(app.enqueue("other", "echo", 0))
    held = app.enqueue("payments", "echo", "held")
    held_by_key = app.enqueue("keyed", "echo", "held", **({"partition_key": "a"} if keyed else {}))
    for number in (1, 2):
        app.wait(app.enqueue("other", "echo", number))
    assert app.database.status(held) == app.database.status(held_by_key) == "ENQUEUED"
    operator.does("queue resume payments")
    operator.does("queue resume keyed")
    assert app.wait(held) == app.wait(held_by_key) == "SUCCESS"
    assert app.database.value("SELECT concurrency FROM queues WHERE name = 'payments'") == 3


def test_a_renamed_application_runs_its_old_work_on_the_version_rolled_back_to(shared):
    database = shared("sqlite")
    operator = Operator(database)
    operator.does("app rename shop store --allow in-use")
    operator.does("app set-latest shop-v1")
    (result,) = operator.does("schedule trigger shop-nightly")["results"]
    with LiveApp(PYTHON, database, "store", "shop-v1") as store:
        assert store.result(result["new_workflow_id"])["context"] == {"owner": "shop"}


def test_a_custom_serializer_is_refused_by_name(empty):
    database = empty(PYTHON, "sqlite")
    with LiveApp(PYTHON, database, custom_serializer=True) as app:
        app.create_schedule("nightly", "0 3 1 1 *", CONTEXT)
        app.wait(app.call("trigger_schedule", "nightly"))
        operator = Operator(database)
        create = "schedule create new --workflow tick --language python --cron @daily"
        assert "a custom format" in operator.is_refused(create)
        app.run("echo", "tagged")
    for command in ("schedule trigger nightly", "schedule backfill nightly --start 900d --force", create):
        assert "acme_b85" in operator.is_refused(command)
    operator.does("schedule pause nightly")


def test_an_application_on_the_portable_serializer_gets_what_it_writes_itself(empty):
    database = empty(PYTHON, "sqlite")
    operator = Operator(database)
    with LiveApp(PYTHON, database, custom_serializer="portable") as app:
        app.create_schedule("yearly", "0 3 1 1 *", CONTEXT)
        assert "--language python, go or java" in operator.is_refused("schedule trigger yearly")
        start = datetime(2020, 1, 1, tzinfo=UTC)
        (theirs,) = app.call("backfill_schedule", "yearly", start, start + timedelta(days=1))
        (ours,) = operator.does("schedule backfill yearly --start 2021-01-01 --end 2021-01-02")["results"]
        expected = app.result(theirs)
        assert ours["target"] == theirs.replace("2020", "2021")
        assert app.result(ours["target"]) == {**expected, "time": expected["time"].replace("2020", "2021")}
        operator.does("schedule create new --workflow tick --cron @yearly --context [1]")
        assert app.result(app.call("trigger_schedule", "new"))["context"] == [1]

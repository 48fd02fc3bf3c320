"""What the plans for queues and schedules say will happen does, in each language."""

from datetime import UTC, datetime, timedelta

import pytest

from tests.support import GO, JAVA, PYTHON, TYPESCRIPT, LiveApp, wait_for
from tests.support.operator import Operator

EACH_SECOND = "* * * * * *"
DAILY = "0 0 0 * * *"


@pytest.fixture(scope="module", params=[PYTHON, TYPESCRIPT, GO, JAVA], ids=str)
def app(request, empty):
    with LiveApp(request.param, empty(request.param, "postgres")) as app:
        app.run("echo", "the application has been used")
        yield app


def runs_of(app, name):
    like = [f"sched-{name}-%"]
    return app.database.column("SELECT workflow_uuid FROM workflow_status WHERE workflow_uuid LIKE ?", like)


def let_the_schedules_be_read(app, witness):
    app.create_schedule(witness, EACH_SECOND)
    wait_for(lambda: runs_of(app, witness))
    app.call("pause_schedule", witness)


def test_registering_a_queue_again_ends_its_pause(app):
    operator = Operator(app.database)
    app.register_queue("payments", concurrency=2)
    app.create_schedule("queued", "0 0 0 1 1 *", queue="payments")
    assert "may overwrite" in str(operator.does("queue pause payments")["warnings"])
    assert "payments is paused" in operator.previews("schedule trigger queued")
    app.register_queue("payments", concurrency=2)
    assert "pause-lost" in operator.run("problems --json").out
    assert "pause was lost" in operator.does("queue resume payments")["summary"]
    assert "not paused" in operator.is_refused("queue resume payments")


def test_a_schedule_of_an_unknown_workflow_or_queue_stalls_as_the_plan_warns(app):
    operator, java = Operator(app.database), app.sdk == JAVA
    options = ("--cron", EACH_SECOND, *(["--class", "shop.Workflows"] if java else []))
    typo = str(operator.does("schedule create typo --workflow tock", *options)["warnings"])
    lost = str(operator.does("schedule create lost --workflow tick --queue nowhere", *options)["warnings"])
    assert ("it does not fire" if java else "stay PENDING") in typo
    assert ("It does not fire" if java else "Runs wait") in lost
    if java:
        let_the_schedules_be_read(app, "witness")
        assert runs_of(app, "typo") == runs_of(app, "lost") == []
    else:
        stuck, waiting = (wait_for(lambda name=name: runs_of(app, name))[0] for name in ("typo", "lost"))
        app.wait(stuck, "PENDING")
        assert app.database.status(waiting) == "ENQUEUED"
    for name in ("typo", "lost"):
        operator.does("schedule delete", name)


def test_resuming_runs_as_many_missed_ticks_as_the_plan_says(app):
    operator = Operator(app.database)
    fired = (datetime.now(UTC) - timedelta(days=3)).strftime("%Y-%m-%dT00:00:01+00:00")
    for name in ("caught-up", "never-fired", "manual"):
        app.create_schedule(name, DAILY, timezone="UTC", automatic_backfill=name != "manual")
    said = {name: operator.does("schedule pause", name) for name in ("caught-up", "never-fired", "manual")}
    assert said["never-fired"]["warnings"] == []
    let_the_schedules_be_read(app, "after-the-pause")
    app.database.execute(
        "UPDATE workflow_schedules SET last_fired_at = ? WHERE schedule_name IN ('caught-up', 'manual')",
        [fired],
    )
    said = {name: str(operator.does("schedule resume", name)) for name in said}
    assert "will enqueue 3 ticks" in said["caught-up"]
    assert all("are not run" in said[name] for name in ("never-fired", "manual"))
    let_the_schedules_be_read(app, "after-the-resume")
    wait_for(lambda: len(runs_of(app, "caught-up")) >= 3)
    assert [len(runs_of(app, name)) for name in said] == [3, 0, 0]

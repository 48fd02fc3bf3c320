"""Live Go and Java applications carry out each action, and go on working: see the `app` fixture."""

from collections import Counter
from datetime import UTC, datetime, timedelta

from dbos_tui.actions.workflows import send
from tests.support import wait_for
from tests.support.waiting import TIMEOUT_SECONDS


def new_ids(document):
    return [each["new_workflow_id"] for each in document["results"] if each["outcome"] == "done"]


def once(key, *steps):
    return Counter((step, key) for step in steps)


def assert_succeed(app, *workflow_ids):
    assert {each: app.wait(each) for each in workflow_ids} == dict.fromkeys(workflow_ids, "SUCCESS")


def test_failed_workflows_run_again_from_where_they_failed(app, operator, tmp_path):
    app.outage("charge")
    app.outage("ship", "parent.2")
    for name in ("retried", "forked", "rewound", "imported"):
        app.run("checkout", name, {"gift": True}, id=name)
    app.run("publisher", "publisher", id="publisher")
    app.end_outage("charge")
    app.run("parent", "parent", {"queue": "emails"}, id="parent")
    app.wait("parent.1")
    app.end_outage()
    before = app.effects()

    assert operator.run("workflow export imported -o", tmp_path / "file").status == 0
    operator.does("workflow delete imported")
    assert app.database.workflow("imported") is None
    operator.does("workflow import", tmp_path / "file")
    retries = new_ids(operator.does("workflow retry retried imported publisher parent"))
    operator.does("workflow fork forked --step 1 --id fork --queue payments")
    expected = once("forked", "gift_wrap", "charge", "ship") + once("publisher", "charge")
    expected += once("retried", "charge", "ship") + once("imported", "charge", "ship")
    expected += once("parent.2", "ship") + once("parent", "report")
    if app.sdk.has("rewind"):
        operator.does("workflow rewind rewound --step 2")
        retries.append("rewound")
        expected += once("rewound", "charge", "ship")
    else:
        assert operator.run("workflow rewind rewound --step 2 --yes").status == 1
        assert app.database.status("rewound") == "ERROR"

    assert_succeed(app, "fork", *retries)
    assert app.effects() - before == expected
    assert app.result("fork") == {"order": "forked", "shipped": True}


def test_waiting_workflows_are_messaged_hastened_cancelled_and_resumed(app, operator, monkeypatch):
    monkeypatch.setattr(send, "READ_WAIT_SECONDS", TIMEOUT_SECONDS)
    app.start("receiver", "approval", id="receiver")
    app.start("typed_receiver", "approval", id="typed")
    app.enqueue("emails", "echo", "late", id="delayed", delay=86400)
    app.enqueue("payments", "blocker", "blocked", id="blocked")
    wait_for(lambda: app.attempts()["block", "blocked"])
    for name in ("resumed", "deleted"):
        app.enqueue("payments", "checkout", name, id=name)
    before = app.effects()

    operator.does("workflow delay delayed now")
    operator.does("workflow send receiver --topic approval", '{"by": ["Zoë", 1.5, null]}')
    typed = "--class shop.Approval" if app.sdk.language == "java" else ""
    operator.does(f"workflow send typed --topic approval {typed}", '{"by": "Ann", "amount": 3}')
    operator.does("workflow cancel resumed deleted")
    operator.does("workflow delete deleted")
    app.release("blocked")
    assert_succeed(app, "blocked", app.enqueue("payments", "echo", "behind them"))
    assert app.effects() - before == once("blocked", "block")
    operator.does("workflow resume resumed")

    assert_succeed(app, "resumed", "delayed")
    assert app.effects() - before == once("blocked", "block") + once("resumed", "reserve", "charge", "ship")
    assert app.result("receiver") == {"by": ["Zoë", 1.5, None]}
    assert app.result("typed") == "Ann approved 3"


def test_a_running_family_is_cancelled_and_resumed(app, operator):
    app.start("parent", "family", {"children": 1, "child": "blocker", "queue": "payments"}, id="family")
    wait_for(lambda: app.attempts()["block", "family.1"])
    operator.does("workflow cancel family --children")
    app.release("family.1")
    app.wait_for_step("family.1", "block")
    assert_succeed(app, app.enqueue("payments", "echo", "behind it"))
    assert [app.database.status(each) for each in ("family", "family.1")] == ["CANCELLED"] * 2
    assert not app.effects()["report", "family"]

    operator.does("workflow resume family")
    assert_succeed(app, "family", "family.1")
    effects = app.effects()
    assert [effects["reserve", "family.1"], effects["block", "family.1"], effects["report", "family"]] == [
        1
    ] * 3


def test_a_queue_is_paused_resumed_and_widened(app, operator):
    app.register_queue("jobs", concurrency=1)
    assert_succeed(app, app.enqueue("jobs", "echo", "before"))
    operator.does("queue pause jobs")
    # Once a newer queue works, the application has read the pause too.
    app.register_queue("newer")
    assert_succeed(app, app.enqueue("newer", "echo", "noticed"))
    held = [app.enqueue("jobs", "blocker", f"job-{number}") for number in range(2)]
    for poll in range(3):
        assert_succeed(app, app.enqueue("newer", "echo", poll))
    assert [app.database.status(each) for each in held] == ["ENQUEUED"] * 2
    assert operator.run("workflow why", held[0], "--json").json["reasons"][0]["code"] == "queue-paused"

    operator.does("queue resume jobs")
    wait_for(lambda: app.attempts()["block", "job-0"])
    assert app.database.status(held[1]) == "ENQUEUED"
    operator.does("queue set jobs --concurrency 2 --worker-concurrency 2 --rate-limit 100/1m")
    wait_for(lambda: app.attempts()["block", "job-1"])
    app.release("job-0")
    app.release("job-1")
    assert_succeed(app, *held)


def test_a_schedule_is_created_paused_run_by_hand_and_deleted(app, operator):
    def runs(name="ours"):
        query = "SELECT workflow_uuid FROM workflow_status WHERE workflow_uuid LIKE ?"
        return set(app.database.column(query, [f"sched-{name}-%"]))

    app.create_schedule("theirs", "0 0 3 * * *", {"region": "us"}, queue="emails")
    (theirs,) = new_ids(operator.does("schedule trigger theirs"))
    assert app.result(theirs)["context"] == {"region": "us"}
    create = "schedule create ours --workflow tick --queue emails --cron"
    operator.does(create, "* * * * * *", "--context", '{"region": ["eu", 1]}')
    assert app.result(min(wait_for(runs)))["context"] == {"region": ["eu", 1]}

    operator.does("schedule pause ours")
    # Once a newer schedule runs, the application has read the pause too.
    app.create_schedule("newer", "* * * * * *", queue="emails")
    assert_succeed(app, min(wait_for(lambda: runs("newer"))))
    while_paused, ticks = runs(), len(runs("newer"))
    wait_for(lambda: len(runs("newer")) > ticks)
    app.call("pause_schedule", "newer")
    assert runs() == while_paused
    first = datetime.fromisoformat(min(while_paused).removeprefix("sched-ours-"))
    start, end = first - timedelta(seconds=1), datetime.now(UTC)
    operator.does(f"schedule backfill ours --start {start.isoformat()} --end {end.isoformat()}")
    assert runs() > while_paused
    times = [datetime.fromisoformat(app.result(run)["time"]) for run in runs()]
    assert sorted(times) == [first + timedelta(seconds=n) for n in range((end - first).seconds + 1)]

    backfilled = runs()
    operator.does("schedule resume ours")
    wait_for(lambda: runs() - backfilled)
    operator.does("schedule delete ours")
    assert "'ours'" not in str(app.call("list_schedules"))

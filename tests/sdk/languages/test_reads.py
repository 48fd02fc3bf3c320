"""What we say of workflows that a live Go or Java application is running, or has run."""

import pytest

from tests.support import wait_for


@pytest.fixture(scope="module")
def staged(running):
    running.create_schedule("nightly", "0 0 3 * * *", {"region": "eu"}, timezone="Europe/Paris")
    running.run("publisher", "published", id="published", user="ann", attributes={"tenant": "acme"})
    running.outage("ship")
    running.run("checkout", "order-1", id="order-1")
    running.run("checkout", "order-2", {"gift": True}, id="order-2")
    running.run("parent", "parent", {"children": 1}, id="parent")
    running.run("body_error", "order-3", id="body-error")
    running.start("sleeper", id="sleeper")
    running.start("receiver", "approval", id="receiver")
    running.start("receiver", "approval", id="mistyped")
    running.start("event_waiter", "published", "never", id="waiter")
    running.start("parent", "p", {"children": 1, "child": "sleeper", "args": []}, id="awaiting")
    running.enqueue("payments", "blocker", "blocker", id="blocker")
    running.wait_for_step("blocker", "reserve")
    running.enqueue("payments", "echo", 1, id="backlog")
    running.enqueue("emails", "echo", 1, id="delayed", delay=86400)
    running.send("mistyped", {"by": ["Zoë", 1.5]}, "aproval")
    for workflow_id in ("sleeper", "receiver", "mistyped", "waiter", "awaiting.1"):
        running.wait_for_step(workflow_id, "DBOS.sleep")
    wait_for(lambda: running.database.steps("awaiting"))
    return running


@pytest.fixture
def ask(staged, operator):
    return lambda command: operator.run(command, "--json").json


def test_workflows_are_found_by_what_they_stored(ask):
    def found(terms):
        return {each["workflow_id"] for each in ask(f"workflow list {terms}")}

    assert found("status:error") == {"order-1", "order-2", "parent", "parent.1", "body-error"}
    assert found("error:503 input:gift") == {"order-2"}
    assert found("queue:payments") == {"blocker", "backlog"}
    assert found("attr:tenant=acme") == {"published"}
    assert found("name:sleeper is:root") == {"sleeper"}


def test_a_workflow_shows_what_it_stored(ask):
    published = ask("workflow get published")
    assert published["output"]["value"] == "published"
    assert published["columns"]["authenticated_roles"] == '["customer"]'
    assert {event["key"]: event["value"]["value"] for event in published["events"]} == {
        "status": "done",
        "receipt": {"key": "published", "total": 42},
    }
    assert {
        stream["key"]: (stream["closed"], [each["value"] for each in stream["values"]])
        for stream in published["streams"]
    } == {"progress": (True, [{"percent": 50}, {"percent": 100}]), "log": (False, ["still open"])}
    (message,) = ask("workflow get mistyped")["messages"]
    assert (message["topic"], message["read"]) == ("aproval", False)
    assert message["value"]["value"] == {"by": ["Zoë", 1.5]}


def test_steps_show_their_results(ask):
    *done, failed = ask("workflow steps order-2")
    assert [(step["function_id"], step["output"]["value"], step["error"]) for step in done] == [
        (number, {"step": name, "key": "order-2"}, None)
        for number, name in enumerate(["reserve", "gift_wrap", "charge"])
    ]
    assert failed["error"]["value"]["message"].startswith("503 from ship service for order-2")


def test_each_kind_of_wait_is_recognised(ask):
    expected = {
        "sleeper": ["sleeping"],
        "receiver": ["waiting-message"],
        "mistyped": ["unread-message", "waiting-message"],
        "waiter": ["waiting-message"],
        "awaiting": ["waiting-child"],
        "blocker": ["running"],
        "backlog": ["queue-full"],
        "delayed": ["delayed"],
    }
    assert {
        workflow_id: [reason["code"] for reason in ask(f"workflow why {workflow_id}")["reasons"]]
        for workflow_id in expected
    } == expected


def test_failures_are_grouped_by_their_step_and_are_the_only_problems(ask):
    assert "at step 3, ship" in ask("workflow why order-2")["verdict"]
    groups = {(group["step_name"], *sorted(group["workflow_ids"])) for group in ask("failures name:checkout")}
    assert groups == {("ship", "order-1", "order-2", "parent.1")}
    assert [group["step_name"] for group in ask("failures name:body_error")] == [None]
    # The mistyped message becomes a problem after a minute.
    assert {problem["code"] for problem in ask("problems")} - {"unread-message"} == {"failures"}


def test_queues_schedules_and_the_application_are_listed(staged, ask):
    queues = {queue["name"]: queue for queue in ask("queue list")}
    assert [queues["payments"][key] for key in ("concurrency", "pending", "enqueued")] == [1, 1, 1]
    assert [queues["emails"][key] for key in ("rate_limit_max", "rate_limit_period_sec")] == [1000, 60]
    (schedule,) = ask("schedule list")
    assert (schedule["timezone"], schedule["context"]["value"]) == ("Europe/Paris", {"region": "eu"})
    assert schedule["next_run"][11:16] in ("01:00", "02:00")
    (application,) = ask("app list")
    assert application["name"] == ("shop" if staged.sdk.has("owners") else None)
    assert (application["languages"], application["latest_version"]) == ([staged.sdk.language.title()], "v1")

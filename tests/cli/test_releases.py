"""Every read command on the history that each SDK release wrote."""

import json

import pytest

from tests.support.histories import seeded_statuses
from tests.support.reading import LISTINGS
from tests.support.samples import read_sample


@pytest.fixture(scope="module")
def sdk(release):
    return release[0]


@pytest.fixture(scope="module")
def ask(seeded, release, cli):
    database = seeded(*release)

    def ask(command):
        result = cli("--db", database.url, *command.split())
        assert result.status == 0, result.err
        return result

    return ask


def payloads_from_row(document):
    if isinstance(document, dict) and "readable" in document:
        yield document
    elif isinstance(document, dict | list):
        for part in document.values() if isinstance(document, dict) else document:
            yield from payloads_from_row(part)


def test_workflows_are_listed_and_filtered(ask, sdk):
    def found(text):
        return {w["workflow_id"]: w["status"] for w in ask(f"workflow list --limit 0 --json {text}").json}

    statuses = seeded_statuses(sdk)
    assert found("-name:tick --app shop") == statuses
    assert found("is:failed") == {each: "ERROR" for each in statuses if statuses[each] == "ERROR"}
    assert set(found("is:active queue:payments")) == {"blocker-1", "backlog-1", "backlog-2", "backlog-3"}
    assert set(found("parent:parent-2")) == {"parent-2.1", "parent-2.2"}
    assert set(found("error:503*order-3")) == {"order-3"}
    assert set(found("input:café")) == {"echo-1"}
    assert len(found("schedule:nightly")) == (3 if sdk.has("schedules") else 0)


@pytest.mark.parametrize(
    ("feature", "text", "match"),
    [("attributes", "attr:tenant=acme", "order-1"), ("forked_from", "forked-from:order-2", "order-2-fork")],
)
def test_a_key_whose_column_is_missing_lists_nothing_and_says_why(ask, sdk, feature, text, match):
    result = ask(f"workflow list {text} --json")
    assert [w["workflow_id"] for w in result.json] == [match] * sdk.has(feature)
    assert (f"no workflow_status.{feature} column" in result.err) != sdk.has(feature)


def test_a_failed_workflow_shows_its_error_and_steps(ask, sdk):
    order = ask("workflow get order-2 --json").json
    assert (order["output"], order["forks"]) == (None, ["order-2-fork"] * sdk.has("forked_from"))
    assert "order-2" in json.dumps(order["input"]["value"])
    assert "503" in json.dumps(order["error"]["value"])
    steps = ask("workflow steps order-2 --json").json
    assert [(s["function_id"] - sdk.first_step, s["function_name"], bool(s["error"])) for s in steps] == [
        (0, "reserve", False),
        (1, "charge", True),
    ]
    assert "503" in ask("workflow get order-2").out
    assert "503" in ask("workflow steps order-2").out
    copied = [step["copied"] for step in ask("workflow steps order-2-fork --json").json]
    assert copied == [sdk.has("forked_from"), False, False]


def test_children_events_messages_and_streams_are_shown(ask, sdk):
    assert sorted(ask("workflow get parent-2 --json").json["children"]) == ["parent-2.1", "parent-2.2"]
    publisher = ask("workflow get publisher-1 --json").json
    assert [event["key"] for event in publisher["events"]] == ["receipt", "status"]
    assert {s["key"]: s["closed"] for s in publisher["streams"]} == {"log": False, "progress": True}
    assert all(payload["readable"] for payload in payloads_from_row(publisher))
    (message,) = ask("workflow get receiver-2 --json").json["messages"]
    assert (message["topic"], message["read"]) == ("aproval", False)
    assert message["value"]["value"] == {"approved": True}
    assert "sleep" in ask("workflow steps sleeper-1").out


def test_queues_are_listed(ask, sdk):
    result = ask("queue list --json")
    (queue,) = (queue for queue in result.json if queue["name"] == "payments")
    assert (queue["enqueued"], queue["pending"]) == (3, 1)
    assert queue["concurrency"] == (1 if sdk.has("queues") else None)
    assert ("no queues table" in result.err) != sdk.has("queues")


def test_schedules_are_listed(ask, sdk):
    result = ask("schedule list --json")
    found = [
        (s["name"], s["status"], s["context"]["value"], len(s["last_runs"]), (s["next_run"] or "")[10:16])
        for s in result.json
    ]
    both = [
        ("nightly", "ACTIVE", {"region": "eu"}, 3, "T03:00"),
        ("weekly", "PAUSED", {"region": "us"}, 0, ""),
    ]
    assert found == both * sdk.has("schedules")
    assert ("no workflow_schedules table" in result.err) != sdk.has("schedules")


def test_applications_and_versions_are_listed(ask, sdk):
    (app,) = ask("app list --json").json
    assert app["name"] == ("shop" if sdk.has("owners") else None)
    assert app["languages"] == ["Python" if sdk.is_python else "TypeScript"]
    assert app["in_flight"] == 9 + sdk.has("delay")
    result = ask("app versions --json")
    assert [(v["name"], v["latest"]) for v in result.json] == [("v1", True)] * sdk.has("versions")
    assert ("no application_versions table" in result.err) != sdk.has("versions")


def test_each_table_has_a_line_for_each_element_of_its_json(ask):
    for command in LISTINGS:
        assert len(ask(command).out.splitlines()[1:]) == len(ask(f"{command} --json").json), command


@pytest.mark.parametrize("name", ["go", "java"])
def test_the_go_and_java_sample_databases_are_read(sample, cli, name):
    database, tables = sample(name), read_sample(name)["tables"]

    def ask(*words):
        return cli("--db", database.url, *words, "--json").json

    rows = {row["workflow_uuid"]: row["status"] for row in tables["workflow_status"]}
    assert {w["workflow_id"]: w["status"] for w in ask("workflow", "list")} == rows
    details = [ask("workflow", "get", each) for each in rows]
    steps = [step for each in rows for step in ask("workflow", "steps", each)]
    assert len(steps) == len(tables["operation_outputs"])
    assert [payload for payload in payloads_from_row([details, steps]) if not payload["readable"]] == []
    ended = {(each["status"], bool(each["error"])) for each in details if each["status"] != "CANCELLED"}
    assert {status for status, has_error in ended if has_error} == {"ERROR"}
    assert {q["name"] for q in ask("queue", "list")} >= {row["name"] for row in tables["queues"]}
    runs = {s["name"]: len(s["last_runs"]) for s in ask("schedule", "list")}
    assert runs[f"{name}-rollup"] == 2
    assert {tuple(app["languages"]) for app in ask("app", "list")} == {(name.capitalize(),)}
    assert len(ask("app", "versions")) == len(tables["application_versions"])

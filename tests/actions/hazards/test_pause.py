"""Cancel and then resume run every step once, whatever the workflow was doing, in every language."""

import json

import pytest

from tests.support import GO, JAVA, PYTHON, PYTHON_RELEASES, TYPESCRIPT, LiveApp, wait_for
from tests.support.operator import Operator

PLATFORMS = [
    *((sdk, "postgres") for sdk in (PYTHON, TYPESCRIPT, GO, JAVA)),
    (PYTHON_RELEASES[-2], "sqlite"),
]


def step(name, key):
    return {"op": "step", "name": name, "key": key}


def family(key, child, between=()):
    op = {"op": "children", "key": key, "programs": [child], "between": list(between)}
    return {**op, "wait": "result", "queued": False, "peek": False}


WAITS = {
    "asleep": {"op": "sleep", "key": "", "ms": 9_000},
    "in-step": step("block", "in-step"),
    "message": {"op": "recv", "key": "go"},
    "parent": family("parent", [step("block", "child"), step("ship", "child")]),
}


@pytest.fixture(scope="module", params=PLATFORMS, ids=lambda pair: f"{pair[0]}-{pair[1]}")
def paused(request, empty):
    """Each kind of workflow is cancelled and resumed at once. Gives the application and the results by ID."""
    with LiveApp(request.param[0], empty(*request.param), queues={"later": {}}) as app:
        operator = Operator(app.database)
        app.enqueue("later", "checkout", "delayed", id="delayed", delay=30 * 86_400)
        for name, wait in WAITS.items():
            app.start("program", json.dumps([step("reserve", name), wait, step("charge", name)]), id=name)
        app.wait_for_step("asleep", "DBOS.sleep")
        app.wait_for_step("message", "DBOS.sleep")
        wait_for(lambda: app.attempts()["block", "in-step"] and app.attempts()["block", "child"])
        names = [*WAITS, "delayed"]
        cancelled = operator.does("workflow cancel", *names)["results"]
        statuses = {each["target"]: app.database.status(each["target"]) for each in cancelled}
        resumed = operator.run("workflow resume --yes --json", *names).json["results"]
        yield app, statuses, {each["target"]: each for each in resumed}


def done_once(app, name):
    assert app.wait(name, "SUCCESS", "ERROR") == "SUCCESS"
    return {effect: times for effect, times in app.effects().items() if effect[1] == name}


def resume_once_it_has_stopped(app, name):
    operator = Operator(app.database)
    wait_for(lambda: operator.run("workflow resume --yes", name).status == 0, timeout=30)


def test_a_cancel_takes_the_child_that_is_awaited(paused):
    _, statuses, _ = paused
    assert len(statuses) == len(WAITS) + 2
    assert set(statuses.values()) == {"CANCELLED"}


def test_a_delay_is_kept(paused):
    app, _, resumed = paused
    assert (resumed["delayed"]["outcome"], app.database.status("delayed")) == ("done", "DELAYED")
    assert not app.attempts()["reserve", "delayed"]


def test_a_wait_for_a_message_simply_resumes(paused):
    app, _, resumed = paused
    assert resumed["message"]["outcome"] == "done"
    app.wait("message", "PENDING")
    app.send("message", "yes", "go")
    assert done_once(app, "message") == {("reserve", "message"): 1, ("charge", "message"): 1}


def test_a_step_in_flight_is_waited_for_and_not_repeated(paused):
    app, _, resumed = paused
    assert (resumed["in-step"]["outcome"], resumed["in-step"]["hazards"]) == ("skipped", ["may-be-running"])
    assert "until 20" in resumed["in-step"]["reason"]
    app.release("in-step")
    app.wait_for_step("in-step", "block")
    assert not app.attempts()["charge", "in-step"]
    Operator(app.database).does("workflow resume in-step")
    assert done_once(app, "in-step") == {(name, "in-step"): 1 for name in ("reserve", "block", "charge")}
    assert app.attempts()["block", "in-step"] == 1


def test_a_parent_waits_for_its_childs_step_and_then_both_go_on(paused):
    app, _, resumed = paused
    assert resumed["parent"]["outcome"] == "skipped"
    app.release("child")
    resume_once_it_has_stopped(app, "parent")
    assert done_once(app, "parent") == {("reserve", "parent"): 1, ("charge", "parent"): 1}
    assert (app.attempts()["block", "child"], app.attempts()["ship", "child"]) == (1, 1)


def test_a_sleeper_is_handed_back_to_its_process(paused):
    app, _, resumed = paused
    if resumed["asleep"]["outcome"] == "skipped":  # on a slow machine, it was about to wake
        assert resumed["asleep"]["hazards"] == ["may-be-running"]
        resume_once_it_has_stopped(app, "asleep")
    assert done_once(app, "asleep") == {("reserve", "asleep"): 1, ("charge", "asleep"): 1}
    assert app.attempts()["charge", "asleep"] == 1

"""Each rule of retry, on a live application: no side effect may happen twice."""

import pytest

from tests.support import PYTHON, TYPESCRIPT, LiveApp
from tests.support.operator import Operator

ONE = {"children": 1}
# ID: the workflow, its options, and the keys whose charge fails at first.
FAILURES = {
    "queued": ("checkout", {"gift": True}, ["queued"]),
    "twice": ("checkout", {}, ["twice"]),
    "named": ("checkout", {}, ["named"]),
    "rewound": ("checkout", {}, ["rewound"]),
    "caught": ("tolerant", {"raise": True}, []),
    "body": ("body_error", None, []),
    "refund": ("refunding", None, []),
    "parallel": ("parallel", None, []),
    "deep": ("parent", {"depth": 2}, ["deep.1.2", "deep.2.1"]),
    "reuse": ("parent", {}, ["reuse.1", "reuse.2"]),
    "back": ("parent", {}, ["back.1", "back.2"]),
    "chain": ("parent", {"children": 3, "sequential": True}, ["chain.2"]),
    "handled": ("parent", {**ONE, "catch": True}, ["handled.1"]),
    "stuck": ("parent", {**ONE, "child": "refunding"}, []),
}


@pytest.fixture(
    scope="module", params=[(PYTHON, "postgres"), (TYPESCRIPT, "postgres")], ids=lambda pair: str(pair[0])
)
def app(request, empty):
    """Everything has failed, and the outage is over."""
    sdk, dialect = request.param
    with LiveApp(sdk, empty(sdk, dialect), queues={"payments": {"concurrency": 1}}) as app:
        for step, key in [("ship", "refund"), ("ship", "stuck.1"), ("label", "parallel")]:
            app.outage(step, key)
        for key, (workflow, options, failing) in FAILURES.items():
            for each in failing:
                app.outage("charge", each)
            arguments = [key] if options is None else [key, options]
            app.start(workflow, *arguments, id=key, **{"queue": "payments"} if key == "queued" else {})
        for key in (*FAILURES, "deep.2", "deep.1.2", "deep.2.1", "deep.2.2", "reuse.2", "back.2"):
            app.wait(key)
        app.end_outage()
        yield app


def retry(app, *words):
    """Each target's result."""
    result = Operator(app.database).run("workflow retry --yes --json", *words)
    return {each["target"]: each for each in result.json["results"]}


def forks(results):
    return {target: each["new_workflow_id"] for target, each in results.items() if each["outcome"] == "done"}


def effects(app, root):
    return {(step, key): n for (step, key), n in app.effects().items() if key.split(".")[0] == root}


def once_each(*keys):
    return {(step, key): 1 for key in keys for step in ("reserve", "charge", "ship")}


def test_a_retry_restarts_at_the_failed_step_on_the_same_queue_and_only_once(app):
    fork = forks(retry(app, "queued"))["queued"]
    second = retry(app, "queued")["queued"]

    assert app.wait(fork) == "SUCCESS"
    assert app.database.workflow(fork)["queue_name"] == "payments"
    assert effects(app, "queued") == once_each("queued") | {("gift_wrap", "queued"): 1}
    assert (second["outcome"], second["hazards"]) == ("skipped", ["duplicate"])
    assert second["hazard_details"][0]["evidence"] == fork


def test_with_no_failed_step_a_retry_restarts_after_the_last(app):
    plan = Operator(app.database).previews("workflow retry body")
    fork = forks(retry(app, "body"))["body"]

    assert f"after step {app.sdk.first_step}, as no step failed" in plan
    assert app.wait(fork) == "ERROR"
    assert effects(app, "body") == {("reserve", "body"): 1}


def test_retry_takes_only_workflows_in_error(app):
    app.start("blocker", "cancelled", id="cancelled")
    app.wait_for_step("cancelled", "reserve")
    assert (
        retry(app, "cancelled", "--force")["cancelled"]["reason"]
        == "it is PENDING, and retry takes only ERROR"
    )
    Operator(app.database).does("workflow cancel cancelled")
    for status in ("CANCELLED", "MAX_RECOVERY_ATTEMPTS_EXCEEDED"):
        app.database.execute(
            "UPDATE workflow_status SET status = ? WHERE workflow_uuid = 'cancelled'", [status]
        )
        assert retry(app, "cancelled")["cancelled"]["reason"] == f"it is {status}, so use workflow resume"
    assert effects(app, "cancelled") == {("reserve", "cancelled"): 1}


def test_work_after_the_failed_step_is_a_hazard(app):
    first, held = app.sdk.first_step, retry(app, "refund", "caught")
    assert [each["hazards"] for each in held.values()] == [["compensated"]] * 2
    assert [each["hazard_details"][0]["evidence"] for each in held.values()] == [
        f"step {first + 1} ship failed, and then {first + 2} refund ran",
        f"step {first} lookup failed, and then {first + 1} charge ran",
    ]
    assert effects(app, "refund") == {("charge", "refund"): 1, ("refund", "refund"): 1}

    assert app.wait(forks(retry(app, "refund", "--allow=compensated"))["refund"]) == "SUCCESS"
    assert effects(app, "refund") == {(step, "refund"): 1 for step in ("charge", "refund", "ship")}


def test_parallel_steps_that_succeeded_do_not_run_again(app):
    assert app.wait(forks(retry(app, "parallel"))["parallel"]) == "SUCCESS"
    assert effects(app, "parallel") == {(step, "parallel"): 1 for step in ("pack", "label", "invoice")}


def test_a_fork_that_failed_is_taken_only_when_named_or_with_again(app):
    app.outage("charge", "twice")
    app.outage("charge", "named")
    first = forks(retry(app, "twice", "named"))
    assert [app.wait(fork) for fork in first.values()] == ["ERROR"] * 2
    app.end_outage()
    everything = f"id:twice,{first['twice']}"

    assert forks(retry(app, "--filter", everything)) == forks(retry(app, "twice")) == {}
    second = forks(retry(app, "--filter", everything, "--again")) | forks(retry(app, first["named"]))
    assert second.keys() == set(first.values())
    assert [app.wait(fork) for fork in second.values()] == ["SUCCESS"] * 2
    assert forks(retry(app, "--filter", everything, "--again")) == {}
    assert effects(app, "twice") | effects(app, "named") == once_each("twice", "named")


def test_a_rewind_keeps_the_id(app):
    assert forks(retry(app, "rewound", "--rewind")) == {"rewound": None}
    assert app.wait("rewound") == "SUCCESS"
    assert effects(app, "rewound") == once_each("rewound")


def test_failed_children_are_retried_at_every_depth(app):
    made = forks(retry(app, "deep"))

    assert made.keys() == {"deep", "deep.1", "deep.2", "deep.1.2", "deep.2.1"}
    assert app.wait(made["deep"]) == "SUCCESS"
    reports = {("report", key): 1 for key in ("deep", "deep.1", "deep.2")}
    assert effects(app, "deep") == once_each("deep.1.1", "deep.1.2", "deep.2.1", "deep.2.2") | reports
    assert app.database.workflow(made["deep.1.2"])["parent_workflow_id"] == made["deep.1"]


def test_a_retry_that_exists_is_reused(app):
    """With a rewound parent too, and with a child that is started only after the failed one."""
    earlier = forks(retry(app, "reuse.1", "back.2"))
    made = forks(retry(app, "reuse", "chain")) | forks(retry(app, "back", "--rewind"))

    assert made.keys() == {"reuse", "reuse.2", "chain", "chain.2", "back", "back.1"}
    assert [app.wait(each) for each in (made["reuse"], made["chain"], "back")] == ["SUCCESS"] * 3
    started = [step["child_workflow_id"] for step in app.database.steps(made["reuse"])[:2]]
    assert started == [earlier["reuse.1"], made["reuse.2"]]
    for root, children in [("reuse", 2), ("back", 2), ("chain", 3)]:
        keys = [f"{root}.{number + 1}" for number in range(children)]
        assert effects(app, root) == once_each(*keys) | {("report", root): 1}


def test_a_child_that_its_parent_handled_is_left(app):
    assert retry(app, "handled.1")["handled.1"]["hazards"] == ["compensated"]
    assert app.effects()["charge", "handled.1"] == 0
    assert app.wait(forks(retry(app, "handled.1", "--allow=compensated"))["handled.1"]) == "SUCCESS"


def test_a_child_of_an_active_parent_is_left_to_it(app):
    app.outage("charge", "active.1")
    app.outage("report", "active")
    app.run("parent", "active", {**ONE, "catch": True}, id="active")
    app.end_outage()
    # Successful runs go on in the same way, so `report` is no rollback.
    assert retry(app, "--filter", "id:active.*", "--dry-run")["active.1"]["outcome"] == "planned"
    # Enqueued for a version that nobody runs, it stays active.
    Operator(app.database).does(
        "workflow fork active --step report --app-version none --allow unknown-version"
    )
    left = retry(app, "active.1")["active.1"]
    assert (left["hazards"], "its parent has not finished" in left["reason"]) == (["compensated"], True)
    assert app.effects()["charge", "active.1"] == 0


def test_a_parent_waits_for_a_child_that_cannot_be_retried(app):
    results = retry(app, "stuck")

    assert forks(results) == {}
    assert {target: each["hazards"] for target, each in results.items()} == {
        "stuck": ["failed-child"],
        "stuck.1": ["compensated"],
    }
    assert effects(app, "stuck") == {("charge", "stuck.1"): 1, ("refund", "stuck.1"): 1}

"""Each rule by which a queue holds work back, staged by a live application."""

import pytest

from tests.support import LiveApp, wait_for
from tests.support.diagnosis import PLATFORMS, Scene, move_back, opened
from tests.support.reading import found

QUEUES = {
    "full": {"concurrency": 2},
    "worker": {"worker_concurrency": 1},
    "limited": {"rate_limit": (2, 3600)},
    "tenants": {"partition_concurrency": 1},
    "paused": {"concurrency": 1},
    "family": {"concurrency": 1},
    "gone": {},
}


def hold(app, queue, workflow_id, **options):
    app.enqueue(queue, "blocker", workflow_id, id=workflow_id, **options)
    wait_for(lambda: app.attempts()["block", workflow_id])


def enqueue_as_client(app, queue, workflow_id, owner="shop"):
    python = {"workflow_name": "echo", "queue_name": queue, "workflow_id": workflow_id}
    typescript = {"workflowName": "echo", "queueName": queue, "workflowID": workflow_id}
    app.client(owner).enqueue(python if app.sdk.is_python else typescript)


@pytest.fixture(scope="module", params=PLATFORMS)
def scene(request, empty):
    sdk, dialect = request.param
    database = empty(sdk, dialect)
    with LiveApp(sdk, database, queues=QUEUES) as app:
        for queue, holder in [("full", "full-1"), ("full", "full-2"), ("worker", "worker-1")]:
            hold(app, queue, holder)
        for tenant in ("acme", "bolt"):
            hold(app, "tenants", f"{tenant}-1", partition_key=tenant)
            app.enqueue("tenants", "echo", id=f"{tenant}-2", partition_key=tenant)
        for name in ("limited-1", "limited-2"):
            app.wait(app.enqueue("limited", "echo", id=name))
        hold(app, "paused", "paused-1")
        for name in ("full-3", "full-4", "worker-2", "limited-3", "paused-2"):
            app.enqueue(name.partition("-")[0], "echo", id=name, priority=5)
        app.enqueue("full", "echo", id="full-urgent", priority=1)
        app.enqueue("family", "parent", "family", {"children": 1, "queue": "family"}, id="family")
        app.wait("family.1", "ENQUEUED")
        enqueue_as_client(app, "tenants", "keyless")
        enqueue_as_client(app, "mispelt", "lost")
        enqueue_as_client(app, "gone", "foreign", owner="reports")
        # The executor has had every chance to take what these tests call stuck.
        app.wait(app.enqueue("tenants", "echo", id="cove-1", partition_key="cove"))
    database.execute("UPDATE queues SET concurrency = 0 WHERE name = 'paused'")
    return Scene(database)


def test_each_waiting_workflow_gets_its_reasons_and_no_other(scene):
    with scene.inspector() as inspector:
        waiting = found(inspector, "status:enqueued")
    assert {each: scene.codes(each) for each in waiting} == {
        "full-urgent": "queue-full",
        "full-3": "queue-full behind-others",
        "full-4": "queue-full behind-others",
        "worker-2": "queue-full?",
        "acme-2": "queue-full",
        "bolt-2": "queue-full",
        "family.1": "deadlock?",
        "limited-3": "rate-limited",
        "paused-2": "queue-paused!",
        "keyless": "partition-key-missing!",
        "lost": "queue-unknown!",
        "foreign": "app-unregistered! queue-unknown!",
    }


def test_a_full_queue_names_its_holders_and_their_silence(scene):
    reason = scene.reason("full-3", "queue-full", minutes=20)
    assert reason.summary.startswith("Its queue full is full: 2 running of 2 allowed, held by full-")
    assert sorted(opened(reason)) == ["full-1", "full-2"]
    assert all("holds a slot, silent for 2" in each.text for each in reason.evidence if each.workflow_id)
    assert reason.trouble


def test_a_partition_is_held_by_its_own_workflows_alone(scene):
    reason = scene.reason("acme-2", "queue-full")
    assert (
        reason.summary
        == "Its partition acme of queue tenants is full: 1 running of 1 allowed, held by acme-1."
    )
    assert reason.remedy.blanks == ("--partition-concurrency=N",)


def test_the_place_in_line_goes_by_priority_and_then_by_age(scene):
    places = [scene.reason(each, "behind-others") for each in ("full-3", "full-4")]
    assert [each.summary for each in places] == [
        "It is number 2 in line on queue full, behind 1 other.",
        "It is number 3 in line on queue full, behind 2 others.",
    ]
    assert opened(places[1]) == ["full-urgent"]


def test_a_rate_limit_holds_until_its_period_is_over(scene):
    assert "rate limit of 2 per 1h; the next can start at" in scene.why("limited-3").sentence
    assert scene.codes("limited-3", minutes=61) == "app-inactive!?"


def test_a_parent_that_holds_the_slot_its_child_needs_is_followed_down(scene):
    verdict = scene.why("family", minutes=20)
    assert verdict.sentence.startswith("It is probably waiting for family.1: its queue family seems to be")
    (reason,) = verdict.reasons
    assert (reason.code, reason.trouble, reason.remedy.options) == ("deadlock", True, {"concurrency": "2"})


@pytest.mark.parametrize("asked", ["family", "family.1"])
def test_a_deadlock_is_named_in_its_first_minute_and_nobody_is_told_to_wait(scene, asked):
    (reason,) = scene.why(asked).reasons
    assert (reason.code, reason.remedy.options) == ("deadlock", {"concurrency": "2"})
    assert reason.remedy.text.startswith("Raise the limit to 2")


def test_only_what_can_never_start_is_a_problem_at_once(scene):
    assert scene.trouble() == [
        ("app-unregistered", "foreign"),
        ("queue-unknown", "foreign"),
        ("queue-unknown", "lost"),
        ("partition-key-missing", "keyless"),
        ("queue-paused", "paused-2"),
    ]
    assert [whom for _, whom in scene.trouble(0, "shop")] == ["lost", "keyless", "paused-2"]
    assert [whom for _, whom in scene.trouble(0, "reports")] == ["foreign", "foreign"]


def test_queues_that_have_stood_still_become_problems(scene):
    still = ("deadlock", "queue-full", "rate-limited")
    assert [each for each in scene.trouble(11, "shop") if each[0] in still] == [
        ("queue-full", "full-3 full-4 full-urgent"),
        ("queue-full", "acme-2 bolt-2"),
        ("deadlock", "family.1"),
        ("queue-full", "worker-2"),
        ("rate-limited", "limited-3"),
    ]
    (partitions,) = (each for each in scene.problems(11) if "of queue tenants" in each.summary)
    assert partitions.summary.endswith("Likewise 1 other partition.")


def test_a_problems_filter_finds_just_its_workflows(scene):
    filtered = [each for each in scene.problems(11) if each.filter]
    assert len(filtered) >= 6
    with scene.inspector() as inspector:
        for problem in filtered:
            assert sorted(found(inspector, problem.filter)) == sorted(problem.workflow_ids)


@pytest.mark.parametrize("platform", PLATFORMS)
def test_sleeps_waits_and_a_draining_queue_are_healthy(platform, empty, cli):
    sdk, dialect = platform
    database = empty(sdk, dialect)
    with LiveApp(sdk, database, queues={"work": {"concurrency": 1}, "mail": {"rate_limit": (1, 300)}}) as app:
        hold(app, "work", "job-1")
        for name in ("job-2", "job-3"):
            app.enqueue("work", "blocker", name, id=name)
        app.start("blocker", "long-step", id="long-step")
        app.start("receiver", "approval", id="receiver")
        app.start("event_waiter", "job-1", "never", id="waiter")
        app.start("parent", "parent", {"children": 1, "child": "sleeper", "args": []}, id="parent")
        app.enqueue("work", "echo", id="delayed", delay=86400)
        for name in ("receiver", "waiter", "parent.1"):
            app.wait_for_step(name, "DBOS.sleep")
        app.wait_for_step("long-step", "reserve")
        app.send("parent.1", "for after the sleep", "later")
        app.create_schedule("paused", "* * * * *")
        app.call("pause_schedule", "paused")
        app.call("cancel_workflow", app.enqueue("work", "echo"))
        move_back(database, minutes=60)
        app.release("job-1")
        app.wait_for_step("job-2", "reserve")
        app.wait(app.enqueue("mail", "echo"))
        app.enqueue("mail", "echo", id="mail-2")
        scene = Scene(database)
        assert scene.problems(minutes=2) == ()
        assert [scene.codes(each) for each in ("job-3", "mail-2", "long-step")] == [
            "queue-full",
            "rate-limited",
            "running?",
        ]
        answer = cli("--db", database.url, "problems")
        assert (answer.status, answer.out, answer.err) == (0, "Healthy: nothing needs attention.\n", "")
        assert cli("--db", database.url, "problems", "--json").json == []


def test_a_new_database_is_healthy(empty_db):
    assert Scene(empty_db).problems() == ()

"""Healthy scenes that resemble an incident. Each yields while it is checked, and then runs to a good end."""

import re
import time
from contextlib import closing

import pytest

from dbos_tui.model.times import DAY, MINUTE
from tests.support import wait_for
from tests.support.diagnosis import now

LOOK_ALIKES = []


def healthy(*platforms):
    def add(scene):
        LOOK_ALIKES.append((scene, platforms))
        return scene

    return add


@healthy("typescript", "python", "go", "java")
def a_backlog_drains(stage):
    ids = stage.enqueue("narrow", 24)
    stage.age(minutes=0.5)
    for _ in range(6):
        stage.finish_next("narrow")
        stage.age(minutes=0.5)
    wait_for(lambda: stage.database.value("SELECT count(*) FROM workflow_status WHERE status = 'PENDING'"))
    yield
    # Six took three and a half minutes, and it is the seventeenth in line.
    verdict = stage.why(ids[-1])
    assert re.fullmatch(
        r"Its queue narrow is full: .*\. At [\d.]+ a minute, it should start in about .*", verdict.sentence
    )
    assert verdict.starts_in == pytest.approx(17 * 3.5 / 6 * MINUTE, rel=0.2)


@healthy("python", "typescript", "go", "java")
def a_queue_keeps_up_behind_a_steady_backlog(stage):
    stage.enqueue("narrow", 14)
    stage.age(minutes=3)
    for _ in range(5):
        stage.enqueue("narrow", 1)
        stage.finish_next("narrow")
        stage.age(minutes=1)
    yield


@healthy("go", "typescript", "python", "java")
def a_burst_has_just_arrived(stage):
    stage.enqueue("narrow", 30)
    yield


@healthy("typescript", "python")
def a_rate_limit_lets_a_backlog_through(stage):
    ids = stage.enqueue("paced", 15, "checkout")
    stage.finish(*ids[:3])
    stage.age(minutes=3)
    yield
    verdict = stage.why(ids[-1])
    assert verdict.sentence.startswith("Its queue paced has reached its rate limit of 3 per 1h")
    assert verdict.sentence.endswith("At 0.05 a minute, it should start in about 4h.")


@healthy("typescript", "python", "go", "java")
def a_caught_step_has_always_failed(stage):
    stage.run("tolerant", 12)
    stage.age(minutes=2 * 24 * 60)
    stage.run("tolerant", 20)
    yield


@healthy("go", "python", "typescript", "java")
def too_few_runs_have_a_failing_step(stage):
    stage.run("tolerant", 19)
    yield


@healthy("python", "typescript")
def a_caught_step_fails_now_and_then(stage):
    stage.run("forgiving", 17)
    stage.app.outage("charge")
    stage.run("forgiving", 4)
    yield


@healthy("typescript", "python", "go", "java")
def an_idle_pod_holds_a_sleep_and_a_wait(stage):
    pod = stage.other(executor_id="pod-a")
    asleep, waiting = stage.waiting("sleeper", 86400, app=pod), stage.waiting("receiver", "reply", app=pod)
    stage.age(minutes=60)
    yield
    assert [stage.codes(each) for each in (asleep, waiting)] == ["sleeping", "waiting-message?"]
    stage.app.send(waiting, "yes", "reply")
    assert pod.wait(waiting) == "SUCCESS"


@healthy("python", "typescript")
def an_agent_waits_days_with_steps_beside_the_wait(stage):
    agent = stage.id("agent")
    stage.app.wait_for_step(stage.app.start("listening", agent, id=agent), "invoice")
    stage.age(minutes=3 * 24 * 60)
    yield
    assert stage.codes(agent) == "waiting-message?"
    stage.command("workflow", "send", agent, '"yes"', "--topic", "answer", "--yes")
    assert stage.app.result(agent) == "yes"


@healthy("typescript", "python", "go", "java")
def a_rolling_deploy_has_just_begun(stage):
    old = stage.other("v1")
    agent = stage.waiting("receiver", "reply", app=old)
    stage.age(minutes=60)
    stage.deploy()
    assert stage.problems() == ()
    charging = stage.block(old)
    stage.age(minutes=0.1)
    stage.deploy()
    yield
    assert stage.versions() == {"v2": "latest", "v1": "draining"}
    assert [each.remedy.action for each in stage.why(charging).reasons] == [None]
    stage.app.send(agent, "yes", "reply")
    stage.finish(charging, agent)


@healthy("go", "typescript", "python", "java")
def an_old_version_finishes_its_work_long_after_the_deploy(stage):
    old = stage.other("v1")
    earlier, later = stage.block(old), stage.block(old)
    stage.deploy()
    stage.age(minutes=25)
    stage.finish(earlier)
    stage.age(minutes=15)
    yield
    assert stage.versions()["v1"] == "draining"
    stage.finish(later)


@healthy("python", "typescript", "go", "java")
def an_idle_old_version_holds_a_sleep_and_a_wait_long_after_the_deploy(stage):
    old = stage.other("v1")
    asleep, waiting = stage.waiting("sleeper", 86400, app=old), stage.waiting("receiver", "reply", app=old)
    old.enqueue("open", "echo", delay=86400)
    stage.deploy()
    stage.age(minutes=60)
    yield
    assert stage.versions() == {"v2": "latest", "v1": "draining"}
    assert [stage.codes(each) for each in (asleep, waiting)] == [
        "sleeping old-version",
        "waiting-message? old-version",
    ]
    assert stage.why(waiting).reasons[1].remedy.text == "Keep a process on v1 until it ends"
    stage.app.send(waiting, "yes", "reply")
    assert old.wait(waiting) == "SUCCESS"


@healthy("typescript", "python", "go", "java")
def a_deploy_changes_nothing(stage):
    stage.run("checkout", 12, stage.other("v1"))
    stage.age(minutes=5)
    stage.deploy()
    stage.run("checkout", 12)
    yield


@healthy("typescript", "python", "go", "java")
def a_person_cancels_many_that_have_a_timeout(stage):
    ids = [stage.app.start("sleeper", 86400, id=stage.id(), timeout=3600) for _ in range(12)]
    stage.command("workflow", "cancel", *ids, "--yes")
    yield
    assert (stage.why(ids[0]).sentence, stage.codes(ids[0])) == ("It was cancelled.", "")


@healthy("python", "typescript", "go", "java")
def a_long_step_is_usual_for_its_kind(stage):
    earlier = stage.block(queue="single")
    stage.age(minutes=50)
    stage.finish(earlier)
    running, behind = stage.block(queue="single"), stage.enqueue("single", 1, "checkout")
    stage.age(minutes=45)
    yield
    assert stage.codes(running) == "running?"
    stage.finish(running, *behind)


@healthy("typescript", "python", "go", "java")
def the_first_run_of_a_name_is_in_a_long_step(stage):
    running = stage.block(queue="single")
    stage.age(minutes=20)
    yield
    stage.finish(running)


@healthy("python-postgres", "typescript")
def an_idle_transaction_locks_a_row_that_nothing_needs(stage):
    (done,), running = stage.run("checkout"), stage.block(queue="single")
    behind = stage.enqueue("single", 2, "checkout")
    stage.age(minutes=5)
    with closing(stage.database.connect()) as idle:
        idle.execute("BEGIN")
        idle.execute("UPDATE workflow_status SET priority = priority WHERE workflow_uuid = %s", [done])
        yield
        stage.finish(running, *behind)


@healthy("go", "python", "typescript", "java")
def a_live_application_has_a_row_from_the_future(stage):
    (wrong,), running = stage.run("checkout"), stage.block(queue="single")
    stage.age(minutes=5)
    move = (
        "UPDATE workflow_status SET created_at = ?, updated_at = ?, completed_at = ? WHERE workflow_uuid = ?"
    )
    stage.database.execute(move, [*[now() + DAY] * 3, wrong])
    yield
    stage.finish(running)


@healthy("typescript", "python")
def a_deleted_schedule_leaves_its_runs(stage):
    stage.app.create_schedule("retired", "* * * * *")
    stage.command("schedule", "pause", "retired", "--yes")
    start, end = (time.strftime("%Y-%m-%dT%H:%M:30Z", time.gmtime(time.time() - 60 * n)) for n in (15, 10))
    stage.command("schedule", "backfill", "retired", "--start", start, "--end", end, "--force", "--yes")
    stage.finish(*stage.database.column("SELECT workflow_uuid FROM workflow_status"))
    stage.command("schedule", "delete", "retired", "--yes")
    yield


@healthy("go", "typescript", "python", "java")
def a_parent_waits_for_a_sleeping_child(stage):
    parent = stage.id("parent")
    stage.app.start("parent", parent, {"children": 1, "child": "sleeper", "args": [86400]}, id=parent)
    stage.app.wait_for_step(f"{parent}.1", "DBOS.sleep")
    wait_for(lambda: stage.database.steps(parent))
    stage.age(minutes=180)
    yield
    assert stage.codes(parent) == "waiting-child?"

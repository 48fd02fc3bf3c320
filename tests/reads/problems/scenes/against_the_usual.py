"""Incidents that only a workflow's own history shows, each followed by its healthy look-alikes."""

import re
import time

from tests.reads.problems.scenes.incidents import incident
from tests.reads.problems.scenes.look_alikes import healthy

DAY = 24 * 60  # in minutes


@incident("stalled", "typescript", "python", "go", "java")
def a_fast_workflow_has_been_silent_for_two_minutes(stage):
    stage.run_quickly(10)
    departing = stage.other()
    left = stage.block(departing)
    departing.kill()
    stage.age(minutes=2)
    problem = yield
    assert re.search(
        r"for up to 2m.*; the longest silence seen in 10 earlier runs of blocker", problem.summary
    )
    assert stage.codes(left) == "stalled!?"
    assert problem.remedy.options == {}  # so short a silence does not show that its process has gone
    stage.carry_out(problem, "--executor-gone")
    stage.finish(left)


@healthy("typescript", "python", "go", "java")
def a_mostly_fast_workflow_has_been_as_slow_before(stage):
    slow = stage.block()
    stage.age(minutes=1.5)
    stage.finish(slow)
    stage.run_quickly(10)
    running = stage.block()
    stage.age(minutes=4)
    yield
    stage.finish(running)


@healthy("typescript")
def a_connected_pod_is_in_one_long_step_while_others_work(stage):
    pod = stage.other(executor_id="pod-a")
    running = stage.block(pod)
    stage.age(minutes=60)
    yield
    assert "Executor pod-a is connected" in [each.text for each in stage.why(running).reasons[0].evidence]
    executors = stage.command("app", "executors", "--json").json
    assert {each["executor_id"]: each["connected"] for each in executors} == {"pod-a": True, "local": False}
    stage.finish(running)


def every_two_minutes(since, until):
    return list(range(since, until - 1, -2))


@incident("traffic-stopped", "typescript", "python", "go", "java")
def steady_arrivals_end(stage):
    stage.arrive(every_two_minutes(60, 20))
    problem = yield
    assert re.fullmatch(r"No echo has arrived for 20m.*; before that, 0.5\d came a minute\.", problem.summary)
    assert not problem.certain
    stage.arrive(every_two_minutes(DAY + 24, DAY))
    assert [each.certain for each in stage.problems()] == [True]
    stage.run("echo")


@healthy("typescript", "python", "go", "java")
def arrivals_come_in_hourly_batches(stage):
    stage.arrive([60 * hours + 50 + minute for hours in range(7) for minute in range(3)])
    yield


@healthy("go", "typescript", "python", "java")
def the_shop_closes_at_this_time_every_day(stage):
    stage.arrive([*every_two_minutes(60, 20), *every_two_minutes(DAY + 30, DAY + 18)])
    yield


@incident("wait-timeouts", "typescript", "python", "java")
def a_webhook_is_down_and_every_wait_runs_out(stage):
    stage.receive(12, answered=True)
    stage.age(minutes=5)
    lost = stage.receive(10, answered=False)
    problem = yield
    assert problem.summary == (
        "The wait of receiver for a message timed out in 10 of 10 runs (100%), against 0% before,"
        " and the workflows still succeeded."
    )
    assert sorted(problem.workflow_ids) == sorted(lost)
    stage.age(minutes=1)
    stage.receive(5, answered=True)


@healthy("python", "typescript", "java")
def half_of_the_waits_have_always_run_out(stage):
    for _ in range(3):
        stage.receive(4, answered=True)
        stage.age(minutes=1)
        stage.receive(4, answered=False)
        stage.age(minutes=1)
    yield


@incident("regression", "typescript", "python")
def a_deploy_under_a_pinned_version_is_slow(stage):
    stage.run_quickly(12)
    stage.age(minutes=2 * DAY)
    slow = [stage.block() for _ in range(10)]
    time.sleep(1)
    stage.finish(*slow)
    problem = yield
    assert re.match(r"blocker is slower now than 2d ago: [\d.]+s against \d+ms; step block", problem.summary)
    assert problem.evidence[0].text.startswith("Version v2 seems pinned")
    assert [each["pinned"] for each in stage.command("app", "versions", "--json").json] == [True]
    stage.age(minutes=61)
    stage.run_quickly(10)


@incident("regression", "python", "typescript", "go", "java", beside=["failures"])
def a_deploy_under_a_pinned_version_fails(stage):
    stage.run("checkout", 12)
    stage.age(minutes=2 * DAY)
    stage.app.outage("charge")
    failed = stage.run("checkout", 10)
    problem = yield
    assert problem.summary == (
        "checkout fails more now than 2d ago, at step charge: 10 of 10 runs (100%) against 0 of 12 runs (0%)."
    )
    stage.app.end_outage()
    stage.age(minutes=1)
    retried = stage.command("workflow", "retry", *failed, "--yes", "--json").json["results"]
    stage.finish(*(each["new_workflow_id"] for each in retried))


@healthy("typescript", "python", "go", "java")
def a_pinned_version_runs_as_it_always_has(stage):
    stage.run("checkout", 12)
    stage.age(minutes=2 * DAY)
    stage.run("checkout", 12)
    yield

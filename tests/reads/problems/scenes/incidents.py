"""Each scene stages its incident, yields to get the first problem, and then carries out the remedy."""

import re
import time
from contextlib import closing

import pytest

from dbos_tui.model.times import DAY
from tests.support import wait_for
from tests.support.diagnosis import now
from tests.support.reading import found, inspect

INCIDENTS = []


def incident(code, *platforms, beside=()):
    """`beside` are the codes of its consequences, which may be listed after it."""

    def add(scene):
        INCIDENTS.append((scene, code, beside, platforms))
        return scene

    return add


@incident("queue-growing", "python", "typescript", "go", "java")
def arrivals_outrun_one_slot(stage):
    ids = []
    for _ in range(7):
        if ids:
            stage.age(minutes=1)
            stage.finish_next("narrow")
        ids += stage.enqueue("narrow", 5)
        wait_for(lambda: stage.running_on("narrow"))
    problem = yield
    pattern = r"Queue narrow has been growing for \dm.*: ([\d.]+) arrive a minute and ([\d.]+) complete; (.*)"
    came, went, limit = re.fullmatch(pattern, problem.summary).groups()
    assert (float(came), float(went), limit) == (
        near(35 / 6),
        near(1),
        "its concurrency of 1 is the bottleneck.",
    )
    stage.carry_out(problem, N="50")
    stage.finish(*ids)


@incident("queue-growing", "typescript", "python")
def arrivals_outrun_a_rate_limit(stage):
    ids = stage.enqueue("paced", 3, "checkout")
    stage.finish(*ids)
    for _ in range(6):
        ids += stage.enqueue("paced", 4, "checkout")
        stage.age(minutes=1)
    problem = yield
    assert problem.summary.endswith("its rate limit of 3 per 3600s is the bottleneck.")
    assert stage.codes(ids[-1]) == "rate-limited behind-others"
    stage.carry_out(problem, **{"N/SECONDS": "1000/1"})
    stage.finish(*ids)


def near(value):
    return pytest.approx(value, rel=0.25)


@incident("step-errors", "python", "typescript")
def a_caught_step_fails_19_times_in_20(stage):
    stage.run("forgiving")
    stage.app.outage("charge")
    failed = stage.run("forgiving", 19)
    problem = yield
    assert problem.summary.startswith(
        "Step charge of forgiving failed in 19 of 20 runs (95%), and the workflows went on and succeeded:"
        " GatewayDown: 503 from charge service"
    )
    assert sorted(problem.workflow_ids) == sorted(failed)
    stage.app.end_outage()
    stage.age(minutes=1)  # on SQLite, runs of one second have no order
    stage.run("forgiving", 11)


@incident("step-errors", "typescript", "python")
def a_caught_step_fails_more_than_it_used_to(stage):
    stage.app.outage("charge")
    stage.run("forgiving", 2)
    stage.app.end_outage()
    stage.run("forgiving", 18)
    stage.age(minutes=2 * 24 * 60)
    stage.app.outage("charge")
    stage.run("forgiving", 20)
    problem = yield
    assert "failed in 20 of 20 runs (100%), against 10% usually" in problem.summary
    stage.app.end_outage()
    stage.age(minutes=1)
    stage.run("forgiving", 11)


@incident("executor-silent", "typescript", "python", "go", "java")
def a_pod_leaves_with_four_kinds_of_work(stage):
    pod = stage.other(executor_id="pod-a")
    stepping, asleep = stage.block(pod), stage.waiting("sleeper", 86400, app=pod)
    answered, unanswered = (stage.waiting("receiver", "reply", app=pod) for _ in range(2))
    pod.kill()
    stage.app.send(answered, "go ahead", "reply")
    stage.age(minutes=60)
    problem = yield
    work = sorted([stepping, asleep, answered, unanswered])
    assert problem.summary == (
        "4 workflows held by executor pod-a, which seems to have gone:"
        " it has been silent for 1h while local works."
    )
    with inspect(stage.database) as inspector:
        assert sorted(found(inspector, problem.filter)) == sorted(problem.workflow_ids) == work
    assert stage.codes(asleep) == "executor-silent!? sleeping"
    assert stage.codes(answered) == "executor-silent!? waiting-message?"
    stage.carry_out(problem)
    stage.finish(stepping, answered)
    for each in (asleep, unanswered):
        stage.app.wait(each, "PENDING")


@incident("executor-silent", "python", "typescript")
def a_pod_leaves_before_a_message_comes(stage):
    pod = stage.other(executor_id="pod-a")
    thread = stage.waiting("receiver", "reply", app=pod)
    pod.kill()
    stage.app.send(thread, "go ahead", "reply")
    stage.age(minutes=60)
    problem = yield
    verdict = stage.why(thread)
    assert (
        verdict.sentence
        == "Its executor pod-a seems to have gone: it has been silent for 1h while local works."
    )
    assert not any("mistyped" in each.summary for each in verdict.reasons)
    stage.carry_out(problem)
    assert stage.app.result(thread) == "go ahead"


@incident("regression", "typescript", "python", "go", "java", beside=["failures"])
def the_new_version_fails(stage):
    old = stage.other("v1")
    stage.run("checkout", 12, old)
    stage.age(minutes=5)
    stage.deploy()
    stage.run("checkout", 4)
    stage.app.outage("charge")
    failed = stage.run("checkout", 8)
    problem = yield
    assert problem.summary == (
        "checkout fails more on v2 than on v1, at step charge: 8 of 12 runs (67%) against 0 of 12 runs (0%)."
    )
    stage.carry_out(problem)
    stage.app.end_outage()
    retried = stage.command("workflow", "retry", *failed, "--yes", "--json").json["results"]
    assert {old.wait(each["new_workflow_id"]) for each in retried} == {"SUCCESS"}


@incident("regression", "python", "typescript")
def the_new_version_is_slow(stage):
    old, quick = stage.other("v1"), [stage.id() for _ in range(10)]
    for each in quick:
        old.release(each)
        old.run("blocker", each, id=each)
    stage.age(minutes=5)
    stage.deploy()
    slow = [stage.block() for _ in range(10)]
    time.sleep(1)
    stage.finish(*slow)
    problem = yield
    times = r"[\d.]+s against \d+ms"
    assert re.fullmatch(
        rf"blocker is slower on v2 than on v1: {times}; step block takes {times}\.", problem.summary
    )
    stage.carry_out(problem)


@incident("regression", "python", "typescript", "go", "java")
def the_new_version_times_out(stage):
    old = stage.other("v1")
    for each in [stage.id() for _ in range(10)]:
        old.release(each)
        old.run("blocker", each, id=each)
    stage.age(minutes=5)
    stage.deploy()
    lost = stage.time_out(10)
    problem = yield
    assert problem.summary == (
        "blocker times out more on v2 than on v1: 10 of 10 runs (100%) against 0 of 10 runs (0%)."
    )
    assert (sorted(problem.workflow_ids), stage.codes(lost[0])) == (sorted(lost), "past-deadline!?")
    for command in ("why", "get", "report"):
        assert "It seems to have timed out" in stage.command("workflow", command, lost[0]).out
    rate = re.search(r'failures_per_second{.*workflow="blocker"} (.*)', stage.command("metrics").out)
    assert float(rate[1]) == pytest.approx(10 / 600, rel=0.01)
    stage.carry_out(problem)
    (left,) = stage.problems()
    assert (left.code, sorted(left.remedy.targets)) == ("past-deadline", sorted(lost))
    stage.command("workflow", "delete", *lost, "--yes")


@incident("past-deadline", "typescript", "python", "go", "java")
def many_time_out_with_no_deploy(stage):
    hanging = stage.other()
    lost = stage.time_out(10, hanging)
    problem = yield
    assert (problem.summary, problem.certain) == ("blocker timed out in 10 of 10 runs (100%).", False)
    hanging.kill()
    stage.database.execute("UPDATE workflow_status SET workflow_timeout_ms = 60000")  # for a busy machine
    stage.carry_out(problem, "--executor-gone")
    stage.finish(*lost)


@incident("never-started", "python", "typescript", beside=["queue-full"])
def a_client_misspells_a_name(stage):
    lost = stage.send_work("chekout", "single")
    stage.app.wait(lost, "PENDING")
    behind = stage.enqueue("single", 1, "checkout")
    stage.age(minutes=20)
    problem = yield
    assert problem.workflow_ids == (lost,)
    assert "holding a slot on queue single" in problem.summary
    assert problem.summary.endswith(
        "no run of chekout was found on version v2: that name may not be registered."
    )
    assert stage.codes(lost) == "never-started!?"
    stage.carry_out(problem)
    stage.finish(*behind)


def held_up(stage, statement):
    """Three workflows wait behind a lock that another session takes with `statement`."""
    queue = stage.id("late")  # nothing polls it until the lock is held
    ids = [stage.send_work("echo", queue) for _ in range(3)]
    stage.age(minutes=60)
    with closing(stage.database.connect()) as forgotten:
        forgotten.execute("SET application_name = 'forgotten'; BEGIN")
        forgotten.execute(statement.format(ids[0]))
        stage.app.register_queue(queue, concurrency=5)
        problem = yield
        pid = forgotten.info.backend_pid
        assert f"a lock of process {pid} (forgotten), idle in transaction for " in problem.summary
        assert (problem.workflow_ids, stage.why(ids[2]).reasons[0].code) == (tuple(ids), "queue-locked")
        assert {stage.database.status(each) for each in ids} == {"ENQUEUED"}
        stage.database.execute(re.search(r"SELECT \S+", problem.remedy.text)[0])
    stage.finish(*ids)


@incident("queue-locked", "python-postgres", "typescript")
def an_idle_transaction_holds_the_head_of_a_queue(stage):
    yield from held_up(stage, "UPDATE workflow_status SET priority = priority WHERE workflow_uuid = '{}'")


@incident("queue-locked", "typescript", "python-postgres")
def an_index_build_locks_the_table(stage):
    yield from held_up(stage, "LOCK TABLE workflow_status IN SHARE MODE")


@incident("stalled", "typescript", "python")
def a_sleep_and_a_wait_ran_out_under_a_shared_id(stage):
    departing = stage.other()
    ids = [
        stage.waiting("sleeper", 600, app=departing),
        stage.waiting("receiver", "reply", 600, app=departing),
    ]
    departing.kill()
    stage.age(minutes=25)
    problem = yield
    assert sorted(problem.workflow_ids) == sorted(ids)
    assert all("its wait ended 15m" in stage.why(each).sentence for each in ids)
    stage.carry_out(problem, "--executor-gone")
    stage.finish(*ids)


@incident("stalled", "typescript", "python", "go", "java")
def work_is_left_under_a_shared_id(stage):
    departing = stage.other()
    left = stage.block(departing)
    departing.kill()
    stage.age(minutes=60)
    problem = yield
    assert problem.summary == (
        "1 workflow seemingly stalled, for up to 1h;"
        " processes share the executor ID local, so its own may have gone."
    )
    stage.carry_out(problem, "--executor-gone")
    stage.finish(left)


@incident("stalled", "python")
def jobs_are_left_before_and_after_their_first_step(stage):
    departing, ids = stage.other(), [stage.id(), stage.id()]
    for each, reserves in zip(ids, (True, False), strict=True):
        departing.start("storing", each, reserves, id=each)
    wait_for(lambda: all(departing.attempts()["block", each] for each in ids))
    departing.kill()
    stage.age(minutes=60)
    problem = yield
    assert (sorted(problem.workflow_ids), [*map(stage.codes, ids)]) == (sorted(ids), ["stalled!?"] * 2)
    stage.carry_out(problem, "--executor-gone")
    stage.finish(*ids)


@incident("stalled", "go", "typescript", "python", "java")
def a_workflow_is_silent_far_longer_than_its_kind(stage):
    stage.finish(*(stage.block() for _ in range(5)))
    departing = stage.other()
    left = stage.block(departing)
    departing.kill()
    stage.age(minutes=12)
    problem = yield
    usual = r"for up to 12m.*; the longest silence seen in 5 earlier runs of blocker was \d+s\."
    assert re.search(usual, problem.summary)
    stage.carry_out(problem, "--executor-gone")
    stage.finish(left)


@incident("app-inactive", "typescript", "python")
def a_row_from_the_future_does_not_hide_a_dead_application(stage):
    billing = stage.other("b1", name="billing", queues={"invoices": {}})
    (wrong,) = stage.run("checkout", app=billing)
    billing.kill()
    sent = stage.send_work("echo", "invoices", "billing")
    stage.age(minutes=60)
    without = [each.summary for each in stage.problems()]
    for table, columns, ahead in (
        ("workflow_status", ("created_at", "updated_at", "completed_at"), DAY),
        ("operation_outputs", ("started_at_epoch_ms", "completed_at_epoch_ms"), DAY // 48),
    ):
        moves = ", ".join(f"{column} = {now() + ahead}" for column in columns)
        stage.database.execute(f"UPDATE {table} SET {moves} WHERE workflow_uuid = ?", [wrong])
    problem = yield
    assert [problem.summary] == without
    assert billing.launch().wait(sent) == "SUCCESS"


@incident("old-version", "go", "typescript", "python", "java")
def a_deploy_kills_the_old_version_with_work_in_hand(stage):
    old = stage.other("v1")
    left = stage.block(old)
    old.kill()
    stage.age(minutes=60)
    stage.deploy()
    problem = yield
    versions = stage.versions()
    assert (problem.workflow_ids, versions) == ((left,), {"v2": "latest", "v1": "stranded"})
    stage.carry_out(problem)
    stage.finish(left)
    assert stage.versions()["v1"] == "drained"


def left_with_a_sleeper(stage, make_due):
    """The old version goes with a sleeper, which is no evidence, and one more workflow that is."""
    old = stage.other("v1")
    asleep = stage.waiting("sleeper", 86400, app=old)
    due = make_due(old)
    old.kill()
    stage.deploy()
    stage.age(minutes=60)
    problem = yield
    assert sorted(problem.workflow_ids) == sorted([asleep, due])
    assert (stage.versions()["v1"], stage.codes(asleep)) == ("stranded", "old-version!? sleeping")
    stage.carry_out(problem)
    stage.finish(due)
    stage.app.wait(asleep, "PENDING")


@incident("old-version", "python", "typescript", "go", "java")
def the_old_version_has_gone_and_a_message_comes(stage):
    def answered(old):
        waiting = stage.waiting("receiver", "reply", app=old)
        old.kill()
        stage.app.send(waiting, "yes", "reply")
        return waiting

    yield from left_with_a_sleeper(stage, answered)


@incident("old-version", "python", "typescript")
def the_old_version_has_gone_and_a_sleep_runs_out(stage):
    yield from left_with_a_sleeper(stage, lambda old: stage.waiting("sleeper", 600, app=old))


@incident("old-version", "typescript", "python", "go", "java")
def the_old_version_has_gone_and_a_delay_runs_out(stage):
    def enqueued(old):
        key = old.enqueue("open", "echo", id=stage.id(), delay=86400)
        old.kill()
        stage.database.execute("UPDATE workflow_status SET delay_until_epoch_ms = 1 WHERE status = 'DELAYED'")
        stage.app.wait(key, "ENQUEUED")
        return key

    yield from left_with_a_sleeper(stage, enqueued)


@incident("failures", "python", "typescript", "go", "java")
def a_child_fails_and_its_parent_with_it(stage):
    parent = stage.id("parent")
    stage.app.outage("charge")
    stage.app.run("parent", parent, {"children": 1}, id=parent)
    problem = yield
    assert problem.summary.startswith("checkout failed at charge: ")
    assert (problem.workflow_ids, problem.remedy.targets) == ((f"{parent}.1",), (parent,))
    stage.app.end_outage()
    stage.carry_out(problem)
    wait_for(lambda: stage.app.effects()["report", parent])


@incident("failures", "typescript", "python")
def many_children_fail_under_many_parents(stage):
    parents = [stage.id("parent") for _ in range(11)]
    stage.app.outage("charge")
    for each in parents:
        stage.app.start("parent", each, {"children": 2}, id=each)
    wait_for(
        lambda: stage.database.value("SELECT count(*) FROM workflow_status WHERE status = 'ERROR'") == 33
    )
    problem = yield
    assert (problem.count, sorted(problem.remedy.targets)) == (22, sorted(parents))
    stage.app.end_outage()
    stage.carry_out(problem)
    wait_for(lambda: all(stage.app.effects()["report", each] for each in parents))


@incident("unread-message", "typescript", "python", "go", "java")
def a_topic_is_mistyped(stage):
    waiting = stage.waiting("receiver", "approval")
    stage.app.send(waiting, "yes", "aproval")
    stage.age(minutes=20)
    problem = yield
    stage.carry_out(problem, TOPIC="approval", JSON='"yes"')
    assert stage.app.result(waiting) == "yes"


@incident("queue-paused", "go", "python", "typescript", "java")
def a_queue_is_left_paused(stage):
    stage.command("queue", "pause", "open", "--yes")
    time.sleep(1.2)  # until every SDK has read that
    ids = stage.enqueue("open", 12, "checkout")
    stage.age(minutes=5)
    problem = yield
    stage.carry_out(problem)
    stage.finish(*ids)

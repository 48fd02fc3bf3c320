"""Work that cannot begin or keeps beginning again, each incident followed by its healthy look-alike."""

import time

from dbos_tui.present.remedies import with_commands
from tests.reads.problems.scenes.incidents import incident
from tests.reads.problems.scenes.look_alikes import healthy
from tests.support import PYTHON, Sdk, wait_for


def set_columns(stage, workflow_id, **columns):
    assignments = ", ".join(f"{column} = ?" for column in columns)
    update = f"UPDATE workflow_status SET {assignments} WHERE workflow_uuid = ?"
    assert stage.database.execute(update, [*columns.values(), workflow_id]) == 1


def resume_in_vain(stage, *ids):
    """Resume them, and wait until an executor has taken them again and had time to record a step."""
    stage.command("workflow", "resume", *ids, "--executor-gone", "--yes")
    for each in ids:
        wait_for(lambda each=each: stage.database.status(each) == "PENDING")
    wait_for(lambda: [problem.code for problem in stage.problems()] == ["never-started"])


@incident("deadlock", "python", "typescript", "go", "java")
def parents_fill_the_queue_that_their_children_need(stage):
    stage.command("queue", "pause", "pair", "--yes")
    time.sleep(1.2)  # until every SDK has read that, so that all the parents stand before any child
    parents = [stage.id("parent") for _ in range(5)]
    for each in parents:
        stage.app.enqueue("pair", "parent", each, {"children": 1, "queue": "pair"}, id=each)
    stage.command("queue", "resume", "pair", "--yes")
    wait_for(lambda: all(stage.database.steps(each) for each in parents[:2]))
    stage.age(minutes=2)
    problem = yield
    assert problem.summary == (
        "5 workflows waiting: queue pair seems to be in a deadlock: each slot is held by a parent"
        f" that awaits a child on the same queue ({', '.join(sorted(parents[:2]))})."
    )
    # Two hold slots and three are ahead of the children, so any limit under 6 would lock up again.
    assert problem.remedy.options == {"concurrency": "7"}
    for each in (parents[0], f"{parents[0]}.1"):
        reason = stage.why(each).reasons[0]
        assert (reason.code, reason.remedy.options) == ("deadlock", {"concurrency": "7"})
    stage.carry_out(problem)
    stage.finish(*parents)


@healthy("python", "typescript", "go", "java")
def a_parent_leaves_its_children_a_slot(stage):
    parent = stage.id("parent")
    stage.app.enqueue("pair", "parent", parent, {"child": "blocker", "queue": "pair"}, id=parent)
    wait_for(lambda: stage.app.attempts()["block", f"{parent}.1"] and stage.database.status(f"{parent}.2"))
    stage.age(minutes=5)
    yield
    assert stage.codes(f"{parent}.2") == "queue-full"
    stage.finish(f"{parent}.1", f"{parent}.2", parent)


def restarted(stage, pod, **attempts_by_id):
    """Restart it once, and count the other restarts in the rows."""
    pod.kill()
    pod.launch()
    for each, attempts in attempts_by_id.items():
        wait_for(lambda each=each: stage.database.workflow(each)["recovery_attempts"] == 2)
        set_columns(stage, each, recovery_attempts=attempts)


@incident("recovery-loop", "python", "typescript")
def one_workflow_keeps_crashing_a_process_that_others_share(stage):
    pod = stage.other("b1", name="billing", executor_id="pod-a")
    crasher, later, asleep = stage.block(pod), stage.block(pod), stage.waiting("sleeper", 86400, app=pod)
    restarted(stage, pod, **{crasher: 30, later: 6, asleep: 31})
    problem = yield
    assert problem.summary == (
        "3 workflows of billing recovered again and again, since executor pod-a keeps restarting;"
        f" {crasher} (blocker) may be crashing it."
    )
    assert {stage.why(each).reasons[0].remedy.targets for each in (crasher, later, asleep)} == {(crasher,)}
    set_columns(stage, later, recovery_attempts=30)
    (tied,) = stage.problems()
    assert (tied.count, tied.remedy.action) == (3, None)
    set_columns(stage, later, executor_id="pod-b")
    assert [each.remedy.action for each in stage.problems()] == [None, None]
    stage.carry_out(problem)
    assert stage.problems() == ()
    assert [stage.database.status(each) for each in (crasher, later, asleep)] == [
        "CANCELLED",
        *["PENDING"] * 2,
    ]
    stage.finish(later)


@healthy("typescript", "python")
def deploys_restart_a_process_whose_work_waits(stage):
    asleep, waiting = stage.waiting("sleeper", 86400), stage.waiting("receiver", "reply")
    for each in (asleep, waiting):
        set_columns(stage, each, recovery_attempts=12)
    yield
    stage.app.send(waiting, "yes", "reply")
    stage.finish(waiting)


@incident("never-started", "python")
def a_client_gives_an_empty_id(stage):
    old = stage.other(sdk=Sdk("python", "2.14.0"), executor_id="old")
    old.register_queue("in-code")
    old.client().enqueue({"workflow_name": "checkout", "queue_name": "in-code", "workflow_id": ""}, "blank")
    wait_for(lambda: stage.app.effects()["ship", "blank"])
    stage.age(minutes=20)
    old.run("echo")
    problem = yield
    assert problem.summary.endswith("the ID is empty, so an executor runs it under a new one.")
    assert (problem.remedy.action, problem.remedy.targets) == ("workflow cancel", ("",))
    stage.carry_out(problem)
    assert stage.database.status("") == "CANCELLED"


@incident("never-started", "python")
def a_newer_client_stores_the_input_where_the_executor_does_not_look(stage):
    options = {"name": "billing", "queues": {"invoices": {}}, "executor_id": "worker"}
    worker = stage.other("b1", Sdk("python", "2.31.1"), **options)
    worker.wait(worker.enqueue("invoices", "checkout", stage.id()))
    lost = stage.id("sent")
    stage.app.client("billing").enqueue(
        {"workflow_name": "checkout", "queue_name": "invoices", "workflow_id": lost}, lost
    )
    stage.app.wait(lost, "PENDING")
    stage.age(minutes=20)
    problem = yield
    cause = "the input is only in workflow_input, where an executor on an older SDK does not look."
    assert problem.summary.endswith(cause) and stage.why(lost).sentence.endswith(cause)
    assert "registered" not in stage.command("workflow", "why", lost).out
    resume_in_vain(stage, lost)
    worker.kill()
    assert stage.other("b1", PYTHON, **options).wait(lost) == "SUCCESS"


@incident("never-started", "python")
def a_client_stores_roles_that_cannot_be_read(stage):
    stage.app.run("checkout", stage.id(), user="ann")
    lost = stage.app.enqueue("open", "checkout", stage.id(), id=stage.id(), user="bob", delay=86400)
    set_columns(stage, lost, authenticated_roles="customer", delay_until_epoch_ms=1)
    stage.app.wait(lost, "PENDING")
    stage.age(minutes=20)
    problem = yield
    assert problem.summary.endswith("the roles are not stored as a JSON list.")
    for columns, cause in [
        ({"authenticated_roles": '["guest"]'}, "the roles do not include customer."),
        (
            {"authenticated_roles": '["customer"]', "authenticated_user": None},
            "there is no authenticated user.",
        ),
    ]:
        set_columns(stage, lost, **columns)
        assert stage.why(lost).sentence.endswith(cause)
    stage.carry_out(problem)


@incident("never-started", "typescript", "python")
def a_schedule_fires_a_workflow_that_no_process_has(stage):
    name = stage.id("sync")
    stage.app.create_schedule(name, "0 0 29 2 *", timezone="UTC")
    stage.database.execute("UPDATE workflow_schedules SET workflow_name = 'old_sync'")

    def fire():
        run = stage.command("schedule", "trigger", name, "--yes", "--json").json["results"][0]
        stage.app.wait(run["new_workflow_id"], "PENDING")
        return run["new_workflow_id"]

    first = fire()
    stage.age(minutes=20)
    runs = [first, fire()]
    problem = yield
    assert problem.summary.startswith(f"2 workflows started by schedule {name}, with no step in up to 20m")
    assert (problem.schedule, stage.why(first).reasons[0].remedy.action) == (name, "schedule pause")
    assert with_commands([problem], ())[0].remedy.command == f"dbos-tui schedule pause {name}"
    resume_in_vain(stage, *runs)
    stage.carry_out(problem)
    (left,) = stage.problems()
    assert sorted(left.remedy.targets) == sorted(runs)
    stage.carry_out(left)


@healthy("python")
def a_job_that_waited_long_in_line_is_in_its_first_step(stage):
    first, second = (stage.id() for _ in range(2))
    for each in (first, second):
        stage.app.enqueue("single", "storing", each, False, id=each)
    wait_for(lambda: stage.app.attempts()["block", first])
    stage.age(minutes=30)
    stage.finish(first)
    wait_for(lambda: stage.app.attempts()["block", second])
    yield
    stage.finish(second)


@incident("missed-ticks", "python", "typescript")
def a_schedule_skips_the_ticks_of_an_outage(stage):
    name = stage.hourly_runs((7, 5), (1, 0))
    problem = yield
    assert problem.summary.startswith(f"Schedule {name} missed 3 ticks in a gap of 4h that ended ")
    assert "✓✓✓_✓✓" in (listing := stage.command("schedule", "list").out) and "3 missed" in listing
    stage.carry_out(problem)
    runs = stage.database.column("SELECT workflow_uuid FROM workflow_status")
    stage.finish(*runs)
    assert len(runs) >= 8 and "missed" not in stage.command("schedule", "list").out


@healthy("typescript", "python")
def a_schedule_was_paused_while_its_application_worked(stage):
    stage.hourly_runs((19, 17), (13, 13), (9, 8))
    stage.database.execute(
        "UPDATE workflow_schedules SET last_fired_at = ?", [time.strftime("%FT%TZ", time.gmtime())]
    )
    stage.arrive([11.5 * 60, 15.5 * 60])
    yield

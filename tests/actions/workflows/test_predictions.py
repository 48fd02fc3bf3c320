"""What a plan says will happen, held against what a live application then does.

Tests that share an application give their workflows IDs of their own, and stage several sentences
at once, since each wait for a poll costs a second.
"""

import json
import shlex
import sqlite3
import subprocess
import time
from contextlib import closing

import pytest

from tests.support import GO, JAVA, PYTHON, TYPESCRIPT, LiveApp, wait_for
from tests.support.operator import Operator
from tests.support.sdks import APPS

QUEUES = {"work": {}, "programs": {}, "narrow": {"concurrency": 1}}
CHILDREN = "SELECT workflow_uuid FROM workflow_status WHERE parent_workflow_id = ?"


@pytest.fixture(scope="module", params=[PYTHON, TYPESCRIPT, GO, JAVA], ids=str)
def app(request, empty):
    with LiveApp(request.param, empty(request.param, "postgres"), queues=QUEUES) as app:
        yield app


def do(app, command):
    """Applies it. Gives all that its plan said."""
    plan = Operator(app.database).does(f"workflow {command}")
    facts = [f"{label}: {text}" for label, text in plan["plan"].items()]
    hazards = [hazard for result in plan["results"] for hazard in result["hazard_details"]]
    allowed = [f"{hazard['summary']} ({hazard['evidence']})" for hazard in hazards]
    return "\n".join([*facts, *allowed, *plan["warnings"]])


def start_families(app, *parents):
    """Each awaits a queued child, which is held in its step `block`."""
    for parent in parents:
        app.start("parent", parent, {"children": 1, "child": "blocker", "queue": "work"}, id=parent)
    wait_for(lambda: all(app.attempts()["block", f"{parent}.1"] for parent in parents))


def start_program(app, workflow_id, *body):
    app.start("program", json.dumps(body), id=workflow_id)


def step(name, key):
    return {"op": "step", "name": name, "key": key}


def child(*body, queued=True):
    return {
        "op": "children",
        "programs": [body],
        "between": [],
        "wait": "result",
        "queued": queued,
        "peek": False,
    }


def test_cancel_and_resume_do_what_their_plans_say(app):
    parents, operator = ("both", "child", "parent", "alone"), Operator(app.database)
    for each in parents:
        start_program(app, each, child(step("block", each), step("ship", each)), step("report", each))
    wait_for(lambda: all(app.attempts()["block", each] for each in parents))
    child_of = {each: app.database.value(CHILDREN, [each]) for each in parents}

    assert "With children" in do(app, "cancel both alone")
    said = do(app, f"cancel {child_of['child']}")
    assert "An active parent that awaits it can fail, and resuming does not undo that: child." in said
    assert f"Carries on: {child_of['parent']}" in do(app, "cancel parent --without-children")
    assert app.wait("child") == "ERROR"
    [in_step] = operator.run("workflow resume --yes --json", child_of["child"]).json["results"]
    assert (in_step["outcome"], in_step["hazards"]) == ("skipped", ["may-be-running"])
    for each in parents:
        app.release(each)
    for each in child_of.values():
        app.wait_for_step(each, "block")  # a running step finishes

    assert f"With children: {child_of['both']}" in do(app, "resume both")
    resumed, left = operator.does("workflow resume alone --without-children")["results"]
    assert (resumed["outcome"], left["target"], left["outcome"]) == ("done", child_of["alone"], "skipped")
    assert "fails if it awaits this one" in left["reason"]
    said = do(app, f"resume {child_of['child']}")
    assert "A failed parent stays failed until it is retried: child." in said

    assert [app.wait(each) for each in ("both", child_of["child"], child_of["parent"])] == ["SUCCESS"] * 3
    assert app.wait("alone") == "ERROR"
    assert [app.database.status(each) for each in ("child", "parent")] == ["ERROR", "CANCELLED"]
    effects = app.effects()
    assert {each: [effects[name, each] for name in ("block", "ship", "report")] for each in parents} == {
        "both": [1, 1, 1],
        "child": [1, 1, 0],
        "parent": [1, 1, 0],
        "alone": [1, 0, 0],
    }


def test_a_sleeper_that_is_resumed_at_once_or_after_its_sleep_goes_on_once(app):
    for each in ("hasty", "patient"):
        start_program(app, each, {"op": "sleep", "ms": 6000}, step("block", each))
    for each in ("hasty", "patient"):
        app.wait_for_step(each, "DBOS.sleep")

    do(app, "cancel hasty patient")
    assert "Handed back: to the process that is still asleep in it: hasty" in do(app, "resume hasty")
    wait_for(lambda: app.attempts()["block", "hasty"])
    assert "asleep" not in do(app, "resume patient")

    app.release("hasty"), app.release("patient")
    assert [app.wait(each) for each in ("hasty", "patient")] == ["SUCCESS"] * 2
    assert [app.attempts()["block", each] for each in ("hasty", "patient")] == [1, 1]


def test_one_that_is_resumed_while_it_waits_for_a_message_goes_on_once(app):
    start_program(app, "listener", {"op": "recv", "key": "go"}, step("block", "listener"))
    app.wait_for_step("listener", "DBOS.sleep")

    assert "sleep" not in do(app, "cancel listener") + do(app, "resume listener")
    app.wait("listener", "PENDING")
    time.sleep(2)  # no row shows that the new run has reached the wait
    app.send("listener", "yes", "go")
    wait_for(lambda: app.attempts()["block", "listener"])
    app.release("listener")

    assert app.wait("listener") == "SUCCESS"
    assert app.attempts()["block", "listener"] == 1


def test_a_parent_that_failed_on_a_cancelled_child_is_repaired_as_advised(app):
    operator = Operator(app.database)
    app.database.execute("DELETE FROM workflow_status WHERE status = 'ERROR'")  # or they share its group
    start_program(app, "bereft", child({"op": "recv", "key": "go"}), step("ship", "bereft"))
    [only] = wait_for(lambda: app.database.column(CHILDREN, ["bereft"]))
    app.wait_for_step(only, "DBOS.sleep")
    do(app, f"cancel {only}")
    assert app.wait("bereft") == "ERROR"

    def remedy():
        [found] = [it for it in operator.run("problems --json").json if "bereft" in it["workflow_ids"]]
        return shlex.split(found["remedy"]["command"])[3:]

    assert f"workflow resume --dry-run {only}" in operator.run("workflow report bereft").out
    assert remedy() == ["workflow", "resume", only]
    operator.does(*remedy())
    app.send(only, "yes", "go")
    assert remedy() == ["workflow", "retry", "bereft"]
    [retried] = operator.does(*remedy())["results"]

    assert app.wait(retried["new_workflow_id"]) == "SUCCESS"
    assert app.effects()["ship", "bereft"] == 1


@pytest.mark.parametrize("queued", [True, False])
def test_a_rewind_from_before_a_failed_child_takes_the_child(app, queued):
    if not app.sdk.has("rewind"):
        assert "--rewind cannot be used" in Operator(app.database).is_refused("workflow retry any --rewind")
        return
    key = f"redone-{queued}"
    app.outage("charge", key)
    start_program(
        app, key, step("pack", key), child(step("reserve", key), step("charge", key), queued=queued)
    )
    assert app.wait(key) == "ERROR"
    app.end_outage()
    [only] = app.database.column(CHILDREN, [key])
    is_reused = not (app.sdk == GO and queued)  # Go's Enqueue draws a new ID
    by_hand = f"workflow rewind {key} --step {app.sdk.first_step} --allow failed-child"
    said = Operator(app.database).previews(by_hand)
    assert ("failed-child: it awaits a failed child" in said) == is_reused
    assert f"A reused child that failed gives its error again; a fork would not reuse it: {only}." in said

    said = do(app, f"retry {key} --step pack --rewind")

    assert (f"With children: {only}" in said) == is_reused
    assert f"{'1 effect' if is_reused else '2 effects'} will run again if reached" in said
    assert app.wait(key) == "SUCCESS"
    assert [app.effects()[name, key] for name in ("pack", "reserve", "charge")] == [
        2,
        1 if is_reused else 2,
        1,
    ]


def test_advice_names_the_parent_that_compensated_and_leaves_it_out(app):
    operator = Operator(app.database)
    for key, wrapper in (("twin-1", "saga"), ("twin-2", "wrap")):
        app.outage("report", key)
        start_program(app, key, {"op": wrapper, "key": key, "body": [child(step("report", key))]})
        assert app.wait(key) == "ERROR"
    app.end_outage()

    [only] = app.database.column(CHILDREN, ["twin-2"])
    [problem] = [it for it in operator.run("problems --json").json if only in it["workflow_ids"]]

    assert problem["evidence"][-1]["text"].startswith("A retry skips twin-1: compensated")
    assert problem["remedy"]["command"].endswith("workflow retry twin-2")


def test_a_parent_that_peeked_at_a_failed_child_and_may_yet_read_it_is_left(app):
    peeking = child(step("charge", "peeker"), queued=False) | {"peek": True}
    app.outage("charge", "peeker"), app.outage("ship", "peeker")
    start_program(app, "peeker", peeking | {"between": [step("pack", "peeker"), step("ship", "peeker")]})
    [only] = wait_for(lambda: app.database.column(CHILDREN, ["peeker"]))
    assert [app.wait(each) for each in ("peeker", only)] == ["ERROR"] * 2
    # A fork looks when the child is sure to have failed.
    do(app, f"fork peeker --step {app.sdk.first_step + 1} --id late-peeker")
    assert app.wait("late-peeker") == "ERROR"
    app.end_outage()

    [left] = Operator(app.database).run("workflow retry late-peeker --yes --json").json["results"]

    assert left["reason"].startswith("failed-child: it saw its child fail and went on, and may yet read it")
    [forced] = Operator(app.database).does("workflow retry late-peeker --allow failed-child")["results"]
    assert app.wait(forced["new_workflow_id"]) == "ERROR"


def test_a_rewind_leaves_a_child_that_the_parent_did_without(empty):
    with LiveApp(PYTHON, empty(PYTHON, "sqlite")) as app:
        app.outage("charge", "coping.1"), app.outage("report")
        app.run("parent", "coping", {"children": 2, "catch": True, "sequential": True}, id="coping")
        app.end_outage()

        assert "With children" not in do(app, "retry coping --step 1 --rewind")

        assert app.wait("coping") == "SUCCESS"
        assert app.effects()["charge", "coping.1"] == 0


def test_children_that_start_meanwhile_are_cancelled_too(app):
    options = {
        "children": 150 if app.sdk == JAVA else 5000,
        "child": "sleeper",
        "args": [600],
        "queue": "narrow",
    }
    app.start("parent", "campaign", options, id="campaign")
    plan, apply = wait_for(
        lambda: (
            app.database.status("campaign.3")
            and Operator(app.database).plans("workflow cancel", "campaign", children=True)
        )
    )
    late = f"campaign.{len(plan.planned) + 3}"
    wait_for(lambda: app.database.status(late))

    results = apply()

    assert dict(plan.facts)["With children"].endswith("and those that start meanwhile")
    goes_on = any("it can go on starting children" in warning for warning in plan.warnings)
    assert goes_on == (app.sdk == JAVA) == bool(app.database.status(f"campaign.{options['children']}"))
    family = app.database.rows("SELECT * FROM workflow_status WHERE workflow_uuid LIKE 'campaign%'")
    assert {row["status"] for row in family} == {"CANCELLED"}
    assert {(each.target, each.outcome) for each in results} == {(r["workflow_uuid"], "done") for r in family}


def test_fork_delay_delete_and_import_do_what_their_plans_say(app, tmp_path):
    database, first = app.database, app.sdk.first_step
    app.outage("charge", "failed")
    app.outage("charge", "family.1")
    app.start("checkout", "paid", id="paid")
    app.start("checkout", "failed", id="failed")
    app.start("parent", "family", {"children": 1}, id="family")
    app.start("receiver", "approval", 600, id="reader")
    for each in ("early", "resumed", "rescued", "exported"):
        app.enqueue("work", "checkout", each, id=each, delay=3600)
    start_families(app, "orphaning", "deleted")
    assert [app.wait(each) for each in ("paid", "failed", "family")] == ["SUCCESS", "ERROR", "ERROR"]
    app.end_outage()
    app.send("reader", "lost", "other")
    Operator(database).run("workflow export exported -o", tmp_path / "exported.json")

    said = do(app, f"fork paid --step {first + 1} --id paid-fork")
    assert f"Keeps: {first} reserve" in said
    assert f"Succeeded, and will run again: {first + 1} charge, {first + 2} ship." in said
    assert "so it will fail in the same way" in do(app, f"fork failed --step {first + 2} --id failed-fork")
    assert "it awaits a failed child" in do(app, "fork family --id family-fork --allow failed-child")
    said = do(app, "fork reader --id reader-fork --allow duplicate,may-be-running")
    assert "Messages: keeps 1 unread: reader" in said
    again = f"fork paid --step {first} --allow duplicate"
    said = do(app, f"{again},unknown-version --app-version v0 --id old")
    assert "Only an executor on version v0 can run this" in said
    assert "Queue nowhere is not registered" in do(app, f"{again} --queue nowhere --id lost")
    assert "at once" in do(app, "delay early now")
    do(app, "cancel resumed")
    assert "Keeps its delay: resumed" in do(app, "resume resumed")
    assert database.status("resumed") == "DELAYED"
    do(app, "delay resumed now")
    assert "Keeps its delay" in do(app, "resume rescued --app-version v0 --allow unknown-version")
    do(app, "resume rescued --app-version latest")
    assert "needs its result (orphaning)" in do(app, "delete orphaning.1 --allow in-use")
    assert "Children stay, without --children: deleted.1." in do(app, "delete deleted --allow in-use")
    do(app, "delete exported --allow in-use")
    do(app, f"import {tmp_path}/exported.json --allow in-use")
    do(app, "delay exported now")
    app.release("orphaning.1"), app.release("deleted.1")
    app.wait("reader-fork", "PENDING")
    for each in ("reader", "reader-fork"):
        app.send(each, "yes", "approval")

    succeeding = ("paid-fork", "reader", "reader-fork", "early", "resumed", "deleted.1", "exported")
    assert [app.wait(each) for each in succeeding] == ["SUCCESS"] * len(succeeding)
    assert [app.wait(each) for each in ("failed-fork", "family-fork")] == ["ERROR"] * 2
    assert [database.status(each) for each in ("old", "lost", "rescued")] == [
        "ENQUEUED",
        "ENQUEUED",
        "DELAYED",
    ]
    assert database.status("orphaning") != "SUCCESS"
    assert database.rows(
        "SELECT 1 FROM notifications WHERE destination_uuid = 'reader-fork' AND topic = 'other'"
    )
    effects = app.effects()
    assert [effects[step, "paid"] for step in ("reserve", "charge", "ship")] == [1, 2, 2]
    assert (effects["charge", "failed"], effects["report", "orphaning"]) == (0, 0)


def test_a_rewind_does_what_its_plan_says(app):
    if not app.sdk.has("rewind"):
        assert "this database has no" in Operator(app.database).is_refused("workflow rewind any")
        return
    database = app.database
    app.start("parent", "again", {"children": 1}, id="again")
    app.start("receiver", "approval", 600, id="told")
    app.send("told", "first", "approval")
    app.start("publisher", "news", id="news")
    assert [app.wait(each) for each in ("again", "told", "news")] == ["SUCCESS"] * 3

    said = do(app, f"rewind again --step {app.sdk.first_step}")
    assert "A child started under the same ID is reused with its result, not run again: again.1." in said
    assert "Deletes: 1 read message (approval)" in do(app, f"rewind told --step {app.sdk.first_step}")
    app.send("told", "second", "approval")
    said = do(app, f"rewind news --step {app.sdk.first_step}")
    assert "3 stream values will stay and be written again, so readers get both: progress, log." in said

    assert [app.wait(each) for each in ("again", "told", "news")] == ["SUCCESS"] * 3
    assert app.result("told") == "second"
    assert [app.effects()[each] for each in (("charge", "again.1"), ("report", "again"))] == [1, 2]
    written = database.column(
        "SELECT key FROM streams WHERE workflow_uuid = 'news' AND value NOT LIKE '%CLOSED%'"
    )
    assert sorted(written) == ["log"] * 2 + ["progress"] * 4


def test_warnings_about_queues_and_about_running_twice_come_true(empty):
    database = empty(PYTHON, "sqlite")
    queues = {"paused": {}, "keyed": {"partition_concurrency": 1}, "theirs": {}}
    with LiveApp(PYTHON, database, queues=queues) as app:
        Operator(database).does("queue pause paused")
        database.execute("UPDATE queues SET application_name = 'other' WHERE name = 'theirs'")
        app.enqueue("paused", "checkout", "forked", id="forked", delay=3600)
        app.start("blocker", "alive", id="alive")
        app.run("publisher", "news", id="news")
        wait_for(lambda: app.attempts()["block", "alive"])

        fork = "fork news --step 1 --allow duplicate"
        assert "Queue paused is paused: nothing starts" in do(app, f"{fork} --queue paused --id a")
        assert "without a partition key never starts" in do(
            app, f"{fork} --queue keyed --id b --allow strands-work"
        )
        assert "belongs to other, so shop takes no work" in do(
            app, f"{fork} --queue theirs --id c --allow strands-work"
        )
        [skipped] = Operator(database).run("workflow resume alive --yes --json").json["results"]
        assert (skipped["outcome"], skipped["hazards"]) == ("skipped", ["may-be-running"])
        do(app, "resume alive --executor-gone")  # it is not, so the step runs twice
        app.outage("charge", "news")
        said = do(app, "rewind news --step 3 --allow duplicate")
        assert ("Undoes events: receipt, status" in said, "that run is active" in said) == (True, True)
        do(app, "cancel forked")
        do(app, "fork forked --queue _dbos_internal_queue --id twin")
        app.wait("twin")
        assert "it was already retried or forked" in do(app, "resume forked --allow duplicate")
        do(app, "delay forked now")
        app.wait("forked", "ENQUEUED")

        wait_for(lambda: app.attempts()["block", "alive"] == 2)
        assert [app.wait(each) for each in ("news", "twin")] == ["ERROR", "SUCCESS"]
        assert database.column("SELECT key FROM workflow_events WHERE workflow_uuid = 'news'") == ["status"]
        assert app.call("get_event", "news", "status") == "started"
        assert [database.status(each) for each in ("a", "b", "c", "forked")] == ["ENQUEUED"] * 4
        app.end_outage()
        Operator(database).does("queue resume paused")
        assert [app.wait(each) for each in ("a", "forked")] == ["SUCCESS"] * 2
        assert [database.status(each) for each in ("b", "c")] == ["ENQUEUED"] * 2
        assert app.effects()["charge", "forked"] == 2


def test_an_older_python_overrules_a_cancel_in_its_last_step(empty):
    with LiveApp("python-2.14.0", empty("python-2.14.0", "sqlite")) as app:
        app.start("blocker", "last", id="last")
        wait_for(lambda: app.attempts()["block", "last"])
        assert "a running step finishes" in do(app, "cancel last")
        app.release()
        assert app.wait("last", "SUCCESS")


@pytest.mark.parametrize("in_one_second", [False, True])
def test_unclaimed_work_goes_to_the_latest_version_of_whoever_takes_it(empty, in_one_second):
    database = empty(PYTHON, "sqlite")
    with LiveApp(PYTHON, database, version="v1") as old:
        old.outage("charge")
        old.run("checkout", "failed", id="failed")
        old.end_outage()
        old.start("blocker", "stranded", id="stranded")
        wait_for(lambda: old.attempts()["block", "stranded"])
    for table in ("workflow_status", "operation_outputs", "application_versions"):
        database.execute(f"UPDATE {table} SET application_name = NULL")
    with LiveApp(PYTHON, database, version="v2") as new:
        new.release()
        if in_one_second:
            database.execute("UPDATE application_versions SET version_timestamp = 1000")
        assert "Version: v2" in do(new, "resume stranded --app-version latest --executor-gone")
        assert "Version: v2" in do(new, "fork failed --id forked")
        assert [new.wait(each) for each in ("stranded", "forked")] == ["SUCCESS"] * 2


def test_a_rewound_transaction_repeats_only_once_its_checkpoint_is_gone(empty, tmp_path):
    database, ledger = empty(PYTHON, "postgres"), tmp_path / "ledger.sqlite"
    operator, (python, *_) = Operator(database), PYTHON.command()[0]
    program = [python, APPS / "python" / "ledger.py", database.url, ledger]
    with subprocess.Popen(program, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as bank:
        assert bank.stdout.readline() == b"ready\n"
        wait_for(lambda: len(database.steps("waiting")) == 2)
        operator.does("workflow cancel waiting")

        finished, cancelled = (
            operator.does(f"workflow rewind {each} --step 1") for each in ("finished", "waiting")
        )

        wait_for(lambda: database.status("finished") == "SUCCESS" and len(database.steps("waiting")) == 2)
    assert (
        "A datasource transaction that committed can run again, like any other step." in finished["warnings"]
    )
    assert "may give its old result without running" in " ".join(cancelled["warnings"])
    assert "without running" not in " ".join(finished["warnings"])
    with closing(sqlite3.connect(ledger)) as credits:
        counts = dict(credits.execute("SELECT account, count(*) FROM credits GROUP BY 1"))
    assert counts == {"finished": 2, "waiting": 1}

"""Reading and acting on the rows that dbosify, LlamaIndex and Pydantic AI wrote during an outage."""

import base64
import pickle
import random

import pytest

from dbos_tui.frameworks.declaration import pickled_class
from dbos_tui.model.times import MINUTE
from dbos_tui.reads.diagnosis.why import WHY
from dbos_tui.reads.problems.read import ProblemWatch
from tests.agents.recorded import FRAMEWORKS, OUTAGES, load
from tests.support import PYTHON
from tests.support.operator import Operator, contents
from tests.support.reading import inspect
from tests.tui.driver import Tui

APPROVAL = '{"payload": {"approvals": {"call-erase": true}}}'
DOWN = "ConnectionError: payments is down"


@pytest.fixture(scope="module")
def written(databases, empty):
    return lambda dialect: databases.cached("outages", dialect, lambda: load(empty(PYTHON, dialect), OUTAGES))


@pytest.fixture(scope="module", params=["postgres", "sqlite"])
def user(request, written):
    """For tests that change nothing."""
    return Operator(written(request.param))


def ids(user, query):
    return {each["workflow_id"] for each in user.run("workflow list --limit 0 --json", query).json}


def rows(user, command):
    return [" ".join(line.split()) for line in user.run(command).out.splitlines()[1:]]


def minutes_later(database, minutes):
    """An Inspector whose clock is that far past the last row."""
    end = database.value("SELECT max(updated_at) FROM workflow_status")
    return inspect(database, clock=lambda: end + minutes * MINUTE)


def test_a_run_that_continued_or_was_cancelled_is_no_failure(user):
    healthy = {"counter": "CONTINUED", "counter--r1": "CONTINUED", "cancelled": "CANCELLED"}
    healthy["llama-cancelled"] = "CANCELLED"
    assert ids(user, "status:error") - ids(user, "is:failed") == healthy.keys()
    assert ids(user, "-is:failed status:error") == healthy.keys()
    listed = {each["workflow_id"]: each["outcome"] for each in user.run("workflow list --json").json}
    assert {each: listed[each] for each in healthy} == healthy
    assert listed["remote--a1"] == "ERROR"


def test_a_method_named_like_a_frameworks_workflow_is_the_applications_own(written):
    user = Operator(written("sqlite"))
    user.database.execute("UPDATE workflow_status SET class_name = 'Robot'")
    assert {"llama-cancelled", "counter"} <= ids(user, "is:failed")


def test_failures_name_the_step_that_returned_its_failure(user):
    groups = user.run("failures --json", "app:dbosify,llama").json
    assert {(each["workflow_name"], each["step_name"], each["count"]) for each in groups} == {
        ("wf:Pay", "act:pay", 4),
        ("wf:Trip", "act:pay", 1),
        ("wf:Remote", "__dbosify_activity_result", 1),
        ("wf:Family", "__dbosify_child_result", 1),
        ("Trip.control_loop", "Trip.pay", 1),
    }
    assert {(each["error_type"], each["message"]) for each in groups} == {tuple(DOWN.split(": "))}


def test_stats_count_true_outcomes_and_leave_out_plumbing(user):
    by_name = {each["key"]: each for each in user.run("stats --json", "since:2020-01-01").json}
    assert [by_name[each]["failed"] for each in ("wf:Counter", "wf:Approval", "Approval.control_loop")] == [
        0
    ] * 3
    assert (by_name["wf:Approval"]["cancelled"], by_name["__temporal_activity"]["failed"]) == (2, 1)
    by_step = {each["key"]: each for each in user.run("stats --by step --json", "since:2020-01-01").json}
    assert (by_step["Trip.pay"]["count"], by_step["Trip.pay"]["failed"]) == (6, 5)
    assert not {"_durable_time", "__dbosify_init"} & by_step.keys()


@pytest.mark.parametrize(
    ("workflow", "expected"),
    [
        (
            "trip",
            [
                ("✓ act:book", '"room 12"'),
                ("✗ act:pay", f"3 failed attempts: {DOWN}"),
                ("✓ act:unbook", "null"),
            ],
        ),
        ("flaky", [("✓ act:flaky", 'after 2 failed attempts: "at last"')]),
        ("waiting", [("✓ act:book", '"room 12"')]),
        ("llama-failed", [("✓ Trip.book", "_data: {}}"), ("✗ Trip.pay", f"3 failed attempts: {DOWN}")]),
    ],
)
def test_plumbing_and_attempts_are_folded(user, workflow, expected):
    found = rows(user, f"workflow steps {workflow}")
    assert len(found) == len(expected)
    for row, (name, ending) in zip(found, expected, strict=True):
        assert name in row
        assert row.endswith(ending)
    assert len(rows(user, f"workflow steps {workflow} --all")) == len(user.database.steps(workflow))


@pytest.mark.parametrize(
    ("workflow", "says"),
    [
        ("counter", "It continued as a new run"),
        ("cancelled", "It was cancelled through dbosify"),
        ("llama-cancelled", "It was cancelled through LlamaIndex"),
        ("remote--a1", "Its activity failed"),
        ("trip", f"act:pay: {DOWN}"),
        ("llama-failed", f"Trip.pay: {DOWN}"),
        ("waiting", "It is waiting for a signal, a timer or an activity"),
        ("reminder", "It is waiting for a signal, a timer or an activity"),
        ("llama-waiting", "It is waiting for an event, or for one of its steps"),
        ("patient", "It is backing off after act:pay failed once with ConnectionError"),
        ("llama-retrying", "It is trying again after Patient.pay failed at least"),
        ("buggy", "its workflow code probably raises an exception"),
        ("desk-waiting", "It is waiting for approval of its call of erase."),
    ],
)
def test_why_explains_a_frameworks_run(user, workflow, says):
    with minutes_later(user.database, 2) as inspector:
        assert says in WHY(inspector, workflow).only[1].sentence


def test_problems_are_the_failures_and_the_steps_that_keep_failing(user):
    with minutes_later(user.database, 2) as inspector:
        problems = list(ProblemWatch().read(inspector).rows)
    failing = {each for it in problems if it.code == "step-errors" for each in it.workflow_ids}
    assert failing == {"retrying", "llama-retrying", "buggy"}
    named = {each for it in problems for each in it.workflow_ids}
    assert not named & {"counter", "cancelled", "llama-cancelled", "waiting", "llama-waiting", "patient"}
    remedies = {it.workflow_ids[0]: it.remedy for it in problems if it.code == "failures"}
    assert (remedies["llama-failed"].action, remedies["trip"].action) == (None, None)
    assert "dbosify's own client" in remedies["trip"].text


def test_a_long_run_whose_open_wait_is_out_of_sight_has_not_stalled(written):
    database = written("sqlite")
    database.execute("DELETE FROM operation_outputs WHERE function_name = 'DBOS.sleep'")
    with minutes_later(database, 50) as inspector:
        assert "stalled" not in [each.code for each in WHY(inspector, "llama-waiting").only[1].reasons]


@pytest.mark.parametrize(
    ("command", "hazard", "says"),
    [
        ("retry pay", "outside-steps", "would never see the result of a fork"),
        ("retry trip --step 6", "outside-steps", "would never see the result of a fork"),
        ("fork approved --step 1", "outside-steps", "would never see the result of a fork"),
        ("rewind pay --step 2", "outside-steps", "a replay of only some of them"),
        ("resume terminated", "outside-steps", "its task queue is no longer stored"),
        ("send waiting 1", "wrong-shape", "drops every message"),
        ("start wf:Pay", "wrong-shape", "cannot read an input"),
        ("retry llama-failed", "outside-steps", "ctx.store"),
        ("rewind llama-failed --step 7", "outside-steps", "ctx.store"),
        ("send llama-waiting 1 --topic ticks", "wrong-shape", "ends the run"),
        ("start Trip.control_loop", "wrong-shape", "pickled runtime state"),
        ("retry desk-plain", "outside-steps", "call the tool refund again"),
        ("rewind desk-plain --step 4", "outside-steps", "call the tool refund again"),
        ("retry desk-child-failed", "diverges", "each other's results"),
        ("fork desk-waiting", "outside-steps", "would go to the original workflow"),
        ("send desk-waiting true", "wrong-shape", "the wait would end without one"),
        ('send desk-waiting {"payload":{"approvals":{"typo":true}}}', "wrong-shape", "call-erase"),
    ],
)
def test_what_would_go_wrong_is_refused_with_the_reason(user, command, hazard, says):
    before = contents(user.database)
    result = user.run(f"workflow {command} --yes")
    assert result.status != 0
    assert f"{hazard}: " in result.err + result.out
    assert says in result.err + result.out
    assert contents(user.database) == before


@pytest.mark.parametrize("command", ["desk-step", "desk-child", "desk-plain --harmless refund"])
def test_an_agent_whose_tools_will_not_run_again_is_retried(written, command):
    [result] = Operator(written("sqlite")).does(f"workflow retry {command}")["results"]
    assert result["outcome"] == "done"


@pytest.mark.parametrize("framework", FRAMEWORKS)
def test_every_agent_framework_has_only_its_plain_tool_named(runs, framework):
    last = runs.steps(f"{framework}-order")[-1]["function_id"]
    refusal = Operator(runs).run(f"workflow fork {framework}-order --step {last} --dry-run")
    assert "a replay would call the tool today again" in refusal.err + refusal.out


def test_an_approval_goes_to_the_topic_of_its_wait(written):
    user = Operator(written("sqlite"))
    user.does("workflow send desk-waiting", APPROVAL)
    key = user.run("workflow steps desk-waiting --json").json[2]["output"]["value"]
    assert user.database.column("SELECT topic FROM notifications") == [f"pydantic_ai__external_event:{key}"]


def test_child_tool_results_are_shown_at_their_calls(user):
    lines = [
        " ".join(line.split()) for line in user.run("workflow transcript desk-child-failed").out.splitlines()
    ]
    assert lines[1].startswith('✓ tool label {"order": "A1"} → "labelled"')
    assert lines[2].startswith(f'✗ tool charge {{"order": "A1"}} → {DOWN}')


def test_the_screen_folds_plumbing_until_asked(written):
    with Tui(written("sqlite").url, filter="id:llama-failed") as tui:
        tui.press("enter").see("3 failed attempts", "A shows all")
        assert "_durable_time" not in tui.text
        tui.press("A").see("_durable_time", "A folds")


class Needle:
    pass


@pytest.mark.quick
def test_a_pickled_class_is_found_at_any_offset():
    chance, texts = random.Random(1), pickled_class("Needle").texts
    for length in range(30):
        padding = chance.randbytes(length)
        holds, names = (
            base64.b64encode(pickle.dumps([padding, it], 4)).decode()
            for it in (Needle(), "a Needle in a text")
        )
        assert any(text in holds for text in texts)
        assert not any(text in names for text in texts)

"""Failures whose error text misleads, repaired on live applications."""

import pytest

from dbos_tui.db.queries.steps import histories
from tests.support import GO, JAVA, PYTHON, TYPESCRIPT, LiveApp
from tests.support.operator import Operator
from tests.tui.driver import Tui


@pytest.fixture(scope="module", params=[False, True], ids=["pickle", "opaque"])
def app(request, empty):
    with LiveApp(PYTHON, empty(PYTHON, "sqlite"), custom_serializer=request.param) as app:
        yield app


def failed(app, step, workflow, key, *arguments):
    app.outage(step, key)
    assert app.wait(app.start(workflow, key, *arguments, id=key)) == "ERROR"
    app.end_outage()
    return Operator(app.database)


def retried(operator, arguments):
    return [each["new_workflow_id"] for each in operator.does(f"workflow retry {arguments}")["results"]]


def effects(app, key):
    return {step: count for (step, each), count in app.effects().items() if each == key}


def test_a_wrapped_error_is_traced_to_its_step(app):
    operator = failed(app, "charge", "wrapping", "wrapped")

    assert "at step 2, charge" in operator.run("workflow why wrapped").out
    assert "charge" in operator.run("failures name:wrapping").out
    if operator.run("workflow get wrapped --json").json["error"]["readable"]:
        assert "charge: GatewayDown: 503" in (why := operator.run("workflow why wrapped").out)
        assert ". The workflow raised " in why
        assert "wrapped" in operator.run("workflow list error:503").out
        assert "wrapped" not in operator.run("workflow list -- -error:503").out
    assert "from step 2 (charge)" in operator.previews("workflow fork wrapped")
    assert app.wait(fork := retried(operator, "wrapped")[0]) == "SUCCESS"
    assert f"Forked as {fork} (SUCCESS)." in operator.run("workflow why wrapped").out
    assert effects(app, "wrapped") == {"reserve": 1, "charge": 1}


def test_a_step_that_was_in_flight_repeats_only_if_allowed(app):
    operator = failed(app, "label", "racing", "raced")

    for verb in ("retry", "fork"):
        assert operator.hazards(f"workflow {verb} raced") == ["may-be-running"]
    assert "left no record (step 1)" in operator.previews("workflow retry raced --allow may-be-running")
    assert app.wait(retried(operator, "raced --allow may-be-running")[0]) == "SUCCESS"
    assert app.effects()["linger", "raced"] == 2


def test_a_compensated_failure_is_offered_no_retry(app):
    operator = failed(app, "ship", "refunding", "undone")

    [problem] = [each for each in operator.run("problems --json").json if "undone" in each["workflow_ids"]]
    assert problem["remedy"]["command"] is None
    assert problem["evidence"][-1]["text"].startswith("A retry skips undone: compensated")
    [fork] = retried(operator, "undone --allow compensated")
    assert app.wait(fork) == "SUCCESS"
    assert effects(app, "undone") == {"charge": 1, "refund": 1, "ship": 1}  # as its plan warns


def test_a_chosen_step_does_not_ship_what_was_refunded(app):
    operator = failed(app, "ship", "refunding", "returned")

    assert operator.hazards("workflow retry returned --step ship") == ["compensated"]
    assert "and then 3 refund ran" in operator.previews(
        "workflow retry returned --step ship --allow compensated"
    )
    assert app.wait(retried(operator, "returned --step charge")[0]) == "SUCCESS"
    assert effects(app, "returned") == {"charge": 2, "refund": 1, "ship": 1}


def test_a_step_that_returned_the_error_runs_again(empty):
    with LiveApp(PYTHON, empty(PYTHON, "sqlite")) as app:
        operator = failed(app, "ask", "judging", "agent", True)

        assert "at step 2 ask, which returned the error" in operator.previews("workflow retry agent")
        assert app.wait(retried(operator, "agent")[0]) == "SUCCESS"
        assert effects(app, "agent") == {"reserve": 1, "ask": 1}


def test_an_error_in_the_body_is_retried_successfully_once_its_cause_is_gone(app):
    operator = failed(app, "warm", "warming", "cold")

    assert "body raised" in (plan := operator.previews("workflow retry cold"))
    assert "A retry helps if the cause has passed" in plan
    assert app.wait(retried(operator, "cold")[0]) == "SUCCESS"


@pytest.mark.parametrize(("step", "reserved"), [("ask", 1), ("last", 1), ("2", 1), ("reserve", 2)])
def test_a_chosen_step_runs_again_in_each_of_a_batch(app, step, reserved):
    keys = [f"bad-{step}-{number}" for number in (1, 2)]
    for key in keys:
        operator = failed(app, "ask", "judging", key)
    chosen = f"--filter id:bad-{step}-* --step {step}"

    assert f"{2 * reserved} effects will run again" in operator.previews(f"workflow retry {chosen}")
    assert [app.wait(fork) for fork in retried(operator, chosen)] == ["SUCCESS"] * 2
    assert [effects(app, key) for key in keys] == [{"reserve": reserved, "ask": 1}] * 2


@pytest.mark.parametrize("how", ["", "--rewind"])
def test_a_message_that_came_after_the_timeout_is_read_by_the_step_that_is_offered(app, how):
    operator, key = Operator(app.database), f"late{how}"
    assert app.wait(app.start("insisting", key, id=key)) == "ERROR"
    app.send(key, "yes", "approval")

    assert "--step recv waits afresh" in operator.previews(f"workflow retry {key} {how}")
    assert key in operator.run("workflow list step:recv").out
    assert "after step 2 (DBOS.recv)" in operator.previews(
        f"workflow fork {key} --result recv=1 --allow plain-text"
    )
    [plain] = retried(operator, f"{key} {how}")
    assert app.wait(plain or key) == "ERROR"  # as its plan says
    [run] = retried(operator, f"{plain or key} --step recv {how}")

    assert app.result(run or key) == "yes"
    assert effects(app, key) == {"reserve": 1}


def test_a_workflow_without_the_chosen_step_is_left(seeded):
    operator = Operator(seeded(PYTHON, "sqlite"))
    plan = operator.previews("workflow retry --filter id:order-3,order-4 --step gift_wrap")

    assert "at step 2 gift_wrap" in plan
    assert "it has no such step (gift_wrap)" in plan
    assert "there is no step 'wrap' in order-3" in operator.is_refused("workflow retry order-3 --step wrap")


@pytest.mark.parametrize("sdk", [PYTHON, TYPESCRIPT, GO, JAVA])
def test_after_a_change_of_code_retry_offers_the_step_that_diverges(empty, sdk):
    database, parting = empty(sdk, "postgres"), sdk.first_step + 1
    operator = Operator(database)
    with LiveApp(sdk, database) as app:
        app.run("checkout", "order", id="order")
        database.execute("UPDATE operation_outputs SET function_name = 'pay' WHERE function_name = 'charge'")
        operator.does(f"workflow fork order --step {parting + 2} --id changed")
        assert app.wait("changed") == "ERROR"
        repeats = f"repeats {parting} pay, {parting + 1} ship"

        assert f"--step {parting} restarts there, and {repeats}" in operator.run("workflow why changed").out
        with Tui(database.url, size=(200, 60), open="changed") as tui:
            tui.see(f"a retry from step {parting} restarts there")
        [skipped] = operator.run("workflow retry changed --yes --json").json["results"]
        [hazard] = skipped["hazard_details"]
        assert (hazard["name"], hazard["evidence"]) == ("repeats-effects", repeats)
        assert hazard["ways"][0]["command"].endswith("workflow retry --step=pay changed")
        (problem,) = operator.run("problems --json").json
        assert problem["remedy"]["command"] is None
        assert problem["evidence"][-1]["text"].endswith(f"({repeats})")
        fork = operator.previews("workflow fork changed --allow repeats-effects")
        assert f"from step {parting} (pay)" in fork
        assert app.wait(retried(operator, f"changed --step {parting}")[0]) == "SUCCESS"
        assert effects(app, "order") == {"reserve": 1, "charge": 2, "ship": 2}


def test_a_failure_whose_only_retry_was_cancelled_is_still_a_problem(seeded_db):
    operator = Operator(seeded_db)

    def is_a_problem():
        return any("order-4" in each["workflow_ids"] for each in operator.run("problems --json").json)

    [fork] = retried(operator, "order-4")
    assert not is_a_problem()
    operator.does(f"workflow cancel {fork}")
    assert is_a_problem()
    assert f"that is CANCELLED; resume continues it ({fork})" in operator.is_refused("workflow retry order-4")
    operator.does(f"workflow fork {fork}")
    assert not is_a_problem()


def test_an_unclaimed_workflow_goes_only_to_an_application_of_its_language(empty):
    database = empty(PYTHON, "postgres")
    operator = Operator(database)
    with LiveApp(JAVA, database, name="depot", version="java-1") as java, LiveApp(PYTHON, database) as python:
        failed(java, "charge", "checkout", "of-java")
        failed(python, "charge", "checkout", "of-python")
        python.run("echo")
        database.execute("UPDATE workflow_status SET application_name = NULL WHERE name = 'checkout'")
        forks = retried(operator, "of-java of-python --app shop")

        assert [python.wait(fork) for fork in forks] == ["SUCCESS"] * 2
    homes = [(row["application_name"], row["application_version"]) for row in map(database.workflow, forks)]
    assert homes == [(None, "java-1"), ("shop", "v1")]


@pytest.mark.parametrize("how", ["", "--rewind"])
def test_events_streams_and_messages_follow_the_kept_steps(seeded_db, how):
    """The publisher's first stream write is made a failure that ran beside the later steps and an effect."""
    for statement in (
        "UPDATE workflow_status SET status = 'ERROR' WHERE workflow_uuid = 'publisher-1'",
        """UPDATE operation_outputs SET error = 'down', completed_at_epoch_ms = completed_at_epoch_ms + 9999
           WHERE workflow_uuid = 'publisher-1' AND function_id IN (2, 4)""",
        """INSERT INTO operation_outputs
               (workflow_uuid, function_id, function_name, started_at_epoch_ms, completed_at_epoch_ms)
           SELECT workflow_uuid, 9, 'archive', completed_at_epoch_ms + 1, completed_at_epoch_ms + 2
           FROM operation_outputs WHERE workflow_uuid = 'publisher-1' AND function_id = 8""",
        "UPDATE notifications SET destination_uuid = 'publisher-1'",
        "UPDATE notifications SET consumed_by_function_id = 3 WHERE consumed",
    ):
        seeded_db.execute(statement)
    first = (
        "SELECT value FROM workflow_events_history WHERE workflow_uuid = 'publisher-1' AND function_id = 1"
    )
    started = seeded_db.value(first)
    run = retried(Operator(seeded_db), f"publisher-1 {how}")[0] or "publisher-1"

    def of_run(select):
        return [tuple(row.values()) for row in seeded_db.rows(f"{select} = ? ORDER BY 1, 2", [run])]

    assert [step["function_id"] for step in seeded_db.steps(run)] == [1, 3, 5, 6, 7, 8, 9]
    assert of_run("SELECT function_id, key FROM workflow_events_history WHERE workflow_uuid") == [
        (1, "status"),
        (5, "receipt"),
    ]
    assert of_run("SELECT key, value FROM workflow_events WHERE workflow_uuid")[1] == ("status", started)
    progress = of_run(
        """SELECT "offset", function_id FROM streams WHERE key = 'progress' AND workflow_uuid"""
    )
    assert progress == ([(0, 2), (1, 6), (2, 7)] if how else [(0, 6), (1, 7)])
    messages = of_run("SELECT topic, consumed FROM notifications WHERE destination_uuid")
    assert messages == [("approval", True)] * bool(how) + [("aproval", False)]


def test_a_long_history_is_judged_as_a_short_one(seeded_db, monkeypatch):
    operator, command = Operator(seeded_db), "workflow retry --filter status:error --allow compensated"
    whole = operator.previews(command), operator.run("failures --json").json
    for name, value in {"USUAL_STEPS": 0, "TAIL_STEPS": 0, "ROWS_PER_STATEMENT": 2}.items():
        monkeypatch.setattr(histories, name, value)

    assert operator.previews(command) == whole[0]
    assert [(each["step_name"], each["message"]) for each in operator.run("failures --json").json] == [
        (each["step_name"], each["message"]) for each in whole[1]
    ]

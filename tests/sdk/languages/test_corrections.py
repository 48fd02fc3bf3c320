"""Live applications in all four languages run what was started or corrected. Effects are counted."""

import json
from collections import Counter
from functools import partial

import pytest

from tests.support import GO, JAVA, PYTHON, PYTHON_RELEASES, TYPESCRIPT, LiveApp
from tests.support.operator import Operator

TYPED = [(PYTHON, "sqlite"), (PYTHON_RELEASES[0], "postgres"), (TYPESCRIPT, "postgres"), (JAVA, "postgres")]
on = partial(pytest.mark.parametrize, "live", indirect=True, ids=lambda pair: f"{pair[0]}-{pair[1]}")
everywhere, with_types = on([*TYPED, (GO, "postgres")]), on(TYPED)
AGAIN = ("--allow", "duplicate")  # the tests share their originals, so an earlier fork may have succeeded


@pytest.fixture(scope="module")
def live(request, empty):
    sdk, dialect = request.param
    with LiveApp(sdk, empty(sdk, dialect), queues={"payments": {}}) as app:
        if sdk != GO:
            app.run("booking", "Eve", id="booked")
            app.outage("approve")
            app.run("booking", "Max", id="unapproved")
            app.end_outage()
        app.outage("charge", "wrong")
        app.wait(app.enqueue("payments", "checkout", *order("wrong"), id="wrong"))
        yield app


def order(key):
    return [key, {"gift": True}]


def typed(app, arguments):
    """A Go workflow has one input."""
    return json.dumps([arguments] if app.sdk == GO else arguments)


def ran(app, command, *words):
    """The document of a command that waits, and the effects that it had."""
    before = app.effects()
    if command.startswith("workflow fork"):
        words += AGAIN
    result = Operator(app.database).run(command, *words, "--wait", "--timeout", "60s", "--yes", "--json")
    assert result.status == 0, result.err + result.out
    return result.json, app.effects() - before


def once(key, steps):
    return Counter((step, key) for step in steps.split())


def input_of(app, workflow_id):
    return Operator(app.database).run("workflow get --json", workflow_id).json["input"]["value"]["args"]


@everywhere
def test_a_start_copies_its_settings_from_an_earlier_run(live):
    done, effects = ran(live, "workflow start checkout --id new --input", typed(live, order("Zoë")))
    assert effects == once("Zoë", "reserve gift_wrap charge ship")
    assert live.result("new") == done["output"]["value"] == {"order": "Zoë", "shipped": True}
    new, earlier = map(live.database.workflow, ("new", "wrong"))
    for column in ("class_name", "queue_name", "application_version", "application_name", "serialization"):
        assert new.get(column) == earlier.get(column), column
    assert (done["plan"]["Queue"], done["plan"]["Version"]) == ("payments", "v1")


@everywhere
def test_a_corrected_input_runs_from_the_first_step(live):
    original = live.database.workflow("wrong") | {"was_forked_from": None}
    right = typed(live, order("right"))
    assert Operator(live.database).hazards("workflow fork wrong --input", right, *AGAIN) == [
        "repeats-effects"
    ]
    done, effects = ran(live, "workflow fork wrong --step reserve --input", right)
    assert effects == once("right", "reserve gift_wrap charge ship")
    assert done["plan"]["Change"].endswith('"wrong" → "right"')
    assert live.database.workflow("wrong") | {"was_forked_from": None} == original


@everywhere
def test_a_corrected_input_can_keep_steps(live):
    step = f"--step={live.sdk.first_step + 2}"
    done, effects = ran(live, "workflow fork wrong", step, "--input", typed(live, order("later")))
    assert effects == once("later", "charge ship")
    assert any("from the old input" in warning for warning in done["warnings"])


@everywhere
@pytest.mark.parametrize("result", ['charge={"paid": [1, 2.5]}', "{charge}=null"])
def test_a_supplied_result_gets_past_a_step_that_cannot_succeed(live, result):
    attempts = live.attempts()["charge", "wrong"]
    given = result.replace("{charge}", str(live.sdk.first_step + 2))
    done, effects = ran(live, "workflow fork wrong --result", given)
    assert effects == once("wrong", "ship")
    assert live.attempts()["charge", "wrong"] == attempts
    steps = Operator(live.database).run("workflow steps --json", done["workflow_id"]).json
    assert steps[2]["output"]["value"] == json.loads(result.partition("=")[2])


@with_types
def test_what_json_cannot_express_stays_while_its_neighbours_change(live):
    assert live.result("booked") == "Eve 2031 1 -2 Ann quiet"
    stay, deposit, _ = input_of(live, "booked.1")
    for command, guest in (("workflow fork booked.1 --step approve", "Ida"), ("workflow start book", "Uma")):
        edited = [stay | {"guest": guest, "rooms": {"double": 1, "single": 4}}, deposit, "loud"]
        if live.sdk == JAVA:  # nothing says that a new entry's number is a Long
            del edited[0]["rooms"]["double"]
        done, effects = ran(live, command, "--input", json.dumps(edited))
        assert live.result(done["workflow_id"]) == f"{guest} 2031 4 -2 Ann loud"
        assert effects == once(guest, "approve charge")
        assert done["output"]["format"] != "portable_json"


@with_types
def test_an_edited_date_stays_one_or_is_refused_by_name(live):
    stay, *rest = input_of(live, "booked.1")
    edited = json.dumps([stay | {"arrival": stay["arrival"].replace("2031", "2032")}, *rest])
    if live.sdk == JAVA:
        refusal = Operator(live.database).is_refused("workflow fork booked.1 --step approve --input", edited)
        assert "JSON cannot express argument 1.arrival (" in refusal
    done, _ = ran(live, "workflow start book --input", edited)
    assert live.result(done["workflow_id"]) == "Eve 2032 1 -2 Ann quiet"


@with_types
@pytest.mark.parametrize(("workflow_id", "guest"), [("booked.1", "Eve"), ("unapproved.1", "Max")])
def test_a_supplied_result_has_the_type_of_the_steps_others(live, workflow_id, guest):
    done, effects = ran(live, "workflow fork", workflow_id, "--result", 'approve={"by": "Bob", "amount": 3}')
    assert live.result(done["workflow_id"]) == f"{guest} 2031 1 -2 Bob quiet"
    assert effects == once(guest, "charge")


@everywhere
def test_a_message_can_be_supplied_in_place_of_the_one_received(live):
    live.start("receiver", "answer", id="asked")
    live.send("asked", "no", "answer")
    live.wait("asked")
    done, _ = ran(live, "workflow fork asked --result", 'DBOS.recv="yes"')
    assert live.result(done["workflow_id"]) == "yes"


@everywhere
def test_a_name_that_never_ran_is_a_hazard(live):
    operator, arguments = Operator(live.database), '["first"]'
    assert "nearest name is checkout" in operator.is_refused("workflow start chekout")
    assert operator.hazards("workflow start publisher --input", arguments) == ["unknown-name"]
    words = ["--class", "shop.Workflows"] if live.sdk == JAVA else []
    if words:
        assert "--class" in operator.is_refused(
            "workflow start publisher --allow unknown-name --input", arguments
        )
        assert "needs every argument" in operator.is_refused("workflow start checkout --input []")
    done, effects = ran(live, "workflow start publisher --allow unknown-name --input", arguments, *words)
    assert effects == once("first", "charge")
    if live.sdk == JAVA:
        assert any("portable JSON too" in warning for warning in done["warnings"])
        tags = live.database.column("SELECT serialization FROM workflow_events")
        assert {*tags, done["output"]["format"]} == {"portable_json"}


@everywhere
def test_named_arguments_are_pythons_alone(live):
    named = '{"order": "named", "options": null}'
    if live.sdk.language == "python":
        assert ran(live, "workflow start checkout --input", named)[1] == once("named", "reserve charge ship")
    else:
        assert "no named arguments" in Operator(live.database).is_refused(
            "workflow start checkout --input", named
        )


@everywhere
def test_a_masked_secret_is_not_stored_in_place_of_the_real_one(live):
    operator, copied = Operator(live.database), typed(live, ["wrong", {"gift": True, "api_key": "<masked>"}])
    for command, value, where in (
        ("workflow fork wrong --allow duplicate --step reserve --input", copied, ".api_key"),
        ("workflow start checkout --input", copied, ".api_key"),
        (
            "workflow fork wrong --allow duplicate --result",
            'charge={"note": "Bearer <masked>"}',
            "result.note",
        ),
    ):
        refusal = operator.is_refused(command, value)
        assert "masked-value: <masked> stands for a hidden value" in refusal and where in refusal
        assert "masked-value" in operator.previews(command, value, "--allow", "masked-value")

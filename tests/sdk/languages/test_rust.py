"""Reads and actions on rows that a Rust application wrote. `rust_live.py` tries the same actions under it."""

import json

import pytest

from dbos_tui.model.stored import Slot
from tests.payloads.stored import from_json, line, present_every_way
from tests.support.operator import Operator

GATEWAY_DOWN = "status=503, host=pay.example"


@pytest.fixture(scope="module")
def operator(sample):
    return Operator(sample("rust"))


def new_workflow(operator, command, *words):
    results = operator.does(command, *words)["results"]
    (result,) = (each for each in results if each["target"] == command.split()[2])
    return operator.database.workflow(result["new_workflow_id"])


def test_failures_are_grouped_by_the_applications_own_errors(sample):
    groups = Operator(sample("rust")).run("failures --json").json
    found = {(each["workflow_name"], each["step_name"], each["error_type"]): each["count"] for each in groups}
    assert found == {
        ("checkout", "charge", "GatewayDown"): 3,
        ("checkout", None, "Declined"): 1,
        ("checkout", None, "OutOfStock"): 1,
        ("insisting", "charge", "GatewayDown"): 1,
        ("impatient", "lookup", "StepTimeout"): 1,
        ("racing", "DBOS.getResult", "GatewayDown"): 1,
        ("hedging", None, "GatewayDown"): 1,
    }


@pytest.mark.parametrize(
    ("workflow_id", "shown"),
    [
        ("order-1", f"GatewayDown: {GATEWAY_DOWN}"),
        ("order-3", "Declined: an order needs an item"),
        ("order-4", "OutOfStock"),
        ("insisting-1", f"GatewayDown: {GATEWAY_DOWN} (after 3 attempts)"),
        ("impatient-1", "StepTimeout: step lookup timed out after 0.02 seconds"),
    ],
)
def test_a_stored_error_reads_as_its_variant(operator, workflow_id, shown):
    stored = json.loads(operator.database.workflow(workflow_id)["error"])
    assert line(from_json(stored, Slot.ERROR, "rust_serde")) == shown


@pytest.mark.quick
@pytest.mark.parametrize(
    ("stored", "shown"),
    [
        ({"Application": {"message": "no funds", "code": 51}}, "Error: no funds"),
        ({"Application": {"status": 503}}, "Error: status=503"),
        ({"Application": "no funds"}, "Error: no funds"),
        ({"Application": {"Range": [1, 5]}}, "Range: [1, 5]"),
        ({"AwaitedWorkflowCancelled": {"workflow_id": "a"}}, "AwaitedWorkflowCancelled: workflow_id=a"),
        ({"MaxStepRetriesExceeded": {"step": 1}}, "MaxStepRetriesExceeded: step=1"),
    ],
)
def test_other_shapes_of_error(stored, shown):
    payload = from_json(stored, Slot.ERROR, "rust_serde")
    assert line(payload) == shown
    present_every_way(payload)


def test_an_input_is_written_as_the_bare_argument(operator):
    started = new_workflow(operator, "workflow start total --input [[4,5]]")
    assert (started["inputs"], started["serialization"]) == ("[4,5]", "rust_serde")
    assert new_workflow(operator, "workflow start napping")["inputs"] == "null"
    assert new_workflow(operator, "workflow start unseen --force --input [7]")["inputs"] == "7"
    fork = new_workflow(
        operator, "workflow fork order-3 --step 1 --input", '[{"key": "order-3", "quantity": 3}]'
    )
    assert fork["inputs"] == '{"key":"order-3","quantity":3}'
    assert "a Rust workflow has one argument" in operator.is_refused("workflow start total --input [4,5]")


def test_a_retry_of_parent_and_child_keeps_no_record_that_the_old_child_won(operator):
    """Rust checks the ID that selectWorkflow recorded against the handles of the replay."""
    results = operator.does("workflow retry racing-1")["results"]
    forks = {each["target"]: each["new_workflow_id"] for each in results}
    kept = operator.database.steps(forks["racing-1"])
    assert [(each["function_name"], each["child_workflow_id"]) for each in kept] == [
        ("checkout", forks["racing-1-0"])
    ]


def test_the_loser_of_select_step_does_not_stop_a_retry_after_the_race(operator):
    fork = new_workflow(operator, "workflow retry hedging-1")
    kept = [each["function_name"] for each in operator.database.steps(fork["workflow_uuid"])]
    assert kept == ["ask_mirror", "DBOS.selectStep"]

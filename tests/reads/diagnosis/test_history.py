"""The standard history gets the same answers from every release."""

import pytest

from dbos_tui.reads.diff.present import diff_sentence
from dbos_tui.reads.diff.read import DIFF
from dbos_tui.reads.problems.failures import FAILURES
from tests.support.diagnosis import history_scene, opened


@pytest.fixture(scope="module")
def scene(release, seeded):
    return history_scene(seeded(*release))


def test_a_sleep_is_told_from_a_wait_for_a_message(scene):
    waiting = ("sleeper-1", "waiter-2", "parent-3", "receiver-2")
    assert [scene.codes(each, minutes=20) for each in waiting] == [
        "sleeping",
        "waiting-message?",
        "waiting-child?",
        "unread-message!? waiting-message?",
    ]
    for each in ("sleeper-1", "waiter-2", "parent-3"):
        assert "(in 23h 3" in scene.why(each, minutes=21).sentence
    assert "1 unread message on topic 'aproval'" in scene.why("receiver-2").sentence
    assert set(opened(scene.reason("parent-3", "waiting-child"))) == {"parent-3.1"}


def test_a_full_queue_is_an_inference_where_limits_are_not_stored(scene, release):
    full = "queue-full" if release[0].has("queues") else "queue-full?"
    assert [scene.codes(f"backlog-{n}") for n in (1, 3)] == [full, f"{full} behind-others"]
    assert opened(scene.reason("backlog-3", "queue-full")) == ["blocker-1"]


def test_the_problems_once_its_application_has_been_down_a_while(scene):
    assert scene.trouble(20) == [
        ("app-inactive", "backlog-1 backlog-2 backlog-3"),
        ("queue-full", "backlog-1 backlog-2 backlog-3"),
        ("stalled", "blocker-1"),
        ("unread-message", "receiver-2"),
    ]


def test_the_failed_step_is_the_one_that_ended_the_workflow(scene, release):
    with scene.inspector() as inspector:
        groups = FAILURES(inspector).rows
    steps = {each: group.step_name for group in groups for each in group.workflow_ids}
    steps.pop("sender-2", None)  # some releases record a refused send as a step
    assert steps == {
        "order-2": "charge",
        "order-3": "charge",
        "parent-2.2": "charge",
        "order-4": "charge_with_retries",
        "tolerant-2": "charge",
        "refund-1": "ship",
        "body-error-1": None,
        "parent-2": "DBOS.getResult",
    } | ({"parallel-2": "label"} if release[0].has("parallel_steps") else {})
    (charge,) = (group for group in groups if "order-2" in group.workflow_ids)
    assert (charge.count, charge.retried) == (3, int(release[0].has("forked_from")))
    assert {group.error_type for group in groups if group.workflow_name == "checkout"} == {"GatewayDown"}


def test_a_fork_diverges_where_its_original_failed(scene, release):
    with scene.inspector() as inspector:
        found = DIFF(inspector, "order-2", "order-2-fork").only
    assert [pair.differences for pair in found.steps] == [(), ("output", "error"), ("missing",)]
    assert diff_sentence(found) == (
        f"They diverge at step {release[0].first_step + 1}, charge: it failed only in order-2."
        " They differ in status, output, error."
    )

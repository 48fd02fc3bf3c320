"""An outage from its first failure to its repair."""

import pytest

from dbos_tui.reads.problems.read import ProblemWatch
from tests.support import LiveApp
from tests.support.diagnosis import PLATFORMS, now
from tests.support.reading import add_workflows, inspect


@pytest.mark.parametrize("platform", PLATFORMS)
def test_a_group_is_followed_through_two_outages_and_its_repair(empty, cli, platform):
    sdk, dialect = platform
    database, watch = empty(sdk, dialect), ProblemWatch()

    def group(*keys):
        """Return these values of the group from a fresh read, after checking that polling agrees."""
        fresh = next(it for it in cli("--db", database.url, "failures", "--json").json if it["step_name"])
        polled = next(it for it in watch.read(inspector).failures.groups if it.step_name)
        assert [getattr(polled, key) for key in keys] == [fresh[key] for key in keys]
        return [fresh[key] for key in keys]

    def retry(order):
        fork = app.fork(order, sdk.first_step + 1)
        app.wait(fork)
        return fork

    def listed():
        return [(it.failures.workflow_name, it.ongoing) for it in watch.read(inspector).rows if it.failures]

    with LiveApp(sdk, database) as app, inspect(database) as inspector:
        app.outage("charge")
        orders = [app.run("checkout", f"order-{number}") for number in range(4)]
        app.run("body_error", "order-9")
        failed_again = retry(orders[0])
        assert group("ongoing", "successes_since", "failed_again") == [True, 0, 1]
        assert listed() == [("checkout", True), ("body_error", True)]

        app.end_outage()
        app.run("checkout", "order-10")
        assert group("ongoing", "successes_since") == [True, 1]
        app.run("tolerant", "order-11")  # another name is no evidence
        retry(failed_again)
        retry(orders[1])
        assert group("ongoing", "successes_since", "recovered", "failed_again") == [False, 3, 2, 0]
        assert listed() == [("body_error", True), ("checkout", False)]
        assert ", 3 successes since" in cli("--db", database.url, "problems", "--evidence").out

        app.outage("charge")
        orders.append(app.run("checkout", "order-12"))
        assert group("ongoing", "successes_since") == [True, 0]
        (newest, *_) = cli("--db", database.url, "failures", "--json").json
        assert [each["count"] for each in newest["episodes"]] == [1, 5]
        assert "failing again" in cli("--db", database.url, "failures").out

        app.end_outage()
        for order in orders[2:]:
            retry(order)
        assert group("recovered", "retrying") == [5, 0]
        assert listed() == [("body_error", True)]
        assert [it.workflow_name for it in watch.read(inspector).failures.groups] == [
            "body_error",
            "checkout",
        ]


def test_only_a_run_that_passed_the_step_after_the_last_failure_is_a_success(empty_db, cli):
    start = now() - 60_000

    def add(workflow_id, status, step, passed_at, created_at=0, error=None, **more):
        ended = None if status == "PENDING" else start + (1_000 if error else 9_000)
        times = {"created_at": start + created_at, "updated_at": ended or start, "completed_at": ended}
        add_workflows(
            empty_db, [{"workflow_uuid": workflow_id, "status": status, "error": error, **times, **more}]
        )
        empty_db.execute(
            "INSERT INTO operation_outputs (workflow_uuid, function_id, function_name, error,"
            " completed_at_epoch_ms) VALUES (?, 1, ?, ?, ?)",
            [workflow_id, step, error, start + passed_at],
        )

    add("failed", "ERROR", "charge", 1_000, error="down", was_forked_from=True)
    add("ended-later", "SUCCESS", "charge", 500)
    add("other-branch", "SUCCESS", "wrap", 2_000)
    add("copied-step", "SUCCESS", "charge", 2_000, created_at=3_000)
    add("other-name", "SUCCESS", "charge", 2_000, name="refund")
    add("sleeping-fork", "PENDING", "charge", 2_000, forked_from="failed")
    (group,) = cli("--db", empty_db.url, "failures", "--json").json
    assert (group["successes_since"], group["retrying"], group["ongoing"]) == (1, 1, True)

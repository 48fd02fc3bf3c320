"""No action places work on a queue that will never start it."""

import pytest

from tests.actions.hazards.test_defaults import act, follow
from tests.support import PYTHON, LiveApp
from tests.support.operator import Operator

CHANGES = {
    "partitioned": "partition_queue = TRUE, partition_concurrency = 1",
    "taken": "application_name = 'other'",
}


@pytest.fixture(scope="module")
def app(empty):
    """Yield an application with a failed and a cancelled workflow on each queue, which then changed."""
    with LiveApp(PYTHON, empty(PYTHON, "sqlite"), queues={name: {} for name in CHANGES}) as app:
        for queue, change in CHANGES.items():
            app.outage("charge", queue)
            app.enqueue(queue, "checkout", queue, id=f"failed-{queue}")
            assert app.wait(f"failed-{queue}") == "ERROR"
            app.end_outage()
            app.enqueue(queue, "checkout", f"later {queue}", id=f"cancelled-{queue}", delay=3600)
            Operator(app.database).does(f"workflow cancel cancelled-{queue}")
            app.database.execute(f"UPDATE queues SET {change} WHERE name = ?", [queue])
        yield app


@pytest.mark.parametrize("queue", CHANGES)
@pytest.mark.parametrize(
    "command",
    [
        "retry failed-{}",
        "retry --rewind failed-{}",
        "fork failed-{}",
        "rewind failed-{}",
        "resume cancelled-{}",
        "start checkout --input [1] --queue {}",
    ],
)
def test_a_queue_that_never_starts_the_work_is_a_hazard(app, command, queue):
    assert Operator(app.database).hazards(f"workflow {command.format(queue)}") == ["strands-work"]


def test_the_way_forward_from_a_skipped_retry_finishes_the_work(app):
    app.register_queue("changing")
    app.outage("charge", "moved")
    app.enqueue("changing", "checkout", "moved", id="moved")
    assert app.wait("moved") == "ERROR"
    app.end_outage()
    Operator(app.database).does("queue set changing --partition-concurrency 1")
    skipped = act(app, "workflow retry", "moved")["moved"]
    assert follow(app, skipped, "if it may run without the queue's limits") == "SUCCESS"

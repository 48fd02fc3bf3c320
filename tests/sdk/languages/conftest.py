"""One running Go or Java application for the tests of a module, which must outlive whatever they do."""

import uuid

import pytest

from tests.support import GO_AND_JAVA, LiveApp, wait_for
from tests.support.operator import Operator

QUEUES = {"payments": {"concurrency": 1}, "emails": {"rate_limit": (1000, 60)}}


@pytest.fixture(scope="module", params=GO_AND_JAVA, ids=lambda pair: f"{pair[0]}-{pair[1]}")
def running(request, empty):
    sdk, dialect = request.param
    with LiveApp(sdk, empty(sdk, dialect), queues=QUEUES) as app:
        yield app


@pytest.fixture
def operator(running):
    return Operator(running.database)


@pytest.fixture
def app(running):
    """After the test, the application must still notice a new queue and a new schedule, and run both."""
    yield running
    running.end_outage()
    name = f"alive-{uuid.uuid4().hex[:8]}"
    running.register_queue(name)
    running.create_schedule(name, "* * * * * *", queue=name)
    for workflow_id in [running.enqueue(queue, "echo", name) for queue in QUEUES]:
        assert running.wait(workflow_id) == "SUCCESS"
    ticks = "SELECT count(*) FROM workflow_status WHERE workflow_uuid LIKE ? AND status = 'SUCCESS'"
    wait_for(lambda: running.database.value(ticks, [f"sched-{name}-%"]), "a run of a new schedule")
    running.call("pause_schedule", name)
    # Go cannot list a row that it would not have written.
    assert running.call("list_workflows")

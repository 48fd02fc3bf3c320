"""A queue is explained by the rules of the SDK that polls it, here on a schema that Python migrated."""

import json
import math

import pytest

from tests.support import GO, JAVA, PYTHON, LiveApp
from tests.support.diagnosis import Scene
from tests.support.operator import Operator


@pytest.fixture(scope="module", params=[GO, JAVA], ids=str)
def app(request, empty):
    with LiveApp(request.param, empty(PYTHON, "postgres")) as app:
        yield app


def let_it_poll(app, name):
    app.register_queue(name)
    for number in (1, 2, 3):
        app.wait(app.enqueue(name, "echo", number))


def test_the_partition_flag_makes_the_plain_limits_count_for_each_key(app):
    app.register_queue("flagged")
    app.database.execute("UPDATE queues SET concurrency = 1 WHERE name = 'flagged'")
    let_it_poll(app, "before")
    app.wait(app.enqueue("flagged", "blocker", "plain"), "PENDING")
    keyless = app.enqueue("flagged", "echo", 1)
    app.register_queue("flagged", concurrency=1, partition_queue=True)
    let_it_poll(app, "between")
    app.release("plain")
    for key in "ab":
        app.wait(app.enqueue("flagged", "blocker", key, partition_key=key), "PENDING")
    second = app.enqueue("flagged", "echo", 1, partition_key="a")
    if app.sdk == JAVA:
        app.database.execute("UPDATE queues SET partition_concurrency = 5 WHERE name = 'flagged'")
    let_it_poll(app, "after")
    assert [app.database.status(each) for each in (keyless, second)] == ["ENQUEUED"] * 2

    scene = Scene(app.database)
    assert "no partition key" in scene.why(keyless).sentence
    assert ("partition-key-missing", keyless) in scene.trouble(10)
    (full,) = scene.why(second).reasons
    assert "partition a of queue flagged is full: 1 running of 1" in full.summary
    assert full.remedy.blanks == ("--concurrency=N",)
    app.database.execute("UPDATE queues SET partition_concurrency = NULL")
    assert "apply to each key" in Operator(app.database).previews("queue set flagged --worker-concurrency 1")


def test_java_may_have_a_queue_with_no_row_and_a_version_that_is_not_the_newest(app):
    with LiveApp(PYTHON, app.database, "billing", "billing-v1"):
        pass
    let_it_poll(app, "present")
    waiting = app.enqueue("present", "echo", 1, delay=3600)
    app.database.execute(
        "UPDATE workflow_status SET queue_name = 'in-code' WHERE workflow_uuid = ?", [waiting]
    )
    codes = Scene(app.database).codes(waiting, 30)
    assert ("queue-unknown" in codes) == (app.sdk == GO)
    assert "version" not in codes


def test_an_endless_rate_period_is_shown_and_explained(empty_db):
    with LiveApp(PYTHON, empty_db, queues={"once": {"rate_limit": (1, math.inf)}}) as app:
        job = app.enqueue("once", "echo", 1)
        let_it_poll(app, "other")
    assert empty_db.status(job) == "ENQUEUED"
    operator, scene = Operator(empty_db), Scene(empty_db)
    assert "1 per endless period" in operator.run("queue list").out
    (once, *_) = json.loads(operator.run("queue list --json").out, parse_constant=pytest.fail)
    assert (once["rate_limit_max"], once["rate_limit_period_sec"]) == (1, "Infinity")
    assert "endless period" in scene.why(job).sentence
    assert scene.trouble(10) == [("rate-limited", job)]
    for command in ("pause once", "resume once", "set once --rate-limit 1/60"):
        operator.does(f"queue {command}")
    json.loads(operator.run("log --json").out, parse_constant=pytest.fail)

"""A prune spares what unfinished workflows and rate limits still rely on."""

import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest

from dbos_tui.db.queries.retention import unfinished_payloads
from dbos_tui.model.times import DAY
from tests.actions.pruning.rows import add_steps, age, change, ids, now
from tests.support import PYTHON, LiveApp, wait_for
from tests.support.operator import Operator
from tests.support.reading import add_workflows

PRUNE = "prune --older-than 30d"


@contextmanager
def collecting_app(database, form):
    command = [
        PYTHON.folder / "bin" / "python",
        Path(__file__).with_name("collecting_app.py"),
        database.url,
        form,
    ]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout.readline() == "staged\n"
            yield process
        finally:
            process.kill()


def finish(database, workflow_id):
    """Send the message that it waits for, and return its final status."""
    Operator(database).does(f"workflow send {workflow_id} 1 --topic go --force")
    return wait_for(lambda: (status := database.status(workflow_id)) in ("SUCCESS", "ERROR") and status)


def test_a_waiting_workflow_still_reads_every_result_whose_id_it_held(empty_db):
    sources = ("step", "listing", "input", "message")
    with collecting_app(empty_db, "plain") as app:
        before = ids(age(empty_db))
        plan, apply = Operator(empty_db).plans("prune", older_than="30d")
        apply()
        assert before - ids(empty_db) == {"unwanted"}
        assert [hazard.kind for hazard in plan.hazards] == ["in-use"]
        assert plan.hazards[0].evidence.count(" blocks 1") == 3 and "1 more" in plan.hazards[0].evidence
        assert [finish(empty_db, f"collect-{each}") for each in sources] == ["SUCCESS"] * 4

        # A debounced call that waited through the prune is still joined by the next.
        print(file=app.stdin, flush=True)
        assert app.stdout.readline() == "2\n"
        assert empty_db.value("SELECT count(*) FROM workflow_status WHERE name = 'save'") == 1


def test_workflows_that_an_unreadable_listing_may_name_are_spared(empty):
    database = empty(PYTHON, "postgres")
    operator = Operator(database)
    with collecting_app(database, "sealed"):
        add_workflows(database, [{"workflow_uuid": "later", "created_at": now() - 35 * DAY}])
        for each in ("unwanted", "by-listing"):
            change(database, each, created_at=1, completed_at=1)
        database.execute("UPDATE operation_outputs SET completed_at_epoch_ms = 2")
        plan, apply = operator.plans("prune", older_than="30d")
        assert [(each.kind, each.evidence) for each in plan.hazards] == [
            ("in-use", "collect-listing blocks 2")
        ]
        assert apply()[0].hazards == plan.hazards
        assert "later" not in ids(database) and {"unwanted", "by-listing"} <= ids(database)
        operator.does(PRUNE, "--filter", "id:unwanted", "--allow", "in-use")
        assert "unwanted" not in ids(database)
        assert finish(database, "collect-listing") == "SUCCESS"


def test_an_id_that_a_step_returns_during_the_prune_is_spared(seeded_db, monkeypatch):
    monkeypatch.setattr(unfinished_payloads, "ROWS_PER_PAGE", 2)
    database, asked = age(seeded_db), []
    _, apply = Operator(database).plans("prune", older_than="30d")

    def meddle():
        asked.append(1)
        if len(asked) == 2:
            add_steps(database, [("sleeper-1", number, "lookup", None) for number in range(5, 10)])
            returned = "UPDATE operation_outputs SET output = ?, serialization = 'portable_json'"
            database.execute(
                f"{returned} WHERE workflow_uuid = 'sleeper-1' AND function_id = 9", ['["order-1"]']
            )

    apply(should_stop=meddle)
    assert "order-1" in ids(database) and "order-3" not in ids(database)


@pytest.mark.parametrize("paused", [False, True])
def test_starts_that_a_rate_limit_counts_stay_until_its_period_is_over(empty, paused):
    database = empty(PYTHON, "sqlite" if paused else "postgres")
    operator, queues = Operator(database), {"quota": {"rate_limit": (2, 60 * 86_400)}, "free": {}}
    with LiveApp(PYTHON, database, queues=queues) as app:
        counted = {app.enqueue("quota", "echo", number) for number in range(2)}
        for each in (*counted, app.enqueue("free", "echo", 0), app.enqueue("free", "body_error", "x")):
            app.wait(each)
        if paused:
            operator.does("queue pause quota")
        age(database)
        third = app.enqueue("quota", "echo", 3)
        plan = operator.does(PRUNE, "--allow", "in-use")["plan"]
        assert sorted(plan["Statuses"].split(", ")) == ["1 ERROR", "1 SUCCESS"]
        assert plan["Spares"] == "2 that a queue's rate limit still counts"
        assert ids(database) == {*counted, third}
        if paused:
            operator.does("queue resume quota")
        for number in range(3):
            app.wait(app.enqueue("free", "echo", number))
        assert database.status(third) == "ENQUEUED"
    for each in counted:
        change(database, each, started_at_epoch_ms=now() - 61 * DAY)
    operator.does(PRUNE)
    assert not counted & ids(database)

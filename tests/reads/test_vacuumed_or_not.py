"""Every declared read gives the same answer before and after a vacuum. Only its cost may differ."""

import pytest

from dbos_tui.db.queries.applications import listing as applications
from dbos_tui.db.queries.diagnosis import late_failures
from dbos_tui.db.queries.queues import listing as queues
from dbos_tui.model.filters import parse_filter
from dbos_tui.model.times import DAY, HOUR, MINUTE, SECOND
from dbos_tui.reads.catalog import MODULES, read_named
from dbos_tui.reads.diagnosis.why import WHY
from dbos_tui.reads.problems.read import PROBLEMS
from tests.support import PYTHON
from tests.support.churn import churn
from tests.support.reading import add_workflows, inspect

NOW = 1_800_000_000_000
PENDING = "SELECT min(workflow_uuid) FROM workflow_status WHERE status = 'PENDING'"
FAILED = "SELECT min(workflow_uuid) FROM workflow_status WHERE status = 'ERROR'"


@pytest.fixture(scope="module")
def database(scale):
    churned = scale(now_ms=NOW)
    with churned.connect() as connection:
        churn(connection, 3_000)
    return churned


@pytest.fixture
def both_ways(monkeypatch):
    """Return a function that gives the results of a question, as if vacuumed and as if not."""

    def ask(database, question):
        results = []
        for is_unvacuumed in (False, True):
            monkeypatch.setattr("dbos_tui.db.postgres.catalog.MANY_DEAD_ROWS", -1 if is_unvacuumed else 10**9)
            with inspect(database, clock=lambda: NOW) as inspector:
                assert inspector.db.schema.unvacuumed is is_unvacuumed
                results.append(question(inspector))
        return results

    return ask


def arguments_for(name, database, folder):
    pending, failed = database.value(PENDING), database.value(FAILED)
    if name.startswith("object"):
        call = "UPDATE workflow_status SET object_name = 'Cart', object_id = 'ann' WHERE workflow_uuid = ?"
        database.execute(call, [failed])
    special = {
        "workflow list": {"query": parse_filter("name:charge_card since:3d"), "limit": 0},
        "workflow wait": {"workflow_id": failed},
        "workflow diff": {"left_id": pending, "right_id": failed},
        "workflow export": {"workflow_id": failed, "output": str(folder / "export.json"), "force": True},
        "queue get": {"name": "emails"},
        "object get": {"address": "Cart/ann"},
        "app drain": {"version": "storefront-v2", "timeout": "0"},
        "contrast": {"query": parse_filter("is:failed since:7d")},
    }
    takes_id = any(param.name == "workflow_id" for param in read_named(name).params)
    return special.get(name, {"workflow_id": pending} if takes_id else {})


@pytest.mark.parametrize("name", MODULES)
def test_every_read_gives_the_same_answer_vacuumed_or_not(name, database, both_ways, tmp_path, monkeypatch):
    # Bounds in proportion to the database, so that they are reached.
    monkeypatch.setattr(late_failures, "ENDED_ROWS", 100)
    monkeypatch.setattr(applications, "WINDOW_ROWS", 1_100)
    monkeypatch.setattr(queues, "RECENT_ROWS", 700)
    read, arguments = read_named(name), arguments_for(name, database, tmp_path)

    def answer(inspector):
        found = read(inspector, **arguments)
        as_json = getattr(found.shape or read.shape, "json", str)
        return list(map(as_json, found.rows)), found.notes, found.exit_status

    vacuumed, unvacuumed = both_ways(database, answer)
    assert vacuumed == unvacuumed


def test_a_long_step_is_usual_however_many_other_runs_have_ended_since(empty, both_ways):
    database, began = empty(PYTHON, "postgres"), NOW - 40 * MINUTE

    def runs(name, starts, took):
        rows = [(f"{name}-{at}", name, at, at + took, at + took) for at in starts]
        database.execute_many(
            "INSERT INTO workflow_status (workflow_uuid, name, created_at, updated_at, completed_at, status)"
            " VALUES (?, ?, ?, ?, ?, 'SUCCESS')",
            rows,
        )

    runs("train", range(NOW - DAY, NOW - 7 * DAY, -DAY), 2 * HOUR)
    runs("order", range(NOW - SECOND, NOW - 8_000 * 5 * SECOND, -5 * SECOND), 200)
    running = {"workflow_uuid": "train-now", "name": "train", "status": "PENDING", "executor_id": "local"}
    add_workflows(database, [{**running, "created_at": began, "updated_at": began}])

    def verdicts(inspector):
        return PROBLEMS(inspector).rows, WHY(inspector, "train-now").only[1].reasons[0].code

    assert both_ways(database, verdicts) == [((), "running")] * 2
    database.execute("DELETE FROM workflow_status WHERE name = 'train' AND status = 'SUCCESS'")
    assert [code for _, code in both_ways(database, verdicts)] == ["stalled"] * 2

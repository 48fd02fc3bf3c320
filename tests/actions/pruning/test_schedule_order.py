"""After a prune, a backfill from an account with no log of it repeats no tick."""

import random
from datetime import UTC, datetime, timedelta

import pytest

from dbos_tui.actions.pruning import estimate
from tests.actions.pruning.rows import change, ids, now
from tests.support.operator import Operator
from tests.support.reading import add_workflows

PRUNE = "prune --older-than 30d"
TIMES = [datetime(2024, 3, 1, 3, tzinfo=UTC) + timedelta(days=day) for day in range(30)]
TICKS = [f"sched-shop-nightly-{time.isoformat()}" for time in TIMES]
CAUSES = ({"status": "ERROR"}, {"status": "PENDING"}, {"updated_at": now()}, {"created_at": now()}, "child")


@pytest.fixture
def operator(shared_db):
    shared_db.execute("DELETE FROM workflow_status")
    return Operator(shared_db)


def add_ticks(database, backfilled=()):
    """The ticks of those days were created a week late."""
    created = [time + timedelta(days=7 * (day in backfilled)) for day, time in enumerate(TIMES)]
    rows = zip(TICKS, created, strict=True)
    add_workflows(
        database, [{"workflow_uuid": id, "created_at": int(at.timestamp() * 1000)} for id, at in rows]
    )


def test_only_the_ticks_before_the_first_spared_run_are_deleted(operator):
    database = operator.database
    for seed in range(10):
        chance = random.Random(seed)
        database.execute("DELETE FROM workflow_status")
        backfilled = chance.sample(range(30), 8)
        add_ticks(database, backfilled)
        first, cause = chance.choice(backfilled) if seed % 2 else chance.randrange(30), CAUSES[seed % 5]
        if cause == "child":
            child = {"workflow_uuid": "child", "parent_workflow_id": TICKS[first], "created_at": now()}
            add_workflows(database, [child])
        else:
            change(database, TICKS[first], **cause)
        done = operator.does(PRUNE, "--filter", "status:success", "--batch", 1 + seed % 4 * 3)
        assert ids(database) - {"child"} == set(TICKS[first:]), seed
        assert done["summary"].startswith(f"Delete {first} workflow"), seed


def test_the_plan_names_the_run_that_blocks_and_allowing_it_takes_the_rest(operator, tmp_path, monkeypatch):
    add_ticks(operator.database)
    change(operator.database, TICKS[10], status="ERROR")
    options = {"older_than": "30d", "filter": "status:success"}
    for exact in (estimate.EXACT_WORKFLOWS, 25):  # a page at a time, and as the matches in a large table
        monkeypatch.setattr(estimate, "EXACT_WORKFLOWS", exact)
        plan, apply = operator.plans("prune", **options)
        assert [(each.kind, each.evidence) for each in plan.hazards] == [
            ("leaves-gap", f"{TICKS[10]} blocks 19")
        ]
    apply()
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "another account"))
    backfill = "schedule backfill shop-nightly --start 2024-03-01 --end 2024-03-31"
    assert "10 ticks before the oldest surviving run" in operator.is_refused(backfill)

    plan, apply = operator.plans("prune", **options, allow=["leaves-gap"])
    assert [(each.kind, each.allowed) for each in plan.hazards] == [("leaves-gap", True)]
    apply()
    assert ids(operator.database) == {TICKS[10]}


def test_a_triggered_run_that_stays_holds_the_later_ticks_of_a_stored_schedule(operator):
    add_ticks(operator.database)
    time = TIMES[4] + timedelta(hours=1)
    run = {"workflow_uuid": f"sched-shop-nightly-trigger-{time.isoformat()}", "status": "PENDING"}
    add_workflows(operator.database, [{**run, "created_at": int(time.timestamp() * 1000)}])
    operator.does(PRUNE)
    assert ids(operator.database) == {run["workflow_uuid"], *TICKS[5:]}
    operator.database.execute("DELETE FROM workflow_schedules")
    operator.does(PRUNE)
    assert ids(operator.database) == {run["workflow_uuid"]}


def test_neither_a_stop_nor_a_run_that_changes_meanwhile_leaves_a_gap(operator):
    database, seen = operator.database, []
    add_ticks(database, backfilled=range(2, 9))
    _, apply = operator.plans("prune", older_than="30d", batch=3)

    def watch():
        seen.append(left := ids(database))
        assert left == set(TICKS[30 - len(left) :])
        if len(seen) == 3:
            change(database, TICKS[30 - len(left) + 1], status="ENQUEUED")

    apply(should_stop=watch)
    assert ids(database) == set(TICKS[30 - len(seen[2]) + 1 :])

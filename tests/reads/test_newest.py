"""Before a vacuum the newest rows are read another way, which must find the same ones for less."""

import random

import pytest

from dbos_tui.db.queries.diagnosis.finished_runs import RUN_ROWS
from dbos_tui.db.queries.newest import select_newest
from dbos_tui.db.queries.workflows.listing import Listing
from dbos_tui.db.queries.workflows.sampling import SampleBudget, WorkflowSampler
from dbos_tui.db.sql import sql
from dbos_tui.model.filters import parse_filter
from dbos_tui.model.finished_runs import RunBaseline
from dbos_tui.model.times import DAY, HOUR
from dbos_tui.reads.applications.listing import applications
from dbos_tui.reads.diagnosis.finished_runs import RunCache
from dbos_tui.reads.problems.read import PROBLEMS
from dbos_tui.reads.problems.unfinished_work import UnfinishedWatch
from dbos_tui.reads.queues.listing import QUEUES
from dbos_tui.reads.stats.read import stats
from dbos_tui.reads.workflows.listing import activity
from tests.support import PYTHON
from tests.support.buffers import record_costs
from tests.support.churn import churn
from tests.support.reading import add_workflows, found, inspect

NOW = 1_800_000_000_000
THE_TIE = NOW - 3 * HOUR


@pytest.fixture(scope="module")
def database(scale):
    churned = scale(now_ms=NOW)
    with churned.connect() as connection:
        churn(connection, 2_000)
    return churned


@pytest.fixture
def both_ways(database, monkeypatch):
    """The answer and the buffers of a read, by a walk and then by pages."""

    def measure(read):
        for many in (10**9, -1):
            monkeypatch.setattr("dbos_tui.db.postgres.catalog.MANY_DEAD_ROWS", many)
            with inspect(database, clock=lambda: NOW) as inspector:
                costs = record_costs(inspector)
                yield read(inspector), sum(cost.buffers for cost in costs)

    return measure


@pytest.mark.parametrize("column", ["created_at", "completed_at"])
def test_the_same_rows_are_found_between_any_two_times(both_ways, column):
    rng = random.Random(column)
    times = [NOW + HOUR, NOW, THE_TIE + 1, THE_TIE, THE_TIE - 1, NOW - 2 * DAY, NOW - 89 * DAY, 0]
    cases = [(rng.choice([1, 5, 300]), rng.choice(times), rng.choice(times)) for _ in range(30)]
    cases += [(5, 0, THE_TIE + 1), (300, NOW - 2 * DAY, None)]  # the first has too many in one window

    def read(inspector):
        db, time, ids = inspector.db, sql(f"ws.{column}"), sql("ws.workflow_uuid")
        found = db.run([select_newest(db, ids, time, n, after=a, before=b) for n, a, b in cases])
        assert all(len({row["workflow_uuid"] for row in rows}) == len(rows) for rows in found)
        return [sorted(row["place"] for row in rows) for rows in found]

    (walked, _), (paged, _) = both_ways(read)
    assert paged == walked and len(paged[-1]) == 300


@pytest.mark.parametrize(
    "read",
    [
        lambda inspector: QUEUES(inspector).rows,
        lambda inspector: stats(inspector, parse_filter("")).rows,
        lambda inspector: activity(inspector, parse_filter("name:send_email")),
        lambda inspector: found(inspector, "name:charge_card since:2d"),
        lambda inspector: [each.summary for each in PROBLEMS(inspector).rows],
        lambda inspector: [(each.name, each.in_flight) for each in applications(inspector)],
    ],
    ids=["queues", "stats", "activity", "search", "problems", "applications"],
)
def test_a_read_gives_the_same_answer_for_fewer_buffers(both_ways, read):
    (walked, before), (paged, after) = both_ways(read)
    assert paged and paged == walked
    assert after < before


def test_a_rare_name_has_its_usual_silence_either_way(empty, monkeypatch):
    """Its runs lie beyond those that a check reads of every name."""
    database, began = empty(PYTHON, "postgres"), NOW - 2 * HOUR

    def finished(name, first, count):
        times = range(first, first + count)
        return [
            {"workflow_uuid": str(at), "name": name, "created_at": at - 2_000, "completed_at": at}
            for at in times
        ]

    add_workflows(database, finished("rare", began, 5) + finished("common", began + 5, RUN_ROWS + 1))
    stuck = {"workflow_uuid": "stuck", "name": "rare", "status": "PENDING"}
    add_workflows(database, [{**stuck, "created_at": began, "updated_at": began}])
    for many in (10**9, -1):
        monkeypatch.setattr("dbos_tui.db.postgres.catalog.MANY_DEAD_ROWS", many)
        with inspect(database, clock=lambda: NOW) as inspector:
            facts = RunCache(inspector.db).with_usual(UnfinishedWatch().read(inspector, []).facts)
        assert facts.usual[None, "rare"] == RunBaseline(5, 2_000, frozenset([None]), successes=5)


def test_the_catalog_is_read_without_a_walk_of_its_index(database):
    with inspect(database) as inspector:
        costs = record_costs(inspector)
        inspector.db.driver.read_schema()
    assert 0 < sum(cost.buffers for cost in costs) < 200


def test_a_sample_stands_for_as_many_rows_either_way(both_ways):
    def read(inspector):
        listing = Listing(inspector.db, parse_filter("since:7d"), inspector.scope)
        sample = WorkflowSampler(inspector.db, listing, SampleBudget(whole=100, sample=300))
        weights = [row["weight"] for rows in sample.rows(sql("ws.status")) for row in rows]
        assert not sample.is_whole and len(weights) < 600
        return sample.oldest, round(sum(weights))

    (walked, before), (paged, after) = both_ways(read)
    assert paged == walked and after < before

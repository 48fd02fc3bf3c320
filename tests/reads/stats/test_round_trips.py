"""The round trips of `stats`, `contrast` and `workflow get`, connecting included."""

import pytest

from dbos_tui.db.queries.workflows import sampling
from dbos_tui.db.queries.workflows.sampling import SampleBudget
from dbos_tui.reads.stats import read
from tests.support import PYTHON
from tests.support.round_trips import round_trips


@pytest.fixture(scope="module")
def large(scale):
    return scale()


@pytest.mark.parametrize(
    "budget", [read.RUNS, SampleBudget(whole=5_000, sample=2_000)], ids=["all", "sample"]
)
def test_stats_takes_eight_however_many_statements_it_needs(large, cli, monkeypatch, budget):
    monkeypatch.setattr(sampling, "TABLE_SLICE", 1_000)
    monkeypatch.setattr(read, "RUNS", budget)
    result, trips = round_trips(cli, large, "stats", "since:90d", "--json")
    assert sum(row["count"] for row in result.json) == pytest.approx(20_000, rel=0.02) and trips <= 8


@pytest.mark.parametrize("query", ["status:error", "is:failed"])
def test_contrast_takes_twelve(large, cli, query):
    result, trips = round_trips(cli, large, "contrast", query)
    assert "compared" in result.err and trips <= 12


@pytest.mark.parametrize("workflow_id", ["order-3", "body-error-1", "parent-2", "publisher-1"])
def test_workflow_get_takes_five(seeded, cli, workflow_id):
    result, trips = round_trips(cli, seeded(PYTHON, "postgres"), "workflow", "get", workflow_id)
    assert workflow_id in result.out and trips <= 5

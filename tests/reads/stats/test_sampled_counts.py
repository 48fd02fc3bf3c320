"""The counts of `stats` where it samples: rare failures, and work that was enqueued in batches."""

import json
import random

import pytest

from dbos_tui.db.queries.workflows.sampling import SampleBudget
from dbos_tui.reads.stats import read
from tests.reads.stats.generated import HOUR, add
from tests.support import PYTHON
from tests.support.reading import inspect

BATCHES, BATCH = 120, 25
FAILURES = {"acme": 7, "globex": 2, "initech": 0}


@pytest.fixture(scope="module")
def url(empty, dialect):
    """Return a database in which half of the runs wait, in batches of one millisecond."""
    database, dice = empty(PYTHON, dialect), random.Random(1)
    with inspect(database) as inspector:
        now = inspector.now()
    times = [now - dice.randrange(HOUR, 20 * HOUR) for _ in range(BATCHES * BATCH + BATCHES)]
    runs = [(at, "ENQUEUED", "initech") for at in times[:BATCHES] for _ in range(BATCH)]
    failing = [tenant for tenant, count in FAILURES.items() for _ in range(count)]
    for at in times[BATCHES:]:
        runs.append((at, "ERROR", failing.pop()) if failing else (at, "SUCCESS", dice.choice([*FAILURES])))
    rows = [
        {"workflow_uuid": f"run-{number}", "name": "sync", "status": status, "created_at": at}
        | {"attributes": json.dumps({"tenant": tenant, "number": number}), "serialization": "portable_json"}
        | {"inputs": json.dumps({"positionalArgs": [{"tenant": tenant}]})}
        for number, (at, status, tenant) in enumerate(runs)
    ]
    add(database, rows)
    return database.url


@pytest.mark.parametrize("by", ["arg.tenant", "attr.tenant", "name"])
def test_rare_failures_are_exact_and_batches_get_their_share(url, cli, monkeypatch, by):
    for budget in ("RUNS", "DECODED"):
        monkeypatch.setattr(read, budget, SampleBudget(whole=1_000, sample=400))
    answer = cli("--db", url, "stats", "--by", by, "--json")
    rows = answer.json
    assert all(row["sampled"] for row in rows) and "are all counted" in answer.err
    assert [row["failed"] for row in rows] == ([9] if by == "name" else list(FAILURES.values()))
    assert sum(row["unfinished"] for row in rows) == pytest.approx(BATCHES * BATCH, rel=0.15)
    assert sum(row["count"] for row in rows) == pytest.approx(2 * BATCHES * BATCH, rel=0.01)


def test_a_row_that_the_sample_missed_has_its_failures_but_no_rate(url, cli, monkeypatch):
    monkeypatch.setattr(read, "RUNS", SampleBudget(whole=1_000, sample=400))
    rows = [row for row in cli("--db", url, "stats", "--by", "attr.number", "--json").json if row["failed"]]
    assert [row["failed"] for row in rows] == [1] * 9
    assert sum(row["failure_rate"] is None for row in rows) > 4
    assert "1 of ?" in cli("--db", url, "stats", "--by", "attr.number").out

"""After a lost commit, the gate asks each batch whether it landed. The answer must be true."""

import pytest

from tests.support.operator import Operator
from tests.support.reading import inspect
from tests.support.samples import FIXTURES

ACTIONS = [
    ("schedule pause", "shop-nightly", {}),
    ("schedule delete", "shop-nightly", {}),
    ("schedule trigger", "shop-nightly", {}),
    ("schedule backfill", "shop-nightly", {"start": "2024-03-01", "end": "2024-03-03", "force": True}),
    ("schedule create", "new", {"workflow": "tick", "cron": "@daily", "owner": "shop"}),
    ("queue pause", "payments", {}),
    (
        "queue set",
        "payments",
        {"rate_limit": "3/0.1", "partition_concurrency": "1", "allow": ["strands-work"]},
    ),
    ("app set-latest", "shop-v1", {}),
    ("workflow import", str(FIXTURES / "export-v1.json"), {}),
]


@pytest.mark.parametrize(("name", "target", "options"), ACTIONS, ids=[action[0] for action in ACTIONS])
def test_a_batch_can_read_back_whether_it_was_committed(shared, name, target, options):
    database = shared("sqlite")
    plan, apply = Operator(database).plans(name, target, **options)
    (batch,) = plan.batches()
    with inspect(database) as inspector:
        assert not batch.landed(inspector.db)
        apply()
        assert batch.landed(inspector.db)

import random
import uuid

import pytest

from dbos_tui.model.numbers_in_ids import is_chance_match

pytestmark = pytest.mark.quick


@pytest.mark.parametrize(
    ("word", "workflow_id", "by_chance"),
    [
        ("24", "order-24", False),
        ("24", "order-0024-3", False),
        ("24", "order-1024", True),
        ("24", "sched-sync-2026-12-24T11:24:00+00:00-24", True),
        ("12345678", "12345678-75c2-4710-9fdb-4f98ffd6c893", False),
        ("75c2", "12345678-75c2-4710-9fdb-4f98ffd6c893", False),
    ],
)
def test_only_a_whole_number_in_an_id_is_meant(word, workflow_id, by_chance):
    assert is_chance_match(word, workflow_id, "checkout") is by_chance


def test_no_part_of_a_uuid_or_of_its_childs_id_is_meant():
    dice = random.Random(24)
    for _ in range(2_000):
        generated, number = uuid.UUID(int=dice.getrandbits(128)), str(dice.randrange(100))
        assert is_chance_match(number, f"{generated}-{number}", None)
        assert not is_chance_match(number, f"order-{number}-{generated}", None)

"""Generated rows, for what needs more runs than a live application has time for."""

import json

from tests.support.reading import add_workflows

HOUR = 3_600_000


def add(database, rows):
    for first in range(0, len(rows), 500):
        add_workflows(database, rows[first : first + 500])


def add_steps(database, steps):
    """Each is (workflow, number, name, error, start, end)."""
    for first in range(0, len(steps), 500):
        batch = steps[first : first + 500]
        marks = ", ".join(["(?, ?, ?, ?, ?, ?)"] * len(batch))
        database.execute(
            "INSERT INTO operation_outputs (workflow_uuid, function_id, function_name, error,"
            f" started_at_epoch_ms, completed_at_epoch_ms) VALUES {marks}",
            [value for step in batch for value in step],
        )


def order(dice, number):
    return {
        "id": f"order-{number}",
        "customer": f"customer-{dice.randrange(300)}",
        "currency": dice.choices(["EUR", "USD", "GBP", "JPY"], [50, 30, 16, 4])[0],
        "gift": dice.random() < 0.2,
        "lines": [{"sku": f"sku-{dice.randrange(30)}", "quantity": dice.randint(1, 4)} for _ in range(2)],
    }


def checkout(dice, number, now, **given):
    """A run in which nothing depends on anything else. Its `order` becomes its input."""
    created = now - dice.randrange(HOUR, 20 * HOUR)
    return {
        "workflow_uuid": f"run-{number}",
        "name": "checkout",
        "status": "SUCCESS",
        "created_at": created,
        "updated_at": created + dice.randint(50, 900),
        "application_version": dice.choice(["v1", "v2", "v3"]),
        "executor_id": f"pod-{dice.randrange(8)}",
        "queue_name": dice.choice(["fast", "slow"]),
        "queue_partition_key": f"shard-{dice.randrange(10)}",
        "authenticated_user": f"user-{dice.randrange(12)}",
        "attributes": {"tenant": f"tenant-{dice.randrange(9)}"},
        "order": order(dice, number),
        "serialization": "portable_json",
        **given,
    }


def stored(run):
    row = {**run, "attributes": json.dumps(run["attributes"])}
    row["inputs"] = json.dumps({"positionalArgs": [row.pop("order")]})
    return row

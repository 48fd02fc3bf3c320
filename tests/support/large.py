"""Quickly adds very large single items to a database of either dialect."""

import json

from dbos_tui.reads.action_log import log_path
from tests.support.reading import add_workflows

_NUMBERS = "WITH RECURSIVE numbers (n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM numbers WHERE n + 1 < ?)"


def add_steps(database, workflow_id, count, size):
    """Add a workflow with `count` steps, each of which returned a string of `size` bytes."""
    add_workflows(database, [{"workflow_uuid": workflow_id}])
    database.execute(
        f"{_NUMBERS} INSERT INTO operation_outputs"
        " (workflow_uuid, function_id, function_name, output, serialization)"
        " SELECT ?, n, 'fetch', ?, 'portable_json' FROM numbers",
        [count, workflow_id, json.dumps("x" * (size - 2))],
    )


def add_messages(database, workflow_id, count):
    """Add a workflow with `count` messages, which hold the numbers from 0 in order."""
    add_workflows(database, [{"workflow_uuid": workflow_id}])
    database.execute(
        f"{_NUMBERS} INSERT INTO notifications"
        " (message_uuid, destination_uuid, topic, message, created_at_epoch_ms, serialization)"
        " SELECT CAST(? AS text) || n, ?, 'news', CAST(n AS text), n, 'portable_json' FROM numbers",
        [count, f"{workflow_id}-", workflow_id],
    )


def add_retry_chains(database, name, chains, levels, now):
    """Add failed workflows with IDs `name-LEVEL-CHAIN`, each a fork of the one a level before."""
    for level in range(levels + 1):
        rows = (
            {
                "workflow_uuid": f"{name}-{level}-{chain}",
                "forked_from": f"{name}-{level - 1}-{chain}" if level else None,
                "was_forked_from": level < levels,
            }
            for chain in range(chains)
        )
        failed = {"status": "ERROR", "created_at": now - levels + level, "serialization": "portable_json"}
        add_workflows(database, [row | failed for row in rows])


def log_line(action, target, outcome):
    result = {"target": target, "outcome": outcome, "reason": None, "new_workflow_id": None}
    heading = {"version": 1, "id": f"{action:016x}", "time": "2026-01-31T14:02:11.250Z", "user": "ada"}
    about = {"database": "sqlite:////srv/shop.sqlite", "schema": None, "action": "workflow cancel"}
    return json.dumps({**heading, **about, "logged": {}, "results": [result]}) + "\n"


def write_log(actions):
    """Write an action log with this many actions, of which action N cancelled `order-N`."""
    log_path().parent.mkdir(parents=True, exist_ok=True)
    with log_path().open("w") as file:
        file.writelines(
            log_line(n, f"order-{n}", outcome) for n in range(actions) for outcome in ("planned", "done")
        )


def add_chain(database, name, length, status, now):
    """Add workflows `name-0` to `name-LAST`, each the only child of the one before.

    If they are ERROR, the last failed at a step, and each of the others on reading its child's result.
    """
    error = json.dumps({"name": "Fault", "message": "it broke"}) if status == "ERROR" else None
    database.execute(
        f"{_NUMBERS} INSERT INTO workflow_status (workflow_uuid, parent_workflow_id, name, status, error,"
        " serialization, created_at, updated_at, recovery_attempts)"
        f" SELECT '{name}-' || n, CASE WHEN n > 0 THEN '{name}-' || (n - 1) END, 'nested', ?, ?,"
        " 'portable_json', CAST(? AS bigint) + n, CAST(? AS bigint), 1 FROM numbers",
        [length, status, error, now - length, now],
    )
    steps = (
        f"{_NUMBERS} INSERT INTO operation_outputs (workflow_uuid, function_id, function_name,"
        " child_workflow_id, error, serialization)"
        f" SELECT '{name}-' || n, ?, ?, '{name}-' || (n + 1), ?, 'portable_json' FROM numbers"
    )
    database.execute(steps, [length - 1, 1, "nested", None])
    if error:
        database.execute(steps, [length - 1, 2, "DBOS.getResult", error])
        database.execute(
            "INSERT INTO operation_outputs (workflow_uuid, function_id, function_name, error, serialization)"
            " VALUES (?, 1, 'charge', ?, 'portable_json')",
            [f"{name}-{length - 1}", error],
        )

"""Which workflows a database still has, in whole or in part."""

import time

from tests.support.operator import contents

OWNERS = {"notifications": "destination_uuid"} | dict.fromkeys(
    (
        *("workflow_status", "workflow_input", "workflow_output", "operation_outputs"),
        *("workflow_events", "workflow_events_history", "streams"),
    ),
    "workflow_uuid",
)


def now():
    return time.time_ns() // 1_000_000


def ids(database):
    return set(database.column("SELECT workflow_uuid FROM workflow_status"))


def rows_by_workflow(database):
    """Every row under the ID that it belongs to, even if that has no row of its own."""
    found = {}
    for table, rows in contents(database).items():
        for row in rows if table in OWNERS else ():
            found.setdefault(row[OWNERS[table]], []).append((table, row))
    return found


def age(database, days=40):
    """Moves every workflow into the past."""
    columns = {"created_at", "updated_at", "completed_at", "started_at_epoch_ms"}
    columns &= database.rows("SELECT * FROM workflow_status LIMIT 1")[0].keys()
    shifts = ", ".join(f"{column} = {column} - {days * 86_400_000}" for column in columns)
    database.execute(f"UPDATE workflow_status SET {shifts}")
    return database


def change(database, workflow_id, **values):
    settings = ", ".join(f"{column} = ?" for column in values)
    where = "WHERE workflow_uuid = ?"
    assert database.execute(f"UPDATE workflow_status SET {settings} {where}", [*values.values(), workflow_id])


def add_steps(database, steps):
    """Each is a workflow's ID, a step's number and name, and the workflow that it names."""
    database.execute_many(
        "INSERT INTO operation_outputs (workflow_uuid, function_id, function_name, child_workflow_id,"
        " retention_timestamp) VALUES (?, ?, ?, ?, 1)",
        steps,
    )

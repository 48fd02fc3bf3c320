"""Changing schedules, and enqueueing their runs."""

from collections.abc import Mapping

from dbos_tui.db.connection import Connection
from dbos_tui.db.sql import Row, sql
from dbos_tui.db.writes.rows import insert_rows, update
from dbos_tui.model import status
from dbos_tui.model.workflow import INTERNAL_QUEUE


def set_schedule_status(db: Connection, schedule_id: str, new_status: str) -> None:
    where = sql("schedule_id = {id}", id=schedule_id)
    db.rows(update(db.schema, "workflow_schedules", {"status": new_status}, where))


def delete_schedule(db: Connection, schedule_id: str) -> None:
    db.query("DELETE FROM @workflow_schedules WHERE schedule_id = {id}", id=schedule_id)


def enqueue_runs(
    db: Connection,
    schedule: Row,
    inputs: Mapping[str, str],
    *,
    tag: str | None,
    owner: str | None,
    version: str | None,
) -> None:
    """Enqueue a schedule's runs, from their inputs by workflow ID. An ID that exists already is skipped."""
    shared = {
        "status": status.ENQUEUED,
        "name": schedule["workflow_name"],
        "class_name": schedule.get("workflow_class_name") or None,
        "queue_name": schedule.get("queue_name") or INTERNAL_QUEUE,
        "application_name": owner,
        "application_version": version,
        "serialization": tag,
        "recovery_attempts": 0,
        "priority": 0,
        **{c: schedule.get(c) for c in ("schedule_name", "queue_partition_key", "object_name", "object_id")},
    }
    rows = [{**shared, "workflow_uuid": run, "inputs": text} for run, text in inputs.items()]
    insert_rows(db, "workflow_status", rows, skip_existing=True)
    if db.schema.has("workflow_input"):  # as well as the column, which is all that older executors read
        separate = [{"workflow_uuid": run, "inputs": text} for run, text in inputs.items()]
        insert_rows(db, "workflow_input", separate, skip_existing=True)

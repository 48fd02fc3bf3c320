"""Enqueueing a new workflow, as the SDKs' clients do."""

from typing import NamedTuple

from dbos_tui.db.connection import Connection
from dbos_tui.db.writes.rows import insert_rows
from dbos_tui.model import status

START_TABLES = ("workflow_status", "workflow_input")


class NewWorkflow(NamedTuple):
    id: str
    name: str
    class_name: str | None
    config_name: str | None
    owner: str | None
    version: str | None
    queue: str
    partition_key: str | None
    input: str
    tag: str


def insert_workflow(db: Connection, new: NewWorkflow) -> None:
    inputs = {"workflow_uuid": new.id, "inputs": new.input}
    row = {
        **inputs,
        "status": status.ENQUEUED,
        "name": new.name,
        "class_name": new.class_name,
        "config_name": new.config_name,
        "application_name": new.owner,
        "application_version": new.version,
        "queue_name": new.queue,
        "queue_partition_key": new.partition_key,
        "serialization": new.tag,
        "recovery_attempts": 0,
        "priority": 0,
    }
    insert_rows(db, "workflow_status", [row])
    if db.schema.has("workflow_input"):  # as well as the column, which is all that older executors read
        insert_rows(db, "workflow_input", [inputs])

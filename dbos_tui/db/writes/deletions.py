"""Deleting workflows with all their rows."""

from collections.abc import Sequence

from dbos_tui.db.connection import Connection, in_batches
from dbos_tui.db.sql import sql, table
from dbos_tui.db.writes.locks import ROWS_PER_STATEMENT

# Messages, events and streams follow by their foreign keys, which newer schemas lack on these.
DELETED_FROM = ("workflow_status", "workflow_input", "workflow_output", "operation_outputs")


def delete_workflows(db: Connection, ids: Sequence[str]) -> None:
    db.run(
        [
            sql(
                "DELETE FROM {table} WHERE workflow_uuid {in_ids}",
                table=table(name),
                in_ids=db.dialect.in_ids(batch),
            )
            for batch in in_batches(ids, ROWS_PER_STATEMENT)
            for name in DELETED_FROM
            if db.schema.has(name)
        ]
    )


def delete_steps(db: Connection, steps: Sequence[tuple[str, int]]) -> None:
    """Delete steps, each given as a workflow ID and a step number."""
    one = "DELETE FROM @operation_outputs WHERE workflow_uuid = {id} AND function_id = {step}"
    db.run([sql(one, id=workflow_id, step=step) for workflow_id, step in steps])

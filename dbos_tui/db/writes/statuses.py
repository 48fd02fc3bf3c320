"""Cancelling, resuming and delaying workflows that the transaction has locked."""

import json
from collections.abc import Mapping, Sequence

from dbos_tui.db.connection import Connection, in_batches
from dbos_tui.db.sql import Sql, sql
from dbos_tui.db.writes.locks import ROWS_PER_STATEMENT
from dbos_tui.db.writes.rows import update
from dbos_tui.model import status
from dbos_tui.model.workflow import AWAITS_FIRST_RESULT, AWAITS_RESULT, INTERNAL_QUEUE

_RELEASED = dict.fromkeys(("owner_xid", "deduplication_id", "suspend_key", "started_at_epoch_ms"))


def set_columns(db: Connection, ids: Sequence[str], values: Mapping[str, object]) -> None:
    values = {"updated_at": db.now(), **values}
    for batch in in_batches(ids, ROWS_PER_STATEMENT):
        db.rows(update(db.schema, "workflow_status", values, sql("workflow_uuid IN {ids}", ids=batch)))


def cancel_workflows(db: Connection, ids: Sequence[str]) -> None:
    now = db.now()
    set_columns(db, ids, {**_RELEASED, "status": status.CANCELLED, "updated_at": now, "completed_at": now})
    if not db.schema.has("workflow_status", "result_waiter_ids"):
        return
    for batch in in_batches(ids, ROWS_PER_STATEMENT):
        awaited = db.query(
            "SELECT workflow_uuid, result_waiter_ids AS waiters FROM @workflow_status"
            " WHERE workflow_uuid IN {ids} AND result_waiter_ids IS NOT NULL",
            ids=batch,
        )
        db.run(
            [
                wake(
                    json.loads(row["waiters"]) if isinstance(row["waiters"], str) else row["waiters"],
                    (AWAITS_RESULT + row["workflow_uuid"], AWAITS_FIRST_RESULT),
                )
                for row in awaited
            ]
        )


def wake(ids: Sequence[str], keys: Sequence[str]) -> Sql:
    """Makes those due that are suspended on one of the keys.

    It touches the others too, as the SDK does: that waits for one that is just now suspending.
    """
    return sql(
        """UPDATE @workflow_status SET delay_until_epoch_ms =
             CASE WHEN status = {suspended} AND suspend_key IN {keys} THEN 0 ELSE delay_until_epoch_ms END
           WHERE workflow_uuid IN {ids}""",
        suspended=status.SUSPENDED,
        keys=keys,
        ids=ids,
    )


def enqueue_again(db: Connection, ids: Sequence[str], also: Mapping[str, object]) -> None:
    """On its own queue, with its attempts and its deadline forgotten."""
    values = {
        **_RELEASED,
        **dict.fromkeys(("workflow_deadline_epoch_ms", "completed_at", "archive_pending")),
        "status": status.ENQUEUED,
        "recovery_attempts": 0,
        "queue_name": sql("COALESCE(NULLIF(queue_name, ''), {internal})", internal=INTERNAL_QUEUE),
    }
    set_columns(db, ids, {**values, **also})

"""Cancelling, resuming and delaying workflows that the transaction has locked."""

import json
from collections.abc import Mapping, Sequence

from dbos_tui.db.connection import Connection
from dbos_tui.db.schema import Schema
from dbos_tui.db.sql import NULL, Sql, sql
from dbos_tui.db.writes.locks import ROWS_PER_STATEMENT
from dbos_tui.db.writes.rows import update
from dbos_tui.model import status
from dbos_tui.model.cancel_marks import CANCELLED_WHILE_RUNNING, SET_ASIDE_OWNER
from dbos_tui.model.workflow import AWAITS_FIRST_RESULT, AWAITS_RESULT, INTERNAL_QUEUE


def archive_mark(schema: Schema) -> Sql:
    """Return the `archive_pending` for an update of `workflow_status` that ends a workflow.

    An application that archives marks each workflow as it ends, and retention may delete an unmarked one
    unarchived. No table holds that setting, so the evidence is another marked row of the same
    application.
    """
    if not schema.has_index("idx_workflow_status_archive_pending"):
        return NULL
    return sql(
        """(SELECT TRUE FROM @workflow_status marked
            WHERE marked.application_name = workflow_status.application_name
              AND marked.archive_pending IS TRUE
            ORDER BY marked.completed_at DESC LIMIT 1)"""
    )


_RELEASED = dict.fromkeys(("owner_xid", "deduplication_id", "suspend_key", "started_at_epoch_ms"))


def set_columns(db: Connection, ids: Sequence[str], values: Mapping[str, object]) -> None:
    """Set columns of these workflows' rows, and their `updated_at` to now."""
    values = {"updated_at": db.now(), **values}

    def statement(batch: Sequence[str]) -> Sql:
        where = sql("workflow_uuid {in_ids}", in_ids=db.dialect.in_ids(batch))
        return update(db.schema, "workflow_status", values, where)

    db.run_for_ids(ids, statement, ROWS_PER_STATEMENT)


def cancel_workflows(db: Connection, ids: Sequence[str]) -> None:
    """Cancel workflows so that a step in flight is still recorded, and so is not repeated by a resume.

    The SDKs clear `owner_xid`, which makes a process discard that step. Here a running workflow keeps it.
    """
    now = db.now()
    is_running = sql("status = {pending}", pending=status.PENDING)
    owner = sql("CASE WHEN {is_running} THEN COALESCE(owner_xid, '') END", is_running=is_running)
    mark = sql("CASE WHEN {is_running} THEN {mark} END", is_running=is_running, mark=CANCELLED_WHILE_RUNNING)
    values = {
        "status": status.CANCELLED,
        "updated_at": now,
        "completed_at": now,
        "archive_pending": archive_mark(db.schema),
    }
    set_columns(db, ids, {**_RELEASED, **values, "owner_xid": owner, "suspend_key": mark})
    if not db.schema.has("workflow_status", "result_waiter_ids"):
        return
    awaited = db.query_ids(
        "SELECT workflow_uuid, result_waiter_ids AS waiters FROM @workflow_status"
        " WHERE workflow_uuid {in_ids} AND result_waiter_ids IS NOT NULL",
        ids,
    )
    db.run(
        [
            wake(
                db,
                json.loads(row["waiters"]) if isinstance(row["waiters"], str) else row["waiters"],
                (AWAITS_RESULT + row["workflow_uuid"], AWAITS_FIRST_RESULT),
            )
            for row in awaited
        ]
    )


def confirm_cancel(db: Connection, ids: Sequence[str], waiting: Sequence[str]) -> None:
    """Stamp cancelled workflows' end time again after the cancel has committed, so that no step starts
    later.

    Those in `waiting` have no step in flight. Their `owner_xid` gets a prefix, so that the process
    records nothing more unless `undo_cancel` restores it.
    """
    owner = sql(
        "CASE WHEN workflow_uuid {waiting} AND owner_xid NOT LIKE {marked} THEN {prefix} || owner_xid"
        " ELSE owner_xid END",
        waiting=db.dialect.in_ids(waiting),
        marked=f"{SET_ASIDE_OWNER}%",
        prefix=SET_ASIDE_OWNER,
    )
    set_columns(db, ids, {"completed_at": (now := db.now()), "updated_at": now, "owner_xid": owner})


def undo_cancel(db: Connection, ids: Sequence[str]) -> None:
    """Make cancelled workflows PENDING again under their sleeping process, which goes on when it wakes."""
    owner = sql("NULLIF(substr(owner_xid, {start}), '')", start=len(SET_ASIDE_OWNER) + 1)
    values = dict.fromkeys(("completed_at", "suspend_key", "archive_pending"))
    set_columns(db, ids, {**values, "status": status.PENDING, "owner_xid": owner})


def delete_outcomes(db: Connection, ids: Sequence[str]) -> None:
    """Delete the result or error that a process wrote over a cancel."""
    set_columns(db, ids, {"output": None, "error": None})
    if db.schema.has("workflow_output"):
        db.query_ids("DELETE FROM @workflow_output WHERE workflow_uuid {in_ids}", ids)


def wake(db: Connection, ids: Sequence[str], keys: Sequence[str]) -> Sql:
    """Return an UPDATE that makes these workflows due now, if they are suspended on one of the keys.

    It updates the others too, as the SDK does, and so waits for one that is just now suspending.
    """
    return sql(
        """UPDATE @workflow_status SET delay_until_epoch_ms =
             CASE WHEN status = {suspended} AND suspend_key IN {keys} THEN 0 ELSE delay_until_epoch_ms END
           WHERE workflow_uuid {in_ids}""",
        suspended=status.SUSPENDED,
        keys=keys,
        in_ids=db.dialect.in_ids(ids),
    )


def enqueue_again(db: Connection, ids: Sequence[str], also: Mapping[str, object]) -> None:
    """Put workflows back on their queues, with their attempts and deadlines cleared and `also` set."""
    values = {
        **_RELEASED,
        **dict.fromkeys(("workflow_deadline_epoch_ms", "completed_at", "archive_pending")),
        "status": status.ENQUEUED,
        "recovery_attempts": 0,
        "queue_name": sql("COALESCE(NULLIF(queue_name, ''), {internal})", internal=INTERNAL_QUEUE),
    }
    set_columns(db, ids, {**values, **also})

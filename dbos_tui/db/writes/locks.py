"""Locks workflows' rows while they are checked and changed."""

from collections.abc import Sequence

from dbos_tui.db.connection import Connection, in_batches
from dbos_tui.db.queries.workflows.by_id import read_workflows, workflows_by_id
from dbos_tui.db.sql import sql
from dbos_tui.model.errors import QueryFailed, SchemaChanged
from dbos_tui.model.workflow import Workflow

ROWS_PER_STATEMENT = 1_000


def lock_workflows(db: Connection, ids: Sequence[str]) -> tuple[dict[str, Workflow], set[str]]:
    """Lock these workflows. Return their current rows, and the IDs that another session kept locked."""
    if not db.dialect.is_postgres:  # the transaction holds the whole file
        return workflows_by_id(db, ids), set()
    db.query("SAVEPOINT locking")
    try:
        return _lock(db, ids, skip_locked=False), set()
    except SchemaChanged:
        raise
    except QueryFailed:
        db.query("ROLLBACK TO SAVEPOINT locking")
    locked = _lock(db, ids, skip_locked=True)
    return locked, set(workflows_by_id(db, [each for each in ids if each not in locked]))


def _lock(db: Connection, ids: Sequence[str], *, skip_locked: bool) -> dict[str, Workflow]:
    # In one order, so that two of us cannot deadlock. NO KEY lets the application add rows that refer to it.
    tail = sql(
        "ORDER BY {id} FOR NO KEY UPDATE {skip}",
        id=db.dialect.bytewise(sql("ws.workflow_uuid")),
        skip=sql("SKIP LOCKED" if skip_locked else ""),
    )
    batches = (
        sql("ws.workflow_uuid {in_ids}", in_ids=db.dialect.in_ids(b))
        for b in in_batches(sorted(ids), ROWS_PER_STATEMENT)
    )
    return {workflow.id: workflow for found in read_workflows(db, batches, tail) for workflow in found}

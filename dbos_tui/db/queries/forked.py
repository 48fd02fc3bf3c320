"""Which failed workflows have been taken care of by a fork."""

from collections.abc import Sequence

from dbos_tui.db.connection import Connection, in_batches
from dbos_tui.db.sql import sql
from dbos_tui.model.workflow import Workflow


def with_forks(db: Connection, workflows: Sequence[Workflow]) -> set[str]:
    """An original's mark only narrows the search: it stays when the fork is deleted, or is not imported."""
    if not db.schema.has("workflow_status", "forked_from"):
        return set()
    is_marked = db.schema.has("workflow_status", "was_forked_from")
    ids = [each.id for each in workflows if each.was_forked or not is_marked]
    # A fork that was cancelled repaired nothing, unless it was forked in turn.
    statement = """SELECT DISTINCT ws.forked_from FROM @workflow_status ws WHERE ws.forked_from IN {ids}
        AND (ws.status <> 'CANCELLED'
             OR (SELECT count(*) FROM @workflow_status f WHERE f.forked_from = ws.workflow_uuid) > 0)"""
    found = db.run([sql(statement, ids=batch) for batch in in_batches(ids)])
    return {row["forked_from"] for rows in found for row in rows}

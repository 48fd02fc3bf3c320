"""Forks of forks, and originals of originals, to any depth."""

from collections.abc import Iterable, Sequence

from dbos_tui.db.connection import Connection
from dbos_tui.db.queries.workflows.by_id import workflow_columns, workflow_from_row
from dbos_tui.db.queries.workflows.relatives import all_rows_for_ids, forks_of, records_forks
from dbos_tui.db.sql import name
from dbos_tui.model.workflow import Workflow


def forks_below(db: Connection, ids: Sequence[str]) -> dict[str, list[Workflow]]:
    """Return these workflows' forks at any depth, grouped by the ID that each was forked from."""
    found: dict[str, list[Workflow]] = {}
    if records_forks(db):
        below = _chains(db, ids, found_by="forked_from", leads_to="workflow_uuid")
        for fork in sorted(below.values(), key=lambda each: each.position):
            found.setdefault(fork.forked_from or "", []).append(fork)
        return found
    while level := forks_of(db, ids):
        found |= level
        ids = [fork.id for forks in level.values() for fork in forks]
    return found


def originals_above(db: Connection, workflows: Iterable[Workflow]) -> dict[str, Workflow]:
    """Return by ID the workflows that these were forked from, at any depth."""
    ids = list({each.forked_from for each in workflows if each.forked_from})
    return _chains(db, ids, found_by="workflow_uuid", leads_to="forked_from")


def _chains(db: Connection, ids: Sequence[str], *, found_by: str, leads_to: str) -> dict[str, Workflow]:
    """Return by ID the workflows reached by following fork links from these IDs, in one recursive query.

    Each link is looked up by itself, whatever the planner expects.
    """
    follow = (
        "SELECT link.* FROM chain, LATERAL"
        " (SELECT {columns} FROM @workflow_status ws WHERE ws.{by} = chain.{to} OFFSET 0) link"
        if db.dialect.is_postgres
        else "SELECT {columns} FROM chain CROSS JOIN @workflow_status ws WHERE ws.{by} = chain.{to}"
    )

    rows = all_rows_for_ids(
        db,
        ids,
        "WITH RECURSIVE chain AS (SELECT {columns} FROM @workflow_status ws WHERE ws.{by} {in_ids}"
        f" UNION {follow}) SELECT * FROM chain",
        columns=workflow_columns(db.schema),
        by=name(found_by),
        to=name(leads_to),
    )
    return {row["workflow_uuid"]: workflow_from_row(row) for row in rows}

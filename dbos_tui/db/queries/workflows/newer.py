"""Counts the workflows that arrived after a place in the listing."""

from dbos_tui.db.connection import Connection
from dbos_tui.db.queries.workflows.filter_conditions import is_true_failure
from dbos_tui.db.queries.workflows.slices import comes_after
from dbos_tui.db.sql import Sql, sql, statuses
from dbos_tui.model import status
from dbos_tui.model.workflow import NewerCount, Position

MOST_ROWS = 1_000


def count_newer(db: Connection, where: Sql, after: Position) -> NewerCount:
    """Count the workflows after a position that meet a condition, among the newest `MOST_ROWS`."""
    (row,) = db.query(
        """SELECT count(*) AS seen, count(CASE WHEN wanted THEN 1 END) AS total,
                  count(CASE WHEN wanted AND failed THEN 1 END) AS failed
           FROM (SELECT {where} AS wanted, ws.status IN {failed} AND {is_true} AS failed
                 FROM @workflow_status ws WHERE {newer} ORDER BY ws.created_at DESC LIMIT {most}) s""",
        where=where,
        failed=statuses(*status.FAILED),
        is_true=is_true_failure(db),
        newer=comes_after(sql("ws.created_at"), db.dialect.bytewise(sql("ws.workflow_uuid")), after, False),
        most=MOST_ROWS,
    )
    return NewerCount(row["total"], row["failed"], row["seen"] == MOST_ROWS)

"""How many workflows of each name have just ended, and how many of them failed."""

from typing import NamedTuple

from dbos_tui.db.connection import Connection
from dbos_tui.db.queries.scope import in_scope
from dbos_tui.db.sql import sql, statuses
from dbos_tui.model import status
from dbos_tui.model.scope import Scope

ENDED_ROWS = 5_000


class Ended(NamedTuple):
    app: str | None
    name: str
    total: int
    failed: int


def read_endings(db: Connection, scope: Scope, since: int) -> tuple[list[Ended], int]:
    """And since when they are counted, which is later on a busy database.

    Where nothing indexes the ends, only those of the newest workflows are seen.
    """
    indexed, now = db.schema.has_index("idx_workflow_status_completed_at"), db.now()
    order = sql("ws.completed_at" if indexed else "ws.created_at")
    rows = db.query(
        """SELECT app, name, count(*) AS seen, min(place) AS earliest,
                  count(*) FILTER (WHERE counts AND status IN {finished}) AS total,
                  count(*) FILTER (WHERE counts AND status IN {failed}) AS failed
           FROM (SELECT {ws.application_name} AS app, COALESCE(ws.name, '') AS name, ws.status,
                        {order} AS place, ({scoped} AND {ended} > {since}) AS counts
                 FROM @workflow_status ws WHERE {order} > {earliest} AND {order} <= {now}
                 ORDER BY {order} DESC LIMIT {most}) s
           GROUP BY app, name""",
        finished=statuses(*status.FINISHED),
        failed=statuses(*status.FAILED),
        order=order,
        scoped=in_scope(db.schema, scope),
        ended=order if indexed else sql("ws.updated_at"),
        since=since,
        earliest=since if indexed else 0,
        now=now,
        most=ENDED_ROWS,
    )
    if sum(row["seen"] for row in rows) >= ENDED_ROWS:
        since = max(since, min(int(row["earliest"]) for row in rows))
    return [
        Ended(row["app"], row["name"], row["total"], row["failed"]) for row in rows if row["total"]
    ], since

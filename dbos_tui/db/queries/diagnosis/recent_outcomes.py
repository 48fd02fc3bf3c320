"""Counts the workflows of each name that ended lately, and how many of them failed."""

from typing import NamedTuple

from dbos_tui.db.connection import Connection
from dbos_tui.db.queries.end_times import end_times
from dbos_tui.db.queries.framework_rows import counted_status
from dbos_tui.db.queries.scope import in_scope
from dbos_tui.db.sql import Sql, sql, statuses
from dbos_tui.model import status, timeouts
from dbos_tui.model.scope import Scope

ENDED_ROWS = 5_000


class OutcomeCount(NamedTuple):
    """How many workflows of one application and name ended, and how many of those failed."""

    app: str | None
    name: str
    total: int
    failed: int  # those that timed out too


def timed_out(db: Connection, ended: Sql) -> Sql:
    """Return a SQL test that workflow `ws` timed out: it is CANCELLED, and `ended` is close to its
    deadline.
    """
    return sql(
        "(ws.status = 'CANCELLED' AND {ended} - {earliest} > {deadline} AND {ended} - {latest} < {deadline})",
        ended=ended,
        deadline=db.schema.column("workflow_status", "ws", "workflow_deadline_epoch_ms", sql("0")),
        earliest=timeouts.EARLIEST,
        latest=timeouts.LATEST,
    )


def read_outcome_counts(db: Connection, scope: Scope, since: int) -> tuple[list[OutcomeCount], int]:
    """Return the counts of ended workflows by name, and the time from which they are counted.

    That time is later than `since` on a busy database. Without the completed_at index, only the newest
    workflows are counted.
    """
    ends, now = end_times(db.schema), db.now()
    rows = db.query(
        """SELECT app, name, count(*) AS seen, min(place) AS earliest,
                  count(*) FILTER (WHERE counts AND status IN {finished}) AS total,
                  count(*) FILTER (WHERE counts AND (status IN {failed} OR timed_out)) AS failed
           FROM (SELECT {ws.application_name} AS app, COALESCE(ws.name, '') AS name, {status} AS status,
                        {order} AS place, ({scoped} AND {ended} > {since}) AS counts,
                        {timed_out} AS timed_out
                 FROM @workflow_status ws WHERE {order} > {earliest} AND {order} <= {now}
                 ORDER BY {order} DESC LIMIT {most}) s
           GROUP BY app, name""",
        finished=statuses(*status.FINISHED),
        failed=statuses(*status.FAILED),
        status=counted_status(db.schema),
        order=ends.order,
        scoped=in_scope(db.schema, scope),
        ended=ends.ended,
        timed_out=timed_out(db, ends.ended),
        since=since,
        earliest=ends.search_from(since),
        now=now,
        most=ENDED_ROWS,
    )
    if sum(row["seen"] for row in rows) >= ENDED_ROWS:
        since = max(since, min(int(row["earliest"]) for row in rows))
    return [
        OutcomeCount(row["app"], row["name"], row["total"], row["failed"]) for row in rows if row["total"]
    ], since

"""Counts the workflows that were started from outside: not by a schedule, a parent or a fork."""

from collections import defaultdict
from collections.abc import Sequence

from dbos_tui.db.connection import Connection
from dbos_tui.db.queries.newest import select_newest
from dbos_tui.db.queries.scope import in_scope
from dbos_tui.db.sql import Row, Sql, sql
from dbos_tui.model.arrivals import ArrivalMinute, Arrivals
from dbos_tui.model.scope import Scope
from dbos_tui.model.times import MINUTE


def read_arrivals(
    db: Connection, scope: Scope, periods: Sequence[tuple[int, int]], rows: int
) -> list[Arrivals]:
    """Return each period's arrivals by minute, from at most its newest `rows` workflows, in one round
    trip.
    """
    found = db.run([_select_minutes(db, scope, since, until, rows) for since, until in periods])
    return [_arrivals(minutes, *period, rows) for minutes, period in zip(found, periods, strict=True)]


def _select_minutes(db: Connection, scope: Scope, since: int, until: int, rows: int) -> Sql:
    columns = db.schema.sql(
        """{ws.application_name} AS app, COALESCE(ws.name, '') AS name,
           ({scoped} AND COALESCE({ws.parent_workflow_id}, '') = '' AND COALESCE({ws.forked_from}, '') = ''
            AND substr(ws.workflow_uuid, 1, 6) <> 'sched-') AS counts""",
        scoped=in_scope(db.schema, scope),
    )
    return sql(
        """SELECT app, name, counts, min(place) AS first, max(place) AS last, count(*) AS total
           FROM ({newest}) s GROUP BY app, name, counts, CAST(place AS bigint) / {minute} ORDER BY 4""",
        newest=select_newest(db, columns, sql("ws.created_at"), rows, after=since, before=until),
        minute=MINUTE,
    )


def _arrivals(minutes: Sequence[Row], since: int, until: int, rows: int) -> Arrivals:
    is_cut_short = sum(row["total"] for row in minutes) >= rows
    since = int(minutes[0]["first"]) if is_cut_short else since
    by_kind = defaultdict(list)
    for row in minutes:
        # Of the oldest millisecond only some rows were read, and which depends on how they were read.
        if row["counts"] and row["last"] > since:
            by_kind[row["app"], row["name"]].append(
                ArrivalMinute(int(row["first"]), int(row["last"]), row["total"])
            )
    return Arrivals(since, until, dict(by_kind), is_cut_short)

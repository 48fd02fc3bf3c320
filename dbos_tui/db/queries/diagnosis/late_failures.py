"""Finds workflows that failed lately but were created long ago, which a listing reaches last."""

from dbos_tui.db.connection import Connection
from dbos_tui.db.queries.end_times import end_times
from dbos_tui.db.queries.newest import select_newest
from dbos_tui.db.queries.scope import in_scope
from dbos_tui.db.queries.workflows.listing import status_is
from dbos_tui.db.sql import Sql, all_of, sql, statuses
from dbos_tui.model import status
from dbos_tui.model.scope import Scope

ENDED_ROWS = 50_000
OUT_OF_ATTEMPTS_ROWS = 200
MOST_LATE = 200


def read_late_failures(
    db: Connection, scope: Scope, created_by: int, stale: int, since: int
) -> tuple[list[str], int | None]:
    """Return the IDs of workflows created by `created_by` that failed after `since`, and the time
    searched to.

    Each either failed after `created_by` or was created before `stale`. The time returned is `since`, or
    later if a row limit was met. It is None if the limit was met on a schema without the completed_at
    index.
    """
    ends = end_times(db.schema)
    old = sql("ws.created_at <= {time}", time=created_by)

    def columns(ended: Sql) -> Sql:
        failed = sql("ws.status IN {failed}", failed=statuses(*status.FAILED))
        late = sql("({ended} >= {by} OR ws.created_at < {stale})", ended=ended, by=created_by, stale=stale)
        return sql(
            "CASE WHEN {late} THEN ws.workflow_uuid END AS id, {ended} AS ended",
            late=all_of([failed, old, late, in_scope(db.schema, scope)]),
            ended=ended,
        )

    def select(seen: Sql, rows: int) -> Sql:
        """Select the late failures among `seen`, after one row with the time reached if `seen` was cut
        short.
        """
        return sql(
            """WITH seen AS MATERIALIZED ({seen})
               SELECT NULL AS id, CASE WHEN count(*) = {rows} THEN min(ended) END AS ended FROM seen
               UNION ALL SELECT * FROM (SELECT id, ended FROM seen WHERE id IS NOT NULL AND ended >= {since}
                                        ORDER BY ended DESC LIMIT {most}) s""",
            seen=seen,
            rows=rows,
            since=since,
            most=MOST_LATE + 1,
        )

    recent = select_newest(db, columns(ends.ended), ends.order, ENDED_ROWS, after=ends.search_from(since - 1))
    # Go and Java record no end for a workflow that ran out of recovery attempts.
    out_of_attempts = sql(
        "SELECT {columns} FROM @workflow_status ws WHERE {where} ORDER BY ws.created_at DESC LIMIT {rows}",
        columns=columns(sql("ws.updated_at")),
        where=all_of([status_is(status.OUT_OF_ATTEMPTS), old]),
        rows=OUT_OF_ATTEMPTS_ROWS,
    )
    failed, given_up = db.run([select(recent, ENDED_ROWS), select(out_of_attempts, OUT_OF_ATTEMPTS_ROWS)])
    ended_at = {row["id"]: int(row["ended"]) for row in (*failed, *given_up) if row["id"] is not None}
    ids = sorted(ended_at, key=ended_at.__getitem__, reverse=True)
    cut_at = next(row["ended"] for row in failed if row["id"] is None)
    if cut_at is not None and not ends.is_indexed:
        return ids[:MOST_LATE], None
    return ids[:MOST_LATE], max(since, int(cut_at or 0), *(ended_at[each] for each in ids[MOST_LATE:]))

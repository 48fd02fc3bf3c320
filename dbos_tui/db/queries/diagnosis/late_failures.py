"""Workflows that failed lately but were created long before, which a listing by creation reaches last."""

from dbos_tui.db.connection import Connection
from dbos_tui.db.queries.newest import select_newest
from dbos_tui.db.queries.scope import in_scope
from dbos_tui.db.queries.workflows.listing import status_is
from dbos_tui.db.sql import Sql, all_of, sql, statuses
from dbos_tui.model import status
from dbos_tui.model.scope import Scope

ENDED_ROWS = 50_000
FAILED_ROWS = 5_000
GIVEN_UP_ROWS = 200
MOST_LATE = 200


def read_late_failures(
    db: Connection, scope: Scope, created_by: int, stale: int, since: int
) -> tuple[list[str], int | None]:
    """Those created by one time that failed after it, or were `stale` and failed all the same.

    With them comes `since`, or a later time if the search did not reach that; None where nothing
    indexes the end of a workflow, and there were too many failures to look through.
    """
    indexed = db.schema.has_index("idx_workflow_status_completed_at")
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
        """The late ones among some rows, after a row that tells how far those reach."""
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

    def by_status(name: str, rows: int) -> Sql:
        seen = sql(
            "SELECT {columns} FROM @workflow_status ws WHERE {where}"
            " ORDER BY ws.created_at DESC LIMIT {rows}",
            columns=columns(sql("ws.updated_at")),
            where=all_of([status_is(name), old]),
            rows=rows,
        )
        return select(seen, rows)

    end, most = sql("ws.completed_at"), ENDED_ROWS
    failed, given_up = db.run(
        [
            select(select_newest(db, columns(end), end, most, after=since - 1), most)
            if indexed
            else by_status(status.ERROR, FAILED_ROWS),
            by_status(status.OUT_OF_ATTEMPTS, GIVEN_UP_ROWS),  # Go and Java record no end for these
        ]
    )
    ends = {row["id"]: int(row["ended"]) for row in (*failed, *given_up) if row["id"] is not None}
    ids = sorted(ends, key=ends.__getitem__, reverse=True)
    cut_at = next(row["ended"] for row in failed if row["id"] is None)
    if cut_at is not None and not indexed:
        return ids[:MOST_LATE], None
    return ids[:MOST_LATE], max(since, int(cut_at or 0), *(ends[each] for each in ids[MOST_LATE:]))

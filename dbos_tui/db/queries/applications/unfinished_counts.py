"""Unfinished work, counted by application, version and executor."""

from dbos_tui.db.connection import Connection
from dbos_tui.db.queries.counting import IN_FLIGHT_CAP
from dbos_tui.db.queries.scope import in_scope
from dbos_tui.db.queries.workflows.by_id import workflow_columns
from dbos_tui.db.queries.workflows.listing import status_is
from dbos_tui.db.sql import Row, Sql, join, sql
from dbos_tui.model import status
from dbos_tui.model.executors import UnfinishedCount
from dbos_tui.model.scope import Scope
from dbos_tui.model.workflow import Workflow

ENQUEUED_ROWS = 1_000


def select_unfinished_counts(db: Connection, scope: Scope) -> Sql:
    """Select counts of unfinished workflows by application, version, executor and status.

    At most `IN_FLIGHT_CAP` of each status are counted.
    """
    selects = (
        db.schema.sql(
            """SELECT app, version, executor, status, count(*) AS total, max(started) AS last_started,
                      min(updated_at) AS oldest
               FROM (SELECT {ws.application_name} AS app, ws.application_version AS version,
                            ws.status, ws.updated_at,
                            CASE WHEN ws.status = 'PENDING' THEN NULLIF(ws.executor_id, '') END AS executor,
                            CASE WHEN ws.status = 'PENDING' AND ws.updated_at <= {now} THEN ws.updated_at
                            END AS started
                     FROM @workflow_status ws WHERE {status} AND {scoped} LIMIT {most}) s
               GROUP BY app, version, executor, status""",
            now=db.now(),
            status=status_is(name),
            scoped=in_scope(db.schema, scope),
            most=IN_FLIGHT_CAP,
        )
        for name in db.schema.active_statuses
    )
    return join(" UNION ALL ", selects)


def select_oldest_enqueued_on_version(db: Connection, workflow: Workflow) -> Sql:
    """Select the ENQUEUED workflow that has waited longest on this one's version.

    No index has the version, so only `ENQUEUED_ROWS` rows are searched.
    """
    return sql(
        """SELECT * FROM (SELECT {columns} FROM @workflow_status ws
                          WHERE {status} AND {scoped} LIMIT {most}) s
           WHERE application_version = {version} ORDER BY updated_at LIMIT 1""",
        columns=workflow_columns(db.schema),
        status=status_is(status.ENQUEUED),
        scoped=in_scope(db.schema, Scope.of_owner(workflow.app)),
        most=ENQUEUED_ROWS,
        version=workflow.version,
    )


def unfinished_counts_from_rows(rows: list[Row]) -> tuple[list[UnfinishedCount], bool]:
    """Return the counts of unfinished workflows, and whether any status reached the cap."""
    held = [UnfinishedCount(**row) for row in rows]
    totals = (sum(each.total for each in held if each.status == name) for name in status.ACTIVE)
    return held, max(totals) >= IN_FLIGHT_CAP

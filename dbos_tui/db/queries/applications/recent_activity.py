"""Finds which executors were active lately. No table has a heartbeat, so the newest work is read."""

from functools import partial

from dbos_tui.db.connection import Connection
from dbos_tui.db.queries.end_times import end_times
from dbos_tui.db.queries.workflows.listing import status_is
from dbos_tui.db.sql import Row, Sql, join, sql, statuses
from dbos_tui.model import status
from dbos_tui.model.diagnosis_facts import ExecutorActivity, RecentActivity
from dbos_tui.model.resources import Version
from dbos_tui.model.thresholds import CLOCK_SKEW

ENDED_ROWS = 3_000
STARTED_ROWS = 500
STEP_ROWS = 100
GUESS_ROWS = 1_000

# A client can enqueue and cancel, but only an executor gives a workflow one of these.
_BY_AN_EXECUTOR = statuses(status.PENDING, status.SUCCESS, status.ERROR)


def select_recent_activity(db: Connection, since: int) -> Sql:
    """Select the last activity of each application, version, executor and queue. Future times are ignored."""
    until = db.now() + CLOCK_SKEW
    who = db.schema.sql(
        """{ws.application_name} AS app, ws.application_version AS version,
           NULLIF(ws.executor_id, '') AS executor, ws.queue_name AS queue, ws.status"""
    )

    def newest(order: Sql, most: int, time: Sql, where: Sql) -> Sql:
        return sql(
            "SELECT {who}, {time} AS at, {order} AS place FROM @workflow_status ws"
            " WHERE {where} ORDER BY {order} DESC LIMIT {most}",
            who=who,
            time=time,
            order=order,
            where=where,
            most=most,
        )

    def from_time(order: Sql, earliest: int) -> Sql:
        return sql("{order} BETWEEN {earliest} AND {until}", order=order, earliest=earliest, until=until)

    ends, created, pending = end_times(db.schema), sql("ws.created_at"), status_is(status.PENDING)
    sources = [
        newest(ends.order, ENDED_ROWS, ends.ended, from_time(ends.order, ends.search_from(since))),
        newest(created, STEP_ROWS, sql("ws.updated_at"), pending),
    ]
    if db.schema.has_index("idx_workflow_status_started_at"):
        started = sql("ws.started_at_epoch_ms")
        sources.append(newest(started, STARTED_ROWS, started, from_time(started, since)))
    if db.schema.has("operation_outputs", "completed_at_epoch_ms"):
        if db.schema.has_index("idx_operation_outputs_completed_at"):
            sources.append(_select_newest_steps(who, since, until))
        else:
            last_step = sql(
                """(SELECT oo.started_at_epoch_ms FROM @operation_outputs oo
                    WHERE oo.workflow_uuid = ws.workflow_uuid ORDER BY oo.function_id DESC LIMIT 1)"""
            )
            sources.append(newest(created, STEP_ROWS, last_step, pending))
    select = """SELECT {number} AS source, app, version, executor, queue, count(*) AS total,
                       max(CASE WHEN status IN {worked} AND at <= {until} THEN at END) AS at,
                       min(place) AS earliest
                FROM ({rows}) s GROUP BY app, version, executor, queue"""
    summary = partial(sql, select, until=until, worked=_BY_AN_EXECUTOR)
    return join(" UNION ALL ", (summary(number=number, rows=rows) for number, rows in enumerate(sources)))


def _select_newest_steps(who: Sql, since: int, until: int) -> Sql:
    """Select the workflows with the newest steps. Sleeps are left out, as their end is only planned."""
    return sql(
        """SELECT {who}, steps.at, steps.at AS place
           FROM (SELECT workflow_uuid, max(at) AS at
                 FROM (SELECT oo.workflow_uuid, oo.completed_at_epoch_ms AS at FROM @operation_outputs oo
                       WHERE oo.completed_at_epoch_ms >= {since} AND oo.completed_at_epoch_ms < {until}
                         AND oo.function_name <> 'DBOS.sleep'
                       ORDER BY oo.completed_at_epoch_ms DESC LIMIT {most}) newest
                 GROUP BY workflow_uuid) steps
           JOIN @workflow_status ws ON ws.workflow_uuid = steps.workflow_uuid""",
        who=who,
        since=since,
        until=until,
        most=STEP_ROWS,
    )


def recent_activity_from_rows(rows: list[Row], since: int) -> RecentActivity:
    """Return the activity since a time, or since a later one if the row limit cut the search short."""
    signs = {
        ExecutorActivity(row["app"], row["version"], row["executor"], row["queue"], int(row["at"]))
        for row in rows
        if row["at"] is not None and row["at"] >= since
    }
    ended = [row for row in rows if row["source"] == 0]
    if sum(row["total"] for row in ended) >= ENDED_ROWS:
        since = max(since, min(int(row["earliest"]) for row in ended))
    return RecentActivity(tuple(signs), since)


def select_inferred_latest_version(db: Connection) -> Sql | None:
    """Select the version that appeared last in recent workflows, or return None if versions are
    registered.
    """
    if db.schema.has("application_versions"):
        return None
    return sql(
        """SELECT version, min(created_at) AS first_seen
           FROM (SELECT ws.application_version AS version, ws.created_at, ws.status FROM @workflow_status ws
                 ORDER BY ws.created_at DESC LIMIT {most}) s
           WHERE version <> '' AND status <> 'CANCELLED' GROUP BY version
           ORDER BY 2 DESC, max(created_at) DESC LIMIT 1""",
        most=GUESS_ROWS,
    )


def inferred_version_from_row(row: Row) -> Version:
    return Version(row["version"], None, int(row["first_seen"]), int(row["first_seen"]))

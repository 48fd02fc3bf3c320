"""Reads just enough of the active schedules and their last runs to tell whether they fire."""

from collections.abc import Mapping, Sequence
from datetime import date, timedelta

from dbos_tui.db.connection import Connection
from dbos_tui.db.queries.end_times import end_times
from dbos_tui.db.queries.schedules.listing import MOST_SCHEDULES, runs_by_id
from dbos_tui.db.queries.scope import in_scope
from dbos_tui.db.queries.workflows.by_id import read_workflows
from dbos_tui.db.sql import Sql, sql
from dbos_tui.model.scope import Scope
from dbos_tui.model.workflow import Workflow

ACTIVE_SCHEDULES = 1_000
CONTEXT_CHARS = 400
SCHEDULED_NAMES = 300
LAST_TICKS = 12
LAST_TRIGGERS = 5
ROWS_IN_A_GAP = 200


def select_active_schedules(db: Connection, scope: Scope) -> Sql | None:
    """Select up to `ACTIVE_SCHEDULES` plus one active schedules. The start of a context tells its SDK."""
    if not db.schema.has("workflow_schedules"):
        return None
    return db.schema.sql(
        """SELECT s.schedule_name, s.workflow_name, s.schedule,
                  CAST(substr(s.context, 1, {chars}) AS text) AS context, {s.application_name} AS app,
                  {s.cron_timezone} AS zone, {s.last_fired_at} AS last_fired_at
           FROM @workflow_schedules s WHERE s.status = 'ACTIVE' AND {scoped} LIMIT {most}""",
        chars=CONTEXT_CHARS,
        scoped=in_scope(db.schema, scope, "workflow_schedules", "s"),
        most=ACTIVE_SCHEDULES + 1,
    )


def read_active_names(db: Connection, names: Sequence[str]) -> frozenset[str]:
    """Return those of these names that belong to an active schedule."""
    if not db.schema.has("workflow_schedules"):
        return frozenset()
    select = (
        "SELECT schedule_name FROM @workflow_schedules WHERE status = 'ACTIVE' AND schedule_name {in_ids}"
    )
    return frozenset(row["schedule_name"] for row in db.query_ids(select, names))


def read_run_ids(db: Connection, wanted: Mapping[str, int]) -> dict[str, list[str]]:
    """Return the IDs of each schedule's last ticks, as many as `wanted` says, and last few triggered runs."""
    statements = [
        sql(
            "SELECT ws.workflow_uuid FROM @workflow_status ws WHERE {runs}"
            " ORDER BY ws.workflow_uuid DESC LIMIT {most}",
            runs=runs_by_id(db, name, triggered=triggered),
            most=min(most, LAST_TRIGGERS) if triggered else most,
        )
        for name, most in wanted.items()
        for triggered in (False, True)
    ]
    found = [[row["workflow_uuid"] for row in rows] for rows in db.run(statements)]
    return {
        name: ticks + triggers for name, ticks, triggers in zip(wanted, found[::2], found[1::2], strict=True)
    }


def select_work_between(db: Connection, owner: str | None, start: int, end: int) -> Sql:
    """Select one row if this application finished a workflow in the period, which shows that it was
    running.

    Only the first `ROWS_IN_A_GAP` workflows to end in the period are searched.
    """
    ends = end_times(db.schema)
    return sql(
        """SELECT 1 AS found FROM (
             SELECT ws.status, {ended} AS ended, {scoped} AS scoped FROM @workflow_status ws
             WHERE {order} > {start} AND {order} < {end} ORDER BY {order} LIMIT {most}) s
           WHERE scoped AND ended < {end} AND status IN ('SUCCESS', 'ERROR') LIMIT 1""",
        order=ends.order,
        ended=ends.ended,
        scoped=in_scope(db.schema, Scope.of_owner(owner)),
        start=start,
        end=end,
        most=ROWS_IN_A_GAP,
    )


def read_last_runs(db: Connection, names: Sequence[str]) -> dict[str, Workflow]:
    """Return each schedule's newest run, whether it was a tick or was triggered."""
    kinds = (runs_by_id(db, name, triggered=triggered) for name in names for triggered in (False, True))
    found = read_workflows(db, kinds, sql("ORDER BY ws.workflow_uuid DESC LIMIT 1"))
    runs = zip(names, found[::2], found[1::2], strict=True)
    return {
        name: max(ticks + triggers, key=lambda run: run.created_at)
        for name, ticks, triggers in runs
        if ticks or triggers
    }


def read_scheduled_ids(db: Connection) -> tuple[list[str], set[str]]:
    """Return one run's ID for each schedule name found in workflow IDs, and the stored schedules' names.

    The query skips along the primary key from one name to the next.
    """
    year = sql("strpos(id, '-20')" if db.dialect.is_postgres else "instr(id, '-20')")
    found = db.batch(
        ids=sql(
            """WITH RECURSIVE hops (id) AS (
                 SELECT (SELECT min(workflow_uuid) FROM @workflow_status WHERE workflow_uuid > 'sched-')
                 UNION ALL
                 SELECT (SELECT min(workflow_uuid) FROM @workflow_status WHERE workflow_uuid >
                           CASE WHEN id LIKE 'sched-%' AND {year} > 0 THEN substr(id, 1, {year}) || '3000'
                                WHEN id < substr(id, 1, 8) || 'zzz' THEN substr(id, 1, 8) || 'zzz'
                                ELSE id END)
                 FROM hops WHERE id < 'schee')
               SELECT id FROM hops WHERE id < 'schee' LIMIT {most}""",
            year=year,
            most=SCHEDULED_NAMES,
        ),
        stored=sql("SELECT schedule_name FROM @workflow_schedules LIMIT {most}", most=MOST_SCHEDULES)
        if db.schema.has("workflow_schedules")
        else None,
    )
    return [row["id"] for row in found["ids"]], {row["schedule_name"] for row in found["stored"]}


def read_last_ticks(db: Connection, names: Sequence[str]) -> dict[str, list[Workflow]]:
    """Return each schedule's last `LAST_TICKS` ticks, newest first."""
    newest = sql("ORDER BY ws.workflow_uuid DESC LIMIT {most}", most=LAST_TICKS)
    found = read_workflows(db, (runs_by_id(db, name, triggered=False) for name in names), newest)
    return dict(zip(names, found, strict=True))


def read_ticks_from(db: Connection, name: str, tick_id: str, earlier: Sequence[int]) -> list[list[Workflow]]:
    """For each offset in `earlier`, return the schedule's first two runs due from that long before
    `tick_id`.

    The offsets are whole days, in milliseconds.
    """
    prefix = f"sched-{name}-"
    day, _, time = tick_id.removeprefix(prefix).partition("T")
    try:
        starts = [f"{prefix}{date.fromisoformat(day) - timedelta(milliseconds=ms)}T{time}" for ms in earlier]
    except (ValueError, OverflowError):
        return []
    ticks, order = runs_by_id(db, name, triggered=False), sql("ORDER BY ws.workflow_uuid LIMIT 2")
    ranges = (sql("ws.workflow_uuid >= {start} AND {ticks}", start=start, ticks=ticks) for start in starts)
    return read_workflows(db, ranges, order)

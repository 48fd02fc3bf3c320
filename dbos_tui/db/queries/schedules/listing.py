"""Schedules and their last runs."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import chain

from dbos_tui.db.connection import Connection
from dbos_tui.db.queries.payloads import cell_columns, stored_from_row
from dbos_tui.db.queries.scope import in_scope
from dbos_tui.db.queries.workflows.by_id import workflow_columns, workflow_from_row
from dbos_tui.db.queries.workflows.filter_conditions import has_no_parent
from dbos_tui.db.sql import Row, Sql, join, name, sql
from dbos_tui.model.resources import Schedule
from dbos_tui.model.scope import Scope
from dbos_tui.model.stored import Cell, Slot
from dbos_tui.model.workflow import Workflow

MOST_SCHEDULES = 10_000
LAST_RUNS = 8
RUNS_IN_ALL = 8_000
SCHEDULES_AT_ONCE = 500
CONTEXT_BYTES = 64_000
# What stands between the name and the time in a run's ID.
_TICK, _TRIGGERED = "-", "-trigger-"


def _select_schedules(db: Connection, where: Sql) -> Sql:
    db.schema.require("workflow_schedules")
    columns = (name(column) for column in db.schema.tables["workflow_schedules"] if column != "context")
    return sql(
        """SELECT {columns}, {context} FROM @workflow_schedules s
           WHERE {where} ORDER BY s.schedule_name LIMIT {most}""",
        columns=join(", ", columns),
        context=cell_columns(db, "workflow_schedules", "s", "context", CONTEXT_BYTES),
        where=where,
        most=MOST_SCHEDULES,
    )


def _schedule_from_row(row: Row, runs: tuple[Workflow, ...]) -> Schedule:
    cell = Cell("workflow_schedules", "context", (("schedule_id", row["schedule_id"]),))
    return Schedule(
        name=row["schedule_name"],
        id=row["schedule_id"],
        workflow_name=row["workflow_name"],
        cron=row["schedule"],
        status=row["status"],
        context=stored_from_row(row, "context", Slot.CONTEXT, cell),
        app=row.get("application_name"),
        class_name=row.get("workflow_class_name") or None,
        zone=row.get("cron_timezone") or None,
        queue=row.get("queue_name") or None,
        automatic_backfill=bool(row.get("automatic_backfill")),
        runs=runs,
    )


def _id_range(schedule_name: object, kind: object) -> tuple[Sql, Sql, Sql]:
    """Return the bounds of a schedule's run IDs, and a LIKE pattern that excludes longer names' runs.

    `kind` is what follows the name. The bounds first differ from the IDs at the year. Years sort alike in
    every collation, which the character after a prefix does not.
    """
    prefix = sql("'sched-' || {name} || {kind}", name=schedule_name, kind=kind)
    literal = sql(
        "replace(replace(replace({prefix}, '!', '!!'), '_', '!_'), {any}, '!' || {any})",
        prefix=prefix,
        any="%",
    )
    return (
        sql("({prefix} || '1000')", prefix=prefix),
        sql("({prefix} || '3000')", prefix=prefix),
        sql("({literal} || {time})", literal=literal, time="____-__-__T%"),
    )


def _within(db: Connection, low: object, high: object, like: object) -> Sql:
    return sql(
        # In COALESCE, or the planner expects so few rows to pass that it reads and sorts the whole range.
        "ws.workflow_uuid > {low} AND ws.workflow_uuid < {high}"
        " AND COALESCE(ws.workflow_uuid LIKE {like} ESCAPE '!' AND {is_root}, FALSE)",
        low=low,
        high=high,
        like=like,
        is_root=has_no_parent(db),
    )


def runs_by_id(db: Connection, schedule_name: str, *, triggered: bool) -> Sql:
    """Return a condition on the primary key that matches a schedule's ticks, or its triggered runs."""
    return _within(db, *_id_range(schedule_name, _TRIGGERED if triggered else _TICK))


def _select_last_runs(db: Connection, where: Sql, most: int) -> Sql:
    """Select the last ticks and triggered runs of the first schedules that match. `asked` is the name."""
    low, high, pattern = _id_range(sql("s.schedule_name"), sql("k.kind"))
    ranges = sql(
        """SELECT s.schedule_name AS asked, {low} AS low, {high} AS high, {pattern} AS pattern
           FROM (SELECT s.schedule_name FROM @workflow_schedules s WHERE {where}
                 ORDER BY s.schedule_name LIMIT {schedules}) s
           CROSS JOIN (SELECT {tick} AS kind UNION ALL SELECT {triggered}) k""",
        low=low,
        high=high,
        pattern=pattern,
        where=where,
        schedules=SCHEDULES_AT_ONCE,
        tick=_TICK,
        triggered=_TRIGGERED,
    )
    last = sql(
        "FROM @workflow_status ws WHERE {within} ORDER BY ws.workflow_uuid DESC LIMIT {most}",
        within=_within(db, sql("r.low"), sql("r.high"), sql("r.pattern")),
        most=most,
    )
    if db.dialect.is_postgres:
        source = "({ranges} OFFSET 0) r CROSS JOIN LATERAL (SELECT * {last}) ws"
    else:
        source = "({ranges}) r CROSS JOIN @workflow_status ws ON ws.rowid IN (SELECT rowid {last})"
    return sql(
        "SELECT r.asked, {columns} FROM " + source,
        columns=workflow_columns(db.schema),
        ranges=ranges,
        last=last,
    )


def runs_shown(schedules: int) -> int:
    """Return how many last runs to read for each schedule, when there are this many schedules."""
    return max(min(LAST_RUNS, RUNS_IN_ALL // max(schedules, 1)), 1)


def read_schedules(db: Connection, scope: Scope) -> list[Schedule]:
    """Return the schedules in scope, sorted by name, each with its last runs."""
    scoped = in_scope(db.schema, scope, "workflow_schedules", "s")
    # The runs of the first schedules come with the list, so that most databases need one round trip.
    rows, first_runs = db.run([_select_schedules(db, scoped), _select_last_runs(db, scoped, LAST_RUNS)])
    most = runs_shown(len(rows))

    def select_runs(names: Sequence[str]) -> Sql:
        return _select_last_runs(db, sql("s.schedule_name {names}", names=db.dialect.in_ids(names)), most)

    others = [row["schedule_name"] for row in rows[SCHEDULES_AT_ONCE:]]
    runs = defaultdict(list)
    for run in chain(first_runs, *db.run_for_ids(others, select_runs, SCHEDULES_AT_ONCE)):
        runs[run["asked"]].append(workflow_from_row(run))
    schedules = []
    for row in sorted(rows, key=lambda row: row["schedule_name"]):
        newest = sorted(runs[row["schedule_name"]], key=lambda run: run.position, reverse=True)[:most]
        # Scoped here: in SQL, a schedule that another application runs would be read to its first run.
        schedules.append(_schedule_from_row(row, tuple(run for run in newest if scope.includes(run.app))))
    return schedules

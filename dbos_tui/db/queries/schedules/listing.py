"""Schedules and their last runs."""

import json
from collections.abc import Sequence

from dbos_tui.db.connection import Connection, in_batches
from dbos_tui.db.dialect import like_literal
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


def _select_schedules(db: Connection, where: Sql) -> Sql:
    db.schema.require("workflow_schedules")
    columns = (name(column) for column in db.schema.tables["workflow_schedules"] if column != "context")
    return sql(
        "SELECT {columns}, {context} FROM @workflow_schedules s WHERE {where} LIMIT {most}",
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


def _id_range(schedule_name: str, triggered: bool) -> tuple[str, str, str]:
    """Return the bounds of a schedule's run IDs, and a LIKE pattern that excludes longer names' runs.

    The bounds first differ from the IDs at the year. Years sort alike in every collation, which the
    character after a prefix does not.
    """
    prefix = f"sched-{schedule_name}-{'trigger-' if triggered else ''}"
    return f"{prefix}1000", f"{prefix}3000", f"{like_literal(prefix)}____-__-__T%"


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
    return _within(db, *_id_range(schedule_name, triggered))


def _select_last_runs(db: Connection, names: Sequence[str], most: int) -> Sql:
    """Select each schedule's last ticks and last triggered runs. `asked` is its index in `names`."""
    ranges = [
        (place, *_id_range(each, triggered))
        for place, each in enumerate(names)
        for triggered in (False, True)
    ]
    last = sql(
        "FROM @workflow_status ws WHERE {within} ORDER BY ws.workflow_uuid DESC LIMIT {most}",
        within=_within(db, sql("r.low"), sql("r.high"), sql("r.pattern")),
        most=most,
    )
    if db.dialect.is_postgres:
        template = """SELECT r.asked, {columns} FROM (
                        SELECT CAST(j ->> 0 AS int) AS asked, j ->> 1 AS low,
                               j ->> 2 AS high, j ->> 3 AS pattern
                        FROM jsonb_array_elements(CAST({ranges} AS jsonb)) j OFFSET 0) r
                      CROSS JOIN LATERAL (SELECT * {last}) ws"""
    else:
        template = """SELECT r.asked, {columns} FROM (
                        SELECT json_extract(value, '$[0]') AS asked, json_extract(value, '$[1]') AS low,
                               json_extract(value, '$[2]') AS high, json_extract(value, '$[3]') AS pattern
                        FROM json_each({ranges})) r
                      CROSS JOIN @workflow_status ws ON ws.rowid IN (SELECT rowid {last})"""
    return sql(
        template,
        columns=workflow_columns(db.schema),
        ranges=json.dumps(ranges, ensure_ascii=False),
        last=last,
    )


def runs_shown(schedules: int) -> int:
    """Return how many last runs to read for each schedule, when there are this many schedules."""
    return max(min(LAST_RUNS, RUNS_IN_ALL // max(schedules, 1)), 1)


def read_schedules(db: Connection, scope: Scope) -> list[Schedule]:
    """Return the schedules in scope, sorted by name, each with its last runs."""
    rows = db.rows(_select_schedules(db, in_scope(db.schema, scope, "workflow_schedules", "s")))
    rows.sort(key=lambda row: row["schedule_name"])
    most, schedules = runs_shown(len(rows)), []
    for batch in in_batches(rows, SCHEDULES_AT_ONCE):
        runs: list[list[Workflow]] = [[] for _ in batch]
        for run in db.rows(_select_last_runs(db, [row["schedule_name"] for row in batch], most)):
            runs[run["asked"]].append(workflow_from_row(run))
        for row, found in zip(batch, runs, strict=True):
            newest = sorted(found, key=lambda run: run.position, reverse=True)[:most]
            # Scoped here: in SQL, a schedule that another application runs would be read to its first run.
            schedules.append(_schedule_from_row(row, tuple(run for run in newest if scope.includes(run.app))))
    return schedules

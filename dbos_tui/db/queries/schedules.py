"""Schedules and their last runs."""

from dataclasses import replace

from dbos_tui.db.connection import Connection, in_batches
from dbos_tui.db.queries.conditions import has_no_parent, named_like_run_of
from dbos_tui.db.queries.payloads import cell_columns, stored_from_row
from dbos_tui.db.queries.scope import in_scope
from dbos_tui.db.queries.workflows import select_workflows, workflow_from_row
from dbos_tui.db.sql import Row, Sql, join, name, sql
from dbos_tui.model.filters import Pattern
from dbos_tui.model.resources import Schedule
from dbos_tui.model.scope import Scope
from dbos_tui.model.stored import Cell, Slot

MOST_SCHEDULES = 10_000
LAST_RUNS = 8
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


def _schedule_from_row(row: Row) -> Schedule:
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
    )


def runs_by_id(db: Connection, schedule_name: str, *, triggered: bool) -> Sql:
    """A schedule's ticks, or its triggered runs, as a range of the primary key.

    The bounds differ from the IDs first at the year, and years keep their order in every
    collation, which the character after a prefix does not.
    """
    prefix = f"sched-{schedule_name}-{'trigger-' if triggered else ''}"
    return sql(
        # In COALESCE, or the planner expects so few rows to pass that it reads and sorts the whole range.
        "ws.workflow_uuid > {low} AND ws.workflow_uuid < {high} AND COALESCE({named} AND {is_root}, FALSE)",
        low=f"{prefix}1000",
        high=f"{prefix}3000",
        named=named_like_run_of(db, Pattern((schedule_name,))),
        is_root=has_no_parent(db),
    )


def read_schedules(db: Connection, scope: Scope) -> list[Schedule]:
    rows = db.rows(_select_schedules(db, in_scope(db.schema, scope, "workflow_schedules", "s")))
    schedules = sorted(map(_schedule_from_row, rows), key=lambda schedule: schedule.name)
    with_runs = []
    for batch in in_batches(schedules, 50):
        found = db.run(
            [
                select_workflows(
                    db.schema,
                    runs_by_id(db, schedule.name, triggered=triggered),
                    sql("ORDER BY ws.workflow_uuid DESC LIMIT {most}", most=LAST_RUNS),
                )
                for schedule in batch
                for triggered in (False, True)
            ]
        )
        for schedule, ticks, triggers in zip(batch, found[::2], found[1::2], strict=True):
            runs = sorted(
                map(workflow_from_row, ticks + triggers), key=lambda run: run.created_at, reverse=True
            )
            # Scoped here: in SQL, a schedule that another application runs would be read to its first run.
            own = tuple(run for run in runs[:LAST_RUNS] if scope.includes(run.app))
            with_runs.append(replace(schedule, runs=own))
    return with_runs

"""Active schedules and their last runs, as little as it takes to tell whether they fire."""

from collections.abc import Sequence

from dbos_tui.db.connection import Connection
from dbos_tui.db.queries.schedules import runs_by_id
from dbos_tui.db.queries.scope import in_scope
from dbos_tui.db.queries.workflows import select_workflows, workflow_from_row
from dbos_tui.db.sql import Sql, sql
from dbos_tui.model.scope import Scope
from dbos_tui.model.workflow import Workflow

ACTIVE_SCHEDULES = 1_000
CONTEXT_CHARS = 400


def select_active_schedules(db: Connection, scope: Scope) -> Sql | None:
    """One more than fits. The beginning of the context tells which SDK wrote it."""
    if not db.schema.has("workflow_schedules"):
        return None
    app, zone, fired = (
        db.schema.column("workflow_schedules", "s", column)
        for column in ("application_name", "cron_timezone", "last_fired_at")
    )
    return sql(
        """SELECT s.schedule_name, s.schedule, CAST(substr(s.context, 1, {chars}) AS text) AS context,
                  {app} AS app, {zone} AS zone, {fired} AS last_fired_at
           FROM @workflow_schedules s WHERE s.status = 'ACTIVE' AND {scoped} LIMIT {most}""",
        chars=CONTEXT_CHARS,
        app=app,
        zone=zone,
        fired=fired,
        scoped=in_scope(db.schema, scope, "workflow_schedules", "s"),
        most=ACTIVE_SCHEDULES + 1,
    )


def read_last_runs(db: Connection, names: Sequence[str]) -> dict[str, Workflow]:
    """Each schedule's last run, be it a tick or triggered."""
    newest = sql("ORDER BY ws.workflow_uuid DESC LIMIT 1")
    found = db.run(
        [
            select_workflows(db.schema, runs_by_id(db, name, triggered=triggered), newest)
            for name in names
            for triggered in (False, True)
        ]
    )
    runs = zip(names, found[::2], found[1::2], strict=True)
    return {
        name: max(map(workflow_from_row, ticks + triggers), key=lambda run: run.created_at)
        for name, ticks, triggers in runs
        if ticks or triggers
    }

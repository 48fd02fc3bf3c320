"""Reads recent runs of one workflow name, as examples for writing a new run or a step's result."""

from typing import NamedTuple

from dbos_tui.db.connection import Connection
from dbos_tui.db.queries.scope import in_scope
from dbos_tui.db.queries.steps.listing import step_columns, step_from_row
from dbos_tui.db.queries.workflows.by_id import workflow_columns, workflow_from_row
from dbos_tui.db.queries.workflows.filter_conditions import step_failed
from dbos_tui.db.sql import sql
from dbos_tui.model import status
from dbos_tui.model.scope import Scope
from dbos_tui.model.stored import Stored
from dbos_tui.model.workflow import Workflow

SEARCHED_ROWS = 100_000  # no index serves a name
MOST_RUNS = 500
_RUNS_WITH_STEPS = 20


class EarlierRun(NamedTuple):
    workflow: Workflow
    class_name: str | None
    config_name: str | None
    object_name: str | None
    has_input_in_row: bool  # as ours always do, and those of newer SDKs do not


def earlier_runs(db: Connection, name: str, scope: Scope) -> list[EarlierRun]:
    """Return the recent runs of a workflow name, newest first."""
    rows = db.query(
        """SELECT {columns}, ws.class_name, ws.config_name, {ws.object_name} AS object_name,
                  {ws.inputs} IS NOT NULL AS in_row
           FROM @workflow_status ws WHERE ws.workflow_uuid IN
             (SELECT workflow_uuid FROM
                (SELECT ws.workflow_uuid, ws.name FROM @workflow_status ws WHERE {scope}
                 ORDER BY ws.created_at DESC LIMIT {searched}) recent
              WHERE name = {name} LIMIT {most})
           ORDER BY ws.created_at DESC, ws.workflow_uuid DESC""",
        columns=workflow_columns(db.schema),
        scope=in_scope(db.schema, scope),
        searched=SEARCHED_ROWS,
        name=name,
        most=MOST_RUNS,
    )
    return [
        EarlierRun(
            workflow_from_row(row),
            row["class_name"],
            row["config_name"],
            row["object_name"],
            bool(row["in_row"]),
        )
        for row in rows
    ]


def example_step_output(db: Connection, workflow: Workflow, step_name: str) -> Stored | None:
    """Return an output of a step with this name, from this workflow or a successful one of the same name."""
    runs = (run.workflow for run in earlier_runs(db, workflow.name, Scope.of_owner(workflow.app)))
    ids = [each.id for each in runs if each.status == status.SUCCESS and each.app == workflow.app]
    rows = db.query(
        """SELECT {columns} FROM @operation_outputs oo
           WHERE oo.workflow_uuid {in_ids} AND oo.function_name = {name}
             AND oo.output IS NOT NULL AND NOT {failed}
           ORDER BY {started} DESC LIMIT 1""",
        columns=step_columns(db),
        in_ids=db.dialect.in_ids([workflow.id, *ids[:_RUNS_WITH_STEPS]]),
        name=step_name,
        failed=step_failed(db),
        started=sql("oo.workflow_uuid = {id} DESC, oo.function_id", id=workflow.id),
    )
    return step_from_row(rows[0]).output if rows else None

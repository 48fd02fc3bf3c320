"""Finds the runs that have recorded a step as a success."""

from collections.abc import Mapping

from dbos_tui.db.connection import Connection
from dbos_tui.db.queries.workflows.filter_conditions import step_failed
from dbos_tui.db.sql import Sql, all_of, sql
from dbos_tui.model.repairs import StepGoal

# A step that the SDK retries durably succeeds under a later ID, but not one this far off.
STEPS_LOOKED_AT = 200


def runs_past_goal(db: Connection, goals: Mapping[str, StepGoal]) -> set[str]:
    """Return the IDs of the reruns that have now succeeded at the steps that failed before, in one round
    trip.

    One with no failed step must have succeeded at any step after its previous last one.
    """

    def succeeded(run: str, first: int, name: str | None) -> Sql:
        which = sql(
            "TRUE" if name is None else "(oo.function_id = {id} OR oo.function_name = {name})",
            id=first,
            name=name,
        )
        return sql(
            "EXISTS (SELECT 1 FROM @operation_outputs oo WHERE oo.workflow_uuid = {run}"
            " AND oo.function_id BETWEEN {first} AND {last} AND {which} AND NOT COALESCE({failed}, FALSE))",
            run=run,
            first=first,
            last=first + STEPS_LOOKED_AT,
            which=which,
            failed=step_failed(db),
        )

    def reached(run: str, goal: StepGoal) -> Sql:
        steps = goal.failed_steps or [(0 if goal.last_step is None else goal.last_step + 1, None)]
        return sql("SELECT 1 AS past WHERE {all}", all=all_of(succeeded(run, *step) for step in steps))

    found = db.run([reached(run, goal) for run, goal in goals.items()])
    return {run for run, rows in zip(goals, found, strict=True) if rows}

"""Finds the recent runs of some workflow names, and when each got past some steps."""

from collections.abc import Collection
from typing import NamedTuple

from dbos_tui.db.connection import Connection
from dbos_tui.db.queries.end_times import end_times
from dbos_tui.db.queries.framework_rows import counted_status
from dbos_tui.db.queries.newest import select_newest
from dbos_tui.db.queries.scope import in_scope
from dbos_tui.db.queries.steps.progress import select_for_each_id
from dbos_tui.db.queries.workflows.filter_conditions import step_failed
from dbos_tui.db.queries.workflows.listing import status_is
from dbos_tui.db.sql import Sql, all_of, sql
from dbos_tui.model import status
from dbos_tui.model.scope import Scope
from dbos_tui.model.thresholds import CLOCK_SKEW

ENDED_ROWS = 3_000
RUNNING_ROWS = 20
# Each run's steps cost about five buffers, so the names share this many runs.
RUNS_IN_ALL = 200
LEAST_RUNS_PER_NAME = 5
LAST_STEPS = 100


class PassedStep(NamedTuple):
    """A run that got past a step. With no step, the whole run succeeded."""

    workflow_name: str
    step_name: str | None
    workflow_id: str
    time: int


class PassedSteps(NamedTuple):
    """What one search for passed steps found, and how far it reached."""

    found: list[PassedStep]
    complete_from: dict[str, int]  # by workflow name; 0 if no run was left out
    continue_after: int  # the `after` for a later search that wants only what is new


def read_passed_steps(
    db: Connection, scope: Scope, names: Collection[str], steps: Collection[str], after: int
) -> PassedSteps:
    """Return the successes, whole or at these steps, of the newest runs of these names.

    It looks at runs that ended after a time, and at a few that are still running.
    """
    per_name = max(RUNS_IN_ALL // len(names), LEAST_RUNS_PER_NAME)
    rows = db.query(
        """WITH ended AS MATERIALIZED ({ended}),
           ranked AS MATERIALIZED (
             SELECT id, name, succeeded, created_at, ended, place,
                    row_number() OVER (PARTITION BY name ORDER BY place DESC) AS nth
             FROM ended WHERE wanted AND finished),
           runs AS MATERIALIZED (
             SELECT id, name, created_at, ended FROM ranked WHERE nth <= {per_name}
             UNION ALL SELECT id, name, created_at, NULL FROM ({running}) running WHERE wanted)
           SELECT 'oldest' AS kind, '' AS name, '' AS step, '' AS id,
                  CASE WHEN count(*) >= {rows} THEN min(place) END AS at FROM ended
           UNION ALL SELECT 'newest', '', '', '', max(place) FROM ended
           UNION ALL SELECT 'cut', name, '', '', place FROM ranked WHERE nth = {per_name} + 1
           UNION ALL SELECT 'passed', name, NULL, id, ended FROM ranked WHERE succeeded AND nth <= {per_name}
           {at_steps}""",
        **_select_runs(db, scope, names, after),
        per_name=per_name,
        rows=ENDED_ROWS,
        at_steps=_select_at_steps(db, steps),
    )
    marks = {(row["kind"], row["name"]): int(row["at"] or 0) for row in rows if row["kind"] != "passed"}
    return PassedSteps(
        [
            PassedStep(row["name"], row["step"], row["id"], int(row["at"]))
            for row in rows
            if row["kind"] == "passed" and row["at"] is not None
        ],
        {name: marks.get(("cut", name), marks["oldest", ""]) for name in names},
        marks["newest", ""],
    )


def _select_runs(db: Connection, scope: Scope, names: Collection[str], after: int) -> dict[str, Sql]:
    ends = end_times(db.schema)
    columns = sql(
        """ws.workflow_uuid AS id, ws.name, ws.created_at, {ended} AS ended, {wanted} AS wanted,
           {status} = 'SUCCESS' AS succeeded, ws.status IN ('SUCCESS', 'ERROR') AS finished""",
        ended=ends.ended,
        status=counted_status(db.schema),
        wanted=all_of([sql("ws.name IN {names}", names=sorted(names)), in_scope(db.schema, scope)]),
    )
    return {
        "ended": select_newest(
            db, columns, ends.order, ENDED_ROWS, after=ends.search_from(after), before=db.now() + CLOCK_SKEW
        ),
        "running": sql(
            "SELECT {columns} FROM @workflow_status ws WHERE {pending} ORDER BY ws.created_at DESC LIMIT {n}",
            columns=columns,
            pending=status_is(status.PENDING),
            n=RUNNING_ROWS,
        ),
    }


def _select_at_steps(db: Connection, steps: Collection[str]) -> Sql:
    """Select, as a further branch of a union, when each of `runs` passed a step that it never failed."""
    if not steps or not db.schema.has("operation_outputs"):
        return sql("")
    columns = db.schema.sql(
        """asked.name, asked.created_at, {oo.function_name} AS step,
           COALESCE({oo.completed_at_epoch_ms}, asked.ended) AS at,
           CASE WHEN {failed} THEN 1 ELSE 0 END AS failed""",
        failed=step_failed(db),
    )
    last = sql("WHERE oo.workflow_uuid = asked.id ORDER BY oo.function_id DESC LIMIT {n}", n=LAST_STEPS)
    # A step that ended before its workflow was created is a fork's copy.
    return sql(
        """UNION ALL SELECT 'passed', name, step, asked, max(at) FROM ({recorded}) recorded
           WHERE step IN {steps} AND at >= created_at GROUP BY name, step, asked HAVING max(failed) = 0""",
        recorded=select_for_each_id(
            db, sql("SELECT * FROM runs"), columns, sql("@operation_outputs"), "oo", last
        ),
        steps=sorted(steps),
    )

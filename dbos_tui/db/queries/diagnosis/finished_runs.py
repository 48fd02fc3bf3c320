"""Samples finished workflows of each name and version, and reads their steps without payloads."""

from collections.abc import Sequence
from typing import NamedTuple

from dbos_tui.db.connection import Connection
from dbos_tui.db.queries.diagnosis.recent_outcomes import timed_out
from dbos_tui.db.queries.end_times import end_times
from dbos_tui.db.queries.framework_rows import counted_status, framework_name
from dbos_tui.db.queries.newest import select_newest
from dbos_tui.db.queries.scope import in_scope
from dbos_tui.db.queries.steps.histories import checkpoints_by_workflow, outline_columns
from dbos_tui.db.queries.steps.listing import step_columns, step_from_row
from dbos_tui.db.queries.steps.progress import select_for_each_id
from dbos_tui.db.queries.workflows.first_start import due_at, first_start
from dbos_tui.db.queries.workflows.listing import status_is
from dbos_tui.db.sql import TRUE, Row, Sql, all_of, id_table, sql
from dbos_tui.model import status
from dbos_tui.model.finished_runs import FinishedRun
from dbos_tui.model.restart import Checkpoint
from dbos_tui.model.scope import Scope
from dbos_tui.model.stored import Stored
from dbos_tui.model.thresholds import CLOCK_SKEW

RUN_ROWS = 3_000
DEEP_RUN_ROWS = 17_000  # searched further back than RUN_ROWS
EARLIER_RUN_ROWS = 2_000
RUNS_PER_NAME = 200
STEPS_PER_RUN = 100
RUNNING_ROWS = 20


class RunSample(NamedTuple):
    """The newest finished runs, as `select_runs` samples them."""

    runs: list[FinishedRun]
    reach: int | None  # where they leave off, if there are any
    complete_from: int  # 0 if the search met no limit


class RunningWorkflow(NamedTuple):
    id: str
    name: str
    created_at: int


def select_runs(
    db: Connection,
    scope: Scope,
    *,
    names: Sequence[str] | None = None,
    before: int | None = None,
    after: int | None = None,
    since: int = 0,
    rows: int = RUN_ROWS,
) -> Sql:
    """Select a sample of the `rows` workflows that ended last before a time, or first after one.

    For each name and version it has the `RUNS_PER_NAME` nearest to that time, and the longest. Each
    row's `reach` is the earliest time that was searched, which is after `since`.
    """
    order, ended, _ = ends = end_times(db.schema)
    counted = counted_status(db.schema)
    ran = sql(
        "({status} IN ('SUCCESS', 'ERROR') OR {timed_out})", status=counted, timed_out=timed_out(db, ended)
    )
    named = TRUE if names is None else sql("ws.name IN {names}", names=names)
    columns = db.schema.sql(
        """ws.workflow_uuid, {ws.application_name} AS app, ws.name, ws.application_version AS version,
           {status} AS status,
           COALESCE({ws.started_at_epoch_ms}, ws.created_at) AS began, {ended} AS ended,
           ws.created_at, {ws.started_at_epoch_ms} AS started_at_epoch_ms, {ws.forked_from} AS forked_from,
           {ws.recovery_attempts} AS recovery_attempts, {ws.delay_until_epoch_ms} AS delay_until_epoch_ms,
           {ws.parent_workflow_id} AS parent_id, ws.queue_name AS queue, {framework} AS framework,
           {wanted} AS wanted""",
        ended=ended,
        status=counted,
        framework=framework_name(db.schema),
        wanted=all_of([ran, in_scope(db.schema, scope), named]),
    )
    before = before or db.now() + CLOCK_SKEW
    if after is None:
        nearest = select_newest(db, columns, order, rows, after=ends.search_from(since), before=before)
    else:
        nearest = sql(
            "SELECT {columns}, {order} AS place FROM @workflow_status ws"
            " WHERE {order} > {after} AND {order} < {before} ORDER BY {order} LIMIT {rows}",
            columns=columns,
            order=order,
            after=after,
            before=before,
            rows=rows,
        )
    # The first start may need a look at the steps, so it is worked out only for the rows that are kept.
    return sql(
        """SELECT workflow_uuid AS id, app, name, version, status, began, ended, parent_id, framework, reach,
                  searched, queue, {due} AS due,
                  {first_start} AS first_began FROM (
             SELECT s.*, row_number() OVER (PARTITION BY app, name, version ORDER BY place {way}) AS nearest,
                    row_number() OVER (PARTITION BY app, name, version
                                       ORDER BY status = 'CANCELLED', began - ended) AS longest
             FROM (SELECT seen.*, min(place) OVER () AS reach, count(*) OVER () AS searched
                   FROM ({nearest}) seen) s WHERE wanted) ws
           WHERE nearest <= {most} OR longest = 1""",
        due=due_at(db.schema),
        first_start=first_start(db.schema),
        nearest=nearest,
        way=sql("DESC" if after is None else "ASC"),
        most=RUNS_PER_NAME,
    )


def read_newest_runs(db: Connection, scope: Scope, since: int = 0) -> RunSample:
    """Return a sample of the runs that ended last, and after `since`."""
    rows = db.rows(select_runs(db, scope, since=since))
    if not rows:  # other applications may have filled the search
        return RunSample([], None, db.now())
    reach = int(rows[0]["reach"]) + 1
    return RunSample(list(map(run_from_row, rows)), reach, reach if rows[0]["searched"] >= RUN_ROWS else 0)


def read_newest_running(db: Connection, scope: Scope) -> list[RunningWorkflow]:
    """Return those of the newest PENDING workflows that are in the scope."""
    rows = db.query(
        """SELECT id, name, created_at FROM (
             SELECT ws.workflow_uuid AS id, COALESCE(ws.name, '') AS name, ws.created_at, {scoped} AS scoped
             FROM @workflow_status ws WHERE {pending} ORDER BY ws.created_at DESC LIMIT {most}) s
           WHERE scoped""",
        scoped=in_scope(db.schema, scope),
        pending=status_is(status.PENDING),
        most=RUNNING_ROWS,
    )
    return [RunningWorkflow(row["id"], row["name"], int(row["created_at"])) for row in rows]


def run_from_row(row: Row) -> FinishedRun:
    return FinishedRun(
        row["id"],
        row["app"],
        row["name"] or "",
        row["version"],
        failed=row["status"] != status.SUCCESS,
        began=int(row["began"]),
        ended=int(row["ended"]),
        timed_out=row["status"] == status.CANCELLED,
        parent_id=row["parent_id"],
        framework=row["framework"],
        first_began=None if row["first_began"] is None else int(row["first_began"]),
        queue=row["queue"],
        waited=None if row["first_began"] is None else int(row["first_began"] - row["due"]),
    )


def read_run_steps(db: Connection, ids: Sequence[str]) -> dict[str, tuple[Checkpoint, ...]]:
    """Return the last `STEPS_PER_RUN` steps of each workflow, in one round trip."""
    db.schema.require("operation_outputs")
    last = sql("WHERE oo.workflow_uuid = asked.id ORDER BY oo.function_id DESC LIMIT {n}", n=STEPS_PER_RUN)
    columns, table = outline_columns(db), sql("@operation_outputs")
    found = db.run_for_ids(
        ids, lambda batch: select_for_each_id(db, id_table(batch), columns, table, "oo", last)
    )
    steps = checkpoints_by_workflow([row for rows in found for row in rows])
    return {each: tuple(steps[each]) for each in ids}


def read_step_error(db: Connection, workflow_id: str, function_id: int) -> Stored | None:
    rows = db.query(
        "SELECT {columns} FROM @operation_outputs oo"
        " WHERE oo.workflow_uuid = {id} AND oo.function_id = {number}",
        columns=step_columns(db),
        id=workflow_id,
        number=function_id,
    )
    return step_from_row(rows[0]).error if rows else None

"""Reads the workflows that a version ran, and their step names. No index has names or versions."""

from collections.abc import Collection, Sequence
from itertools import pairwise
from typing import NamedTuple

from dbos_tui.db.connection import Connection, in_batches
from dbos_tui.db.queries.steps.histories import checkpoints_by_workflow, outline_columns
from dbos_tui.db.sql import TRUE, Sql, all_of, id_table, sql, statuses
from dbos_tui.model import status
from dbos_tui.model.restart import Checkpoint
from dbos_tui.model.version_fit import StepSequence

SEARCHED_ROWS = 50_000
RUNS_PER_NAME = 100
MOST_STEPS = 1_000
BATCHES_AT_ONCE = 10
CLOCK_SLACK = 250  # milliseconds: the database may date a start, and the executor its steps


class VersionRun(NamedTuple):
    """A workflow that a version ran, with the owner, class and name that identify its function."""

    id: str
    app: str | None
    class_name: str
    name: str


def read_class_names(db: Connection, ids: Sequence[str]) -> dict[str, str]:
    """Return each workflow's class name, or '' if it has none. Methods of different classes can share a
    name.
    """
    select = """SELECT ws.workflow_uuid AS id, COALESCE({ws.class_name}, '') AS name
                FROM @workflow_status ws WHERE ws.workflow_uuid {in_ids}"""
    return {row["id"]: row["name"] for row in db.query_ids(select, ids)}


def _made_its_own_steps(db: Connection) -> Sql:
    """Return a test that the steps of `ws` were made by its own version.

    A fork or a rescued workflow has this version, but holds steps that other code made. Both go through a
    queue, so their recorded start is later than those steps.
    """
    if db.schema.has("operation_outputs", "started_at_epoch_ms"):
        queued = sql(
            """ws.started_at IS NOT NULL AND ws.started_at - {slack} <= COALESCE(
                 (SELECT oo.started_at_epoch_ms FROM @operation_outputs oo WHERE oo.workflow_uuid = ws.id
                  ORDER BY oo.function_id LIMIT 1), ws.started_at)""",
            slack=CLOCK_SLACK,
        )
    else:
        queued = sql("ws.status = 'SUCCESS'")
    return sql("(COALESCE(ws.queue_name, '') = '' OR {queued})", queued=queued)


def read_runs(
    db: Connection, version: str, names: Collection[str], until: int | None = None
) -> list[VersionRun]:
    """Return the newest runs of each name that the version executed, among workflows created up to
    `until`.
    """
    rows = db.query(
        """SELECT id, app, class_name, name
           FROM (SELECT ws.*, row_number() OVER (PARTITION BY app, class_name, name
                                                 ORDER BY status = 'SUCCESS' DESC, created_at DESC) AS place
                 FROM (SELECT ws.workflow_uuid AS id, {ws.application_name} AS app, ws.name, ws.status,
                              COALESCE({ws.class_name}, '') AS class_name, ws.created_at, ws.queue_name,
                              {ws.started_at_epoch_ms} AS started_at,
                              {ws.forked_from} AS forked_from, ws.application_version AS version
                       FROM @workflow_status ws WHERE {times} ORDER BY ws.created_at DESC LIMIT {rows}) ws
                 WHERE version = {version} AND name IN {names} AND status IN {executed}
                   AND COALESCE(forked_from, '') = '') ws
           WHERE {wanted}""",
        times=TRUE if until is None else sql("ws.created_at <= {until}", until=until),
        rows=SEARCHED_ROWS,
        version=version,
        names=sorted(names),
        executed=statuses(status.SUCCESS, status.ERROR, status.PENDING),
        wanted=all_of([sql("place <= {most}", most=RUNS_PER_NAME), _made_its_own_steps(db)]),
    )
    return [VersionRun(**row) for row in rows]


def read_paths(db: Connection, ids: Sequence[str]) -> dict[str, StepSequence]:
    """Return each workflow's sequence of step names, up to step `MOST_STEPS`."""
    select = """SELECT {columns} FROM @operation_outputs oo
                WHERE oo.workflow_uuid {in_ids} AND oo.function_id <= {most}"""
    beyond = """SELECT id FROM ({ids}) asked
                WHERE (SELECT max(oo.function_id) FROM @operation_outputs oo
                       WHERE oo.workflow_uuid = asked.id) > {most}"""

    def read(batch: Sequence[str]) -> list[StepSequence]:
        found = db.batch(
            steps=sql(select, columns=outline_columns(db), in_ids=db.dialect.in_ids(batch), most=MOST_STEPS),
            cut=sql(beyond, ids=id_table(batch), most=MOST_STEPS),
        )
        steps, cut = checkpoints_by_workflow(found["steps"]), {row["id"] for row in found["cut"]}
        return [_path(each, steps[each], each in cut) for each in batch]

    found = db.each(read, in_batches(ids, 100), BATCHES_AT_ONCE)
    return {path.workflow_id: path for paths in found for path in paths}


def _path(workflow_id: str, steps: Sequence[Checkpoint], is_cut: bool) -> StepSequence:
    # The times of the SDK's own steps overlap without any race, as a recv's do with its timeout's.
    own = (step for step in steps if not step.name.startswith("DBOS."))
    times = [(step.started_at, step.completed_at) for step in own if step.started_at and step.completed_at]
    return StepSequence(
        workflow_id,
        {step.function_id: step.name for step in steps},
        frozenset(step.function_id for step in steps if step.failed),
        any(started < ended for (_, ended), (started, _) in pairwise(times)),
        is_cut,
    )

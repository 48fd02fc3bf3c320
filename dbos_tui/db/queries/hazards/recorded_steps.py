"""Reads the recorded steps, child links and stream values that affect running a workflow again."""

from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from dbos_tui.db.connection import Connection, in_batches
from dbos_tui.db.queries.workflows.filter_conditions import step_failed
from dbos_tui.db.queries.workflows.relatives import IDS_AT_ONCE, all_rows_for_ids, all_rows_or_refuse
from dbos_tui.db.sql import Row, Sql, join, sql
from dbos_tui.model import status
from dbos_tui.model.cancel_marks import ended_despite_cancel
from dbos_tui.model.stored import STREAM_END
from dbos_tui.model.workflow import Step, Workflow


class LaterStep(NamedTuple):
    """A recorded step at or after the step from which its workflow would restart."""

    workflow_id: str
    step: Step  # without its payloads
    failed: bool


class LaterValues(NamedTuple):
    """How many values one step wrote to one stream."""

    workflow_id: str
    function_id: int
    key: str
    total: int


class ChildLink(NamedTuple):
    """A step that started a child workflow or read its result."""

    workflow_id: str
    child_id: str
    is_result: bool  # else the step started it


def _is_last_failure(db: Connection) -> Sql:
    """Return a SQL test that step `oo` failed, and that any later steps of its workflow are `getResult`
    calls.
    """
    return sql(
        """({failed} AND NOT EXISTS (SELECT 1 FROM @operation_outputs later
            WHERE later.workflow_uuid = oo.workflow_uuid AND later.function_id > oo.function_id
            AND later.function_name <> 'DBOS.getResult'))""",
        failed=step_failed(db),
    )


def _steps_with_children(db: Connection, ids: Sequence[str], select: str) -> Iterator[Row]:
    recorded = db.schema.has("operation_outputs", "child_workflow_id")
    return all_rows_for_ids(db, ids if recorded else (), select, last_failure=_is_last_failure(db))


def child_links(db: Connection, ids: Sequence[str]) -> Iterator[ChildLink]:
    """Yield these workflows' steps that started a child or read its result.

    A failed step is left out if only `getResult` calls, or no steps, follow it.
    """
    select = """SELECT workflow_uuid, child_workflow_id, function_name = 'DBOS.getResult' AS is_result
                FROM @operation_outputs oo WHERE workflow_uuid {in_ids} AND child_workflow_id <> ''
                AND NOT {last_failure} ORDER BY function_id"""
    for row in _steps_with_children(db, ids, select):
        yield ChildLink(row["workflow_uuid"], row["child_workflow_id"], bool(row["is_result"]))


def outdated_child_results(
    db: Connection, ids: Sequence[str], resumed: Container[str] = ()
) -> list[tuple[str, int]]:
    """Return (workflow ID, step ID) for each final `getResult` whose recorded error is out of date.

    Its child is now active, has succeeded or is in `resumed`. Java, Go 1.3 and Python 2 record such a
    step when a parent is cancelled with its child. The first two replay it.
    """
    select = """SELECT oo.workflow_uuid, oo.function_id, oo.child_workflow_id, child.status
                FROM @operation_outputs oo
                JOIN @workflow_status child ON child.workflow_uuid = oo.child_workflow_id
                WHERE oo.workflow_uuid {in_ids} AND oo.function_name = 'DBOS.getResult' AND {last_failure}"""
    return [
        (row["workflow_uuid"], row["function_id"])
        for row in _steps_with_children(db, ids, select)
        if row["status"] in (*status.ACTIVE, status.SUCCESS) or row["child_workflow_id"] in resumed
    ]


def stopped_by_cancel(db: Connection, workflows: Iterable[Workflow]) -> list[Workflow]:
    """Return the workflows that our cancel stopped, but whose process then overwrote the status.

    They ended with an error, or after finding a child cancelled, and count as CANCELLED. One that
    completed its last step has really succeeded.
    """
    ended = {each.id: each for each in workflows if ended_despite_cancel(each)}
    succeeded = [each.id for each in ended.values() if each.status == status.SUCCESS]
    select = """SELECT oo.workflow_uuid FROM @operation_outputs oo
                JOIN @workflow_status child ON child.workflow_uuid = oo.child_workflow_id
                WHERE oo.workflow_uuid {in_ids} AND child.status <> 'ERROR' AND {last_failure}"""
    cut_short = {row["workflow_uuid"] for row in _steps_with_children(db, succeeded, select)}
    return [each for each in ended.values() if each.status == status.ERROR or each.id in cut_short]


def later_steps(db: Connection, starts: Mapping[str, int]) -> Iterator[LaterStep]:
    """Yield each workflow's recorded steps from its step number in `starts` onward."""
    select = """SELECT t.workflow_uuid, t.function_id, t.function_name, t.child_workflow_id,
                       COALESCE({size}, 0) AS error_size FROM {cuts} JOIN @operation_outputs t ON {later}
                ORDER BY t.function_id"""
    for row in _from_starts(db, starts, select, size=db.dialect.size(sql("t.error"))):
        step = Step(row["function_id"], row["function_name"], child_id=row["child_workflow_id"] or None)
        yield LaterStep(row["workflow_uuid"], step, row["error_size"] > 0)


def later_stream_values(db: Connection, starts: Mapping[str, int]) -> Iterator[LaterValues]:
    """Yield how many stream values each step wrote, from its workflow's step number in `starts` onward."""
    select = """SELECT t.workflow_uuid, t.function_id, t.key, count(*) AS total FROM {cuts}
                JOIN @streams t ON {later} WHERE t.value NOT IN {ends} GROUP BY 1, 2, 3 ORDER BY 2"""
    recorded = db.schema.has("streams", "function_id")
    for row in _from_starts(db, starts if recorded else {}, select, ends=(STREAM_END, f'"{STREAM_END}"')):
        yield LaterValues(row["workflow_uuid"], row["function_id"], row["key"], row["total"])


def _from_starts(db: Connection, starts: Mapping[str, int], select: str, **fields: object) -> Iterator[Row]:
    later = sql("t.workflow_uuid = m.column1 AND t.function_id >= m.column2")
    for batch in in_batches(list(starts.items()), IDS_AT_ONCE):
        cuts = sql("(VALUES {rows}) m", rows=join(", ", batch))
        yield from all_rows_or_refuse(db, sql(select, cuts=cuts, later=later, **fields))

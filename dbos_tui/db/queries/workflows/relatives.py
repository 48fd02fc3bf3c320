"""Reads the forks, parents and children of many workflows at once. The scope never applies."""

import re
import uuid
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial

from dbos_tui.db.connection import Connection
from dbos_tui.db.queries.workflows.by_id import workflow_columns, workflow_from_row, workflows_by_id
from dbos_tui.db.queries.workflows.lookahead import LevelReader, Toward
from dbos_tui.db.sql import Row, Sql, name, sql
from dbos_tui.model.errors import Refused
from dbos_tui.model.workflow import Workflow

IDS_AT_ONCE = 1_000
MOST_ROWS = 250_000

_RETRY_ID = re.compile(r"retry-[0-9a-f]{32}")
_RETRY_NAMESPACE = uuid.UUID("5d0b7c0e-6a0f-4c53-9d55-3b1f0c9a7e21")


def records_forks(db: Connection) -> bool:
    """Return whether this schema stores which workflow a fork came from."""
    return db.schema.has("workflow_status", "forked_from")


def retry_id(original_id: str) -> str:
    """Return the ID for a retry, derived from its original's, for schemas that do not record forks."""
    return f"retry-{uuid.uuid5(_RETRY_NAMESPACE, original_id).hex}"


def is_fork(workflow: Workflow) -> bool:
    return bool(workflow.forked_from or _RETRY_ID.fullmatch(workflow.id))


def all_rows_or_refuse(db: Connection, select: Sql) -> list[Row]:
    """Return all the rows of a SELECT, or raise Refused above `MOST_ROWS`: a plan cannot rest on a part."""
    return _unless_too_many(db.query("{select} LIMIT {most}", select=select, most=MOST_ROWS + 1))


def _unless_too_many(rows: list[Row]) -> list[Row]:
    if len(rows) > MOST_ROWS:
        raise Refused(f"these workflows have over {MOST_ROWS:,} related rows; take fewer at a time")
    return rows


def all_rows_for_ids(db: Connection, ids: Sequence[str], select: str, **fields: object) -> Iterator[Row]:
    """Yield the rows of a SELECT with `{in_ids}`, or raise Refused if one batch has over `MOST_ROWS`."""

    def limited(batch: Sequence[str]) -> Sql:
        rows = sql(select, in_ids=db.dialect.in_ids(batch), **fields)
        return sql("{rows} LIMIT {most}", rows=rows, most=MOST_ROWS + 1)

    for rows in db.run_for_ids(ids, limited, IDS_AT_ONCE):
        yield from _unless_too_many(rows)


def forks_of(db: Connection, ids: Sequence[str]) -> dict[str, list[Workflow]]:
    """Return the direct forks of each of these workflows that has any."""
    if records_forks(db):
        return _pointing_at(db, "forked_from", ids)
    originals = {retry_id(original): original for original in ids}
    return {originals[fork.id]: [fork] for fork in workflows_by_id(db, list(originals)).values()}


def children_of(db: Connection, ids: Sequence[str]) -> dict[str, list[Workflow]]:
    """Return the direct children of each of these workflows that has any."""
    if db.schema.has("workflow_status", "parent_workflow_id"):
        return _pointing_at(db, "parent_workflow_id", ids)
    children = defaultdict(list)
    for row in _started_by_steps(db, "workflow_uuid", ids):
        children[row["starter"]].append(workflow_from_row(row))
    return dict(children)


def children_by_level(db: Connection) -> LevelReader[list[Workflow]]:
    """Return `children_of` as a function of parents' IDs, for one walk down a family."""
    return LevelReader(db, Toward.CHILDREN, partial(children_of, db))


def parents_of(db: Connection, workflows: Sequence[Workflow]) -> dict[str, Workflow]:
    """Return each workflow's parent by the child's ID, where the parent still exists."""
    parent_ids = {child.id: child.parent_id for child in workflows if child.parent_id}
    if not db.schema.has("workflow_status", "parent_workflow_id"):
        found = _started_by_steps(db, "child_workflow_id", [child.id for child in workflows])
        parent_ids = {row["workflow_uuid"]: row["starter"] for row in found}
    parents = workflows_by_id(db, list(dict.fromkeys(parent_ids.values())))
    return {child: parents[parent] for child, parent in parent_ids.items() if parent in parents}


def _pointing_at(db: Connection, column: str, ids: Sequence[str]) -> dict[str, list[Workflow]]:
    select = "SELECT {columns} FROM @workflow_status ws WHERE ws.{column} {in_ids}"
    found = defaultdict(list)
    for row in all_rows_for_ids(db, ids, select, columns=workflow_columns(db.schema), column=name(column)):
        found[row[column]].append(workflow_from_row(row))
    return {key: sorted(rows, key=lambda row: row.position) for key, rows in found.items()}


def _started_by_steps(db: Connection, column: str, ids: Sequence[str]) -> Iterator[Row]:
    """Yield the child workflows that steps started, each with its parent's ID as `starter`.

    A fork has copies of those steps, and is ruled out by being younger than the children.
    """
    select = """SELECT {columns}, oo.workflow_uuid AS starter FROM @operation_outputs oo
                JOIN @workflow_status ws ON ws.workflow_uuid = oo.child_workflow_id
                JOIN @workflow_status p ON p.workflow_uuid = oo.workflow_uuid
                WHERE oo.{column} {in_ids} AND oo.function_name <> 'DBOS.getResult'
                AND p.created_at <= ws.created_at ORDER BY p.created_at DESC, oo.function_id"""
    if db.schema.has("operation_outputs", "child_workflow_id"):
        yield from all_rows_for_ids(db, ids, select, columns=workflow_columns(db.schema), column=name(column))

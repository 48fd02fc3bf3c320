"""What workflows recorded, which running them again meets a second time."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from dbos_tui.db.connection import Connection
from dbos_tui.db.queries.lineage import rows_for
from dbos_tui.db.sql import Row, Sql, join, sql
from dbos_tui.model.stored import STREAM_END
from dbos_tui.model.workflow import Step


class LaterStep(NamedTuple):
    workflow_id: str
    step: Step  # without its payloads
    failed: bool


class LaterValues(NamedTuple):
    """What one step wrote to one stream."""

    workflow_id: str
    function_id: int
    key: str
    total: int


class ChildLink(NamedTuple):
    workflow_id: str
    child_id: str
    is_result: bool  # else the step started it


def child_links(db: Connection, ids: Sequence[str]) -> Iterator[ChildLink]:
    """Leaves out a failed read after which the workflow did nothing but read.

    Python 2 records one when a parent is cancelled with its child, and reads afresh on resuming.
    """

    def select(batch: Sequence[str]) -> Sql:
        return sql(
            """SELECT workflow_uuid, child_workflow_id, function_name = 'DBOS.getResult' AS is_result
               FROM @operation_outputs oo WHERE workflow_uuid IN {ids} AND child_workflow_id <> ''
               AND (COALESCE({error_size}, 0) = 0 OR EXISTS (SELECT 1 FROM @operation_outputs later
                 WHERE later.workflow_uuid = oo.workflow_uuid AND later.function_id > oo.function_id
                 AND later.function_name <> 'DBOS.getResult'))
               ORDER BY function_id""",
            ids=batch,
            error_size=db.dialect.size(sql("oo.error")),
        )

    for row in rows_for(db, ids if db.schema.has("operation_outputs", "child_workflow_id") else (), select):
        yield ChildLink(row["workflow_uuid"], row["child_workflow_id"], bool(row["is_result"]))


def later_steps(db: Connection, starts: Mapping[str, int]) -> Iterator[LaterStep]:
    select = partial(
        sql,
        """SELECT t.workflow_uuid, t.function_id, t.function_name, t.child_workflow_id,
                  COALESCE({size}, 0) AS error_size FROM {cuts} JOIN @operation_outputs t ON {later}
           ORDER BY t.function_id""",
        size=db.dialect.size(sql("t.error")),
    )
    for row in _from_starts(db, starts, select):
        step = Step(row["function_id"], row["function_name"], child_id=row["child_workflow_id"] or None)
        yield LaterStep(row["workflow_uuid"], step, row["error_size"] > 0)


def later_stream_values(db: Connection, starts: Mapping[str, int]) -> Iterator[LaterValues]:
    select = partial(
        sql,
        """SELECT t.workflow_uuid, t.function_id, t.key, count(*) AS total
           FROM {cuts} JOIN @streams t ON {later} WHERE t.value NOT IN {ends} GROUP BY 1, 2, 3 ORDER BY 2""",
        ends=(STREAM_END, f'"{STREAM_END}"'),
    )
    for row in _from_starts(db, starts if db.schema.has("streams", "function_id") else {}, select):
        yield LaterValues(row["workflow_uuid"], row["function_id"], row["key"], row["total"])


def _from_starts(db: Connection, starts: Mapping[str, int], select: partial[Sql]) -> Iterator[Row]:
    return rows_for(
        db,
        list(starts),
        lambda ids: select(
            cuts=sql("(VALUES {rows}) m", rows=join(", ", ([each, starts[each]] for each in ids))),
            later=sql("t.workflow_uuid = m.column1 AND t.function_id >= m.column2"),
        ),
    )

"""What workflows recorded from some step on, which running them again meets a second time."""

from collections.abc import Iterator, Mapping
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

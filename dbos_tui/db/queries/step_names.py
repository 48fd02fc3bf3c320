"""Which steps some workflows have, and the outputs of those with chosen names."""

from collections.abc import Iterator, Sequence

from dbos_tui.db.connection import Connection
from dbos_tui.db.queries.conditions import step_failed
from dbos_tui.db.queries.many_steps import step_pages
from dbos_tui.db.queries.steps import step_columns, step_from_row, was_copied
from dbos_tui.db.sql import Row, Sql, all_of, sql
from dbos_tui.model.workflow import Step

MOST_NAMES = 5_000
OUTPUTS_AT_ONCE = 200
OUTPUT_BYTES = 64_000


def _has_output(db: Connection) -> Sql:
    return sql("oo.output IS NOT NULL AND NOT COALESCE({failed}, FALSE)", failed=step_failed(db))


def first_of_each_name(db: Connection, ids: Sequence[str]) -> list[Row]:
    """`id`, `name` and `function_id` of the application's own steps that returned something."""
    select = """SELECT oo.workflow_uuid AS id, oo.function_name AS name, min(oo.function_id) AS function_id
                FROM @operation_outputs oo WHERE oo.workflow_uuid IN {ids} AND {has_output}
                AND substr(oo.function_name, 1, 5) <> 'DBOS.' GROUP BY 1, 2 LIMIT {most}"""
    return list(db.query_ids(select, ids, has_output=_has_output(db), most=MOST_NAMES))


def own_steps_named(db: Connection, ids: Sequence[str], names: Sequence[str]) -> Iterator[tuple[str, Step]]:
    """Each after its workflow's ID, without those that failed or that a fork copied."""
    own = sql("NOT COALESCE({copied}, FALSE)", copied=was_copied(db, sql("oo.workflow_uuid")))
    named = sql("oo.function_name IN {names}", names=names)
    only_if = all_of([named, _has_output(db), own])
    for rows in step_pages(db, ids, step_columns(db, OUTPUT_BYTES), only_if, OUTPUTS_AT_ONCE):
        yield from ((row["workflow_uuid"], step_from_row(row)) for row in rows)

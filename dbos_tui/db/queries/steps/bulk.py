"""The steps of many workflows at once, for searching and counting them."""

from collections.abc import Collection, Iterator, Sequence
from itertools import chain

from dbos_tui.db.connection import Connection, in_batches
from dbos_tui.db.queries.payloads import cell_columns
from dbos_tui.db.queries.steps.listing import step_columns, step_from_row, step_payload, was_copied
from dbos_tui.db.queries.workflows.filter_conditions import step_failed
from dbos_tui.db.sql import TRUE, Row, Sql, all_of, sql
from dbos_tui.model.stored import Slot, Stored
from dbos_tui.model.workflow import Step

ERRORS_AT_ONCE = 200
MOST_NAMES = 5_000
OUTPUTS_AT_ONCE = 200
OUTPUT_BYTES = 64_000
FIRST_OUTPUT_BYTES = 2_000


def step_pages(
    db: Connection, ids: Sequence[str], columns: Sql, only_if: Sql, page_rows: int
) -> Iterator[list[Row]]:
    """Yield these workflows' steps in pages. `columns` are of operation_outputs `oo`, and include its key."""
    db.schema.require("operation_outputs")

    def select(owners: Collection[str], past: Sql = TRUE) -> Sql:
        return sql(
            "SELECT {columns} FROM @operation_outputs oo"
            " WHERE oo.workflow_uuid {in_ids} AND {past} AND {only_if}"
            " ORDER BY oo.workflow_uuid, oo.function_id LIMIT {most}",
            columns=columns,
            in_ids=db.dialect.in_ids(owners),
            past=past,
            only_if=only_if,
            most=page_rows,
        )

    for batch in in_batches(ids):
        unread, rows = set(batch), db.rows(select(batch))
        yield rows
        while len(rows) == page_rows:
            unread -= {row["workflow_uuid"] for row in rows}
            # Given one condition for both, Postgres would scan on from that row through other workflows.
            rest = select(
                [rows[-1]["workflow_uuid"]], sql("oo.function_id > {step}", step=rows[-1]["function_id"])
            )
            rows = list(chain(*db.run([rest, select(unread)] if unread else [rest])))[:page_rows]
            yield rows


def step_errors(db: Connection, ids: Sequence[str]) -> Iterator[tuple[str, Stored]]:
    """Yield the workflow ID and the error of each failed step."""
    for rows in step_pages(db, ids, step_columns(db, 4), step_failed(db), ERRORS_AT_ONCE):
        for row in rows:
            if error := step_from_row(row).error:
                yield row["workflow_uuid"], error


def _has_output(db: Connection) -> Sql:
    return sql("oo.output IS NOT NULL AND NOT COALESCE({failed}, FALSE)", failed=step_failed(db))


def first_of_each_name(db: Connection, ids: Sequence[str]) -> list[Row]:
    """Return the `id`, `name` and `function_id` of each workflow's first step of each name with an
    output, and that `output`, cut if it is large.

    The SDK's built-in steps are left out.
    """
    select = """SELECT oo.workflow_uuid, oo.function_id, f.name, {oo.serialization} AS serialization, {output}
                FROM (SELECT oo.workflow_uuid AS id, oo.function_name AS name, min(oo.function_id) AS step
                      FROM @operation_outputs oo WHERE oo.workflow_uuid {in_ids} AND {has_output}
                      AND substr(oo.function_name, 1, 5) <> 'DBOS.' GROUP BY 1, 2 LIMIT {most}) f
                JOIN @operation_outputs oo ON oo.workflow_uuid = f.id AND oo.function_id = f.step"""
    output = cell_columns(db, "operation_outputs", "oo", "output", FIRST_OUTPUT_BYTES)
    rows = db.query_ids(select, ids, has_output=_has_output(db), output=output, most=MOST_NAMES)
    return [{**row, "id": row["workflow_uuid"], "output": step_payload(row, Slot.OUTPUT)} for row in rows]


def own_steps_named(db: Connection, ids: Sequence[str], names: Sequence[str]) -> Iterator[tuple[str, Step]]:
    """Yield the workflow ID and each step with one of these names, unless it failed or a fork copied it."""
    own = sql("NOT COALESCE({copied}, FALSE)", copied=was_copied(db, sql("oo.workflow_uuid")))
    named = sql("oo.function_name IN {names}", names=names)
    only_if = all_of([named, _has_output(db), own])
    for rows in step_pages(db, ids, step_columns(db, OUTPUT_BYTES), only_if, OUTPUTS_AT_ONCE):
        yield from ((row["workflow_uuid"], step_from_row(row)) for row in rows)

"""The steps of many workflows at once, for searching and counting them."""

from collections.abc import Iterator, Sequence

from dbos_tui.db.connection import Connection, in_batches
from dbos_tui.db.queries.conditions import step_failed
from dbos_tui.db.queries.steps import step_columns, step_from_row
from dbos_tui.db.sql import TRUE, Row, Sql, sql
from dbos_tui.model.stored import Stored

ERRORS_AT_ONCE = 200


def step_pages(
    db: Connection, ids: Sequence[str], columns: Sql, only_if: Sql, page_rows: int
) -> Iterator[list[Row]]:
    """`columns` of operation_outputs as `oo`, which must include its key."""
    db.schema.require("operation_outputs")
    for batch in in_batches(ids):
        past = TRUE
        while True:
            rows = db.query(
                "SELECT {columns} FROM @operation_outputs oo"
                " WHERE oo.workflow_uuid IN {ids} AND {past} AND {only_if}"
                " ORDER BY oo.workflow_uuid, oo.function_id LIMIT {most}",
                columns=columns,
                ids=batch,
                past=past,
                only_if=only_if,
                most=page_rows,
            )
            yield rows
            if len(rows) < page_rows:
                break
            past = sql(
                "(oo.workflow_uuid, oo.function_id) > ({id}, {step})",
                id=rows[-1]["workflow_uuid"],
                step=rows[-1]["function_id"],
            )


def step_errors(db: Connection, ids: Sequence[str]) -> Iterator[tuple[str, Stored]]:
    """Each after its workflow's ID."""
    for rows in step_pages(db, ids, step_columns(db, 4), step_failed(db), ERRORS_AT_ONCE):
        for row in rows:
            if error := step_from_row(row).error:
                yield row["workflow_uuid"], error

"""A workflow's steps, in keyset pages."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import accumulate, chain
from typing import NamedTuple

from dbos_tui.db.connection import Connection
from dbos_tui.db.queries.framework_rows import outcome, returned_a_failure
from dbos_tui.db.queries.payloads import cell_columns, stored_from_row
from dbos_tui.db.sql import FALSE, NULL, TRUE, Row, Sql, sql
from dbos_tui.model.stored import Cell, Slot, Stored
from dbos_tui.model.workflow import Step

STEP_PAGE = 100
# Enough for a step's one-line summary. Errors get more: they carry stack traces, and are rare.
SUMMARY_OUTPUT_BYTES = 2_000
SUMMARY_ERROR_BYTES = 64_000
LONG_PAGE = 1_000
PAGE_BYTES = 4_000_000


def step_columns(db: Connection, output_bytes: int = SUMMARY_OUTPUT_BYTES) -> Sql:
    """Return the columns of operation_outputs `oo` that `step_from_row` needs."""

    return db.schema.sql(
        """oo.workflow_uuid, oo.function_id, {oo.function_name} AS function_name,
           {oo.child_workflow_id} AS child_workflow_id, {oo.started_at_epoch_ms} AS started_at,
           {oo.completed_at_epoch_ms} AS completed_at, {oo.serialization} AS serialization,
           {output}, {error}""",
        output=cell_columns(db, "operation_outputs", "oo", "output", output_bytes),
        error=error_columns(db, max(output_bytes, SUMMARY_ERROR_BYTES)),
    )


def error_columns(db: Connection, whole_bytes: int) -> Sql:
    """Return the columns of operation_outputs `oo` that `step_error` needs."""
    size = db.dialect.cell_size("operation_outputs", "oo", "output")
    return sql(
        """{error}, CASE WHEN {returned} THEN substr(oo.output, 1, {most}) END AS returned,
           {size} AS returned_size, {size} > {most} AS returned_cut""",
        error=cell_columns(db, "operation_outputs", "oo", "error", whole_bytes),
        returned=returned_a_failure(db),
        size=size,
        most=whole_bytes,
    )


def step_error(row: Row) -> Stored | None:
    """Return the step's error, or else its output if that is a failure which a framework returned."""
    returned = stored_from_row(row, "returned", Slot.ERROR, _cell(row, "output"))
    return step_payload(row, Slot.ERROR) or returned


def step_payload(row: Row, slot: Slot) -> Stored | None:
    """Return a step's output or error from a row that has its key and its `cell_columns`."""
    return stored_from_row(row, slot.value, slot, _cell(row, slot.value))


def _cell(row: Row, column: str) -> Cell:
    key = (("workflow_uuid", row["workflow_uuid"]), ("function_id", row["function_id"]))
    return Cell("operation_outputs", column, key)


def step_from_row(row: Row) -> Step:
    return Step(
        function_id=row["function_id"],
        name=row["function_name"] or "",
        output=step_payload(row, Slot.OUTPUT),
        error=step_error(row),
        child_id=row["child_workflow_id"] or None,
        child_status=row.get("child_status"),
        started_at=row["started_at"],
        completed_at=row["completed_at"],
        key=row.get("written_key"),
        copied=bool(row.get("copied")),
    )


def select_steps(
    db: Connection,
    workflow_id: str,
    after: int | None = None,
    *,
    forward: bool = True,
    limit: int = STEP_PAGE,
    output_bytes: int = SUMMARY_OUTPUT_BYTES,
) -> Sql:
    """Select one page of a workflow's steps, going forward or backward from step `after`."""
    db.schema.require("operation_outputs")
    past = sql("oo.function_id > {after}" if forward else "oo.function_id < {after}", after=after)
    page = sql(
        "FROM @operation_outputs oo WHERE oo.workflow_uuid = {id} AND {past}"
        " ORDER BY oo.function_id {direction} LIMIT {limit}",
        id=workflow_id,
        past=TRUE if after is None else past,
        direction=sql("ASC" if forward else "DESC"),
        limit=limit,
    )
    return db.schema.sql(
        """WITH stream_keys AS MATERIALIZED ({stream_keys})
           SELECT {columns}, {key} AS written_key, {copied} AS copied,
                  (SELECT COALESCE({outcome}, ws.status) FROM @workflow_status ws
                   WHERE ws.workflow_uuid = {oo.child_workflow_id}) AS child_status {page}""",
        stream_keys=_select_stream_keys(db, workflow_id, page),
        columns=step_columns(db, output_bytes),
        outcome=outcome(db.schema),
        key=_written_key(db),
        copied=was_copied(db, workflow_id),
        page=page,
    )


def steps_from_rows(rows: list[Row]) -> list[Step]:
    """Return the steps in order. Every step before a copied one is marked copied, as a fork copies a
    prefix.
    """
    steps = sorted(map(step_from_row, rows), key=lambda step: step.function_id)
    last_copied = max((step.function_id for step in steps if step.copied), default=-1)
    return [replace(step, copied=True) if step.function_id < last_copied else step for step in steps]


def read_steps(
    db: Connection,
    workflow_id: str,
    after: int | None = None,
    *,
    forward: bool = True,
    limit: int = STEP_PAGE,
) -> list[Step]:
    return steps_from_rows(db.rows(select_steps(db, workflow_id, after, forward=forward, limit=limit)))


def all_steps(db: Connection, workflow_id: str, output_bytes: int = SUMMARY_OUTPUT_BYTES) -> Iterator[Step]:
    """Yield every step of a workflow."""
    return chain.from_iterable(step_pages(db, workflow_id, output_bytes))


def step_pages(
    db: Connection, workflow_id: str, output_bytes: int, after: int | None = None
) -> Iterator[list[Step]]:
    """Yield a workflow's steps, or those past step `after`, in pages of a bounded size in bytes."""
    measure = partial(_next_page, db, workflow_id, max(output_bytes, SUMMARY_ERROR_BYTES))
    extent = measure(after)
    while True:
        select = select_steps(db, workflow_id, after, limit=extent.steps, output_bytes=output_bytes)
        if extent.end is None:
            yield steps_from_rows(db.rows(select))
            return
        rows, following = db.together(partial(db.rows, select), partial(measure, extent.end))
        if not (page := steps_from_rows(rows)):
            return
        rows.clear()
        yield page
        after = page[-1].function_id
        extent = following if after == extent.end else measure(after)  # a step may have filled a gap


class _PageExtent(NamedTuple):
    steps: int
    end: int | None  # the ID of its last step, or None if no page follows


def _next_page(db: Connection, workflow_id: str, whole_bytes: int, after: int | None) -> _PageExtent:
    """Return how many steps fit in the next page, and where it ends."""
    db.schema.require("operation_outputs")
    output, error = (db.dialect.cell_size("operation_outputs", "oo", each) for each in ("output", "error"))
    sizes = db.query(
        "SELECT oo.function_id, {output} AS output, {error} AS error FROM @operation_outputs oo"
        " WHERE oo.workflow_uuid = {id} AND {past} ORDER BY oo.function_id LIMIT {limit}",
        output=output,
        error=error,
        id=workflow_id,
        past=TRUE if after is None else sql("oo.function_id > {after}", after=after),
        limit=LONG_PAGE,
    )
    totals = accumulate(
        sum(min(row[each] or 0, whole_bytes) for each in ("output", "error")) for row in sizes
    )
    fitting = max(sum(total <= PAGE_BYTES for total in totals), 1)
    is_last = len(sizes) <= fitting < LONG_PAGE
    return _PageExtent(fitting, None if is_last else sizes[fitting - 1]["function_id"])


def _select_stream_keys(db: Connection, workflow_id: str, page: Sql) -> Sql:
    """Select the stream key that each step of a page wrote to. No index has the step, so this runs once."""
    if not db.schema.has("streams", "function_id"):
        return sql("SELECT 0 AS function_id, '' AS key WHERE FALSE")
    return sql(
        """SELECT function_id, min(key) AS key FROM @streams WHERE workflow_uuid = {id}
           AND function_id >= (SELECT min(function_id) FROM (SELECT oo.function_id {page}) p)
           AND function_id <= (SELECT max(function_id) FROM (SELECT oo.function_id {page}) p)
           GROUP BY function_id""",
        id=workflow_id,
        page=page,
    )


def _written_key(db: Connection) -> Sql:
    """Return SQL for the event or stream key that step `oo` wrote, taken from the row that it wrote."""
    event = sql(
        "(SELECT w.key FROM @workflow_events_history w"
        " WHERE w.workflow_uuid = oo.workflow_uuid AND w.function_id = oo.function_id LIMIT 1)"
    )
    return sql(
        "CASE WHEN oo.function_name = 'DBOS.setEvent' THEN {event}"
        " WHEN oo.function_name IN ('DBOS.writeStream', 'DBOS.closeStream')"
        " THEN (SELECT w.key FROM stream_keys w WHERE w.function_id = oo.function_id) END",
        event=event if db.schema.has("workflow_events_history", "function_id") else NULL,
    )


def was_copied(db: Connection, workflow_id: str | Sql) -> Sql:
    """Return a test that a fork copied step `oo` from its original.

    The step is compared with the original's step, or else with the fork's creation time, which SQLite may
    round to the second.
    """
    schema = db.schema
    if not (
        schema.has("workflow_status", "forked_from")
        and schema.has("operation_outputs", "started_at_epoch_ms")
    ):
        return FALSE
    return sql(
        """CASE WHEN (SELECT NULLIF(forked_from, '') FROM @workflow_status WHERE workflow_uuid = {id}) IS NULL
             THEN FALSE
           ELSE COALESCE(
             (SELECT COALESCE(twin.started_at_epoch_ms = oo.started_at_epoch_ms,
                              twin.child_workflow_id = oo.child_workflow_id)
              FROM @operation_outputs twin WHERE twin.function_id = oo.function_id
              AND twin.workflow_uuid = (SELECT forked_from FROM @workflow_status WHERE workflow_uuid = {id})),
             oo.started_at_epoch_ms < (SELECT created_at FROM @workflow_status WHERE workflow_uuid = {id}))
           END""",
        id=workflow_id,
    )

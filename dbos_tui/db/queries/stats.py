"""The columns of workflows and steps that `stats` and `contrast` read."""

from collections.abc import Iterator, Sequence
from functools import partial

from dbos_tui.db.connection import Connection
from dbos_tui.db.queries.framework_rows import counted_status
from dbos_tui.db.queries.payloads import cell_columns
from dbos_tui.db.queries.steps.bulk import step_pages
from dbos_tui.db.queries.steps.listing import was_copied
from dbos_tui.db.queries.workflows.filter_conditions import ended_at, step_failed, took
from dbos_tui.db.queries.workflows.first_start import due_at
from dbos_tui.db.queries.workflows.listing import Listing
from dbos_tui.db.sql import TRUE, Row, Sql, join, name, sql, statuses
from dbos_tui.model import status
from dbos_tui.model.workflow import INTERNAL_QUEUE

STEPS_AT_ONCE = 10_000
FIRST_STEPS = 25
RESULT_BYTES = 2_000

# By filter key.
COLUMNS = {
    "name": "name",
    "app": "application_name",
    "version": "application_version",
    "queue": "queue_name",
    "executor": "executor_id",
    "partition": "queue_partition_key",
    "user": "authenticated_user",
}


def column_of(db: Connection, filter_key: str) -> Sql:
    """Return the column of `ws` that one of `COLUMNS` names. Raise Unsupported if the schema lacks it."""
    db.schema.require("workflow_status", COLUMNS[filter_key])
    return sql("NULLIF(ws.{column}, '')", column=name(COLUMNS[filter_key]))


def attribute(db: Connection, key: str) -> Sql:
    """Return SQL for one attribute of `ws` as text. Raise Unsupported if the schema has no attributes."""
    db.schema.require("workflow_status", "attributes")
    return db.dialect.json_member(sql("ws.attributes"), key)


def run_columns(db: Connection, key: Sql, *, at_end: bool) -> Sql:
    """Return the columns of `ws` for statistics grouped by `key`.

    `at` is the run's end if `at_end`, or else its creation. `queued` leaves out a delay. It is NULL after
    a recovery, which overwrites the start, and on the internal queue, where a resume puts work that was
    never queued.
    """
    return db.schema.sql(
        """ws.workflow_uuid AS id, ws.name, {key} AS key, {status} AS status,
           {at} AS at, {took} AS took,
           CASE WHEN {ws.queue_name} NOT IN ('', {internal}) AND COALESCE({attempts}, 0) <= 1
           THEN {ws.started_at_epoch_ms} - {due} END AS queued,
           {ws.queue_name} NOT IN ('', {internal}) AND {attempts} > 1 AS was_requeued,
           ws.status IN {failed} AS stored_as_failed""",
        failed=statuses(*status.FAILED),
        key=key,
        at=_time_in_period(db, at_end),
        status=counted_status(db.schema),
        due=due_at(db.schema),
        took=took(db),
        internal=INTERNAL_QUEUE,
        attempts=db.schema.column("workflow_status", "ws", "recovery_attempts", sql("0")),
    )


def step_owner_columns(db: Connection, *, at_end: bool) -> Sql:
    """Return the SQL columns `id`, `forked_from` and `at` of workflow `ws`, which `own_steps` needs.

    `at` is the workflow's end if `at_end`, or else its creation.
    """
    columns = "ws.workflow_uuid AS id, {at} AS at, {ws.forked_from} AS forked_from"
    return db.schema.sql(columns, at=_time_in_period(db, at_end))


def _time_in_period(db: Connection, at_end: bool) -> Sql:
    return sql("COALESCE({ended}, ws.created_at)", ended=ended_at(db)) if at_end else sql("ws.created_at")


def may_have_steps(db: Connection) -> Sql:
    """Return a condition that excludes workflows that have never run, which would add nothing to a sample."""
    if not db.schema.has("workflow_status", "recovery_attempts"):
        return TRUE
    # Resuming resets the attempts, but also updates the row.
    return sql(
        "(ws.status || '' NOT IN {waiting} OR ws.recovery_attempts > 0 OR ws.updated_at > ws.created_at)",
        waiting=statuses(status.ENQUEUED, status.DELAYED),
    )


def own_steps(db: Connection, owners: Sequence[Row]) -> Iterator[list[Row]]:
    """Yield pages of the steps that these workflows ran themselves, without those that a fork copied."""
    columns = db.schema.sql(
        """oo.workflow_uuid, oo.function_id, {oo.function_name} AS name, {failed} AS failed,
           CAST({oo.completed_at_epoch_ms} AS bigint) - CAST({oo.started_at_epoch_ms} AS bigint) AS took""",
        failed=step_failed(db),
    )
    own = sql("NOT COALESCE({copied}, FALSE)", copied=was_copied(db, sql("oo.workflow_uuid")))
    for forks in (False, True):
        ids = [owner["id"] for owner in owners if bool(owner["forked_from"]) == forks]
        yield from step_pages(db, ids, columns, own if forks else TRUE, STEPS_AT_ONCE)


def trait_columns(db: Connection) -> Sql:
    """Return the SQL columns by which groups of workflows `ws` are compared, such as status and
    attributes.

    Each of `COLUMNS` is named by its filter key.
    """
    column = partial(db.schema.column, "workflow_status", "ws")
    named = (sql("{column} AS {key}", column=column(c), key=name(key)) for key, c in COLUMNS.items())
    return db.schema.sql(
        """ws.workflow_uuid AS id, {status} AS status, ws.created_at, {ws.attributes} AS attributes,
           {ws.recovery_attempts} AS attempts, {named}""",
        status=counted_status(db.schema),
        named=join(", ", named),
    )


def read_traits(db: Connection, ids: Sequence[str]) -> list[Row]:
    """Return the `trait_columns` of these workflows."""
    select = "SELECT {columns} FROM @workflow_status ws WHERE ws.workflow_uuid {in_ids}"
    return list(db.query_ids(select, ids, columns=trait_columns(db)))


def why_no_results(db: Connection) -> str | None:
    """Return why the results of steps cannot be read by name, or None if they can."""
    return db.schema.lacks("operation_outputs", "function_name") or db.schema.lacks(
        "operation_outputs", "output"
    )


def first_steps(db: Connection, ids: Sequence[str]) -> list[Row]:
    """Return these workflows' steps up to number `FIRST_STEPS` in order, with their outputs."""
    if why_no_results(db):
        return []
    select = """SELECT oo.workflow_uuid, oo.function_id, oo.function_name AS name, {failed} AS failed,
                       {oo.serialization} AS serialization, {output}
                FROM @operation_outputs oo WHERE oo.workflow_uuid {in_ids} AND oo.function_id <= {last}
                ORDER BY oo.workflow_uuid, oo.function_id"""
    output = cell_columns(db, "operation_outputs", "oo", "output", RESULT_BYTES)
    return db.query_ids(select, ids, failed=step_failed(db), output=output, last=FIRST_STEPS)


def not_matching(listing: Listing) -> Sql:
    """Return the condition that a workflow does not match the listing's filter."""
    return sql("NOT COALESCE({where}, FALSE)", where=listing.where)

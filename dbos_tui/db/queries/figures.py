"""What statistics and contrasts read of each workflow and step."""

from collections.abc import Iterator, Sequence

from dbos_tui.db.connection import Connection, in_batches
from dbos_tui.db.queries.conditions import ended_at, step_failed, took
from dbos_tui.db.queries.listing import Listing
from dbos_tui.db.queries.many_steps import step_pages
from dbos_tui.db.queries.steps import was_copied
from dbos_tui.db.sql import TRUE, Row, Sql, join, name, sql, statuses
from dbos_tui.model import status

STEPS_AT_ONCE = 10_000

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


def _column(db: Connection, column: str) -> Sql:
    return db.schema.column("workflow_status", "ws", column)


def run_columns(db: Connection, by: str, *, at_end: bool) -> Sql:
    """`at` places the run in the period. A delay is no time spent queued."""
    db.schema.require("workflow_status", COLUMNS[by])
    started, due = _column(db, "started_at_epoch_ms"), _column(db, "delay_until_epoch_ms")
    return sql(
        """ws.workflow_uuid AS id, NULLIF({key}, '') AS key, ws.name, ws.status, {at} AS at,
           {took} AS took,
           CASE WHEN {queue} <> '' THEN {started} - CASE WHEN {due} BETWEEN ws.created_at AND {started}
             THEN {due} ELSE ws.created_at END END AS queued""",
        key=_column(db, COLUMNS[by]),
        at=sql("COALESCE({ended}, ws.created_at)", ended=ended_at(db)) if at_end else sql("ws.created_at"),
        took=took(db),
        queue=_column(db, "queue_name"),
        started=started,
        due=sql("CAST({due} AS bigint)", due=due),
    )


def step_owner_columns(db: Connection, *, at_end: bool) -> Sql:
    return sql(
        "ws.workflow_uuid AS id, {at} AS at, {original} AS forked_from",
        at=sql("COALESCE({ended}, ws.created_at)", ended=ended_at(db)) if at_end else sql("ws.created_at"),
        original=_column(db, "forked_from"),
    )


def may_have_steps(db: Connection) -> Sql:
    """Leaves out a backlog that has never run, which would fill a sample with nothing."""
    if not db.schema.has("workflow_status", "recovery_attempts"):
        return TRUE
    # Resuming resets the attempts, but also updates the row.
    return sql(
        "(ws.status || '' NOT IN {waiting} OR ws.recovery_attempts > 0 OR ws.updated_at > ws.created_at)",
        waiting=statuses(status.ENQUEUED, status.DELAYED),
    )


def own_steps(db: Connection, owners: Sequence[Row]) -> Iterator[list[Row]]:
    """The steps that these workflows ran themselves: not those that a fork copied."""

    def column(which: str) -> Sql:
        return db.schema.column("operation_outputs", "oo", which)

    columns = sql(
        "oo.workflow_uuid, oo.function_id, {name} AS name, {failed} AS failed, {ended} - {started} AS took",
        name=column("function_name"),
        failed=step_failed(db),
        ended=sql("CAST({time} AS bigint)", time=column("completed_at_epoch_ms")),
        started=sql("CAST({time} AS bigint)", time=column("started_at_epoch_ms")),
    )
    own = sql("NOT COALESCE({copied}, FALSE)", copied=was_copied(db, sql("oo.workflow_uuid")))
    for forks in (False, True):
        ids = [owner["id"] for owner in owners if bool(owner["forked_from"]) == forks]
        yield from step_pages(db, ids, columns, own if forks else TRUE, STEPS_AT_ONCE)


def trait_columns(db: Connection) -> Sql:
    """Each of `COLUMNS` under its filter key."""
    named = (sql("{column} AS {key}", column=_column(db, c), key=name(key)) for key, c in COLUMNS.items())
    return sql(
        "ws.workflow_uuid AS id, ws.status, ws.created_at, {attributes} AS attributes, {named}",
        attributes=_column(db, "attributes"),
        named=join(", ", named),
    )


def read_traits(db: Connection, ids: Sequence[str]) -> list[Row]:
    select = "SELECT {columns} FROM @workflow_status ws WHERE ws.workflow_uuid IN {ids}"
    return [
        row for batch in in_batches(ids) for row in db.rows(sql(select, columns=trait_columns(db), ids=batch))
    ]


def not_matching(listing: Listing) -> Sql:
    return sql("NOT COALESCE({where}, FALSE)", where=listing.where)

"""Counts the rows that an application owns. No index covers owners, so history is read in slices."""

from dataclasses import dataclass

from dbos_tui.db.connection import Connection
from dbos_tui.db.queries.workflows.listing import in_flight, status_is
from dbos_tui.db.sql import TRUE, Sql, all_of, any_of, join, sql, table
from dbos_tui.model import status

COUNTED_ROWS = 50_000
ROWS_PER_SLICE = 5_000

DEFINITIONS = ("queues", "workflow_schedules", "application_versions", "durable_object_state")
HISTORY = ("workflow_status", "operation_outputs")


@dataclass(frozen=True)
class Owners:
    """An application, the unclaimed rows, or both. Unlike a scope, an application excludes unclaimed rows."""

    app: str | None
    unclaimed: bool = False

    @property
    def sql_condition(self) -> Sql:
        """Return the SQL condition that a row `ws` belongs to these owners."""
        named = [] if self.app is None else [sql("ws.application_name = {app}", app=self.app)]
        return any_of([*named, *([sql("ws.application_name IS NULL")] if self.unclaimed else [])])


@dataclass(frozen=True)
class TableRows:
    """The rows of a table that meet a condition, in which the table's alias is `ws`."""

    table: str
    condition: Sql = TRUE


@dataclass(frozen=True)
class OwnedCounts:
    """An application's row counts by table: definitions and active workflows in `live`, the rest in
    `history`.
    """

    live: dict[str, int]  # by table; of workflow_status, the active rows
    history: dict[str, int]
    history_is_whole: bool  # False when only the first rows of a table were counted


def live_rows(db: Connection) -> list[TableRows]:
    """Return the rows that must change owner in one transaction to keep working, as conditions by table.

    They are the queues, schedules, versions, durable object state and active workflows.
    """
    waits = (name for name in (status.DELAYED, status.SUSPENDED) if name in db.schema.active_statuses)
    active = [in_flight(), *map(status_is, waits)]
    return [
        *(TableRows(name) for name in DEFINITIONS if db.schema.has(name, "application_name")),
        *(TableRows("workflow_status", condition) for condition in active),
    ]


def history_rows(db: Connection, after: str | None, through: str | None) -> list[TableRows]:
    """Return the workflow rows and step rows in a range of workflow IDs. None leaves that end open."""
    bounds = [] if after is None else [sql("ws.workflow_uuid > {id}", id=after)]
    bounds += [] if through is None else [sql("ws.workflow_uuid <= {id}", id=through)]
    return [TableRows(name, all_of(bounds)) for name in HISTORY if db.schema.has(name, "application_name")]


def slice_end(db: Connection, after: str | None) -> str | None:
    """Return the workflow ID that ends the next `ROWS_PER_SLICE` workflows or steps, or None if fewer
    remain.
    """
    edges = (
        sql(
            "SELECT id FROM (SELECT ws.workflow_uuid AS id FROM {table} ws WHERE {condition}"
            " ORDER BY ws.workflow_uuid LIMIT 1 OFFSET {rows}) edge",
            table=table(part.table),
            condition=part.condition,
            rows=ROWS_PER_SLICE - 1,
        )
        for part in history_rows(db, after, None)
    )
    (nearest,) = db.query("SELECT min(id) AS id FROM ({edges}) s", edges=join(" UNION ALL ", edges))
    end: str | None = nearest["id"]
    return end


def count_owned(db: Connection, owners: Owners, parts: list[TableRows]) -> dict[str, int]:
    """Count the rows in `parts` that belong to the owners, by table."""
    found = db.run(
        [
            sql(
                "SELECT count(*) AS total FROM {table} ws WHERE {condition} AND {held}",
                table=table(part.table),
                condition=part.condition,
                held=owners.sql_condition,
            )
            for part in parts
        ]
    )
    counts = dict.fromkeys((part.table for part in parts), 0)
    for part, rows in zip(parts, found, strict=True):
        counts[part.table] += rows[0]["total"]
    return counts


def read_owned_counts(db: Connection, owners: Owners) -> OwnedCounts:
    """Count the owners' rows: those in use exactly, and history among each table's first `COUNTED_ROWS`."""
    samples = db.batch(
        **{
            part.table: sql(
                "SELECT count(*) AS seen, count(CASE WHEN {held} THEN 1 END) AS held"
                " FROM (SELECT application_name FROM {table} LIMIT {rows}) ws",
                held=owners.sql_condition,
                table=table(part.table),
                rows=COUNTED_ROWS,
            )
            for part in history_rows(db, None, None)
        }
    )
    return OwnedCounts(
        count_owned(db, owners, live_rows(db)),
        {name: rows[0]["held"] for name, rows in samples.items()},
        all(rows[0]["seen"] < COUNTED_ROWS for rows in samples.values()),
    )


def last_activity(db: Connection, app: str, since: int) -> int | None:
    """Return when the application last updated one of the newest workflows, if that was after `since`."""
    time: int | None = db.query(
        """SELECT max(updated_at) AS time FROM (SELECT application_name, updated_at FROM @workflow_status
           ORDER BY created_at DESC LIMIT {rows}) ws WHERE {held} AND updated_at > {since}""",
        rows=ROWS_PER_SLICE,
        held=Owners(app).sql_condition,
        since=since,
    )[0]["time"]
    return time

"""Which rows an owner holds. No index covers owners, so history is taken a slice at a time."""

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
    """An application, the unclaimed rows, or both. Unlike a scope, one does not bring in the other."""

    app: str | None
    unclaimed: bool = False

    @property
    def hold(self) -> Sql:
        named = [] if self.app is None else [sql("ws.application_name = {app}", app=self.app)]
        return any_of([*named, *([sql("ws.application_name IS NULL")] if self.unclaimed else [])])


@dataclass(frozen=True)
class Part:
    """Some rows of a table, which is `ws` in the condition."""

    table: str
    condition: Sql = TRUE


@dataclass(frozen=True)
class Holdings:
    live: dict[str, int]  # by table; of workflow_status, the active rows
    history: dict[str, int]
    history_is_whole: bool  # False when only the first rows of a table were counted


def live_parts(db: Connection) -> list[Part]:
    """What must change hands together for the application to keep working."""
    waits = (name for name in (status.DELAYED, status.SUSPENDED) if name in db.schema.active_statuses)
    active = [in_flight(), *map(status_is, waits)]
    return [
        *(Part(name) for name in DEFINITIONS if db.schema.has(name, "application_name")),
        *(Part("workflow_status", condition) for condition in active),
    ]


def history_parts(db: Connection, after: str | None, through: str | None) -> list[Part]:
    """Workflows and steps in a range of IDs. None is an open end."""
    bounds = [] if after is None else [sql("ws.workflow_uuid > {id}", id=after)]
    bounds += [] if through is None else [sql("ws.workflow_uuid <= {id}", id=through)]
    return [Part(name, all_of(bounds)) for name in HISTORY if db.schema.has(name, "application_name")]


def slice_end(db: Connection, after: str | None) -> str | None:
    """The ID at which either table has given a slice's worth of rows; None if neither has that many."""
    edges = (
        sql(
            "SELECT id FROM (SELECT ws.workflow_uuid AS id FROM {table} ws WHERE {condition}"
            " ORDER BY ws.workflow_uuid LIMIT 1 OFFSET {rows}) edge",
            table=table(part.table),
            condition=part.condition,
            rows=ROWS_PER_SLICE - 1,
        )
        for part in history_parts(db, after, None)
    )
    (nearest,) = db.query("SELECT min(id) AS id FROM ({edges}) s", edges=join(" UNION ALL ", edges))
    end: str | None = nearest["id"]
    return end


def count_held(db: Connection, owners: Owners, parts: list[Part]) -> dict[str, int]:
    found = db.run(
        [
            sql(
                "SELECT count(*) AS total FROM {table} ws WHERE {condition} AND {held}",
                table=table(part.table),
                condition=part.condition,
                held=owners.hold,
            )
            for part in parts
        ]
    )
    counts = dict.fromkeys((part.table for part in parts), 0)
    for part, rows in zip(parts, found, strict=True):
        counts[part.table] += rows[0]["total"]
    return counts


def read_holdings(db: Connection, owners: Owners) -> Holdings:
    samples = db.batch(
        **{
            part.table: sql(
                "SELECT count(*) AS seen, count(CASE WHEN {held} THEN 1 END) AS held"
                " FROM (SELECT application_name FROM {table} LIMIT {rows}) ws",
                held=owners.hold,
                table=table(part.table),
                rows=COUNTED_ROWS,
            )
            for part in history_parts(db, None, None)
        }
    )
    return Holdings(
        count_held(db, owners, live_parts(db)),
        {name: rows[0]["held"] for name, rows in samples.items()},
        all(rows[0]["seen"] < COUNTED_ROWS for rows in samples.values()),
    )


def last_activity(db: Connection, app: str, since: int) -> int | None:
    """When it last changed one of the newest workflows, if that was after `since`."""
    time: int | None = db.query(
        """SELECT max(updated_at) AS time FROM (SELECT application_name, updated_at FROM @workflow_status
           ORDER BY created_at DESC LIMIT {rows}) ws WHERE {held} AND updated_at > {since}""",
        rows=ROWS_PER_SLICE,
        held=Owners(app).hold,
        since=since,
    )[0]["time"]
    return time

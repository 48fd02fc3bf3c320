"""Which applications share the database. No table lists them, so we gather cheap evidence."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from dbos_tui.db.connection import Connection
from dbos_tui.db.queries.counting import IN_FLIGHT_CAP, by_page, in_flight_limit
from dbos_tui.db.queries.listing import TABLE_SLICE, in_flight, status_is
from dbos_tui.db.queries.newest import select_newest
from dbos_tui.db.queries.versions import select_versions, version_from_row
from dbos_tui.db.sql import TRUE, Row, Sql, join, sql, table
from dbos_tui.model import status
from dbos_tui.model.resources import Version
from dbos_tui.model.times import DAY
from dbos_tui.model.workflow import Sample

WINDOW = DAY
WINDOW_ROWS = 70_000
BUCKETS = 12
MOST_OWNERS = 20_000
SAMPLE_ROWS = 2_000


@dataclass(frozen=True)
class Census:
    names: frozenset[str | None]
    versions: tuple[Version, ...]
    in_flight: Counter[str | None]
    in_flight_capped: bool
    tallies: list[Row]  # a `total` for each `app`, `status` and `bucket`
    window_since: int
    samples: tuple[Sample, ...]


def _select_samples(db: Connection, rows: Sql) -> Sql:
    return db.schema.sql(
        """SELECT app, tag, max(workflow_uuid) AS workflow_id
           FROM (SELECT {ws.application_name} AS app, {ws.serialization} AS tag, ws.workflow_uuid
                 FROM @workflow_status ws {rows}) s
           GROUP BY app, tag""",
        rows=rows,
    )


def _select_in_flight(db: Connection) -> Sql:
    waits = [name for name in (status.DELAYED, status.SUSPENDED) if name in db.schema.active_statuses]
    capped = sql("LIMIT {cap}", cap=IN_FLIGHT_CAP)
    sources = [(in_flight(), in_flight_limit(db)), *((status_is(name), capped) for name in waits)]
    select = """SELECT app, count(*) AS total
                FROM (SELECT {ws.application_name} AS app FROM @workflow_status ws WHERE {where} {limit}) s
                GROUP BY app"""
    return join(" UNION ALL ", (db.schema.sql(select, where=where, limit=limit) for where, limit in sources))


def _select_owners(db: Connection, table_name: str) -> Sql | None:
    if not db.schema.has(table_name, "application_name"):
        return None
    return sql(
        "SELECT DISTINCT application_name AS app FROM {table} LIMIT {most}",
        table=table(table_name),
        most=MOST_OWNERS,
    )


def _select_from_statistics(db: Connection) -> Sql | None:
    if not (db.dialect.is_postgres and db.schema.has("workflow_status", "application_name")):
        return None
    return sql(
        """SELECT unnest(CAST(CAST(most_common_vals AS text) AS text[])) AS app FROM pg_stats
           WHERE schemaname = {schema} AND tablename = 'workflow_status' AND attname = 'application_name'""",
        schema=db.schema.name,
    )


def _select_edge(times: Sql, rows: int) -> Sql:
    """The time of the first row past the newest `rows`, if there is one."""
    return sql(
        "SELECT ws.created_at FROM @workflow_status ws WHERE {times}"
        " ORDER BY ws.created_at DESC LIMIT 1 OFFSET {rows}",
        times=times,
        rows=rows,
    )


def _select_sample_edge(db: Connection) -> Sql:
    return sql(
        "SELECT place AS created_at FROM ({newest}) s ORDER BY place DESC LIMIT 1 OFFSET {rows}",
        newest=select_newest(db, sql("ws.status"), sql("ws.created_at"), SAMPLE_ROWS + 1),
        rows=SAMPLE_ROWS,
    )


def read_census(db: Connection) -> Census:
    now = db.now()
    in_window = sql("ws.created_at >= {since}", since=now - WINDOW)
    # Before a vacuum a day's rows take up too many pages, so the sample's edge serves for the window too.
    unvacuumed = db.schema.unvacuumed
    edges = db.batch(
        window=None if unvacuumed else _select_edge(in_window, WINDOW_ROWS),
        sample=_select_sample_edge(db),
    )
    reached = [int(row["created_at"]) for row in edges["sample" if unvacuumed else "window"]]
    since = max([now - WINDOW, *(edge + 1 for edge in reached)])
    newest = sql("ORDER BY ws.created_at DESC LIMIT {rows}", rows=SAMPLE_ROWS)
    if unvacuumed and reached:
        newest = sql("WHERE ws.created_at >= {edge} LIMIT {rows}", edge=reached[0], rows=2 * SAMPLE_ROWS)
    found = db.batch(
        versions=select_versions(db),
        queues=_select_owners(db, "queues"),
        schedules=_select_owners(db, "workflow_schedules"),
        # Statistics can be out of date, and a table that the sample covers has no need of them.
        statistics=_select_from_statistics(db) if edges["sample"] else None,
        by_page=by_page(db),
        samples=_select_samples(db, newest),
        in_flight=_select_in_flight(db),
        tallies=db.schema.sql(
            """SELECT {ws.application_name} AS app, ws.status, count(*) AS total,
                      CAST(ws.created_at - {since} AS bigint) / {width} AS bucket
               FROM @workflow_status ws WHERE ws.created_at >= {since} GROUP BY 1, 2, 4""",
            since=since,
            width=max((now - since) // BUCKETS + 1, 1),
        ),
    )
    del found["by_page"]
    versions = tuple(map(version_from_row, found.pop("versions")))
    counts: Counter[str | None] = Counter()
    for row in found["in_flight"]:
        counts[row["app"]] += row["total"]
    return Census(
        names=frozenset(row["app"] for rows in found.values() for row in rows) | {v.app for v in versions},
        versions=versions,
        in_flight=counts,
        in_flight_capped=sum(counts.values()) >= IN_FLIGHT_CAP,
        tallies=found["tallies"],
        window_since=since,
        samples=tuple(Sample(**row) for row in found["samples"]),
    )


def owners_by_slice(db: Connection) -> Iterator[tuple[list[Sample], int | None]]:
    """Every owner of any row, a slice at a time, with the time reached (None at the end)."""
    before = TRUE
    while True:
        edges = db.rows(_select_edge(before, TABLE_SLICE))
        edge = edges[0]["created_at"] if edges else None
        within = TRUE if edge is None else sql("ws.created_at >= {edge}", edge=edge)
        rows = db.rows(_select_samples(db, sql("WHERE {before} AND {within}", before=before, within=within)))
        yield [Sample(**row) for row in rows], edge
        if edge is None:
            return
        before = sql("ws.created_at < {edge}", edge=edge)

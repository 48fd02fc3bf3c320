"""Finds the applications that share the database. No table lists them, so several tables are sampled."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from dbos_tui.db.connection import Connection
from dbos_tui.db.queries.applications.versions import select_versions, version_from_row
from dbos_tui.db.queries.counting import IN_FLIGHT_CAP, force_bitmap_scans, in_flight_limit
from dbos_tui.db.queries.framework_rows import counted_status
from dbos_tui.db.queries.newest import select_newest
from dbos_tui.db.queries.workflows.listing import TABLE_SLICE, in_flight, status_is
from dbos_tui.db.sql import TRUE, Row, Sql, join, sql, table
from dbos_tui.model import status
from dbos_tui.model.resources import Version
from dbos_tui.model.times import DAY
from dbos_tui.model.workflow import LanguageSample

WINDOW = DAY
WINDOW_ROWS = 70_000
BUCKETS = 12
MOST_OWNERS = 20_000
SAMPLE_ROWS = 2_000


@dataclass(frozen=True)
class ApplicationSurvey:
    """The applications that were found, with their versions, active counts and recent counts."""

    names: frozenset[str | None]
    versions: tuple[Version, ...]
    in_flight: Counter[str | None]
    in_flight_capped: bool
    tallies: list[Row]  # a `total` for each `app`, `status` and `bucket`
    window_since: int
    samples: tuple[LanguageSample, ...]


def _select_samples(db: Connection, rows: Sql) -> Sql:
    """Select one workflow ID for each application and serialization tag, among the rows that `rows` picks."""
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
    """Select the application names that Postgres's planner statistics list as common."""
    if not (db.dialect.is_postgres and db.schema.has("workflow_status", "application_name")):
        return None
    return sql(
        """SELECT unnest(CAST(CAST(most_common_vals AS text) AS text[])) AS app FROM pg_stats
           WHERE schemaname = {schema} AND tablename = 'workflow_status' AND attname = 'application_name'""",
        schema=db.schema.name,
    )


def _select_edge(db: Connection, rows: int, after: int | None = None, before: int | None = None) -> Sql:
    """Select the creation time of the newest workflow that is not among the newest `rows`, if there is
    one.
    """
    return sql(
        "SELECT place AS created_at FROM ({newest}) s ORDER BY place DESC LIMIT 1 OFFSET {rows}",
        newest=select_newest(db, sql("1 AS one"), sql("ws.created_at"), rows + 1, after=after, before=before),
        rows=rows,
    )


def _select_tallies(db: Connection, since: int, now: int) -> Sql:
    """Select the counts of the workflows created since a time, stopping one row past `WINDOW_ROWS`."""
    return db.schema.sql(
        """SELECT app, status, count(*) AS total, CAST(created_at - {since} AS bigint) / {width} AS bucket
           FROM (SELECT {ws.application_name} AS app, {status} AS status, ws.created_at
                 FROM @workflow_status ws WHERE ws.created_at >= {since} LIMIT {most}) s
           GROUP BY 1, 2, 4""",
        status=counted_status(db.schema),
        since=since,
        width=max((now - since) // BUCKETS + 1, 1),
        most=WINDOW_ROWS + 1,
    )


def _read_window(db: Connection) -> tuple[int, list[Row]]:
    """Return a start time, and rows that count the workflows created since then.

    It is a day ago, or later if a day holds over `WINDOW_ROWS` workflows.
    """
    now = db.now()
    since = now - WINDOW
    for edge in db.rows(_select_edge(db, WINDOW_ROWS, after=since - 1)):
        since = int(edge["created_at"]) + 1
    return since, db.batch(by_page=force_bitmap_scans(db), tallies=_select_tallies(db, since, now))["tallies"]


def survey_applications(db: Connection) -> ApplicationSurvey:
    """Return the applications that can be found without a full scan, with their workflow counts."""
    since, tallies = _read_window(db)
    is_larger_than_sample = bool(db.rows(_select_edge(db, SAMPLE_ROWS)))
    newest = sql("ORDER BY ws.created_at DESC LIMIT {rows}", rows=SAMPLE_ROWS)
    found = db.batch(
        versions=select_versions(db),
        queues=_select_owners(db, "queues"),
        schedules=_select_owners(db, "workflow_schedules"),
        # Statistics can be out of date, and a table that the sample covers has no need of them.
        statistics=_select_from_statistics(db) if is_larger_than_sample else None,
        samples=_select_samples(db, newest),
        by_page=force_bitmap_scans(db),
        in_flight=_select_in_flight(db),
    )
    del found["by_page"]
    versions = tuple(map(version_from_row, found.pop("versions")))
    counts: Counter[str | None] = Counter()
    for row in found["in_flight"]:
        counts[row["app"]] += row["total"]
    return ApplicationSurvey(
        names=frozenset(row["app"] for rows in (*found.values(), tallies) for row in rows)
        | {v.app for v in versions},
        versions=versions,
        in_flight=counts,
        in_flight_capped=sum(counts.values()) >= IN_FLIGHT_CAP,
        tallies=tallies,
        window_since=since,
        samples=tuple(LanguageSample(**row) for row in found["samples"]),
    )


def owners_by_slice(db: Connection) -> Iterator[tuple[list[LanguageSample], int | None]]:
    """Scan all workflows a slice at a time, newest first, to find every application.

    Yield each slice's sample workflows with the creation time reached, which is None after the last
    slice.
    """
    before, edge = TRUE, None
    while True:
        edges = db.rows(_select_edge(db, TABLE_SLICE, before=edge))
        edge = edges[0]["created_at"] if edges else None
        within = TRUE if edge is None else sql("ws.created_at >= {edge}", edge=edge)
        rows = db.rows(_select_samples(db, sql("WHERE {before} AND {within}", before=before, within=within)))
        yield [LanguageSample(**row) for row in rows], edge
        if edge is None:
            return
        before = sql("ws.created_at < {edge}", edge=edge)

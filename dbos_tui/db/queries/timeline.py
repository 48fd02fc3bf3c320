"""Counts workflows by when they were created and when they ended, in equal intervals of time.

A period with too many rows is sampled. Each interval is then cut into slices, the indexes give the number
of rows in each slice, and a few consecutive rows stand for them. Failures are still all read, from their
own index, since a sample could miss a short outage.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from dbos_tui.db.connection import Connection
from dbos_tui.db.queries.counting import force_bitmap_scans
from dbos_tui.db.queries.end_times import end_times
from dbos_tui.db.queries.framework_rows import counted_status
from dbos_tui.db.queries.scope import in_scope
from dbos_tui.db.queries.workflows.filter_conditions import ended_at
from dbos_tui.db.queries.workflows.listing import Listing, status_is
from dbos_tui.db.sql import FALSE, NULL_TEXT, TRUE, Row, Sql, all_of, any_of, sql, statuses
from dbos_tui.model import status
from dbos_tui.model.scope import Scope

MOST_ROWS = 2_000_000  # the newest of a period, in each index
SLICES_PER_INTERVAL = 8
OLDER_ROWS = 10_000
OUT_OF_ATTEMPTS_ROWS = 1_000
MOST_FORKS = 20_000
MOST_DEPLOYS = 1_000

_UNSUCCESSFUL = (status.ERROR, status.CANCELLED, status.OUT_OF_ATTEMPTS)
_CREATED = sql("ws.created_at")
_NO_TIME = sql("CAST(NULL AS bigint)")


class Grid(NamedTuple):
    """A period cut at the multiples of `width`. Its first and last intervals can be shorter."""

    since: int
    until: int
    width: int

    @property
    def origin(self) -> int:
        return self.since // self.width * self.width

    @property
    def edges(self) -> list[int]:
        return [self.since, *range(self.origin + self.width, self.until, self.width), self.until]


class CountBudget(NamedTuple):
    """The row limits for timeline counts: read all up to `whole`, else sample `per_slice` from each time
    span.
    """

    whole: int
    per_slice: int
    given_up: int = OUT_OF_ATTEMPTS_ROWS  # older workflows that ran out of attempts, whose ends have no index


@dataclass(frozen=True)
class IntervalCounts:
    """Counts of workflow starts and ends by time interval, and whether they are sampled or incomplete.

    A row counts `total` workflows of one `status` and `part` that started in the interval `began` and
    ended in the interval `ended`. Either can be None.
    """

    rows: list[Row]
    since: int  # later than was asked, if the period has over `MOST_ROWS`
    scanned: int
    is_sampled: bool
    has_all_failures: bool
    misses_old_work: bool  # ends have no index, and not all the older workflows were looked at


class IntervalCounter:
    """Counts how many of a filter's workflows started and ended in each time interval.

    `only` is an indexed condition that every match meets. Counts are grouped by the expression `part`,
    and with `by_id` by workflow.
    """

    def __init__(
        self,
        db: Connection,
        listing: Listing,
        *,
        only: Sql = TRUE,
        part: Sql = NULL_TEXT,
        by_id: bool = False,
    ) -> None:
        self._db, self._where, self._part = db, listing.where, part
        self._id = sql("ws.workflow_uuid") if by_id else NULL_TEXT
        walks = [each.where for each in listing.walks()]
        self._only = all_of([only, TRUE if TRUE in walks else any_of(walks)])
        self._ends = end_times(db.schema)
        self._unindexed = sql("ws.completed_at IS NULL") if self._ends.is_indexed else TRUE

    def count(self, grid: Grid, budget: CountBudget) -> IntervalCounts:
        """Count the workflows that started and ended in each interval of the grid, sampling past the
        budget.

        It takes two round trips, or three if some SDK here records no end times.
        """
        sizes, failures = self._measure(grid, budget)
        cut_at = [int(each["oldest"]) + 1 for each in sizes if each["total"] == MOST_ROWS]
        since = min(max([grid.since, *cut_at]), grid.until - 1)
        scanned = max(each["total"] for each in sizes)
        is_sampled = scanned > budget.whole
        apart = is_sampled and failures is not None and failures <= budget.whole
        by_page = None if is_sampled else force_bitmap_scans(self._db)
        selects = self._selects(grid, since, budget.per_slice if is_sampled else 0, failures_apart=apart)
        given_up = self._select_older(grid, since, status_is(status.OUT_OF_ATTEMPTS), budget.given_up)
        found = self._db.run([given_up, *filter(None, [by_page]), *selects])
        rows, misses = [row for each in found for row in each if "total" in row], False
        # Only an end that no index has is counted in the same row as its start.
        unindexed = {row["status"] for row in rows if None not in (row["began"], row["ended"])}
        if unindexed - {status.OUT_OF_ATTEMPTS} or not self._ends.is_indexed:
            older, misses = self._count_older(grid, since)
            rows, scanned = rows + older, scanned + OLDER_ROWS * misses
        return IntervalCounts(rows, since, scanned, is_sampled, apart or not is_sampled, misses)

    def _measure(self, grid: Grid, budget: CountBudget) -> tuple[list[Row], int | None]:
        """Return the period's row count in each time index, and its number of failures, or None if not
        indexed.
        """

        def size(time: Sql, where: Sql, most: int) -> Sql:
            return sql(
                """SELECT count(*) AS total, min(at) AS oldest FROM (
                     SELECT {time} AS at FROM @workflow_status ws WHERE {where}
                     ORDER BY {time} DESC LIMIT {most}) s""",
                time=time,
                where=all_of([where, _between(time, grid.since, grid.until)]),
                most=most,
            )

        times = [_CREATED, self._ends.order] if self._ends.is_indexed else [_CREATED]
        failed = _UNSUCCESSFUL if self._db.schema.has_index("idx_workflow_status_failed") else ()
        found = self._db.run(
            [size(time, self._only, MOST_ROWS) for time in times]
            + [size(_CREATED, status_is(name), budget.whole + 1) for name in failed]
        )
        sizes = [rows[0] for rows in found]
        return sizes[: len(times)], sum(each["total"] for each in sizes[len(times) :]) if failed else None

    def _selects(self, grid: Grid, since: int, per_slice: int, *, failures_apart: bool) -> list[Sql]:
        """Return statements that together count each start and each end in the period once."""

        def rows_by(time: Sql) -> Sql:
            if per_slice:
                return self._sample(grid, since, time, per_slice)
            return _unweighted(all_of([self._only, _between(time, since, grid.until)]))

        read_apart = sql(
            "ws.status IN {failed} AND ws.created_at >= {since}", failed=statuses(*_UNSUCCESSFUL), since=since
        )
        rest = sql("NOT ({apart})", apart=read_apart if failures_apart else FALSE)
        selects = [self._select(grid, since, rows_by(_CREATED), all_of([rest, self._unindexed]), _CREATED)]
        if self._ends.is_indexed:
            selects.append(self._select(grid, since, rows_by(self._ends.order), rest))
        for name in _UNSUCCESSFUL if failures_apart else ():
            where = all_of([status_is(name), _between(_CREATED, since, grid.until), self._only])
            selects.append(self._select(grid, since, _unweighted(where), TRUE))
        return selects

    def _count_older(self, grid: Grid, since: int) -> tuple[list[Row], bool]:
        """Return counts of the workflows that were created before `since` and ended in the period.

        Only the last `OLDER_ROWS` are searched. Also return whether there are older ones.
        """
        others = sql("ws.status || '' <> {given_up}", given_up=status.OUT_OF_ATTEMPTS)
        more = sql(
            "SELECT 1 AS found FROM @workflow_status ws WHERE {only} AND ws.created_at < {since}"
            " ORDER BY ws.created_at DESC LIMIT 1 OFFSET {rows}",
            only=self._only,
            since=since,
            rows=OLDER_ROWS,
        )
        rows, beyond = self._db.run([self._select_older(grid, since, others, OLDER_ROWS), more])
        return rows, bool(beyond)

    def _select_older(self, grid: Grid, since: int, which: Sql, most: int) -> Sql:
        """Select counts of the ends in the period that are not indexed, among the last `most` earlier
        workflows.
        """
        rows = sql(
            """SELECT ws.*, 1 AS weight FROM @workflow_status ws WHERE ws.workflow_uuid IN (
                 SELECT id FROM (SELECT ws.workflow_uuid AS id, {ended} AS ended FROM @workflow_status ws
                                 WHERE {where} AND ws.created_at < {since}
                                 ORDER BY ws.created_at DESC LIMIT {most}) s WHERE ended >= {since})""",
            ended=ended_at(self._db),
            where=all_of([which, self._only]),
            since=since,
            most=most,
        )
        return self._select(grid, since, rows, self._unindexed)

    def _sample(self, grid: Grid, since: int, time: Sql, per_slice: int) -> Sql:
        """Select the newest `per_slice` workflows of each short time span, with a `weight` that scales
        them up.
        """
        inside = sql("{only} AND {time} >= r.since AND {time} < r.until", only=self._only, time=time)
        last = sql(
            "FROM @workflow_status ws WHERE {inside} ORDER BY {time} DESC LIMIT {most}",
            inside=inside,
            time=time,
            most=per_slice,
        )
        joined = (
            "LATERAL (SELECT * {last}) ws"
            if self._db.dialect.is_postgres
            else "@workflow_status ws ON ws.rowid IN (SELECT rowid {last})"
        )
        step = grid.width // SLICES_PER_INTERVAL
        return sql(
            """WITH RECURSIVE starts (at) AS (
                 SELECT CAST({first} AS bigint)
                 UNION ALL SELECT at + {step} FROM starts WHERE at + {step} < {until}),
               slices AS (SELECT CASE WHEN at < {since} THEN {since} ELSE at END AS since,
                                 CASE WHEN at + {step} > {until} THEN {until} ELSE at + {step} END AS until
                          FROM starts),
               sized AS MATERIALIZED (
                 SELECT r.*, (SELECT count(*) FROM @workflow_status ws WHERE {inside}) AS size FROM slices r)
               SELECT ws.*, CASE WHEN r.size > {most} THEN CAST(r.size AS double precision) / {most}
                                 ELSE 1 END AS weight
               FROM sized r CROSS JOIN {joined}""",
            first=since // step * step,
            step=step,
            since=since,
            until=grid.until,
            inside=inside,
            most=per_slice,
            joined=sql(joined, last=last),
        )

    def _select(self, grid: Grid, since: int, rows: Sql, counts_end: Sql, began: Sql = _NO_TIME) -> Sql:
        """Select the summed `weight` of the matching `rows`, by status and by interval of start and end.

        A row's start counts only if `began` is given, and its end only if it meets `counts_end`.
        """
        ended = ended_at(self._db)
        end = sql(
            "CASE WHEN {counts} THEN CAST({ended} AS bigint) END",
            counts=all_of([counts_end, _between(ended, since, grid.until)]),
            ended=ended,
        )
        return self._db.schema.sql(
            """SELECT (CAST({began} AS bigint) - {origin}) / {width} AS began,
                      ({end} - {origin}) / {width} AS ended,
                      {status} AS status, {part} AS part, {id} AS id, sum(ws.weight) AS total,
                      count(NULLIF({ws.forked_from}, '')) AS forks, min(ws.created_at) AS oldest,
                      min({end}) AS first_end, max({end}) AS last_end
               FROM ({rows}) ws WHERE {where} AND COALESCE({began}, {end}) IS NOT NULL
               GROUP BY 1, 2, 3, 4, 5""",
            began=began,
            end=end,
            origin=grid.origin,
            width=grid.width,
            status=counted_status(self._db.schema),
            part=self._part,
            id=self._id,
            rows=rows,
            # Hidden from the planner, which must go by the times.
            where=sql("COALESCE({where}, FALSE)", where=self._where),
        )


def _between(time: Sql, since: int, until: int) -> Sql:
    return sql("{time} >= {since} AND {time} < {until}", time=time, since=since, until=until)


def _unweighted(where: Sql) -> Sql:
    return sql("SELECT ws.*, 1 AS weight FROM @workflow_status ws WHERE {where}", where=where)


def read_newest_creation(db: Connection) -> int | None:
    """Return when the newest workflow of the database was created."""
    newest = db.query("SELECT max(created_at) AS at FROM @workflow_status")[0]["at"]
    return None if newest is None else int(newest)


def select_deploys(db: Connection, scope: Scope, since: int, until: int) -> Sql | None:
    """Select the versions that were registered in the period, or made the latest in it."""
    if not db.schema.has("application_versions"):
        return None
    return sql(
        """SELECT v.* FROM @application_versions v WHERE {scoped} AND ({created} OR {promoted})
           ORDER BY v.version_timestamp DESC LIMIT {most}""",
        scoped=in_scope(db.schema, scope, "application_versions", "v"),
        created=_between(sql("v.created_at"), since, until),
        promoted=_between(sql("v.version_timestamp"), since, until),
        most=MOST_DEPLOYS,
    )


def select_forks(db: Connection, listing: Listing, since: int, until: int) -> Sql | None:
    """Select the newest `MOST_FORKS` forks that match the filter in the period, with their originals'
    statuses.
    """
    if not db.schema.has("workflow_status", "forked_from"):
        return None
    return sql(
        """SELECT ws.workflow_uuid AS id, ws.name, ws.created_at, {status} AS status,
                  (SELECT o.status FROM @workflow_status o WHERE o.workflow_uuid = ws.forked_from) AS original
           FROM @workflow_status ws WHERE ws.forked_from IS NOT NULL AND ws.forked_from <> '' AND {period}
           AND COALESCE({where}, FALSE) ORDER BY ws.created_at + 0 DESC LIMIT {most}""",
        status=counted_status(db.schema),
        period=_between(_CREATED, since, until),
        where=listing.where,
        most=MOST_FORKS,
    )


def read_matching(db: Connection, listing: Listing, ids: Sequence[str]) -> list[Row]:
    """Return the ID, name and status of those of these workflows that match."""
    select = """SELECT ws.workflow_uuid AS id, ws.name, {status} AS status FROM @workflow_status ws
                WHERE ws.workflow_uuid {in_ids} AND COALESCE({where}, FALSE)"""
    return db.query_ids(select, ids, status=counted_status(db.schema), where=listing.where)

"""Reads all of a filter's matches, or an even sample if there are too many.

The created_at indexes cut the period into buckets with equal numbers of rows. A sample takes the same
share of each bucket, as consecutive rows: neighbours in time share pages, so that costs few buffers.

Those are the bucket's oldest rows. A cut falls on a row whatever that row is like, and takes along the
others of its millisecond. So the rows after a cut, the next bucket's newest, are too seldom of a batch.
"""

import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

from dbos_tui.db.connection import Connection
from dbos_tui.db.queries.counting import force_bitmap_scans
from dbos_tui.db.queries.workflows.listing import TABLE_SLICE, IndexRange, Listing
from dbos_tui.db.sql import TRUE, Row, Sql, all_of, join, name, sql

BUCKETS = 200
MOST_ROWS = 5_000_000  # the newest, of each index
MOST_BY_ID = 100_000
MOST_BY_PAGE = 250_000
PROBE_ROWS = 10_000
# A sample looks at no more rows than this, unless it would find fewer matches than `MIN_MATCHES`.
SCANNED_ROWS = 200_000
MIN_MATCHES = 500
PROBING_COST = 10  # of a row that needs a look into another table
_PAYLOADS = ("inputs", "output", "error", "request")
_DRAWS_PER_STATEMENT = 100
# One round trip returns about this many rows at most, since they are all in memory at once.
ROWS_PER_TRIP = 70_000
STATEMENTS_PER_TRIP = 50


@dataclass(frozen=True)
class SampleBudget:
    """How many matches are read in full, and how large a sample is taken of more."""

    whole: int  # up to this many matches are all read
    sample: int  # about this many are read of more


EVERY_ROW = SampleBudget(whole=sys.maxsize, sample=sys.maxsize)


@dataclass(frozen=True)
class _Bucket:
    """A period of creation times in one index range, and its number of rows."""

    source: IndexRange
    since: int
    until: int
    rows: int


class _Draw(NamedTuple):
    """A sample of one period: its oldest `taken` workflows, each of which represents `weight` workflows."""

    since: int
    until: int
    taken: int
    weight: float


class WorkflowSampler:
    """A reader of a listing's matches that samples them if they exceed the budget.

    `only_if` narrows the matches further.
    """

    def __init__(self, db: Connection, listing: Listing, budget: SampleBudget, only_if: Sql = TRUE) -> None:
        self._db = db
        self._where = all_of([listing.where, only_if])
        self._all_match = listing.walks_only_matches and only_if is TRUE
        self._cost = PROBING_COST if listing.probes else 1
        by_pages = self._cut_by_page(listing, budget)
        self.capped = False
        self._buckets = by_pages or self._cut_by_walks(listing, budget)
        self.oldest: int | None = min((int(each.since) for each in self._buckets), default=None)
        total = sum(each.rows for each in self._buckets)
        self._by_page = force_bitmap_scans(db) if by_pages and total <= budget.whole else None
        self._matching = 1.0  # the share of rows that match, as far as it is known
        self._share = 1.0 if total <= budget.whole else self._share_for(budget, total)

    @property
    def is_whole(self) -> bool:
        """Return whether every row is read, so that nothing is estimated."""
        return all(self._taken(each, self._share) == each.rows for each in self._buckets)

    def rows(self, columns: Sql) -> Iterator[list[Row]]:
        """Yield pages of `columns` of `ws`. Each row also has a `weight`: how many rows it represents."""
        select = "SELECT {columns}, ws.weight FROM ({draws}) ws WHERE {where}"
        return self._read(select, self._share, self._matching, columns=columns)

    def counts(self, share: float | None = None) -> Iterator[int]:
        """Yield the estimated number of matching workflows in parts, one per statement. Their sum is the
        total.
        """
        count = "SELECT sum(ws.weight) AS matches FROM ({draws}) ws WHERE {where}"
        for rows in self._read(count, share or self._share, 0):
            yield round(rows[0]["matches"] or 0)

    def _read(self, template: str, share: float, returned: float, **fields: Sql) -> Iterator[list[Row]]:
        """Run the SQL template over each part of the sample, which it gets as `{draws}`, and yield the
        rows.

        `returned` is how many rows come back for each sampled workflow, and sizes the round trips.
        """
        # Between statements, the application can write to a SQLite file.
        most = STATEMENTS_PER_TRIP if self._db.dialect.is_postgres else 1
        trip, expected = list[Sql](), 0.0
        for draws, taken in self._statements(share):
            trip.append(sql(template, draws=draws, where=self._where, **fields))
            expected += taken * returned
            if len(trip) == most or expected >= ROWS_PER_TRIP:
                yield from self._run(trip)
                trip, expected = [], 0.0
        yield from self._run(trip) if trip else ()

    def _run(self, statements: list[Sql]) -> list[list[Row]]:
        settings = [self._by_page] if self._by_page else []
        return self._db.run([*settings, *statements])[len(settings) :]

    def _cut_by_page(self, listing: Listing, budget: SampleBudget) -> list[_Bucket]:
        """Split the rows into periods of creation time with one bitmap scan.

        Return none unless the table is unvacuumed and the rows are few enough.
        """
        source = listing.walks()[0]
        if not (self._db.schema.unvacuumed and listing.scans_table_only) or source.where is TRUE:
            return []
        select = sql(
            """WITH times AS (SELECT ws.created_at FROM @workflow_status ws WHERE {where} LIMIT {most} + 1)
               SELECT min(created_at) AS since, max(created_at) + 1 AS until, count(*) AS total FROM (
                 SELECT created_at, (rank() OVER (ORDER BY created_at DESC) - 1)
                        / CASE WHEN count(*) OVER () <= {whole} THEN {size}
                               ELSE count(*) OVER () / {buckets} + 1 END AS bucket
                 FROM times WHERE (SELECT count(*) FROM times) <= {most}) s
               GROUP BY bucket ORDER BY bucket""",
            whole=budget.whole,
            size=TABLE_SLICE,
            buckets=BUCKETS,
            where=source.where,
            most=MOST_BY_PAGE,
        )
        rows = self._db.batch(by_page=force_bitmap_scans(self._db), rows=select)["rows"]
        return [_Bucket(source, row["since"], row["until"], row["total"]) for row in rows]

    def _cut_by_walks(self, listing: Listing, budget: SampleBudget) -> list[_Bucket]:
        """Split the rows into periods of creation time by index scans. Set `capped` if a row limit was
        reached.
        """
        sources = listing.walks()
        measured = zip(sources, self._db.each(self._extent, sources), strict=True)
        extents = [(source, extent) for source, extent in measured if extent["total"]]
        total = sum(extent["total"] for _, extent in extents)
        self.capped = any(extent["total"] == _row_limit(source) for source, extent in extents)
        size = TABLE_SLICE // self._cost if total <= budget.whole else max(total // BUCKETS, 1)
        return [each for cut in self._db.each(lambda pair: self._cut(*pair, size), extents) for each in cut]

    def _extent(self, source: IndexRange) -> Row:
        return self._db.query(
            "SELECT count(*) AS total, min(created_at) AS oldest, max(created_at) AS newest FROM"
            " (SELECT ws.created_at FROM @workflow_status ws WHERE {where}"
            "  ORDER BY {time} DESC LIMIT {most}) s",
            where=source.where,
            time=source.time,
            most=_row_limit(source),
        )[0]

    def _cut(self, source: IndexRange, extent: Row, size: int) -> list[_Bucket]:
        if source.slice_rows is None or extent["total"] <= size:
            return [_Bucket(source, extent["oldest"], extent["newest"] + 1, extent["total"])]
        edges = self._db.rows(_select_buckets(source, extent, size))
        return [
            _Bucket(source, edge["since"], edge["until"], edge["total"]) for edge in edges if edge["total"]
        ]

    def _share_for(self, budget: SampleBudget, total: int) -> float:
        matches = total if self._all_match else sum(self.counts(PROBE_ROWS / self._cost / total))
        self._matching = matches / total
        wanted = 1.0 if matches <= budget.whole else budget.sample / matches
        affordable = max(SCANNED_ROWS / self._cost / total, MIN_MATCHES / self._cost / max(matches, 1))
        return min(wanted, affordable, 1.0)

    @staticmethod
    def _taken(bucket: _Bucket, share: float) -> int:
        return min(max(round(bucket.rows * share), 1), bucket.rows)

    def _statements(self, share: float) -> Iterator[tuple[Sql, int]]:
        """Yield SELECTs that together take this share of each period's workflows, each with its row count."""
        for source, buckets in groupby(self._buckets, lambda bucket: bucket.source):
            draws: list[_Draw] = []
            for bucket, stands_for in _with_weights(list(buckets), share):
                taken = min(max(round(stands_for * share), 1), bucket.rows)
                draws.append(_Draw(bucket.since, bucket.until, taken, stands_for / taken))
                is_full = sum(draw.taken for draw in draws) * self._cost >= TABLE_SLICE
                if is_full or len(draws) == _DRAWS_PER_STATEMENT:
                    yield _select_draws(self._db, source, draws), sum(draw.taken for draw in draws)
                    draws = []
            if draws:
                yield _select_draws(self._db, source, draws), sum(draw.taken for draw in draws)


def _with_weights(buckets: Sequence[_Bucket], share: float) -> list[tuple[_Bucket, float]]:
    """Return each period of one index range with the number of rows that its sample represents.

    Workflows created in one millisecond stay together and enlarge their period, which would overweight
    such bursts. So a thin sample weighs periods alike, except the last and those that are mostly one
    burst.
    """
    cut = [each.rows for each in buckets[:-1]] if share < 0.5 else []
    long = 2 * sorted(cut)[len(cut) // 2] if cut else 0
    alike = [rows for rows in cut if rows < long]
    usual = sum(alike) / max(len(alike), 1)
    return [(each, usual if each.rows < long and each is not buckets[-1] else each.rows) for each in buckets]


def _select_draws(db: Connection, source: IndexRange, draws: Sequence[_Draw]) -> Sql:
    def select(columns: Sql, since: object, until: object, taken: object, weight: object) -> Sql:
        return sql(
            "SELECT {columns}, CAST({weight} AS double precision) AS weight FROM @workflow_status ws"
            " WHERE {where} AND {time} >= {since} AND {time} < {until} ORDER BY {order} LIMIT {taken}",
            columns=columns,
            weight=weight,
            where=source.where,
            time=source.time,
            since=since,
            until=until,
            # Those addressed by ID are one bucket, in which the order of IDs is as even as any.
            order=sql("ws.workflow_uuid || ''") if source.slice_rows is None else source.time,
            taken=taken,
        )

    if db.dialect.is_postgres:  # it takes far longer to plan a SELECT for each draw than to read them
        return sql(
            "SELECT draw.* FROM (VALUES {draws}) r (since, until, taken, weight), LATERAL ({each}) draw",
            draws=join(", ", draws),
            each=select(sql("ws.*"), *(sql(f"r.{field}") for field in _Draw._fields)),
        )
    # SQLite has no LATERAL, and would load the payloads of `*`.
    light = join(", ", (name(each) for each in db.schema.tables["workflow_status"] if each not in _PAYLOADS))
    return join(" UNION ALL ", (sql("SELECT * FROM ({one})", one=select(light, *draw)) for draw in draws))


def _row_limit(source: IndexRange) -> int:
    return MOST_BY_ID if source.slice_rows is None else MOST_ROWS


def _select_buckets(source: IndexRange, extent: Row, size: int) -> Sql:
    """Select consecutive periods of about `size` rows each. Rows of one millisecond stay together."""
    return sql(
        """WITH RECURSIVE bucket (since, until) AS (
             SELECT CAST({top} AS bigint), CAST({top} AS bigint)
             UNION ALL
             SELECT COALESCE((SELECT ws.created_at FROM @workflow_status ws
                              WHERE {where} AND ws.created_at < s.since AND ws.created_at >= {oldest}
                              ORDER BY ws.created_at DESC LIMIT 1 OFFSET {skipped}), {oldest}), s.since
             FROM bucket s WHERE s.since > {oldest})
           SELECT since, until,
                  CASE WHEN s.since > {oldest} AND s.since < s.until AND 1 =
                         (SELECT count(*) FROM @workflow_status ws WHERE {where} AND ws.created_at = s.since)
                       THEN {skipped} + 1
                       ELSE (SELECT count(*) FROM @workflow_status ws WHERE {where}
                             AND ws.created_at >= s.since AND ws.created_at < s.until) END AS total
           FROM bucket s""",
        top=extent["newest"] + 1,
        oldest=extent["oldest"],
        where=source.where,
        skipped=size - 1,
    )

"""All of a filter's matches, or an even sample where there are too many to read.

The created_at indexes cut the period into stretches of equal numbers of rows. A sample is the same
share of each, read as one run: neighbours in time share pages, so that costs few buffers.
"""

import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

from dbos_tui.db.connection import Connection
from dbos_tui.db.queries.counting import by_page
from dbos_tui.db.queries.workflows.listing import TABLE_SLICE, Listing, Source
from dbos_tui.db.sql import TRUE, Row, Sql, all_of, join, name, sql

STRETCHES = 200
MOST_ROWS = 5_000_000  # the newest, of each index
MOST_BY_ID = 100_000
MOST_BY_PAGE = 250_000
PROBE_ROWS = 10_000
# A sample looks at no more rows than this, unless it would find fewer matches than `FEW`.
SCANNED_ROWS = 200_000
FEW = 500
PROBING_COST = 10  # of a row that needs a look into another table
_PAYLOADS = ("inputs", "output", "error", "request")
_RUNS_PER_STATEMENT = 100


@dataclass(frozen=True)
class Budget:
    whole: int  # up to this many matches are all read
    sample: int  # about this many are read of more


EVERY_ROW = Budget(whole=sys.maxsize, sample=sys.maxsize)


@dataclass(frozen=True)
class _Stretch:
    source: Source
    since: int
    until: int
    rows: int


class _Run(NamedTuple):
    """The newest rows of a stretch."""

    since: int
    until: int
    taken: int
    weight: float


class Sample:
    """`only_if` narrows the listing's matches further."""

    def __init__(self, db: Connection, listing: Listing, budget: Budget, only_if: Sql = TRUE) -> None:
        self._db = db
        self._where = all_of([listing.where, only_if])
        self._cost = PROBING_COST if listing.probes else 1
        by_pages = self._cut_by_page(listing, budget)
        self.capped = False
        self._stretches = by_pages or self._cut_by_walks(listing, budget)
        self.oldest: int | None = min((int(each.since) for each in self._stretches), default=None)
        total = sum(each.rows for each in self._stretches)
        self._by_page = by_page(db) if by_pages and total <= budget.whole else None
        self._share = 1.0 if total <= budget.whole else self._share_for(budget, total)

    @property
    def is_whole(self) -> bool:
        return all(self._taken(each, self._share) == each.rows for each in self._stretches)

    def rows(self, columns: Sql) -> Iterator[list[Row]]:
        """`columns` of `ws`, and each row's `weight`: how many it stands for."""
        for runs in self._statements(self._share):
            yield self._read(
                sql(
                    "SELECT {columns}, ws.weight FROM ({runs}) ws WHERE {where}",
                    columns=columns,
                    runs=runs,
                    where=self._where,
                )
            )

    def counts(self, share: float | None = None) -> Iterator[int]:
        """How many match, a statement at a time."""
        count = "SELECT sum(ws.weight) AS matches FROM ({runs}) ws WHERE {where}"
        for runs in self._statements(share or self._share):
            yield round(self._read(sql(count, runs=runs, where=self._where))[0]["matches"] or 0)

    def _read(self, statement: Sql) -> list[Row]:
        return self._db.batch(by_page=self._by_page, rows=statement)["rows"]

    def _cut_by_page(self, listing: Listing, budget: Budget) -> list[_Stretch]:
        """Before a vacuum, with one visit to each page. Nothing if the period holds too many rows."""
        source = listing.walks()[0]
        if not (self._db.schema.unvacuumed and listing.walks_the_table) or source.where is TRUE:
            return []
        select = sql(
            """WITH times AS (SELECT ws.created_at FROM @workflow_status ws WHERE {where} LIMIT {most} + 1)
               SELECT min(created_at) AS since, max(created_at) + 1 AS until, count(*) AS total FROM (
                 SELECT created_at, (rank() OVER (ORDER BY created_at DESC) - 1)
                        / CASE WHEN count(*) OVER () <= {whole} THEN {size}
                               ELSE count(*) OVER () / {stretches} + 1 END AS stretch
                 FROM times WHERE (SELECT count(*) FROM times) <= {most}) s
               GROUP BY stretch ORDER BY stretch""",
            whole=budget.whole,
            size=TABLE_SLICE,
            stretches=STRETCHES,
            where=source.where,
            most=MOST_BY_PAGE,
        )
        rows = self._db.batch(by_page=by_page(self._db), rows=select)["rows"]
        return [_Stretch(source, row["since"], row["until"], row["total"]) for row in rows]

    def _cut_by_walks(self, listing: Listing, budget: Budget) -> list[_Stretch]:
        extents = [(source, self._extent(source)) for source in listing.walks()]
        extents = [(source, extent) for source, extent in extents if extent["total"]]
        total = sum(extent["total"] for _, extent in extents)
        self.capped = any(extent["total"] == _most_of(source) for source, extent in extents)
        size = TABLE_SLICE // self._cost if total <= budget.whole else max(total // STRETCHES, 1)
        return [each for source, extent in extents for each in self._cut(source, extent, size)]

    def _extent(self, source: Source) -> Row:
        return self._db.query(
            "SELECT count(*) AS total, min(created_at) AS oldest, max(created_at) AS newest FROM"
            " (SELECT ws.created_at FROM @workflow_status ws WHERE {where}"
            "  ORDER BY {time} DESC LIMIT {most}) s",
            where=source.where,
            time=source.time,
            most=_most_of(source),
        )[0]

    def _cut(self, source: Source, extent: Row, size: int) -> list[_Stretch]:
        if source.slice_rows is None or extent["total"] <= size:
            return [_Stretch(source, extent["oldest"], extent["newest"] + 1, extent["total"])]
        edges = self._db.rows(_select_stretches(source, extent, size))
        return [
            _Stretch(source, edge["since"], edge["until"], edge["total"]) for edge in edges if edge["total"]
        ]

    def _share_for(self, budget: Budget, total: int) -> float:
        matches = sum(self.counts(PROBE_ROWS / self._cost / total))
        wanted = 1.0 if matches <= budget.whole else budget.sample / matches
        affordable = max(SCANNED_ROWS / self._cost / total, FEW / self._cost / max(matches, 1))
        return min(wanted, affordable, 1.0)

    @staticmethod
    def _taken(stretch: _Stretch, share: float) -> int:
        return min(max(round(stretch.rows * share), 1), stretch.rows)

    def _statements(self, share: float) -> Iterator[Sql]:
        for source, stretches in groupby(self._stretches, lambda stretch: stretch.source):
            runs: list[_Run] = []
            for stretch in stretches:
                taken = self._taken(stretch, share)
                runs.append(_Run(stretch.since, stretch.until, taken, stretch.rows / taken))
                is_full = sum(run.taken for run in runs) * self._cost >= TABLE_SLICE
                if is_full or len(runs) == _RUNS_PER_STATEMENT:
                    yield _select_runs(self._db, source, runs)
                    runs = []
            if runs:
                yield _select_runs(self._db, source, runs)


def _select_runs(db: Connection, source: Source, runs: Sequence[_Run]) -> Sql:
    def select(columns: Sql, since: object, until: object, taken: object, weight: object) -> Sql:
        return sql(
            "SELECT {columns}, CAST({weight} AS double precision) AS weight FROM @workflow_status ws"
            " WHERE {where} AND {time} >= {since} AND {time} < {until} ORDER BY {order} DESC LIMIT {taken}",
            columns=columns,
            weight=weight,
            where=source.where,
            time=source.time,
            since=since,
            until=until,
            # Those addressed by ID are one stretch, in which the order of IDs is as even as any.
            order=sql("ws.workflow_uuid || ''") if source.slice_rows is None else source.time,
            taken=taken,
        )

    if db.dialect.is_postgres:  # it takes far longer to plan a SELECT for each run than to read them
        return sql(
            "SELECT run.* FROM (VALUES {runs}) r (since, until, taken, weight), LATERAL ({each}) run",
            runs=join(", ", runs),
            each=select(sql("ws.*"), *(sql(f"r.{field}") for field in _Run._fields)),
        )
    # SQLite has no LATERAL, and would load the payloads of `*`.
    light = join(", ", (name(each) for each in db.schema.tables["workflow_status"] if each not in _PAYLOADS))
    return join(" UNION ALL ", (sql("SELECT * FROM ({one})", one=select(light, *run)) for run in runs))


def _most_of(source: Source) -> int:
    return MOST_BY_ID if source.slice_rows is None else MOST_ROWS


def _select_stretches(source: Source, extent: Row, size: int) -> Sql:
    """Rows of one millisecond stay together, so a stretch that ends in such a tie is counted."""
    return sql(
        """WITH RECURSIVE stretch (since, until) AS (
             SELECT CAST({top} AS bigint), CAST({top} AS bigint)
             UNION ALL
             SELECT COALESCE((SELECT ws.created_at FROM @workflow_status ws
                              WHERE {where} AND ws.created_at < s.since AND ws.created_at >= {oldest}
                              ORDER BY ws.created_at DESC LIMIT 1 OFFSET {skipped}), {oldest}), s.since
             FROM stretch s WHERE s.since > {oldest})
           SELECT since, until,
                  CASE WHEN s.since > {oldest} AND s.since < s.until AND 1 =
                         (SELECT count(*) FROM @workflow_status ws WHERE {where} AND ws.created_at = s.since)
                       THEN {skipped} + 1
                       ELSE (SELECT count(*) FROM @workflow_status ws WHERE {where}
                             AND ws.created_at >= s.since AND ws.created_at < s.until) END AS total
           FROM stretch s""",
        top=extent["newest"] + 1,
        oldest=extent["oldest"],
        where=source.where,
        skipped=size - 1,
    )

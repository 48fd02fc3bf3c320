"""The workflow listing: keyset pages over whichever indexes the filter can use.

Nothing indexes names or owners, so such filters walk the table in slices of rows. Each slice
is one cheap statement, and reports how far it came even when it found nothing. While slices
find little, more and more of them share a round trip.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

from dbos_tui.db.connection import Connection
from dbos_tui.db.queries.newest import select_newest
from dbos_tui.db.queries.scope import in_scope
from dbos_tui.db.queries.workflows.by_id import workflow_columns, workflow_from_row, workflows_by_id
from dbos_tui.db.queries.workflows.filter_conditions import PROBING_KEYS, STATUS_KINDS, condition
from dbos_tui.db.queries.workflows.slices import (
    comes_after,
    not_yet_searched,
    past_last_edge,
    select_nearest_edge,
    select_time_after,
    sort_direction,
)
from dbos_tui.db.sql import FALSE, TRUE, Row, Sql, all_of, join, sql, sqlite_hint, statuses
from dbos_tui.model import status
from dbos_tui.model.filters import Filter, Term
from dbos_tui.model.scope import Scope
from dbos_tui.model.workflow import Chunk, Position, Workflow

# Rows to a slice, sized so that no statement touches 1,000 buffers. Neighbours in time share
# pages, while the rows of one status lie a page each.
TABLE_SLICE = 10_000
STATUS_SLICE = 600
PROBING_SLICE = 200
FIRST_SLICE = 1_000
SLICE_GROWTH = 3
MOST_SLICES_PER_TRIP = 32
TRIP_GROWTH = 4
# Until a vacuum, each version of a row costs a buffer, so a slice also ends once it has used this many.
UNVACUUMED_SLICE_BUFFERS = 2_000
# The application may lock a SQLite file between statements, and waiting for it takes longer than a slice.
SQLITE_SLICES_AT_ONCE = 5

_ID_KEYS = ("id", "parent", "forked-from")
_FAILED_OR_CANCELLED = (status.ERROR, status.CANCELLED, status.OUT_OF_ATTEMPTS)
_IN_FLIGHT = (status.ENQUEUED, status.PENDING)


@dataclass(frozen=True)
class IndexRange:
    """A part of workflow_status that one index covers, and how many of its rows one statement may scan."""

    where: Sql
    in_time_order: bool
    slice_rows: int | None  # None: few enough to sort whole

    @property
    def time(self) -> Sql:
        """Return SQL for the creation time. Adding 0 keeps the planner off the created_at index."""
        return sql("ws.created_at" if self.in_time_order else "(ws.created_at + 0)")


def status_is(name: str) -> Sql:
    """Return the condition that `ws` has this status, in a form that uses the status's partial index.

    SQLite uses a partial index only when the query repeats its predicate word for word.
    """
    exactly = sql("ws.status = {name}", name=statuses(name))
    for group in (_FAILED_OR_CANCELLED, _IN_FLIGHT):
        if name in group and name != status.PENDING:
            # Postgres would multiply the odds of the two, expect a handful of rows, and sort them all.
            predicate = sqlite_hint(sql("ws.status IN {group} AND ", group=statuses(*group)))
            return sql("{predicate}{exactly}", predicate=predicate, exactly=exactly)
    return exactly


def in_flight() -> Sql:
    """Return the condition that `ws` is ENQUEUED or PENDING."""
    return sql("ws.status IN {group}", group=statuses(*_IN_FLIGHT))


def _statuses_allowed(term: Term) -> set[str] | None:
    """Return the only statuses that a term can match, or None if it can match any."""
    if term.negated:
        return None
    if term.key == "group":
        return set(status.FAILED)
    if term.key == "error":
        return set(_FAILED_OR_CANCELLED)
    if term.key == "status" and all(value.is_exact for value in term.values):
        return {value.text for value in term.values}
    if term.key == "is" and all(value.text in STATUS_KINDS for value in term.values):
        return {name for value in term.values for name in STATUS_KINDS[value.text]}
    return None


def addresses_by_id(term: Term) -> bool:
    """Return whether a term names exact IDs: of workflows, their parents or their originals."""
    return term.key in _ID_KEYS and not term.negated and all(v.is_exact and v.text for v in term.values)


def indexed_statuses(db: Connection, query: Filter) -> list[str] | None:
    """Return the statuses whose indexes hold every match, or None if the table must be scanned."""
    allowed = [names for term in query.terms if (names := _statuses_allowed(term)) is not None]
    if not allowed or "idx_workflow_status_failed" not in db.schema.indexes:
        return None
    names = set.intersection(*allowed)
    if not db.schema.has("workflow_status", "suspend_key"):
        names.discard(status.SUSPENDED)  # the column and the index came with the status
    return None if status.SUCCESS in names else sorted(names)


class Listing:
    """The search for the workflows that match one filter in one scope.

    Terms that need decoding are left to the caller.
    """

    def __init__(self, db: Connection, query: Filter, scope: Scope) -> None:
        self._db = db
        self._slices_at_once = 1 if db.dialect.is_postgres else SQLITE_SLICES_AT_ONCE
        now = db.now()
        terms = [(t, condition(db, t, now)) for t in query.terms]
        by_id = [where for term, where in terms if addresses_by_id(term)]
        scoped = TRUE if by_id else in_scope(db.schema, scope)
        self.where = all_of([scoped, *(where for _, where in terms)])
        times = [(t, where) for t, where in terms if t.key in ("since", "until") and not t.negated]
        self._time_range = all_of(where for _, where in times)
        self._reaches_now = all(term.key != "until" for term, _ in times)
        self.probes = any(term.key in PROBING_KEYS for term in query.terms)
        indexed = indexed_statuses(db, query)
        # No index tells a framework's true outcome. It rules out few rows, so it needs no slices.
        self._failed = all_of(
            w for t, w in terms if t.key == "is" and status.ERROR in (_statuses_allowed(t) or ())
        )
        if by_id:
            self._sources, self._rest = [IndexRange(by_id[0], False, None)], self.where
            return
        covered = [t for t, _ in times] + [
            t for t, _ in terms if indexed is not None and _statuses_allowed(t)
        ]
        self._rest = all_of([scoped, *(where for term, where in terms if term not in covered)])
        if indexed is None:
            self._sources = [IndexRange(TRUE, True, TABLE_SLICE)]
        else:
            self._sources = [
                IndexRange(status_is(name), name in (*_FAILED_OR_CANCELLED, status.PENDING), STATUS_SLICE)
                for name in indexed
            ] or [IndexRange(FALSE, True, None)]

    @property
    def scans_table_only(self) -> bool:
        """Return whether the listing scans by creation time and looks into no other table."""
        return self._sources[0].where is TRUE and not self.probes

    @property
    def walks_only_matches(self) -> bool:
        """Return whether every row in the index ranges to be scanned matches the filter, so none need be
        tested.
        """
        return self._rest is TRUE and self._failed is TRUE and all(s.in_time_order for s in self._sources)

    def walks(self) -> list[IndexRange]:
        """Return index ranges that together hold each match once, in time order unless addressed by ID."""
        if self._sources[0].slice_rows is None:
            return self._sources
        ordered = all(source.in_time_order for source in self._sources)
        sources = self._sources if ordered else [IndexRange(TRUE, True, TABLE_SLICE)]
        return [replace(source, where=all_of([source.where, self._time_range])) for source in sources]

    def scan(self, after: Position | None, page_rows: int, *, newest_first: bool = True) -> Iterator[Chunk]:
        """Yield the matches after a position, in chunks of at most `page_rows`. A chunk may be empty."""
        sizes, at_once = self._slice_sizes(page_rows), 1
        edges: list[int | None] = []
        while True:
            edges = edges or self._read_edges(after, newest_first, list(islice(sizes, at_once)))
            at_once = min(at_once * TRIP_GROWTH, self._slices_per_trip)
            # A first slice often fills the page, so only a longer search looks ahead.
            ahead = list(islice(sizes, at_once)) if len(edges) > 1 else []
            pages, next_edges = self._read_slices(after, edges, ahead, newest_first, page_rows)
            for rows, edge in zip(pages, edges, strict=True):
                while len(rows) == page_rows:
                    after = rows[-1].position
                    yield Chunk(rows, after)
                    if self._rest is TRUE:  # its slice was just that page
                        (edge,) = self._read_edges(after, newest_first, [page_rows])
                    (rows,), _ = self._read_slices(after, [edge], [], newest_first, page_rows)
                after = None if edge is None else Position(edge, None)
                yield Chunk(rows, after)
                if after is None:
                    return
            edges, at_once = (next_edges, at_once) if sum(map(len, pages)) < page_rows else ([], 1)

    def still_matching(self, ids: Sequence[str]) -> dict[str, Workflow]:
        """Return those of these workflows that match the filter now, by ID."""
        # COALESCE hides the filter from the planner, which must go by the IDs.
        return workflows_by_id(self._db, ids, sql("COALESCE({where}, FALSE)", where=self.where))

    def creation_times(self, since: int, most_rows: int) -> tuple[list[int], int]:
        """Return the creation times of recent matches, and the time from which that list is complete."""
        if self._db.schema.unvacuumed and self.scans_table_only and self._reaches_now:
            wanted = sql("{where} AS wanted", where=self.where)
            time = sql("ws.created_at")
            rows = self._db.rows(select_newest(self._db, wanted, time, most_rows + 1, after=since - 1))
            if len(rows) > most_rows:
                since = min(row["place"] for row in rows) + 1
            return [row["place"] for row in rows if row["wanted"] and row["place"] >= since], since
        most = min(most_rows, self._sources[0].slice_rows or 0)
        edge = self._db.rows(self._select_edge(None, True, most))[0]["edge"] if most else None
        since = max(since, edge + 1) if edge is not None else since
        selects = [
            sql(
                "SELECT * FROM (SELECT ws.created_at FROM @workflow_status ws WHERE {where} LIMIT {most}) s",
                where=all_of(
                    [source.where, self._time_range, self._rest, self._failed, _from(source, since)]
                ),
                most=TABLE_SLICE,
            )
            for source in self._sources
        ]
        return [row["created_at"] for row in self._db.rows(join(" UNION ALL ", selects))], since

    @property
    def _is_sliced(self) -> bool:
        return self._sources[0].slice_rows is not None

    @property
    def _slices_per_trip(self) -> int:
        """Return how many consecutive time ranges to search in one round trip. It is 1 if they need
        sorting.
        """
        are_cheap = self._rest is not TRUE and all(source.in_time_order for source in self._sources)
        return MOST_SLICES_PER_TRIP if self._db.dialect.is_postgres and are_cheap else 1

    def _slice_sizes(self, page_rows: int) -> Iterator[int]:
        """Yield, without end, how many rows each successive time range of the search should hold."""
        rows = PROBING_SLICE if self.probes else FIRST_SLICE
        most = PROBING_SLICE if self.probes else TABLE_SLICE * self._slices_at_once
        most = min(most, (self._sources[0].slice_rows or most) * self._slices_at_once)
        while True:
            yield page_rows if self._rest is TRUE else min(rows, most)
            rows = min(rows * SLICE_GROWTH, most)

    def _read_edges(
        self, after: Position | None, newest_first: bool, sizes: Sequence[int]
    ) -> list[int | None]:
        """Return the creation times that end the next time ranges to search, of about `sizes` rows each.

        None means the end of the table.
        """
        is_one_range = self._rest is TRUE and len(self._sources) == 1 and self._sources[0].in_time_order
        if is_one_range or not self._is_sliced:
            return [None]  # the page's own LIMIT is bound enough
        return _edges_in(self._db.run(self._select_edges(after, newest_first, sizes)))

    def _read_slices(
        self,
        after: Position | None,
        edges: Sequence[int | None],
        ahead: Sequence[int],
        newest_first: bool,
        limit: int,
    ) -> tuple[list[tuple[Workflow, ...]], list[int | None]]:
        """Return up to `limit` matches from each of the time ranges that end at `edges`.

        Also return the end times of the ranges after those, whose row counts are in `ahead`.
        """
        starts = [after, *(None if edge is None else Position(edge, None) for edge in edges)]
        selects = [
            self._select_page(source, start, edge, newest_first, limit)
            for start, edge in zip(starts, edges, strict=False)
            for source in self._sources
        ]
        further = self._select_edges(starts[-1], newest_first, ahead) if starts[-1] else []
        found, pages = iter(self._db.run([*selects, *further])), []
        for _ in edges:
            rows = (workflow_from_row(row) for own in islice(found, len(self._sources)) for row in own)
            pages.append(
                tuple(sorted(rows, key=lambda w: (w.created_at, w.id), reverse=newest_first)[:limit])
            )
        return pages, _edges_in(list(found))

    def _select_edges(self, after: Position | None, newest_first: bool, sizes: Sequence[int]) -> list[Sql]:
        """Return statements, for one batch, that find the end times of consecutive ranges of `sizes` rows."""
        return [
            self._select_edge(after, newest_first, rows, follows=place > 0, passes_on=len(sizes) > 1)
            for place, rows in enumerate(sizes)
        ]

    def _select_edge(
        self,
        after: Position | None,
        newest_first: bool,
        rows: int,
        *,
        follows: bool = False,
        passes_on: bool = False,
    ) -> Sql:
        """Select the creation time `rows` rows past `after`, or a nearer one if dead rows make the scan
        costly.

        With `follows`, start from the previous statement's time. With `passes_on`, save this one for the
        next.
        """
        selects = []
        for source in self._sources:
            start = (
                past_last_edge(source.time, newest_first)
                if follows
                else not_yet_searched(source.time, after, newest_first)
            )
            times = sql(
                "SELECT ws.created_at FROM @workflow_status ws WHERE {where} ORDER BY {time} {direction}",
                where=all_of([source.where, self._times(source), start]),
                time=source.time,
                direction=sort_direction(newest_first),
            )
            buffers = min(UNVACUUMED_SLICE_BUFFERS, rows // 4 if self.scans_table_only else 10 * rows)
            is_watched = self._db.schema.unvacuumed and source.in_time_order
            selects.append(select_time_after(self._db, times, rows, buffers if is_watched else None))
        return select_nearest_edge(join(" UNION ALL ", selects), newest_first, passes_on=passes_on)

    def _times(self, source: IndexRange) -> Sql:
        if source.in_time_order or self._time_range is TRUE:
            return self._time_range
        return sql("COALESCE({range}, FALSE)", range=self._time_range)  # hidden from the planner, too

    def _select_page(
        self, source: IndexRange, after: Position | None, edge: int | None, newest_first: bool, limit: int
    ) -> Sql:
        row_id = self._db.dialect.bytewise(sql("ws.workflow_uuid"))
        # Postgres tests the times inside whichever index it picks; SQLite would leave ours.
        in_index = self._db.dialect.is_postgres and source.slice_rows is not None
        time = sql("ws.created_at") if in_index else source.time
        where = [source.where, self._time_range if in_index else self._times(source), self._rest]
        where.append(sql("COALESCE({failed}, FALSE)", failed=self._failed))  # hidden from the planner
        if edge is not None:
            where.append(sql("{time} >= {at}" if newest_first else "{time} <= {at}", time=time, at=edge))
        if after is not None:
            where.append(comes_after(time, row_id, after, newest_first))
        return sql(
            "SELECT {columns} FROM @workflow_status ws WHERE {where}"
            " ORDER BY {time} {direction}, {id} {direction} LIMIT {limit}",
            columns=workflow_columns(self._db.schema),
            where=all_of(where),
            time=source.time,
            id=row_id,
            direction=sort_direction(newest_first),
            limit=limit,
        )


def _edges_in(found: Sequence[list[Row]]) -> list[int | None]:
    """Return the time in each statement's `edge` column, up to the first None, which is the table's end."""
    edges = [rows[0]["edge"] for rows in found]
    return edges[: edges.index(None) + 1] if None in edges else edges


def _from(source: IndexRange, since: int) -> Sql:
    return sql("{time} >= {since}", time=source.time, since=since)

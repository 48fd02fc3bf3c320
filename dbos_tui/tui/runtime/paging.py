"""Pages a listing of any length through a table, in both directions, holding only a window of its rows."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Generic, Protocol, TypeVar

from dbos_tui.api import Database
from dbos_tui.model.errors import InspectorError
from dbos_tui.tui.kit.table import RowTable
from dbos_tui.tui.runtime.poller import Poller
from dbos_tui.tui.runtime.session import Session

RowT = TypeVar("RowT")
PlaceT = TypeVar("PlaceT")

WINDOW_ROWS = 1_500
MARGIN_ROWS = 30  # the next page is asked for when the screen comes this near an edge


@dataclass(frozen=True)
class Page(Generic[RowT, PlaceT]):
    """One page of rows, and the position from which the next page starts."""

    rows: Sequence[RowT]  # in the table's order
    reached: PlaceT | None  # where the next page starts; None at the end


@dataclass(frozen=True)
class Reread(Generic[RowT, PlaceT]):
    """The result of refreshing the rows on screen."""

    page: Page[RowT, PlaceT] | None  # None if the new rows at the top exceed one page
    others: Mapping[str, RowT | None] = field(default_factory=dict)  # visible rows past it; None if gone


class PageSource(Protocol[RowT, PlaceT]):
    """A listing that a Pager can read page by page. `page` and `reread` run on a worker."""

    def page(self, db: Database, after: PlaceT | None, forward: bool) -> Page[RowT, PlaceT]: ...

    def reread(self, db: Database, after: PlaceT | None, rows: Sequence[RowT]) -> Reread[RowT, PlaceT]:
        """Read the visible part again. `rows` are the current rows from `after` to the bottom of the
        screen.
        """

    def place_of(self, row: RowT) -> PlaceT: ...

    def covers(self, reached: PlaceT, row: RowT) -> bool:
        """Return whether the row comes at or before the position `reached`, reading forward."""


@dataclass(frozen=True)
class Edge(Generic[PlaceT]):
    """One end of the loaded rows, with the position from which to read more. None means nothing is read
    yet.
    """

    place: PlaceT | None


class Pager(Generic[RowT, PlaceT]):
    """Loads pages into a table as it scrolls, drops distant rows, and refreshes the visible ones."""

    def __init__(
        self, table: RowTable[RowT], session: Session, changed: Callable[[], object], *, polls: bool = True
    ) -> None:
        self.table = table
        self.poller = Poller(table, session, self._fail, repeat=self.refresh if polls else None)
        self.above: Edge[PlaceT] | None = None
        self.below: Edge[PlaceT] | None = None
        self.loading = False
        self.stopped = False
        self.failed = False
        self._source: PageSource[RowT, PlaceT] | None = None
        self._changed = changed
        table.scrolled, table.jumped = self._fill, self.jump

    def open(self, source: PageSource[RowT, PlaceT] | None, first: Page[RowT, PlaceT] | None = None) -> None:
        """Show a new listing from its start, using `first` if that page is already read. None empties the
        table.
        """
        self._source = source
        self._restart(forward=True, first=first)

    def open_at_end_of(self, source: PageSource[RowT, PlaceT], page: Page[RowT, PlaceT]) -> None:
        """Show a new listing from the middle, with the cursor on the last row of `page`, which was read
        backwards.
        """
        self._source = source
        self._restart(forward=False, first=page)
        self.expect_more()
        self._fill()

    def bookmark(self) -> Callable[[], None]:
        """Return a function that shows this listing again, with its cursor where it is now."""
        table, source, edges, stopped = self.table, self._source, (self.above, self.below), self.stopped
        rows, cursor, top = table.rows, table.cursor, table.top

        def restore() -> None:
            self.poller.stop()
            self._source, (self.above, self.below) = source, edges
            self.loading = self.failed = False
            self.stopped = True  # nothing loads until the cursor is back
            table.clear()
            table.show(rows)
            table.top = top
            table.go_to(cursor)
            self.stopped = stopped
            self.refresh()
            self._changed()

        return restore

    def jump(self, to_end: bool) -> None:
        """Reload from the start or the end of the listing, unless that end is already in the window."""
        if self.below if to_end else self.above:
            self._restart(forward=not to_end)

    def stop(self) -> None:
        """Stop a long search, keeping the rows found so far."""
        self.stopped, self.loading = True, False
        self.poller.stop()
        self.refresh()
        self._changed()

    def go_on(self) -> None:
        """Resume a stopped search."""
        self.stopped = False
        self._fill()
        self._changed()

    def expect_more(self) -> None:
        """Mark the listing as having more rows after its last, so that scrolling there reads on."""
        if self._source and self.table.rows and not self.below:
            self.below = Edge(self._source.place_of(self.table.rows[-1]))

    def refresh(self, start: Page[RowT, PlaceT] | None = None) -> None:
        """Read the visible rows again. `start` is the first page, if the caller has just read it."""
        self.failed = False
        self._fill()
        source, table = self._source, self.table
        if self.loading or not source:
            return
        if start and not self.above:
            self._splice(None, Reread(start))
            if start.reached is None or table.bottom < len(start.rows):
                return
        anchor = None if table.top <= MARGIN_ROWS and not self.above else table.rows[max(table.top - 1, 0)]
        after = None if anchor is None else source.place_of(anchor)
        rows = table.rows[0 if anchor is None else max(table.top, 1) : table.bottom]
        self.poller.start(lambda db: source.reread(db, after, rows), partial(self._splice, anchor))

    def _restart(self, *, forward: bool, first: Page[RowT, PlaceT] | None = None) -> None:
        self.poller.stop()
        self.loading = self.stopped = self.failed = False
        edge: Edge[PlaceT] | None = Edge(None) if self._source else None
        self.above, self.below = (None, edge) if forward else (edge, None)
        self.table.clear()
        if first:
            self._extend(forward, first)
        else:
            self._fill()
            self._changed()

    def _fill(self) -> None:
        """Start loading another page if the visible rows are near either end of those that are loaded."""
        source, table = self._source, self.table
        if self.loading or self.stopped or self.failed or not source:
            return
        near_end = len(table.rows) - table.bottom < MARGIN_ROWS
        edge = self.below if near_end and self.below else self.above if table.top < MARGIN_ROWS else None
        if edge:
            forward, self.loading = edge is self.below, True
            self.poller.start(lambda db: source.page(db, edge.place, forward), partial(self._extend, forward))

    def _extend(self, forward: bool, page: Page[RowT, PlaceT]) -> None:
        """Add a page at one end of the window, and drop surplus rows from the other."""
        assert self._source
        table, self.loading = self.table, False
        held = set(map(table.key, table.rows))
        new = [row for row in page.rows if table.key(row) not in held]
        edge = None if page.reached is None else Edge(page.reached)
        rows = [*table.rows, *new] if forward else [*new, *table.rows]
        self.above, self.below = (self.above, edge) if forward else (edge, self.below)
        spare = len(rows) - WINDOW_ROWS
        if forward and 0 < spare < table.top - MARGIN_ROWS:
            rows = rows[spare:]
            self.above = Edge(self._source.place_of(rows[0]))
        elif not forward and 0 < spare < len(table.rows) - table.bottom - MARGIN_ROWS:
            rows = rows[:-spare]
            self.below = Edge(self._source.place_of(rows[-1]))
        self._show(rows, at_end=not forward and not table.rows)

    def _splice(self, anchor: RowT | None, reread: Reread[RowT, PlaceT]) -> None:
        """Merge refreshed rows into the window, after the row `anchor` or from the top."""
        source, table, page = self._source, self.table, reread.page
        assert source
        keys = list(map(table.key, table.rows))
        cut = 0 if anchor is None else keys.index(table.key(anchor)) + 1
        before, rest = table.rows[:cut], table.rows[cut:]
        if page:
            rest = [] if page.reached is None else [r for r in rest if not source.covers(page.reached, r)]
            self.below = None if page.reached is None else self.below
        fresh = (reread.others.get(table.key(row), row) for row in rest)
        merged = (*before, *(page.rows if page else ()), *(row for row in fresh if row is not None))
        rows = list({table.key(row): row for row in merged}.values())
        if not rows and (not page or self.above):
            self._restart(forward=True)
            return
        if not self.above and (anchor is not None or not page):  # the top is not being watched now
            self.above = Edge(source.place_of(rows[0]))
        if len(rows) > WINDOW_ROWS:
            rows = self._trimmed(rows)
        self._show(rows)

    def _trimmed(self, rows: list[RowT]) -> list[RowT]:
        """Return the rows without those far below the screen, to limit how many are kept in memory."""
        assert self._source
        table = self.table
        kept = max(WINDOW_ROWS, table.bottom + 2 * MARGIN_ROWS + len(rows) - len(table.rows))
        if kept < len(rows):
            self.below = Edge(self._source.place_of(rows[kept - 1]))
        return rows[:kept]

    def _show(self, rows: list[RowT], *, at_end: bool = False) -> None:
        self.table.show(rows, at_end=at_end)
        self._fill()
        self._changed()

    def _fail(self, error: InspectorError) -> None:
        self.loading, self.failed = False, True
        self.table.show_failure(error)
        self._changed()

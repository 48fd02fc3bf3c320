"""Keeps the workflow list on its newest row until the user moves, and then counts what arrives."""

from collections.abc import Callable

from dbos_tui.model.filters import Filter
from dbos_tui.model.workflow import NewerCount, Position, Workflow
from dbos_tui.reads.workflows.listing import newer_matches
from dbos_tui.text.columns import Tone
from dbos_tui.tui.kit.bar import Piece
from dbos_tui.tui.kit.table import RowTable
from dbos_tui.tui.runtime.poller import Poller
from dbos_tui.tui.runtime.session import Session

COUNT_SECONDS = 2
COUNT_DELAY_SECONDS = 0.2  # so that a held key sends no queries


class NewRows:
    """Whether the list follows its newest row, and how many newer rows have not been on screen."""

    def __init__(self, table: RowTable[Workflow], session: Session, changed: Callable[[], object]) -> None:
        self.following = True
        self._table, self._changed = table, changed
        self._query: Filter | None = None
        self.newest_seen: Position | None = None
        self._count: NewerCount | None = None
        self._poller = Poller(table, session, lambda _: self._show(None), repeat=self._read)
        self._poller.min_interval = COUNT_SECONDS

    @property
    def notes(self) -> list[Piece]:
        """Return the heading's "↑ 48 new, 20 failed", or nothing if there are no new rows."""
        if not (self._count and self._count.total):
            return []
        total, failed, more = self._count.total, self._count.failed, "+" * self._count.capped
        text = f"↑ {total:,}{more} new" + f", {failed:,}{more} failed" * bool(failed)
        return [Piece(text, Tone.BAD if failed else Tone.BUSY)]

    def watch(self, query: Filter | None) -> None:
        """Start counting the new rows of this filter's list. Pass None for a list where none arrive at
        the top.
        """
        self._query, self.newest_seen = query, None
        self.follow()

    def follow(self) -> None:
        self.following, self._count, self._table.holds_still = self._query is not None, None, False
        self._poller.stop()

    def hold(self) -> None:
        if self.following and self._table.rows:
            self.note_rows_on_screen()
            self.following, self._table.holds_still = False, True
            self._read(COUNT_DELAY_SECONDS)

    def note_rows_on_screen(self) -> None:
        """Mark the newest visible row and all older ones as seen, so that they no longer count as new."""
        table = self._table
        newest = max((row.position for row in table.rows[table.top : table.bottom]), default=None)
        if newest and (self.newest_seen is None or newest > self.newest_seen):
            self.newest_seen, self._count = newest, None
            self._read(COUNT_DELAY_SECONDS)

    def _read(self, delay: float = 0) -> None:
        query, seen = self._query, self.newest_seen
        if query is not None and seen and not self.following:
            self._poller.start(lambda db: db.read(newer_matches, query, seen), self._show, delay=delay)

    def _show(self, count: NewerCount | None) -> None:
        self._count = count
        self._changed()

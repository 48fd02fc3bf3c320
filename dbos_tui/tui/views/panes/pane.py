"""What the panes share, and the plain kind: a table with notes on the selected row beneath."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, Generic, TypeVar

from textual.widget import Widget

from dbos_tui.reads.session import Inspector
from dbos_tui.text.columns import Column
from dbos_tui.tui.kit.notes import Note, Notes
from dbos_tui.tui.kit.panel import Panel
from dbos_tui.tui.kit.table import Table
from dbos_tui.tui.runtime.poller import Poller
from dbos_tui.tui.runtime.session import Session
from dbos_tui.tui.selection import Selecting

RowT = TypeVar("RowT")


class Pane(Widget, Selecting):
    table: Table[Any]

    def on_mount(self) -> None:
        if self.display:
            self.screen.set_focus(self.table)

    def seek(self, row_key: str) -> None:
        """Put the cursor on this row, now or when it has been read."""
        self.table.go_to_key(row_key)

    def scope_changed(self) -> None:
        raise NotImplementedError

    def go_back(self) -> bool:
        """Esc. False if there is nothing to undo here."""
        if self.screen.focused is self.table:
            return False
        self.screen.set_focus(self.table)
        return True


class ResourcePane(Pane, Generic[RowT]):
    table: Table[RowT]

    def __init__(
        self, session: Session, title: str, columns: Sequence[Column[RowT]], row_key: Callable[[RowT], str]
    ) -> None:
        self.table = Table(columns, row_key, session.clock)
        self.notes = Notes()
        self.panel = Panel(self.table, title=title, id="listing")
        self.notes_panel = Panel(self.notes, id="notes")
        super().__init__(self.panel, self.notes_panel)
        self.session = session
        self.poller = Poller(self, session, self.table.show_failure, repeat=self.load)
        self._sought: str | None = None
        self.table.opened, self.table.moved = self.open, self._follow_row

    def fetch(self, inspector: Inspector) -> tuple[Sequence[RowT], str | None]:
        """On a worker: the rows, and a caveat about them."""
        raise NotImplementedError

    def when_empty(self) -> str:
        raise NotImplementedError

    def describe(self, row: RowT) -> tuple[str, Iterable[Note]]:
        raise NotImplementedError

    def open(self, row: RowT) -> None:
        raise NotImplementedError

    def on_mount(self) -> None:
        self.load()

    def load(self) -> None:
        self.poller.start(self.fetch, lambda found: self.show_rows(*found))

    def show_rows(self, rows: Sequence[RowT], caveat: str | None) -> None:
        self.table.empty = self.when_empty()
        self.table.show(rows)
        self.table.show_notice(caveat or "")
        if self._sought is not None:
            self.table.go_to_key(self._sought)
            self._sought = None
        self.redraw()

    def seek(self, row_key: str) -> None:
        self._sought = row_key if self.table.index_of(row_key) is None else None
        self.table.go_to_key(row_key)

    def scope_changed(self) -> None:
        self.poller.stop()
        self.table.clear("Loading…")
        self.poller.expire()

    def redraw(self) -> None:
        row = self.table.row
        title, notes = ("", ()) if row is None else self.describe(row)
        self.notes_panel.entitle("", title)
        self.notes.show_notes(notes)

    def _follow_row(self) -> None:
        self.notes.clear()
        self.redraw()
        self.refresh_bindings()

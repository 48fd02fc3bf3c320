"""The base class of the panes that list one kind of thing, and chart and describe the selected row."""

from collections.abc import Callable, Iterable, Sequence
from typing import Generic, TypeVar

from dbos_tui.api import Database
from dbos_tui.model import notes
from dbos_tui.model.filters import quote
from dbos_tui.reads.declaration import Answer, Read
from dbos_tui.text.columns import Column, Tone
from dbos_tui.text.wrapping import sentence
from dbos_tui.tui import routes
from dbos_tui.tui.kit.bar import Piece
from dbos_tui.tui.kit.notes import Notes, Paragraph
from dbos_tui.tui.kit.panel import Panel
from dbos_tui.tui.kit.table import RowTable
from dbos_tui.tui.runtime.poller import Poller
from dbos_tui.tui.runtime.session import Session
from dbos_tui.tui.views.chart_panel import ChartPanel
from dbos_tui.tui.views.findings import notes_text
from dbos_tui.tui.views.panes.pane import Pane
from dbos_tui.tui.views.wording import without_flags

RowT = TypeVar("RowT")

LINES_FOR_A_CHART = 30


class ResourcePane(Pane, Generic[RowT]):
    """A pane with a polled table, and notes on the selected row beneath it."""

    HAS_CHART = False
    READ: Read[..., Answer[RowT]]
    FILTER_KEY = ""  # the filter key that selects a row's workflows, such as "queue"
    EMPTY_ADVICE = ""  # what to do if there are no rows
    table: RowTable[RowT]

    def __init__(
        self, session: Session, title: str, columns: Sequence[Column[RowT]], row_key: Callable[[RowT], str]
    ) -> None:
        self.table = RowTable(columns, row_key, session.clock)
        self.notes = Notes()
        self.panel = Panel(self.table, title=title, id="listing")
        self.notes_panel = Panel(self.notes, id="notes")
        self.chart = ChartPanel(session)
        self.chart.display = False
        super().__init__(self.panel, self.chart, self.notes_panel)
        self._notes_lines = 0
        self.notes.needs = self._fit_notes
        self.session, self._title = session, title
        self.caveats: list[notes.Note] = []
        self.footnotes: list[Piece] = []
        self.poller = Poller(self, session, self.table.show_failure, repeat=self.load)
        self._wanted_key: str | None = None
        self.table.opened, self.table.moved = self.open, self._follow_row
        self.table.needs = self.panel.fit

    def ask(self, db: Database) -> Answer[RowT]:
        """Read the pane's rows. This runs on a worker."""
        return db.read(self.READ)

    def describe(self, row: RowT) -> tuple[str, Iterable[Paragraph]]:
        """Return the title and the notes to show beneath the table for a row."""
        raise NotImplementedError

    def chart_row(self, row: RowT) -> None:
        """Show a row in `self.chart`, if the pane `HAS_CHART`."""

    def open(self, row: RowT) -> None:
        """Handle Enter on a row, by listing its workflows."""
        self.session.go(routes.ListWorkflows(f"{self.FILTER_KEY}:{quote(self.table.key(row))}"))

    def on_mount(self) -> None:
        self.load()

    def on_resize(self) -> None:
        has_room = self.HAS_CHART and self.app.size.height >= LINES_FOR_A_CHART
        if has_room != self.has_class("charted"):
            self.chart.display = has_room
            self.set_class(has_room, "charted")
            self._fit_notes(None)
            self.session.wake()

    def _fit_notes(self, lines: int | None) -> None:
        """Size the notes panel to the longest notes seen so far, so that the pane's chart keeps its size."""
        self._notes_lines = max(self._notes_lines, lines or 0)
        self.notes_panel.fit(min(self._notes_lines, self.size.height) if self.has_class("charted") else None)
        self.notes_panel.limit(None if self.has_class("charted") else lines)

    def load(self) -> None:
        self.poller.start(self.ask, self.show_answer)

    def show_answer(self, answer: Answer[RowT]) -> None:
        if self.FILTER_KEY:
            self.session.learn(self.FILTER_KEY, map(self.table.key, answer.rows))
        self.caveats = [note for note in answer.notes if not note.footnote]
        self.table.empty = "" if self.caveats else f"{sentence(answer.empty)} {self.EMPTY_ADVICE}"
        self.table.show(list(answer.rows))
        self.table.show_notice(notes_text(self.caveats))
        self.footnotes = [
            Piece(without_flags(note.text), Tone.MUTED, shrinks=True)
            for note in answer.notes
            if note.footnote
        ]
        self.panel.set_title(self._title, notes=self.footnotes)
        if self._wanted_key is not None:
            self.table.go_to_key(self._wanted_key)
            self._wanted_key = None
        self.redraw()

    def seek(self, row_key: str) -> None:
        """Put the cursor on the row with this key, now or after the next read."""
        self._wanted_key = row_key if self.table.index_of(row_key) is None else None
        self.table.go_to_key(row_key)

    def scope_changed(self) -> None:
        self.poller.stop()
        self.table.clear("Loading…")
        self.chart.show(None)
        self.poller.expire()

    def redraw(self) -> None:
        row = self.table.row
        title, lines = ("", ()) if row is None else self.describe(row)
        self.notes_panel.set_title("", title)
        self.notes.show_notes(lines)
        if row is None:
            self.chart.show(None)
        else:
            self.chart_row(row)

    def _follow_row(self) -> None:
        self.notes.clear()
        self.redraw()
        self.refresh_bindings()

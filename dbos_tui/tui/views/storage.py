"""The screen that shows what uses the database's space, and offers to prune it."""

from dbos_tui.actions.declaration import Request
from dbos_tui.model.errors import InspectorError
from dbos_tui.model.filters import quote
from dbos_tui.model.retention import Storage
from dbos_tui.present.storage import NAME_COLUMNS, TABLE_COLUMNS, non_empty_tables, summary
from dbos_tui.reads.declaration import Answer
from dbos_tui.reads.storage import STORAGE
from dbos_tui.text.columns import Tone
from dbos_tui.tui import routes
from dbos_tui.tui.kit.keys import key
from dbos_tui.tui.kit.notes import Notes, Paragraph
from dbos_tui.tui.kit.panel import Panel
from dbos_tui.tui.kit.table import RowTable
from dbos_tui.tui.runtime.poller import Poller
from dbos_tui.tui.runtime.session import Session
from dbos_tui.tui.selection import CursorSelection, HasSelection, SummaryFacts
from dbos_tui.tui.views.action_lookup import action_named
from dbos_tui.tui.views.findings import notes_text
from dbos_tui.tui.views.screen import FullScreen

REFRESH_SECONDS = 600  # the most expensive read, and its result changes slowly
OFFERED_AGE = "30d"


class _Summary(Notes, can_focus=False):
    pass


class StorageScreen(FullScreen, HasSelection):
    crumb = "Storage"
    BINDINGS = [key("D", "prune", "prune", "Delete old workflows, or orphaned rows", show=True)]

    def __init__(self, session: Session) -> None:
        self.table = RowTable(NAME_COLUMNS, lambda row: row.name, empty="Measuring…")
        self._tables = RowTable(TABLE_COLUMNS, lambda row: row.name, empty="Measuring…")
        self._summary = _Summary(empty="Measuring…")
        top = Panel(self._summary, title="In all")
        names = Panel(self.table, title="By workflow name", id="listing")
        super().__init__(
            session, top, names, Panel(self._tables, title="By table", id="notes"), focus=self.table
        )
        self._summary.needs = top.fit
        self.table.opened = lambda row: session.go(routes.ListWorkflows(f"name:{quote(row.name)}"))
        self._facts: SummaryFacts = ()
        self._scope = session.scope
        self._poller = Poller(self, session, self._fail, repeat=self._read)
        self._poller.min_interval = REFRESH_SECONDS

    def on_mount(self) -> None:
        self._read()

    def redraw(self) -> None:
        super().redraw()
        if self._scope != self.session.scope:
            self._scope = self.session.scope
            self.table.clear("Measuring…")
            self._read()

    def selected(self) -> CursorSelection:
        return CursorSelection("", command=("storage",), facts=self._facts)

    def action_prune(self) -> None:
        request = Request((), {"older-than": OFFERED_AGE}, self.session.scope)
        self.session.go(routes.PlanAction(action_named("prune"), request))

    def _read(self) -> None:
        self._poller.start(lambda db: db.read(STORAGE), self._show)

    def _show(self, answer: Answer[Storage]) -> None:
        (found,) = answer.rows
        self._facts = facts = summary(found)
        caveats = [Paragraph("", notes_text(answer.notes), Tone.MUTED)] if answer.notes else []
        self._summary.show_notes([*(Paragraph(label, text) for label, text in facts), *caveats])
        self.table.empty = "No workflow is stored yet. Esc goes back."
        self.table.show(found.workflows)
        self._tables.show(non_empty_tables(found))

    def _fail(self, error: InspectorError) -> None:
        for table in (self._summary, self.table, self._tables):
            table.show_failure(error)

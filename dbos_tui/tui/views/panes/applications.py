"""Pane 1: the applications that share the database, whatever the scope."""

from collections.abc import Iterable, Iterator

from dbos_tui.api import Database
from dbos_tui.model.errors import InspectorError
from dbos_tui.model.filters import quote
from dbos_tui.model.notes import NoteKind
from dbos_tui.model.resources import Application, Sample
from dbos_tui.model.scope import EVERYTHING, Scope
from dbos_tui.present.tables import APPLICATION_COLUMNS, owner_label
from dbos_tui.reads.applications import APPLICATIONS, scan_for_applications
from dbos_tui.reads.declaration import Answer
from dbos_tui.text.columns import Tone
from dbos_tui.tui import links
from dbos_tui.tui.kit.keys import key
from dbos_tui.tui.kit.notes import Note
from dbos_tui.tui.runtime.poller import Poller
from dbos_tui.tui.runtime.session import Session
from dbos_tui.tui.selection import Selection
from dbos_tui.tui.views.panes.pane import ResourcePane

REFRESH_SECONDS = 10
Slice = tuple[list[Sample], int | None]


class ApplicationsPane(ResourcePane[Application]):
    ADVICE = "Start one against it."
    BINDINGS = [key("S", "scan", "scan all", "Read every workflow row to find quiet applications", show=True)]

    def __init__(self, session: Session) -> None:
        super().__init__(session, "Applications", APPLICATION_COLUMNS, lambda app: repr(app.name))
        self.poller.least_wait = REFRESH_SECONDS
        self._scanning = Poller(self, session, self._fail_to_scan, background=True)
        self._scan_note = ""

    def ask(self, db: Database) -> Answer[Application]:
        return all_applications(self.session, db)

    def show_answer(self, answer: Answer[Application]) -> None:
        self.session.learn("app", (app.name for app in answer.rows))
        self.session.learn("version", (version.name for app in answer.rows for version in app.versions))
        super().show_answer(answer)
        if self._scan_note:
            self._note_scan(self._scan_note)

    def scope_changed(self) -> None:
        self.redraw()

    def open(self, row: Application) -> None:
        self.session.go(links.LookAt(Scope.only(row.name)))
        self.session.go(links.Pane("workflows"))

    def describe(self, row: Application) -> tuple[str, Iterable[Note]]:
        clock, notes = self.session.clock(), []
        if row.name is None:
            notes.append(Note("", "These rows name no application, so every application sees them."))
        for version in row.versions:
            latest = version.name == row.latest
            notes.append(
                Note(
                    "★ latest" if latest else "version",
                    f"{version.name}  registered {clock.full(version.created_at)}",
                    Tone.GOOD if latest else Tone.PLAIN,
                    links.Workflows(f"version:{quote(version.name)}"),
                    version.name,
                )
            )
        if not row.versions:
            hidden = any(note.kind is NoteKind.UNAVAILABLE for note in self.caveats)
            none = (
                "No version of it could be read." if hidden else "No version is registered under this name."
            )
            notes.append(Note("", none, Tone.MUTED))
        return owner_label(row.name).text, notes

    def selected(self) -> Selection:
        app = self.table.row
        if app is None:
            return Selection("app", command=("app list",))
        clock = self.session.clock()
        facts = [(column.title.capitalize(), column.cell(app, clock).text) for column in APPLICATION_COLUMNS]
        return Selection("app", app.name, command=("app list",), facts=facts)

    def go_back(self) -> bool:
        if not self._scanning.busy:
            return super().go_back()
        self._scanning.stop()
        self._note_scan("scan stopped")
        return True

    def action_scan(self) -> None:
        self._note_scan("scanning… esc stops")
        self._scanning.start(lambda db: _advance(db.read(scan_for_applications)), self._take_slice)

    def _take_slice(self, step: tuple[Iterator[Slice], Slice]) -> None:
        slices, (samples, reached) = step
        self.session.samples |= {(sample.app, sample.tag): sample for sample in samples}
        if reached is None:
            self._note_scan("every row was scanned")
            self.load()
        else:
            self._note_scan(f"scanned back to {self.session.clock().short(reached)}… esc stops")
            self._scanning.start(lambda _: _advance(slices), self._take_slice)

    def _fail_to_scan(self, error: InspectorError) -> None:
        self._note_scan("scan failed")
        self.session.warn(str(error))

    def _note_scan(self, note: str) -> None:
        self._scan_note = note
        self.panel.entitle("Applications", note, self.footnotes)


def all_applications(session: Session, db: Database) -> Answer[Application]:
    db.scope = EVERYTHING
    return db.read(APPLICATIONS, met=list(session.samples.values()))


def _advance(slices: Iterator[Slice]) -> tuple[Iterator[Slice], Slice]:
    return slices, next(slices, ([], None))

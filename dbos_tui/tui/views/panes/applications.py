"""Pane 1: every application that shares the database, regardless of the scope."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial

from dbos_tui.api import Database
from dbos_tui.model.errors import InspectorError
from dbos_tui.model.executors import ExecutorSummary, VersionState, VersionSummary
from dbos_tui.model.filters import Filter, quote
from dbos_tui.model.notes import NoteKind
from dbos_tui.model.periods import filter_of, term_of
from dbos_tui.model.resources import Application
from dbos_tui.model.scope import EVERYTHING, Scope
from dbos_tui.model.words import short_version
from dbos_tui.model.workflow import LanguageSample
from dbos_tui.present.applications import APPLICATION_COLUMNS
from dbos_tui.present.executors import last_seen, state_label
from dbos_tui.present.tables import owner_label
from dbos_tui.reads.applications.listing import APPLICATIONS, scan_for_applications
from dbos_tui.reads.applications.versions import VersionsAndExecutors, versions_and_executors
from dbos_tui.reads.declaration import Answer
from dbos_tui.reads.timeline.model import ONLY_DEPLOYS, Detail, Subject
from dbos_tui.text.columns import Clock, Tone
from dbos_tui.tui import routes
from dbos_tui.tui.kit.keys import key
from dbos_tui.tui.kit.notes import Paragraph
from dbos_tui.tui.runtime.poller import Poller
from dbos_tui.tui.runtime.session import Session
from dbos_tui.tui.selection import CursorSelection
from dbos_tui.tui.views.chart_panel import ChartRequest
from dbos_tui.tui.views.panes.resource_pane import ResourcePane
from dbos_tui.tui.views.panes.row_details import RowDetails

REFRESH_SECONDS, EXECUTORS_REFRESH_SECONDS = 15, 30  # both read every unfinished row
Slice = tuple[list[LanguageSample], int | None]


class ApplicationsPane(ResourcePane[Application]):
    HAS_CHART = True
    EMPTY_ADVICE = "Start one against it."
    BINDINGS = [key("S", "scan", "scan all", "Read every workflow row to find quiet applications", show=True)]

    def __init__(self, session: Session) -> None:
        super().__init__(session, "Applications", APPLICATION_COLUMNS, lambda app: repr(app.name))
        self.poller.min_interval = REFRESH_SECONDS
        self._scanning = Poller(self, session, self._fail_to_scan, background=True)
        self._scan_note = ""
        self._executors = RowDetails[VersionsAndExecutors](
            self, session, self.redraw, EXECUTORS_REFRESH_SECONDS
        )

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
        self.session.go(routes.SetScope(Scope.only(row.name)))
        self.session.go(routes.ShowPane("workflows"))

    def describe(self, row: Application) -> tuple[str, Iterable[Paragraph]]:
        clock, notes = self.session.clock(), []
        if row.name is None:
            notes.append(Paragraph("", "These rows name no application, so every application sees them."))
        if (found := self._executors.at(row.name, partial(_read_executors, row.name))) is None:
            notes += self._executors.caveats() or [Paragraph("", "Loading…", Tone.MUTED)]
            return owner_label(row.name).text, notes
        # An unowned version matters to an application only while it is its latest.
        versions = [each for each in found.rows if each.app == row.name or each.name == row.latest]
        if not versions:
            hidden = any(note.kind is NoteKind.UNAVAILABLE for note in self.caveats)
            none = (
                "No version of it could be read." if hidden else "No version is registered under this name."
            )
            notes.append(Paragraph("", none, Tone.MUTED))
        drained = [each for each in versions if each.sure_state is VersionState.DRAINED]
        notes += (
            _version_note(each, clock) for each in versions if each.sure_state is not VersionState.DRAINED
        )
        executors = [each for each in found.executors if each.app == row.name]
        executors.sort(key=lambda each: (not (each.held and each.is_silent), -each.held, each.id))
        notes += (_executor_note(each, clock) for each in executors)
        notes += (_version_note(each, clock) for each in drained)
        return owner_label(row.name).text, [*notes, *self._executors.caveats()]

    def chart_row(self, row: Application) -> None:
        subject = Subject(filter_of([term_of("app", row.name or "")]), Detail.VERSIONS, kinds=ONLY_DEPLOYS)
        if row.name is None:  # its scope selects the same rows, even on a schema without owners
            subject = replace(subject, query=Filter())
        self.chart.show(ChartRequest("Started, by version", subject, scope=Scope.only(row.name)))

    def selected(self) -> CursorSelection:
        app = self.table.row
        if app is None:
            return CursorSelection("app", command=("app list",))
        clock = self.session.clock()
        facts = [(column.title.capitalize(), column.cell(app, clock).text) for column in APPLICATION_COLUMNS]
        return CursorSelection("app", app.name, command=("app list",), facts=facts)

    def go_back(self) -> bool:
        if not self._scanning.busy:
            return super().go_back()
        self._scanning.stop()
        self._note_scan("scan stopped")
        return True

    def action_scan(self) -> None:
        """Start reading every workflow row in the background, to find idle applications."""
        self._note_scan("scanning… esc stops")
        self._scanning.start(lambda db: _next_slice(db.read(scan_for_applications)), self._take_slice)

    def _take_slice(self, step: tuple[Iterator[Slice], Slice]) -> None:
        slices, (samples, reached) = step
        self.session.samples |= {(sample.app, sample.tag): sample for sample in samples}
        if reached is None:
            self._note_scan("every row was scanned")
            self.load()
        else:
            self._note_scan(f"scanned back to {self.session.clock().short(reached)}… esc stops")
            self._scanning.start(lambda _: _next_slice(slices), self._take_slice)

    def _fail_to_scan(self, error: InspectorError) -> None:
        self._note_scan("scan failed")
        self.session.warn(str(error))

    def _note_scan(self, note: str) -> None:
        self._scan_note = note
        self.panel.set_title("Applications", note, self.footnotes)


def all_applications(session: Session, db: Database) -> Answer[Application]:
    """Read all applications regardless of the scope, including those seen in earlier listings."""
    db.scope = EVERYTHING
    return db.read(APPLICATIONS, met=list(session.samples.values()))


def _next_slice(slices: Iterator[Slice]) -> tuple[Iterator[Slice], Slice]:
    """Read the next batch of a scan for applications, and return the iterator and that batch."""
    return slices, next(slices, ([], None))


def _read_executors(app: str | None, db: Database) -> VersionsAndExecutors:
    """Read the versions and executors of one application."""
    db.scope = Scope.only(app)
    return db.read(versions_and_executors)


def _version_note(life: VersionSummary, clock: Clock) -> Paragraph:
    state, tone = state_label(life)
    is_draining = life.in_flight and life.state is not VersionState.LATEST
    parts = (
        short_version(life.name),
        "seems pinned" if life.is_pinned else None,
        f"{life.in_flight:,}{'+' * life.is_capped} in flight" if life.in_flight else None,
        f"last active {last_seen(life.last_seen, clock)}" if life.last_seen else None,
        f"registered {clock.short(life.registered.created_at)}"
        if life.registered and not is_draining
        else None,
    )
    show = routes.ListWorkflows(f"{'is:active ' if is_draining else ''}version:{quote(life.name)}")
    return Paragraph(state, " · ".join(filter(None, parts)), tone, show, life.name)


def _executor_note(life: ExecutorSummary, clock: Clock) -> Paragraph:
    parts = (
        f"{life.id} on {short_version(life.version)}" if life.version else life.id,
        *["connected"] * life.is_connected,
        f"{life.held:,} pending" if life.held else "none pending",
        f"last active {last_seen(life.last_seen, clock)}" if life.last_seen else "no activity seen",
    )
    own = f"executor:{quote(life.id)} version:{quote(life.version or '')}"
    show = routes.ListWorkflows(f"status:pending {own}" if life.held else own)
    return Paragraph(
        "executor", " · ".join(parts), Tone.WARN if life.held and life.is_silent else Tone.PLAIN, show, own
    )

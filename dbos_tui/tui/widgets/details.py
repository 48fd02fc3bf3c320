"""The tabs beside the steps: why, error, input, output, the selected step, info, data and links."""

from collections.abc import Iterator
from functools import partial

from textual.widget import Widget

from dbos_tui.model import status
from dbos_tui.model.diagnosis import Verdict
from dbos_tui.model.filters import quote
from dbos_tui.model.stored import Stored
from dbos_tui.model.workflow import WorkflowDetail
from dbos_tui.present.metadata import facts
from dbos_tui.present.published import Published
from dbos_tui.present.steps import StepLine, story
from dbos_tui.present.tables import status_glyph
from dbos_tui.text.columns import Clock, Column, Tone, Toned
from dbos_tui.text.wrapping import sentence
from dbos_tui.tui.findings import finding_notes
from dbos_tui.tui.inspection import Inspection
from dbos_tui.tui.navigation import Navigator
from dbos_tui.tui.session import Session
from dbos_tui.tui.widgets.bar import Piece
from dbos_tui.tui.widgets.notes import Note, Notes
from dbos_tui.tui.widgets.panel import Panel
from dbos_tui.tui.widgets.stored_viewer import StoredViewer
from dbos_tui.tui.widgets.table import Table

WHY, ERROR, INPUT, OUTPUT, STEP, INFO, DATA, LINKS = (
    "Why", "Error", "Input", "Output", "Step", "Info", "Data", "Links",
)  # fmt: skip
_DATA_SECTIONS = {"events", "messages", "streams", "stream_values", "object_state"}
_DATA_COLUMNS: tuple[Column[tuple[Published, str]], ...] = (
    Column("", lambda row, _: Toned(row[0].kind, Tone.MUTED)),
    Column("", lambda row, _: row[0].name, least=8, most=32),
    Column("", lambda row, _: Toned(row[0].state, Tone.WARN if row[0].state == "unread" else Tone.MUTED)),
    Column("", lambda row, _: row[1], least=4, most=200),
)


class Details(Panel):
    def __init__(self, session: Session) -> None:
        self.viewer = StoredViewer(session)
        self.notes = Notes()
        self.published = Table(_DATA_COLUMNS, lambda row: row[0].id, header=False)
        super().__init__(self.viewer, self.notes, self.published, id="details")
        self._session = session
        self._inspection: Inspection | None = None
        self._verdict: Verdict | str = ""  # or why there is none
        self._step: StepLine | None = None
        self._chosen: str | None = None  # by the person; it holds from one workflow to the next
        self._shown: tuple[str, str] | None = None
        self.viewer.captioned = self._draw_tabs
        self.published.opened = self._open_published
        self.notes.display = self.published.display = False

    @property
    def body(self) -> Widget:
        return next(body for body in (self.viewer, self.notes, self.published) if body.display)

    @property
    def tabs(self) -> list[str]:
        if not self._inspection:
            return []
        detail, state = self._inspection.detail, self._inspection.workflow.status
        shown = {
            WHY: detail.workflow.is_active,
            ERROR: detail.payloads.error or state == status.ERROR,
            OUTPUT: detail.payloads.output or state == status.SUCCESS,
            INPUT: True,
            STEP: self._chosen == STEP and self._step,
            INFO: True,
            DATA: self._inspection.published or _DATA_SECTIONS & set(_denied(detail)),
            LINKS: detail.parent or detail.original or detail.children or detail.forks,
        }
        return [tab for tab, present in shown.items() if present]

    @property
    def tab(self) -> str | None:
        tabs = self.tabs
        return self._chosen if self._chosen in tabs else next(iter(tabs), None)

    def show_nothing(self, why: str) -> None:
        self._inspection = None
        self._use(self.viewer)
        self.viewer.show_nothing(why)
        self._draw_tabs()

    def show_workflow(self, inspection: Inspection, verdict: Verdict | str) -> None:
        if (
            self._chosen == STEP
            and self._inspection
            and self._inspection.workflow.id != inspection.workflow.id
        ):
            self._chosen = None
        self._inspection, self._verdict = inspection, verdict
        self.redraw()

    def show_step(self, line: StepLine | None, *, choose: bool) -> None:
        self._step = line
        if choose or self._chosen == STEP:
            self.choose(STEP)

    def choose(self, tab: str) -> None:
        self._chosen = tab
        self.redraw()

    def turn(self, by: int) -> None:
        if tab := self.tab:
            self.choose(self.tabs[(self.tabs.index(tab) + by) % len(self.tabs)])

    def redraw(self) -> None:
        inspection, tab = self._inspection, self.tab
        if not inspection or not tab:
            return
        if self._shown != (inspection.workflow.id, tab):
            self._shown = inspection.workflow.id, tab
            self.notes.clear()
            self.published.clear()
        if tab == DATA:
            self._show_published(inspection)
        elif tab in (WHY, INFO, LINKS):
            self._use(self.notes)
            self.notes.show_notes(self._notes_for(tab, inspection.detail))
        else:
            self._show_payload(tab, inspection)
        self._draw_tabs()

    def _use(self, wanted: Widget) -> None:
        before = self.body
        if before is not wanted:
            had_focus, wanted.display = before.has_focus, True
            if had_focus:
                self.screen.set_focus(wanted)
            before.display = False

    def _draw_tabs(self) -> None:
        current, tabs = self.tab, self.tabs
        labels = {
            tab: f"Step {self._step.step.function_id}" if tab == STEP and self._step else tab for tab in tabs
        }
        pieces = [
            Piece(f" {label} ", Tone.MUTED, tab == current, click=partial(self.choose, tab))
            for tab, label in labels.items()
        ]
        room = self.size.width - 4 - sum(len(piece.text) for piece in pieces)
        while room < 0 and len(pieces) > 1:  # the tabs furthest from the current one give way
            at = next(index for index, piece in enumerate(pieces) if piece.chosen)
            room += len(pieces.pop(0 if at >= len(pieces) / 2 else -1).text)
        caption = self.viewer.caption if self.viewer.display else ""
        self.heading.show(pieces, [Piece(f" {caption} ", Tone.MUTED)] if 0 < len(caption) < room - 2 else [])

    def on_resize(self) -> None:
        self._draw_tabs()

    def _show_payload(self, tab: str, inspection: Inspection) -> None:
        detail, name = inspection.detail, tab.lower()
        stored: Stored | None
        if tab == STEP and self._step:
            step, name = self._step.step, f"step-{self._step.step.function_id}"
            told = story(self._step, self._session.clock()).text
            stored, nothing = step.error or step.output, sentence(told or "it succeeded without a value")
            if self._step.wake_at is not None or not (step.error or self._step.value):
                stored = None
        else:
            stored = getattr(detail.payloads, name)
            nothing = sentence(detail.unavailable.get(name, f"no {name} is stored"))
        self._use(self.viewer)
        self.viewer.file_stem = f"{detail.workflow.id}.{name}"
        if stored:
            self.viewer.show_stored(stored, inspection.outlines.get(stored))
        else:
            self.viewer.show_nothing(nothing)

    def _show_published(self, inspection: Inspection) -> None:
        self._use(self.published)
        self.published.show(inspection.published)
        denied = [reason for part, reason in _denied(inspection.detail).items() if part in _DATA_SECTIONS]
        capped = ["only the first rows show; `workflow get` lists more"] * bool(
            inspection.detail.capped & _DATA_SECTIONS
        )
        self.published.show_notice(" ".join(map(sentence, denied + capped)))

    def _open_published(self, row: tuple[Published, str]) -> None:
        item = row[0]
        if item.value and self._inspection:
            self._session.go.value(
                f"{item.kind} {item.name}", item.value, f"{self._inspection.workflow.id}.{item.kind}"
            )

    def _notes_for(self, tab: str, detail: WorkflowDetail) -> Iterator[Note]:
        go = self._session.go
        if tab == LINKS:
            yield from _links(detail, go)
        elif tab == INFO:
            yield from _info(detail, self._session.clock(), go)
        elif isinstance(self._verdict, str):
            yield Note("", self._verdict, Tone.MUTED)
        else:
            for index, reason in enumerate(self._verdict.reasons):
                yield from [Note()] * bool(index)
                yield from finding_notes(reason, go)


def _denied(detail: WorkflowDetail) -> dict[str, str]:
    """A table that an old schema never had holds nothing to miss, unlike one that we may not read."""
    return {part: reason for part, reason in detail.unavailable.items() if part in detail.denied}


def _info(detail: WorkflowDetail, clock: Clock, go: Navigator) -> Iterator[Note]:
    for label, text in facts(detail, clock):
        opens = {
            "Parent": partial(go.workflow, text),
            "Forked from": partial(go.workflow, text),
            "Queue": partial(go.pane, "queues", text),
            "Schedule": partial(go.pane, "schedules", text),
        }
        yield Note(label, text, open=opens.get(label), key=label)


def _links(detail: WorkflowDetail, go: Navigator) -> Iterator[Note]:
    kinds = (
        ("Parent", [detail.parent], None, None),
        ("Original", [detail.original], None, None),
        ("Fork", detail.forks, "forks", "forked-from"),
        ("Child", detail.children, "children", "parent"),
    )
    for label, linked, section, filter_key in kinds:
        if section in detail.capped:
            everyone = partial(go.workflows, f"{filter_key}:{quote(detail.workflow.id)}")
            yield Note(label, f"List all the {section}", Tone.BUSY, everyone, section)
        for each in filter(None, linked):
            glyph, tone = status_glyph(each.status)
            text = f"{glyph} {each.id} {each.status}"
            yield Note(
                label, text, tone if tone is Tone.BAD else Tone.PLAIN, partial(go.workflow, each.id), each.id
            )

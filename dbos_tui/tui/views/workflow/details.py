"""The panel beside the steps, which shows one tab at a time."""

from functools import partial
from typing import TYPE_CHECKING

from textual.widget import Widget

from dbos_tui.model.diagnosis import Verdict
from dbos_tui.present.workflows.steps import StepLine
from dbos_tui.text.columns import Tone
from dbos_tui.tui.kit.bar import Piece
from dbos_tui.tui.kit.notes import Notes
from dbos_tui.tui.kit.panel import Panel
from dbos_tui.tui.kit.table import RowTable
from dbos_tui.tui.runtime.session import Session
from dbos_tui.tui.views.stored_viewer import StoredViewer
from dbos_tui.tui.views.workflow.inspection import LoadedWorkflow
from dbos_tui.tui.views.workflow.tabs.data import DataTab
from dbos_tui.tui.views.workflow.tabs.facts import InfoTab, RelatedTab, WhyTab
from dbos_tui.tui.views.workflow.tabs.links import LinksTab
from dbos_tui.tui.views.workflow.tabs.tab import Tab, TabContext
from dbos_tui.tui.views.workflow.tabs.transcript import FollowTab, TranscriptTab
from dbos_tui.tui.views.workflow.tabs.values import ErrorTab, InputTab, OutputTab, StepTab

if TYPE_CHECKING:
    from dbos_tui.tui.views.workflow.replaying import WorkflowReplay  # imported only by a replay

# A workflow opens on the first of these tabs that it has.
TABS: tuple[type[Tab], ...] = (
    TranscriptTab,
    WhyTab,
    ErrorTab,
    OutputTab,
    InputTab,
    StepTab,
    InfoTab,
    DataTab,
    FollowTab,
    RelatedTab,
    LinksTab,
)


class Details(Panel):
    """The tabbed panel of a workflow's input, output, error and other details."""

    def __init__(self, session: Session) -> None:
        self.viewer, notes = StoredViewer(session), Notes()
        self._tabs = {kind.name: kind(session, self.viewer, notes) for kind in TABS}
        bodies = dict.fromkeys(tab.body for tab in self._tabs.values())
        super().__init__(*bodies, id="details")
        self.body: Widget = self.viewer
        for body in bodies:
            body.display = body is self.body
        self.tabs: dict[str, str] = {}  # the labels of those that this workflow has
        self._inspection: LoadedWorkflow | None = None
        self._verdict: Verdict | str = ""
        self.replay: WorkflowReplay | None = None
        self._step: StepLine | None = None
        self._chosen: str | None = None  # by the user; kept from one workflow to the next
        self._in_view: tuple[str, str] | None = None
        self._said = ""
        self.viewer.captioned = self._draw_tabs

    def shrink_to_contents(self) -> None:
        """Make the panel no taller than what its tab shows."""
        for tab in self._tabs.values():
            if isinstance(tab.body, RowTable | StoredViewer):
                tab.body.needs = partial(self._limit_for, tab.body)

    def _limit_for(self, body: Widget, lines: int | None) -> None:
        if body is self.body:
            self.limit(lines)

    def omit(self, said: str) -> None:
        """Leave this text out of the Why tab, since it is on screen already."""
        if said != self._said:
            self._said = said
            self.redraw()

    @property
    def tab(self) -> str | None:
        """Return the name of the current tab: the chosen one if this workflow has it, and otherwise its
        first.
        """
        return self._chosen if self._chosen in self.tabs else next(iter(self.tabs), None)

    def show_nothing(self, why: str) -> None:
        self._inspection, self.tabs = None, {}
        self._switch_body(self.viewer)
        self.viewer.show_nothing(why)
        self._draw_tabs()

    def show_workflow(self, inspection: LoadedWorkflow, verdict: Verdict | str) -> None:
        another = self._inspection and self._inspection.workflow.id != inspection.workflow.id
        if another and self._chosen == StepTab.name:
            self._chosen = None
        self._inspection, self._verdict = inspection, verdict
        self.redraw()

    def show_step(self, line: StepLine | None, *, choose: bool) -> None:
        """Set the step that the Step tab shows. With `choose`, also switch to that tab."""
        self._step = line
        if choose or self._chosen == StepTab.name:
            self.choose(StepTab.name)

    def choose(self, tab: str) -> None:
        self._chosen = tab
        self.redraw()

    def turn(self, by: int) -> None:
        """Move this many tabs to the right, wrapping around."""
        if self.tab and (names := list(self.tabs)):
            self.choose(names[(names.index(self.tab) + by) % len(names)])

    def redraw(self) -> None:
        if not self._inspection:
            return
        step = self._step if self._chosen == StepTab.name else None
        shown = TabContext(self._inspection, self._verdict, step, self.replay, self._said)
        self.tabs = {name: label for name, tab in self._tabs.items() if (label := tab.label(shown))}
        tab = self._tabs[str(self.tab)]
        if self._in_view != (self._inspection.workflow.id, tab.name):
            self._in_view = self._inspection.workflow.id, tab.name
            if isinstance(tab.body, RowTable):
                tab.body.clear()
        self._switch_body(tab.body)
        tab.show(shown)
        self._draw_tabs()

    def _switch_body(self, wanted: Widget) -> None:
        """Show this widget as the panel's body, passing the focus on to it if the old body had it."""
        before, self.body = self.body, wanted
        if before is not wanted:
            self.limit(None)
            had_focus, wanted.display = before.has_focus, True
            if had_focus:
                self.screen.set_focus(wanted)
            before.display = False

    def _draw_tabs(self) -> None:
        pieces = [
            Piece(f" {label} ", Tone.MUTED, name == self.tab, click=partial(self.choose, name))
            for name, label in self.tabs.items()
        ]
        room = self.size.width - 4 - sum(len(piece.text) for piece in pieces)
        while room < 0 and len(pieces) > 1:  # the tabs furthest from the current one are dropped
            at = next(index for index, piece in enumerate(pieces) if piece.chosen)
            room += len(pieces.pop(0 if at >= len(pieces) / 2 else -1).text)
        caption = self.viewer.caption if self.viewer.display else ""
        self.heading.show(pieces, [Piece(f" {caption} ", Tone.MUTED)] if 0 < len(caption) < room - 2 else [])

    def on_resize(self) -> None:
        self._draw_tabs()

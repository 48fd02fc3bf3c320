"""The five panes under their tab bar. Each is built when first shown."""

from collections.abc import Iterable
from functools import partial
from typing import TYPE_CHECKING

from textual.widget import Widget

from dbos_tui.model.errors import InspectorError
from dbos_tui.model.filters import Filter
from dbos_tui.text.columns import Tone
from dbos_tui.tui import acting
from dbos_tui.tui.panes.pane import Pane
from dbos_tui.tui.panes.workflows import WorkflowsPane
from dbos_tui.tui.problem_feed import ProblemFeed
from dbos_tui.tui.reading import Reading
from dbos_tui.tui.screens.base import PANE_NAMES, FullScreen
from dbos_tui.tui.session import Session
from dbos_tui.tui.widgets.bar import Bar, Piece
from dbos_tui.tui.widgets.chrome import Hint

if TYPE_CHECKING:
    from dbos_tui.tui.panes.problems import ProblemsPane

ACTIONS_DELAY_SECONDS = 0.2


class MainScreen(FullScreen):
    FIRST_HINT = Hint("slash", "filter")

    def __init__(self, session: Session, query: Filter) -> None:
        super().__init__(session)
        self.workflows = WorkflowsPane(session, query)
        self.pane_name = "workflows"
        self._panes: dict[str, Pane] = {self.pane_name: self.workflows}
        self._problems: ProblemsPane | None = None
        self._came_from: str | None = None  # the pane whose link led to this one
        self._tabs = Bar(id="tabs")
        self._feed = ProblemFeed(self, session, self._problems_changed, self._problems_failed)
        self._importing = Reading(self, session, self._offer_actions, background=True)

    @property
    def pane(self) -> Pane:
        return self._panes[self.pane_name]

    def contents(self) -> Iterable[Widget]:
        return self._tabs, self.workflows

    def on_mount(self) -> None:
        self._feed.restart()
        self._importing.start(
            lambda _: acting.all_actions(), self._offer_actions, delay=ACTIONS_DELAY_SECONDS
        )

    def _offer_actions(self, _: object) -> None:
        self.session.has_actions = True
        self.app.screen.refresh_bindings()

    def show_pane(self, name: str, key: str | None = None, *, return_here: bool = False) -> None:
        if name != self.pane_name:
            self._came_from = self.pane_name if return_here else None
            self.pane.display = False
            self.pane_name = name
            self._feed.watch_closely(name == "problems")
        if name not in self._panes:
            self._panes[name] = self._build(name)
            self.session.go.app.mounting.append(self.mount(self.pane, after=self._tabs))
        self.pane.display = True
        if key is not None:
            self.pane.seek(key)
        if self.pane.table.is_attached:
            self.set_focus(self.pane.table)
        self._draw_tabs()
        self.session.wake()

    def scope_changed(self) -> None:
        self._feed.restart()
        for pane in self._panes.values():
            pane.scope_changed()

    def redraw(self) -> None:
        super().redraw()
        self._draw_tabs()

    def _build(self, name: str) -> Pane:
        from dbos_tui.tui.panes import applications, problems, queues, schedules

        if name == "problems":
            self._problems = problems.ProblemsPane(self.session, self._feed)
            return self._problems
        if name == "applications":
            return applications.ApplicationsPane(self.session)
        return queues.QueuesPane(self.session) if name == "queues" else schedules.SchedulesPane(self.session)

    def _draw_tabs(self) -> None:
        count = len(self._feed.found.problems) if self._feed.found else 0
        pieces = []
        for number, name in enumerate(PANE_NAMES, 1):
            troubled = name == "problems" and count
            text = f" {number} {name.title()} " + (f"({count}) " if troubled else "")
            tone = Tone.BAD if troubled else Tone.MUTED
            pieces += [
                Piece(text, tone, name == self.pane_name, click=partial(self.show_pane, name)),
                Piece(" "),
            ]
        self._tabs.show(pieces[:-1])

    def _problems_changed(self) -> None:
        self._draw_tabs()
        if self._problems and self._problems.is_attached:
            self._problems.redraw()

    def _problems_failed(self, error: InspectorError) -> None:
        if self._problems:
            self._problems.show_failure(error)

    def action_back(self) -> None:
        if self.pane.go_back():
            return
        if self.pane is self.workflows and self.workflows.shown.text:
            self.workflows.show_listing(Filter())
        if self._came_from:
            self.show_pane(self._came_from)

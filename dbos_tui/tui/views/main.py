"""The main screen: a tab bar and the panes. Each pane is built when first shown."""

from pkgutil import resolve_name

from textual.widget import Widget

from dbos_tui.model.filters import Filter
from dbos_tui.tui.kit.keybar import Hint
from dbos_tui.tui.runtime.poller import Poller
from dbos_tui.tui.runtime.session import Session
from dbos_tui.tui.views import action_lookup, panes
from dbos_tui.tui.views.panes.pane import Pane
from dbos_tui.tui.views.panes.tab_bar import TabBar
from dbos_tui.tui.views.panes.workflows import WorkflowsPane
from dbos_tui.tui.views.screen import FullScreen

ACTIONS_DELAY_SECONDS = 0.2


class MainScreen(FullScreen):
    FIRST_HINT = Hint("slash", "filter")

    def __init__(self, session: Session, query: Filter) -> None:
        self.workflows = WorkflowsPane(session, query)
        self._panes: dict[str, Pane] = {"workflows": self.workflows}
        self._came_from: str | None = None  # the pane that Esc returns to
        self._left_from: Widget | None = None  # what had the focus there
        self._tabs = TabBar(session)
        super().__init__(session, self._tabs, self.workflows, focus=self.workflows.table)
        self._importing = Poller(self, session, self._offer_actions, background=True)

    @property
    def pane(self) -> Pane:
        return self._panes[self._tabs.current]

    def on_mount(self) -> None:
        self._importing.start(
            lambda _: action_lookup.all_actions(), self._offer_actions, delay=ACTIONS_DELAY_SECONDS
        )

    def _offer_actions(self, _: object) -> None:
        self.session.has_actions = True
        self.app.screen.refresh_bindings()

    def show_pane(self, name: str, key: str | None = None, *, return_here: bool = False) -> None:
        """Switch to a pane, optionally with the cursor on row `key`. With `return_here`, Esc switches
        back.
        """
        if name != self._tabs.current:
            self.unzoom()
            self._came_from = self._tabs.current if return_here else None
            self._left_from = self.focused
            self.pane.display = False
            self._tabs.choose(name)
        if name not in self._panes:
            self._panes[name] = resolve_name(f"{panes.__name__}.{name}:{panes.PANES[name]}")(self.session)
            self.session.shell.mounting.append(self.mount(self.pane, after=self._tabs))
        self.pane.display = True
        if key is not None:
            self.pane.seek(key)
        if self.pane.table.is_attached:
            self.set_focus(self.pane.entry)
        self.session.wake()

    def scope_changed(self) -> None:
        self._tabs.feed.restart()
        for pane in self._panes.values():
            pane.scope_changed()

    def action_back(self) -> None:
        if self.pane.go_back():
            return
        if self.pane is self.workflows and self.workflows.shown.text:
            self.workflows.show_listing(Filter())
        if self._came_from:
            focused = self._left_from
            self.show_pane(self._came_from)
            if focused and self.pane in focused.ancestors:
                self.set_focus(focused)

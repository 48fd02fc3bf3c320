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
from dbos_tui.tui.views.trail import Place, Trail

ACTIONS_DELAY_SECONDS = 0.2


class MainScreen(FullScreen):
    def __init__(self, session: Session, query: Filter) -> None:
        self.workflows = WorkflowsPane(session, query)
        self._panes: dict[str, Pane] = {"workflows": self.workflows}
        self.trail = Trail(session.shell)
        self._tabs = TabBar(session)
        super().__init__(session, self.workflows, focus=self.workflows.table)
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

    def tab_bar(self) -> Widget:
        return self._tabs

    def crumbs(self) -> list[str]:
        return [*self.trail.crumbs, self._pane_crumb()]

    def _pane_crumb(self) -> str:
        """Return the pane's name, or the filter of a list that a link led to."""
        is_linked_list = self.pane is self.workflows and self.trail.places
        return (is_linked_list and self.workflows.shown.text) or self._tabs.current.title()

    def screen_hints(self) -> tuple[list[Hint], list[Hint]]:
        back = [Hint("escape", "back")] * bool(self.trail.places)
        if self.pane is not self.workflows:
            return back, []
        listing, find = self.workflows, Hint("slash", "filter")
        if listing.marks.statuses and self.focused is listing.table:
            back = [Hint("escape", "unmark")]
        elif self.focused is not listing.table:
            return [Hint("escape", "back")], []
        elif listing.shown.text and not back:
            back = [Hint("escape", "clear")]
        marking = [Hint("space", "mark"), Hint("asterisk", "all")] * bool(listing.table.rows)
        return back or [find], [*marking, *[find] * bool(back)]

    def leave_by_link(self, pane: str, *, replaces_list: bool) -> None:
        """Remember this place, and the screens over it, before a link leads to `pane`."""
        screens = [
            each for each in self.app.screen_stack if isinstance(each, FullScreen) and each is not self
        ]
        table = self.pane.table
        if screens or pane != self._tabs.current or replaces_list:
            row_key = None if table.row is None else table.key(table.row)
            restore = self.workflows.bookmark() if replaces_list else None
            self.trail.add(
                Place(self._tabs.current, self._pane_crumb(), row_key, self.focused, screens, restore)
            )

    def show_pane(self, name: str, key: str | None = None) -> None:
        """Switch to a pane, optionally with the cursor on row `key`."""
        if name != self._tabs.current:
            self.unzoom()
            self.pane.display = False
            self._tabs.choose(name)
        if name not in self._panes:
            self._panes[name] = resolve_name(f"{panes.__name__}.{name}:{panes.PANES[name]}")(self.session)
            self.session.shell.mounting.append(self.mount(self.pane, after=self.breadcrumbs))
        self.pane.display = True
        if key is not None:
            self.pane.seek(key)
        if self.pane.table.is_attached:
            self.set_focus(self.pane.entry)
        self.redraw()
        self.session.wake()

    def redraw(self) -> None:
        super().redraw()
        self.update_breadcrumbs()

    def scope_changed(self) -> None:
        self._tabs.feed.restart()
        for pane in self._panes.values():
            pane.scope_changed()

    def action_back(self) -> None:
        if self.pane.go_back():
            return
        if self.trail.places:
            self._return_to(self.trail.places.pop())
        elif self.pane is self.workflows and self.workflows.shown.text:
            self.workflows.show_listing(Filter())
        self.redraw()

    def _return_to(self, place: Place) -> None:
        if place.restore_list:
            place.restore_list()
        self.show_pane(place.pane)
        if place.row_key is not None:
            self.pane.table.go_to_key(place.row_key)
        if place.focused in self.focus_chain:
            self.set_focus(place.focused)
        self.trail.reopen_screens(place)

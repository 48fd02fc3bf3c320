"""The base of every full screen: the header, the tab bar, the key bar, and the keys that work everywhere."""

from datetime import UTC
from itertools import takewhile

from textual.app import ComposeResult
from textual.screen import Screen
from textual.widget import Widget

from dbos_tui.tui import routes
from dbos_tui.tui.kit.keybar import Hint, KeyBar
from dbos_tui.tui.kit.keys import key
from dbos_tui.tui.kit.zoom import Zoom
from dbos_tui.tui.runtime.poller import Poller
from dbos_tui.tui.runtime.session import Session
from dbos_tui.tui.selection import CursorSelection, HasSelection
from dbos_tui.tui.views import action_lookup
from dbos_tui.tui.views.breadcrumbs import Breadcrumbs
from dbos_tui.tui.views.header import Header, OutageBanner
from dbos_tui.tui.views.panes import PANES
from dbos_tui.tui.views.panes.tab_bar import TabBarCopy

HOW_TO_COMPARE = "Mark two workflows with Space to compare them, or press d on a fork or its original."
_ALWAYS = (Hint("question_mark", "help"), Hint("q", "quit"))
_LIKELY_KEYS = ("r", "c")  # these actions come before a widget's own keys
_ABOUT_A_WORKFLOW = ("trace", "diff", "export", "copy_report", "replay")


class FullScreen(Screen[None], inherit_bindings=False):
    KEYS = [
        *(
            key(str(number), f"pane('{name}')", name, f"Show the {name}")
            for number, name in enumerate(PANES, 1)
        ),
        key("slash", "show('FILTER')", "filter", "Filter the workflows, or jump to an ID"),
        key("a", "show('SCOPES')", "app", "Choose the applications to look at"),
        key("escape", "leave", "back", "Go back, or clear the zoom, marks, search or filter"),
        key("tab", "panel(True)", "next panel", "Move to the next panel"),
        key("shift+tab", "panel(False)", "previous panel", "Move to the previous panel"),
        key("z", "zoom_panel", "zoom", "Give this panel the whole screen, or bring the others back"),
        key("t", "trace", "trace", "Trace this workflow and its children on one time axis"),
        key("d", "diff", "diff", "Compare two marked workflows, or a fork with its original"),
        key("C", "replay", "replay", "Replay this workflow on the code that the profile names"),
        key("x", "export", "export", "Export this workflow to a file"),
        key("y", "show('COPIES')", "copy", "Copy the ID, the value, the command line or a summary"),
        key("Y", "copy_report", "report", "Copy a report on this workflow, in Markdown"),
        key("H", "show('LOG')", "history", "Show the actions taken from this machine"),
        key("U", "show('STORAGE')", "storage", "Show what uses the database's space"),
        key("u", "zone", "UTC", "Switch between local time and UTC"),
        key("P", "pause", "pause", "Pause or resume refreshing"),
        key("full_stop", "read_again", "refresh", "Refresh now"),
        key("colon,ctrl+p", "show('PALETTE')", "commands", "Search all commands, profiles and themes"),
        key("question_mark", "show('HELP')", "help", "Show the keys"),
        key("q", "app.quit", "quit", "Quit (Ctrl+C does too, from anywhere)"),
    ]
    BINDINGS = [*KEYS]
    crumb = ""  # its name in the breadcrumbs

    def __init__(self, session: Session, *contents: Widget, focus: Widget) -> None:
        super().__init__()
        self.session, self._contents, self._entry = session, contents, focus
        self._keys, self._zoom, self.breadcrumbs = KeyBar(), Zoom(), Breadcrumbs()
        self._reporting = Poller(self, session, lambda error: session.warn(f"no report was copied: {error}"))

    def compose(self) -> ComposeResult:
        yield Header(self.session)
        yield OutageBanner(self.session)
        yield self.tab_bar()
        yield self.breadcrumbs
        yield from self._contents
        yield self._keys

    def tab_bar(self) -> Widget:
        return TabBarCopy()

    def crumbs(self) -> list[str]:
        """Return what this screen adds to the breadcrumbs."""
        return [self.crumb]

    def update_breadcrumbs(self) -> None:
        screens = (each for each in self.app.screen_stack if isinstance(each, FullScreen))
        way = [*takewhile(lambda each: each is not self, screens), self]
        self.breadcrumbs.set_crumbs([crumb for screen in way for crumb in screen.crumbs()])

    def on_mount(self) -> None:
        self.set_focus(self._entry)
        self.update_breadcrumbs()
        self.bindings_updated_signal.subscribe(self, lambda _: self._update_key_bar())

    def on_screen_resume(self) -> None:
        self.session.wake()
        self._update_key_bar()

    def redraw(self) -> None:
        self._update_key_bar()

    def selection(self) -> CursorSelection:
        """Return the selection of the focused widget, or of its nearest ancestor that has one."""
        nodes = self.focused.ancestors_with_self if self.focused else [self]
        found = (node.selected() for node in nodes if isinstance(node, HasSelection))
        return next(filter(None, found), CursorSelection(""))

    def act_on_key(self, key: str) -> None:
        """Open the dialog of the action that this key starts on the selection, if there is one."""
        if route := action_lookup.route_for_key(self.session, self.selection(), key):
            self.session.go(route)

    def _update_key_bar(self) -> None:
        """Fill the key bar with the keys that work on the current focus and selection, the likeliest
        first.
        """
        if not self.is_active:
            return
        active, selection = self.active_bindings, self.selection()
        shown: dict[str, Hint] = {}
        for name, (_, binding, _, _) in active.items():
            if binding.show:
                shown.setdefault(binding.action, Hint(name, binding.description))
        enter = [hint for hint in shown.values() if hint.key == "enter"]
        own = [hint for hint in shown.values() if hint.key != "enter"]
        actions = action_lookup.key_bar_hints(self.session, selection)
        likely = len(list(takewhile(lambda hint: hint.key in _LIKELY_KEYS, actions))) or 1
        workflow = selection.workflow
        idle = {
            "d": not (
                len(selection.marked) == 2 or (workflow and (workflow.forked_from or workflow.was_forked))
            ),
            "tab": not self._has_panels(),
        }
        general = [
            Hint(name, active[name].binding.description)
            for name in ("C", "d", "t", "tab", "y", "z", "a", "colon")
            if name in active and active[name].node is self and not idle.get(name)
        ]
        leading, later = self.screen_hints()
        first = [Hint("escape", "unzoom")] if self._zoom.panel else leading
        self._keys.offer(
            [*first, *enter, *actions[:likely], *own, *later, *actions[likely:], *general], _ALWAYS
        )

    def screen_hints(self) -> tuple[list[Hint], list[Hint]]:
        """Return the hints that begin the key bar, and those that follow the focused widget's own."""
        return [Hint("escape", "back")], []

    def _has_panels(self) -> bool:
        return self._zoom.panel is not None or len(self.focus_chain) > 1

    def set_focus(
        self, widget: Widget | None, scroll_visible: bool = True, from_app_focus: bool = False
    ) -> None:
        if widget and self._zoom.panel not in widget.ancestors:
            self.unzoom()
        super().set_focus(widget, scroll_visible, from_app_focus)

    def unzoom(self) -> bool:
        """End any zoom, and return whether there was one."""
        if zoomed := self._zoom.out():
            self.session.wake()
            self._update_key_bar()
        return zoomed

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "zoom_panel":
            return self._has_panels()
        if action == "replay" and not self.session.connection.code:
            return False
        if (action, parameters) == ("pane", ("objects",)):
            return self.session.has_objects
        return action not in _ABOUT_A_WORKFLOW or self.selection().workflow is not None

    def action_show(self, name: str) -> None:
        self.session.go(routes.Open[name])

    def action_pane(self, name: str) -> None:
        self.session.go(routes.ShowPane(name, returns=False))

    def action_zoom_panel(self) -> None:
        if not self.unzoom():
            self._zoom.into(self.focused)
            self._update_key_bar()

    def action_panel(self, forward: bool) -> None:
        zoomed = self.unzoom()
        (self.focus_next if forward else self.focus_previous)()
        if zoomed:
            self.action_zoom_panel()

    def action_leave(self) -> None:
        if not self.unzoom():
            self.action_back()

    def action_back(self) -> None:
        self.app.pop_screen()

    def action_trace(self) -> None:
        if workflow := self.selection().workflow:
            self.session.go(routes.ShowTrace(workflow.id))

    def action_replay(self) -> None:
        if workflow := self.selection().workflow:
            self.session.go(routes.ReplayWorkflow(workflow.id))

    def action_diff(self) -> None:
        marked, workflow = self.selection().marked, self.selection().workflow
        if len(marked) == 2:
            self.session.go(routes.ShowDiff(*marked))
        elif len(marked) > 2 or not workflow:
            self.session.warn(HOW_TO_COMPARE)
        elif marked and workflow.id not in marked:
            self.session.go(routes.ShowDiff(marked[0], workflow.id))
        else:
            self.session.go(routes.ShowDiff(*filter(None, (workflow.forked_from, workflow.id))))

    def action_export(self) -> None:
        if workflow := self.selection().workflow:
            self.session.go(routes.AskExport(workflow.id))

    def action_copy_report(self) -> None:
        from dbos_tui.reads.report.read import REPORT
        from dbos_tui.tui.views.clipboard import copy_text

        def copy(text: str) -> None:
            copy_text(self.session, "Report", text)

        if workflow := self.selection().workflow:
            workflow_id = workflow.id
            self._reporting.start(lambda db: db.read(REPORT, workflow_id).only[1], copy)

    def action_zone(self) -> None:
        preferences = self.session.preferences
        preferences.zone = None if preferences.zone else UTC
        self.session.shell.redraw()

    def action_pause(self) -> None:
        preferences = self.session.preferences
        preferences.paused = not preferences.paused
        self.session.shell.redraw()
        if not preferences.paused:
            self.session.refresh()

    def action_read_again(self) -> None:
        self.session.refresh()

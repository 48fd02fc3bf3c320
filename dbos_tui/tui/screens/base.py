"""What every full screen has: the header, the key bar, and the keys that work everywhere."""

from collections.abc import Iterable
from datetime import UTC

from textual.app import ComposeResult
from textual.screen import Screen
from textual.widget import Widget

from dbos_tui.tui import acting
from dbos_tui.tui.keys import key
from dbos_tui.tui.selection import Selecting, Selection
from dbos_tui.tui.session import Session
from dbos_tui.tui.widgets.chrome import Header, Hint, KeyBar, OutageBanner

PANE_NAMES = ("applications", "workflows", "queues", "schedules", "problems")
_ALWAYS = (Hint("question_mark", "help"), Hint("q", "quit"))
_ABOUT_A_WORKFLOW = ("trace", "diff", "export")


class FullScreen(Screen[None], inherit_bindings=False):
    KEYS = [
        *(
            key(str(number), f"pane('{name}')", name, f"Show the {name}")
            for number, name in enumerate(PANE_NAMES, 1)
        ),
        key("slash", "filter", "filter", "Filter the workflows, or jump to an ID"),
        key("a", "scope", "app", "Choose the applications to look at"),
        key("escape", "back", "back", "Go back, or drop the marks, the search or the filter"),
        key("tab", "app.focus_next", "next panel", "Move to the next panel"),
        key("shift+tab", "app.focus_previous", "previous panel", "Move to the previous panel"),
        key("t", "trace", "trace", "Trace this workflow and its children on one time axis"),
        key("d", "diff", "diff", "Compare two marked workflows, or a fork with its original"),
        key("x", "export", "export", "Export this workflow to a file"),
        key("y", "copy", "copy", "Copy the ID, the value, the command line or a summary"),
        key("H", "log", "history", "Show the actions taken from this machine"),
        key("u", "zone", "UTC", "Switch between local time and UTC"),
        key("P", "pause", "pause", "Pause or resume refreshing"),
        key("full_stop", "read_again", "refresh", "Refresh now"),
        key("colon,ctrl+p", "palette", "commands", "Search all commands, profiles and themes"),
        key("question_mark", "help", "help", "Show the keys"),
        key("q", "app.quit", "quit", "Quit (Ctrl+C does too, from anywhere)"),
    ]
    BINDINGS = [*KEYS]
    FIRST_HINT = Hint("escape", "back")

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session = session
        self._keys = KeyBar(session.go.app.press_key)

    def contents(self) -> Iterable[Widget]:
        raise NotImplementedError

    def compose(self) -> ComposeResult:
        yield Header(self.session, self.session.go.app.press_key)
        yield OutageBanner(self.session)
        yield from self.contents()
        yield self._keys

    def on_mount(self) -> None:
        self.bindings_updated_signal.subscribe(self, lambda _: self._offer_keys())

    def on_screen_resume(self) -> None:
        self.session.wake()
        self._offer_keys()

    def on_unmount(self) -> None:
        self.session.stop_within(self)

    def redraw(self) -> None:
        self._offer_keys()

    def selection(self) -> Selection:
        nodes = self.focused.ancestors_with_self if self.focused else [self]
        found = (node.selected() for node in nodes if isinstance(node, Selecting))
        return next(filter(None, found), Selection(""))

    def act_on_key(self, key: str) -> None:
        acting.act_on_key(self.session, self.selection(), key)

    def _offer_keys(self) -> None:
        if not self.is_active:
            return
        active, selection = self.active_bindings, self.selection()
        shown: dict[str, Hint] = {}
        for name, (_, binding, _, _) in active.items():
            if binding.show:
                shown.setdefault(binding.action, Hint(name, binding.description))
        actions = [Hint(str(action.key), action.verb) for action in acting.likely(self.session, selection)]
        general = [
            Hint(name, active[name].binding.description)
            for name in ("y", "a", "t", "d", "tab", "colon")
            if name in active and active[name].node is self and (name != "tab" or len(self.focus_chain) > 1)
        ]
        self._keys.offer([self.FIRST_HINT, *shown.values(), *actions, *general], _ALWAYS)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action not in _ABOUT_A_WORKFLOW or self.selection().workflow is not None

    def action_pane(self, name: str) -> None:
        self.session.go.pane(name, return_here=False)

    def action_back(self) -> None:
        self.session.go.back()

    def action_filter(self) -> None:
        from dbos_tui.tui.dialogs.filtering import FilterDialog

        pane = self.session.go.main.workflows
        self.session.go.open(FilterDialog(self.session, pane.shown.text if pane.group is None else ""))

    def action_scope(self) -> None:
        from dbos_tui.tui.dialogs.scope import ScopePicker

        self.session.go.open(ScopePicker(self.session))

    def action_trace(self) -> None:
        from dbos_tui.tui.screens.trace import TraceScreen

        if workflow := self.selection().workflow:
            self.session.go.open(TraceScreen(self.session, workflow.id))

    def action_diff(self) -> None:
        from dbos_tui.tui.screens.diff import compare

        compare(self.session, self.selection())

    def action_export(self) -> None:
        from dbos_tui.tui.dialogs.saving import export

        if workflow := self.selection().workflow:
            export(self.session, workflow.id)

    def action_copy(self) -> None:
        from dbos_tui.tui.dialogs.copying import offer_copies

        offer_copies(self)

    def action_log(self) -> None:
        from dbos_tui.tui.screens.log import LogScreen

        if not isinstance(self, LogScreen):
            self.session.go.open(LogScreen(self.session))

    def action_zone(self) -> None:
        preferences = self.session.preferences
        preferences.zone = None if preferences.zone else UTC
        self.session.go.redraw()

    def action_pause(self) -> None:
        preferences = self.session.preferences
        preferences.paused = not preferences.paused
        self.session.go.redraw()
        if not preferences.paused:
            self.session.refresh()

    def action_read_again(self) -> None:
        self.session.refresh()

    def action_palette(self) -> None:
        from dbos_tui.tui.dialogs.palette import open_palette

        open_palette(self)

    def action_help(self) -> None:
        from dbos_tui.tui.dialogs.help import HelpDialog

        self.session.go.open(HelpDialog(self))

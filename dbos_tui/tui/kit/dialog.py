"""The base of every dialog: a framed box over the screen, with a key bar at the bottom."""

from collections.abc import Sequence

from textual import events
from textual.app import ComposeResult
from textual.containers import Vertical
from textual.screen import ModalScreen
from textual.widget import Widget

from dbos_tui.tui.kit.keybar import Hint, KeyBar
from dbos_tui.tui.kit.keys import key
from dbos_tui.tui.kit.panel import Panel

CLOSE = Hint("escape", "close")
FRAME_LINES = 4  # the two edges, the keys and the gap above them


class Dialog(ModalScreen[None], inherit_bindings=False):
    BINDINGS = [
        key("escape", "close", "close", "Close the dialog, changing nothing"),
        key("enter", "accept", "accept", "Do what the dialog says"),
        key("tab", "app.focus_next", "next field", "Move to the next field"),
        key("shift+tab", "app.focus_previous", "previous field", "Move to the previous field"),
    ]

    def __init__(self, title: str, hints: Sequence[Hint], *contents: Widget) -> None:
        """Build the dialog. The first of `contents` gets the focus."""
        super().__init__()
        self._contents, self.keys = contents, KeyBar()
        self._title, self._first_hints = title, hints

    def compose(self) -> ComposeResult:
        self.keys.offer(self._first_hints)
        self.box = Panel(Vertical(*self._contents, self.keys), title=self._title, id="dialog")
        yield self.box

    def on_mount(self) -> None:
        self.set_focus(self.focused or self._contents[0])

    def on_click(self, event: events.Click) -> None:
        if event.widget is self:
            self.action_close()

    def action_close(self) -> None:
        if self.is_active:
            self.app.pop_screen()

    def action_accept(self) -> None:
        self.action_close()

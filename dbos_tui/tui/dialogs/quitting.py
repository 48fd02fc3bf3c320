"""The question that is asked on quitting while a repair still has workflows to start."""

from dbos_tui.model.words import count_of
from dbos_tui.tui.kit.dialog import Dialog
from dbos_tui.tui.kit.field import StatusText
from dbos_tui.tui.kit.keybar import Hint


class QuitDialog(Dialog):
    """Says how many workflows quitting would leave unstarted, and quits on Enter."""

    def __init__(self, to_start: int) -> None:
        self._text, self._to_start = StatusText(), to_start
        super().__init__("Quit?", (Hint("enter", "quit"), Hint("escape", "stay")), self._text)

    def on_mount(self) -> None:
        self._text.say(
            f"A repair has {count_of(self._to_start, 'workflow')} still to start, and quitting stops it."
            " Those that have started go on. To start the rest later, open it in the history (H)."
        )

    def action_accept(self) -> None:
        self.app.exit()

"""A dialog that asks for one line of text."""

from collections.abc import Callable

from dbos_tui.tui.kit.dialog import CLOSE, Dialog
from dbos_tui.tui.kit.field import TextField
from dbos_tui.tui.kit.keybar import Hint


class Prompt(Dialog):
    def __init__(self, title: str, answered: Callable[[str], object]) -> None:
        self._field, self._answered = TextField(), answered
        super().__init__(title, (Hint("enter", "go"), CLOSE), self._field)

    def action_accept(self) -> None:
        self.action_close()
        self._answered(self._field.value)

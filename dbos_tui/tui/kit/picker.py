"""A dialog with a list of choices that is filtered as the user types."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from dbos_tui.text.columns import Column, Tone, Toned
from dbos_tui.tui.kit.dialog import CLOSE, FRAME_LINES, Dialog
from dbos_tui.tui.kit.field import TextField
from dbos_tui.tui.kit.keybar import Hint
from dbos_tui.tui.kit.keys import key
from dbos_tui.tui.kit.table import RowTable

MOST_ROWS = 16


@dataclass(frozen=True)
class Choice:
    """A row of a picker. Choosing it calls `pick`."""

    label: str
    hint: str
    pick: Callable[[], object]
    key: str = ""  # the shortcut that does the same


_COLUMNS: tuple[Column[Choice], ...] = (
    Column("", lambda choice, _: choice.label, least=24),
    Column("", lambda choice, _: Toned(choice.key, Tone.BUSY)),
    Column("", lambda choice, _: Toned(choice.hint, Tone.MUTED), least=4, most=200),
)


class ChoiceList(RowTable[Choice], can_focus=False):
    """A table of choices that never takes the focus. Its dialog moves the cursor."""

    takes_keys = True

    def __init__(self, empty: str) -> None:
        super().__init__(_COLUMNS, lambda choice: choice.label, empty=empty, header=False)

    def make_room_for(self, rows: int) -> None:
        self.styles.height = max(min(rows, MOST_ROWS, self.app.size.height - FRAME_LINES - 4), 1)


class Picker(Dialog):
    BINDINGS = [
        key("down", "move(1)", "down", "Move down the list"),
        key("up", "move(-1)", "up", "Move up the list"),
        key("pagedown", f"move({MOST_ROWS})", "page down", "Move down a page"),
        key("pageup", f"move(-{MOST_ROWS})", "page up", "Move up a page"),
    ]

    def __init__(
        self, title: str, choices: Sequence[Choice], hints: Sequence[Hint] = (Hint("enter", "choose"), CLOSE)
    ) -> None:
        self.choices = choices
        self.field = TextField(placeholder="Type to narrow the list", changed=self._narrow)
        self.list = ChoiceList("Nothing matches. Backspace widens the list.")
        self.list.opened = self.choose
        super().__init__(title, hints, self.field, self.list)

    def on_mount(self) -> None:
        self.offer(self.choices)

    def offer(self, choices: Sequence[Choice]) -> None:
        """Replace the choices, keeping the typed filter."""
        self.choices = choices
        self.list.make_room_for(len(choices))
        self.list.show(self.matching(self.field.value))

    def matching(self, typed: str) -> list[Choice]:
        """Return the choices that contain every typed word. Matches in the label come before those in the
        hint.
        """
        words = typed.casefold().split()
        by_label = [each for each in self.choices if _has_all(each.label, words)]
        by_hint = [each for each in self.choices if _has_all(f"{each.label} {each.hint}", words)]
        return list(dict.fromkeys(by_label + by_hint))

    def choose(self, choice: Choice) -> None:
        self.action_close()
        choice.pick()

    def _narrow(self) -> None:
        self.list.show(self.matching(self.field.value))
        self.list.go_to(0)

    def action_move(self, rows: int) -> None:
        self.list.action_move(rows)

    def action_accept(self) -> None:
        self.list.action_open()


def _has_all(text: str, words: Sequence[str]) -> bool:
    return all(word in text.casefold() for word in words)

"""The controls of dialogs. Each shows its state without colour."""

from collections.abc import Callable

from rich.segment import Segment
from rich.text import Text
from textual.strip import Strip
from textual.widget import Widget
from textual.widgets import Input

from dbos_tui.present.text import safe
from dbos_tui.ui.keys import key


class Field(Input):
    """A line of text, which may hold stored text. Enter belongs to the dialog around it."""

    def __init__(self, value: str = "", placeholder: str = "", *, id: str | None = None) -> None:
        super().__init__(value, placeholder, select_on_focus=False, compact=True, id=id)
        self.cursor_blink = False

    def put(self, text: str) -> None:
        self.value = text
        self.cursor_position = len(text)

    def type(self, text: str) -> None:
        self.replace(" ".join(text.splitlines()), *self.selection)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "submit"

    def render_line(self, y: int) -> Strip:
        strip = super().render_line(y)
        shown = Strip([Segment(safe(segment.text), segment.style) for segment in strip])
        return shown.adjust_cell_length(self.size.width, self.rich_style)


class Toggle(Widget, can_focus=True):
    BINDINGS = [key("space", "flip", "toggle", "Tick or untick a box")]

    def __init__(self, label: str, value: bool, flipped: Callable[[], object]) -> None:
        super().__init__()
        self._label, self.value, self._flipped = label, value, flipped

    def render(self) -> Text:
        return Text(f"[{'x' if self.value else ' '}] {self._label}")

    def action_flip(self) -> None:
        self.value = not self.value
        self.refresh()
        self._flipped()

    def on_click(self) -> None:
        self.action_flip()

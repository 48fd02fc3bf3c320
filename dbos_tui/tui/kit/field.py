"""The controls of dialogs. Each shows its state without relying on colour."""

from collections.abc import Callable

from rich.segment import Segment
from rich.text import Text
from textual import events
from textual.strip import Strip
from textual.widget import Widget
from textual.widgets import Input, Static

from dbos_tui.text.columns import Tone
from dbos_tui.text.safe import clip, safe
from dbos_tui.tui.kit.keys import key
from dbos_tui.tui.kit.themes import theme_styles

MESSAGE_CELLS = 600


class TakesText:
    """A mixin for widgets that receive typed and pasted text through `write` while they have the focus."""

    def write(self, text: str) -> None:
        raise NotImplementedError


class TextField(Input, TakesText):
    """A one-line text input that is safe for stored text. It leaves Enter to the dialog."""

    _changed: Callable[[], object] | None = None

    def __init__(
        self,
        value: str = "",
        placeholder: str = "",
        *,
        changed: Callable[[], object] | None = None,
        id: str | None = None,
    ) -> None:
        super().__init__(value, placeholder, select_on_focus=False, compact=True, id=id)
        self.cursor_blink = False
        self._changed = changed

    def on_mount(self) -> None:
        self.cursor_position = len(self.value)

    def watch_value(self, before: str, now: str) -> None:
        """Call the change callback directly. With a message, the next key could be handled first."""
        if self._changed and before != now:
            self._changed()

    def put(self, text: str) -> None:
        """Replace the text, and move the cursor to its end."""
        self.value = text
        self.cursor_position = len(text)

    def write(self, text: str) -> None:
        """Insert text at the cursor, with line breaks turned into spaces."""
        self.replace(" ".join(text.splitlines()), *self.selection)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        """Disable Input's submit and scroll keys, which would override the dialog's own."""
        return not action.startswith(("submit", "scroll_", "page_"))

    def render_line(self, y: int) -> Strip:
        strip = super().render_line(y)
        shown = Strip([Segment(safe(segment.text), segment.style) for segment in strip])
        return shown.adjust_cell_length(self.size.width, self.rich_style)


class StatusText(Static):
    """A wrapping line of text that is hidden while it is empty."""

    def __init__(self) -> None:
        super().__init__()
        self.text = ""
        self.display = False

    def say(self, text: str, tone: Tone = Tone.PLAIN) -> None:
        if text != self.text:
            self.text, self.display = text, bool(text)
            self.update(Text(clip(text, MESSAGE_CELLS), theme_styles(self.app).tones[tone]))


class Toggle(Widget, can_focus=True):
    """A labelled checkbox."""

    BINDINGS = [key("space", "flip", "toggle", "Tick or untick a box")]

    def __init__(self, label: str, value: bool, flipped: Callable[[], object] = lambda: None) -> None:
        super().__init__()
        self._label, self.value, self._flipped = label, value, flipped

    def render(self) -> Text:
        return Text(f"[{'x' if self.value else ' '}] {self._label}")

    def action_flip(self) -> None:
        self.value = not self.value
        self.refresh()
        self._flipped()

    def on_click(self, event: events.Click) -> None:
        event.stop()
        self.action_flip()


class ArrowButton(Widget, can_focus=True):
    """A labelled button, marked with an arrow, that calls `pressed` on Space or a click."""

    BINDINGS = [key("space", "press", "open", "Press the focused button in a dialog")]

    def __init__(self, label: str, pressed: Callable[[], object]) -> None:
        super().__init__()
        self._label, self._pressed = label, pressed

    def render(self) -> Text:
        return Text(f" →  {self._label}")

    def relabel(self, label: str) -> None:
        if label != self._label:
            self._label = label
            self.refresh(layout=True)

    def action_press(self) -> None:
        self._pressed()

    def on_click(self, event: events.Click) -> None:
        event.stop()
        self.action_press()

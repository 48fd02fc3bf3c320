"""A widget that shows, folds, wraps and searches one payload, at a cost that does not depend on its size."""

from collections.abc import Callable

from rich.segment import Segment
from rich.style import Style
from rich.text import Text
from textual import events
from textual.geometry import Size
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.scrollbar import ScrollDown, ScrollTo, ScrollUp
from textual.strip import Strip

from dbos_tui.model.values import Payload
from dbos_tui.present.payloads.json_data import exact_text
from dbos_tui.present.payloads.layout import message_lines
from dbos_tui.present.payloads.lines import PayloadLines
from dbos_tui.present.payloads.rendering import Outline
from dbos_tui.present.payloads.window import LinePosition, ScreenLine, Window
from dbos_tui.tui.kit.keys import key
from dbos_tui.tui.views import payload_syntax

_GUTTER = 2  # the cursor's bar and the fold's arrow: neither depends on colour
_SIDE_STEP = 8


class PayloadViewer(ScrollView, can_focus=True, inherit_bindings=False):
    BINDINGS = [
        key("j,down", "move(1)", "down", "Move down a line"),
        key("k,up", "move(-1)", "up", "Move up a line"),
        key("pagedown", "page(1)", "page down", "Move down a page"),
        key("pageup", "page(-1)", "page up", "Move up a page"),
        key("g,home", "first", "top", "Go to the first line"),
        key("G,end", "last", "bottom", "Go to the last line"),
        key("h,left", "shift(-1)", "left", "Scroll left, when lines are not wrapped"),
        key("l,right", "shift(1)", "right", "Scroll right, when lines are not wrapped"),
        key("enter,space", "fold", "fold", "Fold or unfold the value under the cursor", show=True),
        key("minus", "fold_all(True)", "fold all", "Fold every nested value"),
        key("plus", "fold_all(False)", "unfold all", "Unfold every nested value"),
        key("w", "wrap", "wrap", "Wrap long lines, or stop wrapping them"),
        key("v", "raw", "raw", "Switch between the decoded value and the stored text", show=True),
        key("n", "match(1)", "next match", "Go to the next match"),
        key("N", "match(-1)", "previous match", "Go to the previous match"),
    ]

    COMPONENT_CLASSES = {
        f"payload-viewer--{name}" for name in (*payload_syntax.STYLES, "cursor", "match", "current-match")
    }

    DEFAULT_CSS = """
    PayloadViewer {
        overflow: hidden auto;
        scrollbar-gutter: stable;
        scrollbar-size-vertical: 1;
        & > .payload-viewer--key { color: $text-primary; }
        & > .payload-viewer--string { color: $text-success; }
        & > .payload-viewer--number { color: $text-warning; }
        & > .payload-viewer--type { text-style: bold; }
        & > .payload-viewer--headline { color: $text-error; text-style: bold; }
        & > .payload-viewer--heading { text-style: bold; }
        & > .payload-viewer--frame { color: $foreground 80%; }
        & > .payload-viewer--note { color: $foreground 80%; text-style: italic; }
        & > .payload-viewer--cursor { background: $foreground 10%; }
        & > .payload-viewer--match { text-style: reverse; }
        & > .payload-viewer--current-match { text-style: reverse bold underline; }
    }
    """

    def __init__(self) -> None:
        super().__init__()
        self._outline: Outline | None = None
        self._message: str | None = ""
        self._wrap = True
        self._searched = ""
        self._window = Window(message_lines(""))
        self._other_window: Window | None = None  # raw while the decoded one shows, and the reverse
        self._lines_shown: list[ScreenLine] = []
        self.needs: Callable[[int | None], object] | None = None  # as for a RowTable

    @property
    def payload(self) -> Payload | None:
        return self._outline.payload if self._outline else None

    def show(self, outline: Outline) -> None:
        if outline != self._outline:
            self._outline, self._message = outline, None
            self._open(outline.decoded or outline.raw, outline.raw if outline.decoded else None)

    def show_message(self, text: str) -> None:
        if text != self._message:
            self._outline, self._message = None, text
            self._open(message_lines(text), None)

    def search(self, text: str) -> int:
        """Go to the first match of the text, and return the number of matches. Empty text ends the search."""
        self._searched = text if self._outline else ""
        count = self._window.search(self._searched)
        self._repaint()
        self.refresh_bindings()
        return count

    def selected_text(self) -> str:
        """Return the exact text of the value under the cursor. It is not escaped for a terminal."""
        return exact_text(self._window.sheet.values[self._window.cursor.row])

    def selected_value(self) -> tuple[PayloadLines, int] | None:
        """Return the decoded rows and the cursor's row, or None while stored text or a message shows."""
        sheet = self._window.sheet
        return (sheet, self._window.cursor.row) if self._outline and sheet is self._outline.decoded else None

    def _open(self, sheet: PayloadLines, other: PayloadLines | None) -> None:
        self._window, self._other_window = Window(sheet), Window(other) if other else None
        self._searched = ""
        self._reshape()
        self.refresh_bindings()

    def _reshape(self) -> None:
        width, height = self.size
        if width and height:
            text_width = width - self.styles.scrollbar_size_vertical - _GUTTER
            self._window.reshape(text_width, height, wrap=self._wrap)
        self._repaint()

    def _repaint(self) -> None:
        self._lines_shown = self._window.lines()
        if self.is_mounted:
            # The window does the scrolling. These only place the scrollbar's thumb.
            above, hidden = self._window.scrollbar()
            self.virtual_size = Size(0, self.size.height + hidden if hidden else 0)
            self.scroll_y = above
            if self.needs:
                self.needs(self._window.count_lines(self.app.size.height))
            self.refresh()

    def on_resize(self) -> None:
        self._reshape()

    def render_line(self, y: int) -> Strip:
        base = self.rich_style
        width = self.size.width
        if y >= len(self._lines_shown):
            return Strip.blank(width, base)
        window, line = self._window, self._lines_shown[y]
        row, part = line.place
        at_cursor = self._outline is not None and self.has_focus and line.place == window.cursor
        if at_cursor:
            base += Style(bgcolor=self.get_component_rich_style("payload-viewer--cursor").bgcolor)
        arrow = " " if part or not window.sheet.folds(row) else "▸" if window.is_folded(row) else "▾"
        gutter = Strip([Segment(("▌" if at_cursor else " ") + arrow, base)])
        body = Strip([Segment(" " * line.indent), *self._highlighted(line).render(self.app.console)])
        body = body.apply_style(base).crop_extend(window.left, window.left + window.width, base)
        return Strip.join([gutter, body]).adjust_cell_length(width, base)

    def _highlighted(self, line: ScreenLine) -> Text:
        spans = payload_syntax.spans(self._window.sheet.kind(line.place.row), line.text)
        matches = (
            (start, end, "current-match" if current else "match")
            for start, end, current in self._window.matches(line)
        )
        text = Text(line.text[line.start : line.end], end="")
        for start, end, name in (*spans, *matches):
            if start < line.end and end > line.start:
                text.stylize(self._text_style(name), max(start - line.start, 0), end - line.start)
        return text

    def _text_style(self, name: str) -> Style:
        """Return a named style without its background, which would hide the cursor's."""
        style = self.get_component_rich_style(f"payload-viewer--{name}")
        return (
            style.without_color if name.endswith("match") else style.without_color + Style(color=style.color)
        )

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        payload = self.payload
        match action:
            case "raw":
                return self._other_window is not None
            case "match":
                return bool(self._searched)
            case "shift":
                return not self._wrap
            case "fold" | "fold_all" | "wrap":
                return payload is not None
        return True

    def action_move(self, lines: int) -> None:
        self._window.move(lines)
        self._repaint()

    def action_page(self, pages: int) -> None:
        self._window.page(pages)
        self._repaint()

    def action_first(self) -> None:
        self._window.go_to(LinePosition(0))
        self._repaint()

    def action_last(self) -> None:
        self._window.go_to_end()
        self._repaint()

    def action_shift(self, direction: int) -> None:
        self._window.shift(direction * _SIDE_STEP)
        self._repaint()

    def action_fold(self) -> None:
        self._window.toggle()
        self._repaint()

    def action_fold_all(self, folded: bool) -> None:
        self._window.fold_all(folded)
        self._repaint()

    def action_wrap(self) -> None:
        self._wrap = not self._wrap
        self._reshape()
        self.refresh_bindings()

    def action_raw(self) -> None:
        if self._other_window:
            self._window, self._other_window = self._other_window, self._window
            self._reshape()
            self.refresh_bindings()
            if self._searched != self._window.query:
                self.search(self._searched)

    def action_match(self, direction: int) -> None:
        self._window.next_match(direction)
        self._repaint()

    def on_click(self, event: events.Click) -> None:
        offset = event.get_content_offset(self)
        if event.widget is self and offset and offset.y < len(self._lines_shown):
            place = self._lines_shown[offset.y].place
            self._window.go_to(place)
            if self._window.sheet.folds(place.row):
                self._window.toggle()
            self._repaint()

    def on_mouse_scroll_down(self, event: events.MouseScrollDown) -> None:
        self._scroll_by(event, round(self.app.scroll_sensitivity_y))

    def on_mouse_scroll_up(self, event: events.MouseScrollUp) -> None:
        self._scroll_by(event, -round(self.app.scroll_sensitivity_y))

    def on_scroll_down(self, event: ScrollDown) -> None:
        self._scroll_by(event, self._window.height)

    def on_scroll_up(self, event: ScrollUp) -> None:
        self._scroll_by(event, -self._window.height)

    def on_scroll_to(self, event: ScrollTo) -> None:
        event.prevent_default().stop()
        if event.y is not None and self.max_scroll_y:
            self._window.scroll_to_share(event.y / self.max_scroll_y)
            self._repaint()

    def _scroll_by(self, event: Message, lines: int) -> None:
        event.prevent_default().stop()
        self._window.scroll(lines)
        self._repaint()

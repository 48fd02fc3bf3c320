"""A one-line widget of styled, optionally clickable pieces of text. It repaints only when they change."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from rich.segment import Segment
from rich.style import Style
from textual import events
from textual.strip import Strip
from textual.widget import Widget

from dbos_tui.text.columns import Tone
from dbos_tui.text.safe import clip, width_of
from dbos_tui.tui.kit.themes import theme_styles

_MAX_PIECE_CELLS = 1_000


@dataclass(frozen=True, slots=True)
class Piece:
    """A run of text in a Bar, with its style and an optional click handler."""

    text: str  # unescaped: the bar escapes control characters
    tone: Tone = Tone.PLAIN
    chosen: bool = False
    style: Style | None = None
    shrinks: bool = False  # is cut first when the line is too long
    click: Callable[[], object] | None = field(default=None, compare=False)


class Bar(Widget):
    """A line with pieces at the left and at the right, `FILL` between them and `ENDS` around them."""

    FILL = " "
    ENDS = (" ", " ")

    def __init__(self, *, id: str | None = None) -> None:
        super().__init__(id=id)
        self._left: Sequence[Piece] = ()
        self._right: Sequence[Piece] = ()
        self._clickable: list[tuple[int, int, Callable[[], object]]] = []

    def show(self, left: Sequence[Piece], right: Sequence[Piece] = ()) -> None:
        if (left, right) != (self._left, self._right):
            self._left, self._right = left, right
            self.refresh()

    def render_line(self, y: int) -> Strip:
        base, styles = self.rich_style, theme_styles(self.app)
        # A heading's own colour is for its frame line, so its text uses the parent's colour.
        words = self.parent.rich_style if self.FILL != " " and isinstance(self.parent, Widget) else base
        room = self.size.width - len(self.ENDS[0]) - len(self.ENDS[1])
        pieces = _fitted([*self._left, *self._right], room - bool(self._right))
        gap = room - sum(width_of(piece.text) for piece in pieces)
        segments, x, self._clickable = [Segment(self.ENDS[0], base)], len(self.ENDS[0]), []
        for index, piece in enumerate([*pieces, Piece("")]):
            if index == len(self._left):
                segments.append(Segment(self.FILL * gap, base))
                x += gap
            style = styles.chosen if piece.chosen else styles.tones[piece.tone]
            segments.append(Segment(piece.text, words + style + piece.style))
            if piece.click:
                self._clickable.append((x, x + width_of(piece.text), piece.click))
            x += width_of(piece.text)
        return Strip([*segments, Segment(self.ENDS[1], base)]).adjust_cell_length(self.size.width, base)

    def on_click(self, event: events.Click) -> None:
        for start, end, click in self._clickable:
            if start <= event.x < end:
                self.app.call_later(click)


def _fitted(pieces: Sequence[Piece], room: int) -> list[Piece]:
    """Return the pieces clipped to `room` cells in all, shortening the widest of those that may shrink
    first.
    """
    fitted = [replace(piece, text=clip(piece.text, _MAX_PIECE_CELLS)) for piece in pieces]
    widths = [width_of(piece.text) for piece in fitted]
    shrinkable = [index for index, piece in enumerate(fitted) if piece.shrinks]
    while sum(widths) > max(room, 0):
        widest = max(shrinkable, key=widths.__getitem__, default=None)
        if widest is None or not widths[widest]:
            widest = max(index for index, width in enumerate(widths) if width)
        widths[widest] -= max(1, min(sum(widths) - room, widths[widest] // 4))
    return [replace(piece, text=clip(piece.text, width)) for piece, width in zip(fitted, widths, strict=True)]

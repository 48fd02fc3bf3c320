"""One line of styled pieces, some of which can be clicked. It repaints only when they change."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from rich.segment import Segment
from rich.style import Style
from textual import events
from textual.strip import Strip
from textual.widget import Widget

from dbos_tui.text.columns import Tone
from dbos_tui.text.safe import clip, width_of
from dbos_tui.tui.kit.themes import inks_of

_WIDEST = 1_000


@dataclass(frozen=True, slots=True)
class Piece:
    text: str  # as stored: the bar makes it safe
    tone: Tone = Tone.PLAIN
    chosen: bool = False
    style: Style | None = None
    gives: bool = False  # is cut first when the line is too long
    click: Callable[[], object] | None = field(default=None, compare=False)


class Bar(Widget):
    """`left` and `right` pieces, with `FILL` between them and `ENDS` around."""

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
        base, inks = self.rich_style, inks_of(self.app)
        # A heading's own colour is that of its line; its words take the colour around it.
        words = self.parent.rich_style if self.FILL != " " and isinstance(self.parent, Widget) else base
        room = self.size.width - len(self.ENDS[0]) - len(self.ENDS[1])
        pieces = _fitted([*self._left, *self._right], room - bool(self._right))
        gap = room - sum(width_of(piece.text) for piece in pieces)
        segments, x, self._clickable = [Segment(self.ENDS[0], base)], len(self.ENDS[0]), []
        for index, piece in enumerate([*pieces, Piece("")]):
            if index == len(self._left):
                segments.append(Segment(self.FILL * gap, base))
                x += gap
            ink = inks.chosen if piece.chosen else inks.tones[piece.tone]
            segments.append(Segment(piece.text, words + ink + piece.style))
            if piece.click:
                self._clickable.append((x, x + width_of(piece.text), piece.click))
            x += width_of(piece.text)
        return Strip([*segments, Segment(self.ENDS[1], base)]).adjust_cell_length(self.size.width, base)

    def on_click(self, event: events.Click) -> None:
        for start, end, click in self._clickable:
            if start <= event.x < end:
                self.app.call_later(click)


def _fitted(pieces: Sequence[Piece], room: int) -> list[Piece]:
    fitted = [replace(piece, text=clip(piece.text, _WIDEST)) for piece in pieces]
    widths = [width_of(piece.text) for piece in fitted]
    giving = [index for index, piece in enumerate(fitted) if piece.gives]
    while sum(widths) > max(room, 0):
        widest = max(giving, key=widths.__getitem__, default=None)
        if widest is None or not widths[widest]:
            widest = max(index for index, width in enumerate(widths) if width)
        widths[widest] -= max(1, min(sum(widths) - room, widths[widest] // 4))
    return [replace(piece, text=clip(piece.text, width)) for piece, width in zip(fitted, widths, strict=True)]

"""A framed area. Its top edge is a widget, so that a new title repaints one line and not the panel."""

from collections.abc import Sequence

from textual.widget import Widget

from dbos_tui.text.columns import Tone
from dbos_tui.tui.kit.bar import Bar, Piece


class Heading(Bar):
    FILL = "─"
    ENDS = ("╭─", "─╮")


class Panel(Widget):
    def __init__(self, *bodies: Widget, title: str = "", id: str | None = None) -> None:
        self.heading = Heading()
        super().__init__(self.heading, *(body.add_class("panel-body") for body in bodies), id=id)
        self.entitle(title)
        self._zoomed = False
        self._snug_height: int | None = None

    def fit(self, lines: int | None) -> None:
        """Take no more room than the body needs. The style sheet says how much it may have."""
        height = lines + 2 if lines is not None and lines < self.app.size.height else None
        if height != self._snug_height:
            self._snug_height = height
            self.zoom(self._zoomed)

    def zoom(self, zoomed: bool) -> None:
        self._zoomed = zoomed
        self.styles.height = "1fr" if zoomed else self._snug_height
        self.styles.max_height = "100%" if zoomed else None

    def entitle(self, title: str, about: str = "", notes: Sequence[Piece] = ()) -> None:
        """`about` is what the panel shows just now, and `notes` stand at the right."""
        left = [Piece(f" {title}", Tone.STRONG)] if title else []
        if about:
            left += [Piece(" · " if title else " ", Tone.MUTED), Piece(about, gives=True)]
        right = [piece for note in notes for piece in (Piece(" "), note, Piece(" "))]
        self.heading.show([*left, Piece(" ")] if left else [], right)

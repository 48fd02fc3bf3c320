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

    def entitle(self, title: str, about: str = "", notes: Sequence[Piece] = ()) -> None:
        """`about` is what the panel shows just now, and `notes` stand at the right."""
        left = [Piece(f" {title}", Tone.STRONG)] if title else []
        if about:
            left += [Piece(" · " if title else " ", Tone.MUTED), Piece(about, gives=True)]
        right = [piece for note in notes for piece in (Piece(" "), note, Piece(" "))]
        self.heading.show([*left, Piece(" ")] if left else [], right)

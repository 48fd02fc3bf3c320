"""A framed area with a title. The top edge is its own widget, so a new title repaints only one line."""

from collections.abc import Sequence

from textual.widget import Widget

from dbos_tui.text.columns import Tone
from dbos_tui.tui.kit.bar import Bar, Piece


class Heading(Bar):
    """The top edge of a panel, which holds its title."""

    FILL = "─"
    ENDS = ("╭─", "─╮")


class Panel(Widget):
    def __init__(self, *bodies: Widget, title: str = "", id: str | None = None) -> None:
        self.heading = Heading()
        super().__init__(self.heading, *(body.add_class("panel-body") for body in bodies), id=id)
        self.set_title(title)
        self._zoomed = False
        self._fitted_height: int | None = None
        self._height_limit: int | None = None

    def fit(self, lines: int | None) -> None:
        """Shrink to a body of this many lines, or with None return to the height in the style sheet."""
        height = lines + 2 if lines is not None and lines < self.app.size.height else None
        if height != self._fitted_height:
            self._fitted_height = height
            self.zoom(self._zoomed)

    def limit(self, lines: int | None) -> None:
        """Take the room that is left, but no more than a body of this many lines needs."""
        height = max(lines, 1) + 2 if lines is not None and lines < self.app.size.height else None
        if height != self._height_limit:
            self._height_limit = height
            self.zoom(self._zoomed)

    def zoom(self, zoomed: bool) -> None:
        """Take all the available height, or return to the usual height."""
        self._zoomed = zoomed
        self.styles.height = "1fr" if zoomed else self._fitted_height
        self.styles.max_height = "100%" if zoomed else self._height_limit

    def set_title(self, title: str, about: str = "", notes: Sequence[Piece] = ()) -> None:
        """Set the heading: the title, then `about` (what is shown now), with `notes` at the right."""
        left = [Piece(f" {title}", Tone.STRONG)] if title else []
        if about:
            left += [Piece(" · " if title else " ", Tone.MUTED), Piece(about, shrinks=True)]
        right = [piece for note in notes for piece in (Piece(" "), note, Piece(" "))]
        self.heading.show([*left, Piece(" ")] if left else [], right)

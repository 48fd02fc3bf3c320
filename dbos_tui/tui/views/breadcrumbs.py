"""The line under the tab bar that shows the way to this screen, which Esc goes back along."""

from collections.abc import Sequence

from dbos_tui.text.columns import Tone
from dbos_tui.text.safe import clip_middle, width_of
from dbos_tui.tui.kit.bar import Bar, Piece

SEPARATOR = " › "
EARLIER_CRUMB_CELLS = 28


class Breadcrumbs(Bar):
    """The names of the places that led here, and this one's. It is hidden where there is no way back."""

    def __init__(self) -> None:
        super().__init__()
        self.display = False
        self._crumbs: Sequence[str] = ()
        self._notes: Sequence[Piece] = ()

    def set_crumbs(self, crumbs: Sequence[str]) -> None:
        self._crumbs, self.display = crumbs, len(crumbs) > 1
        self.on_resize()

    def set_notes(self, notes: Sequence[Piece]) -> None:
        """Set what stands at the right of the line."""
        self._notes = notes
        self.on_resize()

    def on_resize(self) -> None:
        *earlier, here = self._crumbs or [""]
        earlier = [clip_middle(crumb, EARLIER_CRUMB_CELLS) for crumb in earlier]
        room = self.size.width - 3 - width_of(here) - sum(width_of(note.text) for note in self._notes)
        while earlier[1:] and width_of(SEPARATOR.join([*earlier, ""])) > room:
            earlier = ["…", *earlier[2:]]
        way = Piece(SEPARATOR.join([*earlier, ""]), Tone.MUTED, shrinks=True)
        self.show([way, Piece(here, Tone.STRONG, shrinks=True)], self._notes)

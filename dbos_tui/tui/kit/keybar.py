"""The line of keys along the bottom of a screen or dialog."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from rich.style import Style

from dbos_tui.text.columns import Tone
from dbos_tui.tui.kit.bar import Bar, Piece
from dbos_tui.tui.kit.keys import display_key
from dbos_tui.tui.kit.shell import shell_of

NARROW_CELLS = 100


class Hint(NamedTuple):
    """A key, and the word that describes it in the key bar."""

    key: str
    word: str


class KeyBar(Bar):
    """A line that shows key hints. Clicking a hint presses its key."""

    def __init__(self) -> None:
        super().__init__()
        self._hints: tuple[Sequence[Hint], Sequence[Hint]] = ((), ())

    def offer(self, hints: Sequence[Hint], always: Sequence[Hint] = ()) -> None:
        """Show as many of `hints` as fit, in order, and the `always` hints at the right."""
        self._hints = hints, always
        room, fitting = self.size.width - sum(map(self._width, always)), []
        for hint in hints:
            if self._width(hint) <= room:
                room -= self._width(hint)
                fitting.append(hint)
        self.show(self._pieces(fitting), self._pieces(always))

    def on_resize(self) -> None:
        self.offer(*self._hints)

    def _pieces(self, hints: Sequence[Hint]) -> list[Piece]:
        pieces = []
        for key, word in hints:
            press = partial(shell_of(self).press_key, key)
            name = Piece(display_key(key), Tone.BUSY, style=Style(bold=True), click=press)
            pieces += [name, Piece(f" {word}", Tone.MUTED, click=press), Piece(" " * self._gap)]
        return pieces[:-1]

    @property
    def _gap(self) -> int:
        """Return the cells between hints, which are fewer where a screen has many hints and little room."""
        return 2 if self._hints[1] and self.size.width < NARROW_CELLS else 3

    def _width(self, hint: Hint) -> int:
        return len(display_key(hint.key)) + 1 + len(hint.word) + self._gap

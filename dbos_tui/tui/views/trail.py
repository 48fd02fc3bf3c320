"""The places that were left by following a link, which Esc returns to."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from textual.widget import Widget

from dbos_tui.tui.kit.shell import Shell
from dbos_tui.tui.views.screen import FullScreen

MOST_PLACES = 12  # each may hold screens and a window of rows


@dataclass(eq=False, repr=False)
class Place:
    """A pane, its cursor and its focus, and the screens that were open over it."""

    pane: str
    crumb: str
    row_key: str | None
    focused: Widget | None
    screens: Sequence[FullScreen]
    restore_list: Callable[[], object] | None  # if the link replaced the workflow list


class Trail:
    """A stack of places. It keeps their screens alive until they are returned to or forgotten."""

    def __init__(self, shell: Shell) -> None:
        self._shell = shell
        self.places: list[Place] = []

    @property
    def crumbs(self) -> list[str]:
        return [
            crumb for place in self.places for crumb in (place.crumb, *(each.crumb for each in place.screens))
        ]

    def add(self, place: Place) -> None:
        """Remember a place. Call this before its screens are closed."""
        self._shell.set_aside.update(place.screens)
        self.places.append(place)
        if len(self.places) > MOST_PLACES:
            self._discard(self.places.pop(0))

    def reopen_screens(self, place: Place) -> None:
        for screen in place.screens:
            self._shell.open(screen)
            self._shell.set_aside.remove(screen)

    def clear(self) -> None:
        while self.places:
            self._discard(self.places.pop())

    def _discard(self, place: Place) -> None:
        for screen in place.screens:
            self._shell.set_aside.remove(screen)
            screen.remove()

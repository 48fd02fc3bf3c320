"""The lines around every screen: where we are connected, an outage, and the keys."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from rich.style import Style

from dbos_tui.model.times import span
from dbos_tui.text.columns import Tone
from dbos_tui.text.units import zone_name
from dbos_tui.tui.keys import spelled
from dbos_tui.tui.session import Session
from dbos_tui.tui.widgets.bar import Bar, Piece

_SPACE = Piece("  ")


class Header(Bar):
    def __init__(self, session: Session, press: Callable[[str], object]) -> None:
        super().__init__()
        self._session, self._press = session, press

    def on_mount(self) -> None:
        self.redraw()

    def redraw(self) -> None:
        session, connection = self._session, self._session.connection
        left = [Piece("dbos-tui", Tone.STRONG), _SPACE]
        if connection.profile and connection.color:
            label = Style(color=connection.color, reverse=True, bold=True)
            left += [Piece(f" {connection.profile} ", style=label), Piece(" ")]
        elif connection.profile:
            left += [Piece(connection.profile, Tone.STRONG), Piece(" · ", Tone.MUTED)]
        choose_scope = partial(self._press, "a")
        left += [
            Piece(connection.target.label, gives=True),
            Piece("   app: ", Tone.MUTED, click=choose_scope),
            Piece(session.scope.label, gives=True, click=choose_scope),
        ]
        clock = session.clock()
        right = [Piece("read-only", Tone.WARN), _SPACE] if session.why_closed else []
        zone = Piece(zone_name(clock.now, clock.zone), Tone.MUTED, click=partial(self._press, "u"))
        self.show(left, [_SPACE, *right, zone, _SPACE, self._liveness()])

    def _liveness(self) -> Piece:
        if self._session.outage:
            return Piece("offline", Tone.BAD)
        state, tone = ("paused", Tone.WARN) if self._session.preferences.paused else ("live", Tone.GOOD)
        return Piece(state, tone, click=partial(self._press, "P"))


class OutageBanner(Bar):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session

    def on_mount(self) -> None:
        self._ticking = self.set_interval(1, self.redraw, pause=True)
        self.redraw()

    def redraw(self) -> None:
        session = self._session
        self.display = session.outage is not None
        if session.outage is None:
            self._ticking.pause()
            return
        self._ticking.resume()
        age = ""
        if session.read_at is not None:
            age = f"Rows are {span(max((session.clock().now - session.read_at) // 1000, 1) * 1000)} old. "
        self.show([Piece(f"{age}Reconnecting: ", Tone.STRONG), Piece(session.outage, gives=True)])


class Hint(NamedTuple):
    key: str
    word: str


class KeyBar(Bar):
    """As many of the hints as fit, in order. The `always` ones stand at the right."""

    def __init__(self, press: Callable[[str], object]) -> None:
        super().__init__()
        self._press = press
        self._hints: tuple[Sequence[Hint], Sequence[Hint]] = ((), ())

    def offer(self, hints: Sequence[Hint], always: Sequence[Hint] = ()) -> None:
        self._hints = hints, always
        room, fitting = self.size.width - sum(map(_width, always)), []
        for hint in hints:
            if _width(hint) <= room:
                room -= _width(hint)
                fitting.append(hint)
        self.show(self._pieces(fitting), self._pieces(always))

    def on_resize(self) -> None:
        self.offer(*self._hints)

    def _pieces(self, hints: Sequence[Hint]) -> list[Piece]:
        pieces = []
        for key, word in hints:
            press = partial(self._press, key)
            name = Piece(spelled(key), Tone.BUSY, style=Style(bold=True), click=press)
            pieces += [name, Piece(f" {word}", Tone.MUTED, click=press), Piece("   ")]
        return pieces[:-1]


def _width(hint: Hint) -> int:
    return len(spelled(hint.key)) + 1 + len(hint.word) + 3

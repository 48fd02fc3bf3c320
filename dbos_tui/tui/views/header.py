"""The header and the outage banner at the top of every screen."""

from functools import partial

from rich.style import Style

from dbos_tui.model.target import ExportTarget
from dbos_tui.model.times import span
from dbos_tui.text.columns import Tone
from dbos_tui.text.units import zone_name
from dbos_tui.tui.kit.bar import Bar, Piece
from dbos_tui.tui.runtime.session import Session

_SPACE = Piece("  ")


class Header(Bar):
    """The line that shows the database, the scope, the time zone and whether the view is live."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session, self._press = session, session.shell.press_key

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
            Piece(connection.target.label, shrinks=True),
            Piece("   app: ", Tone.MUTED, click=choose_scope),
            Piece(session.scope.label, shrinks=True, click=choose_scope),
        ]
        clock = session.clock()
        right = [Piece("read-only", Tone.WARN), _SPACE] if session.why_closed else []
        zone = Piece(zone_name(clock.now, clock.zone), Tone.MUTED, click=partial(self._press, "u"))
        self.show(left, [_SPACE, *right, zone, _SPACE, self._liveness()])

    def _liveness(self) -> Piece:
        if self._session.outage:
            return Piece("offline", Tone.BAD)
        if isinstance(self._session.connection.target, ExportTarget):
            return Piece("export", Tone.MUTED)
        state, tone = ("paused", Tone.WARN) if self._session.preferences.paused else ("live", Tone.GOOD)
        return Piece(state, tone, click=partial(self._press, "P"))


class OutageBanner(Bar):
    """A line, shown only during an outage, that gives its cause and the age of the rows."""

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
        self.show([Piece(f"{age}Reconnecting: ", Tone.STRONG), Piece(session.outage, shrinks=True)])

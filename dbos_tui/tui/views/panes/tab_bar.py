"""The tab bar, which shows the names of the panes and the number of problems."""

from functools import partial

from dbos_tui.model.errors import Unreachable
from dbos_tui.text.columns import Tone
from dbos_tui.tui import routes
from dbos_tui.tui.kit.bar import Bar, Piece
from dbos_tui.tui.runtime.session import Session
from dbos_tui.tui.views.panes import PANES
from dbos_tui.tui.views.panes.problem_feed import ProblemFeed


class TabBar(Bar):
    def __init__(self, session: Session) -> None:
        super().__init__(id="tabs")
        self.current = "workflows"
        self.feed = ProblemFeed(self, session)
        self.feed.watchers.append(self.redraw)
        self._go = session.go

    def on_mount(self) -> None:
        self.feed.restart()

    def choose(self, name: str) -> None:
        self.current = name
        self.feed.set_pane_open(name == "problems")
        self.redraw()

    def redraw(self) -> None:
        count: int | str = len(list(self.feed.found.rows)) if self.feed.found else 0
        if self.feed.failure and not isinstance(self.feed.failure, Unreachable):
            count = "?"
        pieces = []
        for number, name in enumerate(PANES, 1):
            troubled = name == "problems" and count
            text = f" {number} {name.title()} " + (f"({count}) " if troubled else "")
            show = partial(self._go, routes.ShowPane(name, returns=False))
            pieces.append(Piece(text, Tone.BAD if troubled else Tone.MUTED, name == self.current, click=show))
        self.show(pieces)

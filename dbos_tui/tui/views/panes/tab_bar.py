"""The tab bar, which shows the names of the panes and the number of problems."""

from functools import partial
from weakref import WeakSet

from dbos_tui.api import Database
from dbos_tui.model.errors import Unreachable
from dbos_tui.text.columns import Tone
from dbos_tui.tui import routes
from dbos_tui.tui.kit.bar import Bar, Piece
from dbos_tui.tui.runtime.poller import Poller
from dbos_tui.tui.runtime.session import Session
from dbos_tui.tui.views.panes import PANES
from dbos_tui.tui.views.panes.problem_feed import ProblemFeed

OBJECTS_DELAY_SECONDS = 0.2
OBJECTS_REFRESH_SECONDS = 60
WIDTH_FOR_ALL_NAMES = 92


class TabBar(Bar):
    def __init__(self, session: Session) -> None:
        super().__init__(id="tabs")
        self.current = "workflows"
        self.feed = ProblemFeed(self, session)
        self.feed.watchers.append(self.redraw)
        self.copies: WeakSet[Bar] = WeakSet()  # on the screens that are open over the main one
        self._go, self._session = session.go, session
        self._objects = Poller(self, session, lambda _: None, repeat=self._look_for_objects, background=True)
        self._objects.min_interval = OBJECTS_REFRESH_SECONDS

    def on_mount(self) -> None:
        self._look_for_objects(OBJECTS_DELAY_SECONDS)
        self.feed.restart()

    def on_resize(self) -> None:
        self.redraw()

    def _look_for_objects(self, delay: float = 0) -> None:
        if not self._session.has_objects:
            self._objects.start(_has_objects, self._offer_objects, delay=delay)

    def _offer_objects(self, found: bool) -> None:
        self._session.has_objects = found
        self.redraw()

    def choose(self, name: str) -> None:
        self.current = name
        self.feed.set_pane_open(name == "problems")
        self.redraw()

    def redraw(self) -> None:
        count: int | str = len(list(self.feed.found.rows)) if self.feed.found else 0
        if self.feed.failure and not isinstance(self.feed.failure, Unreachable):
            count = "?"
        pieces = []
        has_objects = self._session.has_objects or self.current == "objects"
        is_tight = has_objects and self.app.size.width < WIDTH_FOR_ALL_NAMES
        short = {"applications": "Apps", "schedules": "Sched."} if is_tight else {}
        for number, name in enumerate(PANES, 1):
            if name == "objects" and not has_objects:
                continue
            troubled = name == "problems" and count
            text = f" {number} {short.get(name, name.title())} " + (f"({count}) " if troubled else "")
            show = partial(self._go, routes.ShowPane(name, returns=False))
            pieces.append(Piece(text, Tone.BAD if troubled else Tone.MUTED, name == self.current, click=show))
        for bar in (self, *self.copies):
            bar.show(pieces)


class TabBarCopy(Bar):
    """Shows the main screen's tab bar on a screen that is open over it."""

    def on_mount(self) -> None:
        for screen in self.app.screen_stack:
            for original in screen.query_children(TabBar):
                original.copies.add(self)
                original.redraw()


def _has_objects(db: Database) -> bool:
    from dbos_tui.reads.objects.presence import has_objects  # the TUI starts sooner without it

    return db.read(has_objects)

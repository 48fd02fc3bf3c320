"""Polls for problems, for the tab bar's count and the Problems pane."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from textual.widget import Widget

from dbos_tui.api import Database
from dbos_tui.model.errors import InspectorError
from dbos_tui.tui.runtime.poller import Poller
from dbos_tui.tui.runtime.session import Session

if TYPE_CHECKING:
    from dbos_tui.reads.problems.read import ProblemsAnswer, ProblemWatch

COUNT_REFRESH_SECONDS = 30
PANE_REFRESH_SECONDS = 5
COSTLY_CHECK_FACTOR = 2  # how much longer both pauses are while a check is costly for the database
# The first check imports and decodes a good deal, which would hold up the first rows.
FIRST_CHECK_DELAY_SECONDS = 0.4


class ProblemFeed:
    """Holds the latest problems, refreshes them in the background, and calls its watchers on a change."""

    def __init__(self, owner: Widget, session: Session) -> None:
        self.found: ProblemsAnswer | None = None
        self.failure: InspectorError | None = None  # of the last read
        self.watchers: list[Callable[[], object]] = []
        self._watches: list[ProblemWatch] = []  # one, made on the worker so that its import is too
        self._poller = Poller(owner, session, self._fail, repeat=self.read, background=True)
        self._poller.min_interval = COUNT_REFRESH_SECONDS
        self._is_pane_open = False

    def restart(self) -> None:
        """Forget the problems and all cached state, and read them afresh."""
        self.found, self.failure, self._watches = None, None, []
        self.read(delay=FIRST_CHECK_DELAY_SECONDS)
        self._changed()

    def set_pane_open(self, closely: bool) -> None:
        """Refresh more often while the Problems pane is open, and less often otherwise."""
        self._is_pane_open = closely
        self._set_interval()
        if closely and not self._poller.busy:
            self.read()

    def read(self, *, further: bool = False, delay: float = 0) -> None:
        """Start a check for problems. With `further`, also read older failures."""
        watches = self._watches

        def check(db: Database) -> "ProblemsAnswer":
            from dbos_tui.reads.problems.read import PROBLEMS, ProblemWatch

            watches[:] = watches or [ProblemWatch()]
            return db.read(PROBLEMS, watch=watches[0], further=further)

        self._poller.start(check, self._take, delay=delay)

    def _set_interval(self) -> None:
        usual = PANE_REFRESH_SECONDS if self._is_pane_open else COUNT_REFRESH_SECONDS
        self._poller.min_interval = usual * (
            COSTLY_CHECK_FACTOR if self.found and self.found.is_costly else 1
        )

    def _take(self, found: "ProblemsAnswer") -> None:
        self.found, self.failure = found, None
        self._set_interval()
        self._changed()

    def _fail(self, error: InspectorError) -> None:
        self.failure = error
        self._changed()

    def _changed(self) -> None:
        for watcher in self.watchers:
            watcher()

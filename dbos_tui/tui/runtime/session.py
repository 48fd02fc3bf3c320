"""The state that all screens share: the connection, its two read workers, the scope and the preferences."""

import logging
import time
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import tzinfo
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Protocol
from weakref import WeakSet

from dbos_tui.api import Database
from dbos_tui.config.connection import ConnectionChoice, choose_connection
from dbos_tui.config.file import Config
from dbos_tui.config.saved_state import SavedState
from dbos_tui.model.errors import InspectorError
from dbos_tui.model.scope import Scope
from dbos_tui.model.workflow import LanguageSample, Workflow
from dbos_tui.text.columns import Clock
from dbos_tui.tui.kit.shell import Shell
from dbos_tui.tui.runtime.worker import DbWorker

if TYPE_CHECKING:
    # These are not imported at start-up.
    from dbos_tui.tui.runtime.repairing import RepairRunner
    from dbos_tui.tui.runtime.writing import ActionRunner

CLOSING_SECONDS = 0.5
MOST_KNOWN_VALUES = 500

_LOG = logging.getLogger(__name__)
_LOG.addHandler(logging.NullHandler())  # or else errors would be printed over the screen


@dataclass
class Preferences:
    """The user's settings, which are kept when the profile changes."""

    config: Config
    remembered: SavedState
    interval: float
    paused: bool = False
    read_only: bool = False  # --read-only holds for every profile
    zone: tzinfo | None = None

    def connection_of(self, profile: str) -> ConnectionChoice:
        connection = choose_connection(self.config, profile=profile, read_only=self.read_only)
        assert connection, "a named profile leaves nothing to choose"
        return connection


class Polling(Protocol):
    """The part of a Poller that the session uses."""

    @property
    def busy(self) -> bool: ...
    def expire(self) -> None: ...
    def wake(self) -> None: ...
    def stop(self) -> None: ...


class Session:
    """One open database, and the state that its screens share."""

    def __init__(
        self,
        connection: ConnectionChoice,
        preferences: Preferences,
        shell: Shell,
        db: Database | None = None,
        fixed_clock: Callable[[], int] | None = None,
    ) -> None:
        self.connection = connection
        self.preferences = preferences
        self.shell = shell
        self.go, self.say, self.warn = shell.go, shell.say, shell.warn
        self.scope = Scope(connection.apps or None)
        self.connect = partial(Database, connection, preferences.config.filters, clock=fixed_clock)
        self.front, self.back = DbWorker(db or self.connect()), DbWorker(self.connect(purpose="background"))
        self.pollers: WeakSet[Polling] = WeakSet()
        self.writing: ActionRunner | None = None
        self.repairs: list[RepairRunner] = []
        self.faults: dict[str, Path | None] = {}  # crash reports, by where the error was raised
        self.outage: str | None = None
        self.why_closed = connection.read_only_reason
        self.has_actions = False  # they are imported once the first rows are on screen
        self.has_objects = False  # whether the database has durable objects
        self.read_at: int | None = None  # the database's time at the last read that worked
        self.known: dict[str, dict[str, None]] = defaultdict(dict)  # values seen, by filter key
        self.samples: dict[tuple[str | None, str | None], LanguageSample] = {}
        self._fixed_clock = fixed_clock
        self._clock_offset = time.time() - time.monotonic()

    @property
    def busy(self) -> bool:
        return any(poller.busy for poller in self.pollers) or any(each.is_starting for each in self.repairs)

    @property
    def workflows_to_start(self) -> int:
        """Return how many workflows the running bulk actions, such as a gradual retry, have yet to start."""
        return sum(each.to_start for each in self.repairs)

    def clock(self) -> Clock:
        """Return a clock at the database's current time, extrapolated from the last read."""
        if self._fixed_clock:
            return Clock(self._fixed_clock(), self.preferences.zone)
        return Clock(round((time.monotonic() + self._clock_offset) * 1000), self.preferences.zone)

    def note_clock(self, now: int) -> None:
        """Record the database's current time, in milliseconds."""
        self._clock_offset = now / 1000 - time.monotonic()

    def note_success(self, why_closed: str | None) -> None:
        """Record a successful read: end any outage, and update the reason why actions are disabled."""
        self.read_at = self.clock().now
        if (self.outage, self.why_closed) != (None, why_closed):
            was_out, self.outage, self.why_closed = self.outage, None, why_closed
            self.shell.redraw()
            if was_out:
                self.refresh()

    def explain(self, error: Exception) -> InspectorError:
        """Return the error as an InspectorError that a view can show.

        An unexpected error gets a crash report and is shown by type only, since its message may hold a
        payload.
        """
        if isinstance(error, InspectorError):
            return error
        from dbos_tui.config.crash_report import where_raised, write_crash_report

        where = where_raised(error)
        _LOG.error("a view failed%s", where)
        if where not in self.faults:
            self.faults[where] = write_crash_report(error)
        report = f"; a report is in {self.faults[where]}" if self.faults[where] else ""
        return InspectorError(f"unexpected {type(error).__name__}{report}")

    def note_outage(self, reason: str) -> None:
        self.outage = reason
        self.shell.redraw()

    def learn(self, key: str, values: Iterable[str | None]) -> None:
        """Remember values of a filter key for completion, up to a limit."""
        known = self.known[key]
        for value in values:
            if value and len(known) < MOST_KNOWN_VALUES:
                known[value] = None

    def remember_rows(self, rows: Iterable[Workflow]) -> None:
        """Remember the rows' values for filter completion, and a sample workflow of each application.

        The samples let the Applications pane list applications that have gone idle.
        """
        kinds = {(w.app, w.serialization, w.name, w.queue, w.version, w.executor): w for w in rows}.values()
        for key in ("name", "app", "queue", "version", "executor", "schedule"):
            self.learn(key, (getattr(row, key) for row in kinds))
        for row in kinds:
            self.samples[row.app, row.serialization] = LanguageSample(row.app, row.serialization, row.id)

    def refresh(self) -> None:
        """Refresh the visible views now, and the hidden ones when they are next shown."""
        for poller in list(self.pollers):
            poller.expire()

    def wake(self) -> None:
        """Start the due refreshes of views that are now visible, and cancel the reads of closed views."""
        for poller in list(self.pollers):
            poller.wake()

    def close(self) -> None:
        if self.writing:
            self.writing.stop()
        for repair in self.repairs:
            repair.abandon()
        for poller in list(self.pollers):
            poller.stop()
        self.front.close()
        self.back.close()

    def wait_until_closed(self, say: Callable[[str], object]) -> None:
        """Wait for a running action to commit and log its batch, and briefly for the readers to stop."""
        if self.writing and self.writing.thread.is_alive():
            self.writing.finish(say)
        for repair in self.repairs:
            repair.finish(say)
        deadline = time.monotonic() + CLOSING_SECONDS
        for worker in (self.front, self.back):
            worker.join(deadline - time.monotonic())

"""What the screens share: one database, its two read workers, and how it is being looked at."""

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
from dbos_tui.config.saved_state import Remembered
from dbos_tui.model.errors import InspectorError
from dbos_tui.model.scope import Scope
from dbos_tui.model.workflow import Sample, Workflow
from dbos_tui.text.columns import Clock
from dbos_tui.tui.kit.shell import Shell
from dbos_tui.tui.runtime.worker import DbWorker

if TYPE_CHECKING:
    from dbos_tui.tui.runtime.writing import Writing  # the start does without it

CLOSING_SECONDS = 0.5
MOST_KNOWN_VALUES = 500

_LOG = logging.getLogger(__name__)
_LOG.addHandler(logging.NullHandler())  # or else errors would be printed over the screen


@dataclass
class Preferences:
    """These outlast a change of profile."""

    config: Config
    remembered: Remembered
    interval: float
    paused: bool = False
    read_only: bool = False  # --read-only holds for every profile
    zone: tzinfo | None = None

    def connection_of(self, profile: str) -> ConnectionChoice:
        connection = choose_connection(self.config, profile=profile, read_only=self.read_only)
        assert connection, "a named profile leaves nothing to choose"
        return connection


class Polling(Protocol):
    @property
    def busy(self) -> bool: ...
    def expire(self) -> None: ...
    def wake(self) -> None: ...
    def stop(self) -> None: ...


class Session:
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
        connect = partial(Database, connection, preferences.config.filters, clock=fixed_clock)
        self.front, self.back = DbWorker(db or connect()), DbWorker(connect(purpose="background"))
        self.pollers: WeakSet[Polling] = WeakSet()
        self.writing: Writing | None = None
        self.faults: dict[str, Path | None] = {}  # the report on each, by where it was raised
        self.outage: str | None = None
        self.why_closed = connection.read_only_reason
        self.has_actions = False  # they are imported once the first rows are on screen
        self.read_at: int | None = None  # the database's time at the last read that worked
        self.known: dict[str, dict[str, None]] = defaultdict(dict)  # values seen, by filter key
        self.samples: dict[tuple[str | None, str | None], Sample] = {}
        self._fixed_clock = fixed_clock
        self._clock_offset = time.time() - time.monotonic()

    @property
    def busy(self) -> bool:
        return any(poller.busy for poller in self.pollers)

    def clock(self) -> Clock:
        """The database's time, carried forward from the last read."""
        if self._fixed_clock:
            return Clock(self._fixed_clock(), self.preferences.zone)
        return Clock(round((time.monotonic() + self._clock_offset) * 1000), self.preferences.zone)

    def note_clock(self, now: int) -> None:
        self._clock_offset = now / 1000 - time.monotonic()

    def note_success(self, why_closed: str | None) -> None:
        self.read_at = self.clock().now
        if (self.outage, self.why_closed) != (None, why_closed):
            was_out, self.outage, self.why_closed = self.outage, None, why_closed
            self.shell.redraw()
            if was_out:
                self.refresh()

    def explain(self, error: Exception) -> InspectorError:
        """An error of our own making becomes one that a view can show. Its message may hold a payload."""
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
        known = self.known[key]
        for value in values:
            if value and len(known) < MOST_KNOWN_VALUES:
                known[value] = None

    def learn_from(self, rows: Iterable[Workflow]) -> None:
        """Rows that pass by feed the completions, and reveal applications that have gone quiet."""
        kinds = {(w.app, w.serialization, w.name, w.queue, w.version, w.executor): w for w in rows}.values()
        for key in ("name", "app", "queue", "version", "executor", "schedule"):
            self.learn(key, (getattr(row, key) for row in kinds))
        for row in kinds:
            self.samples[row.app, row.serialization] = Sample(row.app, row.serialization, row.id)

    def refresh(self) -> None:
        """Read again what is on screen now, and the rest when it comes back."""
        for poller in list(self.pollers):
            poller.expire()

    def wake(self) -> None:
        """Something came into view: read what fell due while it was hidden, and give up what has gone."""
        for poller in list(self.pollers):
            poller.wake()

    def close(self) -> None:
        if self.writing:
            self.writing.stop()
        for poller in list(self.pollers):
            poller.stop()
        self.front.close()
        self.back.close()

    def wait_until_closed(self, say: Callable[[str], object]) -> None:
        """A read is given up, but a write ends with its batch committed and logged."""
        if self.writing and self.writing.thread.is_alive():
            self.writing.finish(say)
        deadline = time.monotonic() + CLOSING_SECONDS
        for worker in (self.front, self.back):
            worker.join(deadline - time.monotonic())

"""Runs a widget's reads on a worker, and repeats them."""

import asyncio
import threading
import time
from collections.abc import Callable
from contextvars import Context
from functools import partial
from typing import TypeVar

from textual.widget import Widget

from dbos_tui.api import Database
from dbos_tui.model.errors import Cancelled, InspectorError, Unreachable
from dbos_tui.reads.declaration import Answer
from dbos_tui.tui.runtime.session import Session
from dbos_tui.tui.runtime.worker import Job

T = TypeVar("T")

# The pause after a read is at least this many times as long as the read was.
PAUSE_FACTOR = 5
LONGEST_BACKOFF_SECONDS = 15


class Poller:
    """Runs one read at a time for a widget. A new read replaces the one under way.

    Errors go to `failed`, and nothing is delivered once the owner has closed. `repeat` is called when the
    next refresh is due, and only while the owner is on screen. With `retries`, a failed read is repeated
    until it succeeds.
    """

    def __init__(
        self,
        owner: Widget,
        session: Session,
        failed: Callable[[InspectorError], object],
        *,
        repeat: Callable[[], object] | None = None,
        retries: bool = False,
        background: bool = False,
        urgent: bool = False,
    ) -> None:
        self.owner = owner
        self._session = session
        self._failed = failed
        self._repeat, self._retries = repeat, retries
        self._worker = session.back if background else session.front
        self._urgent = urgent
        self._job: Job | None = None
        self._timer: asyncio.TimerHandle | None = None
        self._due = False
        self._failures = 0
        self.min_interval = 0.0  # seconds; raises the refresh interval for this poller
        session.pollers.add(self)

    @property
    def busy(self) -> bool:
        return self._job is not None and not self._is_gone()

    def start(self, work: Callable[[Database], T], done: Callable[[T], object], *, delay: float = 0) -> None:
        """Run `work` on the worker, and pass its result to `done` on the UI thread.

        With `delay`, wait that many seconds first, so that a held key sends no queries until it is
        released.
        """
        self.stop()
        if self._is_gone():
            return
        if self._retries:
            self._repeat = partial(self.start, work, done)
        session, scope = self._session, self._session.scope

        def job(db: Database) -> None:
            began = time.monotonic()
            db.scope = scope
            try:
                result = work(db)
                if isinstance(result, Answer):  # its rows are all taken here, and its notes are then final
                    result.rows = list(result.rows)
                session.note_clock(db.now())
                finish = partial(self._succeed, done, result, db.why_closed())
            except Exception as error:
                if isinstance(error, Cancelled) and self._job is job:  # meant for the job before this one
                    self._worker.submit(job, urgent=True)
                    return
                finish = partial(self._fail, session.explain(error))
            if not self._worker.closed:
                self.owner.call_later(self._finish, job, finish, time.monotonic() - began)

        self._job = job
        submit = partial(self._worker.submit, job, urgent=self._urgent)
        if delay:
            self._timer = asyncio.get_running_loop().call_later(delay, submit)
        else:
            submit()

    def compute(self, work: Callable[[], T], done: Callable[[T], object]) -> None:
        """Run `work`, which needs no database, on its own thread, and pass its result to `done`.

        An outage therefore cannot delay it.
        """

        def job(_: object = None) -> None:
            try:
                finish: Callable[[], object] = partial(done, work())
            except Exception as error:
                finish = partial(self._fail, self._session.explain(error))
            self.owner.call_later(self._finish, job, finish, 0)

        self.stop()
        self._job = job
        threading.Thread(target=job, daemon=True).start()

    def stop(self) -> None:
        """Cancel the current read and the next refresh."""
        if self._timer:
            self._timer.cancel()
        if self._job:
            self._worker.withdraw(self._job)
        self._job, self._timer, self._due = None, None, False
        if self._retries:
            self._repeat = None

    def expire(self) -> None:
        """Mark a refresh as due. It starts now if the owner is on screen."""
        self._due = self._repeat is not None
        self.wake()

    def wake(self) -> None:
        """Start a refresh that is due if the owner is on screen, or stop if the owner has closed."""
        if (self._job or self._timer) and self._is_gone():
            self.stop()
        elif (repeat := self._repeat) and self._due and not self._job and self._is_on_screen():
            self.stop()
            repeat()

    def _finish(self, job: Job, finish: Callable[[], object], took: float) -> None:
        if job is not self._job or self._is_gone():
            return
        self._job = None
        try:
            finish()
        except Exception as error:
            self._fail(self._session.explain(error))
        if self._repeat and not self._job:
            # Even once cancelled, a timer keeps its context, and the present one holds the owner.
            self._timer = asyncio.get_running_loop().call_later(
                self._wait_after(took), self.owner.call_later, self._timer_fired, context=Context()
            )
            self.wake()

    def _wait_after(self, took: float) -> float:
        """Return the seconds until the next read, given how long the last took and any recent failures."""
        if self._failures:
            return float(min(2 ** min(self._failures - 1, 10), LONGEST_BACKOFF_SECONDS))
        return max(self._session.preferences.interval, self.min_interval, PAUSE_FACTOR * took)

    def _timer_fired(self) -> None:
        if self._failures or not self._session.preferences.paused:
            self.expire()

    def _succeed(self, done: Callable[[T], object], result: T, why_closed: str | None) -> None:
        if self._retries:
            self._repeat = None
        done(result)
        self._failures = 0
        self._session.note_success(why_closed)

    def _fail(self, error: InspectorError) -> None:
        self._failures += 1
        self._due = False
        if isinstance(error, Unreachable):
            self._session.note_outage(str(error))
        self._failed(error)

    def _is_gone(self) -> bool:
        """Return whether the owner has closed. A screen leaves the stack at once, but its widgets detach
        later.
        """
        shell = self._session.shell
        return not self.owner.is_attached or self.owner.screen not in (*shell.screen_stack, *shell.set_aside)

    def _is_on_screen(self) -> bool:
        owner = self.owner
        if self._is_gone() or not owner.screen.is_current:
            return False
        return all(node.display for node in owner.ancestors_with_self)

"""A widget's claim on a worker: one read at a time, the newest request wins, and it can repeat."""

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
SLOWDOWN = 5
LONGEST_BACKOFF_SECONDS = 15


class Poller:
    """No answer reaches an owner that has gone, and whatever a read raises goes to `failed`.

    `repeat` is called when the next refresh is due, and only while the owner is on screen.
    What `retries` is read again only until it has worked.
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
        self.least_wait = 0.0  # for what needs refreshing less often than the rest
        session.pollers.add(self)

    @property
    def busy(self) -> bool:
        return self._job is not None and not self._is_gone()

    def start(self, work: Callable[[Database], T], done: Callable[[T], object], *, delay: float = 0) -> None:
        """`work` runs on the worker. With `delay`, a held key asks the database nothing until it rests."""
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
        """What needs no database has a thread of its own, so that an outage does not hold it up."""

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
        if self._timer:
            self._timer.cancel()
        if self._job:
            self._worker.withdraw(self._job)
        self._job, self._timer, self._due = None, None, False
        if self._retries:
            self._repeat = None

    def expire(self) -> None:
        self._due = self._repeat is not None
        self.wake()

    def wake(self) -> None:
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
                self._wait_after(took), self.owner.call_later, self._fall_due, context=Context()
            )
            self.wake()

    def _wait_after(self, took: float) -> float:
        if self._failures:
            return float(min(2 ** min(self._failures - 1, 10), LONGEST_BACKOFF_SECONDS))
        return max(self._session.preferences.interval, self.least_wait, SLOWDOWN * took)

    def _fall_due(self) -> None:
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
        """A screen leaves the stack at once, and its widgets one by one after that."""
        return not self.owner.is_attached or self.owner.screen not in self._session.shell.screen_stack

    def _is_on_screen(self) -> bool:
        owner = self.owner
        if self._is_gone() or not owner.screen.is_current:
            return False
        return all(node.display for node in owner.ancestors_with_self)

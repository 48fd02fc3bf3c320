"""A thread that owns one read connection, so that the UI never waits for the database."""

import threading
import time
from collections import deque
from collections.abc import Callable

from dbos_tui.api import Database

Job = Callable[[Database], None]

# Cancelling takes a connection of its own, which a short statement is not worth.
INTERRUPT_AFTER_SECONDS = 0.5


class DbWorker:
    """Runs queued jobs one at a time on its own thread and database connection."""

    def __init__(self, db: Database) -> None:
        self.db = db
        self._waiting: deque[Job] = deque()
        self._running: tuple[Job, float] | None = None
        self._changed = threading.Condition()
        self.closed = False
        # A daemon, since quitting must not wait for a network that has gone silent.
        self._thread = threading.Thread(target=self._work, name="dbos-tui worker", daemon=True)
        self._thread.start()

    def submit(self, job: Job, *, urgent: bool = False) -> None:
        """Queue a job, at the front if it is urgent."""
        with self._changed:
            (self._waiting.appendleft if urgent else self._waiting.append)(job)
            self._changed.notify()

    def withdraw(self, job: Job) -> None:
        """Remove a queued job, or cancel its statement if it has been running for a while."""
        with self._changed:
            if job in self._waiting:
                self._waiting.remove(job)
            running, since = self._running or (None, 0)
            if running is job and time.monotonic() - since > INTERRUPT_AFTER_SECONDS:
                threading.Thread(target=self.db.interrupt, daemon=True).start()

    def close(self) -> None:
        with self._changed:
            self.closed = True
            self._changed.notify()
        threading.Thread(target=self._interrupt_until_done, daemon=True).start()

    def join(self, seconds: float) -> None:
        self._thread.join(max(seconds, 0))

    def _interrupt_until_done(self) -> None:
        """Cancel statements until the running job ends, since it may send another after a cancelled one."""
        while self._running:
            self.db.interrupt()
            self._thread.join(0.05)

    def _work(self) -> None:
        with self.db as db:
            while job := self._next():
                db.expire_schema()
                job(db)

    def _next(self) -> Job | None:
        with self._changed:
            self._running = None
            self._changed.wait_for(lambda: self._waiting or self.closed)
            if self.closed:
                return None
            self._running = (self._waiting.popleft(), time.monotonic())
            return self._running[0]

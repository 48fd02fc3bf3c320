"""An event loop and thread pool that can tell when a workflow has nothing more to do."""

import asyncio
import selectors
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import Any, NoReturn

from . import guards, stacks

# Threads that the code starts itself cannot be watched, so they get this long to do something.
QUIET_SECONDS = 0.25


class _JobThread(threading.Thread):
    pass


class WatchedExecutor(ThreadPoolExecutor):
    """Runs each job in a thread of its own, and knows which of them are still at work."""

    def __init__(self, wake: Callable[[], None]) -> None:
        super().__init__()
        self.at_work: set[threading.Thread] = set()
        self._wake = wake

    def submit(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> "Future[Any]":
        future: Future[Any] = Future()

        def run() -> None:
            try:
                future.set_result(function(*args, **kwargs))
            except BaseException as error:
                future.set_exception(error)
            self.mark_idle()

        future.set_running_or_notify_cancel()
        thread = _JobThread(target=run, daemon=True)
        stacks.started_by[thread] = stacks.current()
        self.at_work.add(thread)
        thread.start()
        return future

    def mark_idle(self) -> None:
        self.at_work.discard(threading.current_thread())
        self._wake()


class WatchedLoop(asyncio.SelectorEventLoop):
    """An event loop that calls `on_quiet(is_idle, seconds_to_next_timer)` whenever nothing is ready to
    run.

    `is_idle` is false while a thread is still at work, and the call then comes only now and then.
    """

    def __init__(self, on_quiet: Callable[[bool, float | None], None]) -> None:
        self._skipped_seconds = 0.0
        self._on_quiet = on_quiet
        self.executor = WatchedExecutor(self._wake)
        super().__init__(_WatchedSelector(self._wait))
        self.set_default_executor(self.executor)
        self.set_task_factory(_remembering_starter)
        self.set_exception_handler(lambda *_: None)

    def time(self) -> float:
        return super().time() + self._skipped_seconds

    def skip(self, seconds: float) -> None:
        self._skipped_seconds += seconds

    def park_thread(self) -> NoReturn:
        self.executor.mark_idle()
        guards.block_forever()

    def _wake(self) -> None:
        with suppress(RuntimeError):  # the loop has closed
            self.call_soon_threadsafe(lambda: None)

    def _wait(self, select: Callable[[float], list[Any]], timeout: float | None) -> list[Any]:
        if timeout == 0:
            return select(0)
        is_idle = not self.executor.at_work
        patience = 0 if is_idle and not has_foreign_threads() else QUIET_SECONDS
        if timeout is not None and timeout < patience:
            return select(timeout)
        if not (events := select(patience)):
            self._on_quiet(is_idle, timeout)
        return events


def has_foreign_threads() -> bool:
    """Return whether the user's code has threads of its own."""
    return sum(not isinstance(each, _JobThread) for each in threading.enumerate()) > 1


class _WatchedSelector(selectors.PollSelector):
    def __init__(self, wait: Callable[[Any, float | None], list[Any]]) -> None:
        super().__init__()
        self._wait = wait

    def select(self, timeout: float | None = None) -> list[Any]:
        return self._wait(super().select, timeout)


def _remembering_starter(loop: Any, coroutine: Any, **options: Any) -> "asyncio.Task[Any]":
    task = asyncio.Task(coroutine, loop=loop, **options)
    stacks.started_by[task] = stacks.current()
    return task

"""Runs plain functions in turns on one thread, so that the statements they wait for can be sent together.

Each function is a greenlet, and gives way only where it would have waited for the database. So there are no
locks, the order is the same on every run, and Ctrl+C arrives where it always does.
"""

from collections.abc import Callable, Sequence
from itertools import islice
from typing import Any

from greenlet import getcurrent, greenlet  # type: ignore[import-untyped]

from dbos_tui.db.batches import Batch, BatchResult, SendBatches


class _Task:
    """One function, with the batches that it is waiting for, or else its result or error."""

    def __init__(self, function: Callable[[], object]) -> None:
        self._function = function
        self._greenlet = greenlet(self._run)
        self.waiting_for: Sequence[Batch] = ()
        self.result: object = None
        self.error: Exception | None = None

    @property
    def has_ended(self) -> bool:
        return bool(self._greenlet.dead)

    def resume(self, results: list[BatchResult]) -> None:
        """Give the function the results it waited for, and run it until it waits again or ends."""
        self.waiting_for = self._greenlet.switch(results) or ()

    def stop(self) -> None:
        """Unwind the function if it is waiting, so that its `finally` blocks run now."""
        while self._greenlet:
            self._greenlet.throw()

    def _run(self, _: object) -> None:
        try:
            self.result = self._function()
        except Exception as error:
            self.error = error


def wait_for_turn(batches: Sequence[Batch]) -> list[BatchResult]:
    """From inside an interleaved function, hand over its batches and return their results."""
    scheduler = getcurrent().parent
    assert scheduler is not None
    results: list[BatchResult] = scheduler.switch(batches)
    return results


def interleave(functions: Sequence[Callable[[], Any]], send: SendBatches) -> list[Any]:
    """Return each function's result. Whenever all are waiting, one call of `send` answers them all.

    An error has the effect that it would have in a loop over the functions: the earlier ones finish, the
    later ones are stopped, and the earliest one's error is raised.
    """
    tasks = [_Task(function) for function in functions]
    try:
        running, results = tasks, list[BatchResult]()
        while running := _resume_all(running, results):
            results = send([batch for task in running for batch in task.waiting_for])
    finally:
        for task in tasks:
            task.stop()
    for task in tasks:
        if task.error:
            raise task.error
    return [task.result for task in tasks]


def _resume_all(tasks: list[_Task], results: list[BatchResult]) -> list[_Task]:
    """Resume each task with its share of the results, and return the tasks that are waiting again.

    If one fails, all the later ones are stopped.
    """
    shares, running = iter(results), []
    for position, task in enumerate(tasks):
        task.resume(list(islice(shares, len(task.waiting_for))))
        if task.error:
            for later in tasks[position + 1 :]:
                later.stop()
            break
        if not task.has_ended:
            running.append(task)
    return running

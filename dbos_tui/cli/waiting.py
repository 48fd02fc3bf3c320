"""`--wait` and `--gradual`: apply an action, follow the workflows that it starts, and say how they ended."""

import math
import signal
import sys
import threading
import time
from argparse import ArgumentParser
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from dbos_tui.actions.declaration import Action, Plan, Request
from dbos_tui.cli.command import CommandContext
from dbos_tui.cli.output import CLEAR_LINE, print_json, say
from dbos_tui.model.errors import InspectorError, Unreachable, UsageError
from dbos_tui.model.repairs import REPAIR_ACTIONS, RepairProgress, run_id
from dbos_tui.model.times import SECOND, parse_timeout
from dbos_tui.present.json_documents import Document
from dbos_tui.present.repairs import progress_line, way_in_words
from dbos_tui.text.safe import safe

FAILED, TIMED_OUT, INTERRUPTED = 1, 4, 130
LOG_EVERY_SECONDS = 10
# After a halt, the waves that passed get this long to finish, so that they are counted.
AFTER_HALT_SECONDS = 5

_GRADUAL = "retry one, then ten, a hundred and the rest, and stop if they fail again; implies --wait"


def add_wait_options(action: Action, parser: ArgumentParser) -> None:
    parser.set_defaults(wait=False, gradual=False, wait_timeout=None)
    if action.name not in (*REPAIR_ACTIONS, "workflow start"):
        return
    what = (
        "then wait until they end; exit with 1 unless all succeed"
        if action.many
        else "then do as workflow wait does"
    )
    parser.add_argument("--wait", action="store_true", help=what)
    if action.name == "workflow retry":
        parser.add_argument("--gradual", action="store_true", help=_GRADUAL)
    parser.add_argument(
        "--timeout", dest="wait_timeout", metavar="TIME", help="with --wait, exit with 4 after this long"
    )


def check_wait_options(call: CommandContext) -> None:
    """Let --gradual imply --wait, and raise UsageError for a bad --timeout. Call this before any write."""
    call.arguments.wait |= call.arguments.gradual
    if call.arguments.wait_timeout is None:
        return
    if not call.arguments.wait:
        raise UsageError("--timeout limits --wait, and not the workflow: add --wait, or leave it out")
    parse_timeout(call.arguments.wait_timeout)


@contextmanager
def on_interrupt(handle: Callable[[], object]) -> Iterator[None]:
    """Make Ctrl+C call `handle` instead of raising, so that the current transaction can finish."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    before = signal.signal(signal.SIGINT, lambda *_: handle())
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, before)


class _ProgressPrinter:
    """Prints the progress of an action's workflows on stderr: redrawn on a terminal, else a line at a
    time.
    """

    def __init__(self, action: Action) -> None:
        self._has_many = action.many
        self._must_name_run = not action.many  # so that an interrupted wait can be continued
        self._logged: tuple[int, bool] = (0, False)
        self._logged_at = time.monotonic()

    def show(self, progress: RepairProgress) -> None:
        if self._must_name_run and progress.statuses:
            self._must_name_run = False
            self.clear()
            say(f"started {run_id(progress.results[0])}")
        stage, now = (progress.wave, bool(progress.unreachable)), time.monotonic()
        is_news = stage != self._logged or (self._has_many and now - self._logged_at >= LOG_EVERY_SECONDS)
        if sys.stderr.isatty():
            self._redraw(f"{progress_line(progress)}; Ctrl+C stops")
        elif is_news and not progress.writing:
            self._logged, self._logged_at = stage, now
            say(progress_line(progress))

    def clear(self) -> None:
        if sys.stderr.isatty():
            self._redraw("")

    def _redraw(self, text: str) -> None:
        from shutil import get_terminal_size

        with suppress(OSError):  # a closed terminal must not stop the waves
            print(
                CLEAR_LINE + safe(text)[: get_terminal_size().columns - 1],
                end="",
                file=sys.stderr,
                flush=True,
            )


def apply_and_wait(
    action: Action, call: CommandContext, request: Request, plan: Plan
) -> tuple[RepairProgress, int]:
    """Apply a confirmed plan and wait for the workflows that it starts. Return their progress and exit
    status.
    """
    repair = call.database.repair(action, request, plan, gradual=call.arguments.gradual)
    printer, typed, interrupted = _ProgressPrinter(action), call.arguments.wait_timeout, []
    timeout = math.inf if typed is None else parse_timeout(typed) / SECOND

    def interrupt() -> None:
        interrupted.append(True)
        threading.Thread(target=repair.abandon).start()  # it takes a lock that this thread may hold

    try:
        with on_interrupt(interrupt):
            progress = repair.run(printer.show, timeout, AFTER_HALT_SECONDS)
    except InspectorError as error:
        printer.clear()
        if not repair.progress.statuses:
            raise
        say(f"the workflows that were started go on, but cannot be followed: {error}")
        return repair.progress, error.exit_status
    printer.clear()
    if progress.unreachable:
        say(f"these counts are from before the database went away: {progress.unreachable}")
    return progress, INTERRUPTED if interrupted else _exit_status(progress)


def _exit_status(progress: RepairProgress) -> int:
    if progress.unreachable:
        return Unreachable.exit_status
    if progress.timed_out:
        return TIMED_OUT
    return 0 if progress.succeeded == progress.total else FAILED


def print_single_result(call: CommandContext, progress: RepairProgress, report: Document) -> None:
    """Print the result of the one workflow that an action started, as `workflow wait` does."""
    from dbos_tui.reads.workflows.wait import WAIT, waited_json, waited_lines

    answer = call.database.read(WAIT, run_id(progress.results[0]), "0")
    if call.wants_json:
        print_json({**report, **waited_json(answer.only)})
    else:
        print(*waited_lines(answer.only, call.clock()), sep="\n")
    for note in answer.notes:
        say(note.text)
    for way in filter(None, map(way_in_words, progress.failures)):
        say(f"it failed again, {way}")

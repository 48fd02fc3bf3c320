"""Runs a repair on a thread of its own, so that it goes on whichever screen is shown."""

import threading
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Protocol

from dbos_tui.model.errors import InspectorError
from dbos_tui.model.repairs import RepairProgress
from dbos_tui.model.results import Outcome, Result
from dbos_tui.present.repairs import repair_tally
from dbos_tui.tui.kit.shell import Shell

if TYPE_CHECKING:
    from dbos_tui.actions.repairs.repair import Repair

QUIET_WAIT_SECONDS = 0.3


class RepairOwner(Protocol):
    """What a RepairRunner, which applies and tracks a retry, resume, fork or rewind, needs from the
    session.
    """

    shell: Shell
    repairs: list["RepairRunner"]

    def refresh(self) -> None: ...
    def explain(self, error: Exception) -> InspectorError: ...


class RepairRunner:
    """A retry, resume, fork or rewind that is being applied and followed. It adds itself to the session."""

    def __init__(
        self, session: RepairOwner, action: str, repair: "Repair", *, applies: bool, is_gradual: bool = False
    ) -> None:
        """Start the thread. Unless it `applies`, the repair is an earlier one, which is only followed."""
        self.action, self.applies, self._is_gradual = action, applies, is_gradual
        self.progress: RepairProgress | None = None  # the latest that the UI thread was told of
        self.error: InspectorError | None = None
        self.is_over = False  # nothing is running, and nothing will start unless the user asks
        self.is_stopped = False
        self.changed: Callable[[], object] | None = None  # set by the screen that shows it
        self._session, self._repair = session, repair
        self._is_abandoned, self._run_again = False, threading.Event()
        self.number = len(session.repairs)
        session.repairs.append(self)
        self._thread = threading.Thread(target=self._work, name="dbos-tui repair", daemon=True)
        self._thread.start()

    @property
    def results(self) -> Sequence[Result]:
        """Return what the action did to each target. This is available before the workflows are first
        polled.
        """
        return (self.progress or self._repair.progress).results

    @property
    def is_starting(self) -> bool:
        """Return whether the action is still writing to the database, or its workflows have not been
        polled yet.
        """
        return not self.is_over and (self.progress is None or self.progress.writing is not None)

    @property
    def to_start(self) -> int:
        """Return how many workflows will still be started if dbos-tui stays open."""
        progress = self._repair.progress
        is_going = self.applies and not (self.is_over or self.is_stopped or progress.halted)
        if len(progress.results) == 1:  # it is one transaction, which quitting waits for
            return 0
        return progress.not_started if is_going else 0

    @property
    def can_start_rest(self) -> bool:
        return self._is_gradual and not self.error and bool(self.progress and self.progress.not_started)

    def wrote(self, action: str, results: Sequence[Result]) -> bool:
        """Return whether this runner produced these action log results, and is still running or can be
        continued.
        """
        own, logged = (
            {(each.target, each.new_workflow_id) for each in those if each.outcome is Outcome.DONE}
            for those in (self._repair.progress.results, results)
        )
        is_open = self.applies and (self.can_start_rest or not self.is_over)
        return is_open and action == self.action and bool(logged) and logged <= own

    def stop(self) -> None:
        """Start no more workflows. Those that have started are still followed."""
        self.is_stopped = True
        self._repair.stop()

    def start_rest(self) -> None:
        """Start all the remaining workflows of a gradual retry now, without waiting for their waves."""
        self.is_stopped = self.is_over = False
        self._repair.start_rest()
        self._run_again.set()

    def abandon(self) -> None:
        """Stop, and end the thread after its current transaction."""
        self._is_abandoned = True
        self._repair.abandon()
        self._run_again.set()

    def finish(self, say: Callable[[str], object]) -> None:
        """After the UI has closed, wait for a transaction that is under way, and say what is unfinished."""
        if self.is_over or not self.applies:
            return
        self._thread.join(QUIET_WAIT_SECONDS)
        if self._thread.is_alive() and self._repair.progress.not_started:
            say(f"{self.action}: finishing the current batch; Ctrl+C quits without waiting")
            self._thread.join()
        say(f"{self.action}: {repair_tally(self._repair.progress)}")

    def _work(self) -> None:
        tell = self._session.shell.call_later
        while not self._is_abandoned:
            try:
                last = self._repair.run(lambda progress: tell(self._take, progress))
            except Exception as error:
                tell(self._end, self._repair.progress, self._session.explain(error))
                return
            tell(self._end, last, None)
            if not (self._is_gradual and last.not_started):
                return
            self._run_again.wait()
            self._run_again.clear()

    @property
    def _is_unread(self) -> bool:
        """Return whether this runner only tracks an earlier action, and has not yet read its workflows'
        statuses.
        """
        return not self.applies and self.progress is None

    def _take(self, progress: RepairProgress) -> None:
        if self._is_unread and progress.unreachable:
            return
        is_new, self.progress, self.is_over = progress != self.progress, progress, False
        if is_new and self.changed and not self._is_abandoned:
            self.changed()

    def _end(self, progress: RepairProgress, error: InspectorError | None) -> None:
        """Record the last state. If no screen shows this repair, report it in a notification."""
        self.progress = None if self._is_unread and error else progress
        self.error, self.is_over = error, True
        if self._is_abandoned:
            return
        if self.applies:
            self._session.refresh()
        if self.changed:
            self.changed()
        elif progress.total or error:
            is_good = progress.succeeded == progress.total and not error
            report = f"{self.action.capitalize()}: {error or repair_tally(progress)}."
            shell = self._session.shell
            (shell.say if is_good else shell.warn)(report + " H shows why." * (not is_good))

"""Runs a repair to its end: applies the action, at once or in waves, and polls what it started."""

import math
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from dbos_tui.actions.declaration import Action, Plan, Request
from dbos_tui.actions.gate import Gate
from dbos_tui.actions.repairs.gradual import GradualRetry, held_back
from dbos_tui.db.connection import in_batches
from dbos_tui.db.queries.workflows.by_id import workflows_by_id
from dbos_tui.model import status
from dbos_tui.model.errors import Cancelled, InspectorError, Unreachable
from dbos_tui.model.repairs import RepairProgress
from dbos_tui.model.results import Result
from dbos_tui.reads.diagnosis.failure_causes import read_causes
from dbos_tui.reads.inspector import Inspector
from dbos_tui.reads.reconnecting import reconnecting
from dbos_tui.reads.repairs.follower import LOOKUPS_PER_SECOND, RepairFollower

FIRST_PAUSE_SECONDS, LONGEST_PAUSE_SECONDS = 0.05, 1.0
STOPPED_BY_USER = "it was stopped"


class ConfirmedAction(NamedTuple):
    """An action that the user has confirmed, and how to apply it."""

    gate: Gate
    action: Action
    request: Request
    plan: Plan
    is_gradual: bool


class Repair:
    """Applies an action that runs workflows again, such as a retry, and follows them until they end.

    `run` blocks, on a connection of its own; any thread may call the other methods.
    """

    def __init__(
        self, inspector: Inspector, results: Sequence[Result], to_apply: ConfirmedAction | None = None
    ) -> None:
        self._inspector, self._to_apply = inspector, to_apply
        self._follower = RepairFollower()
        self._follower.add(held_back(results) if to_apply else results)
        self._waves: GradualRetry | None = None
        self._halted: str | None = None
        self._wants_rest = self._is_stopped = self._is_abandoned = False
        self._wake = threading.Event()
        self._report: Callable[[RepairProgress], object] = lambda progress: None
        self.progress = self._follower.progress()  # the latest

    def stop(self) -> None:
        """Start no more workflows after the current transaction. Those that started are still followed."""
        self._is_stopped = True
        self._wake.set()

    def start_rest(self) -> None:
        """Make `run` start every workflow of the later waves now, even after a halt."""
        self._wants_rest, self._is_stopped = True, False
        self._wake.set()

    def abandon(self) -> None:
        """Stop, and make `run` return without waiting for the workflows. They go on in the application."""
        self._is_abandoned = True
        self.stop()

    def run(
        self,
        report: Callable[[RepairProgress], object] = lambda progress: None,
        timeout: float = math.inf,
        after_halt: float = math.inf,
    ) -> RepairProgress:
        """Apply the action if that is still to do, and follow it until nothing is running or can start.

        `report` gets each new state. It ends sooner after `timeout` seconds, or `after_halt` seconds after a
        halt. If it raises, `progress` still says what was written.
        """
        self._report = report
        with closing(self._inspector):
            is_fresh = self._to_apply is not None
            self._inspector.now()  # a database that was never reached is not waited for
            self._begin()
            deadline = time.monotonic() + timeout
            try:
                self._follow(deadline, after_halt, read_all_first=not is_fresh)
            except Unreachable as lost:
                return self._publish(unreachable=str(lost), timed_out=True)
            except Cancelled:  # abandoned while the database was away
                return self._publish(unreachable=self.progress.unreachable)
            is_unfinished = not (self._is_over() or self._halted or self._is_abandoned)
            return self._publish(timed_out=is_unfinished)

    def _begin(self) -> None:
        """Apply the confirmed action, or set up its waves if it is gradual.

        The workflows' errors are read first if the waves need them or the action will discard them.
        """
        if (confirmed := self._to_apply) is None or self._waves:
            return
        plan, db = confirmed.plan, self._inspector.db
        if confirmed.is_gradual or plan.discards_errors:
            for batch in in_batches([each.target for each in plan.planned], 1_000):
                failed = [each for each in workflows_by_id(db, batch).values() if each.status == status.ERROR]
                self._follower.causes_before |= read_causes(db, failed)
        if confirmed.is_gradual:
            self._waves = GradualRetry(confirmed.request, plan, self._follower)
        else:
            self._follower.add(self._apply(confirmed, plan))
            self._to_apply = None
        self._publish()

    def _apply(self, confirmed: ConfirmedAction, plan: Plan) -> list[Result]:
        def written(count: int) -> None:
            self._publish(writing=(count, plan.extent))

        return confirmed.gate.apply(confirmed.action, plan, written, lambda: self._is_stopped)

    def _follow(self, deadline: float, after_halt: float, *, read_all_first: bool) -> None:
        pause, everything, leave_at = FIRST_PAUSE_SECONDS, read_all_first, deadline
        while True:
            wave = self.progress.wave
            turn = partial(self._take_turn, everything=everything)
            lookups = reconnecting(self._inspector, turn, deadline, self._wait_for_database)
            self._publish()
            if self._halted:
                leave_at = min(leave_at, time.monotonic() + after_halt)
            if self._is_over() or self._is_abandoned:
                return
            pause = (
                FIRST_PAUSE_SECONDS if self.progress.wave > wave else min(pause * 1.5, LONGEST_PAUSE_SECONDS)
            )
            seconds = pause if everything else max(pause, lookups / LOOKUPS_PER_SECOND)
            self._sleep(min(seconds, leave_at - time.monotonic()))
            if time.monotonic() >= leave_at:
                self._follower.poll(self._inspector, everything=True)  # so that the last counts are exact
                return
            everything = False

    def _take_turn(self, *, everything: bool) -> int:
        """Start the next wave of retries if one is due, and poll the started ones. Return the number of
        lookups.
        """
        self._inspector.db.expire_schema()
        lookups = 0
        if self._waves and self._to_apply and self._waves.has_more:
            lookups = self._advance(self._waves, self._to_apply)
        return lookups + self._follower.poll(self._inspector, everything=everything)

    def _advance(self, waves: GradualRetry, confirmed: ConfirmedAction) -> int:
        wants_rest, db = self._wants_rest, self._inspector.db
        if self._is_stopped or (self._halted and not wants_rest):
            self._halted = self._halted or STOPPED_BY_USER
            return 0
        lookups, self._halted = 0 if wants_rest else waves.read_verdicts(db), None
        if not waves.is_wave_due(all_the_rest=wants_rest):
            self._halted = waves.why_halted()
            return lookups
        try:
            waves.apply_wave(
                partial(confirmed.gate.plan, db, confirmed.action), partial(self._apply, confirmed)
            )
        except Unreachable:
            raise
        except InspectorError as error:
            self._halted, self._wants_rest = str(error), False
        return lookups

    def _is_over(self) -> bool:
        may_start_more = self._waves and self._waves.has_more and not self._halted
        return self._follower.is_done and not may_start_more

    def _wait_for_database(self, cause: str, seconds: float) -> None:
        self._publish(unreachable=cause)
        self._sleep(seconds)
        if self._is_abandoned:
            raise Cancelled(cause)

    def _sleep(self, seconds: float) -> None:
        if self._wake.wait(max(seconds, 0)):
            self._wake.clear()

    def _publish(
        self,
        *,
        writing: tuple[int, int] | None = None,
        unreachable: str | None = None,
        timed_out: bool = False,
    ) -> RepairProgress:
        counts = self.progress if writing else self._follower.progress()
        stopped = STOPPED_BY_USER if self._is_stopped and counts.not_started else None
        self.progress = replace(
            counts,
            wave=self._waves.wave if self._waves else 0,
            waves=self._waves.waves if self._waves else 0,
            writing=writing,
            halted=self._halted or stopped,
            unreachable=unreachable,
            timed_out=timed_out,
        )
        self._report(self.progress)
        return self.progress

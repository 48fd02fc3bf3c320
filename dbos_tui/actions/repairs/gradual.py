"""Carries out a gradual retry: plans each wave afresh, applies it, and reads whether it passed."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace

from dbos_tui.actions.declaration import Plan, Request
from dbos_tui.actions.log import new_entry_id
from dbos_tui.actions.repairs.waves import CauseKey, WaveSchedule
from dbos_tui.db.connection import Connection
from dbos_tui.diagnosis.errors.failure_groups import FailureCause
from dbos_tui.model.errors import Refused
from dbos_tui.model.repairs import HELD_BACK, RetryFamily, StepGoal, run_id, was_not_written
from dbos_tui.model.results import Outcome, Result
from dbos_tui.model.words import listed
from dbos_tui.reads.repairs.follower import RepairFollower
from dbos_tui.reads.repairs.verdicts import LOOKUPS_PER_VERDICT, read_verdicts

MOST_ATTEMPTS = 3  # at writing one wave, where its transaction is known to have been rolled back


class GradualRetry:
    """A confirmed retry that starts its workflows in waves, as earlier ones succeed, under one log entry."""

    def __init__(self, request: Request, plan: Plan, follower: RepairFollower) -> None:
        self._request, self._follower = request, follower
        families = plan.families() if plan.families else ()
        self._schedule = WaveSchedule({each: self._cause_key(each) for each in families})
        self._log_id = new_entry_id()
        self._due: list[RetryFamily] = []
        self._passed: set[str] = set()  # run IDs
        self._attempts = 0
        self._is_logged = False
        self.wave = 0

    @property
    def waves(self) -> int:
        return self.wave + self._schedule.waves_left

    @property
    def has_more(self) -> bool:
        """Return whether any workflows have yet to start."""
        return bool(self._due or self._schedule.waiting_steps)

    def why_halted(self) -> str | None:
        """Return why the retry starts no more workflows, or None if it still may. Call this when no wave
        is due.
        """
        if self._schedule.undecided or not (steps := self._schedule.waiting_steps):
            return None
        if names := [each for each in steps if each]:
            return f"the last retries did not get past {listed(names, 3)}, so the cause is still there"
        return "the last retries failed too, so the cause is still there"

    def is_wave_due(self, *, all_the_rest: bool) -> bool:
        """Return whether a wave of retries is ready to start, choosing one if none is pending.

        With `all_the_rest`, the wave has every workflow that has not started.
        """
        was_due = bool(self._due)
        if all_the_rest:
            self._due += self._schedule.all_the_rest()
        self._due = self._due or self._schedule.next_wave(time.monotonic())
        self.wave += bool(self._due) and not was_due
        return bool(self._due)

    def apply_wave(self, plan: Callable[[Request], Plan], apply: Callable[[Plan], list[Result]]) -> None:
        """Plan and apply the wave that is due. If this raises, nothing was written and it is still due."""
        targets = tuple(dict.fromkeys(target for family in self._due for target in family.requested))
        known = self._follower.results
        fresh = plan(replace(self._request, targets=targets))
        # The first wave logs the later ones as held back, so that the log has them after a kill too.
        results = {} if self._is_logged else dict(known)
        for each in fresh.targets:
            is_due = each.target not in known or was_not_written(known[each.target])
            if each.outcome is Outcome.PLANNED or is_due:
                results[each.target] = each
        for member in {each for family in self._due for each in family.goals} - {
            r.target for r in fresh.targets
        }:
            results[member] = Result(member, Outcome.SKIPPED, "it was no longer needed when its wave came")
        wave = replace(fresh, targets=tuple(results.values()), confirm_word=None, log_id=self._log_id)
        self._follower.add(apply(wave))
        self._is_logged |= bool(wave.planned)
        self._after_writing()

    def _after_writing(self) -> None:
        """After a wave is applied, keep its rolled-back retries due for another attempt, and drop skipped
        ones.

        Raise Refused after `MOST_ATTEMPTS` attempts.
        """
        results = self._follower.results
        unwritten = [each for each in self._due if all(was_not_written(results[one]) for one in each.goals)]
        self._schedule.forget({each for each in self._due if not self._started(each)} - {*unwritten})
        self._due, self._attempts = unwritten, self._attempts + 1 if unwritten else 0
        if self._attempts >= MOST_ATTEMPTS:
            raise Refused(f"a wave could not be written: {results[next(iter(unwritten[0].goals))].reason}")

    def read_verdicts(self, db: Connection) -> int:
        """Record which started retries got past their failure or failed again. Return the number of
        lookups.
        """
        started = {family: self._started(family) for family in self._schedule.undecided}
        goals: dict[str, StepGoal] = {}
        before: dict[str, FailureCause] = {}
        causes = self._follower.causes_before
        for family, results in started.items():
            goals |= {run_id(r): family.goals[r.target] for r in results if run_id(r) not in self._passed}
            before |= {run_id(r): causes[r.target] for r in results if r.target in causes}
        verdicts = read_verdicts(db, goals, before)
        self._passed |= {run for run, passed in verdicts.items() if passed}
        for family, results in started.items():
            runs = [run_id(each) for each in results]
            if self._passed.issuperset(runs) or any(verdicts.get(run) is False for run in runs):
                self._schedule.record(family, passed=self._passed.issuperset(runs))
        return len(goals) * LOOKUPS_PER_VERDICT

    def _started(self, family: RetryFamily) -> list[Result]:
        results = (self._follower.results[each] for each in family.goals)
        return [each for each in results if each.outcome is Outcome.DONE]

    def _cause_key(self, family: RetryFamily) -> CauseKey:
        """Return the failed step and error by which this group of related retries is put in waves with
        others.

        A member's own error is preferred to one that it got from a child.
        """
        known = self._follower.causes_before
        causes: list[FailureCause] = [known[each] for each in family.goals if each in known]
        own = next(iter(sorted(causes, key=lambda each: each.child_id is not None)), None)
        return CauseKey(own.step_name, (own.error_type, own.message.wording)) if own else CauseKey(None)


def held_back(results: Sequence[Result]) -> list[Result]:
    """Return a plan's results with the planned ones marked as not started."""
    return [
        replace(each, outcome=Outcome.SKIPPED, reason=HELD_BACK) if each.outcome is Outcome.PLANNED else each
        for each in results
    ]

"""A repair is a retry, resume, fork or rewind. These values say what became of the work that it started."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from dbos_tui.model.results import NOT_APPLIED, NOT_REACHED, STOPPED, Outcome, Result

REPAIR_ACTIONS = frozenset(f"workflow {verb}" for verb in ("retry", "resume", "fork", "rewind"))
HELD_BACK = "not started, since its wave was not reached"


class StepGoal(NamedTuple):
    """What a retry must record to be past the point where its original failed."""

    failed_steps: tuple[tuple[int, str], ...]  # IDs and names; each must succeed
    last_step: int | None  # the original's; if no step failed, a later one must succeed


@dataclass(frozen=True, eq=False)
class RetryFamily:
    """Workflows that must be retried together, such as a parent and the failed children that it reads."""

    requested: tuple[str, ...]  # the targets of the request that select them
    goals: Mapping[str, StepGoal]  # by the ID of each member
    failed_before: bool = False  # an earlier retry of it has failed


class RepairFailure(NamedTuple):
    """Workflows that were run again, as by a retry, and then failed or were cancelled in the same way."""

    workflow_name: str
    step_name: str | None
    error: str  # its type and masked message, or a status such as CANCELLED
    same_way: bool | None  # as before the repair; None if it had not failed, or that is not known
    run_ids: tuple[str, ...]  # the forks, or the workflows themselves if they kept their IDs


@dataclass(frozen=True)
class RepairProgress:
    """How the workflows that a retry or similar action started stand at one moment."""

    results: tuple[Result, ...]  # of the action, for every target; those of later waves are skipped so far
    statuses: Mapping[str, str | None] = field(default_factory=dict)  # by target; None if its run was deleted
    succeeded: int = 0
    failed: int = 0  # includes cancelled and deleted runs
    running: int = 0  # started and not finished
    queued: int = 0  # those of `running` that were last seen waiting for an executor
    not_started: int = 0  # not written: in a later wave, or the action was stopped or failed first
    failures: tuple[RepairFailure, ...] = ()  # largest first; of many failed runs, only the first are grouped
    wave: int = 0  # how many have begun; 0 unless the repair is gradual
    waves: int = 0  # how many there will be if no more fail
    writing: tuple[int, int] | None = None  # done and total, while the action or a wave is being applied
    halted: str | None = None  # why those that have not started will not
    unreachable: str | None = None  # why the database cannot be read just now; the counts are from before
    timed_out: bool = False

    @property
    def total(self) -> int:
        """Return how many workflows the repair is for. Skipped targets are not among them."""
        return self.succeeded + self.failed + self.running + self.not_started

    @property
    def ungrouped(self) -> int:
        """Return how many failed runs are in none of `failures`."""
        return self.failed - sum(len(each.run_ids) for each in self.failures)


def run_id(result: Result) -> str:
    """Return the ID of the workflow that an action started: the fork's, or else the target's own."""
    return result.new_workflow_id or result.target


def was_not_written(result: Result) -> bool:
    """Return whether the action was planned for this target, but is known not to have been applied to it."""
    reasons = (HELD_BACK, NOT_APPLIED, NOT_REACHED, STOPPED)
    return result.outcome is not Outcome.DONE and (result.reason or "").startswith(reasons)

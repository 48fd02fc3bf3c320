"""Until when a process may still hold a cancelled workflow.

A cancel only changes the row. The process finds out when it begins its next step, so a sleep or a step
in flight goes on. If the workflow is resumed meanwhile, both runs take the next step.
"""

from enum import Enum, auto
from typing import NamedTuple

from dbos_tui.diagnosis.hazards.successful_steps import UsualSteps
from dbos_tui.diagnosis.restart.first_step import StepHistory
from dbos_tui.model.diagnosis_facts import Progress, Wait
from dbos_tui.model.times import MINUTE, SECOND
from dbos_tui.model.workflow import Workflow
from dbos_tui.sdk.built_in_steps import CHILD_RESULT, SLEEP, WAITS_WITH_DEADLINE
from dbos_tui.sdk.steps import first_step_id

NOTICES_WITHIN = 2 * SECOND  # the time that a run gets to find that it was cancelled
LONGEST_UNKNOWN_STEP = 10 * MINUTE  # where no successful run shows how long the steps take
HAND_BACK_WITHIN = MINUTE


class OldRunState(Enum):
    """What the process was doing when the workflow was cancelled."""

    ASLEEP = auto()
    IN_STEP = auto()  # or between two steps: the tables cannot tell
    STEP_RECORDED = auto()  # that step has ended since, and the next one is refused


class OldRun(NamedTuple):
    """The run of a cancelled workflow that a process may still be executing."""

    state: OldRunState
    stopped_by: int  # the time by which it will have stopped, if it behaves as usual


def only_wait(steps: StepHistory, progress: Progress | None, at: int) -> Wait | None:
    """Return the sleep or message wait that was open at a time. None if a step may run beside it."""
    if not (progress and (progress.wait_until or 0) > at and steps.all) or steps.unrecorded():
        return None
    last, before = steps.all[-1], steps.all[-2] if len(steps.all) > 1 else None
    expected = before.function_id + 1 if before else first_step_id(steps.language)
    has_gap = expected is not None and last.function_id > expected
    is_explained = (before and before.name in WAITS_WITH_DEADLINE) or steps.retries.is_reserved(
        last.function_id - 1
    )
    if last.name != SLEEP or (progress.wait is Wait.SLEEP and has_gap and not is_explained):
        return None
    return progress.wait


def old_run_of(
    workflow: Workflow, steps: StepHistory, progress: Progress | None, usual: UsualSteps, *, has_owner: bool
) -> OldRun | None:
    """Return what the process that held a cancelled workflow may still be doing. None if it can do no harm.

    `has_owner` is false if the cancel took the workflow from its process, as the SDKs' own does.
    That discards the step in flight, so waiting for its record is of no use.
    """
    cancelled_at = workflow.ended_at or 0
    wait = only_wait(steps, progress, cancelled_at)
    wakes_at = (progress.wait_until or 0) if progress and progress.wait is Wait.SLEEP else 0
    # The end of a wait for a message or a child is recorded, which only one of two runs can do.
    if not workflow.recovery_attempts or wait is Wait.MESSAGE or _usually_awaits_child(steps, usual):
        return None
    if wait is Wait.SLEEP:
        return OldRun(OldRunState.ASLEEP, wakes_at + NOTICES_WITHIN)
    if (recorded_at := _last_step_recorded_at(steps, usual, cancelled_at)) is not None:
        return OldRun(OldRunState.STEP_RECORDED, max(recorded_at, wakes_at) + NOTICES_WITHIN)
    unknown = LONGEST_UNKNOWN_STEP if has_owner else 0
    usual_ms = unknown if usual.longest_ms is None else 2 * usual.longest_ms
    return OldRun(OldRunState.IN_STEP, max(cancelled_at + usual_ms, wakes_at) + NOTICES_WITHIN)


def _last_step_recorded_at(steps: StepHistory, usual: UsualSteps, cancelled_at: int) -> int | None:
    """Return when the step that was in flight at the cancel was recorded, if it was and no other is
    in flight.
    """
    last = steps.all[-1] if steps.all else None
    if not last or steps.unrecorded() or usual.unrecorded_beside(last, last.function_id):
        return None
    ended_at = max((step.completed_at or 0 for step in steps.all if step.name != SLEEP), default=0)
    saw_child_cancelled = last.failed and last.name == CHILD_RESULT
    return max(ended_at, cancelled_at) if ended_at > cancelled_at or saw_child_cancelled else None


def _usually_awaits_child(steps: StepHistory, usual: UsualSteps) -> bool:
    """Return whether the workflow is probably waiting for a child's result.

    That is so if it has started a child whose result it has not read, and successful runs wait at its
    next step ID.
    """
    read = {step.child_id for step in steps.all if step.name == CHILD_RESULT}
    has_unread = any(steps.starts_child(step) and step.child_id not in read for step in steps.all)
    return has_unread and steps.all[-1].function_id + 1 in usual.waits_at and not steps.unrecorded()


def can_be_handed_back(workflow: Workflow, old_run: OldRun, now: int) -> bool:
    """Return whether undoing a cancel lets the process that was running the workflow simply carry on.

    The workflow must be in a sleep, so that the process has not seen the cancel. The cancel must be
    recent, since a process that started after it would not have recovered the workflow.
    """
    is_recent = now - (workflow.ended_at or 0) < HAND_BACK_WITHIN
    return old_run.state is OldRunState.ASLEEP and is_recent and old_run.stopped_by > now + 2 * NOTICES_WITHIN

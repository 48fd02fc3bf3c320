"""Recognises steps that handled a failure, such as a refund, in a workflow or in one above it.

The tables cannot tell a refund from an alert, so every effect after a failure counts until the user
says otherwise.
"""

from typing import NamedTuple

from dbos_tui.diagnosis.hazards.rerun_facts import Ancestor
from dbos_tui.diagnosis.hazards.successful_steps import UsualSteps
from dbos_tui.diagnosis.restart.first_step import StepHistory, began_after
from dbos_tui.diagnosis.restart.fork_graph import succeeded_or_active
from dbos_tui.diagnosis.restart.restart_point import Compensation, RestartPoint, effects_after
from dbos_tui.model import status
from dbos_tui.model.hazards import Hazard, HazardKind, WayForward
from dbos_tui.model.restart import Checkpoint, StepSummary
from dbos_tui.model.words import listed
from dbos_tui.sdk.built_in_steps import CHILD_RESULT, RECEIVE

MOST_STEPS_OFFERED = 3


class Handling(NamedTuple):
    """How a parent or higher ancestor dealt with a descendant's failure."""

    what: str  # the end of a sentence about that workflow
    ways: tuple[WayForward, ...] = ()


def compensation_in(point: RestartPoint, usual: UsualSteps) -> Compensation | None:
    """Return the steps with which a workflow handled its failure, or began to."""
    return point.compensation or _unfinished_rollback(point.steps, usual)


def compensation_hazard(found: Compensation, steps: StepHistory) -> Hazard:
    """Return the hazard of continuing after steps that may be a rollback, with options that avoid it."""
    ways = [_as_harmless(found)]
    earlier = _effects_before(found.failure, steps)
    ways += [
        WayForward(f"if it undid {step.name}", {"step": step_option(step, steps)})
        for step in reversed(earlier[-MOST_STEPS_OFFERED:])
    ]
    if not earlier and not steps.history.whole_from:
        first = step_option(found.failure, steps)
        ways.append(WayForward(f"to start again at {found.failure.name} all the same", {"step": first}))
    has_failed_too = all(step.failed for step in found.later_effects)
    summary = (
        "another step failed after its failure, as a rollback that stopped halfway would"
        if has_failed_too
        else "steps ran after its failure, and may have undone earlier ones"
    )
    what = "failed" if found.failure.failed else "saw a child fail"
    then = f"{StepSummary.of(found.later_effects)} {'failed' if has_failed_too else 'ran'}"
    evidence = f"step {found.failure.function_id} {found.failure.name} {what}, and then {then}"
    return Hazard(HazardKind.COMPENSATED, summary, evidence, tuple(ways))


def _unfinished_rollback(steps: StepHistory, usual: UsualSteps) -> Compensation | None:
    """Return an unhandled failure after which another of the program's steps began and failed too.

    The tables cannot tell whether that step had its effect first. It is no rollback if successful runs
    get past the first failure, and reach the second step on their normal path.
    """
    failures = [
        s for s in steps.open if s.name == CHILD_RESULT or (steps.may_have_effect(s) and not _is_built_in(s))
    ]
    by_name = list({step.name: step for step in reversed(failures)}.values())[::-1]
    for first in by_name:
        later = tuple(
            step
            for step in by_name
            if step.function_id > first.function_id and step.name != CHILD_RESULT and began_after(step, first)
            if not (first.name in usual.tolerated and step.name in usual.on_normal_path)
        )
        if later:
            return Compensation(first, later)
    return None


def _is_built_in(step: Checkpoint) -> bool:
    return step.name.startswith("DBOS.")


def _effects_before(failure: Checkpoint, steps: StepHistory) -> list[Checkpoint]:
    return [
        step
        for step in steps.all
        if step.function_id < failure.function_id and steps.had_effect(step) and step.name != RECEIVE
    ]


def start_is_safe_after(found: Compensation, point: RestartPoint) -> bool:
    """Return whether restarting at `point` is safe although the steps in `found` may be a rollback.

    It is if the restart repeats a step with a side effect from before the failure, if there is no such
    step, or if the restart lies after the failure.
    """
    start, steps = point.restart.cut.start, point.steps
    earlier = _effects_before(found.failure, steps)
    if earlier or steps.history.whole_from:
        return any(step.function_id >= start for step in earlier) or start > found.failure.function_id
    return True


def step_option(step: Checkpoint, steps: StepHistory) -> str:
    """Return the value of --step for this step: its name if that means no other, else its number."""
    is_unique = sum(each.name == step.name for each in steps.all) == 1 and not steps.history.whole_from
    return (
        step.name if is_unique and not step.name.isdigit() and step.name != "last" else str(step.function_id)
    )


def handling_by(ancestor: Ancestor, *, still_awaited: bool) -> Handling | None:
    """Return how an ancestor has dealt with its descendant's failure, or may yet deal with it.

    None means that the descendant can safely run again. `still_awaited` says that the ancestor would get
    the new result, if it has not read the failure yet.
    """
    point, parent = ancestor.point, ancestor.point.workflow
    if parent.forked_from and ancestor.child_ids.isdisjoint(point.children.started_at):
        return Handling("was forked without it")
    if found := _compensation_for_child(ancestor):
        is_for_retry = parent.status == status.ERROR
        return Handling("went on after the failure", (_as_harmless(found),) if is_for_retry else ())
    if point.acted_on_unreadable_status:
        return Handling("may have seen the failure in a status that cannot be read, and went on")
    if parent.status == status.ERROR or succeeded_or_active(ancestor.child):
        return None
    if parent.status == status.SUCCESS:
        return Handling("has succeeded without it") if _may_have_looked(ancestor) else None
    has_read = any(step.failed and step.child_id in ancestor.child_ids for step in point.steps.all)
    if still_awaited and not (has_read and parent.is_active):
        return None
    advice = "wait for that workflow to end" if parent.is_active else "resume that workflow first"
    return Handling("has not finished, and may yet act on the failure", (WayForward(advice),))


def _compensation_for_child(ancestor: Ancestor) -> Compensation | None:
    """Return the steps that followed the child's failure, or the failure that ended the parent."""
    point, seen_at = ancestor.point, ancestor.point.children.failure_seen_at
    if seen := next((seen_at[child] for child in ancestor.child_ids if child in seen_at), None):
        return effects_after(seen, point.steps)
    found = compensation_in(point, ancestor.usual)
    if found is None or point.workflow.status == status.ERROR:
        return found
    got_past = found.failure.name in ancestor.usual.tolerated and all(
        step.name in ancestor.usual.on_normal_path for step in found.later_effects
    )
    return None if got_past or found.failure.function_id < _start_of_child(ancestor) else found


def _as_harmless(found: Compensation) -> WayForward:
    """Return the suggestion to pass `--harmless` with the names of the steps that ran after the failure."""
    names = tuple(dict.fromkeys(step.name for step in found.later_effects))
    return WayForward(f"if {listed(names, 3)} undid nothing", {"harmless": names})


def _start_of_child(ancestor: Ancestor) -> int:
    """Return the ID of the step at which the ancestor started the child, or -1."""
    started_at = ancestor.point.children.started_at
    return min((started_at[child] for child in ancestor.child_ids if child in started_at), default=-1)


def _may_have_looked(ancestor: Ancestor) -> bool:
    """Return whether anything after the child's start could have told the parent how the child did."""
    steps, start = ancestor.point.steps, _start_of_child(ancestor)
    return start < max(steps.history.whole_from, steps.last_look)

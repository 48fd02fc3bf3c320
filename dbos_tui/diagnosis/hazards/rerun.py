"""The hazards of running a workflow again. Retry, fork, rewind and resume all pass these rules.

No rule depends on another or on their order. docs/actions.md describes each hazard.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from math import ceil

from dbos_tui.diagnosis.hazards.compensation import (
    compensation_hazard,
    compensation_in,
    handling_by,
    start_is_safe_after,
    step_option,
)
from dbos_tui.diagnosis.hazards.rerun_facts import OtherRun, RerunFacts
from dbos_tui.diagnosis.restart.cancelled_run import OldRunState
from dbos_tui.diagnosis.restart.first_step import RestartReason
from dbos_tui.diagnosis.restart.fork_graph import succeeded_or_active
from dbos_tui.diagnosis.restart.restart_point import RestartPoint
from dbos_tui.model import status
from dbos_tui.model.hazards import Hazard, HazardKind, WayForward
from dbos_tui.model.restart import Checkpoint, StepSummary
from dbos_tui.model.times import DAY, SECOND, full_time, span
from dbos_tui.model.version_fit import Replay
from dbos_tui.model.words import listed
from dbos_tui.model.workflow import Workflow
from dbos_tui.sdk.built_in_steps import StepRole

OLD_AFTER = 7 * DAY
STATE_READS = frozenset(f"DBOS.objectState.{name}" for name in ("get", "getMany", "keys"))

Rule = Callable[[RerunFacts], Iterable[Hazard]]

_EXECUTOR_GONE = WayForward("if its process is gone", {"executor-gone": True})
_ONCE_MORE = WayForward("if the work is to be done a second time", {"allow": (HazardKind.DUPLICATE.value,)})


def repeats_effects(facts: RerunFacts) -> Iterator[Hazard]:
    """Yield a hazard if a step that succeeded would run again, unless the user chose that with --step."""
    rerun, restart = facts.rerun, facts.rerun.point.restart
    has_succeeded = rerun.workflow.status == status.SUCCESS
    # A step that returned the error which the workflow raised did not succeed.
    repeated = restart.repeats.total - (restart.basis is RestartReason.RETURNED_ERROR)
    if rerun.step_chosen or restart.was_handled or not (repeated > 0 or has_succeeded):
        return
    first = restart.at if restart.basis is RestartReason.MISMATCH else next(iter(restart.repeats.first), None)
    again = step_option(first, rerun.point.steps) if first else str(restart.cut.start)
    ways = [WayForward(f"to run {first.name if first else 'it'} again, and all after it", {"step": again})]
    summary = "it has already succeeded" if has_succeeded else "steps that succeeded would run again"
    if restart.basis is RestartReason.MISMATCH:
        summary = "its recorded steps diverge from the code, and those after that point would run again"
    elif restart.basis is RestartReason.POLLED:
        summary = "it gave up polling, so it fails again unless the polling step runs again"
        after = str((restart.last or 0) + 1)
        ways.append(
            WayForward("if the cause was in the workflow's own code", {"step": after}, "workflow fork")
        )
    evidence = f"repeats {restart.repeats}" if restart.repeats.total else ""
    yield Hazard(HazardKind.REPEATS_EFFECTS, summary, evidence, tuple(ways))


def compensated(facts: RerunFacts) -> Iterator[Hazard]:
    """Yield a hazard if the workflow would continue after its own steps handled its failure."""
    point = facts.rerun.point
    found = None if point.restart.basis is RestartReason.UNFINISHED else compensation_in(point, facts.usual)
    if found and not (point.restart.basis is RestartReason.CHOSEN and start_is_safe_after(found, point)):
        yield compensation_hazard(found, point.steps)


def compensated_above(facts: RerunFacts) -> Iterator[Hazard]:
    """Yield a hazard if a parent or higher ancestor has handled the failure, or may be about to."""
    for depth, ancestor in enumerate(facts.ancestors()):
        # A parent reads its child's original ID, so only a run under that ID is still of use to it.
        still_awaited = facts.rerun.same_id and not (depth and ancestor.child.status == status.ERROR)
        if found := handling_by(ancestor, still_awaited=still_awaited):
            who = "a workflow above it" if depth else "its parent"
            yield Hazard(
                HazardKind.COMPENSATED, f"{who} {found.what}", ancestor.point.workflow.id, found.ways
            )
            return


def duplicates_a_fork(facts: RerunFacts) -> Iterator[Hazard]:
    """Yield a hazard if the original, a fork or an active child is doing the same work, or has done it."""
    rerun = facts.rerun
    if rerun.workflow.is_active and not rerun.same_id:
        cancel = WayForward("to stop the original first", action="workflow cancel")
        yield Hazard(HazardKind.DUPLICATE, "it is still active, so both would run", "", (cancel,))
    are_its_forks = all(other.workflow.forked_from == rerun.workflow.id for other in facts.forks)
    who = "it was already retried or forked, and that run" if are_its_forks else "another run of it"
    for hazard, run in _duplicates(facts, facts.forks, who):
        is_repaired = succeeded_or_active(run)
        # Cancelling a retry that is under way is only of use to someone who wants a different one.
        is_needless = is_repaired and rerun.workflow.status == status.ERROR and not _is_deliberate(facts)
        ways = (_ONCE_MORE,) if run.status == status.SUCCESS and _is_deliberate(facts) else hazard.ways
        yield replace(hazard, is_repaired=is_repaired, ways=() if is_needless else ways)
    if children := rerun.point.children.left_running:
        ids = tuple(child.id for child in children)
        cancel = WayForward("to stop that child first", action="workflow cancel", targets=ids)
        yield Hazard(HazardKind.DUPLICATE, "it would start an active child again", listed(ids, 3), (cancel,))


def duplicates_a_later_run(facts: RerunFacts) -> Iterator[Hazard]:
    """Yield a hazard if a later workflow has the same input as this one or an ancestor."""
    found = list(_duplicates(facts, facts.same_input, "a later run with the same input"))
    if above := next((each.same_input for each in facts.ancestors() if each.same_input), None):
        found += _duplicates(facts, above, "a later run with its parent's input")
    other_work = WayForward("if that run is for other work", {"allow": (HazardKind.DUPLICATE.value,)})
    yield from (replace(hazard, ways=(*hazard.ways, other_work)) for hazard, _ in found)


def may_be_running(facts: RerunFacts) -> Iterator[Hazard]:
    """Yield a hazard if a process may still be running the workflow, or one of its steps."""
    rerun, old_run, kind = facts.rerun, facts.old_run, HazardKind.MAY_BE_RUNNING
    executor = f"executor {rerun.workflow.executor or 'unknown'}"
    may_be_in_step = old_run is not None and old_run.state is OldRunState.IN_STEP
    if facts.executor_is_connected and (rerun.workflow.status == status.PENDING or may_be_in_step):
        stop = WayForward("stop that process, or wait for its step to end")
        yield Hazard(kind, "its executor is connected to the database", executor, (stop,))
    elif rerun.workflow.status == status.PENDING and not rerun.executor_gone:
        yield Hazard(kind, "it is PENDING, so a process may be running it", executor, (_EXECUTOR_GONE,))
    elif old_run and old_run.stopped_by > facts.now and not (rerun.executor_gone or facts.is_handed_back):
        until = full_time(ceil(old_run.stopped_by / SECOND) * SECOND)
        wait = WayForward(f"wait until {until}, and run this again")
        if old_run.state is not OldRunState.ASLEEP:
            ways = (WayForward(f"wait until that step is recorded, or until {until}"), _EXECUTOR_GONE)
            yield Hazard(kind, "its process may still be in a step", f"until {until}", ways)
        elif rerun.same_id:
            fork = WayForward("to go on under a new ID, with the same wake time", action="workflow fork")
            summary = "its process may still be asleep in it, and would take the next step too"
            yield Hazard(kind, summary, f"until {until}", (wait, fork, _EXECUTOR_GONE))


def step_left_no_record(facts: RerunFacts) -> Iterator[Hazard]:
    """Yield a hazard if a step was in flight when the workflow failed, since it may have had its effect."""
    rerun, steps = facts.rerun, facts.rerun.point.steps
    if rerun.workflow.status != status.ERROR or not steps.all:
        return
    last = steps.all[-1]
    beside = facts.usual.unrecorded_beside(last, last.function_id) if steps.open else []
    missing = [str(number) for number in steps.unrecorded()]
    missing += [f"{number} {name}" for number, name in beside if name not in steps.harmless]
    if missing:
        check = "if that step had no effect, or may have it twice"
        yield Hazard(
            HazardKind.MAY_BE_RUNNING,
            "a step was in flight when it failed, and left no record",
            f"step {listed(missing, 3)}",
            (WayForward(check, {"allow": (HazardKind.MAY_BE_RUNNING.value,)}),),
        )


def diverges(facts: RerunFacts) -> Iterator[Hazard]:
    """Yield a hazard if the kept steps do not fit the code of the version that the workflow would move to."""
    fit, rerun = facts.fit, facts.rerun
    if fit and fit.replay in (Replay.DIVERGES, Replay.FAILS):
        old = rerun.workflow.version or ""
        stay = (
            WayForward(f"leave it on version {old}, and start a process of that version")
            if rerun.workflow.is_active
            else WayForward(
                f"if a process of version {old} will run it",
                {"app-version": old},
                "workflow resume" if rerun.workflow.status in status.FOR_RESUME else "workflow fork",
            )
        )
        evidence = fit.reason_from_code or ""
        if found := fit.difference:
            instead = f"{rerun.version} has {listed(found.instead, 3)}"
            evidence = f"step {found.function_id} is {found.recorded}, where {instead}"
        yield Hazard(HazardKind.DIVERGES, "its steps do not fit the new version's code", evidence, (stay,))


def old_failure(facts: RerunFacts) -> Iterator[Hazard]:
    """Yield a hazard if a filter with no period selected a workflow that ended over a week ago."""
    rerun = facts.rerun
    age = facts.now - (rerun.workflow.ended_at or facts.now)
    if age > OLD_AFTER and not (rerun.is_named or rerun.is_in_period):
        ways = (
            WayForward("add a period to the filter, such as since:30d"),
            WayForward("if it is still wanted, name it by its ID", names_target=True),
        )
        yield Hazard(HazardKind.OLD_FAILURE, "it ended over a week ago", f"{span(age)} ago", ways)


def stale_state(facts: RerunFacts) -> Iterator[Hazard]:
    """Yield a hazard if the rerun would replay a step that read a durable object's state, since changed."""
    point = facts.rerun.point
    if facts.state_changed_by and (read := first_kept_state_read(point)):
        action = "workflow rewind" if point.workflow.status in status.FOR_RESUME else None
        way = WayForward("to read the state again", {"step": str(read.function_id)}, action)
        evidence = f"read at step {read.function_id}; {facts.state_changed_by}"
        yield Hazard(HazardKind.STALE_STATE, "it keeps a stale read of its object's state", evidence, (way,))


def keeps_a_childs_failure(facts: RerunFacts) -> Iterator[Hazard]:
    """Yield a hazard if a kept step records a child's failure, on which the new run may act again."""
    point, kind = facts.rerun.point, HazardKind.FAILED_CHILD
    if point.mentions.fixed:
        summary = "a kept step may name a failed child, in a format that cannot be rewritten"
        way = WayForward("if that step may run again", {"allow": (kind.value,)})
        yield Hazard(kind, summary, f"step {StepSummary.of(point.mentions.fixed)}", (way,))
    # A look at a status does not tell whether the workflow has finished with that child.
    looked_at = [
        child
        for child, step in point.children.failure_seen_at.items()
        if point.steps.role(step) is StepRole.INSPECTS and child not in point.children.read_again
    ]
    if looked_at and point.steps.open and not facts.rerun.step_chosen:
        way = WayForward("if it can do without that child", {"allow": (kind.value,)})
        yield Hazard(kind, "it saw its child fail and went on, and may yet read it", looked_at[0], (way,))


def framework_hazards(facts: RerunFacts) -> Iterable[Hazard]:
    """Return the hazards of a framework that has effects or state outside the workflow's steps."""
    return facts.framework_hazards


RULES: tuple[Rule, ...] = (
    framework_hazards,
    duplicates_a_fork,
    compensated,
    may_be_running,
    step_left_no_record,
    repeats_effects,
    diverges,
    stale_state,
    keeps_a_childs_failure,
)
# A child that runs again because its parent does is not checked by these: the parent is.
RULES_WITHOUT_PARENT: tuple[Rule, ...] = (compensated_above, duplicates_a_later_run, old_failure)


def hazards_by(rules: Sequence[Rule], facts: RerunFacts) -> list[Hazard]:
    """Return the hazards that these rules find.

    If the workflow's framework has hazards of its own, only those keep their suggested `ways`.
    """
    found = [hazard for rule in rules for hazard in rule(facts)]
    refusals = facts.framework_hazards if facts.rerun.workflow.framework else ()
    return [replace(each, ways=()) if refusals and each not in refusals else each for each in found]


def first_kept_state_read(point: RestartPoint) -> Checkpoint | None:
    """Return the first read of durable object state that the new run would not make again."""
    reads = (step for step in point.steps.all if step.name in STATE_READS)
    return next((step for step in reads if point.restart.cut.keeps(step.function_id)), None)


def _most_telling_first(other: OtherRun) -> tuple[bool, bool]:
    return not other.workflow.is_active, other.workflow.status != status.SUCCESS


def _is_deliberate(facts: RerunFacts) -> bool:
    """Return whether the user named the workflow and changed how it runs, and so knows that it has run."""
    return facts.rerun.is_named and (facts.rerun.step_chosen or facts.rerun.has_new_input)


def _is_typed_twice(facts: RerunFacts, run: Workflow) -> bool:
    """Return whether `run` is a successful fork that the same step, input and result have already made."""
    return run.status == status.SUCCESS and run.id in facts.rerun.forks_from_same_choice


def _duplicates(facts: RerunFacts, others: Sequence[OtherRun], who: str) -> Iterator[tuple[Hazard, Workflow]]:
    """Yield a "duplicate work" hazard and the run that causes it, if one of `others` does the same work.

    `who` describes that run in the hazard's summary.
    """
    for run, got_further, runs_instead in sorted(others, key=_most_telling_first):
        ways: tuple[WayForward, ...] = ()
        if run.is_active:
            what = "is active"
            ways = (WayForward("to stop that run first", action="workflow cancel", targets=(run.id,)),)
        elif runs_instead:
            what = "is newer, and runs instead"
        elif _is_deliberate(facts) and not _is_typed_twice(facts, run):
            continue
        elif run.status == status.SUCCESS:
            what = "has succeeded"
        elif got_further:
            what, verb = "got further", "retry" if run.status == status.ERROR else "resume"
            ways = (WayForward("to go on with that run", action=f"workflow {verb}", targets=(run.id,)),)
        else:
            continue
        yield Hazard(HazardKind.DUPLICATE, f"{who} {what}", run.id, ways), run
        return

"""Chooses the step at which a failed workflow starts again, from the order and times of its steps.

A failure is "settled" if a step with an effect began after it ended, and otherwise "open". Error text
cannot decide: it may be encrypted, wrapped, cut short, or alike in parallel steps. docs/actions.md states
the rule.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import cached_property
from itertools import pairwise, takewhile
from math import inf

from dbos_tui.model.restart import Checkpoint, History, KeptSteps, StepSummary
from dbos_tui.sdk.built_in_steps import CHILD_RESULT, RECEIVE, SLEEP, WAITS_WITH_DEADLINE, StepRole, role_of
from dbos_tui.sdk.durable_retries import durable_retries
from dbos_tui.sdk.steps import first_step_id

NO_STEPS = StepSummary()
# These tell others how the workflow is doing. They undo nothing, and may be done twice.
ALWAYS_HARMLESS = frozenset(
    f"DBOS.{name}" for name in ("setEvent", "writeStream", "closeStream", "updateWorkflowAttributes")
)


class RestartReason(Enum):
    """Why a workflow restarts where it does."""

    OPEN_FAILURE = auto()
    BODY = auto()  # no step failed
    SETTLED = auto()  # the program went on after every failure
    OVERLAP = auto()  # it went on after one that ran beside an open one
    MISMATCH = auto()  # the code calls other steps than were recorded
    RETURNED_ERROR = auto()  # a step returned the error that the workflow raised
    POLLED = auto()  # no step failed, and the workflow gave up after calling one step in a loop
    UNFINISHED = auto()  # it did not fail, and goes on after its last step
    CHOSEN = auto()


@dataclass(frozen=True, slots=True)
class Restart:
    """The step at which a workflow starts again, why there, and which recorded steps it keeps (`cut`)."""

    basis: RestartReason
    cut: KeptSteps
    at: Checkpoint | None = None  # the step that it is about
    open: tuple[Checkpoint, ...] = ()
    repeats: StepSummary = NO_STEPS  # effects that happened, and would happen again
    later_effects: StepSummary = NO_STEPS  # the effects that settled `at`
    last: int | None = None
    keeps_settled: bool = False  # a failure stays, and the open steps may be part of its rollback

    @property
    def diverges_at(self) -> int | None:
        """Return the ID of the step from which changed code calls other steps than were recorded."""
        return self.at.function_id if self.basis is RestartReason.MISMATCH and self.at else None

    @property
    def was_handled(self) -> bool:
        """Return whether the workflow ran steps with side effects after its failure, such as a rollback."""
        return self.basis in (RestartReason.SETTLED, RestartReason.OVERLAP)


class StepHistory:
    """A workflow's recorded steps, with what follows from their order and times.

    `harmless` names the steps that undo nothing and may run twice, such as an alert.
    """

    def __init__(
        self, history: History, language: str | None, harmless: frozenset[str] = frozenset()
    ) -> None:
        self.history, self.language, self.harmless = history, language, harmless
        self.all = history.steps
        self._latest_start: dict[int, float] = {}
        latest = -inf
        for step in reversed(self.all):
            self._latest_start[step.function_id] = latest
            if self.had_effect(step):
                latest = max(latest, inf if step.started_at is None else step.started_at)
        self.retries = durable_retries(self.all, language)
        tried_again = {n for n in self.retries.earlier_attempts if n + 2 in self._latest_start}
        self.failed = [step for step in self.all if step.failed and step.function_id not in tried_again]
        self.open = tuple(step for step in self.failed if not self.has_later_effect(step))

    def role(self, step: Checkpoint) -> StepRole:
        """Return the step's kind: it has side effects, reads, waits, or inspects other workflows."""
        return role_of(step.name, self.language)

    def starts_child(self, step: Checkpoint) -> bool:
        return step.child_id is not None and self.role(step) is StepRole.EFFECT

    def may_have_effect(self, step: Checkpoint) -> bool:
        """Return whether the step may change something, and is not known to be harmless."""
        is_harmless = step.name in ALWAYS_HARMLESS or step.name in self.harmless
        return not is_harmless and self.role(step) is StepRole.EFFECT

    def had_effect(self, step: Checkpoint) -> bool:
        """Return whether the step succeeded and may have changed something."""
        return not step.failed and self.may_have_effect(step)

    def has_later_effect(self, step: Checkpoint) -> bool:
        """Return whether a step with a side effect began after `step` ended.

        If no times are recorded, any such step with a higher ID counts.
        """
        latest = self._latest_start[step.function_id]
        return latest > -inf and (step.completed_at is None or latest >= step.completed_at)

    @cached_property
    def last_look(self) -> int:
        """Return the ID of the last step that could have told how any earlier child did, or -1."""
        looks = (
            step.function_id
            for step in reversed(self.all)
            if step.name != CHILD_RESULT or step.failed or step.child_id is None
            if step.failed or step.name == RECEIVE or self.role(step) in (StepRole.AWAITS, StepRole.INSPECTS)
        )
        return next(looks, -1)

    @property
    def decided_from(self) -> int | None:
        """Return the step ID from which every step must be loaded to choose where to restart.

        That is the first unhandled failure, else the last failure. None if no step failed.
        """
        deciding = self.open[:1] or self.failed[-1:]
        return deciding[0].function_id if deciding else None

    def unused_reads(self, first: int) -> list[int]:
        """Return the IDs from `first` on of steps that have no side effect, and were followed by none."""
        return [
            step.function_id
            for step in self.all
            if step.function_id >= first
            and not self.may_have_effect(step)
            and not self.has_later_effect(step)
        ]

    def unrecorded(self) -> list[int]:
        """Return the first ID of each gap in the steps: a step that never ended, but may have acted.

        Some gaps are normal and left out: a built-in step or a child's start may reserve the next ID, and
        an open wait leaves only its sleep.
        """
        whole = [step for step in self.all if step.function_id >= self.history.whole_from]
        first = first_step_id(self.language)
        start = [] if self.history.whole_from else [Checkpoint(0 if first is None else first - 1, "")]
        # Rust drops the losers of a race. Their IDs lie around the winner's, and a replay passes over them.
        raced = {
            step.function_id
            for winner, race in pairwise(whole)
            if race.name == "DBOS.selectStep" and not winner.failed
            for step in (winner, race)
        }
        return [
            before.function_id + 1
            for before, after in pairwise([*start, *whole])
            if after.function_id > before.function_id + 1 and after.name != SLEEP
            if self.role(before) is StepRole.EFFECT
            and before.name not in WAITS_WITH_DEADLINE
            and not before.child_id
            and after.function_id not in raced
            and not self.retries.is_reserved(after.function_id - 1)
        ]

    def dropped_effects(self, cut: KeptSteps) -> list[Checkpoint]:
        """Return the steps that had a side effect and would run again, since `cut` does not keep them."""
        # A step can fail after it has started its child.
        done = (
            step for step in self.all if self.may_have_effect(step) and (step.child_id or not step.failed)
        )
        return [step for step in done if not cut.keeps(step.function_id)]

    def repeated(self, cut: KeptSteps) -> StepSummary:
        """Return a summary of the steps with side effects that would run again if only `cut` is kept."""
        return StepSummary.of(self.dropped_effects(cut))


def restart_of(steps: StepHistory) -> Restart:
    """Return where a failed workflow starts again by default, and which steps it keeps."""
    last = steps.all[-1].function_id if steps.all else None
    everything = KeptSteps(0 if last is None else last + 1)
    if not steps.failed:
        return Restart(RestartReason.BODY, everything, last=last)
    if not steps.open:
        return _after_handled_failure(RestartReason.SETTLED, steps, steps.failed[-1])
    if overlapped := _settled_beside_open(steps):
        return _after_handled_failure(RestartReason.OVERLAP, steps, overlapped)
    first = steps.open[0]
    dropped = set(steps.unused_reads(first.function_id))
    for step in steps.open:  # with its earlier attempts, so that it gets them all again
        dropped.update(range(steps.retries.first_attempt(step.function_id), step.function_id + 1))
    cut = everything.without(with_deadlines(dropped, steps.all), steps.all)
    settled = len(steps.failed) > len(steps.open)
    return Restart(
        RestartReason.OPEN_FAILURE,
        cut,
        first,
        steps.open,
        steps.repeated(cut),
        last=last,
        keeps_settled=settled,
    )


def restart_of_unfinished(steps: StepHistory) -> Restart:
    """Return the restart for a workflow that did not fail, which is after its last step.

    Failed reads of a child's result at the very end run again, since some SDKs record a child's cancel
    that way.
    """
    last = steps.all[-1].function_id if steps.all else None
    reads = takewhile(lambda step: step.name == CHILD_RESULT, reversed(steps.all))
    everything = KeptSteps(0 if last is None else last + 1)
    cut = everything.without((step.function_id for step in reads if step.failed), steps.all)
    return Restart(RestartReason.UNFINISHED, cut, last=last)


def with_deadlines(dropped: set[int], recorded: Sequence[Checkpoint]) -> set[int]:
    """Return the dropped step IDs, plus the deadline row of each dropped wait.

    A wait that ran again under its old deadline would time out at once.
    """
    waits = {s.function_id for s in recorded if s.name in WAITS_WITH_DEADLINE and s.function_id in dropped}
    return dropped | {s.function_id for s in recorded if s.name == SLEEP and s.function_id - 1 in waits}


def restart_at(basis: RestartReason, steps: StepHistory, step: Checkpoint, restart: Restart) -> Restart:
    """Return `restart` changed to drop this step and all after it.

    An earlier unhandled failure is dropped too, or the replay would raise it again.
    """
    is_sure = restart.basis is RestartReason.OPEN_FAILURE
    cut = restart.cut if is_sure else KeptSteps(step.function_id)
    cut = KeptSteps(min(cut.start, step.function_id), frozenset(n for n in cut.later if n < step.function_id))
    return replace(
        restart, basis=basis, cut=cut, at=step, repeats=steps.repeated(cut), later_effects=NO_STEPS
    )


def polled_step(steps: StepHistory) -> Checkpoint | None:
    """Return the last call of a step that the workflow was calling in a loop, with sleeps, when it ended."""
    calls = [step for step in steps.all[-8:] if steps.had_effect(step)][-2:]
    if (
        len(calls) < 2
        or calls[0].name != calls[1].name
        or calls[1].child_id
        or calls[1].name.startswith("DBOS.")
    ):
        return None
    between = (
        step for step in steps.all[-8:] if calls[0].function_id < step.function_id < calls[1].function_id
    )
    return calls[1] if any(step.name == SLEEP for step in between) else None


def began_after(step: Checkpoint, other: Checkpoint) -> bool:
    """Return whether `step` began once `other` had ended. Without step times, it is taken to have."""
    return step.started_at is None or other.completed_at is None or step.started_at >= other.completed_at


def _settled_beside_open(steps: StepHistory) -> Checkpoint | None:
    """Return the last failed step that the workflow handled, if an unhandled one ran in parallel with it.

    The steps that handled it may have rolled back the other branch too.
    """
    timed = [step for step in steps.failed if step.completed_at is not None and steps.has_later_effect(step)]
    latest = max(timed, key=lambda step: step.completed_at or 0, default=None)
    return latest if latest and not all(began_after(step, latest) for step in steps.open) else None


def _after_handled_failure(basis: RestartReason, steps: StepHistory, settled: Checkpoint) -> Restart:
    """Return the restart of a workflow that ran steps with side effects after the failed step `settled`."""
    cut = KeptSteps(steps.failed[-1].function_id)
    after = [
        step
        for step in steps.all
        if step.function_id > settled.function_id and steps.had_effect(step) and began_after(step, settled)
    ]
    return Restart(
        basis, cut, settled, steps.open, steps.repeated(cut), StepSummary.of(after), steps.all[-1].function_id
    )

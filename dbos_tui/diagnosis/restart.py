"""Where a failed workflow starts again, told by the order and the times of its steps.

Error text cannot tell: it may be encrypted, wrapped, cut short, or alike in parallel steps.
docs/actions.md states the rule.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from itertools import pairwise
from math import inf

from dbos_tui.model.restart import Checkpoint, Cut, History, Span
from dbos_tui.sdk.built_in_steps import SLEEP, WAITS_WITH_DEADLINE, Role, role_of
from dbos_tui.sdk.steps import first_step_id

NO_STEPS = Span()


class Basis(Enum):
    OPEN_FAILURE = auto()
    BODY = auto()  # no step failed
    SETTLED = auto()  # the program went on after every failure
    OVERLAP = auto()  # it went on after one that ran beside an open one
    MISMATCH = auto()  # the code calls other steps than were recorded
    RETURNED_ERROR = auto()  # a step returned the error that the workflow raised
    CHOSEN = auto()


@dataclass(frozen=True, slots=True)
class Restart:
    """With a basis that shows doubt, `cut` is what forcing does."""

    basis: Basis
    cut: Cut
    at: Checkpoint | None = None  # the step that it is about
    open: tuple[Checkpoint, ...] = ()
    repeats: Span = NO_STEPS  # effects that happened, and would happen again
    went_on: Span = NO_STEPS  # the effects that settled `at`
    last: int | None = None
    keeps_settled: bool = False  # a failure stays, and the open steps may be part of its rollback

    @property
    def parts_at(self) -> int | None:
        """The step from which changed code calls other steps than were recorded."""
        return self.at.function_id if self.basis is Basis.MISMATCH and self.at else None

    @property
    def was_handled(self) -> bool:
        return self.basis in (Basis.SETTLED, Basis.OVERLAP)


class Steps:
    """A history, with what follows from its times."""

    def __init__(self, history: History, language: str | None) -> None:
        self.history, self.language = history, language
        self.all = history.steps
        self._latest_start: dict[int, float] = {}
        latest = -inf
        for step in reversed(self.all):
            self._latest_start[step.function_id] = latest
            if self.had_effect(step):
                latest = max(latest, inf if step.started_at is None else step.started_at)
        self.failed = [step for step in self.all if step.failed]
        self.open = tuple(step for step in self.failed if not self.is_followed(step))

    def role(self, step: Checkpoint) -> Role:
        return role_of(step.name, self.language)

    def starts_child(self, step: Checkpoint) -> bool:
        return step.child_id is not None and self.role(step) is Role.EFFECT

    def had_effect(self, step: Checkpoint) -> bool:
        return not step.failed and self.role(step) is Role.EFFECT

    def is_followed(self, step: Checkpoint) -> bool:
        """Whether a later effect began once it had ended. Without times, any later effect counts."""
        latest = self._latest_start[step.function_id]
        return latest > -inf and (step.completed_at is None or latest >= step.completed_at)

    @property
    def decided_from(self) -> int | None:
        """The history must be whole from here for `restart_of`. More steps can only settle a failure."""
        deciding = self.open[:1] or self.failed[-1:]
        return deciding[0].function_id if deciding else None

    def unused_reads(self, first: int) -> list[int]:
        """The reads and waits from `first` on that no effect can have used."""
        return [
            step.function_id
            for step in self.all
            if step.function_id >= first and self.role(step) is not Role.EFFECT and not self.is_followed(step)
        ]

    def unrecorded(self) -> list[int]:
        """The first ID of each gap: a step that was in flight at the end, and may have had its effect.

        A built-in or the start of a child may reserve the next ID, and an open wait leaves only its sleep.
        """
        whole = [step for step in self.all if step.function_id >= self.history.whole_from]
        first = first_step_id(self.language)
        start = [] if self.history.whole_from else [Checkpoint(0 if first is None else first - 1, "")]
        return [
            before.function_id + 1
            for before, after in pairwise([*start, *whole])
            if after.function_id > before.function_id + 1 and after.name != SLEEP
            if self.role(before) is Role.EFFECT
            and before.name not in WAITS_WITH_DEADLINE
            and not before.child_id
        ]

    def dropped_effects(self, cut: Cut) -> list[Checkpoint]:
        # A step can fail after it has started its child.
        done = (step for step in self.all if self.had_effect(step) or self.starts_child(step))
        return [step for step in done if not cut.keeps(step.function_id)]

    def repeated(self, cut: Cut) -> Span:
        return Span.of(self.dropped_effects(cut))


def restart_of(steps: Steps) -> Restart:
    last = steps.all[-1].function_id if steps.all else None
    everything = Cut(0 if last is None else last + 1)
    if not steps.failed:
        return Restart(Basis.BODY, everything, last=last)
    if not steps.open:
        return _in_doubt(Basis.SETTLED, steps, steps.failed[-1])
    if overlapped := _settled_beside_open(steps):
        return _in_doubt(Basis.OVERLAP, steps, overlapped)
    first = steps.open[0]
    dropped = {*(step.function_id for step in steps.open), *steps.unused_reads(first.function_id)}
    cut = everything.without(with_deadlines(dropped, steps.all), steps.all)
    settled = len(steps.failed) > len(steps.open)
    return Restart(
        Basis.OPEN_FAILURE, cut, first, steps.open, steps.repeated(cut), last=last, keeps_settled=settled
    )


def with_deadlines(dropped: set[int], recorded: Sequence[Checkpoint]) -> set[int]:
    """A wait that ran again under its old deadline would time out at once."""
    waits = {s.function_id for s in recorded if s.name in WAITS_WITH_DEADLINE and s.function_id in dropped}
    return dropped | {s.function_id for s in recorded if s.name == SLEEP and s.function_id - 1 in waits}


def restart_at(basis: Basis, steps: Steps, step: Checkpoint, restart: Restart) -> Restart:
    """Drops that step and all after it. An earlier open failure goes too, or it would be met again."""
    is_sure = restart.basis is Basis.OPEN_FAILURE
    cut = restart.cut if is_sure else Cut(step.function_id)
    cut = Cut(min(cut.start, step.function_id), frozenset(n for n in cut.later if n < step.function_id))
    return replace(restart, basis=basis, cut=cut, at=step, repeats=steps.repeated(cut), went_on=NO_STEPS)


def one_after_another(failures: Sequence[Checkpoint]) -> list[Checkpoint]:
    """Open steps of different names that did not overlap, as when a compensation fails too."""
    chain = list(failures[:1])
    names = {step.name for step in chain}
    for step in failures[1:]:
        if step.name not in names and _began_after(step, chain[-1]):
            chain.append(step)
            names.add(step.name)
    return chain if len(chain) > 1 else []


def _began_after(step: Checkpoint, other: Checkpoint) -> bool:
    return step.started_at is None or other.completed_at is None or step.started_at >= other.completed_at


def _settled_beside_open(steps: Steps) -> Checkpoint | None:
    """What followed such a failure may have rolled back the branch that is still open."""
    timed = [step for step in steps.failed if step.completed_at is not None and steps.is_followed(step)]
    latest = max(timed, key=lambda step: step.completed_at or 0, default=None)
    return latest if latest and not all(_began_after(step, latest) for step in steps.open) else None


def _in_doubt(basis: Basis, steps: Steps, settled: Checkpoint) -> Restart:
    cut = Cut(steps.failed[-1].function_id)
    after = [
        step
        for step in steps.all
        if step.function_id > settled.function_id and steps.had_effect(step) and _began_after(step, settled)
    ]
    return Restart(
        basis, cut, settled, steps.open, steps.repeated(cut), Span.of(after), steps.all[-1].function_id
    )

"""The outcome of an action for each of its targets."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Self

from dbos_tui.model.hazards import Hazard, blocking
from dbos_tui.model.version_fit import Replay

# How a result's reason begins when an action that meant to take the target is known not to have.
NOT_APPLIED, NOT_REACHED, STOPPED = "not applied", "not reached", "stopped before it was reached"


class Outcome(StrEnum):
    PLANNED = "planned"
    DONE = "done"
    SKIPPED = "skipped"
    FAILED = "failed"


class Skip(str):
    """The reason why a target is skipped, as text. `rule` is the same text without the details, for
    comparing.
    """

    rule: str

    def __new__(cls, rule: str, particulars: object = None) -> Self:
        reason = super().__new__(cls, rule if particulars is None else f"{rule} ({particulars})")
        reason.rule = rule
        return reason


@dataclass(frozen=True, slots=True)
class Result:
    """The outcome of an action for one target."""

    target: str
    outcome: Outcome
    reason: str | None = None
    new_workflow_id: str | None = None
    replay: Replay | None = None  # only of a workflow that changes its version
    hazards: tuple[Hazard, ...] = ()  # all that it met, allowed or not

    def with_hazards(self, hazards: Iterable[Hazard]) -> "Result":
        """Return a copy with these hazards added. A planned result becomes skipped if one is not allowed."""
        met = tuple(dict.fromkeys((*self.hazards, *hazards)))
        if self.outcome is Outcome.PLANNED and (blockers := blocking(met)):
            return replace(self, outcome=Outcome.SKIPPED, reason=skip_for(blockers[0]), hazards=met)
        return replace(self, hazards=met)


def skip_for(hazard: Hazard) -> Skip:
    """Return the reason to show for a target that this hazard blocks."""
    return Skip(f"{hazard.kind}: {hazard.summary}", hazard.evidence or None)

"""What became of each target of an action."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Self

from dbos_tui.model.fit import Replay


class Outcome(StrEnum):
    PLANNED = "planned"
    DONE = "done"
    SKIPPED = "skipped"
    FAILED = "failed"


class Skip(str):
    """Why a target is left, as text. Code looks at `rule`, which is the same whatever the particulars."""

    rule: str

    def __new__(cls, rule: str, particulars: object = None) -> Self:
        reason = super().__new__(cls, rule if particulars is None else f"{rule} ({particulars})")
        reason.rule = rule
        return reason


@dataclass(frozen=True, slots=True)
class Result:
    target: str
    outcome: Outcome
    reason: str | None = None
    new_workflow_id: str | None = None
    replay: Replay | None = None  # only of a workflow that changes its version

"""What became of each target of an action."""

from dataclasses import dataclass
from enum import StrEnum


class Outcome(StrEnum):
    PLANNED = "planned"
    DONE = "done"
    SKIPPED = "skipped"
    FAILED = "failed"


@dataclass(frozen=True, slots=True)
class Result:
    target: str
    outcome: Outcome
    reason: str | None = None
    new_workflow_id: str | None = None

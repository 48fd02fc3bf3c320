"""A workflow's recorded steps in outline, and which of them a restart keeps."""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple

from dbos_tui.model.stored import Stored

SAMPLED_STEPS = 3
LARGEST_STEP = 2**31 - 1


class Checkpoint(NamedTuple):
    """A recorded step without its output. It is a tuple because a bulk retry reads very many."""

    function_id: int
    name: str
    failed: bool = False
    child_id: str | None = None
    started_at: int | None = None
    completed_at: int | None = None
    error: Stored | None = None  # only where it was asked for


class History(NamedTuple):
    """A workflow's steps in order: all from `whole_from` on, and earlier ones that failed or name a child."""

    steps: Sequence[Checkpoint] = ()
    total: int = 0
    whole_from: int = 0


class StepSummary(NamedTuple):
    """A summary of some steps: their count, and the first few."""

    total: int = 0
    first: tuple[Checkpoint, ...] = ()

    @classmethod
    def of(cls, steps: Sequence[Checkpoint]) -> "StepSummary":
        return cls(len(steps), tuple(steps[:SAMPLED_STEPS]))

    def __str__(self) -> str:
        more = f" and {self.total - len(self.first):,} more" if self.total > len(self.first) else ""
        return (
            ", ".join(f"{step.function_id} {step.name}" for step in self.first) + more or "no recorded step"
        )


class KeptSteps(NamedTuple):
    """The steps that a restart keeps: all before `start`, and those in `later`.

    Gaps are possible because replay looks up each step by its ID.
    """

    start: int
    later: frozenset[int] = frozenset()

    def keeps(self, function_id: int) -> bool:
        return function_id < self.start or function_id in self.later

    def without(self, dropped: Iterable[int], recorded: Iterable[Checkpoint]) -> "KeptSteps":
        """Return the kept steps minus `dropped`. `recorded` must hold every step from the first dropped
        one on.
        """
        gone = set(dropped)
        start = min([self.start, *gone])
        ids = (step.function_id for step in recorded)
        return KeptSteps(start, frozenset(n for n in ids if n > start and self.keeps(n) and n not in gone))

    def dropped_ranges(self) -> list[tuple[int, int]]:
        """Return the inclusive ranges of the step IDs that are not kept."""
        edges = [self.start - 1, *sorted(self.later), LARGEST_STEP + 1]
        return [(low + 1, high - 1) for low, high in pairwise(edges) if high - low > 1]

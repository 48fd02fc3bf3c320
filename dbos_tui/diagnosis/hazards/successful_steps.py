"""A summary of the steps in successful runs of one workflow name, which hazard rules compare with."""

import itertools
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from dbos_tui.diagnosis.restart.first_step import began_after
from dbos_tui.model.restart import Checkpoint
from dbos_tui.sdk.steps import only_waits


@dataclass(frozen=True)
class UsualSteps:
    """How steps behave in successful runs of one workflow name. It is empty if there is no such run."""

    tolerated: frozenset[str] = frozenset()  # steps that failed in runs that succeeded all the same
    on_normal_path: frozenset[str] = frozenset()  # steps that run when nothing unusual has failed
    waits_at: frozenset[int] = frozenset()  # the function IDs at which every run only waited
    longest_ms: int | None = None  # the longest that any step but a wait took
    # By a step's ID and name: the later steps that most runs began before it had ended.
    runs_beside: Mapping[tuple[int, str], tuple[tuple[int, str], ...]] = field(default_factory=dict)

    def unrecorded_beside(self, step: Checkpoint, last_recorded: int) -> list[tuple[int, str]]:
        """Return the ID and name of each step after `last_recorded` that usually overlaps `step` in time."""
        beside = self.runs_beside.get((step.function_id, step.name), ())
        return [(number, name) for number, name in beside if number > last_recorded]


def usual_steps(runs: Sequence[Sequence[Checkpoint]]) -> UsualSteps:
    """Summarise the steps of successful runs of one name."""
    every_step = [step for run in runs for step in run]
    work = [step for step in every_step if not only_waits(step.name)]
    without_failures = [run for run in runs if not any(step.failed for step in run)]
    overlaps = Counter(pair for run in runs for pair in _overlaps(run))
    beside: dict[tuple[int, str], tuple[tuple[int, str], ...]] = {}
    for (step, later), count in overlaps.items():
        if 2 * count > len(runs):
            beside[step] = (*beside.get(step, ()), later)
    times = [s.completed_at - s.started_at for s in work if s.completed_at and s.started_at]
    return UsualSteps(
        tolerated=frozenset(step.name for step in every_step if step.failed),
        on_normal_path=frozenset(step.name for run in without_failures or runs for step in run),
        waits_at=frozenset({s.function_id for s in every_step} - {s.function_id for s in work}),
        longest_ms=max(times, default=None),
        runs_beside=beside,
    )


def _overlaps(run: Sequence[Checkpoint]) -> list[tuple[tuple[int, str], tuple[int, str]]]:
    """Return each step paired with the next one, where both are the program's own and ran at once."""
    own = [step for step in run if not step.name.startswith("DBOS.") and not step.child_id]
    return [
        ((step.function_id, step.name), (later.function_id, later.name))
        for step, later in itertools.pairwise(own)
        if not began_after(later, step)
    ]

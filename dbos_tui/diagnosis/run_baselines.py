"""Baselines from finished runs, and the thresholds for calling a difference from them real."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from math import log, sqrt
from typing import NamedTuple

from dbos_tui.model.finished_runs import AppAndName, FinishedRun, RunBaseline, StartBaseline
from dbos_tui.model.restart import Checkpoint
from dbos_tui.model.times import SECOND
from dbos_tui.sdk.built_in_steps import StepRole, role_of

_CHOSEN_WAITS = ("DBOS.sleep", "DBOS.recv", "DBOS.getEvent")
# In standard errors: about one time in 160 by chance.
SIGNIFICANT = 2.5
# For a test that every check repeats: the logarithm of the most that chance may explain.
MAX_LOG_P = log(1e-4)
# The least that makes a regression.
MORE_FAILURES = 0.1
NOTICEABLE_MS = SECOND // 10
# With enough runs any difference is significant. A rate or a time must also differ by this factor.
LEAST_RATIO = 1.2


class Share(NamedTuple):
    """A number of failures out of a number of runs."""

    failed: int
    of: int

    @property
    def rate(self) -> float:
        return self.failed / self.of if self.of else 0

    def exceeds(self, other: "Share") -> bool:
        """Return whether this failure rate is significantly higher than the other."""
        both = (self.failed + other.failed) / (self.of + other.of)
        return self.rate - other.rate > SIGNIFICANT * sqrt(both * (1 - both) * (1 / self.of + 1 / other.of))

    def __str__(self) -> str:
        return f"{self.failed:,} of {self.of:,} runs ({self.rate:.0%})"


def share(outcomes: Sequence[bool]) -> Share:
    """Return how many of these outcomes are failures (True), out of how many."""
    return Share(sum(outcomes), len(outcomes))


def by_kind(runs: Iterable[FinishedRun]) -> dict[AppAndName, list[FinishedRun]]:
    """Group runs by application and name, without duplicates and newest first."""
    kinds = defaultdict(list)
    for run in sorted({run.id: run for run in runs}.values(), key=lambda run: (-run.ended, run.id)):
        kinds[run.kind].append(run)
    return dict(kinds)


def own_steps(run: FinishedRun) -> list[Checkpoint]:
    """Return the run's steps without the SDK's built-in ones."""
    return [step for step in run.steps or () if not step.name.startswith("DBOS.")]


def usual_in(runs: Sequence[FinishedRun], with_steps: Sequence[FinishedRun]) -> RunBaseline:
    """Return the baseline of one name's runs. `with_steps` holds a few of them, the longest included."""
    steps = [step for run in with_steps if not run.failed for step in run.steps or ()]
    reads_results = any(role_of(step.name, None) is StepRole.AWAITS for step in steps)
    return RunBaseline(
        len(runs),
        max(map(_longest_silence, with_steps)),
        frozenset(run.version for run in runs),
        successes=sum(not run.failed for run in runs),
        leaves_children=any(step.child_id for step in steps) and not reads_results,
    )


def usual_start_in(runs: Iterable[FinishedRun]) -> StartBaseline:
    """Return how soon these runs started. The slowest tenth may have sat through an earlier outage."""
    waits = sorted(run.waited for run in runs if run.waited is not None)
    return StartBaseline(len(waits), waits[len(waits) * 9 // 10] if waits else 0)


def _longest_silence(run: FinishedRun) -> int:
    """Return the longest time that a run went without recording a step, not counting its waits."""
    timed = sorted((step.completed_at, step.name) for step in run.steps or () if step.completed_at)
    longest, moved = 0, run.began
    for end, name in [*timed, (run.ended, "")]:
        if name not in _CHOSEN_WAITS:
            longest = max(longest, end - moved)
        moved = max(moved, min(end, run.ended))
    return longest

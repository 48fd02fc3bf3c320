"""Workflows with their forks and originals: the several runs of one piece of work."""

import itertools
from collections.abc import Mapping, Sequence

from dbos_tui.diagnosis.restart.first_step import StepHistory
from dbos_tui.model import status
from dbos_tui.model.workflow import Workflow


def succeeded_or_active(workflow: Workflow) -> bool:
    return workflow.status == status.SUCCESS or workflow.is_active


class ForkGraph:
    """Which workflow was forked from which, among the runs that were given to `add`."""

    def __init__(self) -> None:
        self.runs: dict[str, Workflow] = {}
        self.forks: dict[str, Sequence[Workflow]] = {}  # by original
        self._original: dict[str, Workflow] = {}
        self._current: dict[str, Workflow] = {}

    def add(self, runs: Mapping[str, Workflow], forks: Mapping[str, Sequence[Workflow]]) -> None:
        """Add whole trees of forks: `runs` by ID, and their `forks` by original."""
        self.runs |= {fork.id: fork for made in forks.values() for fork in made} | dict(runs)
        self.forks |= forks
        self._original |= {fork.id: self.runs[original] for original in forks for fork in forks[original]}

    def with_originals(self, workflow: Workflow) -> list[Workflow]:
        """Return the workflow, its original, and so on back to the first run."""
        line = {workflow.id: workflow}
        while (original := self._original.get(workflow.id)) and original.id not in line:
            line[original.id] = workflow = original
        return list(line.values())

    def with_forks(self, workflow: Workflow) -> list[Workflow]:
        """Return the workflow, its forks, and the forks of those."""
        runs, seen = [workflow], {workflow.id}
        for run in runs:
            new = [fork for fork in self.forks.get(run.id, ()) if fork.id not in seen]
            seen.update(fork.id for fork in new)
            runs += new
        return runs

    def current_run(self, workflow: Workflow) -> Workflow:
        """Return the workflow itself if it succeeded or is active, or else the best of it and its forks.

        The best is one that succeeded, else an active one, else the newest that was not forked again.
        """

        def rank(run: Workflow) -> tuple[bool, bool, bool, int]:
            return run.status == status.SUCCESS, run.is_active, run.id not in self.forks, run.created_at

        if workflow.id not in self._current:
            runs = [workflow] if succeeded_or_active(workflow) else self.with_forks(workflow)
            self._current[workflow.id] = max(runs, key=rank)
        return self._current[workflow.id]

    def other_runs(self, workflow: Workflow) -> list[Workflow]:
        """Return the runs of the same work whose steps the workflow does not have.

        Those are its forks, the forks on other branches, and an original that ran on after it was forked.
        """
        line = self.with_originals(workflow)
        superseded = {workflow.id} | {
            original.id for fork, original in itertools.pairwise(line) if _ended_before(original, fork)
        }
        return [run for run in self.with_forks(line[-1]) if run.id not in superseded]


def _ended_before(original: Workflow, fork: Workflow) -> bool:
    """Return whether the original had ended when it was forked."""
    ended_at = original.ended_at or 0
    if original.status == status.SUCCESS and ended_at % 1000 == 0:
        ended_at += 999  # on an old SQLite the SDK writes whole seconds, which could hide a later success
    return not original.is_active and ended_at <= fork.created_at


def got_further(run: Workflow, its_steps: StepHistory, other_steps: StepHistory) -> bool:
    """Return whether a failed or cancelled run may have had a side effect that `other_steps` lack."""
    if run.status != status.ERROR and run.recovery_attempts:  # it may have been in a step
        return True
    done = {step.function_id for step in other_steps.all if other_steps.had_effect(step)}
    first_known = other_steps.history.whole_from
    return bool(its_steps.unrecorded()) or any(
        its_steps.had_effect(step) and step.function_id >= first_known and step.function_id not in done
        for step in its_steps.all
    )

"""Workflows with their forks and originals: the several runs of one piece of work."""

from collections.abc import Iterable

from dbos_tui.db.connection import Connection
from dbos_tui.db.queries.fork_chains import forks_below, originals_above
from dbos_tui.model import status
from dbos_tui.model.workflow import Workflow


def is_sound(workflow: Workflow) -> bool:
    """Its work is done, or is being done."""
    return workflow.status == status.SUCCESS or workflow.is_active


class ForkGraph:
    """Answers for the workflows that were given to `read`."""

    def __init__(self, db: Connection) -> None:
        self._db = db
        self._seen: set[str] = set()
        self._original: dict[str, Workflow] = {}
        self._successor: dict[str, Workflow] = {}
        self.forks: dict[str, list[Workflow]] = {}

    def read(self, workflows: Iterable[Workflow]) -> None:
        new = {each.id: each for each in workflows if each.id not in self._seen}
        runs = originals_above(self._db, new.values()) | new
        starts = [run.id for run in runs.values() if run.id in new or run.forked_from not in runs]
        forks = forks_below(self._db, starts)
        runs = {fork.id: fork for made in forks.values() for fork in made} | runs
        self.forks |= forks
        self._original |= {fork.id: runs[original] for original in forks for fork in forks[original]}
        self._seen.update(runs)

    def line(self, workflow: Workflow) -> list[Workflow]:
        """It, its original, and so on back to the first run."""
        line = {workflow.id: workflow}
        while (original := self._original.get(workflow.id)) and original.id not in line:
            line[original.id] = workflow = original
        return list(line.values())

    def runs_from(self, workflow: Workflow) -> list[Workflow]:
        """It, its forks, and theirs."""
        runs, seen = [workflow], {workflow.id}
        for run in runs:
            new = [fork for fork in self.forks.get(run.id, ()) if fork.id not in seen]
            seen.update(fork.id for fork in new)
            runs += new
        return runs

    def successor(self, workflow: Workflow) -> Workflow:
        """The run that stands for it now: one that succeeded, else an active one, else the last."""

        def rank(run: Workflow) -> tuple[bool, bool, bool, int]:
            return run.status == status.SUCCESS, run.is_active, run.id not in self.forks, run.created_at

        if workflow.id not in self._successor:
            runs = [workflow] if is_sound(workflow) else self.runs_from(workflow)
            self._successor[workflow.id] = max(runs, key=rank)
        return self._successor[workflow.id]

    def rival(self, workflow: Workflow) -> Workflow | None:
        """A sound run of the same work, on another branch."""
        line = self.line(workflow)
        ancestors = {each.id for each in line}
        return next(
            (run for run in self.runs_from(line[-1]) if is_sound(run) and run.id not in ancestors), None
        )

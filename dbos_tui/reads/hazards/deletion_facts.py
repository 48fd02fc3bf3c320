"""Reads which other workflows rely on those that are to be deleted."""

from collections import defaultdict
from collections.abc import Container, Iterable, Sequence

from dbos_tui.db.connection import Connection
from dbos_tui.db.queries.workflows.relatives import children_of, parents_of
from dbos_tui.diagnosis.hazards.other_actions import DeletionFacts
from dbos_tui.diagnosis.restart.fork_graph import ForkGraph, got_further
from dbos_tui.model import status
from dbos_tui.model.workflow import Workflow
from dbos_tui.reads.diagnosis.outcomes import read_endings
from dbos_tui.reads.hazards.restart_points import read_fork_trees


class DeletionReader:
    """The parents, children and forks of some workflows. It reads them once, and then needs no database."""

    def __init__(self, db: Connection, workflows: Sequence[Workflow]) -> None:
        self.graph = graph = ForkGraph()
        self._workflows = {each.id: each for each in workflows}
        read_fork_trees(db, graph, workflows)
        self._parents = parents_of(db, workflows)
        self._children = children_of(db, list(self._workflows))
        unsuccessful = (c for born in self._children.values() for c in born if c.status != status.SUCCESS)
        read_fork_trees(db, graph, [*self._parents.values(), *unsuccessful])
        forked = [each for each in workflows if each.forked_from or each.id in graph.forks]
        compared = {
            run.id: run for each in forked for run in self._all_runs(each) if run.status != status.SUCCESS
        }
        self._steps = {
            e.workflow.id: e.steps for e in read_endings(db, list(compared.values()), errors=False)
        }
        self._judged_by: dict[str, set[str]] = defaultdict(set)  # by workflow, those whose facts looked at it

    def facts(self, workflow_id: str, going: Container[str]) -> DeletionFacts:
        """Return what relies on one workflow, if the workflows in `going` are deleted with it."""
        workflow = self._workflows[workflow_id]

        def staying(runs: Sequence[Workflow]) -> list[Workflow]:
            for run in runs:
                self._judged_by[run.id].add(workflow_id)
            return [run for run in runs if run.id not in going]

        children = [each for each in self._children.get(workflow_id, ()) if not self._has_succeeded(each)]
        return DeletionFacts(
            workflow,
            next(iter(staying(self._awaiting_runs(workflow))), None),
            tuple(staying(self._runs_it_stands_for(workflow))),
            tuple(staying(children)),
        )

    def relatives_of(self, ids: Iterable[str]) -> set[str]:
        """Return the IDs of the workflows whose `facts` depend on whether those in `ids` are deleted."""
        return {relative for each in ids for relative in self._judged_by.get(each, ())}

    def _has_succeeded(self, workflow: Workflow) -> bool:
        return self.graph.current_run(workflow).status == status.SUCCESS

    def _awaiting_runs(self, child: Workflow) -> list[Workflow]:
        """Return the child's parent and the parent's forks, those that may yet read the child's result."""
        parent = self._parents.get(child.id)
        runs = self.graph.with_forks(parent) if parent else []
        is_settled = any(run.status == status.SUCCESS for run in runs)
        return [run for run in runs if run.is_active or not is_settled]

    def _all_runs(self, workflow: Workflow) -> list[Workflow]:
        return self.graph.with_forks(self.graph.with_originals(workflow)[-1])

    def _runs_it_stands_for(self, workflow: Workflow) -> list[Workflow]:
        """Return the workflow's originals and forks that could be rerun unnoticed once it is deleted.

        Its row is what shows that such a rerun would repeat a side effect.
        """
        if workflow.id not in self.graph.forks and not workflow.forked_from:
            return []
        has_original = len(self.graph.with_originals(workflow)) > 1
        links_others = has_original + len(self.graph.forks.get(workflow.id, ())) > 1

        def relies_on_it(run: Workflow) -> bool:
            others = {each.id for each in self.graph.other_runs(run)}
            if links_others and others - {workflow.id}:
                return True
            has_succeeded = workflow.status == status.SUCCESS
            return workflow.id in others and (
                has_succeeded or got_further(workflow, self._steps[workflow.id], self._steps[run.id])
            )

        runs = (
            run for run in self._all_runs(workflow) if run.id != workflow.id and run.status != status.SUCCESS
        )
        return list(filter(relies_on_it, runs))

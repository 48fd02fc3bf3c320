"""Reads where workflows would start again, and the forks and parents around them."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from dbos_tui.db.connection import Connection
from dbos_tui.db.queries.steps.histories import read_outputs
from dbos_tui.db.queries.workflows.by_id import workflows_by_id
from dbos_tui.db.queries.workflows.fork_chains import forks_below, originals_above
from dbos_tui.db.queries.workflows.lookahead import Lookahead, Toward
from dbos_tui.diagnosis.restart.first_step import Restart, RestartReason, StepHistory, restart_at, restart_of
from dbos_tui.diagnosis.restart.fork_graph import ForkGraph
from dbos_tui.diagnosis.restart.restart_point import RestartPoint, restart_point, with_step_outputs
from dbos_tui.model import status
from dbos_tui.model.workflow import Workflow
from dbos_tui.reads.diagnosis.outcomes import Ending, read_endings


def read_fork_trees(db: Connection, graph: ForkGraph, workflows: Iterable[Workflow]) -> None:
    """Add these workflows to the graph, with their originals and all the forks of those."""
    new = {each.id: each for each in workflows if each.id not in graph.runs}
    runs = originals_above(db, new.values()) | new
    starts = [run.id for run in runs.values() if run.id in new or run.forked_from not in runs]
    graph.add(runs, forks_below(db, starts))


class RestartPointReader:
    """Reads and caches where each workflow would start again.

    `same_id` is true for a rewind or a resume. `harmless` names steps, such as an alert, that do not
    count as handling a failure.
    """

    def __init__(self, db: Connection, harmless: frozenset[str], *, same_id: bool) -> None:
        self._db, self.harmless, self._same_id = db, harmless, same_id
        self._endings: dict[str, Ending] = {}
        self._children: dict[str, Workflow] = {}
        self._points: dict[str, RestartPoint] = {}

    def at_failure(self, workflows: Sequence[Workflow]) -> dict[str, RestartPoint]:
        """Return each workflow's default restart point, at its own failed step, by ID."""
        new = self.endings([each for each in workflows if each.id not in self._points])
        self._points |= self._with_outputs([self._point(each, each.restart) for each in new])
        return {each.id: self._points[each.id] for each in workflows}

    def lookahead(self, graph: ForkGraph) -> Lookahead:
        """Return a prefetcher that reads the forks and restart points of failed descendants in advance."""

        def read(ids: Sequence[str]) -> None:
            # Rows before steps, since a recheck compares the row to see that the steps still hold.
            self._children |= workflows_by_id(self._db, [each for each in ids if each not in self._children])
            found = [self._children[each] for each in ids if each in self._children]
            read_fork_trees(self._db, graph, found)
            runs = (graph.current_run(each) for each in found)
            self.at_failure([run for run in runs if run.status == status.ERROR])

        return Lookahead(self._db, Toward.UNSUCCESSFUL_CHILDREN, read)

    def at_chosen_steps(
        self, workflows: Sequence[Workflow], choose: Callable[[Ending], Restart], *, with_children: bool
    ) -> dict[str, RestartPoint]:
        """Return, by ID, the restart points at the steps that `choose` picks.

        `with_children` says that failed children start again too.
        """
        usual = self.at_failure(workflows)
        endings = self.endings(workflows)
        picked = [(each, choose(each)) for each in endings]
        points = [
            self._point(each, restart)
            for each, restart in picked
            if restart is not each.restart or not with_children
        ]
        moved = self._with_outputs(points) if with_children else {each.workflow.id: each for each in points}
        return usual | {each: replace(moved[each], compensation=usual[each].compensation) for each in moved}

    def endings(self, workflows: Sequence[Workflow]) -> list[Ending]:
        """Return how each workflow ended, not counting the harmless steps as effects."""
        unread = list({each.id: each for each in workflows if each.id not in self._endings}.values())
        new = [self._with_harmless(each) for each in read_endings(self._db, unread, errors=False)]
        self._endings |= {each.workflow.id: each for each in new}
        named = {step.child_id for each in new for step in each.steps.all if step.child_id}
        self._children |= workflows_by_id(self._db, list(named - self._children.keys()))
        return [self._endings[each.id] for each in workflows]

    def read_steps_from(self, ending: Ending, first: int) -> None:
        """Load into `ending` any steps from ID `first` on that it still lacks."""
        ending.read_from(self._db, first)
        if ending.steps.harmless != self.harmless:
            ending.steps = StepHistory(ending.steps.history, ending.steps.language, self.harmless)

    def _with_harmless(self, ending: Ending) -> Ending:
        if self.harmless:
            failed, before = ending.steps.failed, ending.restart
            self.read_steps_from(ending, failed[0].function_id if failed else ending.steps.history.whole_from)
            ending.restart = restart_of(ending.steps)
            if before.at and before.basis in (RestartReason.MISMATCH, RestartReason.RETURNED_ERROR):
                ending.restart = restart_at(before.basis, ending.steps, before.at, ending.restart)
        return ending

    def _point(self, ending: Ending, restart: Restart) -> RestartPoint:
        return restart_point(ending.workflow, ending.steps, restart, self._children, same_id=self._same_id)

    def _with_outputs(self, points: Sequence[RestartPoint]) -> dict[str, RestartPoint]:
        """Return the points by ID, corrected by the step outputs of those that await a failed child."""
        found, wanted = {point.workflow.id: point for point in points}, {}
        for each, point in found.items():
            if point.children.awaited:
                first, ending = min(point.children.awaited), self._endings[each]
                self.read_steps_from(ending, first)
                found[each] = replace(point, steps=ending.steps)
                ids = (step.function_id for step in ending.steps.all)
                wanted[each] = [n for n in ids if n >= first and point.restart.cut.keeps(n)]
        outputs = read_outputs(self._db, wanted)
        return found | {
            each: with_step_outputs(found[each], outputs[each], same_id=self._same_id) for each in wanted
        }

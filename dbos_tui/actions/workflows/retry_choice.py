"""Chooses the workflows that a retry takes, where each starts again, and the failed children that go with
them.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from dbos_tui.actions.declaration import Request
from dbos_tui.actions.workflows.families import NeededChild, Needs, choose_families
from dbos_tui.actions.workflows.placement import Placement, queue_of
from dbos_tui.actions.workflows.rerun_check import RerunCheck
from dbos_tui.actions.workflows.selection import WorkflowSelection
from dbos_tui.actions.workflows.start_step import recorded_step, restart_without_choice
from dbos_tui.db.connection import Connection
from dbos_tui.db.queries.workflows.relatives import is_fork
from dbos_tui.diagnosis.restart.first_step import Restart, RestartReason, restart_at
from dbos_tui.diagnosis.restart.fork_graph import ForkGraph, succeeded_or_active
from dbos_tui.diagnosis.restart.restart_point import RestartPoint
from dbos_tui.frameworks.declaration import Operation
from dbos_tui.model import status
from dbos_tui.model.cancel_marks import ended_despite_cancel
from dbos_tui.model.hazards import Hazard
from dbos_tui.model.restart import StepSummary
from dbos_tui.model.results import Skip
from dbos_tui.model.workflow import Workflow
from dbos_tui.reads.diagnosis.outcomes import Ending
from dbos_tui.reads.hazards.restart_points import read_fork_trees

NO_SUCH_STEP = "it has no such step"
_FAILED_FORK = "it is a fork that failed; --again takes it"


class RetryOptions(NamedTuple):
    """The values of `--step`, `--again` and `--rewind`."""

    step: str | None  # as it was typed
    again: bool
    rewinding: bool


class AwaitedChild(NamedTuple):
    """A failed child whose result a retried parent will read, and the step that started it.

    `run` is the child itself, or the fork that has replaced it.
    """

    step: int
    child_id: str
    run: Workflow


@dataclass(frozen=True)
class RetryChoice:
    """The outcome of `choose_retries`. The mappings are by workflow ID."""

    selection: WorkflowSelection
    check: RerunCheck
    placement: Placement
    points: Mapping[str, RestartPoint]
    awaits: Mapping[str, Sequence[AwaitedChild]]
    needs: Needs
    replaced_by_fork: frozenset[str]  # skipped, since a failed fork of theirs is taken
    lacks_step: bool  # no workflow has the step that was asked for


def choose_retries(db: Connection, request: Request, options: RetryOptions) -> RetryChoice:
    """Choose what to retry: the eligible targets, then their failed children, then those free of hazards."""
    selection, placement = WorkflowSelection(db, request), Placement(db)
    check = RerunCheck(db, request, Operation.REWIND if options.rewinding else Operation.FORK)
    replaced = _keep_eligible(db, request, selection, check.graph, again=options.again)
    asked = selection.taken
    finder = _PointFinder(db, request, check, placement, options)
    awaits = finder.read_with_children(asked)
    lacking = [reason for reason in finder.obstacles.values() if getattr(reason, "rule", "") == NO_SUCH_STEP]
    chosen = {each.id for each in asked if options.step}
    check.read(
        [
            check.rerun(point, finder.version_of(point.workflow), step_chosen=each in chosen)
            for each, point in finder.points.items()
            if each not in finder.obstacles
        ]
    )
    needs = {parent: _needed_by(finder.points[parent], children) for parent, children in awaits.items()}
    stranded = {each: finder.queue_hazards(point.workflow) for each, point in finder.points.items()}
    choose_families(selection, check, needs, finder.obstacles, request.allowance, stranded)
    if not options.rewinding:  # a rewind finds the same child there
        _skip_children_started_afresh(selection, finder.points)
    lacks_step = bool(asked) and len(lacking) == len(asked)
    return RetryChoice(selection, check, placement, finder.points, awaits, needs, replaced, lacks_step)


def _keep_eligible(
    db: Connection, request: Request, selection: WorkflowSelection, graph: ForkGraph, *, again: bool
) -> frozenset[str]:
    """Skip the selected workflows that did not fail, or that were already retried.

    With `again`, select an original's failed fork in its place, and return the IDs of those originals.
    """
    selection.skip_if(_why_not_failed)
    read_fork_trees(db, graph, selection.taken)
    current = {each.id: graph.current_run(each) for each in selection.taken}
    failed_forks = {
        original: run
        for original, run in current.items()
        if run.id != original and run.status == status.ERROR
    }
    if again:
        selection.add(run for run in failed_forks.values() if not _why_not_failed(run))
    named = set(request.targets if request.named else ())

    def why_not(workflow: Workflow) -> str | None:
        run = graph.current_run(workflow)
        if run.id == workflow.id:
            return _FAILED_FORK if is_fork(workflow) and not (again or workflow.id in named) else None
        if succeeded_or_active(run):  # the hazard `duplicate`
            return None
        if run.status != status.ERROR:
            return Skip(f"it was already retried, and that is {run.status}; resume continues it", run.id)
        if again:
            return Skip("it was already retried, so its failed fork stands in for it", run.id)
        return Skip("it was already retried, and that failed; --again takes its fork", run.id)

    selection.skip_if(why_not)
    return frozenset(failed_forks if again else ())


def _why_not_failed(workflow: Workflow) -> str | None:
    """Return why this workflow is not a failure that retry takes, or None if it is one."""
    if workflow.status in status.FOR_RESUME:
        return f"it is {workflow.status}, so use workflow resume"
    if workflow.status != status.ERROR:
        return f"it is {workflow.status}, and retry takes only ERROR"
    if workflow.outcome:
        return f"it did not fail: it is {workflow.outcome}, which {workflow.framework} stores as ERROR"
    return (
        "it was cancelled before it failed; resume continues it" if ended_despite_cancel(workflow) else None
    )


class _PointFinder:
    """Finds the restart points of the requested workflows, and of the failed children below them."""

    def __init__(
        self, db: Connection, request: Request, check: RerunCheck, placement: Placement, options: RetryOptions
    ) -> None:
        self._db, self._scope, self._check = db, request.scope, check
        self._placement, self._options = placement, options
        self.points: dict[str, RestartPoint] = {}
        self.obstacles: dict[str, str] = {}  # reasons to skip that no option lifts
        self._placed: dict[str, tuple[str | None, str | None]] = {}  # a cache, as finding one can take a read

    def version_of(self, workflow: Workflow) -> str | None:
        """Return the version that this workflow's retry will run on."""
        return self._owner_and_version(workflow)[1]

    def _owner_and_version(self, workflow: Workflow) -> tuple[str | None, str | None]:
        if workflow.id not in self._placed:
            self._placed[workflow.id] = self._placement.fork_owner_and_version(workflow, self._scope)
        return self._placed[workflow.id]

    def queue_hazards(self, workflow: Workflow) -> list[Hazard]:
        """Return a hazard if the workflow's retry would never start on its queue."""
        owner = workflow.app if self._options.rewinding else self._owner_and_version(workflow)[0]
        return self._placement.queue_hazards(
            owner, queue_of(workflow), workflow.partition_key, way_action="workflow fork"
        )

    def read_with_children(self, asked: Sequence[Workflow]) -> dict[str, list[AwaitedChild]]:
        """Fill in `points` and `obstacles`, a level at a time. Return the awaited children, by parent."""
        graph, awaits = self._check.graph, {}
        level = self._read(asked, self._at_chosen_step if self._options.step else self._at_failure)
        lookahead = self._check.points.lookahead(graph)
        lookahead.reach([each.id for each in asked])
        while level:
            lookahead.reach([c.id for point in level for c in point.children.awaited.values()])
            read_fork_trees(self._db, graph, (c for point in level for c in point.children.awaited.values()))
            met: dict[str, Workflow] = {}
            for point in level:
                children = [
                    AwaitedChild(step, child.id, graph.current_run(child))
                    for step, child in point.children.awaited.items()
                ]
                awaits[point.workflow.id] = children
                met |= {child.run.id: child.run for child in children if self._needs_restart_point(child)}
            level = self._read(list(met.values()), self._at_failure)
        return awaits

    def _needs_restart_point(self, child: AwaitedChild) -> bool:
        """Return whether the failed child can be retried and has no restart step chosen yet.

        If it cannot be retried, record why in `obstacles`.
        """
        run = child.run
        if succeeded_or_active(run) or run.id in self.points or run.id in self.obstacles:
            return False
        # A child that a named parent holds is as good as named. A later fork of it is not.
        is_unasked_fork = run.id != child.child_id and not self._options.again
        if reason := _why_not_failed(run) or (_FAILED_FORK if is_unasked_fork else None):
            self.obstacles[run.id] = reason
        return not reason

    def _read(self, workflows: Sequence[Workflow], choose: Callable[[Ending], Restart]) -> list[RestartPoint]:
        """Find and store these workflows' restart points, and return those that have no obstacle."""
        found = self._check.points.at_chosen_steps(workflows, choose, with_children=True)
        self.points |= found
        for each, point in found.items():
            if each not in self.obstacles and (reason := _why_it_would_fail_again(point)):
                self.obstacles[each] = reason
        return [point for each, point in found.items() if each not in self.obstacles]

    def _at_failure(self, ending: Ending) -> Restart:
        return restart_without_choice(ending, self.version_of(ending.workflow))

    def _at_chosen_step(self, ending: Ending) -> Restart:
        typed = self._options.step or ""
        if step := recorded_step(self._db, self._check.points, ending, typed):
            return restart_at(RestartReason.CHOSEN, ending.steps, step, ending.restart)
        self.obstacles[ending.workflow.id] = Skip(NO_SUCH_STEP, typed)
        return ending.restart


def _why_it_would_fail_again(point: RestartPoint) -> str | None:
    """Return why a retry from this point would read the same failed or missing workflow again, or None."""
    links, steps = point.children, point.steps
    if starts := [
        step for step in point.mentions.fixed if steps.starts_child(step) or steps.may_have_effect(step)
    ]:
        rule = "a kept step may name a failed child, in a format that cannot be rewritten"
        return Skip(rule, f"step {StepSummary.of(starts)}")
    for child_id, child in links.read_again.items():
        if child_id in links.started_at and not point.restart.cut.keeps(links.started_at[child_id]):
            continue
        if child is None:
            return Skip("the workflow whose result it reads is gone", child_id)
        if child_id not in links.started_at and not succeeded_or_active(child):
            return Skip(
                "it reads a failed workflow that is not its child: rewind or resume that first", child_id
            )
    return None


def _needed_by(point: RestartPoint, children: Sequence[AwaitedChild]) -> list[NeededChild]:
    """Return the failed or cancelled children that must run again with this parent.

    A cancelled child is optional if the parent failed at its own step, since it may have cancelled it.
    """
    failed_on_a_child = bool(point.children.read_again)
    return [
        NeededChild(child.run, failed_on_a_child or child.run.status == status.ERROR)
        for child in children
        if not succeeded_or_active(child.run)
    ]


def _skip_children_started_afresh(selection: WorkflowSelection, points: Mapping[str, RestartPoint]) -> None:
    """Skip each selected child that its parent's fork will start anew, which would do its work twice."""
    reasons = {
        child: Skip("the retry of its parent starts it again", parent.id)
        for parent in selection.taken
        for child, step in points[parent.id].children.started_at.items()
        if not points[parent.id].restart.cut.keeps(step)
    }
    selection.skip_if(lambda each: reasons.get(each.id))

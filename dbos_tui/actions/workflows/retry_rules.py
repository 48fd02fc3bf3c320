"""Which workflows a retry takes. Every rule is here so that no side effect happens twice."""

from collections import defaultdict
from collections.abc import Container, Iterator, Sequence
from typing import NamedTuple

from dbos_tui.actions.declaration import Request
from dbos_tui.actions.workflows.fork_graph import ForkGraph, is_sound
from dbos_tui.actions.workflows.guard import spread
from dbos_tui.actions.workflows.restart_points import RestartPoints
from dbos_tui.actions.workflows.selection import Selection, ids_of
from dbos_tui.db.connection import Connection
from dbos_tui.db.queries.lineage import is_fork, parents_of
from dbos_tui.model import status
from dbos_tui.model.results import Skip
from dbos_tui.model.workflow import Workflow

ALREADY_RETRIED = "it was already retried"
_FAILED_FORK = "it is a fork that failed; --again takes it"


class Awaited(NamedTuple):
    """A failed child that a retry will read, the step that started it, and the run that stands for it."""

    step: int
    child_id: str
    run: Workflow


class RetryChoice:
    def __init__(
        self, db: Connection, request: Request, step: str | None, *, again: bool, rewinding: bool
    ) -> None:
        self._db, self._request, self._again, self._rewinding = db, request, again, rewinding
        self._named = set(request.targets if request.named else ())
        self.selection, self.kin = Selection(db, request), ForkGraph(db)
        self.parent: dict[str, Workflow] = {}  # the run that stands for each one's parent
        self.awaits: dict[str, list[Awaited]] = defaultdict(list)
        self.passed_on: set[str] = set()  # left, since a failed fork of theirs is taken

        self.selection.leave(_why_not_error)
        self.kin.read(self.selection.taken)
        if again:
            self._follow_forks()
        self.selection.leave(self._why_retried)
        chosen = {each.id: step for each in self.selection.taken} if step else {}
        self.points = RestartPoints(db, chosen, forced=request.forced, rewinding=rewinding)
        self.points.read(self.selection.taken)
        self.selection.leave(self._why_unsafe)
        if not request.forced:
            self._read_parents()
            self.selection.leave(self._why_handled)
            self._leave_rivals()
        self._take_children()

    def _follow_forks(self) -> None:
        for workflow in self.selection.taken:
            last = self.kin.successor(workflow)
            if last.id != workflow.id and last.status == status.ERROR:
                self.selection.add([last])
                self.passed_on.add(workflow.id)

    def _why_retried(self, workflow: Workflow) -> str | None:
        if forks := self.kin.forks.get(workflow.id):
            last = self.kin.successor(workflow)
            if last.status == status.ERROR and not self._again:
                return Skip(f"{ALREADY_RETRIED}, and that failed; --again takes its fork", last.id)
            if last.status in status.FOR_RESUME:
                return Skip(f"{ALREADY_RETRIED}, and that is {last.status}; resume continues it", last.id)
            return Skip(ALREADY_RETRIED, ids_of(forks))
        wanted = self._again or workflow.id in self._named
        return _FAILED_FORK if is_fork(workflow) and not wanted else None

    def _why_unsafe(self, workflow: Workflow) -> str | None:
        point = self.points[workflow.id]
        return point.obstacle or (None if self._request.forced else point.doubt)

    def _leave_rivals(self) -> None:
        """Someone may have forked one original twice."""
        forks = sorted((each for each in self.selection.taken if each.forked_from), key=lambda f: f.position)
        newest = {self.kin.line(fork)[-1].id: fork for fork in forks}
        rivals = {fork.id: self.kin.rival(fork) or newest[self.kin.line(fork)[-1].id] for fork in forks}
        self.selection.leave(
            lambda each: (
                Skip("another fork does the same work; --force goes ahead", rivals[each.id].id)
                if rivals.get(each.id, each).id != each.id
                else None
            )
        )

    def _read_parents(self) -> None:
        level, seen = self.selection.taken, set[str]()
        while level:
            seen.update(each.id for each in level)
            # A fork that was made on its own has no parent but its original's.
            lines = {each.id: self.kin.line(each) for each in level}
            parents = parents_of(self._db, [run for line in lines.values() for run in line])
            self.kin.read(parents.values())
            for child_id, line in lines.items():
                if parent := next((parents[run.id] for run in line if run.id in parents), None):
                    self.parent[child_id] = self.kin.successor(parent)
            above = {self.parent[each].id: self.parent[each] for each in lines if each in self.parent}
            level = [each for each in above.values() if not is_sound(each) and each.id not in seen]
            self.points.read(level)

    def above(self, workflow: Workflow) -> Iterator[tuple[Workflow, Workflow]]:
        """Each link up to the top, as a child and its parent."""
        seen = set()
        while workflow.id in self.parent and workflow.id not in seen:
            seen.add(workflow.id)
            yield workflow, self.parent[workflow.id]
            workflow = self.parent[workflow.id]

    def _why_handled(self, workflow: Workflow) -> str | None:
        for child, parent in self.above(workflow):
            who = "its parent" if child is workflow else "a workflow above it"
            if how := self._how_handled(child, parent):
                return Skip(f"{who} {how}, so it was handled there; --force goes ahead", parent.id)
            if self.points[parent.id].may_have_handled:
                doubt = "may have seen the failure in a status that cannot be read, and went on"
                return Skip(f"{who} {doubt}; --force goes ahead", parent.id)
        return None

    def _how_handled(self, child: Workflow, parent: Workflow) -> str | None:
        if is_sound(parent):
            return "is still active" if parent.is_active else "succeeded"
        point, runs = self.points[parent.id], {run.id for run in self.kin.line(child)}
        if is_fork(parent) and runs.isdisjoint(point.started_at):
            return "was forked without it"
        if point.went_on or point.restart.went_on.total or runs & point.handled:
            return "went on after the failure"
        return "caught its error" if runs & point.caught and child.id not in self._named else None

    def _take_children(self) -> None:
        roots = self.selection.taken
        reached, stuck = self._reach_children(roots)
        self._spread(stuck)
        taken = self.family([root for root in roots if root.id not in stuck], stuck)
        self.selection.add([*taken, *(reached[each] for each in stuck if each in reached)])
        # Where the start of a child is dropped, a fork makes another, while a rewind finds the same.
        stuck |= {
            child: Skip("the retry of its parent starts it again", each.id)
            for each in taken
            for child, step in self.points[each.id].started_at.items()
            if not (self.points[each.id].restart.cut.keeps(step) or self._rewinding)
        }
        self.selection.leave(lambda each: stuck.get(each.id))

    def _reach_children(self, roots: Sequence[Workflow]) -> tuple[dict[str, Workflow], dict[str, str]]:
        """Fills in `awaits`. Gives every failed run that it met, and why some cannot be retried."""
        level, reached, stuck = list(roots), {root.id: root for root in roots}, {}
        while level:
            self.kin.read(child for each in level for child in self.points[each.id].awaited.values())
            met = {}
            for parent in level:
                if reason := self._why_unreadable(parent.id):
                    stuck[parent.id] = reason
                    continue
                for step, child in self.points[parent.id].awaited.items():
                    run = self.kin.successor(child)
                    self.awaits[parent.id].append(Awaited(step, child.id, run))
                    if not is_sound(run) and run.id not in reached:
                        reached[run.id] = met[run.id] = run
                        # A child that a named parent holds is as good as named. A later fork is not.
                        unasked = run.id != child.id and not self._again
                        if reason := _why_not_error(run) or (_FAILED_FORK if unasked else None):
                            stuck[run.id] = reason
            level = [run for run in met.values() if run.id not in stuck]
            self.points.read(level)
            stuck |= {run.id: reason for run in level if (reason := self._why_unsafe(run))}
            level = [run for run in level if run.id not in stuck]
        return reached, stuck

    def _why_unreadable(self, parent: str) -> str | None:
        point = self.points[parent]
        for read, child in point.read_again.items():
            if read in point.started_at and not point.restart.cut.keeps(point.started_at[read]):
                continue
            if child is None:
                return Skip("the workflow whose result it reads is gone", read)
            if read not in point.started_at and not is_sound(child):
                return Skip(
                    "it reads a failed workflow that is not its child: rewind or resume that first", read
                )
        return None

    def _spread(self, stuck: dict[str, str]) -> None:
        """A parent would only meet the same failure again. It may have cancelled a child on purpose."""
        waiting = defaultdict(list)
        for parent, children in self.awaits.items():
            read = self.points[parent].read_again
            for child in children:
                may_read = (read or child.run.status == status.ERROR) and not self._request.forced
                if child.child_id in read or may_read:
                    waiting[child.run.id].append(parent)
        spread(stuck, waiting, "it awaits a failed child that is not retried")

    def family(self, roots: Sequence[Workflow], without: Container[str] = ()) -> list[Workflow]:
        """Those, and the failed children that they need, parents first."""
        members, seen = list(roots), {root.id for root in roots}
        for member in members:
            for _, _, run in self.awaits.get(member.id, ()):
                if not (is_sound(run) or run.id in seen or run.id in without):
                    seen.add(run.id)
                    members.append(run)
        return members


def _why_not_error(workflow: Workflow) -> str | None:
    if workflow.status in status.FOR_RESUME:
        return f"it is {workflow.status}, which is for resume"
    return None if workflow.status == status.ERROR else f"it is {workflow.status}, and retry takes only ERROR"

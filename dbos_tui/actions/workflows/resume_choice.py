"""Chooses the workflows that a resume takes, their versions, and the cancelled children that go with them."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from dbos_tui.actions.declaration import ActionParam, Request
from dbos_tui.actions.draft import option_text
from dbos_tui.actions.workflows.awaited_children import awaited_children_by_level
from dbos_tui.actions.workflows.code_fit import with_fit_to_code
from dbos_tui.actions.workflows.families import NeededChild, choose_families
from dbos_tui.actions.workflows.placement import APP_VERSION, Placement, queue_of
from dbos_tui.actions.workflows.rerun_check import RerunCheck
from dbos_tui.actions.workflows.rerun_notes import why_it_may_not_fit
from dbos_tui.actions.workflows.selection import WorkflowSelection
from dbos_tui.db.connection import Connection
from dbos_tui.db.queries.hazards.recorded_steps import stopped_by_cancel
from dbos_tui.diagnosis.restart.first_step import restart_of_unfinished
from dbos_tui.frameworks.declaration import Operation
from dbos_tui.model import status
from dbos_tui.model.hazards import Hazard
from dbos_tui.model.results import Skip
from dbos_tui.model.version_fit import Replay
from dbos_tui.model.workflow import Workflow

ONLY_MATCHING = ActionParam(
    "only-matching", "Only matching", "skip those whose steps are not seen to match the new version's", bool
)
QUEUE = ActionParam("queue", "Queue", "the queue to move it to (default: its own)", metavar="Q")
WITHOUT_CHILDREN = ActionParam(
    "without-children", "Without children", "leave the cancelled children that it awaits", bool
)

_NOT_MATCHING = {
    Replay.DIVERGES: "its steps probably diverge from the new version's",
    Replay.FAILS: "it fails on the new code",
    Replay.UNKNOWN: "its steps are not known to match the new version's",
}


class ResumeChoice:
    """The workflows that a resume takes. `choose_resumes` makes one."""

    def __init__(self, db: Connection, request: Request) -> None:
        self._db, self._request = db, request
        self._asked_for = frozenset(request.targets)
        self.asked_version = option_text(request, APP_VERSION.name)
        self.asked_queue = option_text(request, QUEUE.name)
        self.selection, self.placement = WorkflowSelection(db, request), Placement(db)
        self.check = RerunCheck(db, request, Operation.RESUME)
        self.versions: dict[str, str | None] = {}
        self.needs: dict[str, list[NeededChild]] = defaultdict(list)
        self.objection: str | None = None
        self.not_matching: dict[str, str] = {}  # reasons, for those that --only-matching skips

    def taker(self, workflow: Workflow) -> str | None:
        """Return the application that will run this workflow, or None if that is open."""
        return self.placement.taker(workflow, self._request.scope)

    def placed(self, workflow: Workflow) -> Workflow:
        """Return a copy of the workflow on the `--queue` queue. A child added only for its parent is
        unchanged.
        """
        moves = self.asked_queue and workflow.id in self._asked_for
        return workflow._replace(queue=self.asked_queue) if moves else workflow

    def choose(self) -> None:
        """Choose versions, add the needed children, and skip the workflows that cannot or must not be
        resumed.
        """
        selection = self.selection
        unknown_versions = self._choose_versions()
        paused = {each.id for each in stopped_by_cancel(self._db, selection.taken)}
        selection.skip_if(lambda each: None if each.id in paused else self._why_not(each))
        children, obstacles = self._find_children()
        self._read_facts([*selection.taken, *(each for each in children if each.id not in obstacles)])
        if self._request.options.get(ONLY_MATCHING.name):
            self.not_matching = {
                each: Skip(_NOT_MATCHING[facts.fit.replay], why_it_may_not_fit(facts.fit, facts))
                for each, facts in self.check.facts.items()
                if facts.fit and facts.fit.replay is not Replay.MATCHES
            }
        obstacles |= self.not_matching
        further = {
            each: self._queue_hazards(facts.rerun.workflow) for each, facts in self.check.facts.items()
        }
        for each, hazard in unknown_versions.items():
            further[each] = [hazard, *further.get(each, ())]
        choose_families(selection, self.check, self.needs, obstacles, self._request.allowance, further)

    def _queue_hazards(self, placed: Workflow) -> list[Hazard]:
        """Return a hazard if the workflow would never start on the queue that it goes to."""
        return self.placement.queue_hazards(self.taker(placed), queue_of(placed), placed.partition_key)

    def _choose_versions(self) -> dict[str, Hazard]:
        """Fill in `versions`, and skip workflows that can have none. Return the hazards of unknown
        versions.
        """
        refusals: dict[str, str] = {}
        unknown: dict[str, Hazard] = {}
        for each in self.selection.taken:
            self.versions[each.id] = each.version
            if self.asked_version:
                found = self.placement.resolve_in_place(self.asked_version, each, self._request.scope)
                self.versions[each.id] = found.version
                refusals |= {each.id: found.refusal} if found.refusal else {}
                unknown |= {each.id: found.hazard} if found.hazard else {}
        self.selection.skip_if(lambda each: refusals.get(each.id))
        self.objection = None if self.selection.taken else next(iter(refusals.values()), None)
        return unknown

    def _why_not(self, workflow: Workflow) -> str | None:
        """Return why resuming does not apply to this workflow's status, or None if it does."""
        version = self.versions[workflow.id]
        if workflow.status == status.SUCCESS:
            return "it has already succeeded"
        if workflow.status == status.ERROR:
            return "it ended in ERROR, so use workflow retry"
        changes_queue = self.asked_queue not in (None, workflow.queue)
        if changes_queue or (workflow.status == status.ENQUEUED and not workflow.queue):
            return None
        if self.asked_version:
            # This is what makes a second rescue harmless: by then the new version may be running it.
            on_version = workflow.is_active and workflow.version == version
            return Skip("it is already on that version", version) if on_version else None
        if workflow.status == status.DELAYED:
            return "it is DELAYED, and starts by itself; workflow delay changes when"
        return "it is already ENQUEUED" if workflow.status == status.ENQUEUED else None

    def _find_children(self) -> tuple[list[Workflow], dict[str, str]]:
        """Fill in `needs`. Return the stopped children that were not asked for, and reasons to skip some.

        A workflow that reads the result of a cancelled child fails, and so does each one above it.
        """
        level, added, obstacles = self.selection.taken, [], {}
        resumed_above = {each.id: each for each in level}  # the nearest that is resumed, at or above each
        awaited_children = awaited_children_by_level(self._db)
        while level:
            awaited = awaited_children([each.id for each in level])
            paused = {
                each.id for each in stopped_by_cancel(self._db, (c for cs in awaited.values() for c in cs))
            }
            level = []
            for parent, child in ((resumed_above[p], c) for p, children in awaited.items() for c in children):
                is_stopped = child.status in status.FOR_RESUME or child.id in paused
                if is_stopped:
                    self.needs[parent.id].append(NeededChild(child, self._why_child_stays(child) is None))
                if child.id in resumed_above or not (is_stopped or child.is_active):
                    continue
                resumed_above[child.id] = child if is_stopped else parent
                if is_stopped:
                    added.append(child)
                    moves = self.asked_version and child.app == parent.app
                    self.versions[child.id] = self.versions[parent.id] if moves else child.version
                if is_stopped and (reason := self._why_child_stays(child)):
                    obstacles[child.id] = reason
                else:
                    level.append(child)
        return added, obstacles

    def _why_child_stays(self, child: Workflow) -> str | None:
        if child.id in self.selection.found:
            return None
        if self._request.options.get(WITHOUT_CHILDREN.name):
            return "its parent is resumed without children, and fails if it awaits this one"
        if child.status == status.OUT_OF_ATTEMPTS:
            return "it is out of attempts, and its parent fails if it awaits it; name it to resume it too"
        return None

    def _read_facts(self, workflows: Sequence[Workflow]) -> None:
        check = self.check
        points = check.points.at_chosen_steps(
            workflows, lambda each: restart_of_unfinished(each.steps), with_children=False
        )
        check.read(
            [
                check.rerun(
                    replace(points[each.id], workflow=self.placed(each)),
                    self.versions[each.id],
                    may_hand_back=self._may_hand_back(each),
                )
                for each in workflows
            ]
        )
        check.facts = with_fit_to_code(self._db, self._request, check.facts)

    def _may_hand_back(self, workflow: Workflow) -> bool:
        """Return whether a cancelled, sleeping workflow may continue in its process instead of being
        enqueued.

        It must keep its version and queue, and no other workflow may have taken its slot on the queue.
        """
        stays = self.versions[workflow.id] == workflow.version and not self._request.options.get(
            "executor-gone"
        )
        return stays and not self.asked_queue and not self.placement.limits_concurrency(workflow)


def choose_resumes(db: Connection, request: Request) -> tuple[ResumeChoice, RerunCheck]:
    """Choose the workflows to resume, and return the choice with its hazard check."""
    choice = ResumeChoice(db, request)
    choice.choose()
    return choice, choice.check

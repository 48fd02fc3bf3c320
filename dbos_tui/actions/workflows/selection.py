"""The workflows that a plan acts on, and the reasons why it skips the others."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence

from dbos_tui.actions.declaration import ActionParam, Request
from dbos_tui.db.connection import Connection
from dbos_tui.db.queries.workflows.by_id import suggest_ids, workflows_by_id
from dbos_tui.db.queries.workflows.relatives import children_by_level, children_of, parents_of
from dbos_tui.model.hazards import Hazard, blocking
from dbos_tui.model.results import Outcome, Result, skip_for
from dbos_tui.model.words import count_of, listed, listed_briefly
from dbos_tui.model.workflow import Workflow
from dbos_tui.sdk.declaration import Sdk
from dbos_tui.sdk.languages import SDKS, sdk_that_wrote

SAMPLE = 3
CHILDREN = ActionParam("children", "With children", "include its children, and theirs", bool)


class WorkflowSelection:
    """The workflows of a request and those added to it, each either taken or skipped with a reason.

    A reason with details is a `Skip`, so that a plan can group the reasons of one kind.
    """

    def __init__(self, db: Connection, request: Request) -> None:
        self._request = request
        found = workflows_by_id(db, request.targets)
        self.found = {target: found[target] for target in request.targets if target in found}
        missing = [target for target in request.targets if target not in found and request.named]
        self._id_hints = {target: suggest_ids(db, target) for target in missing[:SAMPLE]}
        self.parent_of: dict[str, str] = {}  # of those that `add_descendants` reached
        self._reasons: dict[str, str] = {}
        self._hazards: dict[str, tuple[Hazard, ...]] = {}

    @property
    def taken(self) -> list[Workflow]:
        """Return the workflows that are not skipped."""
        return [workflow for workflow in self.found.values() if workflow.id not in self._reasons]

    def skip_if(self, why_not: Callable[[Workflow], str | None]) -> None:
        """Skip each taken workflow for which `why_not` returns a reason."""
        self._reasons |= {each.id: reason for each in self.taken if (reason := why_not(each))}

    def add_hazards(self, hazards: Mapping[str, Sequence[Hazard]]) -> None:
        """Record judged hazards, by ID, and skip each workflow that has one which is not allowed."""
        self._hazards |= {each.id: tuple(hazards[each.id]) for each in self.taken if hazards.get(each.id)}
        self.skip_if(lambda each: next(map(skip_for, blocking(self._hazards.get(each.id, ()))), None))

    def add(self, workflows: Iterable[Workflow]) -> None:
        """Take these workflows too, even if they were skipped before."""
        for workflow in workflows:
            self.found[workflow.id] = workflow
            self._reasons.pop(workflow.id, None)

    def add_descendants(self, db: Connection) -> None:
        """Take the children of every workflow in the selection, at any depth."""
        level, read_children = list(self.found), children_by_level(db)
        while level:
            children = read_children(level)
            self.parent_of |= {
                child.id: parent for parent, own_children in children.items() for child in own_children
            }
            new = {
                child.id: child
                for own_children in children.values()
                for child in own_children
                if child.id not in self.found
            }
            self.add(new.values())
            level = list(new)

    def results(self) -> list[Result]:
        """Return a planned, skipped or failed result for each workflow, the requested ones first and in
        order.
        """
        missing = Outcome.FAILED if self._request.named else Outcome.SKIPPED
        return [
            Result(target, missing, "no workflow has this ID" + self._id_hints.get(target, ""))
            if target not in self.found
            else Result(target, Outcome.SKIPPED, self._reasons[target], hazards=self._hazards.get(target, ()))
            if target in self._reasons
            else Result(target, Outcome.PLANNED, hazards=self._hazards.get(target, ()))
            for target in dict.fromkeys((*self._request.targets, *self.found))
        ]

    def headline(self, verb: str) -> str:
        taken = self.taken
        if len(taken) == 1:
            return f"{verb} {taken[0].id} ({taken[0].name}, {taken[0].status})"
        return f"{verb} {count_of(len(taken), 'workflow')}" if taken else f"Nothing to {verb.lower()}"

    def notes_on_owners(self, db: Connection) -> list[str]:
        """Return warnings if the taken workflows span applications, leave the scope or are unclaimed."""
        if not db.schema.has("workflow_status", "application_name"):
            return []
        taken = self.taken
        owners = sorted({each.app for each in taken if each.app is not None})
        notes = []
        if len(owners) > 1:
            counts = tally_of(each.app for each in taken if each.app is not None)
            notes.append(f"These belong to {len(owners)} applications: {counts}.")
        if outside := [owner for owner in owners if not self._request.scope.includes(owner)]:
            notes.append(f"This reaches outside the scope, into {listed(outside, SAMPLE)}.")
        if unclaimed := [each for each in taken if each.app is None]:
            notes.append(f"Unclaimed, and so shared by every application: {ids_of(unclaimed)}.")
        return notes

    def children_outside(self, db: Connection, parents: Sequence[Workflow]) -> dict[str, list[Workflow]]:
        """Return, by parent ID, the children that are not in the selection."""
        own_children = children_of(db, [parent.id for parent in parents])
        outside = {
            parent: [c for c in children if c.id not in self.found]
            for parent, children in own_children.items()
        }
        return {parent: children for parent, children in outside.items() if children}

    def parents_outside(self, db: Connection) -> list[Workflow]:
        """Return the parents of the taken workflows that are not taken themselves."""
        taken = self.taken
        inside = {each.id for each in taken}
        return list({p.id: p for p in parents_of(db, taken).values() if p.id not in inside}.values())


def likely_sdk(workflow: Workflow) -> Sdk:
    """Return the SDK that the workflow's format tag shows, or else Python's."""
    return sdk_that_wrote(workflow.serialization) or SDKS[0]


def ids_of(workflows: Sequence[Workflow]) -> str:
    """Return the first few of these workflows' IDs as text."""
    return listed_briefly([workflow.id for workflow in workflows])


def tally_of(values: Iterable[str], most: int = SAMPLE) -> str:
    """Return the values with their counts, as `a (7), b (2)`, or just `a` if all are equal."""
    counts = Counter(values).most_common()
    return counts[0][0] if len(counts) == 1 else listed([f"{value} ({n:,})" for value, n in counts], most)

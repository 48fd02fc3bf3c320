"""Batches that write only to workflows that are still as the plan saw them."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

from dbos_tui.actions.declaration import Action, Batch, DeferredBatches, Subject
from dbos_tui.actions.workflows.batch_sizes import Family, split_by_size
from dbos_tui.actions.workflows.selection import ids_of
from dbos_tui.db.connection import Connection
from dbos_tui.db.queries.workflows.by_id import workflows_by_id
from dbos_tui.db.queries.workflows.relatives import forks_of
from dbos_tui.db.writes.locks import lock_workflows
from dbos_tui.model.groups import in_groups
from dbos_tui.model.results import Outcome, Result, Skip
from dbos_tui.model.workflow import Workflow

BATCH_ROWS = 500

Recheck = Callable[[Connection, Sequence[Workflow]], Mapping[str, str]]

# A `Change` locks its workflows' rows, which takes the grant to update them.
on_workflow = partial(Action, "workflow", subject=Subject.WORKFLOW, updates=("workflow_status",))


def why_changed(seen: Workflow, current: Workflow) -> str | None:
    """Return a reason to skip a workflow if its row differs from the one that the plan saw, else None."""
    if current.status != seen.status:
        return f"it became {current.status} after the plan was made"
    if current._replace(was_forked=seen.was_forked) != seen:
        return "it was changed after the plan was made"
    return None


@dataclass(frozen=True)
class CheckedWrite:
    """A write to many workflows, in batches that lock the rows and skip those changed since the plan."""

    workflows: Sequence[Workflow]
    # Returns the results that say more than "done". A heavy family comes in several calls.
    write: Callable[[Connection, Sequence[Workflow]], Iterable[Result] | None]
    # Each returns reasons, by ID, to skip rows that are themselves unchanged.
    rechecks: Sequence[Recheck] = ()
    # A workflow shares a transaction with those that it goes with, and is skipped if one of them is.
    goes_with: Mapping[str, Sequence[str]] = field(default_factory=dict)
    why_changed: Callable[[Workflow, Workflow], str | None] = why_changed
    # Reads back whether it was committed, for a write that leaves the workflows' own rows as they are.
    landed: Callable[[Connection, Sequence[Workflow]], bool] | None = None
    # False for a write to the workflows' own rows alone, which costs the same whatever they hold.
    moves_payloads: bool = True
    batch_rows: int | None = None  # if fewer than usual

    def batches(self) -> Iterator[Batch | DeferredBatches]:
        for run in in_groups(self.families(), self.batch_rows or BATCH_ROWS, len):
            if self.moves_payloads:
                yield DeferredBatches([row.id for row in _members(run)], partial(self._batches_by_size, run))
            else:
                yield self._batch([_members(run)])

    def families(self) -> Iterator[list[Workflow]]:
        """Yield the workflows in groups that must be written in one transaction, as linked by
        `self.goes_with`.
        """
        linked = defaultdict(list)
        for one, others in self.goes_with.items():
            for other in others:
                linked[one].append(other)
                linked[other].append(one)
        waiting = {workflow.id: workflow for workflow in self.workflows}
        for workflow in self.workflows:
            if waiting.pop(workflow.id, None):
                family = [workflow]
                for member in family:
                    family += [waiting.pop(each) for each in linked.get(member.id, ()) if each in waiting]
                yield family

    def _batches_by_size(self, run: Sequence[Family], db: Connection) -> Iterator[Batch]:
        """Yield batches for these families, split by how many rows and bytes they hold."""
        for part in split_by_size(db, run):
            # One family is one transaction however heavy it is, but it need not be one statement.
            pieces = split_by_size(db, [[row] for row in part[0]]) if len(part) == 1 else [part]
            yield self._batch([_members(piece) for piece in pieces])

    def _batch(self, pieces: Sequence[Sequence[Workflow]]) -> Batch:
        rows = _members(pieces)
        return Batch([row.id for row in rows], partial(self._apply, pieces), partial(self._read_back, rows))

    def _apply(self, pieces: Sequence[Sequence[Workflow]], db: Connection) -> list[Result]:
        """Lock and recheck the workflows, write those that pass, and return a result for each."""
        rows = _members(pieces)
        current, busy = lock_workflows(db, [row.id for row in rows])
        reasons = dict.fromkeys(busy, "another session holds a lock on it; try again")
        for row in rows:
            if row.id not in current:
                reasons.setdefault(row.id, "it was deleted after the plan was made")
            elif reason := self.why_changed(row, current[row.id]):
                reasons[row.id] = reason
        for recheck in self.rechecks:
            reasons |= recheck(db, [row for row in rows if row.id not in reasons])
        self._skip_linked(reasons, rows)
        results = {
            row.id: Result(row.id, Outcome.FAILED if row.id in busy else Outcome.SKIPPED, reasons[row.id])
            if row.id in reasons
            else Result(row.id, Outcome.DONE)
            for row in rows
        }
        for piece in pieces:
            if ready := [row for row in piece if row.id not in reasons]:
                results |= {result.target: result for result in self.write(db, ready) or ()}
        return list(results.values())

    def _skip_linked(self, reasons: dict[str, str], rows: Sequence[Workflow]) -> None:
        """Add to `reasons` a skip for each workflow that may only be written together with a skipped one."""
        followers = defaultdict(list)
        for row in rows:
            for other in self.goes_with.get(row.id, ()):
                followers[other].append(row.id)
        propagate_skips(reasons, followers, "it goes with a workflow that was skipped")

    def _read_back(self, rows: Sequence[Workflow], db: Connection) -> bool:
        """Return whether the batch with these rows was committed."""
        if self.landed:
            return self.landed(db, rows)
        current = workflows_by_id(db, [row.id for row in rows])
        return any(current.get(row.id) != row for row in rows)


def propagate_skips(reasons: dict[str, str], followers: Mapping[str, Sequence[str]], rule: str) -> None:
    """Add to `reasons` a skip for each workflow that depends, at any depth, on one already skipped.

    `followers` maps an ID to the IDs that depend on it, and `rule` is the text of the new reasons.
    """
    left = list(reasons)
    for each in left:
        for follower in followers.get(each, ()):
            if follower not in reasons:
                reasons[follower] = Skip(rule, each)
                left.append(follower)


def _members(groups: Iterable[Sequence[Workflow]]) -> list[Workflow]:
    return [workflow for group in groups for workflow in group]


def no_new_forks(
    seen: Mapping[str, Sequence[Workflow]], reason: str = "it was forked after the plan was made"
) -> Recheck:
    """Return a recheck that skips each workflow which has a fork that is not in `seen`.

    This is safe between sessions, since whoever forks holds the original's lock until the fork exists.
    """

    def recheck(db: Connection, rows: Sequence[Workflow]) -> dict[str, str]:
        return {
            original: Skip(reason, ids_of(forks))
            for original, forks in forks_of(db, [row.id for row in rows]).items()
            if {fork.id for fork in forks} - {fork.id for fork in seen.get(original, ())}
        }

    return recheck

"""The writes of a retry, and the checks that come just before them."""

import uuid
from collections import defaultdict
from collections.abc import Iterator, Sequence

from dbos_tui.actions.declaration import Request
from dbos_tui.actions.workflows.checked_batches import CheckedWrite
from dbos_tui.actions.workflows.placement import queue_of
from dbos_tui.actions.workflows.retry_choice import RetryChoice
from dbos_tui.db.connection import Connection
from dbos_tui.db.queries.workflows.by_id import workflows_by_id
from dbos_tui.db.queries.workflows.events_and_messages import unread_counts
from dbos_tui.db.queries.workflows.relatives import is_fork, records_forks, retry_id
from dbos_tui.db.writes.forks import Fork, StepEdit, edit_steps, insert_forks
from dbos_tui.db.writes.rewinds import Rewind, rewind_workflows
from dbos_tui.diagnosis.restart.first_step import Restart
from dbos_tui.diagnosis.restart.fork_graph import succeeded_or_active
from dbos_tui.model.repairs import RetryFamily, StepGoal
from dbos_tui.model.results import Outcome, Result, Skip
from dbos_tui.model.workflow import Workflow
from dbos_tui.payloads.replacing import with_strings_replaced


class Retries:
    """The forks or rewinds that carry out a retry."""

    def __init__(self, db: Connection, request: Request, choice: RetryChoice, *, rewinding: bool) -> None:
        self.choice, self.rewinding = choice, rewinding
        self.taken = choice.selection.taken
        self.unread = unread_counts(db, [each.id for each in self.taken])
        ids = {each.id: each.id if rewinding else _fork_id(db, each) for each in self.taken}
        parent_of = {child.run.id: new for old, new in ids.items() for child in choice.awaits.get(old, ())}
        self.forks: dict[str, Fork] = {}
        for each in self.taken:
            owner, version = choice.placement.fork_owner_and_version(each, request.scope)
            point = choice.points[each.id]
            self.forks[each.id] = Fork(
                each.id,
                ids[each.id],
                owner,
                version,
                queue_of(each),
                parent_of.get(each.id),
                point.restart.cut,
                takes_unread=each.id in self.unread and not point.may_send_again,
            )

    def change(self) -> CheckedWrite:
        """Return the checked write that makes the retries, with each family in one transaction."""
        family = defaultdict(list)
        for parent in self.forks:
            for child in self.choice.awaits.get(parent, ()):
                if child.run.id in self.forks:
                    family[parent].append(child.run.id)
                    family[child.run.id].append(parent)
        rechecks = [self.choice.check.recheck, self._reused_runs_exist, self.choice.placement.recheck]
        landed = None if self.rewinding else self._forks_exist
        return CheckedWrite(self.taken, self._write, rechecks, family, landed=landed)

    def families(self, request: Request) -> list[RetryFamily]:
        """Return the groups of related workflows that must be retried together.

        Each has the IDs from the request that led to it, so that it can be planned again by itself.
        """
        choice, selecting = self.choice, defaultdict(list)
        for target in request.targets:
            is_replaced = target in choice.replaced_by_fork
            taken = (
                choice.check.graph.current_run(choice.selection.found[target]).id if is_replaced else target
            )
            selecting[taken].append(target)
        return [
            RetryFamily(
                tuple(target for each in members for target in selecting[each.id]),
                {each.id: _goal(choice.points[each.id].restart) for each in members},
                failed_before=any(map(is_fork, members)),
            )
            for members in self.change().families()
        ]

    def _reused_runs_exist(self, db: Connection, rows: Sequence[Workflow]) -> dict[str, str]:
        """Return a reason to skip each parent that would read an earlier retry of its child which is now
        deleted.
        """
        reused = [
            (row.id, child.run.id)
            for row in rows
            for child in self.choice.awaits.get(row.id, ())
            if succeeded_or_active(child.run)
        ]
        current = workflows_by_id(db, [run for _, run in reused])
        return {
            parent: Skip("the retry of its child was deleted after the plan was made", run)
            for parent, run in reused
            if run not in current
        }

    def _write(self, db: Connection, rows: Sequence[Workflow]) -> list[Result]:
        forks = [self.forks[row.id] for row in rows]
        if self.rewinding:
            rewind_workflows(db, [Rewind(fork.id, fork.cut, fork.version) for fork in forks])
        else:
            insert_forks(db, forks)
        edit_steps(db, [edit for fork in forks for edit in self._edits(fork)])
        return (
            [] if self.rewinding else [Result(fork.original, Outcome.DONE, None, fork.id) for fork in forks]
        )

    def _edits(self, fork: Fork) -> Iterator[StepEdit]:
        """Yield the edits that make a fork's kept steps refer to the retries of its failed children."""
        moved, starts = {}, {}
        for step, child_id, run in self.choice.awaits.get(fork.original, ()):
            new_id = self.forks[run.id].id if run.id in self.forks else run.id
            if new_id != child_id:
                moved[child_id] = starts[step] = new_id
        outputs = self.choice.points[fork.original].mentions.outputs if moved else {}
        for step in starts.keys() | outputs.keys():
            output = with_strings_replaced(outputs[step], moved) if step in outputs else None
            yield StepEdit(fork.id, step, starts.get(step), output)

    def _forks_exist(self, db: Connection, rows: Sequence[Workflow]) -> bool:
        return bool(workflows_by_id(db, [self.forks[row.id].id for row in rows]))


def _goal(restart: Restart) -> StepGoal:
    failed = (step for step in restart.open if not restart.cut.keeps(step.function_id))
    return StepGoal(tuple((step.function_id, step.name) for step in failed), restart.last)


def _fork_id(db: Connection, original: Workflow) -> str:
    return str(uuid.uuid4()) if records_forks(db) else retry_id(original.id)

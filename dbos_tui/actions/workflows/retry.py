"""Retry: start failed workflows again, each at its own failed step and on its own queue."""

import uuid
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from dbos_tui.actions.declaration import FORCE, Action, Param, Plan, Request, Subject
from dbos_tui.actions.draft import Draft
from dbos_tui.actions.workflows.fork import FORK_NEEDS
from dbos_tui.actions.workflows.fork_graph import is_sound
from dbos_tui.actions.workflows.guard import Change, no_new_forks, no_new_messages
from dbos_tui.actions.workflows.placement import Placement, owner_of_fork, queue_of
from dbos_tui.actions.workflows.retry_rules import ALREADY_RETRIED, RetryChoice
from dbos_tui.actions.workflows.rewind import OUT_OF_REACH
from dbos_tui.actions.workflows.selection import ids_of, tally_of
from dbos_tui.actions.workflows.traces import Trace
from dbos_tui.db.connection import Connection
from dbos_tui.db.queries.checkpoints import NO_EFFECT, last_effects, unread_counts
from dbos_tui.db.queries.lineage import forks_of, records_forks, retry_id
from dbos_tui.db.queries.workflows import workflows_by_id
from dbos_tui.db.writes.forks import FORK_TABLES, ChildSwap, Fork, insert_forks, swap_children
from dbos_tui.db.writes.rewinds import REWIND_INSERTS_INTO, REWIND_NEEDS, Rewind, rewind_workflows
from dbos_tui.model.results import Outcome, Result
from dbos_tui.model.words import count_of, sampled
from dbos_tui.model.workflow import Workflow

_REWIND = Param("rewind", "Rewind", "run each again under its own ID, in place of forking it", bool)
_AGAIN = Param("again", "Failed forks too", "take forks that have themselves failed", bool)
_TRY_ONE = Param("try-one", "Try one first", "take only one, to see whether it works now", bool)


class _Retries:
    """The writes for a choice, and the checks that come just before them."""

    def __init__(self, db: Connection, request: Request, choice: RetryChoice) -> None:
        self.choice, self.placement = choice, Placement(db)
        self.rewinding = bool(request.options.get(_REWIND.name))
        self.taken = choice.selection.taken
        self.unread = unread_counts(db, [each.id for each in self.taken])
        ids = {each.id: each.id if self.rewinding else _fork_id(db, each) for each in self.taken}
        parent_of = {child.run.id: new for old, new in ids.items() for child in choice.awaits.get(old, ())}
        self.forks: dict[str, Fork] = {}
        for each in self.taken:
            owner, start = owner_of_fork(db, request, each), choice.traces[each.id].start
            version = self.placement.latest(owner) or each.version
            self.forks[each.id] = Fork(
                each.id, ids[each.id], start, owner, version, queue_of(each), parent_of.get(each.id)
            )

    def change(self) -> Change:
        family = defaultdict(list)
        for parent in self.forks:
            for child in self.choice.awaits.get(parent, ()):
                if child.run.id in self.forks:
                    family[parent].append(child.run.id)
                    family[child.run.id].append(parent)
        rechecks = [
            no_new_forks({}, ALREADY_RETRIED),
            self._same_steps,
            self._same_kin,
            self.placement.recheck,
        ]
        if self.rewinding:
            return Change(self.taken, self._write, [*rechecks, no_new_messages(self.unread)], family)
        return Change(self.taken, self._write, rechecks, family, landed=self._forks_exist)

    def _same_steps(self, db: Connection, rows: Sequence[Workflow]) -> dict[str, str]:
        """A parallel step can end after its workflow has."""
        effects = last_effects(db, [row.id for row in rows])
        return {
            row.id: "it recorded another step after the plan was made"
            for row in rows
            if effects.get(row.id, NO_EFFECT) != self.choice.traces[row.id].last_effect
        }

    def _same_kin(self, db: Connection, rows: Sequence[Workflow]) -> dict[str, str]:
        """The plan also rests on rows that it does not write: failed parents, and retries that it reuses."""
        parents = {
            row.id: parent
            for row in rows
            if (parent := self.choice.parent.get(row.id)) and parent.id not in self.forks
        }
        reused = [
            (row.id, child.run.id)
            for row in rows
            for child in self.choice.awaits.get(row.id, ())
            if is_sound(child.run)
        ]
        parent_ids = {parent.id for parent in parents.values()}
        current = workflows_by_id(db, list(parent_ids.union(run for _, run in reused)))
        forked = forks_of(db, list(parent_ids))
        return {
            child: f"its parent was started again after the plan was made ({parent.id})"
            for child, parent in parents.items()
            if is_sound(current.get(parent.id, parent)) > is_sound(parent)
            or len(forked.get(parent.id, ())) > len(self.choice.kin.forks.get(parent.id, ()))
        } | {
            parent: f"the retry of its child was deleted after the plan was made ({run})"
            for parent, run in reused
            if run not in current
        }

    def _write(self, db: Connection, rows: Sequence[Workflow]) -> list[Result]:
        forks = [self.forks[row.id] for row in rows]
        if self.rewinding:
            rewind_workflows(db, [Rewind(fork.id, fork.start, fork.version) for fork in forks])
        else:
            insert_forks(db, forks)
        swaps = []
        for fork in forks:
            for step, child_id, run in self.choice.awaits.get(fork.original, ()):
                reads = self.forks[run.id].id if run.id in self.forks else run.id
                if reads != child_id:
                    swaps.append(ChildSwap(fork.id, step, reads))
        swap_children(db, swaps)
        return (
            [] if self.rewinding else [Result(fork.original, Outcome.DONE, None, fork.id) for fork in forks]
        )

    def _forks_exist(self, db: Connection, rows: Sequence[Workflow]) -> bool:
        return bool(workflows_by_id(db, [self.forks[row.id].id for row in rows]))


def _fork_id(db: Connection, original: Workflow) -> str:
    return str(uuid.uuid4()) if records_forks(db) else retry_id(original.id)


def _start_in_words(trace: Trace) -> str:
    failed, last = trace.ending
    if failed:
        return f"at step {failed.function_id} {failed.name}"
    return "at the beginning, as no step failed" if last is None else f"after step {last}, as no step failed"


def _hold_back(choice: RetryChoice) -> set[str]:
    """Leaves all but one workflow and the children that it needs. Gives their IDs."""
    taken = choice.selection.taken
    ids = {each.id for each in taken}
    needed = {child.run.id for parent in ids for child in choice.awaits.get(parent, ())}
    first = [each for each in taken if each.id not in needed][:1]
    held = ids - {each.id for each in choice.family(first)}
    choice.selection.leave(lambda each: "held back, to try one first" if each.id in held else None)
    return held


def _describe(db: Connection, request: Request, retries: _Retries, draft: Draft) -> None:
    choice, taken = retries.choice, retries.taken
    facts, warnings = retries.placement.describe(
        [(each, retries.forks[each.id].owner, retries.forks[each.id].version) for each in taken]
    )
    how = "rewinding, under the same ID" if retries.rewinding else "forking"
    starts = tally_of(_start_in_words(choice.traces[each.id]) for each in taken)
    draft.facts += [("By", how), ("Restarts", starts), *facts]
    runs = {child.run.id: child.run for each in taken for child in choice.awaits.get(each.id, ())}
    if children := [run for run in runs.values() if run.id in retries.forks]:
        draft.facts.append(("With children", ids_of(children)))
    if reused := [run for run in runs.values() if is_sound(run)]:
        draft.facts.append(("Reuses retries", ids_of(reused)))
    draft.warnings += [*choice.selection.notes_on_owners(db), *warnings]
    parents = dict.fromkeys(choice.parent[each.id] for each in taken if each.id in choice.parent)
    concerns = {
        "A failed parent stays so until it is retried": [
            parent for parent in parents if not is_sound(parent) and parent.id not in retries.forks
        ],
        "No step failed, so only a change of code will help": [
            each for each in taken if not choice.traces[each.id].ending.failed
        ],
        "Work that was done may be done twice": [each for each in taken if choice.traces[each.id].repeats],
        "Children that stay failed": [r for r in runs.values() if not (is_sound(r) or r.id in retries.forks)],
    }
    draft.warnings += [f"{concern}: {ids_of(those)}." for concern, those in concerns.items() if those]
    if retries.unread:
        messages = count_of(sum(retries.unread.values()), "unread message")
        loss = f"Deletes {messages}" if retries.rewinding else f"Leaves {messages} behind"
        draft.warnings.append(f"{loss}: {sampled(list(retries.unread))}.")
    if retries.rewinding:
        draft.warnings.append(OUT_OF_REACH)
    elif not records_forks(db):
        draft.warnings.append("This database does not record forks: only those made by retry are known.")


def _plan(db: Connection, request: Request) -> Plan:
    rewinding = bool(request.options.get(_REWIND.name))
    if rewinding and (lacking := db.schema.lacks(*REWIND_NEEDS)):
        return Plan(RETRY.title, (), tuple, objection=f"--rewind cannot be used: {lacking}")
    choice = RetryChoice(db, request, again=bool(request.options.get(_AGAIN.name)), rewinding=rewinding)
    held = _hold_back(choice) if request.options.get(_TRY_ONE.name) else set()
    retries = _Retries(db, request, choice)
    draft = Draft("", choice.selection.headline("Retry"))
    if retries.taken:
        _describe(db, request, retries, draft)
    draft.logged |= {name: True for name, given in request.options.items() if given}
    results = [
        replace(result, reason=_start_in_words(choice.traces[result.target]))
        if result.outcome is Outcome.PLANNED
        else result
        for result in choice.selection.results()
    ]
    return replace(
        draft.plan(results, retries.change().batches),
        inserts_into=REWIND_INSERTS_INTO if retries.rewinding else None,
        excused=frozenset(held | choice.passed_on),
    )


RETRY = Action(
    "workflow",
    "retry",
    "Retry workflow",
    "start failed workflows again, each from its own failed step",
    Subject.WORKFLOW,
    _plan,
    (_TRY_ONE, _REWIND, _AGAIN, FORCE),
    many=True,
    key="r",
    needs=FORK_NEEDS,
    inserts_into=FORK_TABLES,
    updates=("workflow_status", "operation_outputs"),
)

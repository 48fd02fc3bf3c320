"""Retry: start failed workflows again, each at its own failed step and on its own queue."""

from dataclasses import replace
from functools import partial

from dbos_tui.actions.declaration import ActionParam, Plan, Request
from dbos_tui.actions.draft import Draft, option_text
from dbos_tui.actions.workflows.checked_batches import on_workflow
from dbos_tui.actions.workflows.families import with_needed_children
from dbos_tui.actions.workflows.fork import FORK_NEEDS
from dbos_tui.actions.workflows.rerun_check import HARMLESS, after_short_waits
from dbos_tui.actions.workflows.rerun_notes import note_unread_messages, notes_on_reruns
from dbos_tui.actions.workflows.retry_choice import RetryChoice, RetryOptions, choose_retries
from dbos_tui.actions.workflows.retry_writes import Retries
from dbos_tui.actions.workflows.rewind_warnings import rewind_warnings
from dbos_tui.actions.workflows.selection import ids_of, tally_of
from dbos_tui.actions.workflows.start_step import STEP
from dbos_tui.actions.workflows.typed_twice import choice_for_log
from dbos_tui.db.connection import Connection
from dbos_tui.db.queries.workflows.relatives import records_forks
from dbos_tui.db.writes.forks import FORK_TABLES
from dbos_tui.db.writes.rewinds import REWIND_INSERTS_INTO, REWIND_NEEDS
from dbos_tui.diagnosis.restart.first_step import RestartReason
from dbos_tui.diagnosis.restart.fork_graph import succeeded_or_active
from dbos_tui.diagnosis.restart.restart_point import RestartPoint
from dbos_tui.model.results import Outcome
from dbos_tui.model.words import count_of, listed_briefly

_REWIND = ActionParam("rewind", "Rewind", "run each again under its own ID, in place of forking it", bool)
_AGAIN = ActionParam("again", "Failed forks too", "retry forks that have themselves failed", bool)
_TRY_ONE = ActionParam("try-one", "Try one first", "retry only one, to see whether it works now", bool)


def _start_in_words(point: RestartPoint) -> str:
    """Return where a retry starts, as text such as "at step 2 charge"."""
    restart = point.restart
    if restart.was_handled:
        return f"at step {restart.cut.start}, its last failure"
    if restart.at:
        notes = {
            RestartReason.MISMATCH: ", where the code diverges",
            RestartReason.RETURNED_ERROR: ", which returned the error",
        }
        return f"at step {restart.at.function_id} {restart.at.name}{notes.get(restart.basis, '')}"
    if point.children.awaited:
        return "with its failed child, as no step of its own failed"
    after = "at the beginning" if restart.last is None else f"after step {restart.last}"
    return f"{after}, as no step failed"


def _hold_back(choice: RetryChoice) -> set[str]:
    """Skip all but one workflow and the children that it needs, to try that one first. Return the skipped
    IDs.
    """
    taken = choice.selection.taken
    ids = {each.id for each in taken}
    needed = {child.run.id for parent in ids for child in choice.needs.get(parent, ())}
    first = [each for each in taken if each.id not in needed][:1]
    held = ids - {each.id for each in with_needed_children(first, choice.needs)}
    choice.selection.skip_if(lambda each: "held back, to try one first" if each.id in held else None)
    return held


def _describe(db: Connection, retries: Retries, draft: Draft) -> None:
    choice, taken, forks = retries.choice, retries.taken, retries.forks
    facts, warnings = choice.placement.describe(
        [(each, forks[each.id].owner, forks[each.id].version) for each in taken]
    )
    how = "rewinding, under the same ID" if retries.rewinding else "forking"
    points = [choice.points[each.id] for each in taken]
    draft.facts += [("By", how), ("Restarts", tally_of(map(_start_in_words, points))), *facts]
    runs = {child.run.id: child.run for each in taken for child in choice.awaits.get(each.id, ())}
    if children := [run for run in runs.values() if run.id in forks]:
        draft.facts.append(("With children", ids_of(children)))
    if reused := [run for run in runs.values() if succeeded_or_active(run)]:
        draft.facts.append(("Reuses retries", ids_of(reused)))
    reruns = [choice.check.facts[each.id] for each in taken]
    draft.warnings += [*choice.selection.notes_on_owners(db), *warnings, *notes_on_reruns(draft, reruns)]
    above = (each.parents.get(each.rerun.workflow.id) for each in reruns)
    parents = dict.fromkeys(parent.point.workflow for parent in above if parent)
    concerns = {
        "A failed parent stays failed until it is retried": [
            parent for parent in parents if not succeeded_or_active(parent) and parent.id not in forks
        ],
        "Children that stay failed": [
            r for r in runs.values() if not (succeeded_or_active(r) or r.id in forks)
        ],
        "An earlier failure is kept, and may be met again": [
            point.workflow
            for point in points
            if any(point.restart.cut.keeps(s.function_id) for s in point.restart.open)
        ],
        "A kept step's output holds a child's old ID, which stays since it may be data": [
            point.workflow for point in points if point.mentions.left and not retries.rewinding
        ],
    }
    draft.warnings += [f"{concern}: {ids_of(those)}." for concern, those in concerns.items() if those]
    if repeats := {
        point.workflow.id: point.restart.repeats for point in points if point.restart.repeats.total
    }:
        total = count_of(sum(span.total for span in repeats.values()), "effect")
        which = tally_of(map(str, repeats.values()))
        draft.warnings.append(
            f"Work that was done may be done twice: {listed_briefly(list(repeats))}."
            f" {total} will run again if reached: {which}."
        )
    note_unread_messages(draft, retries.unread, choice.points, same_id=retries.rewinding)
    if retries.rewinding:
        draft.warnings += rewind_warnings(db, taken, {each: fork.cut for each, fork in forks.items()})
    elif not records_forks(db):
        draft.warnings.append("This database does not record forks: only those made by retry are known.")


def _inserts_into(retries: Retries) -> tuple[str, ...]:
    if retries.rewinding:
        return REWIND_INSERTS_INTO
    return (*FORK_TABLES, "notifications") if retries.unread else FORK_TABLES


def _plan(db: Connection, request: Request) -> Plan:
    rewinding = bool(request.options.get(_REWIND.name))
    if rewinding and (lacking := db.schema.lacks(*REWIND_NEEDS)):
        return Plan(RETRY.title, (), tuple, objection=f"--rewind cannot be used: {lacking}")
    step = option_text(request, STEP.name)
    options = RetryOptions(step, bool(request.options.get(_AGAIN.name)), rewinding)
    choice = after_short_waits(lambda: (found := choose_retries(db, request, options), found.check))
    held = _hold_back(choice) if request.options.get(_TRY_ONE.name) else set()
    retries = Retries(db, request, choice, rewinding=rewinding)
    draft = Draft("", choice.selection.headline("Retry"))
    if retries.taken:
        _describe(db, retries, draft)
    draft.logged |= {name: given for name, given in request.options.items() if given} | choice_for_log(
        request
    )
    results = [
        replace(result, reason=_start_in_words(choice.points[result.target]))
        if result.outcome is Outcome.PLANNED
        else result
        for result in choice.selection.results()
    ]
    objection = (
        f"there is no step '{step}' in {listed_briefly(list(choice.points))}" if choice.lacks_step else None
    )
    return replace(
        draft.plan(results, retries.change().batches, objection),
        inserts_into=_inserts_into(retries),
        families=partial(retries.families, request),
        discards_errors=rewinding,
        excused=frozenset(held | choice.replaced_by_fork),
    )


RETRY = on_workflow(
    "retry",
    "Retry workflow",
    "start failed workflows again, each from its own failed step",
    plan=_plan,
    params=(_TRY_ONE, _REWIND, _AGAIN, STEP, HARMLESS),
    many=True,
    key="r",
    needs=FORK_NEEDS,
    inserts_into=FORK_TABLES,
    updates=("workflow_status", "operation_outputs"),
)

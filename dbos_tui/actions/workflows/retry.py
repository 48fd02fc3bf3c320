"""Retry: start failed workflows again, each at its own failed step and on its own queue."""

from collections.abc import Iterator
from dataclasses import replace

from dbos_tui.actions.declaration import FORCE, Param, Plan, Request
from dbos_tui.actions.draft import Draft, text_of
from dbos_tui.actions.workflows.fitting import warn_of_other_code
from dbos_tui.actions.workflows.fork import FORK_NEEDS
from dbos_tui.actions.workflows.fork_graph import is_sound
from dbos_tui.actions.workflows.guard import on_workflow
from dbos_tui.actions.workflows.restart_points import LAST, RestartPoint
from dbos_tui.actions.workflows.restarts import UNRECORDED
from dbos_tui.actions.workflows.retry_rules import RetryChoice
from dbos_tui.actions.workflows.retry_writes import Retries
from dbos_tui.actions.workflows.rewind_warnings import rewind_warnings
from dbos_tui.actions.workflows.selection import ids_of, tally_of
from dbos_tui.db.connection import Connection
from dbos_tui.db.queries.lineage import records_forks
from dbos_tui.db.writes.forks import FORK_TABLES
from dbos_tui.db.writes.rewinds import REWIND_INSERTS_INTO, REWIND_NEEDS
from dbos_tui.diagnosis.restart import Basis, one_after_another
from dbos_tui.model.results import Outcome
from dbos_tui.model.words import count_of, listed, sampled
from dbos_tui.model.workflow import Workflow

_STEP = Param(
    "step", "From step", f"run this step again in each: a number, a name or '{LAST}'", metavar="N|NAME|last"
)
_REWIND = Param("rewind", "Rewind", "run each again under its own ID, in place of forking it", bool)
_AGAIN = Param("again", "Failed forks too", "take forks that have themselves failed", bool)
_TRY_ONE = Param("try-one", "Try one first", "take only one, to see whether it works now", bool)

_IN_BODY = (
    "No step failed: the workflow's own body raised, perhaps over a bad value that a step returned."
    " A retry helps if the cause has passed, and --step runs a step again"
)
_AFTER_RECEIVE = (
    "No step failed: the workflow's own body raised after a recv, whose result is kept."
    " If that timed out, it fails again; retried by its own ID, --step recv waits afresh"
)


def _start_in_words(point: RestartPoint) -> str:
    restart = point.restart
    if point.went_on:
        return f"at step {restart.cut.start}, its last failure"
    if restart.at:
        notes = {
            Basis.MISMATCH: ", where the code parts from it",
            Basis.RETURNED_ERROR: ", which returned the error",
        }
        return f"at step {restart.at.function_id} {restart.at.name}{notes.get(restart.basis, '')}"
    if point.awaited:
        return "with its failed child, as no step of its own failed"
    after = "at the beginning" if restart.last is None else f"after step {restart.last}"
    return f"{after}, as no step failed"


def _hold_back(choice: RetryChoice) -> set[str]:
    """Leaves all but one workflow and the children that it needs. Gives their IDs."""
    taken = choice.selection.taken
    ids = {each.id for each in taken}
    needed = {child.run.id for parent in ids for child in choice.awaits.get(parent, ())}
    first = [each for each in taken if each.id not in needed][:1]
    held = ids - {each.id for each in choice.family(first)}
    choice.selection.leave(lambda each: "held back, to try one first" if each.id in held else None)
    return held


def _describe(db: Connection, retries: Retries, draft: Draft) -> None:
    choice, taken = retries.choice, retries.taken
    facts, warnings = retries.placement.describe(
        [(each, retries.forks[each.id].owner, retries.forks[each.id].version) for each in taken]
    )
    how = "rewinding, under the same ID" if retries.rewinding else "forking"
    starts = tally_of(_start_in_words(choice.points[each.id]) for each in taken)
    draft.facts += [("By", how), ("Restarts", starts), *facts]
    runs = {child.run.id: child.run for each in taken for child in choice.awaits.get(each.id, ())}
    if children := [run for run in runs.values() if run.id in retries.forks]:
        draft.facts.append(("With children", ids_of(children)))
    if reused := [run for run in runs.values() if is_sound(run)]:
        draft.facts.append(("Reuses retries", ids_of(reused)))
    draft.warnings += [*choice.selection.notes_on_owners(db), *warnings]
    parents = dict.fromkeys(choice.parent[each.id] for each in taken if each.id in choice.parent)
    in_body = [each for each in taken if _failed_in_body(choice.points[each.id])]
    concerns = {
        "A failed parent stays so until it is retried": [
            parent for parent in parents if not is_sound(parent) and parent.id not in retries.forks
        ],
        _IN_BODY: [each for each in in_body if not choice.points[each.id].ends_in_receive],
        _AFTER_RECEIVE: [each for each in in_body if choice.points[each.id].ends_in_receive],
        "Children that stay failed": [r for r in runs.values() if not (is_sound(r) or r.id in retries.forks)],
        "An earlier failure is kept, and may be met again": [
            each for each in taken if _keeps_open_failure(choice.points[each.id])
        ],
        "It went on after an earlier failure; if that began a rollback, it finishes it and fails again": [
            each for each in taken if _keeps_settled_failure(choice.points[each.id])
        ],
        "A kept step's output holds a child's old ID, which stays since it may be data": [
            each for each in taken if choice.points[each.id].mentions.left and not retries.rewinding
        ],
    }
    draft.warnings += [f"{concern}: {ids_of(those)}." for concern, those in concerns.items() if those]
    draft.warnings += _on_steps(choice, taken)
    forks = [retries.forks[each.id] for each in taken]
    warn_of_other_code(db, draft, [(each, it.version, it.cut) for each, it in zip(taken, forks, strict=True)])
    _describe_messages(retries, draft)
    if retries.rewinding:
        cuts = {each: fork.cut for each, fork in retries.forks.items()}
        later = {(each, step) for each, cut in cuts.items() for step in cut.later}
        draft.warnings += rewind_warnings(db, taken, {each: cut.start for each, cut in cuts.items()}, later)
    elif not records_forks(db):
        draft.warnings.append("This database does not record forks: only those made by retry are known.")


def _failed_in_body(point: RestartPoint) -> bool:
    return point.restart.basis is Basis.BODY and not point.awaited


def _keeps_open_failure(point: RestartPoint) -> bool:
    return any(point.restart.cut.keeps(step.function_id) for step in point.restart.open)


def _keeps_settled_failure(point: RestartPoint) -> bool:
    return point.restart.basis is Basis.OPEN_FAILURE and point.restart.keeps_settled


def _on_steps(choice: RetryChoice, taken: list[Workflow]) -> Iterator[str]:
    restarts = {each.id: choice.points[each.id].restart for each in taken}
    if handled := {each: restart.went_on for each, restart in restarts.items() if restart.went_on.total}:
        yield (
            f"If {tally_of(map(str, handled.values()))} undid earlier steps, the retry goes on as if those"
            f" still stood, like shipping a refunded order: {sampled(list(handled))}."
        )
    if repeats := {each: restart.repeats for each, restart in restarts.items() if restart.repeats.total}:
        total = count_of(sum(span.total for span in repeats.values()), "effect")
        which = tally_of(map(str, repeats.values()))
        where = sampled(list(repeats))
        yield f"Work that was done may be done twice: {where}. {total} will run again if reached: {which}."
    if gaps := [f"step {n} of {each.id}" for each in taken for n in choice.points[each.id].unrecorded]:
        yield f"{UNRECORDED}: {sampled(gaps)}."
    chains = (one_after_another(each.open) for each in restarts.values() if each.basis is Basis.OPEN_FAILURE)
    if named := [" then ".join(step.name for step in chain[:5]) for chain in chains if chain]:
        yield f"Several steps failed in turn, and it restarts at the first: {tally_of(named)}."


def _describe_messages(retries: Retries, draft: Draft) -> None:
    handed = {each: count for each, count in retries.unread.items() if retries.forks[each].takes_unread}
    if handed:
        messages = count_of(sum(handed.values()), "unread message")
        draft.facts.append(("Keeps", f"{messages}: {listed(list(handed), 3)}"))
    if lost := {each: count for each, count in retries.unread.items() if each not in handed}:
        messages = count_of(sum(lost.values()), "unread message")
        loss = f"Deletes {messages}" if retries.rewinding else f"Leaves {messages} behind"
        draft.warnings.append(f"{loss}: {sampled(list(lost))}.")


def _inserts_into(retries: Retries) -> tuple[str, ...]:
    if retries.rewinding:
        return REWIND_INSERTS_INTO
    return (*FORK_TABLES, "notifications") if retries.unread else FORK_TABLES


def _plan(db: Connection, request: Request) -> Plan:
    rewinding = bool(request.options.get(_REWIND.name))
    if rewinding and (lacking := db.schema.lacks(*REWIND_NEEDS)):
        return Plan(RETRY.title, (), tuple, objection=f"--rewind cannot be used: {lacking}")
    step = text_of(request, _STEP.name)
    choice = RetryChoice(db, request, step, again=bool(request.options.get(_AGAIN.name)), rewinding=rewinding)
    held = _hold_back(choice) if request.options.get(_TRY_ONE.name) else set()
    retries = Retries(db, request, choice, rewinding=rewinding)
    draft = Draft("", choice.selection.headline("Retry"))
    if retries.taken:
        _describe(db, retries, draft)
    draft.logged |= {name: given for name, given in request.options.items() if given}
    results = [
        replace(result, reason=_start_in_words(choice.points[result.target]))
        if result.outcome is Outcome.PLANNED
        else result
        for result in choice.selection.results()
    ]
    is_unknown = choice.points and all(point.lacks_chosen for point in choice.points.values())
    objection = f"there is no step '{step}' in {sampled(list(choice.points))}" if is_unknown else None
    return replace(
        draft.plan(results, retries.change().batches, objection),
        inserts_into=_inserts_into(retries),
        excused=frozenset(held | choice.passed_on),
    )


RETRY = on_workflow(
    "retry",
    "Retry workflow",
    "start failed workflows again, each from its own failed step",
    plan=_plan,
    params=(_TRY_ONE, _REWIND, _AGAIN, _STEP, FORCE),
    many=True,
    key="r",
    needs=FORK_NEEDS,
    inserts_into=FORK_TABLES,
    updates=("workflow_status", "operation_outputs"),
)

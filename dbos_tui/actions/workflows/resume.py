"""The resume action, which also moves work off a version that has no executor."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial

from dbos_tui.actions.declaration import Plan, Request
from dbos_tui.actions.draft import Draft, option_text
from dbos_tui.actions.workflows.checked_batches import CheckedWrite, Recheck, on_workflow
from dbos_tui.actions.workflows.code_fit import CODE, PYTHON
from dbos_tui.actions.workflows.placement import APP_VERSION
from dbos_tui.actions.workflows.rerun_check import EXECUTOR_GONE, HARMLESS, after_short_waits
from dbos_tui.actions.workflows.rerun_notes import notes_on_reruns, notes_on_unknown_fit, why_it_may_not_fit
from dbos_tui.actions.workflows.resume_choice import (
    ONLY_MATCHING,
    QUEUE,
    WITHOUT_CHILDREN,
    ResumeChoice,
    choose_resumes,
)
from dbos_tui.actions.workflows.selection import ids_of, tally_of
from dbos_tui.db.connection import Connection
from dbos_tui.db.queries.hazards.recorded_steps import outdated_child_results
from dbos_tui.db.writes.deletions import delete_steps
from dbos_tui.db.writes.statuses import delete_outcomes, enqueue_again, set_columns, undo_cancel
from dbos_tui.diagnosis.hazards.rerun_facts import RerunFacts
from dbos_tui.diagnosis.restart.cancelled_run import NOTICES_WITHIN
from dbos_tui.model import status
from dbos_tui.model.cancel_marks import ended_despite_cancel
from dbos_tui.model.errors import UsageError
from dbos_tui.model.results import Result
from dbos_tui.model.version_fit import Replay
from dbos_tui.model.words import listed_briefly
from dbos_tui.model.workflow import Workflow


def _plan(db: Connection, request: Request) -> Plan:
    has_new_code = option_text(request, APP_VERSION.name) or option_text(request, CODE.name)
    if request.options.get(ONLY_MATCHING.name) and not has_new_code:
        raise UsageError("--only-matching needs --app-version, the version to compare with")
    choice = after_short_waits(partial(choose_resumes, db, request))
    selection, placement, taken = choice.selection, choice.placement, choice.selection.taken
    facts, warnings = placement.describe(
        [(choice.placed(each), choice.taker(each), choice.versions[each.id]) for each in taken]
    )
    draft = Draft("", selection.headline("Resume"), facts, [*selection.notes_on_owners(db), *warnings])
    owners = (each.app for each in selection.found.values())
    draft.suggestions[APP_VERSION.name] = placement.version_suggestions(owners)
    draft.suggestions[QUEUE.name] = placement.queue_suggestions(request.scope.only_app)
    draft.defaults |= {param.name: dict(facts).get(param.label, "its own") for param in (APP_VERSION, QUEUE)}
    _describe(db, request, draft, choice)
    ids = {each.id for each in taken}
    goes_with = {each: [c.run.id for c in choice.needs.get(each, ()) if c.run.id in ids] for each in ids}
    rechecks: list[Recheck] = [
        choice.check.recheck,
        placement.recheck,
        partial(_about_to_wake, choice.check.facts),
    ]
    change = CheckedWrite(taken, partial(_write, choice), rechecks, goes_with, moves_payloads=False)
    plan = draft.plan(selection.results(), change.batches, choice.objection)
    return _with_verdicts(replace(plan, excused=frozenset(choice.not_matching)), choice.check.facts)


def _describe(db: Connection, request: Request, draft: Draft, choice: ResumeChoice) -> None:
    taken, asked_for = choice.selection.taken, set(request.targets)
    reruns = [choice.check.facts[each.id] for each in taken]
    if len(taken) > 1:
        draft.facts.insert(0, ("Status", tally_of(each.status for each in taken)))
    stopped = [each.id for each in taken if not each.is_active]
    reads = outdated_child_results(db, stopped, resumed=set(stopped))
    asleep = [each.rerun.workflow for each in reruns if each.is_handed_back]
    lines = {
        "With children": ids_of([each for each in taken if each.id not in asked_for]),
        "Keeps its delay": ids_of([each for each in taken if _is_delayed(each, db.now())]),
        "Handed back": asleep and f"to the process that is still asleep in it: {ids_of(asleep)}",
        "Forgets": reads and f"that it found its child cancelled: {listed_briefly(list(dict(reads)))}",
    }
    draft.facts += [(label, text) for label, text in lines.items() if text]
    draft.warnings += notes_on_reruns(draft, reruns)
    if counts := Counter(each.fit.replay for each in choice.check.facts.values() if each.fit):
        tally = ", ".join(f"{each}: {counts[each]:,}" for each in Replay if counts[each])
        verdict = tally if counts.total() > 1 else next(iter(counts))
        code = option_text(request, CODE.name)
        source = f"replayed on {code}" if code else "inferred from the new version's own runs"
        draft.facts.append(("Replay", f"{verdict} ({source})"))
    draft.warnings += notes_on_unknown_fit(reruns)
    if asleep:
        draft.warnings.append(
            "If that process has stopped, it goes on only when its executor starts again,"
            " or is resumed with --executor-gone."
        )
    if failed := [parent for parent in choice.selection.parents_outside(db) if parent.status == status.ERROR]:
        draft.warnings.append(f"A failed parent stays failed until it is retried: {ids_of(failed)}.")


def _is_delayed(workflow: Workflow, now: int) -> bool:
    """Return whether a workflow is delayed, or was cancelled before it started and still has delay left."""
    is_waiting = not workflow.recovery_attempts and (workflow.delay_until or 0) > now
    return workflow.status == status.DELAYED or (workflow.status == status.CANCELLED and is_waiting)


def _about_to_wake(
    facts: Mapping[str, RerunFacts], db: Connection, rows: Sequence[Workflow]
) -> dict[str, str]:
    """Return skip reasons for cancelled workflows that were to continue in their process, but wake too
    soon.

    A run that wakes sees the cancel and stops, so making the workflow PENDING again would strand it.
    """
    return {
        row.id: "its sleep has ended since the plan was made; run this again"
        for row in rows
        if facts[row.id].is_handed_back and (old_run := facts[row.id].old_run)
        if old_run.stopped_by - NOTICES_WITHIN * 3 // 2 < db.now()
    }


def _write(choice: ResumeChoice, db: Connection, rows: Sequence[Workflow]) -> None:
    handed_back = {row.id for row in rows if choice.check.facts[row.id].is_handed_back}
    undo_cancel(db, list(handed_back))
    delete_outcomes(db, [row.id for row in rows if ended_despite_cancel(row)])
    alike, now = defaultdict(list), db.now()
    for row in (row for row in rows if row.id not in handed_back):
        alike[choice.versions[row.id], row.status == status.DELAYED, _is_delayed(row, now)].append(row.id)
    for (version, is_delayed, keeps_delay), ids in alike.items():
        values = {"application_version": version, **({"status": status.DELAYED} if keeps_delay else {})}
        (set_columns if is_delayed else enqueue_again)(db, ids, values)
    if moved := [row.id for row in rows if choice.placed(row).queue != row.queue]:
        set_columns(db, moved, {"queue_name": choice.asked_queue})
    delete_steps(db, outdated_child_results(db, [row.id for row in rows if not row.is_active]))


def _with_verdicts(plan: Plan, facts: Mapping[str, RerunFacts]) -> Plan:
    """Return the plan with each result marked by whether its recorded steps match the version it moves to."""
    fits = {each: own.fit for each, own in facts.items() if own.fit}

    def marked(results: Iterable[Result]) -> list[Result]:
        return [
            replace(each, replay=fits[each.target].replay) if each.target in fits else each
            for each in results
        ]

    def explained(result: Result) -> Result:
        if result.reason or not result.replay:
            return result
        evidence = why_it_may_not_fit(fits[result.target], facts[result.target])
        return replace(
            result, reason=result.replay + ("" if result.replay is Replay.MATCHES else f": {evidence}")
        )

    targets = tuple(map(explained, marked(plan.targets)))
    return replace(plan, targets=targets, afterwards=lambda _, results: marked(results))


RESUME = on_workflow(
    "resume",
    "Resume workflow",
    "continue cancelled or stranded workflows from their last step",
    plan=_plan,
    params=(APP_VERSION, QUEUE, ONLY_MATCHING, EXECUTOR_GONE, WITHOUT_CHILDREN, HARMLESS, CODE, PYTHON),
    many=True,
    key="r",
)

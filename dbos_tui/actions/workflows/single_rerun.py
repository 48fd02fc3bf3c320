"""The steps that a fork and a rewind share: choosing where one workflow restarts, checking and describing
it.
"""

from collections.abc import Iterator
from typing import NamedTuple

from dbos_tui.actions.declaration import Request
from dbos_tui.actions.draft import Draft, option_text
from dbos_tui.actions.workflows.rerun_check import RerunCheck, after_short_waits
from dbos_tui.actions.workflows.rerun_notes import notes_on_reruns
from dbos_tui.actions.workflows.start_step import (
    STEP,
    chosen_start,
    first_step,
    restart_from,
    restart_without_choice,
)
from dbos_tui.actions.workflows.typed_twice import choice_for_log
from dbos_tui.db.connection import Connection
from dbos_tui.diagnosis.hazards.other_actions import awaits_stopped_child, unknown_step
from dbos_tui.diagnosis.restart.first_step import Restart, RestartReason, StepHistory
from dbos_tui.diagnosis.restart.fork_graph import succeeded_or_active
from dbos_tui.diagnosis.restart.restart_point import RestartPoint
from dbos_tui.frameworks.declaration import Operation
from dbos_tui.model import status
from dbos_tui.model.hazards import Hazard
from dbos_tui.model.restart import Checkpoint, StepSummary
from dbos_tui.model.workflow import Workflow
from dbos_tui.reads.diagnosis.outcomes import Ending


class SingleRerun(NamedTuple):
    """The request for one fork or rewind."""

    workflow: Workflow
    version: str | None
    same_id: bool
    supplied: Checkpoint | None = None  # the step that gets a new result
    has_new_input: bool = False


def check_single_rerun(db: Connection, request: Request, draft: Draft, asked: SingleRerun) -> RerunCheck:
    """Choose where the workflow restarts, add that with its hazards to the draft, and return the check."""
    draft.logged |= choice_for_log(request)
    workflow_id = asked.workflow.id
    typed = None if asked.supplied else option_text(request, STEP.name)

    def read() -> tuple[RerunCheck, RerunCheck]:
        check = RerunCheck(db, request, Operation.REWIND if asked.same_id else Operation.FORK)

        def choose(ending: Ending) -> Restart:
            check.points.read_steps_from(ending, 0)
            default = _default_restart(ending, asked)
            draft.defaults[STEP.name] = str(_first_to_run(default, ending.steps, asked))
            return restart_from(chosen_start(db, check.points, ending, typed), ending) if typed else default

        point = check.points.at_chosen_steps([asked.workflow], choose, with_children=False)[workflow_id]
        is_chosen = bool(typed or asked.supplied)
        check.read(
            [
                check.rerun(
                    point,
                    asked.version,
                    step_chosen=is_chosen,
                    has_new_input=asked.has_new_input,
                    has_new_result=bool(asked.supplied),
                )
            ]
        )
        return check, check

    check = after_short_waits(read)
    point = check.facts[workflow_id].rerun.point
    _describe(draft, point, asked)
    draft.check(*check.hazards(workflow_id), *check.hazards_without_parent(workflow_id), *_own_hazards(point))
    draft.warnings += notes_on_reruns(draft, [check.facts[workflow_id]])
    return check


def _default_restart(ending: Ending, asked: SingleRerun) -> Restart:
    if asked.supplied:
        return restart_from(asked.supplied.function_id, ending)
    if asked.has_new_input:
        return restart_from(first_step(ending.steps), ending)
    return restart_without_choice(ending, asked.version)


def _first_to_run(restart: Restart, steps: StepHistory, asked: SingleRerun) -> int:
    """Return the number of the first step that will run, as the plan shows it."""
    return (
        restart.cut.start + 1
        if asked.supplied
        else max(restart.cut.start, 0 if restart.at else first_step(steps))
    )


def _own_hazards(point: RestartPoint) -> Iterator[Hazard]:
    """Yield the hazards that only a fork or rewind has: an unknown step, or an awaited child that stays
    failed.
    """
    links, cut = point.children, point.restart.cut
    yield from unknown_step(cut.start, point.restart.last)
    was_failed = point.workflow.status == status.ERROR
    for child in links.awaited.values():
        is_certain = child.id in links.read_again or (not was_failed and child.status in status.FOR_RESUME)
        if is_certain and not succeeded_or_active(child):
            verb = "retry" if was_failed else "resume"
            yield awaits_stopped_child(child, with_children=f"workflow {verb}")
            return


def _describe(draft: Draft, point: RestartPoint, asked: SingleRerun) -> None:
    restart, steps, supplied = point.restart, point.steps, asked.supplied
    start = _first_to_run(restart, steps, asked)
    kept = [step for step in steps.all if restart.cut.keeps(step.function_id)]
    dropped = [step for step in steps.all if not restart.cut.keeps(step.function_id)]
    dropped = [step for step in dropped if not supplied or step.function_id != supplied.function_id]
    name = next((f" ({step.name})" for step in dropped[:1] if step.function_id == start), "")
    place = f"after step {supplied.function_id} ({supplied.name})" if supplied else f"from step {start}{name}"
    given = [words for words, is_given in (("input", asked.has_new_input), ("result", supplied)) if is_given]
    draft.headline = f"{'Rewind' if asked.same_id else 'Fork'} {point.workflow.id} {place}"
    draft.headline += f", with a new {' and '.join(given)}" if given else ""
    draft.facts.append(("Keeps", str(StepSummary.of(kept))))
    draft.facts.append(("Discards" if asked.same_id else "Runs again", str(StepSummary.of(dropped))))
    draft.logged[STEP.name] = start
    if asked.has_new_input and kept:
        draft.warnings.append(f"Kept, with results that came from the old input: {StepSummary.of(kept)}.")
    if repeated := [
        step for step in dropped if steps.had_effect(step) and not (asked.same_id and step.child_id)
    ]:
        draft.warnings.append(f"Succeeded, and will run again: {StepSummary.of(repeated)}.")
    if restart.basis is RestartReason.CHOSEN and (cause := _kept_cause(point)):
        draft.warnings.append(f"{cause} is kept, so it will fail in the same way.")


def _kept_cause(point: RestartPoint) -> str | None:
    """Return text naming the failed step that the restart keeps, or None if it keeps none."""
    failures = point.steps.open or point.steps.failed[-1:]
    kept = [step for step in failures if point.restart.cut.keeps(step.function_id)]
    return (
        f"The error of step {kept[0].function_id}" if kept and point.workflow.status == status.ERROR else None
    )

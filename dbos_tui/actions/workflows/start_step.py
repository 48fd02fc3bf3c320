"""The step from which a workflow runs again: the one that --step names, or the default."""

from dataclasses import replace

from dbos_tui.actions.declaration import ActionParam
from dbos_tui.actions.draft import Objection
from dbos_tui.db.connection import Connection
from dbos_tui.db.queries.steps.histories import last_step_named
from dbos_tui.diagnosis.restart.first_step import (
    Restart,
    RestartReason,
    StepHistory,
    polled_step,
    restart_at,
    restart_of_unfinished,
)
from dbos_tui.model import status
from dbos_tui.model.restart import LARGEST_STEP, Checkpoint, KeptSteps
from dbos_tui.model.words import did_you_mean
from dbos_tui.model.workflow import step_name_variants
from dbos_tui.reads.diagnosis.outcomes import Ending
from dbos_tui.reads.hazards.restart_points import RestartPointReader
from dbos_tui.sdk.steps import first_step_id

LAST = "last"
STEP = ActionParam(
    "step",
    "From step",
    f"the first step to run again: a number, a name or '{LAST}' (default: where it failed or stopped)",
    metavar="N|NAME|last",
)


def step_number(text: str) -> int | None:
    """Return the text as a step number, or None if it is not one."""
    is_number = text.isascii() and text.isdigit() and len(text) <= 10 and int(text) <= LARGEST_STEP
    return int(text) if is_number else None


def recorded_step(
    db: Connection, points: RestartPointReader, ending: Ending, typed: str
) -> Checkpoint | None:
    """Return the recorded step that a number, a name or `last` stands for. A name means its last call."""
    number = ending.restart.last if typed == LAST else step_number(typed)
    if number is None:
        found = (last_step_named(db, ending.workflow.id, name) for name in step_name_variants(typed))
        number = next((each for each in found if each is not None), None)
    if number is None:
        return None
    points.read_steps_from(ending, number)
    return next((step for step in ending.steps.all if step.function_id == number), None)


def chosen_start(db: Connection, points: RestartPointReader, ending: Ending, typed: str) -> int:
    """Return the step that a fork or rewind starts from. A number need not be that of a recorded step."""
    if (number := step_number(typed)) is not None:
        return number
    if step := recorded_step(db, points, ending, typed):
        return step.function_id
    names = {step.name for step in ending.steps.all}
    hint = did_you_mean(typed, names, 0.5, "workflow steps lists the recorded steps")
    raise Objection(f"no step '{typed}' is recorded{hint}")


def restart_from(start: int, ending: Ending) -> Restart:
    """Return the restart that keeps exactly the steps before `start`."""
    at = next((step for step in ending.steps.all if step.function_id == start), None)
    cut = KeptSteps(start)
    return replace(
        ending.restart, basis=RestartReason.CHOSEN, cut=cut, at=at, repeats=ending.steps.repeated(cut)
    )


def restart_without_choice(ending: Ending, version: str | None) -> Restart:
    """Return the step from which a workflow restarts on `version` when the user names no step."""
    workflow, steps = ending.workflow, ending.steps
    if workflow.status == status.SUCCESS:
        return restart_from(first_step(steps), ending)
    if workflow.status != status.ERROR:
        return restart_of_unfinished(steps)
    # On the same code, the kept answers of a polling loop lead to the same end.
    is_unchanged = ending.restart.basis is RestartReason.BODY and version in (None, workflow.version)
    polled = polled_step(steps) if is_unchanged else None
    return restart_at(RestartReason.POLLED, steps, polled, ending.restart) if polled else ending.restart


def first_step(steps: StepHistory) -> int:
    """Return the number of a workflow's first step, which is 0 or 1 depending on the SDK."""
    has_step_0 = bool(steps.all) and steps.all[0].function_id == 0
    return 0 if has_step_0 or first_step_id(steps.language) == 0 else 1

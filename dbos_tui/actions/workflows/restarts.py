"""The step from which a fork or a rewind starts. Unlike a retry, they keep only the steps before it."""

from typing import NamedTuple

from dbos_tui.actions.declaration import Param, Request
from dbos_tui.actions.draft import Draft, text_of
from dbos_tui.db.connection import Connection
from dbos_tui.diagnosis.restart import Basis, Steps
from dbos_tui.model import status
from dbos_tui.model.restart import LARGEST_STEP, Checkpoint, Span
from dbos_tui.model.words import sampled
from dbos_tui.model.workflow import Workflow
from dbos_tui.reads.endings import Ending, read_endings
from dbos_tui.sdk.built_in_steps import CHILD_RESULT
from dbos_tui.sdk.steps import first_step_id

STEP = Param(
    "step", "From step", "the first step to run again (default: the failed one, else the first)", int, "N"
)
UNRECORDED = "Left no record, so it may have been running at the end, and its work may be done twice"


class Start(NamedTuple):
    start: int
    dropped: Span
    objection: str | None


def choose_restart(
    db: Connection, request: Request, draft: Draft, workflow: Workflow, *, rewinding: bool
) -> Start:
    [ending] = read_endings(db, [workflow])
    return start_of(db, request, draft, ending, rewinding=rewinding)


def start_of(
    db: Connection,
    request: Request,
    draft: Draft,
    ending: Ending,
    *,
    rewinding: bool = False,
    supplied: Checkpoint | None = None,
    new_input: bool = False,
) -> Start:
    """It writes the headline, and what the choice means, into the draft. `supplied` gets a new result."""
    workflow, failed = ending.workflow, _failed_at(ending)
    ending.read_from(db, 0)
    steps = ending.steps
    default = _first_step(steps) if failed is None or new_input else failed
    default = supplied.function_id + 1 if supplied else default
    draft.defaults[STEP.name] = str(default)
    asked = None if supplied else text_of(request, STEP.name)
    number = step_number(asked or "")
    start = default if number is None else number
    dropped = [step for step in steps.all if step.function_id >= start]
    first = next((step for step in dropped[:1] if step.function_id == start), None)
    verb = "Rewind" if rewinding else "Fork"
    draft.headline = f"{verb} {workflow.id} from step {start}{f' ({first.name})' if first else ''}"
    kept = steps.all[: len(steps.all) - len(dropped) - bool(supplied)]
    if supplied:
        draft.headline = f"{verb} {workflow.id} after step {supplied.function_id} ({supplied.name})"
    given = [words for words, is_given in (("input", new_input), ("result", supplied)) if is_given]
    draft.headline += f", with a new {' and '.join(given)}" if given else ""
    draft.facts.append(("Keeps", str(Span.of(kept))))
    if not rewinding:
        draft.facts.append(("Runs again", str(Span.of(dropped))))
    if new_input and kept:
        draft.warnings.append(f"Kept, with results that came from the old input: {Span.of(kept)}.")
    draft.logged[STEP.name] = start
    # A rewind finds its children there, and says so itself.
    if repeated := [s for s in dropped if steps.had_effect(s) and not (rewinding and steps.starts_child(s))]:
        draft.warnings.append(f"Succeeded, and will run again: {Span.of(repeated)}.")
    if gaps := [str(number) for number in steps.unrecorded()]:
        draft.warnings.append(f"{UNRECORDED}: step {sampled(gaps)}.")
    if failed is not None and start - bool(supplied) > failed:
        draft.warnings.append(f"{_kept_cause(ending, failed)} is kept, so it will fail in the same way.")
    elif first and first.failed and first.name == CHILD_RESULT and first.child_id:
        draft.warnings.append(
            f"This step reads child {first.child_id}, and fails again if that is still failed."
            " Retry takes the child too."
        )
    if asked and number is None:
        return Start(start, Span.of(dropped), f"--step takes a step's number, not '{asked}'")
    # One more is allowed, for the step after a wait that took two numbers.
    last = ending.restart.last
    beyond = start > (last or 0) + 2 and not request.forced
    why = "it has no recorded step" if last is None else f"its last step is {last}"
    objection = f"there is no step {start}: {why}; --force goes ahead" if beyond else None
    return Start(start, Span.of(dropped), objection)


def _failed_at(ending: Ending) -> int | None:
    if ending.workflow.status != status.ERROR:
        return None
    restart = ending.restart
    if restart.basis in (Basis.MISMATCH, Basis.RETURNED_ERROR):
        return restart.cut.start
    step = restart.open[0] if restart.open else ending.failed
    return step.function_id if step else None


def _kept_cause(ending: Ending, step: int) -> str:
    if ending.restart.basis is Basis.MISMATCH:
        return f"Step {step}, which the code does not call there,"
    return f"The error of step {step}"


def _first_step(steps: Steps) -> int:
    has_step_0 = bool(steps.all) and steps.all[0].function_id == 0
    return 0 if has_step_0 or first_step_id(steps.language) == 0 else 1


def step_number(text: str) -> int | None:
    is_number = text.isascii() and text.isdigit() and len(text) <= 10 and int(text) <= LARGEST_STEP
    return int(text) if is_number else None

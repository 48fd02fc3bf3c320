"""The step from which a workflow starts again."""

from collections.abc import Sequence
from typing import NamedTuple

from dbos_tui import payloads
from dbos_tui.actions.declaration import Param, Request
from dbos_tui.actions.draft import Draft, text_of
from dbos_tui.db.connection import Connection, in_batches
from dbos_tui.db.queries.checkpoints import CHILD_RESULT, Span, Split, split_at
from dbos_tui.db.queries.lineage import IDS_AT_ONCE
from dbos_tui.db.queries.payloads import read_payloads
from dbos_tui.db.queries.steps import read_endings
from dbos_tui.diagnosis.failed_step import failed_step
from dbos_tui.model import status
from dbos_tui.model.stored import Slot, Stored
from dbos_tui.model.workflow import Step, Workflow
from dbos_tui.sdk.steps import first_step_id

STEP = Param(
    "step", "From step", "the first step to run again (default: the failed one, else the first)", int, "N"
)
LARGEST_STEP = 2**31 - 1


class Ending(NamedTuple):
    failed: Step | None  # the step whose error ended the workflow, without its payloads
    last: int | None  # the last recorded step

    @property
    def retry_from(self) -> int:
        if self.failed:
            return self.failed.function_id
        return 0 if self.last is None else self.last + 1

    @property
    def failed_child(self) -> str | None:
        return self.failed.child_id if self.failed and self.failed.name == CHILD_RESULT else None


def endings_of(db: Connection, workflows: Sequence[Workflow]) -> dict[str, Ending]:
    endings = {}
    for batch in in_batches(workflows, IDS_AT_ONCE):
        stored = read_payloads(db, [each.id for each in batch if each.status == status.ERROR], [Slot.ERROR])
        for workflow_id, steps in read_endings(db, [each.id for each in batch]).items():
            failed = _failed(stored[workflow_id].error, steps) if workflow_id in stored else None
            endings[workflow_id] = Ending(
                failed and Step(failed.function_id, failed.name, child_id=failed.child_id),
                steps[-1].function_id if steps else None,
            )
    return endings


def _failed(error: Stored | None, steps: Sequence[Step]) -> Step | None:
    last_error = steps[-1].error if steps else None
    # The usual case, which needs no decoding.
    if error and last_error and last_error.text == error.text:
        return steps[-1]
    return failed_step(error, steps)


def steps_in_words(span: Span) -> str:
    more = f" and {span.count - len(span.first):,} more" if span.count > len(span.first) else ""
    return ", ".join(f"{step.function_id} {step.name}" for step in span.first) + more or "no recorded step"


class Restart(NamedTuple):
    start: int
    split: Split
    objection: str | None


def choose_restart(db: Connection, request: Request, draft: Draft, workflow: Workflow, verb: str) -> Restart:
    """For a fork or a rewind. It writes the headline, and what the choice means, into the draft."""
    ending = endings_of(db, [workflow])[workflow.id]
    default = ending.failed.function_id if ending.failed else _first_step(db, workflow)
    draft.defaults[STEP.name] = str(default)
    asked = text_of(request, STEP.name)
    is_number = asked is not None and _is_step_number(asked)
    start = int(asked) if asked and is_number else default
    split = split_at(db, workflow.id, start)
    named = [f" ({step.name})" for step in split.dropped.first if step.function_id == start]
    draft.headline = f"{verb} {workflow.id} from step {start}{''.join(named)}"
    draft.facts.append(("Keeps", steps_in_words(split.kept)))
    draft.logged[STEP.name] = start
    if split.repeated.count:
        draft.warnings.append(f"Succeeded, and will run again: {steps_in_words(split.repeated)}.")
    if ending.failed and start > default:
        draft.warnings.append(f"The error of step {default} is kept, so it will fail in the same way.")
    elif ending.failed_child and start == default:
        draft.warnings.append(
            f"This step reads child {ending.failed_child}, and fails again if that is still failed."
            " Retry takes the child too."
        )
    if asked and not is_number:
        return Restart(start, split, f"--step takes a step's number, not '{asked}'")
    # One more is allowed, for the step after a wait that took two numbers.
    beyond = start > (ending.last or 0) + 2 and not request.forced
    last = "it has no recorded step" if ending.last is None else f"its last step is {ending.last}"
    return Restart(start, split, f"there is no step {start}: {last}; --force goes ahead" if beyond else None)


def _first_step(db: Connection, workflow: Workflow) -> int:
    if first_step_id(payloads.language_of(workflow.serialization)) == 0:
        return 0
    return 0 if split_at(db, workflow.id, 1).kept.count else 1


def _is_step_number(text: str) -> bool:
    return text.isascii() and text.isdigit() and len(text) <= 10 and int(text) <= LARGEST_STEP

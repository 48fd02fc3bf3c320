"""Matches a workflow's error to one of its steps. This picks the step to show, not the one to rerun."""

from collections.abc import Sequence

from dbos_tui import payloads
from dbos_tui.diagnosis.restart.first_step import StepHistory
from dbos_tui.model.restart import Checkpoint
from dbos_tui.model.stored import Stored
from dbos_tui.model.values import Call, Error, ErrorSummary, Value
from dbos_tui.payloads.errors import summary_of
from dbos_tui.payloads.tree import values_in
from dbos_tui.sdk.built_in_steps import mismatched_step
from dbos_tui.sdk.languages import sdk_named

MOST_COMPARED = 50
# A shorter message could turn up inside another by chance.
_QUOTABLE_CHARS = 8


def failed_step(workflow_error: Stored | None, steps: StepHistory) -> Checkpoint | None:
    """Return the step to show as the cause of a workflow's error, if there is one.

    That is the unhandled failure with the same error, else the last unhandled one. A failure that the
    workflow handled counts only if the workflow raised its error again.
    """
    candidates = steps.open or steps.failed
    # A read that only passes on the error of a step, as Go's select does, is not where it arose.
    own = [step for step in candidates if step.name != "DBOS.select"] or candidates
    if steps.open and len(own) == 1:
        return own[0]
    same = workflow_error and _step_with_error(workflow_error, own[-MOST_COMPARED:], is_open=bool(steps.open))
    return same or (own[-1] if steps.open else None)


def _step_with_error(error: Stored, candidates: Sequence[Checkpoint], *, is_open: bool) -> Checkpoint | None:
    """Return the last candidate whose error is the given one, or is wrapped or quoted by it."""
    chain = payloads.error_chain(payloads.decode(error)) if candidates else ()
    for step in reversed(candidates):
        if step.error is None:
            continue
        if (step.error.text, step.error.size) == (error.text, error.size):
            return step
        payload = payloads.decode(step.error)
        root = payloads.root_error(payload)
        # Go wraps an error by quoting it, and Python's pickles drop the cause of `raise ... from`.
        sdk = sdk_named(payload.language)
        may_be_quoted = is_open or (sdk is not None and sdk.steps.errors_wrap_as_text)
        quotable = len(root.message) >= _QUOTABLE_CHARS and may_be_quoted
        if payload.readable and (
            root in chain or (quotable and any(root.message in e.message for e in chain))
        ):
            return step
    return None


def diverging_step(workflow_id: str, error: Stored | None) -> int | None:
    """Return the ID of the step where the code diverged from its recorded steps, if the error names one."""
    chain = payloads.error_chain(payloads.decode(error)) if error else ()
    found = (mismatched_step(workflow_id, link.message) for link in chain)
    return next((step for step in found if step is not None), None)


def holds_error(output: Stored | None, error: Stored | None) -> bool:
    """Return whether a step returned, as a value, the error that the workflow then raised."""
    if output is None or error is None:
        return False
    chain = payloads.error_chain(payloads.decode(error))
    return any(_as_summary(each) in chain for each in values_in(payloads.decode(output).value))


def _as_summary(value: Value) -> ErrorSummary | None:
    """Return the value's error summary if it looks like an error.

    In a step's output, a pickled exception of the application's looks like any call with one string.
    """
    match value:
        case Error():
            return summary_of(value)
        case Call(type_name, [str(message)]):
            return summary_of(Error(type_name, message))
    return None

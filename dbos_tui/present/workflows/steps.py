"""Turns recorded rows into the lines that people read: one for a wait, and one for a step's attempts."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from dbos_tui import payloads
from dbos_tui.frameworks import framework_of, is_plumbing
from dbos_tui.frameworks.declaration import Framework
from dbos_tui.model.stored import Stored
from dbos_tui.model.times import SECOND
from dbos_tui.model.workflow import Step, Workflow
from dbos_tui.present.payloads.rendering import one_line
from dbos_tui.sdk.durable_retries import is_backoff
from dbos_tui.sdk.steps import WAITING, StepKind, kind_of
from dbos_tui.text.units import size

SUMMARY_CHARS = 200
RECEIVING = (StepKind.RECEIVE, StepKind.GET_EVENT)


@dataclass(frozen=True, slots=True)
class StepLine:
    """A step with its payloads already read, so that drawing it decodes nothing."""

    step: Step  # of several attempts, the last
    kind: StepKind
    value: str  # the error or output in one line; empty for nothing
    wake_at: int | None = None  # the end of a sleep, or the deadline of a wait
    unanswered: bool = False  # a deadline whose recv or getEvent has not ended
    timed_out: bool = False
    attempts: int = 1
    first_attempt_at: int | None = None  # where there were several
    retry_at: int | None = None  # the end of the back-off after its last attempt
    workflow_ended_at: int | None = None

    @property
    def waits(self) -> bool:
        return self.kind in WAITING

    @property
    def started_at(self) -> int | None:
        return self.first_attempt_at or self.step.started_at


def summary_of(stored: Stored) -> str:
    """Return a stored value as one short line, or only its size if it was not read whole."""
    if not stored.whole:
        return f"({size(stored.size)})"
    return one_line(payloads.decode(stored), SUMMARY_CHARS)


def step_lines(
    steps: Iterable[Step],
    previous: Step | None = None,
    first_id: int | None = None,
    workflow: Workflow | None = None,
    *,
    every_row: bool = False,
) -> Iterator[StepLine]:
    """Return the lines for consecutive steps. `previous` is the row before them, which has its own line."""
    lines = _line_for_each_row(steps, previous, first_id, workflow.ended_at if workflow else None)
    return lines if every_row else _folded(lines, previous, framework_of(workflow))


def _line_for_each_row(
    steps: Iterable[Step], previous: Step | None, first_id: int | None, ended_at: int | None
) -> Iterator[StepLine]:
    for step in steps:
        kind = kind_of(step, previous, first_id)
        if step.error:
            line = StepLine(step, kind, summary_of(step.error))
        elif kind in (StepKind.SLEEP, StepKind.TIMEOUT) and step.output:
            wake_at = payloads.wake_time_ms(step.output)
            answered = previous is not None and previous.function_id == step.function_id - 1
            value = "" if wake_at is not None else summary_of(step.output)
            line = StepLine(step, kind, value, wake_at, kind is StepKind.TIMEOUT and not answered)
        else:
            value = _output(step, kind)
            line = StepLine(step, kind, value, timed_out=kind in RECEIVING and not value)
        yield replace(line, workflow_ended_at=ended_at)
        previous = step


def _output(step: Step, kind: StepKind) -> str:
    # Go and Java store an empty output for steps that return nothing.
    if step.output is None or step.output.size == 0 or kind is StepKind.PUBLISH:
        return ""
    if kind is not StepKind.WORK and step.output.whole and payloads.is_null(payloads.decode(step.output)):
        return ""
    return summary_of(step.output)


def _folded(
    lines: Iterable[StepLine], previous: Step | None, framework: Framework | None
) -> Iterator[StepLine]:
    """Yield step lines with each deadline, back-off and retry attempt merged into the line of its step.

    A framework's internal steps are left out.
    """
    held = StepLine(previous, kind_of(previous, None), "", attempts=0) if previous else None
    for line in lines:
        if held and (merged := _merged(held, line, framework)):
            held = merged
        elif not _only_serves_framework(line, framework):
            if held and held.step is not previous:
                yield held
            held = line
    if held and held.step is not previous:
        yield held


def _only_serves_framework(line: StepLine, framework: Framework | None) -> bool:
    if line.step.failed:
        return False
    if framework and framework.waits_for and (line.kind is StepKind.TIMEOUT or line.timed_out):
        return True
    return is_plumbing(line.step.name, framework.name if framework else None)


def _merged(held: StepLine, line: StepLine, framework: Framework | None) -> StepLine | None:
    """Return `held` merged with the next `line` if that is its deadline, back-off or next attempt; else
    None.
    """
    if line.kind is StepKind.TIMEOUT:
        is_its_deadline = held.kind in RECEIVING and line.step.function_id == held.step.function_id + 1
        return _with_deadline(held, line.wake_at) if is_its_deadline else None
    if not held.step.failed or held.kind is not StepKind.WORK:
        return None
    if line.kind is StepKind.SLEEP and held.retry_at is None:
        by_framework = framework is not None and not framework.retries_at_once
        return (
            replace(held, retry_at=line.wake_at) if by_framework or is_backoff(line.step, held.step) else None
        )
    began_after = (line.step.started_at or 0) >= (held.step.completed_at or 0)
    was_retried = held.retry_at is not None or (framework is not None and framework.retries_at_once)
    if line.step.name == held.step.name and began_after and was_retried:
        first_at = held.started_at if held.attempts else None
        return replace(line, attempts=held.attempts + 1, first_attempt_at=first_at)
    return None


def _with_deadline(wait: StepLine, deadline: int | None) -> StepLine:
    """Return the wait with `timed_out` decided by its deadline.

    Its value cannot decide that: null may be a real message, and Go times out with an error.
    """
    if deadline is None or wait.step.completed_at is None or not (wait.timed_out or wait.step.failed):
        return wait
    return replace(wait, timed_out=wait.step.completed_at > deadline - SECOND)

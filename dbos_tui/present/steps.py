"""A step as one line that says what it was."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from dbos_tui import payloads
from dbos_tui.model import status
from dbos_tui.model.stored import Stored
from dbos_tui.model.times import span
from dbos_tui.model.workflow import Step
from dbos_tui.present.payloads import one_line
from dbos_tui.present.tables import status_glyph, status_label
from dbos_tui.sdk.steps import WAITING, Kind, kind_of
from dbos_tui.text.columns import Clock, Column, Tone, Toned
from dbos_tui.text.units import size

SUMMARY_CHARS = 200


@dataclass(frozen=True, slots=True)
class StepLine:
    """A step with its payloads already read, so that drawing it decodes nothing."""

    step: Step
    kind: Kind
    value: str  # the error or output in one line; empty for nothing
    wake_at: int | None = None
    unanswered: bool = False  # a deadline whose recv or getEvent has not ended

    @property
    def waits(self) -> bool:
        return self.kind in WAITING


def summary_of(stored: Stored) -> str:
    if not stored.whole:
        return f"({size(stored.size)})"
    return one_line(payloads.decode(stored), SUMMARY_CHARS)


def step_lines(
    steps: Iterable[Step], previous: Step | None = None, first_id: int | None = None
) -> Iterator[StepLine]:
    for step in steps:
        kind = kind_of(step, previous, first_id)
        if step.error:
            yield StepLine(step, kind, summary_of(step.error))
        elif kind in (Kind.SLEEP, Kind.TIMEOUT) and step.output:
            wake_at = payloads.wake_time_ms(step.output)
            answered = previous is not None and previous.function_id == step.function_id - 1
            value = "" if wake_at is not None else summary_of(step.output)
            yield StepLine(step, kind, value, wake_at, kind is Kind.TIMEOUT and not answered)
        else:
            yield StepLine(step, kind, _output(step, kind))
        previous = step


def _output(step: Step, kind: Kind) -> str:
    # Go and Java store an empty output for steps that return nothing.
    if step.output is None or step.output.size == 0 or kind is Kind.PUBLISH:
        return ""
    if kind is not Kind.WORK and step.output.whole and payloads.is_nothing(payloads.decode(step.output)):
        return ""
    return summary_of(step.output)


def _is_waiting(line: StepLine, clock: Clock) -> bool:
    return (line.kind is Kind.SLEEP or line.unanswered) and (line.wake_at or 0) > clock.now


def outcome(line: StepLine, clock: Clock) -> Toned:
    if line.step.error:
        return status_glyph(status.ERROR)
    if _is_waiting(line, clock):
        return status_glyph(status.DELAYED)
    return Toned("→", Tone.BUSY) if line.kind is Kind.CHILD_START else status_glyph(status.SUCCESS)


def step_name(line: StepLine) -> Toned:
    if line.kind in (Kind.WORK, Kind.CHILD_START):
        return Toned(line.step.name or "(unnamed)")
    return Toned("timeout" if line.kind is Kind.TIMEOUT else line.step.name.removeprefix("DBOS."), Tone.MUTED)


def story(line: StepLine, clock: Clock) -> Toned:
    """What came of the step, in the terms of its kind."""
    step, tone = line.step, Tone.BAD if line.step.error else Tone.MUTED
    if line.kind is Kind.CHILD_START and not step.error:
        state = status_label(step.child_status) if step.child_status else Toned("(not found)", Tone.MUTED)
        return Toned(
            f"child {step.child_id} {state.text}", Tone.BAD if state.tone is Tone.BAD else Tone.PLAIN
        )
    if step.child_id:
        return Toned(f"from {step.child_id}" + (f": {line.value}" if line.value else ""), tone)
    if step.error:
        return Toned(line.value, tone)
    if line.wake_at is not None:
        when = clock.short(line.wake_at)
        if line.kind is Kind.TIMEOUT:
            return Toned(
                f"waiting for a message or event until {when}" if line.unanswered else f"set for {when}", tone
            )
        return Toned(f"{'wakes' if line.wake_at > clock.now else 'woke'} at {when}", tone)
    if line.kind in (Kind.RECEIVE, Kind.GET_EVENT):
        waited = "" if step.took is None else f" after {span(step.took)}"
        return Toned(f"got {line.value}{waited}" if line.value else f"nothing{waited}", tone)
    return Toned(f"key {step.key}" if step.key is not None else line.value, tone)


def _took(line: StepLine) -> str:
    return "" if line.kind in (Kind.CHILD_START, Kind.TIMEOUT) else span(line.step.took)


STEP_COLUMNS: tuple[Column[StepLine], ...] = (
    Column("#", lambda line, _: Toned(str(line.step.function_id), Tone.MUTED), right=True),
    Column("", outcome),
    Column("STEP", lambda line, _: step_name(line), least=10, most=32),
    Column("", lambda line, _: Toned("copied" if line.step.copied else "", Tone.MUTED), yields=1),
    Column("TOOK", lambda line, _: _took(line), right=True, yields=2),
    Column("RESULT", story, least=12, most=SUMMARY_CHARS),
)

"""The columns of a step listing: each step's glyph, name, duration and result."""

from dbos_tui.model import status
from dbos_tui.model.times import SECOND, span
from dbos_tui.model.words import count_of
from dbos_tui.present.tables import status_glyph, status_label
from dbos_tui.present.workflows.steps import RECEIVING, SUMMARY_CHARS, StepLine
from dbos_tui.sdk.steps import StepKind
from dbos_tui.text.columns import Clock, Column, Tone, Toned


def _is_open(line: StepLine) -> bool:
    """Return whether the step is a sleep or an unanswered wait, for which only a wake-up time is recorded."""
    return line.wake_at is not None and (line.kind is StepKind.SLEEP or line.unanswered)


def _was_cut_short(line: StepLine) -> bool:
    """Return whether the workflow ended during this sleep or wait."""
    ended_at = line.workflow_ended_at
    if ended_at is None or not _is_open(line):
        return False
    # SQLite may round a workflow's end down to the second.
    return line.unanswered or ended_at + SECOND < (line.wake_at or 0)


def _is_waiting(line: StepLine, clock: Clock) -> bool:
    if line.workflow_ended_at is not None:
        return False
    return (
        line.unanswered or line.retry_at is not None or (_is_open(line) and (line.wake_at or 0) > clock.now)
    )


def step_glyph(line: StepLine, clock: Clock) -> Toned:
    """Return the glyph for a step: waiting, failed, timed out, started a child, or succeeded."""
    if _is_waiting(line, clock):
        return status_glyph(status.DELAYED)
    if line.step.error:
        return status_glyph(status.ERROR)
    if line.timed_out or _was_cut_short(line):
        return status_glyph(status.CANCELLED)
    return Toned("→", Tone.BUSY) if line.kind is StepKind.CHILD_START else status_glyph(status.SUCCESS)


def step_name(line: StepLine) -> Toned:
    if line.kind in (StepKind.WORK, StepKind.CHILD_START):
        return Toned(line.step.name or "(unnamed)")
    if line.kind is StepKind.TIMEOUT:
        return Toned("wait" if line.unanswered else "deadline", Tone.MUTED)
    return Toned(line.step.name.removeprefix("DBOS."), Tone.MUTED)


def step_result(line: StepLine, clock: Clock) -> Toned:
    """Return the RESULT cell: the step's output or error, or how its wait, child or attempts went."""
    step, tone = line.step, Tone.BAD if line.step.error else Tone.MUTED
    if line.kind is StepKind.CHILD_START and not step.error:
        state = status_label(step.child_status) if step.child_status else Toned("(not found)", Tone.MUTED)
        return Toned(
            f"child {step.child_id} {state.text}", Tone.BAD if state.tone is Tone.BAD else Tone.PLAIN
        )
    if step.child_id:
        return Toned(f"from {step.child_id}" + (f": {line.value}" if line.value else ""), tone)
    if line.wake_at is not None:
        return Toned(_sleep_or_deadline(line, line.wake_at, clock), tone)
    if line.kind in RECEIVING:
        return Toned(_ended_wait(line), tone)
    if line.attempts > 1 or line.retry_at is not None:
        return Toned(_attempts(line, clock) + (f": {line.value}" if line.value else ""), tone)
    return Toned(f"key {step.key}" if step.key is not None and not step.error else line.value, tone)


def _sleep_or_deadline(line: StepLine, wake_at: int, clock: Clock) -> str:
    when = clock.short(wake_at)
    if line.kind is StepKind.SLEEP:
        if _was_cut_short(line):
            return f"the workflow ended before it woke at {when}"
        return f"{'wakes' if _is_waiting(line, clock) else 'woke'} at {when}"
    if not line.unanswered:
        return f"set for {when}"
    if _was_cut_short(line):
        return "the workflow ended with nothing received"
    if wake_at > clock.now:
        return f"waiting for a message or event until {when}"
    return f"timed out at {when}, which no process has recorded yet"


def _ended_wait(line: StepLine) -> str:
    waited = "" if line.step.took is None else f" after {span(line.step.took)}"
    if line.timed_out:
        return f"timed out{waited}" + (f": {line.value}" if line.value else "")
    return line.value if line.step.error else f"received {line.value or 'null'}{waited}"


def _attempts(line: StepLine, clock: Clock) -> str:
    failed = count_of(line.attempts, "failed attempt")
    if line.retry_at is not None and line.workflow_ended_at is None:
        when = clock.short(line.retry_at)
        if line.retry_at > clock.now:
            return f"backing off after {failed}, until {when}"
        return f"due to try again since {when}, after {failed}"
    return failed if line.step.failed else f"after {count_of(line.attempts - 1, 'failed attempt')}"


def step_duration(line: StepLine) -> str:
    """Return how long a step took over all its attempts, or an empty string where that means nothing."""
    if line.kind in (StepKind.CHILD_START, StepKind.TIMEOUT) or _was_cut_short(line):
        return ""
    if line.first_attempt_at is None or line.step.completed_at is None:
        return span(line.step.took)
    return span(max(line.step.completed_at - line.first_attempt_at, 0))


STEP_COLUMNS: tuple[Column[StepLine], ...] = (
    Column("#", lambda line, _: Toned(str(line.step.function_id), Tone.MUTED), right=True),
    Column("", step_glyph),
    Column("STEP", lambda line, _: step_name(line), least=10, most=32),
    Column("", lambda line, _: Toned("copied" if line.step.copied else "", Tone.MUTED), drop_priority=1),
    Column("TOOK", lambda line, _: step_duration(line), right=True, drop_priority=2),
    Column("RESULT", step_result, least=12, most=SUMMARY_CHARS),
)

"""Works out from a workflow's last steps whether it is running, waiting or retrying."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import takewhile

from dbos_tui import payloads
from dbos_tui.diagnosis.errors.quoting import quoted_error
from dbos_tui.model import status
from dbos_tui.model.diagnosis_facts import (
    ExecutorActivity,
    FailingStep,
    LastSteps,
    Progress,
    UnreadMessages,
    Wait,
)
from dbos_tui.model.thresholds import CLOCK_SKEW
from dbos_tui.model.times import SECOND
from dbos_tui.model.workflow import Step, Workflow
from dbos_tui.sdk.durable_retries import is_backoff
from dbos_tui.sdk.languages import SDKS, sdk_that_wrote
from dbos_tui.sdk.steps import StepKind, kind_of


def progress_of(
    tail: LastSteps, children: Iterable[Workflow], unread: Iterable[UnreadMessages], now: int
) -> Progress:
    """Return what a workflow is doing, from its last steps, active children and unread messages."""
    last = tail.last
    wait, until = _wait_in(last)
    if (until or 0) <= now:
        # Steps can run beside a wait. One that ran out before the last of them was abandoned.
        beside = (
            each
            for each in map(_wait_in, tail.waits)
            if (each[1] or 0) > max(tail.moved_at or now, until or 0)
        )
        wait, until = max(beside, key=lambda each: each[1] or 0, default=(wait, until))
    # A finished recv or getEvent is recorded before its deadline row, and is the step to name.
    named = last[:-1] if _wait_has_returned(last) else last
    return Progress(
        read_at=now,
        last_step=named[-1].name if named else None,
        last_step_at=tail.moved_at,
        wait=wait,
        wait_until=until,
        children=tuple(sorted(children, key=lambda child: child.position)),
        unread=tuple(unread),
        failing=_failing_step(tail),
    )


def _failing_step(tail: LastSteps) -> FailingStep | None:
    """Return the step that failed last, if none has succeeded since, with the sleep that followed it."""
    if not tail.failures:
        return None
    last = tail.failures[-1]
    attempts = list(takewhile(lambda step: step.name == last.name, reversed(tail.failures)))
    sleeps = [
        pair[-1]
        for pair in (tail.last, *tail.waits)
        if len(pair) == 2 and pair[1].function_id > last.function_id
        if kind_of(pair[1], pair[0]) is StepKind.SLEEP
    ]
    sleep = min(sleeps, key=lambda step: step.function_id, default=None)
    return FailingStep(
        last.name,
        failures=len(attempts),
        since=attempts[-1].completed_at,
        error_type=quoted_error(payloads.decode(last.error)).type if last.error else "an error",
        sleeps_until=payloads.wake_time_ms(sleep.output) if sleep and sleep.output else None,
        is_durable_retry=sleep is not None and sleep is tail.last[-1] and is_backoff(sleep, last),
    )


def _wait_has_returned(tail: Sequence[Step]) -> bool:
    """Return whether the last two steps are a finished recv or getEvent and its deadline."""
    return (
        len(tail) == 2
        and tail[1].function_id - tail[0].function_id == 1
        and kind_of(tail[1], tail[0]) is StepKind.TIMEOUT
    )


def _wait_in(tail: Sequence[Step]) -> tuple[Wait | None, int | None]:
    """Return the kind and end time of the sleep or message wait that these steps end in, else two Nones."""
    if not tail or tail[-1].name != "DBOS.sleep" or tail[-1].output is None or _wait_has_returned(tail):
        return None, None
    last, previous = tail[-1], tail[-2] if len(tail) > 1 else None
    assert last.output
    until = payloads.wake_time_ms(last.output)
    if until is None:
        return None, None
    # A length outweighs a gap, which a concurrent step also leaves. But Java, the one SDK that leaves
    # such a row untagged, gives a timeout a length too.
    ends_at_waking = (last.took or 0) >= SECOND and abs((last.completed_at or 0) - until) < SECOND
    sdk = sdk_that_wrote(last.output.tag, last.output.text)
    if ends_at_waking and not (sdk.steps.timeouts_have_length if sdk else last.output.tag is None):
        return Wait.SLEEP, until
    # Only Python writes seconds, which tells its numbering even where no tag names the language.
    value = payloads.decode(last.output).value
    in_seconds = isinstance(value, int | float) and value < until
    gap = last.function_id - previous.function_id if previous else None
    first_id = next(each.steps.first_id for each in SDKS if each.steps.sleeps_in_seconds == in_seconds)
    if kind_of(last, previous, first_id) is StepKind.TIMEOUT:
        return Wait.MESSAGE, until
    # The IDs that a durable retry reserves hide the gap, but those releases give a real sleep a length.
    if gap is not None and gap > 2 and last.took is not None and last.took < SECOND:
        return Wait.MESSAGE, until
    return Wait.SLEEP, until


def is_waiting(progress: Progress | None, now: int) -> bool:
    """Return whether the workflow is in a sleep or message wait whose end time has not come."""
    return progress is not None and (progress.wait_until or 0) > now


def has_late_message(progress: Progress | None, grace: int) -> bool:
    """Return whether the workflow waits for a message, and one has been unread for `grace` ms."""
    if progress is None or progress.wait is not Wait.MESSAGE:
        return False
    return any(progress.read_at - each.since >= grace for each in progress.unread)


def open_wait(progress: Progress | None, now: int) -> Wait | None:
    """Return the kind of wait that the workflow is in now, if any."""
    return progress.wait if progress and is_waiting(progress, now) else None


def waits_by_design(workflow: Workflow, progress: Progress | None, now: int) -> bool:
    """Return whether the workflow is not PENDING, or waits for a sleep, a message or a child."""
    return (
        workflow.status != status.PENDING or is_waiting(progress, now) or bool(progress and progress.children)
    )


def last_progress_at(workflow: Workflow, progress: Progress | None, now: int) -> int:
    """Return when the workflow last made progress: it started, recorded a step or was due to wake."""
    times = [workflow.created_at, workflow.updated_at, workflow.started_at]
    if workflow.status == status.ENQUEUED:
        times.append(workflow.delay_until)
    if progress:
        times += [progress.last_step_at, None if is_waiting(progress, now) else progress.wait_until]
    return max(time for time in times if time is not None)


def signs_in(
    started: Iterable[Workflow], progress: Mapping[str, Progress], now: int
) -> Iterator[ExecutorActivity]:
    """Yield the times at which executors were active, taken from each workflow's start and last step."""
    for each in started:
        own = progress.get(each.id)
        for time in (
            own.last_step_at if own else None,
            each.updated_at if each.status == status.PENDING else None,
        ):
            if time and time <= now + CLOCK_SKEW:
                yield ExecutorActivity(each.app, each.version, each.executor, each.queue, time)


def newest_signs(signs: Iterable[ExecutorActivity], since: int) -> tuple[ExecutorActivity, ...]:
    """Return the newest activity from `since` on, for each application, version, executor and queue."""
    recent = sorted((sign for sign in signs if sign.at >= since), key=lambda sign: sign.at)
    return tuple({(sign.app, sign.version, sign.executor, sign.queue): sign for sign in recent}.values())

"""Recognises the rows that one step with Python's `durable_retries` leaves.

Such a step reserves two IDs for each retry that it may need. Attempt i is recorded at its first ID
plus 2i, and the back-off after a failed attempt as a sleep under the next ID.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, Protocol

from dbos_tui.sdk.built_in_steps import SLEEP
from dbos_tui.sdk.languages.python import PYTHON


class RecordedStep(Protocol):
    """The fields that `Step` and `Checkpoint` have in common."""

    @property
    def function_id(self) -> int: ...
    @property
    def name(self) -> str: ...
    @property
    def failed(self) -> bool: ...
    @property
    def child_id(self) -> str | None: ...
    @property
    def started_at(self) -> int | None: ...
    @property
    def completed_at(self) -> int | None: ...


class DurableRetries(NamedTuple):
    """The step IDs in one workflow that are earlier attempts, back-offs, or reserved and unused."""

    earlier_attempts: frozenset[int] = frozenset()  # failed, and the SDK chose to try again
    backoffs: frozenset[int] = frozenset()  # the sleep after each of those
    reserved: tuple[range, ...] = ()  # kept for attempts that were never needed

    def is_reserved(self, function_id: int) -> bool:
        return any(function_id in ids for ids in self.reserved)

    def first_attempt(self, function_id: int) -> int:
        """Return the step ID of the first attempt of the retried step at `function_id`, or that ID if not
        retried.
        """
        while function_id - 2 in self.earlier_attempts:
            function_id -= 2
        return function_id


def durable_retries(steps: Sequence[RecordedStep], language: str | None) -> DurableRetries:
    """Return the attempts, back-offs and unused IDs among consecutive rows of one workflow."""
    if language not in (None, PYTHON.name):
        return DurableRetries()
    following = [*steps[2:], None]
    earlier = frozenset(
        attempt.function_id
        for attempt, sleep, after in zip(steps, steps[1:], following, strict=False)
        if is_backoff(sleep, attempt)
        if after is None or after.function_id > sleep.function_id + 1 or after.name == attempt.name
    )
    return DurableRetries(earlier, frozenset(n + 1 for n in earlier), tuple(_reserved_ids(steps, earlier)))


def is_backoff(step: RecordedStep, previous: RecordedStep | None) -> bool:
    """Return whether `step` is the sleep after a failed attempt.

    The SDK writes both rows from one reading of the clock, which a sleep in the program's own
    `except` block does not share.
    """
    return (
        previous is not None
        and step.name == SLEEP
        and previous.failed
        and _is_users_step(previous)
        and step.function_id == previous.function_id + 1
        and step.started_at is not None
        and step.started_at == previous.completed_at
    )


def _is_users_step(step: RecordedStep) -> bool:
    return not step.name.startswith("DBOS.") and step.child_id is None


def _reserved_ids(steps: Sequence[RecordedStep], earlier: frozenset[int]) -> Iterator[range]:
    """Yield the ranges of step IDs that the SDK reserved for retry attempts that were not needed.

    A step that succeeds at once leaves only the gap, as do parallel steps that never ended. So without an
    earlier attempt of that name, a gap counts only after a success that ran beside nothing.
    """
    retried_names = {step.name for step in steps if step.function_id in earlier}
    for before, step, after in zip([None, *steps], steps, steps[1:], strict=False):
        unused = (after.function_id - step.function_id - 1) // 2 * 2
        if unused and _is_users_step(step):
            ran_alone = _ended_before(step, after) and (before is None or _ended_before(before, step))
            if step.name in retried_names or (ran_alone and not step.failed):
                yield range(step.function_id + 1, step.function_id + 1 + unused)


def _ended_before(first: RecordedStep, second: RecordedStep) -> bool:
    if first.completed_at is None or second.started_at is None:
        return False
    return first.completed_at <= second.started_at

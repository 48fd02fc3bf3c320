"""Compares the calls that a workflow's body makes with its recorded steps."""

from collections.abc import Callable
from typing import Any, NamedTuple

CHILD_RESULT = "DBOS.getResult"
SLEEP = "DBOS.sleep"
# These record their deadline as a sleep under the next ID, as soon as they begin to wait.
WAITS = ("DBOS.recv", "DBOS.getEvent", "DBOS.get_events")


class MadeCall(NamedTuple):
    function_id: int | None  # a wait for a child's result gets its ID only when the result comes
    name: str
    arguments: dict[str, Any] | None
    location: str | None


class RunnerVerdict(NamedTuple):
    replay: str
    reason: str
    location: str | None = None
    next: MadeCall | None = None
    stack: str | None = None


class Comparison:
    """Compares the calls that a replayed workflow makes with its recorded steps.

    `last_id` returns the highest function ID that the workflow has taken so far.
    """

    def __init__(self, steps: list[dict[str, Any]], last_id: Callable[[], int]) -> None:
        self.recorded = {step["function_id"]: step for step in steps}
        self.answered: dict[int, MadeCall] = {}
        self.unrecorded: list[MadeCall] = []
        self.has_returned = False
        self._last_id = last_id

    def note(self, call: MadeCall) -> RunnerVerdict | None:
        """Record a call that the code made. Return a "diverges" verdict if its step ID is recorded under
        another name.
        """
        if call.function_id is None or call.function_id not in self.recorded:
            self.unrecorded.append(call)
        elif self._name_at(call.function_id) == call.name:
            self.answered[call.function_id] = call
        else:
            return self._divergence(call, self._name_at(call.function_id))
        return None

    def left_over(self) -> list[int]:
        """Return the IDs of the recorded steps that the replayed workflow has not called."""
        last = self._last_id()
        return sorted(
            number
            for number, step in self.recorded.items()
            if number not in self.answered
            # The SDK passes over a wait's deadline and a patch's marker without asking for them.
            if not (number <= last and step["function_name"].startswith((SLEEP, "DBOS.patch-")))
        )

    def conclude(self, body_location: str | None) -> RunnerVerdict:
        """Return whether the replay matches the recorded steps, diverges from them or cannot tell.

        Call this once the workflow has returned, or waits only for calls that have no record.
        """
        left = self.left_over()
        if self.has_returned and not left:
            return RunnerVerdict("matches", "the code made the recorded calls, and then finishes")
        if self.has_returned:
            reason = f"step {left[0]}: recorded {self._name_at(left[0])}, but the code now finishes before it"
            return RunnerVerdict("diverges", reason, body_location)
        calls = [
            call._replace(function_id=call.function_id or self._last_id() + 1) for call in self.unrecorded
        ]
        calls.sort(key=lambda call: call.function_id or 0)
        first = calls[0]
        if not left:
            reason = f"the code made the recorded calls, and comes to {first.name}"
            return RunnerVerdict("matches", reason, first.location, first)
        return next(filter(None, (self._conflict(call, left) for call in calls)), None) or RunnerVerdict(
            "unknown",
            f"step {first.function_id}: {first.name} has no record, so the replay cannot go on to"
            f" the recorded step {left[0]} ({self._name_at(left[0])})",
            first.location,
            first,
        )

    def _conflict(self, call: MadeCall, left: list[int]) -> RunnerVerdict | None:
        """Return a "diverges" verdict if this unrecorded call contradicts a recorded step in `left`, else
        None.
        """
        number = call.function_id or 0
        if number in left and self._name_at(number) != call.name:
            return self._divergence(call, self._name_at(number))
        if number + 1 not in left:
            return None
        following = self._name_at(number + 1)
        if call.name in WAITS:
            return self._divergence(call._replace(function_id=number + 1), following)
        if following == SLEEP:
            return self._divergence(call, "a wait for a message or event")
        return None

    def _name_at(self, number: int) -> str:
        return str(self.recorded[number]["function_name"])

    def _divergence(self, call: MadeCall, recorded: str) -> RunnerVerdict:
        reason = f"step {call.function_id}: recorded {recorded}, but the code now calls {call.name}"
        return RunnerVerdict("diverges", reason, call.location, call)

"""Classifies recorded steps. The SDKs record their own operations as steps named `DBOS.something`."""

from enum import Enum, auto

from dbos_tui.model.times import SECOND
from dbos_tui.model.workflow import Step
from dbos_tui.sdk.built_in_steps import WAITS_WITH_DEADLINE, StepRole, role_of
from dbos_tui.sdk.languages import SDKS, sdk_named


class StepKind(Enum):
    WORK = auto()
    SLEEP = auto()
    TIMEOUT = auto()  # recorded as a sleep, but only the deadline of a recv or getEvent
    RECEIVE = auto()
    GET_EVENT = auto()
    CHILD_START = auto()
    CHILD_RESULT = auto()
    PUBLISH = auto()
    BUILT_IN = auto()


WAITING = (StepKind.SLEEP, StepKind.TIMEOUT, StepKind.RECEIVE, StepKind.GET_EVENT, StepKind.CHILD_RESULT)

_BY_NAME = {
    "DBOS.sleep": StepKind.SLEEP,
    "DBOS.recv": StepKind.RECEIVE,
    "DBOS.getEvent": StepKind.GET_EVENT,
    "DBOS.getResult": StepKind.CHILD_RESULT,
    "DBOS.setEvent": StepKind.PUBLISH,
    "DBOS.writeStream": StepKind.PUBLISH,
    "DBOS.closeStream": StepKind.PUBLISH,
}
_BY_NAME |= {name: StepKind.BUILT_IN for sdk in SDKS for name in sdk.steps.unprefixed}


def kind_of(step: Step, previous: Step | None, first_id: int | None = None) -> StepKind:
    """Return what kind of step this is, telling a real sleep from the deadline of a recv or getEvent.

    `previous` is the recorded step before it, and `first_id` where this SDK starts counting.

    A recv or getEvent takes two IDs. It writes its deadline into the second at once, and its value into
    the first only when the wait ends, so a sleep just after a gap is such a deadline.
    """
    kind = _BY_NAME.get(step.name)
    if kind is None:
        if step.child_id:
            return StepKind.CHILD_START
        return StepKind.BUILT_IN if step.name.startswith("DBOS.") else StepKind.WORK
    if kind is not StepKind.SLEEP:
        return kind
    if previous is None:
        # Counting starts at 0 or 1, so a sleep at 1 could be either; only a real one has a length.
        unclear = first_id is None and step.function_id == 1
        is_timeout = (step.took or 0) < 100 if unclear else step.function_id > (first_id or 0)
    elif previous.name in WAITS_WITH_DEADLINE:
        is_timeout = step.function_id - previous.function_id != 2
    else:
        # A durable retry leaves gaps too, always of pairs. Releases that have it give a real sleep a length.
        gap = step.function_id - previous.function_id - 1
        is_timeout = gap == 1 or (gap % 2 == 1 and step.took is not None and step.took < SECOND)
    return StepKind.TIMEOUT if is_timeout else StepKind.SLEEP


def only_waits(name: str) -> bool:
    """Return whether a step of this name is a sleep, or a wait for a message, an event or a workflow."""
    return _BY_NAME.get(name) in WAITING or role_of(name, None) is StepRole.AWAITS


def first_step_id(language: str | None) -> int | None:
    """Return the ID that this SDK gives a workflow's first step, or None if the SDK is unknown."""
    return sdk.steps.first_id if (sdk := sdk_named(language)) else None

"""Classifies recorded steps. The SDKs record their own operations as steps named `DBOS.something`."""

from enum import Enum, auto

from dbos_tui.model.times import SECOND
from dbos_tui.model.workflow import Step
from dbos_tui.sdk.built_in_steps import WAITS_WITH_DEADLINE, Role, role_of
from dbos_tui.sdk.languages import SDKS, sdk_named


class Kind(Enum):
    WORK = auto()
    SLEEP = auto()
    TIMEOUT = auto()  # recorded as a sleep, but only the deadline of a recv or getEvent
    RECEIVE = auto()
    GET_EVENT = auto()
    CHILD_START = auto()
    CHILD_RESULT = auto()
    PUBLISH = auto()
    BUILT_IN = auto()


WAITING = (Kind.SLEEP, Kind.TIMEOUT, Kind.RECEIVE, Kind.GET_EVENT, Kind.CHILD_RESULT)

_BY_NAME = {
    "DBOS.sleep": Kind.SLEEP,
    "DBOS.recv": Kind.RECEIVE,
    "DBOS.getEvent": Kind.GET_EVENT,
    "DBOS.getResult": Kind.CHILD_RESULT,
    "DBOS.setEvent": Kind.PUBLISH,
    "DBOS.writeStream": Kind.PUBLISH,
    "DBOS.closeStream": Kind.PUBLISH,
}
_BY_NAME |= {name: Kind.BUILT_IN for sdk in SDKS for name in sdk.steps.unprefixed}


def kind_of(step: Step, previous: Step | None, first_id: int | None = None) -> Kind:
    """Return what kind of step this is, telling a real sleep from the deadline of a recv or getEvent.

    `previous` is the recorded step before it, and `first_id` where this SDK starts counting.

    A recv or getEvent takes two IDs. It writes its deadline into the second at once, and its value into
    the first only when the wait ends, so a sleep just after a gap is such a deadline.
    """
    kind = _BY_NAME.get(step.name)
    if kind is None:
        if step.child_id:
            return Kind.CHILD_START
        return Kind.BUILT_IN if step.name.startswith("DBOS.") else Kind.WORK
    if kind is not Kind.SLEEP:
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
    return Kind.TIMEOUT if is_timeout else Kind.SLEEP


def only_waits(name: str) -> bool:
    """Return whether a step of this name is a sleep, or a wait for a message, an event or a workflow."""
    return _BY_NAME.get(name) in WAITING or role_of(name, None) is Role.AWAITS


def first_step_id(language: str | None) -> int | None:
    """Return the ID that this SDK gives a workflow's first step, or None if the SDK is unknown."""
    return sdk.steps.first_id if (sdk := sdk_named(language)) else None

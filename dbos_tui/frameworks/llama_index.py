"""LlamaIndex Workflows on the runtime of `llama-agents-dbos`."""

from dbos_tui.frameworks.declaration import Framework, Operation, ReturnedFailure, TrueOutcome, pickled_class
from dbos_tui.model import status
from dbos_tui.model.hazards import Hazard, HazardKind, WayForward
from dbos_tui.model.stored import Slot, Stored
from dbos_tui.model.value_lookup import at, items
from dbos_tui.model.values import Call, Error, Record, Value

_FAILED = "StepWorkerFailed"
_RUN_AGAIN = (WayForward("run the workflow again from the application"),)


def _unwrap(value: Value, stored: Stored) -> Value:
    """Return the event in a step's list of results, or its exception where an error is expected."""
    if stored.slot is Slot.ERROR:
        results = value.attributes.get("value") if isinstance(value, Error) else value
        failed = next((each for each in items(results) if _is_a(each, _FAILED)), None)
        return _as_exception(at(failed, "exception")) if failed else value
    if isinstance(value, list) and len(value) == 1 and _is_a(value[0], "StepWorkerResult"):
        return at(value[0], "result")
    return value


def _is_a(value: Value, class_name: str) -> bool:
    return isinstance(value, Record) and value.type.rpartition(".")[2] == class_name


def _as_exception(value: Value) -> Value:
    """Return a pickled call with one string argument as an Error, and any other value unchanged.

    Inside a result, a pickle does not say that an application's class is an exception.
    """
    match value:
        case Call(type_name, [str(message)]):
            return Error(type_name, message)
    return value


LLAMA_INDEX = Framework(
    "LlamaIndex",
    workflow_names=("*.control_loop",),
    outcomes=(
        TrueOutcome(
            Slot.ERROR,
            pickled_class("WorkflowCancelledByUser"),
            status.CANCELLED,
            "It was cancelled through LlamaIndex, which stores that as an ERROR.",
        ),
    ),
    returned_failure=ReturnedFailure(("*.*",), pickled_class(_FAILED)),
    unwrap=_unwrap,
    plumbing=("_durable_time", "DBOS.writeStream", "DBOS.closeStream", "DBOS.send"),
    retries_at_once=True,
    waits_for="an event, or for one of its steps",
    hazards={
        Operation.FORK: Hazard(
            HazardKind.OUTSIDE_STEPS,
            "LlamaIndex keeps ctx.store in its own tables by the run's ID, so a fork starts without it",
            ways=_RUN_AGAIN,
        ),
        Operation.REWIND: Hazard(
            HazardKind.OUTSIDE_STEPS,
            "LlamaIndex keeps ctx.store and its journal in its own tables, which a rewind does not undo",
            ways=_RUN_AGAIN,
        ),
        Operation.SEND: Hazard(
            HazardKind.WRONG_SHAPE,
            "LlamaIndex reads only its own pickled events, and any other message on its topic ends the run",
            ways=(WayForward("send the event from the application, with ctx.send_event"),),
        ),
        Operation.START: Hazard(
            HazardKind.WRONG_SHAPE,
            "a LlamaIndex run starts from pickled runtime state, which only the application can make",
            ways=_RUN_AGAIN,
        ),
    },
)

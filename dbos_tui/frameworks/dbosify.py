"""dbosify, which runs programs written for Temporal's Python SDK."""

from dbos_tui.frameworks.declaration import Framework, Operation, ReturnedFailure, TrueOutcome, starts_with
from dbos_tui.model import status
from dbos_tui.model.hazards import Hazard, HazardKind, WayForward
from dbos_tui.model.stored import Slot, Stored
from dbos_tui.model.value_lookup import at, fields, items, text_at
from dbos_tui.model.values import Error, Value

_FAILED = starts_with('{"v": {"ok": false')
# These only say that an activity or a child failed. Their cause says why.
_WRAPPERS = ("ActivityError", "ChildWorkflowError")
_SHOWN_FIELDS = ("activity_type", "workflow_id", "new_run_id", "non_retryable", "details")


def _unwrap(value: Value, stored: Stored) -> Value:
    """Return the result or the error inside dbosify's envelope, and any other value unchanged."""
    if fields(value).keys() == {"e"}:
        return _raised(at(value, "e"))
    if fields(value).keys() != {"v"}:
        return value
    inner = at(value, "v")
    if stored.slot is Slot.ERROR and at(inner, "failure"):
        return _error(at(inner, "failure"))
    return _plain(at(inner, "result") if at(inner, "ok") is True and "result" in fields(inner) else inner)


def _raised(raised: Value) -> Error:
    envelope = at(raised, "envelope")
    if at(raised, "marker") == "continue_as_new":
        return Error("ContinuedAsNew", f"the next run is {text_at(envelope, 'new_run_id')}")
    return _error(envelope or raised)


def _error(failure: Value) -> Error:
    shown = {key: _plain(found) for key in _SHOWN_FIELDS if (found := at(failure, key))}
    cause = _error(at(failure, "cause")) if at(failure, "cause") else None
    if cause and at(failure, "cls") in _WRAPPERS:
        return Error(cause.type, cause.message, cause.cause, (), shown | cause.attributes, cause.stack)
    kind = text_at(failure, "type") or text_at(failure, "cls") or "Error"
    stack = tuple(line.strip() for line in (text_at(failure, "stack_trace") or "").splitlines())
    return Error(kind, text_at(failure, "message") or "", cause, (), shown, stack)


def _plain(value: Value) -> Value:
    """Return the value with each of Temporal's JSON payloads replaced by what it holds."""
    if isinstance(value, list):
        return list(map(_plain, items(value)))
    if not isinstance(value, dict):
        return value
    if value.get("encoding") == "json/plain" and "json" in value:
        return value["json"]
    if value.get("encoding") == "binary/null":
        return None
    return {key: _plain(each) for key, each in value.items()}


def _use_client(kind: HazardKind, summary: str, instead: str) -> Hazard:
    """Return a hazard whose advice is to do `instead` with dbosify's own client."""
    return Hazard(kind, summary, ways=(WayForward(f"{instead} with dbosify's own client"),))


DBOSIFY = Framework(
    "dbosify",
    workflow_names=("wf:*", "__temporal_*"),
    tag="dbosify_json",
    outcomes=(
        TrueOutcome(
            Slot.ERROR,
            starts_with('{"e": {"marker": "continue_as_new"'),
            status.CONTINUED,
            "It continued as a new run, which is its child. dbosify stores that as an ERROR.",
        ),
        TrueOutcome(
            Slot.ERROR,
            starts_with('{"e": {"marker": "cancellation"'),
            status.CANCELLED,
            "It was cancelled through dbosify, which stores that as an ERROR.",
        ),
        TrueOutcome(
            Slot.OUTPUT,
            _FAILED,
            status.ERROR,
            "Its activity failed, and its parent got the failure. dbosify stores that as a SUCCESS.",
        ),
    ),
    returned_failure=ReturnedFailure(("act:*", "__dbosify_*_result"), _FAILED),
    unwrap=_unwrap,
    plumbing=(
        *("DBOS.asyncio_wait", "DBOS.setEvent", "__dbosify_init", "__dbosify_status*", "__dbosify_*_at"),
        *("__dbosify_child_check", "__dbosify_schedule_occurrences", "__dbosify_upd_validate"),
    ),
    waits_for="a signal, a timer or an activity, unless its workflow code keeps raising an exception,"
    " which only its worker's log shows",
    first_step="__dbosify_init",
    hazards={
        Operation.FORK: _use_client(
            HazardKind.OUTSIDE_STEPS,
            "dbosify's clients know a run by its ID, and would never see the result of a fork",
            "start the workflow again",
        ),
        Operation.REWIND: _use_client(
            HazardKind.OUTSIDE_STEPS,
            "dbosify's steps record races and attempts, and a replay of only some of them can go wrong",
            "start the workflow again",
        ),
        Operation.RESUME_WITHOUT_QUEUE: Hazard(
            HazardKind.OUTSIDE_STEPS,
            "its task queue is no longer stored, and a dbosify worker that lacks its type could take it",
            ways=(WayForward("name its task queue as the queue, and then it is safe to go ahead"),),
        ),
        Operation.SEND: _use_client(
            HazardKind.WRONG_SHAPE,
            "dbosify drops every message that is not in its own envelope",
            "send the signal or update",
        ),
        Operation.START: _use_client(
            HazardKind.WRONG_SHAPE,
            "dbosify cannot read an input that its own client did not encode",
            "start the workflow",
        ),
    },
)

"""Rebuilds the messages of pickled exceptions, which store only their arguments and attributes."""

import builtins
import json
from contextlib import suppress

from dbos_tui.model.values import Call, Error, Items, Record, Value
from dbos_tui.model.words import count_of
from dbos_tui.payloads.errors import as_error
from dbos_tui.payloads.notation import brief, inline, short_name

# The message that Python itself gives one of its built-in exceptions, from the pickled arguments.
MAX_CHARS = 2_000  # of a message that spells out a collection
MAX_MEMBERS = 200

_CLASSES = {
    f"builtins.{name}": each
    for name, each in vars(builtins).items()
    if isinstance(each, type) and issubclass(each, BaseException)
}


class _StandIn:
    """Stands in for an object whose class we do not have."""

    def __init__(self, value: Value) -> None:
        self._value = value

    def __repr__(self) -> str:
        if isinstance(self._value, Error):
            return f"{short_name(self._value.type)}({self._value.message!r})"
        return inline(self._value, 300)

    def __str__(self) -> str:
        return self._value.message if isinstance(self._value, Error) else brief(self._value)


def builtin_message(name: str, args: list[Value]) -> str | None:
    """Return `str(exception)`, or None if the class is not built in or does not take these arguments."""
    exception_class = _CLASSES.get(name)
    if exception_class is None or _has_bad_range(exception_class, args):
        return None
    with suppress(TypeError, ValueError, OverflowError):
        message = str(exception_class(*map(_as_python, args[:MAX_MEMBERS])))
        is_plain_text = len(args) == 1 and isinstance(args[0], str)
        return message if is_plain_text or len(message) <= MAX_CHARS else message[:MAX_CHARS] + "…"
    return None


def _has_bad_range(exception_class: type, args: list[Value]) -> bool:
    """Return whether a Unicode error has a negative position, at which older Pythons read out of bounds."""
    return issubclass(exception_class, UnicodeError) and any(isinstance(arg, int) and arg < 0 for arg in args)


def _as_python(value: Value) -> object:
    match value:
        case str() | bytes() | int() | float() | None:
            return value
        case list() if len(value) <= MAX_MEMBERS:
            return list(map(_as_python, value))
        case Items("tuple", items) if len(items) <= MAX_MEMBERS:
            return tuple(map(_as_python, items))
        case dict() if len(value) <= MAX_MEMBERS:
            return {key: _as_python(item) for key, item in value.items()}
    return _StandIn(value)


ARGS = "$args"
_SUFFIXES = ("Error", "Exception", "ExceptionGroup", "Warning", "Exceeded", "Interrupt", "Timeout")
_CAUSES = ("__cause__", "cause", "orig", "original", "reason", "__context__")
_MESSAGES = ("message", "msg", "detail")
_RETRIES_EXCEEDED = "DBOSMaxStepRetriesExceeded"
_DBOS_MESSAGES = {
    _RETRIES_EXCEEDED: "Step {} has exceeded its maximum of {} retries",
    "DBOSNonExistentWorkflowError": "Non-existent {} workflow ID: {}",
    "DBOSAwaitedWorkflowCancelledError": "Awaited workflow {} was cancelled",
    "DBOSAwaitedWorkflowMaxRecoveryAttemptsExceeded": "Awaited workflow {} ran out of recovery attempts",
    "MaxRecoveryAttemptsExceededError": "Workflow {} ran out of recovery attempts (limit {})",
    "DBOSQueueDeduplicatedError": "Workflow {} is a duplicate in queue {} by deduplication ID {}",
    "DBOSStepTimeoutError": "Step {} timed out after {} seconds",
    "DBOSStreamTimeoutError": "Timed out reading workflow {}, stream {} (timeout: {})",
    "DBOSUnexpectedStepError": "Workflow {} is not deterministic: step {} called {}, but recorded {}",
    "DBOSStepNondeterminismError": "Workflow {} recorded step {} twice, with different results",
    "DBOSUnserializableStepError": "Step {} (step ID {}) {}",
    "DBOSWorkflowIDInUseError": "Workflow ID {} is taken (status {}, workflow {})",
}


def is_exception_name(name: str) -> bool:
    return name.endswith(_SUFFIXES)


def as_exception(value: Value) -> Error:
    """Convert a decoded Python exception to an Error, with its message and cause."""
    match value:
        case Call(name, args):
            return _exception(name, args, {})
        case Record(name, fields):
            attributes = dict(fields)
            given = attributes.pop(ARGS, [])
            return _exception(name, given if isinstance(given, list) else [given], attributes)
    return as_error(value)


def _exception(name: str, args: list[Value], attributes: dict[str, Value]) -> Error:
    short = short_name(name)
    match args:
        case [_, _, list(attempts)] if short == _RETRIES_EXCEEDED:
            errors = tuple(map(as_exception, attempts))
            return Error(name, _message(name, args[:2]), None, errors, attributes, retries=bool(errors))
        case [str(title), list(members) | Items(_, members)] if members and _is_group(short, members):
            count = f" ({count_of(len(members), 'sub-exception')})" if name.startswith("builtins.") else ""
            return Error(name, title + count, None, tuple(map(as_exception, members)), attributes)
        case [str(model), list(problems), *_] if short == "from_exception_data":
            summary = f"{model}: " + "; ".join(map(_validation_problem, problems[:5]))
            return Error(name.rpartition(".")[0], summary, attributes={"errors": problems})
        case [str(text), str(own_name), code, data] if short == "PortableWorkflowError":
            return as_error({"name": own_name, "message": text, "code": code, "data": data})
    cause = _take_cause(args, attributes)
    others = [arg for arg in args if cause is None or arg is not cause]
    message = _explicit_message(others, attributes)
    if others and (message or not all(isinstance(arg, str | int | float | None) for arg in others)):
        attributes = {"args": others, **attributes}
    message = message or _message(name, others) or (brief(cause) if cause else "")
    builtin_text = builtin_message(name, args)
    return Error(name, message if builtin_text is None else builtin_text, cause, (), attributes)


def _explicit_message(args: list[Value], attributes: dict[str, Value]) -> str | None:
    """Return a message attribute's text, unless the only argument is already a message."""
    if len(args) == 1 and isinstance(args[0], str):
        return None
    return next((text for key in _MESSAGES if isinstance(text := attributes.get(key), str)), None)


def _is_group(name: str, members: list[Value]) -> bool:
    return name.endswith("Group") or all(isinstance(member, Error) for member in members)


def _take_cause(args: list[Value], attributes: dict[str, Value]) -> Error | None:
    for key in _CAUSES:
        if isinstance(cause := attributes.get(key), Error):
            del attributes[key]
            return cause
    return next((arg for arg in args if isinstance(arg, Error)), None)


def _message(name: str, args: list[Value]) -> str:
    template = _DBOS_MESSAGES.get(short_name(name)) if name.startswith("dbos.") else None
    if template and template.count("{}") == len(args):
        return template.format(*map(brief, args))
    match name, args:
        case "json.decoder.JSONDecodeError", [str(problem), str(document), int(position)]:
            return str(json.JSONDecodeError(problem, document, position))
    return ", ".join(brief(arg) for arg in args if arg is not None)


def _validation_problem(problem: Value) -> str:
    match problem:
        case {"loc": Items(_, place), "type": str(kind)}:
            return f"{'.'.join(map(brief, place))} {kind}".strip()
    return brief(problem)

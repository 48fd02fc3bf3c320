"""Converts the errors of every SDK to one shape, and finds the root error."""

import re
from dataclasses import replace

from dbos_tui.model.values import UNDEFINED, Error, ErrorSummary, Payload, Record, Value
from dbos_tui.payloads.notation import brief, short_name, start_of

# Errors that a custom serializer stored inside a JSON envelope, such as {"error": {"type": …, "message": …}}.
MAX_ENVELOPES = 3

# The name that `errors.as_error` reads, and the names under which serializers store that text.
_FIELD_NAMES = {
    "name": ("name", "type", "class", "cls", "exc_type", "error_type"),
    "message": ("message", "exc_message", "error_message"),
    "stack": ("stack", "traceback", "stack_trace", "stacktrace"),
}


def without_envelope(record: dict[str, Value]) -> dict[str, Value]:
    """Return the fields of the error inside an envelope, or the record itself if it is no envelope.

    An envelope has no type or message of its own and holds exactly one object. Its other fields are kept.
    """
    inner, others = record, dict[str, Value]()
    for _ in range(MAX_ENVELOPES):
        objects = {key: item for key, item in inner.items() if isinstance(item, dict)}
        if len(objects) != 1 or _text_key(inner, "name") or _text_key(inner, "message"):
            break
        others |= {key: item for key, item in inner.items() if key not in objects}
        (inner,) = objects.values()
        if _text_key(inner, "message"):
            return others | _with_usual_names(inner)
    return record


def _text_key(record: dict[str, Value], field: str) -> str | None:
    """Return the key under which the record holds this field as text."""
    return next((key for key in _FIELD_NAMES[field] if isinstance(record.get(key), str)), None)


def _with_usual_names(error: dict[str, Value]) -> dict[str, Value]:
    renamed = {_text_key(error, field): field for field in _FIELD_NAMES}
    kept = {key: item for key, item in error.items() if key not in renamed}
    return kept | {field: error[key] for key, field in renamed.items() if key}


UNTYPED = "Error"
_RETRIES = re.compile(r"has exceeded its maximum of (\d{1,9}) retries(: |\. Previous errors: Error 1: )")
_NEXT_ATTEMPT = re.compile(r"\. Error \d{1,9}: ")
_CAUSES = ("cause", "Cause", "Err")
_MAX_ATTEMPTS = 1_000
_MAX_TEXT_CAUSES = 8
_RAW_CHARS = 200


def as_error(value: Value) -> Error:
    """Convert any thrown value, such as an error record, a struct or a bare string, to an Error."""
    if isinstance(value, Error):
        return value
    if not isinstance(value, dict | Record):
        return _with_attempts(Error(UNTYPED, brief(value), attributes=_attributes_of_thrown(value)))
    fields = dict(value.fields if isinstance(value, Record) else without_envelope(value))
    own_type = value.type if isinstance(value, Record) else None
    type_name = own_type or _take_text(fields, "name", "type") or UNTYPED
    message = _take_text(fields, "message", "Message", "Msg")
    stack = _frames(_take_text(fields, "stack") or "", message or "")
    cause_key = next((key for key in _CAUSES if fields.get(key) not in (None, UNDEFINED)), None)
    cause = as_error(fields.pop(cause_key)) if cause_key else None
    members = fields.get("errors")
    errors: tuple[Error, ...] = ()
    if isinstance(members, list) and all(map(_is_error_record, members)):
        errors = tuple(map(as_error, members))
        del fields["errors"]
    attributes: dict[str, Value] = {
        key: item for key, item in fields.items() if item is not None and item != UNDEFINED
    }
    if message is None:
        message = ", ".join(f"{key}={_field_text(item)}" for key, item in list(attributes.items())[:8])
    return _with_attempts(Error(type_name, message, cause, errors, attributes, stack))


def _field_text(value: Value) -> str:
    """Return a field of an error that has no message. Text stays long, since failures are grouped by it."""
    return brief(value, 2_000 if isinstance(value, str) else 80)


def _attributes_of_thrown(value: Value) -> dict[str, Value]:
    return {} if isinstance(value, str | int | float | None) else {"value": value}


def _is_error_record(value: Value) -> bool:
    return isinstance(value, Error) or (isinstance(value, dict) and {"name", "message"} <= value.keys())


def _take_text(fields: dict[str, Value], *names: str) -> str | None:
    for name in names:
        if isinstance(text := fields.get(name), str):
            del fields[name]
            return text
    return None


def _frames(stack: str, message: str) -> tuple[str, ...]:
    """Split a stack trace into lines, without the copy of the message that JavaScript puts first."""
    head, found, rest = stack.partition("\n    at ")
    if found and head.endswith(message):
        stack = f"at {rest}"
    return tuple(line.strip() for line in stack.splitlines())


def _with_attempts(error: Error) -> Error:
    """Mark an error that wraps exhausted retries, and parse its attempts from the message if needed."""
    found = _RETRIES.search(error.message)
    if not found:
        return error
    if error.errors:
        return replace(error, retries=True)
    rest = error.message[found.end() :]
    if found[2] == ": ":
        messages = _split_attempts(rest, int(found[1]) + 1)
    else:
        messages = _NEXT_ATTEMPT.split(rest, _MAX_ATTEMPTS)
    return replace(error, errors=tuple(Error(UNTYPED, message) for message in messages), retries=True)


def _split_attempts(text: str, attempts: int) -> list[str]:
    """Split Go's list of attempts into messages. It joins them with line breaks, which they may hold too."""
    lines = text.rsplit("\n", _MAX_ATTEMPTS)
    each = len(lines) // attempts if len(lines) % attempts == 0 else 1
    return ["\n".join(lines[start : start + each]) for start in range(0, len(lines), each)]


def unwrapped(error: Error) -> Error:
    """Return the last attempt inside a retry wrapper, or the error itself if it is not one."""
    while error.retries:
        error = error.errors[-1]
    return error


def own_message(error: Error) -> str:
    """Return the message without the attempts that a retry wrapper repeats in it."""
    found = _RETRIES.search(error.message) if error.retries else None
    return error.message[: found.start(2)] if found else error.message


def summary_of(error: Error) -> ErrorSummary:
    return ErrorSummary(short_name(error.type), error.message)


def root_error(payload: Payload) -> ErrorSummary:
    """Return the type and message of the stored error, or of the last attempt if it is a retry wrapper."""
    if not payload.readable:
        return ErrorSummary(f"unreadable {payload.format}", start_of(payload.stored.text, _RAW_CHARS))
    return summary_of(unwrapped(as_error(payload.value)))


def error_chain(payload: Payload) -> tuple[ErrorSummary, ...]:
    """Return the error and all those inside it, outermost first: last attempts, causes and group members."""
    if not payload.readable:
        return (root_error(payload),)
    chain: list[ErrorSummary] = []
    waiting = [as_error(payload.value)]
    while waiting:
        error = waiting.pop()
        chain.append(summary_of(error))
        if error.cause:
            waiting.append(error.cause)
        waiting.extend(error.errors[-1:] if error.retries else reversed(error.errors))
        if error.type == UNTYPED and not (error.stack or error.cause or error.errors):
            chain.extend(_text_causes(error.message))
    return tuple(chain)


def _text_causes(message: str) -> list[ErrorSummary]:
    """Split a Go message into its causes. Go wraps an error by writing "context: " in front of it."""
    pieces = message.split(": ", _MAX_TEXT_CAUSES)
    return [ErrorSummary(UNTYPED, ": ".join(pieces[start:])) for start in range(1, len(pieces))]

"""Rust's payloads. They are plain JSON, in which an enum is `"Variant"` or `{"Variant": content}`."""

import re
from dataclasses import replace

from dbos_tui.model.stored import Slot
from dbos_tui.model.values import Error, Record, Value
from dbos_tui.payloads import plain
from dbos_tui.payloads.errors import as_error

_VARIANT = re.compile(r"[A-Z][A-Za-z0-9]{0,100}")


def read(text: str, slot: Slot) -> Value:
    value = plain.read(text, slot)
    return _sdk_error(value) if slot is Slot.ERROR else value


def _sdk_error(value: Value) -> Error:
    """Return the error that a `dbos::Error` holds. No message is stored, only the fields."""
    match value:
        case {"Application": inner} | {"SystemDatabase": inner}:
            return _enum_error(inner)
        case {"MaxStepRetriesExceeded": {"step": str(step), "errors": list(attempts)}}:
            errors = tuple(map(_sdk_error, attempts))
            message = f"step {step} failed in every attempt"
            return Error("MaxStepRetriesExceeded", message, errors=errors, retries=bool(errors))
        case {"StepTimeout": {"step": str(step), "timeout": {"secs": int(seconds), "nanos": int(nanos)}}}:
            return Error("StepTimeout", f"step {step} timed out after {seconds + nanos / 1e9:g} seconds")
    return _enum_error(value)


def _enum_error(value: Value) -> Error:
    """Return an error named after its variant. A struct's name is not stored, so that has no type."""
    if isinstance(value, str) and _VARIANT.fullmatch(value):
        return Error(value, "")
    if isinstance(value, dict) and len(value) == 1:
        ((name, content),) = value.items()
        if _VARIANT.fullmatch(name) and isinstance(content, dict):
            return as_error(Record(name, content))
        if _VARIANT.fullmatch(name):
            return replace(as_error(content), type=name)
    return as_error(value)

"""Converts decoded values to strict JSON data. docs/payloads.md describes the shape."""

import base64
import json
import math
from typing import Any

from dbos_tui.model.values import (
    UNDEFINED,
    Arguments,
    Call,
    Error,
    Items,
    Pairs,
    Record,
    Reference,
    Scalar,
    Value,
)
from dbos_tui.payloads.errors import unwrapped
from dbos_tui.payloads.notation import atom, short_name, titled


def as_data(value: Value) -> Any:
    """Convert a decoded value to JSON data. Types that JSON lacks become objects with keys such as
    `$type`.
    """
    match value:
        case None | str() | int():
            return value
        case float():
            return value if math.isfinite(value) else atom(value)
        case dict():
            return dict(zip(value, map(as_data, value.values()), strict=True))
        case list(items) | Items(_, items):
            return list(map(as_data, items))
        case bytes():
            return {"$type": "bytes", "$base64": base64.b64encode(value).decode()}
        case Scalar(_, text):
            return None if value == UNDEFINED else text
    return _object_data(value)


def _object_data(value: Record | Call | Pairs | Reference | Arguments | Error) -> dict[str, Any]:
    """Return a value that JSON has no type for, as a JSON object."""
    match value:
        case Record(type_name, fields):
            return {"$type": type_name, **as_data(fields)}
        case Call(type_name, args):
            return {"$type": type_name, "$args": as_data(args)}
        case Pairs(pairs):
            return {"$type": "map", "$pairs": [[as_data(key), as_data(item)] for key, item in pairs]}
        case Reference(kind):
            return {"$ref": kind}
        case Arguments(args, kwargs):
            return {"args": as_data(args), "kwargs": as_data(kwargs)}
        case Error():
            return _error(value)


def error_data(error: Error) -> dict[str, Any]:
    """Return an error as JSON data. For a retry wrapper that is the last attempt's, with `wrapper` set."""
    return {**_error(unwrapped(error)), "wrapper": _error(error) if error.retries else None}


def _error(error: Error) -> dict[str, Any]:
    return {
        "type": short_name(error.type),
        "class": error.type,
        "message": error.message,
        "cause": _error(error.cause) if error.cause else None,
        "errors": list(map(_error, error.errors)),
        "attributes": as_data(error.attributes),
        "stack": list(error.stack),
    }


def exact_text(value: Value) -> str:
    """Return a value for the clipboard: a scalar without quotes or escapes, and a container as JSON."""
    match value:
        case str(text) | Scalar(_, text) if value != UNDEFINED:
            return text
        case bytes():
            return base64.b64encode(value).decode()
        case float() | Scalar():
            return atom(value)
        case Error():
            return titled(value.type, value.message)
    return json.dumps(as_data(value), ensure_ascii=False, indent=2)

"""The Java SDK's Jackson JSON, which names a class wherever the declared type does not."""

import base64
import json
import re
from dataclasses import dataclass, replace
from typing import Any

from dbos_tui.model.stored import Slot
from dbos_tui.model.values import Error, Items, Record, Scalar, Value
from dbos_tui.payloads.java_throwables import read_throwable
from dbos_tui.payloads.notation import brief

CLASS = re.compile(r"\[+(?:[BCDFIJSZ]|L[\w.$]+;)|(?:[a-z_]\w*\.)+[A-Z][\w$]*")
_BOXES = frozenset(
    f"java.lang.{name}"
    for name in ("Long", "Integer", "Short", "Byte", "Double", "Float", "Boolean", "Character", "String")
)
_COLLECTIONS = ("java.util.", "kotlin.collections.", "com.google.common.collect.", "[")


@dataclass(frozen=True, slots=True)
class Digits:
    """A number as written, since a BigDecimal would lose digits as a float."""

    text: str


def read(text: str, slot: Slot) -> Value:
    """Decode the Java SDK's JSON into a value tree."""
    stored = json.loads(text, parse_float=Digits)
    match stored:
        # Early releases box everything, even a single value, as the arguments of a call.
        case {"args": list(boxed)} if len(stored) == 1:
            if slot is Slot.INPUT:
                return list(map(_value, boxed))
            if len(boxed) == 1:
                stored = boxed[0]
    return _value(stored)


def _value(stored: Any) -> Value:
    match stored:
        case Digits(text):
            return float(text)
        case dict():
            return _object(stored)
        case [str(name), content] if CLASS.fullmatch(name):
            return _wrapped(name, content)
        case list():
            return list(map(_value, stored))
    plain: Value = stored
    return plain


def _object(stored: dict[str, Any]) -> Value:
    name = stored.pop("@class") if isinstance(stored.get("@class"), str) else None
    fields = dict(zip(stored, map(_value, stored.values()), strict=True))
    if name is None or (name.startswith(_COLLECTIONS) and "Map" in name):
        return fields
    return _throwable(fields) if name.endswith("WireThrowable") else Record(name, fields)


def _wrapped(name: str, content: Any) -> Value:
    match content:
        case str() if name == "[B":
            return base64.b64decode(content, validate=True)
        case list():
            items = list(map(_value, content))
            return items if name.startswith(_COLLECTIONS) and "Set" not in name else Items(name, items)
        case dict():
            return _object({**content, "@class": name})
        case _ if name in _BOXES or name == "java.math.BigInteger" or content is None:
            return _value(content)
    return Scalar(name, content.text if isinstance(content, Digits) else str(content))


def _throwable(fields: dict[str, Value]) -> Error:
    frames, extra, cause_type = fields.get("stackPreview"), fields.get("extra"), fields.get("causeType")
    error = Error(
        brief(fields.get("type") or "Throwable"),
        brief(fields.get("message") or ""),
        cause=Error(cause_type, "") if isinstance(cause_type, str) else None,
        attributes=extra if isinstance(extra, dict) else {},
        stack=tuple(f"at {brief(frame)}" for frame in frames) if isinstance(frames, list) else (),
    )
    # Only the serialized exception has the messages of its causes, and its own fields.
    serialized = fields.get("base64bytes")
    whole = read_throwable(serialized) if isinstance(serialized, str) else None
    if whole is None:
        return error
    attributes = {**whole.attributes, **error.attributes}
    return replace(error, cause=whole.cause or error.cause, attributes=attributes)

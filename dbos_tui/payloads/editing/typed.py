"""Parses and writes JSON that a person edits, without rounding any number."""

import json
import math
import re
from typing import Any, NoReturn, Self

from dbos_tui.payloads.limits import Unreadable, too_deep
from dbos_tui.payloads.tree import check_limits


class Number(float):
    """A float that remembers the digits it was written with."""

    text: str

    def __new__(cls, text: str) -> Self:
        number = super().__new__(cls, text)
        number.text = text
        return number


def refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not a JSON number")


def _finite(text: str) -> Number:
    return number if math.isfinite(number := Number(text)) else refuse_constant(text[:20])


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for key, value in pairs:
        if key in fields:
            raise ValueError(f"the key {json.dumps(key[:80])} is there twice")
        fields[key] = value
    return fields


def parse(text: str) -> Any:
    """Parse typed JSON strictly. Raise ValueError with a reason that can be shown to the user."""
    try:
        data = json.loads(
            text, parse_float=_finite, parse_constant=refuse_constant, object_pairs_hook=_without_repeats
        )
        check_limits(data)
    except RecursionError:
        raise ValueError(too_deep()) from None
    except Unreadable as limit:
        raise ValueError(limit) from None
    return data


def parse_stored(text: str) -> Any:
    """Parse stored JSON, keeping the exact digits of its numbers."""
    return json.loads(text, parse_float=Number)


def compact(data: Any) -> str:
    """Return the data as JSON on one line."""
    match data:
        case Number():
            return data.text
        case dict():
            return "{" + ",".join(f"{compact(key)}:{compact(item)}" for key, item in data.items()) + "}"
        case list():
            return "[" + ",".join(map(compact, data)) + "]"
    return visible(json.dumps(data, ensure_ascii=False))


def indented(data: Any, margin: str = "") -> str:
    """Return the data as indented JSON."""
    inner = margin + "  "
    if data and isinstance(data, dict):
        lines = (f"{inner}{compact(key)}: {indented(item, inner)}" for key, item in data.items())
        return "{\n" + ",\n".join(lines) + f"\n{margin}}}"
    if data and isinstance(data, list):
        return "[\n" + ",\n".join(inner + indented(item, inner) for item in data) + f"\n{margin}]"
    return compact(data)


def visible(json_text: str) -> str:
    """Return the JSON text with every unprintable character escaped."""
    return re.sub(r"[^\n -~]", lambda c: c[0] if c[0].isprintable() else json.dumps(c[0])[1:-1], json_text)

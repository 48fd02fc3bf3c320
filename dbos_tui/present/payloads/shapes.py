"""The shape of a value: its keys, types, nulls and lengths, without any of its contents."""

import re
from collections.abc import Sequence
from typing import Any

from dbos_tui.model.words import count_of
from dbos_tui.payloads.secrets import MASK, masked_text

MAX_ITEMS = 10

_FIELD_NAME = re.compile(r"[$@]?[^\W\d][\w.-]{0,63}")
# Digits in several places, or many in a row, mark an ID or a token.
_LIKE_AN_ID = re.compile(r"\d\D+\d+\D+\d|\d{4}")
_CLASS_NAME = re.compile(r"[\w.$*/\[\]<>, -]{1,200}")
_PLACEHOLDER = re.compile(
    rf"{MASK}|<(?:boolean|number|string, [\d,]+ characters?|[\d,]+ (?:byte|more item)s?)>"
)


def shape_of(data: Any) -> Any:
    """Return JSON data with each string, number and boolean replaced by its type, as in "<number>"."""
    match data:
        case bool():
            return "<boolean>"
        case int() | float():
            return "<number>"
        case str():
            return f"<string, {count_of(len(data), 'character')}>"
        case {"$type": "bytes", "$base64": str(encoded)}:
            return f"<{count_of(len(encoded.rstrip('=')) * 3 // 4, 'byte')}>"
        case {"$type": "map", "$pairs": list(pairs)} if all(_is_pair(pair) for pair in pairs):
            shown = [[_key_shape(key), shape_of(item)] for key, item in pairs[:MAX_ITEMS]]
            return {"$type": "map", "$pairs": [*shown, *_others(pairs)]}
        case dict():
            return dict(_field_shape(place, key, item) for place, (key, item) in enumerate(data.items(), 1))
        case list() | tuple():
            return [*map(shape_of, data[:MAX_ITEMS]), *_others(data)]
    return None


def is_field_name(key: str) -> bool:
    """Return whether a key looks like a field's name, and not like data such as an address, ID or token."""
    return bool(_FIELD_NAME.fullmatch(key)) and not _LIKE_AN_ID.search(key) and masked_text(key) == key


def placeholder_in(text: str) -> str | None:
    """Return the first mask or shape in this text, a sign that it was copied from a redacted answer."""
    found = _PLACEHOLDER.search(text)
    return found[0] if found else None


def _others(items: Sequence[Any]) -> list[str]:
    return [f"<{count_of(len(items) - MAX_ITEMS, 'more item')}>"] if len(items) > MAX_ITEMS else []


def _is_pair(item: Any) -> bool:
    return isinstance(item, list) and len(item) == 2


def _key_shape(key: Any) -> Any:
    return key if isinstance(key, str) and is_field_name(key) else shape_of(key)


def _field_shape(place: int, key: str, item: Any) -> tuple[str, Any]:
    if key == "$type" and isinstance(item, str) and _CLASS_NAME.fullmatch(item):
        return key, masked_text(item)
    return key if is_field_name(key) else f"<key {place}>", shape_of(item)

"""Lookups in decoded values of any shape. Anything missing gives an empty result, never an error."""

from collections.abc import Mapping

from dbos_tui.model.values import Items, Record, Value


def fields(value: Value) -> Mapping[str, Value]:
    """Return the fields of a record or dict, or an empty mapping for any other value."""
    return value.fields if isinstance(value, Record) else value if isinstance(value, dict) else {}


def at(value: Value, *path: str) -> Value:
    """Return the value at a path of keys, or None."""
    for key in path:
        value = fields(value).get(key)
    return value


def items(value: Value) -> list[Value]:
    """Return the items of a list or other collection, or an empty list for any other value."""
    return value.items if isinstance(value, Items) else value if isinstance(value, list) else []


def text_at(value: Value, *path: str) -> str | None:
    """Return the string at a path of keys, or None if there is no string there."""
    return found if isinstance(found := at(value, *path), str) else None

"""Looks into decoded values, which may have any shape. What is missing comes back empty."""

from collections.abc import Mapping

from dbos_tui.model.values import Items, Record, Value


def fields(value: Value) -> Mapping[str, Value]:
    return value.fields if isinstance(value, Record) else value if isinstance(value, dict) else {}


def at(value: Value, *path: str) -> Value:
    for key in path:
        value = fields(value).get(key)
    return value


def items(value: Value) -> list[Value]:
    return value.items if isinstance(value, Items) else value if isinstance(value, list) else []


def text_at(value: Value, *path: str) -> str | None:
    return found if isinstance(found := at(value, *path), str) else None

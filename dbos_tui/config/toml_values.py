"""Checks on the values of config.toml. Each raises UsageError with the name of the key."""

import os
from collections.abc import Collection
from typing import Any

from dbos_tui.model.errors import UsageError
from dbos_tui.model.words import nearest


def suggestion(word: str, valid: Collection[str]) -> str:
    """Return `did you mean X?` for an unknown word, or else a list of the valid words."""
    if meant := nearest(word.lower(), valid, 0.6):
        return f"did you mean {meant}?"
    return f"choose from {', '.join(valid)}." if valid else "none is defined."


def check_keys(table: dict[str, Any], valid: Collection[str], where: str) -> None:
    for key in table:
        if key not in valid:
            raise UsageError(f"unknown key {where}{key}; {suggestion(key, valid)}")


def table_at(document: dict[str, Any], key: str) -> dict[str, Any]:
    """Return the table under a key, or an empty one if the key is absent."""
    table = document.get(key, {})
    if not isinstance(table, dict):
        raise UsageError(f"{key} must be a table, under a heading in single square brackets.")
    return table


def optional_text(table: dict[str, Any], key: str, where: str = "") -> str | None:
    return required_text(table[key], where + key) if key in table else None


def required_text(value: object, key: str) -> str:
    if not isinstance(value, str) or not value.strip():
        raise UsageError(f"{key} must be text in quotes, and not empty.")
    return value


def text_list(value: object, key: str) -> tuple[str, ...]:
    """Return an array of texts. A single text counts as an array of one."""
    return tuple(required_text(each, key) for each in (value if isinstance(value, list) else [value]))


def command_words(value: object, key: str, example: str) -> tuple[str, ...]:
    """Return an array that holds a program and its arguments, with ~ expanded."""
    if not (isinstance(value, list) and value and value[0]) or not all(
        isinstance(word, str) and "\0" not in word for word in value
    ):
        raise UsageError(f"{key} must list a program and its arguments: {example}.")
    return tuple(map(os.path.expanduser, value))


def only_list_in(parent: dict[str, Any], heading: str, key: str, where: str) -> tuple[str, ...] | None:
    """Return the texts of a table that has a single key, such as `[steps] harmless`; None if absent."""
    table = table_at(parent, heading)
    check_keys(table, (key,), f"{where}{heading}.")
    return text_list(table[key], f"{where}{heading}.{key}") if key in table else None

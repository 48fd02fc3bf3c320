"""Editing the formats that are JSON alone: portable JSON, Rust's, and Go's in base64."""

import base64
from typing import Any

from dbos_tui.payloads.editing.edits import Edit, MemberEdit, NewValue
from dbos_tui.payloads.editing.typed import compact, parse_stored
from dbos_tui.payloads.formats import GO_NIL

NO_INPUT = '{"positionalArgs":[]}'


def _edited(value: Any, edit: Edit) -> Any:
    def member(part: MemberEdit) -> Any:
        return _edited(None if part.source is None else value[part.source], part.edit)

    match edit:
        case NewValue(data):
            return data
        case dict():
            return {key: member(part) for key, part in edit.items()}
        case list():
            return list(map(member, edit))
    return value


def rewritten(text: str, edit: Edit) -> str:
    """Return the JSON text with the edit applied."""
    return compact(_edited(parse_stored(text or "null"), edit))


def rewritten_input(text: str, args: list[MemberEdit], kwargs: dict[str, MemberEdit]) -> str:
    """Return a portable JSON input with its arguments edited.

    The envelope's keys are kept: Python uses its own when the portable serializer is the application's
    default.
    """
    envelope = parse_stored(text)
    positional, named = ("args", "kwargs") if "args" in envelope else ("positionalArgs", "namedArgs")
    envelope[positional] = _edited(envelope.get(positional), args)
    if kwargs or envelope.get(named):
        envelope[named] = _edited(envelope.get(named), kwargs)
    return compact(envelope)


def rewritten_rust_input(text: str, args: list[MemberEdit], kwargs: dict[str, MemberEdit]) -> str:
    """Return a Rust workflow's stored input with its only argument edited, or "null" if it has no
    argument.
    """
    return rewritten(text, args[0].edit) if args else "null"


def rewritten_for_go(text: str, edit: Edit) -> str:
    """Return Go's base64 JSON with the edit applied."""
    inner = rewritten("" if text == GO_NIL else base64.b64decode(text).decode(), edit)
    return GO_NIL if inner == "null" else base64.b64encode(inner.encode()).decode()


def rewritten_go_input(text: str, args: list[MemberEdit], kwargs: dict[str, MemberEdit]) -> str:
    """Return a Go workflow's stored input with its only argument edited."""
    return rewritten_for_go(text, args[0].edit) if args else GO_NIL

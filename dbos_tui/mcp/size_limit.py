"""Keeping an answer small enough for an agent's context."""

import json
from typing import Any

ANSWER_CHARS = 40_000
ROW_CHARS = 10_000
DEEPEST = 40


def as_json(document: object) -> str:
    """Return compact JSON in ASCII, so that no stored control character reaches a terminal."""
    return json.dumps(document, separators=(",", ":"))


def shortened_to(document: Any, room: int) -> Any:
    """Return the document if its JSON fits in `room` characters, or else a copy with marked cuts."""
    shortened, chars = document, room
    while len(as_json(shortened)) > room:
        chars //= 2
        if chars < 40:
            return _cut(as_json(document), room // 8, 1)
        shortened = _cut(document, chars, DEEPEST)
    return shortened


def _cut(part: Any, chars: int, depth: int) -> Any:
    items = max(chars // 20, 3)
    match part:
        case str() if len(part) > chars:
            return f"{part[:chars]}<cut: {len(part) - chars:,} more characters>"
        case list() | dict() if not depth:
            return "<cut: nested too deeply>"
        case list():
            rest = [f"<cut: {len(part) - items:,} more items>"] if len(part) > items else []
            return [*(_cut(item, chars, depth - 1) for item in part[:items]), *rest]
        case dict():
            keys = list(part)[: max(items, 50)]  # a record keeps all its fields
            more = {"<cut>": f"{len(part) - len(keys):,} more keys"} if len(part) > len(keys) else {}
            return {**{key: _cut(part[key], chars, depth - 1) for key in keys}, **more}
    return part

"""How values are written: JSON where JSON can, with a type's name in front where it cannot.

The text is not yet safe for a terminal.
"""

import json
import math
import re
from collections.abc import Iterable, Iterator
from itertools import chain, repeat
from json.encoder import encode_basestring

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
from dbos_tui.payloads.tree import BRANCHES

quote = encode_basestring
_REFERENCES = {"cycle": "<cycle>", "repeat": "<repeat of an earlier value>"}
_KEY_CHARS = 200
LONGEST_SECRET = 8_000


def short_name(name: str) -> str:
    """Return a class name without its module, package or outer class."""
    head, bracket, parameters = name.partition("[")
    last = head.rpartition(".")[2].rpartition("$")[2].lstrip("*")
    return last + bracket + parameters if last else name


def titled(type_name: str, message: str) -> str:
    """Return `Type: message`, with the type's short name."""
    return f"{short_name(type_name)}: {message}" if message else short_name(type_name)


def atom(value: Value) -> str:
    """Format a value that contains no other values."""
    # The commonest first, since large payloads come here millions of times.
    if type(value) is str:
        return quote(value)
    if type(value) is int:
        return repr(value)
    if type(value) is bool:
        return "true" if value else "false"
    if type(value) is float:
        return repr(value) if math.isfinite(value) else json.dumps(value)
    match value:
        case None:
            return "null"
        case Scalar(type_name, text):
            return "undefined" if value == UNDEFINED else f"{short_name(type_name)}({text})"
        case Reference(kind):
            return _REFERENCES[kind]
    return repr(value)


def parts(value: Value, key_limit: int | None = None) -> tuple[str, Iterable[tuple[str, Value]], str]:
    """Return a container's opening text, its members with their labels, and its closing text."""
    match value:
        case dict():
            return "{", ((f"{quote(key)}: ", item) for key, item in value.items()), "}"
        case list():
            return "[", zip(repeat(""), value), "]"
        case Record(type_name, fields):
            return f"{short_name(type_name)} {{", named(fields), "}"
        case Items(type_name, items):
            return f"{short_name(type_name)} [", zip(repeat(""), items), "]"
        case Call(type_name, args):
            return f"{short_name(type_name)}(", zip(repeat(""), args), ")"
        case Pairs(pairs):
            return "{", _keyed(pairs, key_limit), "}"
        case Arguments(args, kwargs):
            return "(", chain(zip(repeat(""), args), named(kwargs)), ")"
        case Error():
            return f"{short_name(value.type)}(", [("", value.message)] if value.message else [], ")"
    raise TypeError(f"{type(value).__name__} holds no values")


def named(fields: dict[str, Value]) -> Iterator[tuple[str, Value]]:
    """Yield each field's `name: ` label with its value."""
    for name, item in fields.items():
        yield f"{name if name.lstrip('$').isidentifier() else quote(name)}: ", item


def _keyed(pairs: list[tuple[Value, Value]], key_limit: int | None) -> Iterator[tuple[str, Value]]:
    for key, item in pairs:
        label = inline(key, _KEY_CHARS if key_limit is None else key_limit)
        if key_limit is None and len(label) > _KEY_CHARS:
            # Too long for a label, and nothing may be cut.
            yield "", Record("entry", {"key": key, "value": item})
        else:
            yield f"{label}: ", item


def inline(value: Value, limit: int) -> str:
    """Format a value on one line. A result longer than `limit` is incomplete."""
    if type(value) not in BRANCHES:
        return atom(value[: limit + 1] if isinstance(value, str | bytes) else value)
    text, entries, closing = parts(value, limit - 1)
    for position, (label, item) in enumerate(entries if limit > 0 else ()):
        text += f", {label}" if position else label
        if len(text) > limit:
            return text
        text += inline(item, limit - len(text))
    return text + closing


def brief(value: Value, limit: int = 300) -> str:
    """Format a value for a message: a string unchanged, and anything else cut to `limit`."""
    if isinstance(value, str):
        return value
    text = inline(value, limit)
    return text if len(text) <= limit else start_of(inline(value, limit + LONGEST_SECRET), limit) + "…"


def start_of(text: str, limit: int) -> str:
    """Return the text's first `limit` characters, without the last word if the cut splits a secret.

    Masking, which comes later, recognises a token or a URL's password only when it is whole.
    """
    from dbos_tui.payloads.secrets import masked_text  # a listing starts sooner without it

    start = text[:limit]
    rest_of_word = re.split(r"\s", text[limit : limit + LONGEST_SECRET], maxsplit=1)[0]
    if not rest_of_word or masked_text(start + rest_of_word).startswith(masked_text(start)):
        return start
    return start.removesuffix(re.split(r"\s", start)[-1])

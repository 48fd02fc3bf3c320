"""Replacing whole strings inside a stored value, and leaving all else as it is."""

import base64
import json
import pickletools
import re
from collections.abc import Container, Mapping
from itertools import pairwise

from dbos_tui.model.stored import Stored
from dbos_tui.model.values import Value
from dbos_tui.payloads import formats
from dbos_tui.payloads.decoder import decode
from dbos_tui.payloads.tree import values_in

_JSON_STRING = re.compile(r'"(?:[^"\\]|\\.)*+"')
_PICKLED_TEXT = ("SHORT_BINUNICODE", "BINUNICODE", "BINUNICODE8")


def with_strings_replaced(stored: Stored, changes: Mapping[str, str]) -> str | None:
    """Return the stored text with whole strings replaced, or None if its format cannot be rewritten.

    The result is checked by decoding it.
    """
    payload = decode(stored)
    if not payload.readable:
        return None
    if not _contains_any(payload.value, changes):
        return stored.text
    try:
        if stored.text.lstrip().startswith(('"', "[", "{")):
            text = _replace_in_json(stored.text, changes)
        elif formats.detect_format(stored.text) is formats.PICKLE:
            text = base64.b64encode(_replace_in_pickle(base64.b64decode(stored.text), changes)).decode()
        else:
            inner = base64.b64decode(stored.text, validate=True).decode()
            json.loads(inner)
            text = base64.b64encode(_replace_in_json(inner, changes).encode()).decode()
    except ValueError:
        return None
    result = decode(Stored.of(text, stored.tag, stored.slot))
    return text if result.readable and not _contains_any(result.value, changes) else None


def _contains_any(value: Value, strings: Container[str]) -> bool:
    return any(isinstance(each, str) and each in strings for each in values_in(value))


def _replace_in_json(text: str, changes: Mapping[str, str]) -> str:
    def replaced(token: re.Match[str]) -> str:
        new = changes.get(json.loads(token[0]))
        return token[0] if new is None else json.dumps(new)

    return _JSON_STRING.sub(replaced, text)


def _replace_in_pickle(data: bytes, changes: Mapping[str, str]) -> bytes:
    """Return the pickle with strings replaced. Frames are optional and state lengths, so they are dropped."""
    operations = list(pickletools.genops(data))
    if operations[-1][2] != len(data) - 1:
        raise ValueError("more follows the pickle, such as a custom serializer's signature")
    pieces = []
    for (operation, argument, start), (_, _, end) in pairwise(operations):
        if operation.name in _PICKLED_TEXT and argument in changes:
            new = changes[str(argument)].encode()
            pieces.append(b"X" + len(new).to_bytes(4, "little") + new)
        elif operation.name != "FRAME":
            pieces.append(data[start:end])
    return b"".join(pieces) + b"."

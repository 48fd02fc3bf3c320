"""The TypeScript SDK's superjson, and the plain JSON with markers that came before it."""

import json
import re
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from dbos_tui.model.stored import Slot
from dbos_tui.model.values import UNDEFINED, Items, Record, Reference, Scalar, Value
from dbos_tui.payloads.errors import as_error
from dbos_tui.payloads.tree import mapping, plain_object

_TEXT_TYPES = {"Date": "Date", "regexp": "RegExp", "URL": "URL"}
# Backslashes in keys are escaped only from version 1 of the annotations.
_PATH_TOKEN = re.compile(r"\\[.\\]|.", re.DOTALL)
_FIRST_PATH_TOKEN = re.compile(r"\\\.|.", re.DOTALL)


def read(text: str, slot: Slot) -> Value:
    if '"__dbos_serializer"' in text:
        envelope = json.loads(text, object_hook=plain_object)
        if isinstance(envelope, dict) and envelope.get("__dbos_serializer") == "superjson":
            return _Annotations(envelope.get("meta") or {}).apply(envelope.get("json"))
    value: Value = json.loads(text, object_hook=_revive_marked)
    return value


def _revive_marked(fields: dict[str, Any]) -> Value:
    match fields:
        case {"dbos_type": "dbos_Date", "dbos_data": str(moment)}:
            return Scalar("Date", moment)
        case {"dbos_type": "dbos_BigInt", "dbos_data": str(digits)}:
            return int(digits)
        case {"type": "Buffer", "data": list(octets)} if len(fields) == 2 and _are_octets(octets):
            return bytes(octets)
    return fields


def _are_octets(items: list[Any]) -> bool:
    return all(isinstance(item, int) and 0 <= item < 256 for item in items)


class _Annotations:
    """Applies superjson's annotations, which give the type to restore at each path of plain JSON."""

    def __init__(self, meta: dict[str, Any]) -> None:
        self._meta = meta
        self._token = _PATH_TOKEN if meta.get("v") else _FIRST_PATH_TOKEN

    def apply(self, value: Any) -> Value:
        self._mark_references(value)
        with suppress(TypeError, ValueError):  # as in `_restore`, for the type of the whole value
            value = self._restore(self._meta.get("values"), value)
        restored: Value = value
        return restored

    def _mark_references(self, root: Any) -> None:
        """Put a Reference in place of each null that superjson wrote for a cycle or a repeat."""
        equal = self._meta.get("referentialEqualities") or {}
        if isinstance(equal, list):
            equal = {"": equal[0], **(equal[1] if len(equal) > 1 else {})}
        for original, paths in equal.items():
            inside = f"{original}." if original else ""
            for path in paths:
                reference = Reference("cycle" if path.startswith(inside) else "repeat")
                try:
                    self._change(root, path, partial(_unless_present, reference))
                except (LookupError, TypeError, ValueError):
                    continue  # the path leads through a place that was itself left out

    def _restore(self, annotation: Any, value: Any) -> Value:
        if isinstance(annotation, dict):
            for path, inner in annotation.items():
                # The value stays as JSON holds it. The SDK itself writes paths that lead nowhere:
                # it leaves the dot in a key unescaped.
                with suppress(LookupError, TypeError, ValueError):
                    self._change(value, path, partial(self._restore, inner))
        elif annotation and not isinstance(value, Reference):
            kind, *inner = annotation
            return _typed(kind, self._restore(inner[0], value) if inner else value)
        restored: Value = value
        return restored

    def _change(self, holder: Any, path: str, change: Callable[[Any], Value]) -> None:
        *way, last = self._keys(path)
        for key in way:
            holder = _contents(holder)
            holder = holder[int(key) if isinstance(holder, list) else key]
        holder = _contents(holder)
        place = int(last) if isinstance(holder, list) else last
        holder[place] = change(holder[place])

    def _keys(self, path: str) -> list[str]:
        if "\\" not in path:
            return path.split(".")
        keys: list[list[str]] = [[]]
        for token in self._token.findall(path):
            if token == ".":
                keys.append([])
            else:
                keys[-1].append(token[-1])
        return ["".join(key) for key in keys]


def _contents(holder: Any) -> Any:
    return holder.fields if isinstance(holder, Record) else holder


def _unless_present(reference: Reference, value: Value) -> Value:
    return reference if value is None else value


def _typed(kind: Any, value: Any) -> Value:
    """Restore a JSON value to the type that its superjson annotation names."""
    match kind, value:
        case "undefined", _:
            return UNDEFINED
        case "bigint", str():
            return int(value)
        case "number", str():
            return float(value)
        case str(), str() if kind in _TEXT_TYPES:
            return Scalar(_TEXT_TYPES[kind], value)
        case "set", list():
            return Items("Set", value)
        case "map", list():
            return mapping([(key, item) for key, item in value])
        case "Error", dict():
            return as_error(value)
    return _with_named_type(kind, value)


def _with_named_type(kind: Any, value: Any) -> Value:
    """Restore a Buffer, symbol or class instance, whose annotation is a kind and a name."""
    match kind, value:
        case ["custom", "Buffer"], list():
            return bytes(value)
        case ["symbol", str(name)], _:
            return Scalar("Symbol", name)
        case [_, str(name)], dict():
            return Record(name, value)
        case [_, str(name)], list():
            return Items(name, value)
        case [_, str(name)], str():
            return Scalar(name, value)
    unchanged: Value = value
    return unchanged

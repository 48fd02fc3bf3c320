"""Reads an exception out of Java's object serialization, as data."""

import base64
import struct
from dataclasses import dataclass, field
from io import BytesIO
from typing import Any

from dbos_tui.model.values import Error, Value
from dbos_tui.payloads.limits import MAX_NAME, Unreadable, ValueBudget

_MAGIC = b"\xac\xed\x00\x05"
_NULL, _REFERENCE, _CLASS_DESCRIPTION, _OBJECT, _STRING, _ARRAY, _CLASS, _BLOCK, _END = range(0x70, 0x79)
_LONG_BLOCK, _LONG_STRING, _ENUM = 0x7A, 0x7C, 0x7E
_FIRST_HANDLE = 0x7E0000
_WRITES_MORE, _EXTERNALIZABLE = 0x01, 0x04
_PRIMITIVES = {"B": "b", "C": "H", "D": "d", "F": "f", "I": "i", "J": "q", "S": "h", "Z": "?"}
_THROWABLE_FIELDS = frozenset({"detailMessage", "cause", "stackTrace", "suppressedExceptions"})
_MAX_CAUSES, _MAX_FRAMES, _MAX_FIELDS, _MAX_TEXT = 20, 20, 50, 10_000
_END_OF_BLOCK = object()


@dataclass(eq=False, slots=True)
class _Class:
    name: str
    flags: int = 0
    fields: list[tuple[str, str]] = field(default_factory=list)  # type code and name
    parent: "_Class | None" = None


@dataclass(eq=False, slots=True)
class _Instance:
    name: str
    fields: dict[str, Any] = field(default_factory=dict)


def read_throwable(text: str) -> Error | None:
    """Decode a base64 serialized Java exception. Return None if it cannot be read."""
    try:
        return _error(_Stream(base64.b64decode(text, validate=True)).root(), [])
    except (Unreadable, ValueError, LookupError, AttributeError, TypeError, struct.error, RecursionError):
        return None


def _error(thrown: _Instance, outer: list[_Instance]) -> Error:
    chain = [*outer, thrown]
    cause = thrown.fields.get("cause")
    # An exception without a cause names itself.
    follow = isinstance(cause, _Instance) and cause not in chain and len(chain) < _MAX_CAUSES
    attributes: dict[str, Value] = {
        name: _shortened(value) if isinstance(value, str) else value
        for name, value in list(thrown.fields.items())[:_MAX_FIELDS]
        if name not in _THROWABLE_FIELDS and isinstance(value, str | int | float)
    }
    message = thrown.fields.get("detailMessage")
    return Error(
        thrown.name,
        _shortened(message) if isinstance(message, str) else "",
        _error(thrown.fields["cause"], chain) if follow else None,
        attributes=attributes,
        stack=tuple(map(_frame, (thrown.fields.get("stackTrace") or [])[:_MAX_FRAMES])),
    )


def _shortened(text: str) -> str:
    return text if len(text) <= _MAX_TEXT else text[:_MAX_TEXT] + "…"


def _name(stored: Any) -> str:
    return stored[:MAX_NAME] if isinstance(stored, str) else ""


def _frame(element: _Instance) -> str:
    owner, method, file = (
        _name(element.fields[name]) for name in ("declaringClass", "methodName", "fileName")
    )
    line = int(element.fields["lineNumber"])
    return f"at {owner}.{method}({file}:{line})" if line > 0 else f"at {owner}.{method}({file})"


class _Stream:
    def __init__(self, data: bytes) -> None:
        self._data = BytesIO(data)
        self._handles: list[Any] = []
        self._budget = ValueBudget(4 * len(data))

    def root(self) -> Any:
        if self._data.read(4) != _MAGIC:
            raise Unreadable("it is not a Java object stream")
        return self._content()

    def _number(self, code: str) -> Any:
        return struct.unpack(f">{code}", self._data.read(struct.calcsize(f">{code}")))[0]

    def _text(self, length_code: str = "H") -> str:
        # Java writes NUL as two bytes, and other planes as surrogate pairs of three bytes each.
        data = self._data.read(self._number(length_code)).replace(b"\xc0\x80", b"\0")
        units = data.decode(errors="surrogatepass").encode("utf-16", "surrogatepass")
        return units.decode("utf-16", "replace")

    def _keep(self, value: Any) -> Any:
        self._handles.append(value)
        return value

    def _content(self) -> Any:
        code = self._number("B")
        if code in (_NULL, _END):
            return None if code == _NULL else _END_OF_BLOCK
        if code == _REFERENCE:
            return self._handles[self._number("I") - _FIRST_HANDLE]
        if code in (_STRING, _LONG_STRING):
            return self._keep(self._text("H" if code == _STRING else "q"))
        if code in (_BLOCK, _LONG_BLOCK):
            return self._data.read(self._number("B" if code == _BLOCK else "I"))
        if code == _CLASS_DESCRIPTION:
            return self._class()
        if code == _CLASS:
            return self._keep(self._content())
        if code == _OBJECT:
            return self._object(self._content())
        if code == _ARRAY:
            element = self._content().name[1]
            items = self._keep([])
            items.extend(self._field(element) for _ in range(self._number("i")))
            return items
        if code == _ENUM:
            self._content()
            handle = len(self._handles)
            self._keep(None)
            self._handles[handle] = self._content()
            return self._handles[handle]
        raise Unreadable(f"unknown type code {code}")

    def _field(self, code: str) -> Any:
        return self._number(_PRIMITIVES[code]) if code in _PRIMITIVES else self._content()

    def _skip_block(self) -> None:
        while self._content() is not _END_OF_BLOCK:
            pass

    def _class(self) -> _Class:
        described = _Class(self._text()[:MAX_NAME])
        self._keep(described)
        self._number("q")  # serialVersionUID
        described.flags = self._number("B")
        for _ in range(self._number("H")):
            code = chr(self._number("B"))
            described.fields.append((code, self._text()[:MAX_NAME]))
            if code not in _PRIMITIVES:
                self._content()  # the field's declared class
        self._skip_block()
        described.parent = self._content()
        return described

    def _object(self, described: _Class) -> _Instance:
        instance = _Instance(described.name)
        self._keep(instance)
        lineage = [described]
        while parent := lineage[-1].parent:
            self._budget.spend(1)
            lineage.append(parent)
        for level in reversed(lineage):
            for code, name in level.fields:
                instance.fields[name] = self._field(code)
            if level.flags & (_WRITES_MORE | _EXTERNALIZABLE):
                self._skip_block()
        return instance

"""Go's gob, a stream that describes its types before using them."""

import struct
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, timezone
from typing import Any
from uuid import UUID

from dbos_tui.model.values import Call, Record, Scalar, Value
from dbos_tui.payloads.limits import MAX_NAME, Unreadable, ValueBudget
from dbos_tui.payloads.tree import mapping

_BOOL, _INT, _UINT, _FLOAT, _BYTES, _STRING, _COMPLEX, _INTERFACE = range(1, 9)
_CHARS_A_VALUE = 16  # names are stored once and shown each time, so they count as values
_ZERO: dict[int, Value] = {_BOOL: False, _INT: 0, _UINT: 0, _FLOAT: 0.0, _STRING: ""}


@dataclass(frozen=True, slots=True)
class _Type:
    kind: str  # the field of the definition that was set
    name: str = ""
    fields: tuple[tuple[str, int], ...] = ()
    element: int = 0
    key: int = 0


def _struct(**fields: int) -> _Type:
    return _Type("struct", fields=tuple(fields.items()))


# A definition is itself a gob value, of types that both ends know in advance.
_DEFINITION, _ARRAY, _COMMON, _SLICE, _STRUCT, _FIELD, _FIELDS, _MAP, _OPAQUE = range(16, 25)
_KNOWN_TYPES = {
    _DEFINITION: _struct(
        array=_ARRAY, slice=_SLICE, struct=_STRUCT, map=_MAP, gob=_OPAQUE, binary=_OPAQUE, text=_OPAQUE
    ),
    _COMMON: _struct(name=_STRING, id=_INT),
    _ARRAY: _struct(common=_COMMON, element=_INT, length=_INT),
    _SLICE: _struct(common=_COMMON, element=_INT),
    _STRUCT: _struct(common=_COMMON, fields=_FIELDS),
    _FIELD: _struct(name=_STRING, id=_INT),
    _FIELDS: _Type("slice", element=_FIELD),
    _MAP: _struct(common=_COMMON, key=_INT, element=_INT),
    _OPAQUE: _struct(common=_COMMON),
}


def read(data: bytes) -> Value:
    """Decode a gob stream that holds one value."""
    return _Decoder(data).only_value()


class _Decoder:
    def __init__(self, data: bytes) -> None:
        self._data = data
        self._position = 0
        self._types = dict(_KNOWN_TYPES)
        # Unset fields take no bytes, so a few bytes can stand for many values.
        self._budget = ValueBudget(100_000 + 32 * len(data))

    def only_value(self) -> Value:
        self._count()
        value = self._top_level_value(self._type_after_definitions())
        if self._position != len(self._data):
            raise Unreadable("bytes follow the gob value")
        return value

    def _take(self, length: int) -> bytes:
        start, self._position = self._position, self._position + length
        if self._position > len(self._data):
            raise Unreadable("the gob stream ends early")
        return self._data[start : self._position]

    def _uint(self) -> int:
        first = self._take(1)[0]
        if first < 0x80:
            return first
        if first < 0xF8:
            raise Unreadable("a gob number is longer than 8 bytes")
        return int.from_bytes(self._take(0x100 - first))

    def _int(self) -> int:
        folded = self._uint()
        return ~(folded >> 1) if folded & 1 else folded >> 1

    def _float(self) -> float:
        number: float = struct.unpack("<d", self._uint().to_bytes(8))[0]
        return number

    def _count(self) -> int:
        count = self._uint()
        if count > len(self._data) - self._position:
            raise Unreadable("the gob stream ends early")
        return count

    def _string(self) -> str:
        return self._take(self._uint()).decode(errors="backslashreplace")

    def _type_after_definitions(self) -> int:
        while (type_id := self._int()) < 0:
            if -type_id in self._types:
                raise Unreadable("a gob type is defined twice")
            self._types[-type_id] = _type_from_definition(self._value(_DEFINITION))
            self._count()  # each definition ends a message, even in the middle of a value
        return type_id

    def _top_level_value(self, type_id: int) -> Value:
        """Read a top-level value. Gob sends anything but a struct as the only field of one."""
        is_struct = type_id in self._types and self._types[type_id].kind == "struct"
        if not is_struct and self._uint():
            raise Unreadable("a gob value has a stray field number")
        return self._value(type_id)

    def _value(self, type_id: int) -> Value:
        self._budget.spend(1)
        described = self._types.get(type_id)
        if described is None:
            return self._basic(type_id)
        if described.kind == "struct":
            return self._record(described)
        if described.kind in ("slice", "array"):
            return [self._value(described.element) for _ in range(self._count())]
        if described.kind == "map":
            entries = range(self._count())
            return mapping([(self._value(described.key), self._value(described.element)) for _ in entries])
        if described.kind == "text":
            return Scalar(described.name or "text", self._string())
        return _self_encoded(described.name, self._take(self._uint()))

    def _basic(self, type_id: int) -> Value:
        if type_id == _STRING:
            return self._string()
        if type_id == _INT:
            return self._int()
        if type_id == _UINT:
            return self._uint()
        if type_id == _BOOL:
            return bool(self._uint())
        if type_id == _FLOAT:
            return self._float()
        if type_id == _BYTES:
            return self._take(self._uint())
        if type_id == _COMPLEX:
            return Call("complex", [self._float(), self._float()])
        if type_id == _INTERFACE:
            return self._interface()
        raise Unreadable(f"gob type {type_id} is used but not defined")

    def _record(self, described: _Type) -> Record:
        self._budget.spend(len(described.name) // _CHARS_A_VALUE)
        self._budget.spend(sum(1 + len(name) // _CHARS_A_VALUE for name, _ in described.fields))
        fields = {name: _ZERO.get(type_id) for name, type_id in described.fields}
        position = -1
        while step := self._uint():
            position += step
            if position >= len(described.fields):
                raise Unreadable("a gob struct has a field that its type lacks")
            name, type_id = described.fields[position]
            fields[name] = self._value(type_id)
        return Record(described.name or "struct", fields)

    def _interface(self) -> Value:
        registered = self._string()
        if not registered:
            return None
        type_id = self._type_after_definitions()
        self._count()
        value = self._top_level_value(type_id)
        return Record(registered.lstrip("*"), value.fields) if isinstance(value, Record) else value


def _type_from_definition(definition: Any) -> _Type:
    for kind, description in definition.fields.items():
        if description:
            details = description.fields
            name = details["common"].fields["name"] if details["common"] else ""
            members = (member.fields for member in details.get("fields") or ())
            fields = tuple((member["name"][:MAX_NAME], member["id"]) for member in members)
            return _Type(kind, name[:MAX_NAME], fields, details.get("element", 0), details.get("key", 0))
    raise Unreadable("a gob type definition is empty")


def _self_encoded(name: str, data: bytes) -> Value:
    """Decode a type with its own encoding, such as Time or UUID. Behind a pointer its name may be empty."""
    if name in ("Time", "") and (data[:1], len(data)) in ((b"\1", 15), (b"\2", 16)):
        return Scalar("Time", _time(data))
    if name == "UUID" and len(data) == 16:
        return Scalar(name, str(UUID(bytes=data)))
    if name == "Int" and data[:1] in (b"\2", b"\3") and len(data) < 1_000:
        return int.from_bytes(data[1:]) * (-1 if data[0] & 1 else 1)
    return Call(name or "encoded", [data])


def _time(data: bytes) -> str:
    seconds, nanoseconds, minutes = struct.unpack(">qih", data[1:15])
    try:
        zone = UTC if minutes == -1 else timezone(timedelta(minutes=minutes))
        text = (datetime.min.replace(tzinfo=UTC) + timedelta(seconds=seconds)).astimezone(zone).isoformat()
    except (OverflowError, ValueError):
        return f"{seconds} s after 0001-01-01"
    fraction = f".{nanoseconds:09}".rstrip("0").rstrip(".")
    return text[:19] + fraction + text[19:].replace("+00:00", "Z")

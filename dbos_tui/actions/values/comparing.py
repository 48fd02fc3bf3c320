"""What was edited: a stored value against the JSON that is to replace it."""

import math
from collections import defaultdict, deque
from collections.abc import Collection
from typing import Any, NamedTuple

from dbos_tui.model.values import UNDEFINED, Call, Error, Items, Pairs, Record, Scalar, Value
from dbos_tui.model.words import listed
from dbos_tui.payloads.editing.edits import Edit, Fresh, Key, Part
from dbos_tui.payloads.editing.scalars import Makers, retyped
from dbos_tui.payloads.editing.typed import Number
from dbos_tui.payloads.notation import short_name
from dbos_tui.payloads.tree import EXTERNAL_OBJECT, values_in
from dbos_tui.present.payloads.json_data import as_data

Path = tuple[Key, ...]
RESULT = "result"  # a path starts with this, "args" or "kwargs"
TYPE_KEY = "$type"
_FIELDS_NAMED, _KEY_CHARS = 10, 40


class Difference(NamedTuple):
    before: Path | None  # None for a part that is added
    after: Path | None  # None for one that is removed


class Typing(NamedTuple):
    """A new part, and the type that it has or may be meant to have."""

    path: Path
    type: str
    mistake: str = ""  # in an object's fields


class _Looks:
    """A number for each value, equal where the JSON is, whatever the order of keys or spelling of numbers.

    Each part is looked at once, however deep it lies.
    """

    def __init__(self) -> None:
        self._numbers: dict[object, int] = {}
        self._seen: dict[int, tuple[int, Value]] = {}  # holds the value, so that its id stays its own

    def __call__(self, value: Value) -> int:
        if seen := self._seen.get(id(value)):
            return seen[0]
        look: object
        match value:
            case list(items) | Items(_, items):
                look = ("array", *map(self, items))
            case dict():
                look = frozenset(zip(value, map(self, value.values()), strict=True))
            case Record(name, fields):
                return self({TYPE_KEY: name, **fields})
            case bool():
                look = ("boolean", value)
            case None | str() | int():
                look = value
            case float() if math.isfinite(value):
                look = value
            case _:
                return self(as_data(value))
        number = self._numbers.setdefault(look, len(self._numbers))
        self._seen[id(value)] = number, value
        return number


def members_of(value: Value) -> dict[str, Value] | list[Value] | None:
    """Those that can be edited one by one."""
    match value:
        case dict() | list():
            return value
        case Record(name, fields) if name != EXTERNAL_OBJECT:
            return fields
        case Items("tuple", items):
            return items
    return None


def _special_type(value: Value) -> str | None:
    """Of a value that JSON cannot express."""
    if value is None or value == UNDEFINED or isinstance(value, str | int | float | list | dict):
        return None
    if isinstance(value, Scalar | Record | Items | Call | Error):
        return short_name(value.type)
    return "map" if isinstance(value, Pairs) else type(value).__name__.lower()


def is_plain(value: Value) -> bool:
    return not any(map(_special_type, values_in(value)))


def without_types(data: Any) -> Any:
    if isinstance(data, dict):
        return {key: without_types(item) for key, item in data.items() if key != TYPE_KEY}
    return list(map(without_types, data)) if isinstance(data, list) else data


def types_named(data: Any) -> set[str]:
    return {str(each[TYPE_KEY]) for each in values_in(data) if isinstance(each, dict) and TYPE_KEY in each}


def _typical(values: list[Value]) -> Value:
    """One value that shows the types of all these siblings. Where they differ, those of the last."""
    values = [each for each in values if each is not None and each != UNDEFINED]
    if not values or not isinstance(values[-1], dict | list):
        return values[-1] if values else None
    if isinstance(values[-1], list):
        return [_typical([item for each in values if isinstance(each, list) for item in each])]
    columns: dict[str, list[Value]] = defaultdict(list)
    for row in values:
        for key, item in row.items() if isinstance(row, dict) else ():
            columns[key].append(item)
    return {key: _typical(column) for key, column in columns.items()}


def _wrong_fields(given: Collection[str], fields: Collection[str]) -> str:
    unknown = [key[:_KEY_CHARS] for key in given if key not in fields and key != TYPE_KEY]
    missing = [key for key in fields if key not in given]
    found = (("has the unknown field", unknown), ("is missing", missing))
    return " and ".join(f"{words} {listed(keys, _FIELDS_NAMED)}" for words, keys in found if keys)


class Comparison:
    """`like` is what the siblings of a part, or of a row that it is in, have in its place."""

    def __init__(self, stored: Value, makers: Makers) -> None:
        self.differences: list[Difference] = []
        self.retyped: list[Typing] = []
        self.losses: list[Typing] = []  # these would become plain JSON
        self.doubts: list[Typing] = []  # these are plain JSON, and perhaps should not be
        self._look, self._makers = _Looks(), makers
        parts = list(values_in(stored))
        # How special values read as JSON. One that turns up in a new place is no longer special.
        self._disguises = {
            as_data(each): _special_type(each) or "number"
            for each in parts
            if (isinstance(each, Scalar) and each.text)
            or (isinstance(each, float) and not math.isfinite(each))
        }
        self._scalars = {
            each.type: each for each in parts if isinstance(each, Scalar) and each.type in makers
        }
        self._records = {
            frozenset(each.fields): each for each in parts if isinstance(each, Record) and each.fields
        }

    def edit(
        self, old: Value, new: Any, before: Path = (RESULT,), after: Path = (RESULT,), like: Value = None
    ) -> Edit:
        if self._look(old) == self._look(new):
            return None
        members = members_of(old)
        if isinstance(members, list) and isinstance(new, list):
            return self.items(members, new, before, after, like)
        if isinstance(old, dict) and isinstance(new, dict) and (TYPE_KEY in old or TYPE_KEY not in new):
            return self.fields(old, new, before, after, like)
        if isinstance(old, Record) and isinstance(members, dict) and isinstance(new, dict):
            given = {key: item for key, item in new.items() if key != TYPE_KEY}
            if new.get(TYPE_KEY, old.type) == old.type and given.keys() == members.keys():
                return self.fields(members, given, before, after, like)
        self.differences.append(Difference(before, after))
        if old is None or old == UNDEFINED:
            return Fresh(self._made(new, after, like, self.doubts))
        return Fresh(self._made(new, after, old, self.losses))

    def fields(
        self, old: dict[str, Value], new: dict[str, Any], before: Path, after: Path, like: Value = None
    ) -> dict[str, Part]:
        likes = found if isinstance(found := members_of(like), dict) else {}
        parts = {
            key: Part(key, self.edit(old[key], item, (*before, key), (*after, key), likes.get(key)))
            if key in old
            else self._added(item, (*after, key), likes.get(key))
            for key, item in new.items()
        }
        self.differences += [Difference((*before, key), None) for key in old if key not in new]
        return parts

    def items(
        self, old: list[Value], new: list[Any], before: Path, after: Path, like: Value = None
    ) -> list[Part]:
        are_arguments = before == ("args",)
        sources = _sources(old, new, self._look, scalars_move=not are_arguments)
        kept = [source for source in sources if source is not None]
        tells_of_moves = are_arguments or kept != sorted(kept)  # not of those that only close a gap
        # One more among dates is meant as a date. Arguments are not alike in that way.
        alike = None if are_arguments else _typical([*(like if isinstance(like, list) else ()), *old])
        parts = []
        for index, (item, source) in enumerate(zip(new, sources, strict=True)):
            if source is None:
                parts.append(self._added(item, (*after, index), alike))
                continue
            if source != index and tells_of_moves:
                self.differences.append(Difference((*before, source), (*after, index)))
            parts.append(
                Part(source, self.edit(old[source], item, (*before, source), (*after, index), alike))
            )
        self.differences += [
            Difference((*before, at), None) for at in sorted({*range(len(old))} - {*sources})
        ]
        return parts

    def _added(self, data: Any, path: Path, like: Value) -> Part:
        self.differences.append(Difference(None, path))
        return Part(None, Fresh(self._made(data, path, like, self.losses)))

    def _made(self, data: Any, path: Path, like: Value, misfits: list[Typing]) -> Any:
        """New data, with the types of `like` as far as they can be written."""
        if isinstance(like, Scalar) and (made := retyped(self._makers, like, data)):
            self.retyped.append(Typing(path, like.type))
            return made
        if isinstance(like, float) and type(data) is int:
            return Number(f"{data}.0")
        if self._note_misfit(data, path, like, misfits):
            return without_types(data)
        if isinstance(data, dict):
            likes = like if isinstance(like, dict) else {}
            return {
                key: self._made(item, (*path, key), likes.get(key), misfits) for key, item in data.items()
            }
        if isinstance(data, list):
            alike = like[-1] if like and isinstance(like, list) else None
            return [self._made(item, (*path, at), alike, misfits) for at, item in enumerate(data)]
        return data

    def _note_misfit(self, data: Any, path: Path, like: Value, misfits: list[Typing]) -> bool:
        """True if it is noted as a whole, so that its parts need not be."""
        meant_as, mistake = None if data is None else _special_type(like), ""
        if isinstance(like, Record) and isinstance(data, dict) and data.get(TYPE_KEY, like.type) == like.type:
            mistake = _wrong_fields(data, like.fields)
        if isinstance(data, dict) and TYPE_KEY in data:
            self.losses.append(Typing(path, short_name(str(data[TYPE_KEY])), mistake))
        elif meant_as and (misfits is self.losses or not types_named(data)):
            misfits.append(Typing(path, meant_as, mistake))
        elif isinstance(data, str) and data in self._disguises:
            self.losses.append(Typing(path, self._disguises[data]))
        else:
            if like is None and (guess := _special_type(self._resembled_by(data))):
                self.doubts.append(Typing(path, guess))
            return False
        return True

    def _resembled_by(self, data: Any) -> Value:
        """A value from elsewhere in what is stored, as when a positional argument is given by its name."""
        if isinstance(data, dict):
            return self._records.get(frozenset(data))
        scalars = self._scalars.values() if isinstance(data, str) else ()
        return next((each for each in scalars if retyped(self._makers, each, data)), None)


def _sources(old: list[Value], new: list[Any], look: _Looks, *, scalars_move: bool) -> list[int | None]:
    """For each new item: the old one that it equals, else the one in its place, if that is not taken."""
    shown, wanted = list(map(look, old)), list(map(look, new))
    stays = {index for index, (a, b) in enumerate(zip(shown, wanted, strict=False)) if a == b}
    movable: dict[int, deque[int]] = defaultdict(deque)
    for index, number in enumerate(shown):
        if index not in stays and (scalars_move or not isinstance(old[index], str | int | float | None)):
            movable[number].append(index)
    found = [
        index if index in stays else movable[number].popleft() if movable.get(number) else None
        for index, number in enumerate(wanted)
    ]
    free = {*range(len(old))} - {*found}
    return [index if source is None and index in free else source for index, source in enumerate(found)]


def is_carried_out(edit: Edit, old: Value, new: Value) -> bool:
    """Whether `new` is `old` with just that edit. Parts that share one object can make it otherwise."""
    if edit is None:
        return repr(old) == repr(new)  # NaN equals nothing
    if isinstance(edit, Fresh):
        # Java's classes can be named inside a list or an object, which then reads otherwise.
        look = _Looks()
        return isinstance(edit.data, dict | list) or look(new) == look(edit.data)
    were, are = (_by_key(members_of(each)) for each in (old, new))
    parts = _by_key(edit)
    return (
        _special_type(old) == _special_type(new)
        and parts.keys() == are.keys()
        and all(is_carried_out(part.edit, were.get(part.source), are[key]) for key, part in parts.items())
    )


def _by_key(members: dict[str, Any] | list[Any] | None) -> dict[Any, Any]:
    return members if isinstance(members, dict) else dict(enumerate(members or ()))

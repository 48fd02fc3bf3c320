"""Compares a stored value with the JSON that is to replace it, and finds the edits between them."""

import math
from collections import defaultdict, deque
from collections.abc import Collection
from typing import Any, NamedTuple

from dbos_tui.model.values import UNDEFINED, Call, Error, Items, Pairs, Record, Scalar, Value
from dbos_tui.model.words import listed
from dbos_tui.payloads.editing.edits import Edit, Key, MemberEdit, NewValue
from dbos_tui.payloads.editing.scalars import Makers, retyped
from dbos_tui.payloads.editing.typed import Number
from dbos_tui.payloads.notation import short_name
from dbos_tui.payloads.tree import EXTERNAL_OBJECT, values_in
from dbos_tui.present.payloads.json_data import as_data

Path = tuple[Key, ...]
RESULT = "result"  # a path starts with this, "args" or "kwargs"
TYPE_KEY = "$type"
_FIELDS_NAMED, _KEY_CHARS = 10, 40


class ValueChange(NamedTuple):
    """One part of a value that is changed, moved, added or removed, by its old and new paths."""

    before: Path | None  # None for a part that is added
    after: Path | None  # None for one that is removed


class TypedPath(NamedTuple):
    """The path of a new part of a value, and the type that it has or may be meant to have."""

    path: Path
    type: str
    mistake: str = ""  # names an object's unknown or missing fields, if any


class _JsonKeys:
    """Numbers values so that two get the same number exactly when their JSON is equal.

    The order of keys and the spelling of numbers do not count. Each part is visited once, however deep it
    is.
    """

    def __init__(self) -> None:
        self._numbers: dict[object, int] = {}
        self._seen: dict[int, tuple[int, Value]] = {}  # holds the value, so that its id stays its own

    def __call__(self, value: Value) -> int:
        if seen := self._seen.get(id(value)):
            return seen[0]
        json_key: object
        match value:
            case list(items) | Items(_, items):
                json_key = ("array", *map(self, items))
            case dict():
                json_key = frozenset(zip(value, map(self, value.values()), strict=True))
            case Record(name, fields):
                return self({TYPE_KEY: name, **fields})
            case bool():
                json_key = ("boolean", value)
            case None | str() | int():
                json_key = value
            case float() if math.isfinite(value):
                json_key = value
            case _:
                return self(as_data(value))
        number = self._numbers.setdefault(json_key, len(self._numbers))
        self._seen[id(value)] = number, value
        return number


def members_of(value: Value) -> dict[str, Value] | list[Value] | None:
    """Return the fields or items of a value that can be edited one by one, or None if it has none."""
    match value:
        case dict() | list():
            return value
        case Record(name, fields) if name != EXTERNAL_OBJECT:
            return fields
        case Items("tuple", items):
            return items
    return None


def _special_type(value: Value) -> str | None:
    """Return the name of a value's type if JSON cannot express it, else None."""
    if value is None or value == UNDEFINED or isinstance(value, str | int | float | list | dict):
        return None
    if isinstance(value, Scalar | Record | Items | Call | Error):
        return short_name(value.type)
    return "map" if isinstance(value, Pairs) else type(value).__name__.lower()


def is_plain(value: Value) -> bool:
    """Return whether JSON can express the value and all its parts."""
    return not any(map(_special_type, values_in(value)))


def without_types(data: Any) -> Any:
    """Return JSON data with every `$type` key removed."""
    if isinstance(data, dict):
        return {key: without_types(item) for key, item in data.items() if key != TYPE_KEY}
    return list(map(without_types, data)) if isinstance(data, list) else data


def types_named(data: Any) -> set[str]:
    """Return the values of all `$type` keys in JSON data."""
    return {str(each[TYPE_KEY]) for each in values_in(data) if isinstance(each, dict) and TYPE_KEY in each}


def _typical(values: list[Value]) -> Value:
    """Merge a list's items into one example value, from which a new item takes its types.

    Dicts merge by key. Where types differ, the last one wins.
    """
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
    """Return text naming the unknown and missing fields in `given`, or "" if it has exactly `fields`."""
    unknown = [key[:_KEY_CHARS] for key in given if key not in fields and key != TYPE_KEY]
    missing = [key for key in fields if key not in given]
    found = (("has the unknown field", unknown), ("is missing", missing))
    return " and ".join(f"{words} {listed(keys, _FIELDS_NAMED)}" for words, keys in found if keys)


class ValueComparison:
    """Finds the edits from a stored value to new JSON, and collects the differences and lost types.

    In its methods, `before` and `after` are a part's old and new paths. `like` is a sibling's value in
    the same place, from which a new part takes its types.
    """

    def __init__(self, stored: Value, makers: Makers) -> None:
        self.differences: list[ValueChange] = []
        self.retyped: list[TypedPath] = []
        self.losses: list[TypedPath] = []  # these would become plain JSON
        self.doubts: list[TypedPath] = []  # these are plain JSON, and perhaps should not be
        self._json_key, self._makers = _JsonKeys(), makers
        parts = list(values_in(stored))
        # How special values read as JSON. One that turns up in a new place is no longer special.
        self._types_by_json = {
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
        """Return the edit that turns `old` into `new`, or None if their JSON is equal."""
        if self._json_key(old) == self._json_key(new):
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
        self.differences.append(ValueChange(before, after))
        if old is None or old == UNDEFINED:
            return NewValue(self._with_types(new, after, like, self.doubts))
        return NewValue(self._with_types(new, after, old, self.losses))

    def fields(
        self, old: dict[str, Value], new: dict[str, Any], before: Path, after: Path, like: Value = None
    ) -> dict[str, MemberEdit]:
        """Return the edit for each key of the new object, and record added and removed keys."""
        likes = found if isinstance(found := members_of(like), dict) else {}
        parts = {
            key: MemberEdit(key, self.edit(old[key], item, (*before, key), (*after, key), likes.get(key)))
            if key in old
            else self._added(item, (*after, key), likes.get(key))
            for key, item in new.items()
        }
        self.differences += [ValueChange((*before, key), None) for key in old if key not in new]
        return parts

    def items(
        self, old: list[Value], new: list[Any], before: Path, after: Path, like: Value = None
    ) -> list[MemberEdit]:
        """Return the edit for each item of the new list, and record added, moved and removed items."""
        are_arguments = before == ("args",)
        sources = _sources(old, new, self._json_key, scalars_move=not are_arguments)
        kept = [source for source in sources if source is not None]
        tells_of_moves = are_arguments or kept != sorted(kept)  # not items that only shift up
        # An item added to a list of dates is meant as a date. Arguments do not share a type in that way.
        alike = None if are_arguments else _typical([*(like if isinstance(like, list) else ()), *old])
        parts = []
        for index, (item, source) in enumerate(zip(new, sources, strict=True)):
            if source is None:
                parts.append(self._added(item, (*after, index), alike))
                continue
            if source != index and tells_of_moves:
                self.differences.append(ValueChange((*before, source), (*after, index)))
            parts.append(
                MemberEdit(source, self.edit(old[source], item, (*before, source), (*after, index), alike))
            )
        self.differences += [
            ValueChange((*before, at), None) for at in sorted({*range(len(old))} - {*sources})
        ]
        return parts

    def _added(self, data: Any, path: Path, like: Value) -> MemberEdit:
        self.differences.append(ValueChange(None, path))
        return MemberEdit(None, NewValue(self._with_types(data, path, like, self.losses)))

    def _with_types(self, data: Any, path: Path, like: Value, mismatches: list[TypedPath]) -> Any:
        """Return new data converted to the types of `like`, as far as those can be written."""
        if isinstance(like, Scalar) and (made := retyped(self._makers, like, data)):
            self.retyped.append(TypedPath(path, like.type))
            return made
        if isinstance(like, float) and type(data) is int:
            return Number(f"{data}.0")
        if self._note_lost_type(data, path, like, mismatches):
            return without_types(data)
        if isinstance(data, dict):
            likes = like if isinstance(like, dict) else {}
            return {
                key: self._with_types(item, (*path, key), likes.get(key), mismatches)
                for key, item in data.items()
            }
        if isinstance(data, list):
            alike = like[-1] if like and isinstance(like, list) else None
            return [self._with_types(item, (*path, at), alike, mismatches) for at, item in enumerate(data)]
        return data

    def _note_lost_type(self, data: Any, path: Path, like: Value, mismatches: list[TypedPath]) -> bool:
        """Record new data that loses a type or may be meant to have one.

        Return True if it was recorded as a whole, so that its parts need no check.
        """
        meant_as, mistake = None if data is None else _special_type(like), ""
        if isinstance(like, Record) and isinstance(data, dict) and data.get(TYPE_KEY, like.type) == like.type:
            mistake = _wrong_fields(data, like.fields)
        if isinstance(data, dict) and TYPE_KEY in data:
            self.losses.append(TypedPath(path, short_name(str(data[TYPE_KEY])), mistake))
        elif meant_as and (mismatches is self.losses or not types_named(data)):
            mismatches.append(TypedPath(path, meant_as, mistake))
        elif isinstance(data, str) and data in self._types_by_json:
            self.losses.append(TypedPath(path, self._types_by_json[data]))
        else:
            if like is None and (guess := _special_type(self._similar_value(data))):
                self.doubts.append(TypedPath(path, guess))
            return False
        return True

    def _similar_value(self, data: Any) -> Value:
        """Return a typed part of the stored value that `data` resembles, to take its type from, or None.

        This serves data that has moved, such as a positional argument that is now given by name.
        """
        if isinstance(data, dict):
            return self._records.get(frozenset(data))
        scalars = self._scalars.values() if isinstance(data, str) else ()
        return next((each for each in scalars if retyped(self._makers, each, data)), None)


def _sources(
    old: list[Value], new: list[Any], json_key: _JsonKeys, *, scalars_move: bool
) -> list[int | None]:
    """Return, for each new item, the index of the old item that it comes from, or None if it is added.

    That is an equal old item, or else the one at the same index if no other took it.
    """
    shown, wanted = list(map(json_key, old)), list(map(json_key, new))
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


def matches_edit(edit: Edit, old: Value, new: Value) -> bool:
    """Return whether `new` is `old` with exactly this edit. It may not be if two parts share one object."""
    if edit is None:
        return repr(old) == repr(new)  # NaN equals nothing
    if isinstance(edit, NewValue):
        # Java's classes can be named inside a list or an object, which then reads otherwise.
        json_key = _JsonKeys()
        return isinstance(edit.data, dict | list) or json_key(new) == json_key(edit.data)
    were, are = (_by_key(members_of(each)) for each in (old, new))
    parts = _by_key(edit)
    return (
        _special_type(old) == _special_type(new)
        and parts.keys() == are.keys()
        and all(matches_edit(part.edit, were.get(part.source), are[key]) for key, part in parts.items())
    )


def _by_key(members: dict[str, Any] | list[Any] | None) -> dict[Any, Any]:
    return members if isinstance(members, dict) else dict(enumerate(members or ()))

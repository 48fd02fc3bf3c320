"""What was edited: a stored value against the JSON that is to replace it."""

import math
from collections import defaultdict, deque
from typing import Any, NamedTuple

from dbos_tui.model.values import UNDEFINED, Call, Error, Items, Pairs, Record, Scalar, Value
from dbos_tui.model.words import listed
from dbos_tui.payloads.editing.edits import Edit, Fresh, Key, Part
from dbos_tui.payloads.editing.typed import Number
from dbos_tui.payloads.notation import short_name
from dbos_tui.payloads.tree import EXTERNAL_OBJECT, values_in
from dbos_tui.present.payload_data import as_data

Path = tuple[Key, ...]
RESULT = "result"  # a path starts with this, "args" or "kwargs"
TYPE_KEY = "$type"
_FIELDS_NAMED = 10


class Difference(NamedTuple):
    before: Path | None  # None for a part that is added
    after: Path | None  # None for one that is removed


class Loss(NamedTuple):
    """A part that would become plain JSON."""

    path: Path
    type: str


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


class Comparison:
    def __init__(self, stored: Value) -> None:
        self.differences: list[Difference] = []
        self.losses: list[Loss] = []
        self._look = _Looks()
        # How special values read as JSON. One that turns up in a new place is no longer special.
        self._disguises = {
            as_data(each): _special_type(each) or "number"
            for each in values_in(stored)
            if (isinstance(each, Scalar) and each.text)
            or (isinstance(each, float) and not math.isfinite(each))
        }

    def edit(self, old: Value, new: Any, before: Path = (RESULT,), after: Path = (RESULT,)) -> Edit:
        if self._look(old) == self._look(new):
            return None
        members = members_of(old)
        if isinstance(members, list) and isinstance(new, list):
            return self.items(members, new, before, after)
        if isinstance(old, dict) and isinstance(new, dict):
            return self.fields(old, new, before, after)
        if isinstance(old, Record) and isinstance(members, dict) and isinstance(new, dict):
            given = {key: item for key, item in new.items() if key != TYPE_KEY}
            if new.get(TYPE_KEY, old.type) == old.type and given.keys() == members.keys():
                return self.fields(members, given, before, after)
        self.differences.append(Difference(before, after))
        if isinstance(old, float) and type(new) is int:
            new = Number(f"{new}.0")
        meant_as = None if new is None else _special_type(old)
        if isinstance(old, Record) and isinstance(members, dict) and meant_as:
            meant_as += f", with the fields {listed(list(members), _FIELDS_NAMED)}"
        return self._fresh(new, after, meant_as)

    def fields(
        self, old: dict[str, Value], new: dict[str, Any], before: Path, after: Path
    ) -> dict[str, Part]:
        parts = {
            key: Part(key, self.edit(old[key], item, (*before, key), (*after, key)))
            if key in old
            else self._added(item, (*after, key), None)
            for key, item in new.items()
        }
        self.differences += [Difference((*before, key), None) for key in old if key not in new]
        return parts

    def items(self, old: list[Value], new: list[Any], before: Path, after: Path) -> list[Part]:
        are_arguments = before == ("args",)
        sources = _sources(old, new, self._look, scalars_move=not are_arguments)
        kept = [source for source in sources if source is not None]
        tells_of_moves = are_arguments or kept != sorted(kept)  # not of those that only close a gap
        # One more among dates is meant as a date. Arguments are not alike in that way.
        alike = _special_type(old[-1]) if old and not are_arguments else None
        parts = []
        for index, (item, source) in enumerate(zip(new, sources, strict=True)):
            if source is None:
                parts.append(self._added(item, (*after, index), alike))
                continue
            if source != index and tells_of_moves:
                self.differences.append(Difference((*before, source), (*after, index)))
            parts.append(Part(source, self.edit(old[source], item, (*before, source), (*after, index))))
        self.differences += [
            Difference((*before, at), None) for at in sorted({*range(len(old))} - {*sources})
        ]
        return parts

    def _added(self, data: Any, path: Path, meant_as: str | None) -> Part:
        self.differences.append(Difference(None, path))
        return Part(None, self._fresh(data, path, meant_as))

    def _fresh(self, data: Any, path: Path, meant_as: str | None) -> Fresh:
        for each in values_in(data):
            if isinstance(each, dict) and isinstance(name := each.get(TYPE_KEY), str):
                meant_as = meant_as or short_name(name)
            elif isinstance(each, str):
                meant_as = meant_as or self._disguises.get(each)
        if meant_as:
            self.losses.append(Loss(path, meant_as))
        return Fresh(without_types(data))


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

"""Editing superjson: plain JSON, and annotations that follow each kept part to its new path."""

from collections import defaultdict
from typing import Any

from dbos_tui.payloads.editing.edits import Edit, Key, MemberEdit, NewValue, Unwritable
from dbos_tui.payloads.editing.scalars import Retyped
from dbos_tui.payloads.editing.typed import compact, parse_stored
from dbos_tui.payloads.encode import AS_SUPERJSON

NO_INPUT = AS_SUPERJSON.context([])
_LARGEST_EXACT = 2**53


def rewritten(text: str, edit: Edit) -> str:
    """Return the superjson text with the edit applied.

    Marks that two parts are the same object are dropped, since the SDK would undo an edit to either.
    """
    envelope = parse_stored(text or NO_INPUT)
    meta = envelope.get("meta") or {}
    data, types = _edited(envelope["json"], meta.get("values"), edit, bool(meta.get("v")))
    version = {"v": meta["v"]} if "v" in meta else {}
    annotations = {"meta": {"values": types, **version}} if types else {}
    return compact({"json": data, **annotations, "__dbos_serializer": "superjson"})


def rewritten_input(text: str, args: list[MemberEdit], kwargs: dict[str, MemberEdit]) -> str:
    """Return a TypeScript workflow's stored input with its arguments edited."""
    return rewritten(text, args)


def _edited(value: Any, types: Any, edit: Edit, escapes_backslash: bool) -> tuple[Any, Any]:
    """Return the edited value and its type annotations.

    `types` is the value's own annotation as a list, or those of its parts by path.
    """
    if edit is None:
        return value, types
    if isinstance(edit, NewValue):
        if not isinstance(edit.data, dict | list):
            return _scalar(edit.data, types)
        is_map = isinstance(types, list) and types[0] == "map" and isinstance(edit.data, dict)
        if not is_map and (type(value) is not type(edit.data) or isinstance(types, list)):
            value, types = [], None
        edit = _as_parts(edit.data, value)

    def escaped(key: Key) -> str:
        return (str(key).replace("\\", "\\\\") if escapes_backslash else str(key)).replace(".", "\\.")

    own, inside = None, types
    if isinstance(types, list):
        own, inside = types[0], types[1] if types[1:] else None
    if own == "map" and isinstance(edit, dict):
        edit = _as_pair_parts(value, edit)
    below = _by_first_key(inside or {})
    # One more among big integers is one too.
    all_big = bool(below) and [*below.values()] == [["bigint"]] * len(value)
    members, moved, for_new = {}, {}, ["bigint"] if all_big else None
    for key, (source, inner) in edit.items() if isinstance(edit, dict) else enumerate(edit):
        part, its_types = (None, for_new) if source is None else (value[source], below.get(escaped(source)))
        if source is None and isinstance(edit, list) and value and _is_new_collection(inner):
            part, its_types = value[-1], below.get(str(len(value) - 1))  # for its big integers and Maps
        members[key], found = _edited(part, its_types, inner, escapes_backslash)
        if isinstance(found, list):
            moved[escaped(key)] = found
        elif found:
            moved |= {f"{escaped(key)}.{path}": kind for path, kind in found.items()}
    data = members if isinstance(edit, dict) else list(members.values())
    return data, moved if own is None else [own, *([moved] if moved else [])]


def _scalar(data: Any, types: Any) -> tuple[Any, Any]:
    if isinstance(data, Retyped):
        return data, ["Date"]
    if types == ["bigint"] and type(data) is int:
        return str(data), types
    if isinstance(data, int) and abs(data) > _LARGEST_EXACT:
        raise Unwritable("JavaScript would round a whole number beyond 2^53")
    return data, None


def _is_new_collection(edit: Edit) -> bool:
    return isinstance(edit, NewValue) and isinstance(edit.data, dict | list)


def _as_parts(data: dict[str, Any] | list[Any], like: Any) -> dict[str, MemberEdit] | list[MemberEdit]:
    if isinstance(data, list):
        return [MemberEdit(None, NewValue(item)) for item in data]
    known = like if isinstance(like, dict) else {}
    return {key: MemberEdit(key if key in known else None, NewValue(item)) for key, item in data.items()}


def _as_pair_parts(pairs: list[Any], entries: dict[str, MemberEdit]) -> list[MemberEdit]:
    """Convert edits of a Map's entries, which are shown as an object, into edits of its stored pairs."""
    places = {key: index for index, (key, _) in enumerate(pairs)}
    return [
        MemberEdit(
            places.get(source),
            [MemberEdit(None, NewValue(key)), MemberEdit(None if source is None else 1, edit)],
        )
        for key, (source, edit) in entries.items()
    ]


def _by_first_key(types: dict[str, Any]) -> dict[str, Any]:
    """Group type annotations by the first key of their paths."""
    below: dict[str, Any] = defaultdict(dict)
    for path, kind in types.items():
        end = 0
        while end < len(path) and path[end] != ".":
            end += 2 if path[end] == "\\" else 1
        if end < len(path):
            below[path[:end]][path[end + 1 :]] = kind
        else:
            below[path] = kind
    return below

"""Editing Java's JSON. A part keeps the class that was stored for it, since Java only casts."""

import re
from typing import Any

from dbos_tui.payloads.editing.edits import Edit, MemberEdit, NewValue, Unwritable
from dbos_tui.payloads.editing.typed import compact, parse_stored
from dbos_tui.payloads.jackson import CLASS
from dbos_tui.payloads.java_messages import as_jackson

NO_INPUT = '["[Ljava.lang.Object;",[]]'

_NUMBER_CLASS = re.compile(r"java\.lang\.(?:Long|Integer|Short|Byte|Double|Float)|java\.math\.BigInteger")


def rewritten(text: str, edit: Edit) -> str:
    """Return the Jackson JSON with the edit applied."""
    return compact(_edited(parse_stored(text or "null"), edit, in_field=False))


def rewritten_input(text: str, args: list[MemberEdit], kwargs: dict[str, MemberEdit]) -> str:
    """Return a Java workflow's stored input with its arguments edited. Java has no named arguments."""
    return rewritten(text, args)


def _edited(stored: Any, edit: Edit, *, in_field: bool) -> Any:
    if edit is None:
        return stored
    match stored:
        case [str(name), content] if CLASS.fullmatch(name):
            if not isinstance(edit, NewValue):
                return [name, _edited(content, edit, in_field=name.startswith("[") and name[-1] != ";")]
            if _NUMBER_CLASS.fullmatch(name) and _is_number(edit.data):
                if isinstance(content, int) and not isinstance(edit.data, int):
                    raise Unwritable(f"a {name} takes a whole number")
                return [name, edit.data]
            if name == "java.lang.Character" and isinstance(edit.data, str):
                return [name, edit.data]
    if isinstance(edit, NewValue):
        if in_field and _is_number(edit.data):  # a primitive has no class
            return edit.data
        try:
            return parse_stored(as_jackson(compact(edit.data), None))
        except ValueError as error:
            raise Unwritable(error) from None

    like = _number_like(stored)

    def member(part: MemberEdit, in_field: bool) -> Any:
        return _edited(like if part.source is None else stored[part.source], part.edit, in_field=in_field)

    if isinstance(edit, list):
        return [member(part, in_field and _is_number(stored[0] if stored else None)) for part in edit]
    named = {"@class": stored["@class"]} if "@class" in stored else {}
    has_fields = not named.get("@class", "").startswith("java.util.")
    return named | {key: member(part, has_fields) for key, part in edit.items()}


def _number_like(stored: Any) -> Any:
    """Return a collection's first member if all are numbers of one Java class, such as Long, or else None."""
    members = (
        [item for key, item in stored.items() if key != "@class"] if isinstance(stored, dict) else stored
    )
    classes = {str(each[0]) if each and isinstance(each, list) else "" for each in members}
    return members[0] if len(classes) == 1 and _NUMBER_CLASS.fullmatch(classes.pop()) else None


def _is_number(data: Any) -> bool:
    return isinstance(data, int | float) and not isinstance(data, bool)

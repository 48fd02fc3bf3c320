"""A description of an edit that does not depend on the format."""

from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

Key: TypeAlias = str | int
Edit: TypeAlias = "NewValue | dict[str, MemberEdit] | list[MemberEdit] | None"  # None leaves the value alone


@dataclass(frozen=True)
class NewValue:
    """An edit that replaces a value with new data."""

    data: Any  # from `typed.parse`


class MemberEdit(NamedTuple):
    """One member of an edited list, mapping or object. Members that are not listed are removed."""

    source: Key | None  # where it was before; None for a new one, whose edit is a NewValue
    edit: Edit


class Unwritable(Exception):
    """The format cannot hold the edit. The message quotes no stored value."""

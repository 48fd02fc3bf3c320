"""An edit, in terms that every format can follow."""

from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

Key: TypeAlias = str | int
Edit: TypeAlias = "Fresh | dict[str, Part] | list[Part] | None"  # None leaves the value alone


@dataclass(frozen=True)
class Fresh:
    data: Any  # from `typed.parse`


class Part(NamedTuple):
    """A member of the edited list, mapping or object, which has no others."""

    source: Key | None  # where it was before; None for a new one, whose edit is Fresh
    edit: Edit


class Unwritable(Exception):
    """The format cannot hold the edit. The message quotes no stored value."""

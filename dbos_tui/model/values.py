"""The one tree that every payload format is read into.

Plain data is plain Python data, so that large JSON costs no more than parsing it. The classes are for
what JSON cannot say. A tree never holds a cycle, and is not changed once it is decoded.
"""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Literal, TypeAlias

from dbos_tui.model.stored import Stored

Value: TypeAlias = (
    "bool | int | float | str | bytes | list[Value] | dict[str, Value]"
    " | Scalar | Record | Items | Call | Pairs | Reference | Arguments | Error | None"
)


@dataclass(frozen=True, slots=True)
class Scalar:
    """A typed value that reads best as one text: a time, a decimal, a UUID, a path."""

    type: str
    text: str


UNDEFINED = Scalar("undefined", "")


@dataclass(frozen=True, slots=True)
class Record:
    """An instance of a class or struct."""

    type: str
    fields: dict[str, Value]


@dataclass(frozen=True, slots=True)
class Items:
    """A collection other than a plain list."""

    type: str
    items: list[Value]


@dataclass(frozen=True, slots=True)
class Call:
    """An object known only by its constructor's arguments, such as an enum member or a named tuple."""

    type: str
    args: list[Value]


@dataclass(frozen=True, slots=True)
class Pairs:
    """A mapping whose keys are not all strings."""

    pairs: list[tuple[Value, Value]]


@dataclass(frozen=True, slots=True)
class Reference:
    """A placeholder for a value that is elsewhere in the same tree."""

    kind: Literal["cycle", "repeat"]


@dataclass(frozen=True, slots=True)
class Arguments:
    """A workflow's positional and named arguments."""

    args: list[Value]
    kwargs: dict[str, Value]


@dataclass(frozen=True, slots=True)
class Error:
    """A decoded error from any SDK."""

    type: str  # as stored, with its module or package
    message: str
    cause: "Error | None" = None
    errors: "tuple[Error, ...]" = ()  # a group's members, or a retry wrapper's attempts
    attributes: dict[str, Value] = field(default_factory=dict)
    stack: tuple[str, ...] = ()
    retries: bool = False  # a retry wrapper: the last of `errors` is what matters


@dataclass(frozen=True, slots=True)
class ErrorSummary:
    type: str
    message: str


class Certainty(StrEnum):
    """How a payload's format was determined."""

    TAGGED = "tagged"
    INFERRED = "inferred"  # no tag, but the form is an SDK's own
    GUESS = "guess"  # a custom serializer, whose text happens to be readable
    DECODER = "decoder"  # the program that config.toml names for its tag


@dataclass(frozen=True, slots=True)
class Payload:
    """A stored payload with its decoded value, or with the reason why it is unreadable."""

    stored: Stored
    # All the rest follows from `stored`, so comparing payloads never walks a tree.
    format: str = field(compare=False)
    certainty: Certainty = field(compare=False)
    readable: bool = field(compare=False)
    value: Value = field(default=None, compare=False, repr=False)
    reason: str | None = field(default=None, compare=False)
    language: str | None = field(default=None, compare=False)

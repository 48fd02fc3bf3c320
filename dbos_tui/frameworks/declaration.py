"""What a framework that runs on DBOS can declare about its rows. Every part is optional."""

import base64
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from fnmatch import fnmatchcase
from typing import NamedTuple

from dbos_tui.model.hazards import Hazard
from dbos_tui.model.stored import Slot, Stored
from dbos_tui.model.values import Value

PICKLE_SEARCH_CHARS = 2_000


class Operation(Enum):
    """A kind of action on a run, for which a framework can declare a hazard."""

    FORK = auto()  # runs it again under a new ID, as a retry does too
    REWIND = auto()
    RESUME = auto()
    RESUME_WITHOUT_QUEUE = auto()  # its row no longer names the queue that it ran on
    SEND = auto()
    START = auto()


class Marker(NamedTuple):
    """Text by which SQL recognises a stored value without decoding it: any of `texts`, near its start."""

    texts: tuple[str, ...]
    within_chars: int


def starts_with(text: str) -> Marker:
    """Return the marker of stored values that begin with this text."""
    return Marker((text,), len(text))


def pickled_class(name: str) -> Marker:
    """Return the marker of a base64 pickle that names this class.

    Base64 spells the same bytes in three ways, by their offset. The characters at each end also
    depend on the neighbouring bytes, and are left out.
    """
    reference = b"\x8c" + bytes([len(name)]) + name.encode() + b"\x94\x93\x94"
    whole_groups = (reference[skip:][: (len(reference) - skip) // 3 * 3] for skip in range(3))
    return Marker(tuple(base64.b64encode(each).decode() for each in whole_groups), PICKLE_SEARCH_CHARS)


class TrueOutcome(NamedTuple):
    """A rule for recognising runs whose real outcome differs from their stored status."""

    slot: Slot  # ERROR for a row that is stored as ERROR, OUTPUT for one stored as SUCCESS
    marker: Marker
    status: str  # what the framework means
    sentence: str


class ReturnedFailure(NamedTuple):
    """A rule for recognising steps that return an error instead of raising it, which DBOS records as
    success.
    """

    step_names: tuple[str, ...]
    marker: Marker


@dataclass(frozen=True)
class Framework:
    """How to read one framework's rows, and the hazards of acting on them. In names, `*` is a wildcard."""

    name: str
    workflow_names: tuple[str, ...] = ()  # none if it runs inside the application's own workflows
    tag: str | None = None  # of its own serializer, which all its workflows then have
    outcomes: tuple[TrueOutcome, ...] = ()
    returned_failure: ReturnedFailure | None = None
    # Takes its envelope off a decoded value, and returns any other value as it is.
    unwrap: Callable[[Value, Stored], Value] = lambda value, _: value
    plumbing: tuple[str, ...] = ()  # steps that only serve the framework
    retries_at_once: bool = False  # it records no sleep between the attempts of a step
    # Set if it always has a recv open, which then says nothing: what a quiet run may be doing.
    waits_for: str | None = None
    # Set if it only logs an exception in workflow code: a run that raises at once has just this step.
    first_step: str | None = None
    hazards: Mapping[Operation, Hazard] = field(default_factory=dict)


def matches_any(name: str, patterns: Sequence[str]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)

"""Finds where workflows stored a value, for `value:`, `step:NAME=VALUE` and `event:KEY=VALUE`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice

from dbos_tui import payloads
from dbos_tui.db.connection import Connection, in_batches
from dbos_tui.db.queries.payloads import ALL_SLOTS, read_many_whole, why_unreadable
from dbos_tui.db.queries.workflows.filter_conditions import is_named, spellings
from dbos_tui.db.queries.workflows.stored_values import (
    EVENTS,
    STEPS,
    VALUE_TABLES,
    PlacedPayload,
    every_payload,
    payloads_in,
)
from dbos_tui.db.sql import any_of, sql
from dbos_tui.model.filters import Pattern, Term
from dbos_tui.model.stored import Stored
from dbos_tui.model.workflow import ValueMatch
from dbos_tui.payloads.fields import matches, paths_of

MOST_PLACES = 10  # for each workflow
LARGE_PAYLOADS_AT_ONCE = 50
# Short payloads repeat, such as null or "ok", so their outcome is kept.
_REMEMBERED_CHARS = 200
_MOST_REMEMBERED = 5_000


@dataclass
class FoundValues:
    """Where a term's values were found, by workflow ID, and what could not be searched."""

    places: dict[str, dict[ValueMatch, None]] = field(default_factory=dict)
    too_large: set[str] = field(default_factory=set)  # workflows
    unreadable: set[str] = field(default_factory=set)  # workflows
    undecoded: set[object] = field(default_factory=set)  # payloads

    def add(self, owner: str, place: ValueMatch) -> None:
        own = self.places.setdefault(owner, {})
        is_current = place.part == "earlier event" and place._replace(part="event", function_id=None) in own
        if len(own) < MOST_PLACES and not is_current:
            own[place] = None


def why_not_searched(db: Connection, term: Term) -> list[str]:
    """Return the reasons why this role cannot search some of what the term covers."""
    if term.key != "value":
        return []
    reasons = [why_unreadable(db, slot) for slot in ALL_SLOTS]
    reasons += (db.schema.lacks(each.table) for each in VALUE_TABLES if each.table in db.schema.denied)
    return list(filter(None, reasons))


def find_values(db: Connection, term: Term, ids: Sequence[str], most_bytes: int) -> FoundValues:
    """Search these workflows for the term's values, ignoring its negation. Larger payloads are skipped."""
    search = _ValueSearch(term)
    if term.key == "value":
        pages = every_payload(db, ids)
    else:
        source = STEPS._replace(payloads=STEPS.payloads[:1]) if term.key == "step" else EVENTS
        column = sql(f"(t.{source.name} || '')")  # which keeps the planner from the index on step names
        pages = payloads_in(
            db, source, ids, any_of(is_named(db, term.key, column, each) for each in term.values)
        )
    for page in pages:
        for placed in _read_whole(db, page, most_bytes):
            search.look_in(placed)
    return search.found


def _read_whole(db: Connection, page: Sequence[PlacedPayload], most_bytes: int) -> Iterator[PlacedPayload]:
    """Yield a page's payloads, each read whole unless it is over `most_bytes`."""
    cut: list[tuple[PlacedPayload, Stored]] = []
    for placed in page:
        if placed.stored and not placed.stored.whole and placed.stored.size <= most_bytes:
            cut.append((placed, placed.stored))
        else:
            yield placed
    for batch in in_batches(cut, LARGE_PAYLOADS_AT_ONCE):
        for place, whole in read_many_whole(db, [stored for _, stored in batch]):
            yield batch[place][0]._replace(stored=whole)


class _ValueSearch:
    """Tests payloads against one term, and collects the outcome in `found`."""

    def __init__(self, term: Term) -> None:
        self.found = FoundValues()
        self._term = term
        self._outcomes: dict[object, tuple[bool, list[str]]] = {}

    def look_in(self, placed: PlacedPayload) -> None:
        owner, place, stored = placed
        wanted = self._term.values if self._term.key == "value" else self._values_for(placed)
        if stored is None or not wanted:
            return
        if not stored.whole:
            self.found.too_large.add(owner)
            return
        key = (stored.text, stored.tag, stored.slot, wanted)
        outcome = self._outcomes.get(key) or _paths_in(stored, wanted)
        if len(stored.text) <= _REMEMBERED_CHARS and len(self._outcomes) < _MOST_REMEMBERED:
            self._outcomes[key] = outcome
        is_readable, paths = outcome
        if not is_readable:
            self.found.undecoded.add(stored.cell)
            self.found.unreadable.add(owner)
        for path in paths:
            self.found.add(owner, place._replace(path=path))

    def _values_for(self, placed: PlacedPayload) -> tuple[Pattern, ...]:
        """Return the VALUE patterns of the term's `NAME=VALUE` entries that name this step or event.

        An entry that is just its NAME matches outright, and is added to `self.found`.
        """

        def has_name(name: Pattern) -> bool:
            return any(matches(placed.place.name or "", each) for each in spellings(self._term.key, name))

        if any(map(has_name, self._term.values)):
            self.found.add(placed.owner, placed.place)
        pairs = (each.name_and_value for each in self._term.values)
        return tuple(value for name, value in pairs if value and has_name(name))


def _paths_in(stored: Stored, wanted: Sequence[Pattern]) -> tuple[bool, list[str]]:
    """Return whether a payload can be decoded, and the paths of its values that match a pattern."""
    payload = payloads.decode(stored)
    root = payload.value if payload.readable else stored.text
    patterns = (tuple(piece.casefold() for piece in each.pieces) for each in wanted)
    return payload.readable, list(
        islice((path for each in patterns for path in paths_of(root, each)), MOST_PLACES)
    )

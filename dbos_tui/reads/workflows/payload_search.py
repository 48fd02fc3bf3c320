"""Tests workflows against the filter terms that need a payload decoded, which SQL cannot do."""

from collections.abc import Iterator, Sequence

from dbos_tui import payloads
from dbos_tui.db.connection import Connection
from dbos_tui.db.queries.payloads import read_payloads, read_whole, why_unreadable
from dbos_tui.db.queries.steps.bulk import step_errors
from dbos_tui.db.queries.workflows.filter_conditions import STATUS_KINDS
from dbos_tui.diagnosis.progress import open_wait
from dbos_tui.model import status
from dbos_tui.model.diagnosis_facts import Wait
from dbos_tui.model.errors import Unsupported
from dbos_tui.model.filters import VALUE_KEYS, Filter, Term
from dbos_tui.model.notes import Unsearched
from dbos_tui.model.stored import Slot, Stored
from dbos_tui.model.values import Payload
from dbos_tui.model.workflow import AWAITS_FIRST_RESULT, AWAITS_RESULT, ValueMatch, Workflow
from dbos_tui.payloads.fields import has_field
from dbos_tui.payloads.search import masked_error_contains
from dbos_tui.reads.diagnosis.failure_causes import read_causes
from dbos_tui.reads.diagnosis.outcomes import read_endings
from dbos_tui.reads.diagnosis.shared_facts import read_waits
from dbos_tui.reads.workflows.value_search import find_values, why_not_searched

SEARCHED_PAYLOAD_BYTES = 32_000_000

_SLOTS = {"input": Slot.INPUT, "arg": Slot.INPUT, "output": Slot.OUTPUT, "error": Slot.ERROR}


def rows_matching_payloads(
    db: Connection, rows: Sequence[Workflow], query: Filter, unsearched: Unsearched
) -> Sequence[Workflow]:
    """Return the rows that match every term that needs decoding. Count skipped payloads in `unsearched`."""
    matcher = _PayloadMatcher(db)
    for term in query.terms:
        if term.needs_decoding:
            is_strict = term.negated and query.excludes_undecodable
            if term.key in VALUE_KEYS and (denied := why_not_searched(db, term)):
                if is_strict:
                    raise Unsupported(denied[0])
                unsearched.denied.update(denied)
            matching = matcher.matching(term, rows)
            left_out = matcher.too_large | (matcher.unreadable if is_strict else set())
            rows = [r for r in rows if r.id not in left_out and (r.id in matching) != term.negated]
    unsearched.too_large += len(matcher.too_large)
    unsearched.undecoded += len(matcher.undecoded)
    return [
        row._replace(matches=tuple(matcher.places[row.id])) if row.id in matcher.places else row
        for row in rows
    ]


class _PayloadMatcher:
    """Tests workflows against terms that need decoding, and records the payloads that it could not search."""

    def __init__(self, db: Connection) -> None:
        self._db = db
        self.too_large: set[str] = set()
        self.undecoded: set[object] = set()
        self.unreadable: set[str] = set()  # the workflows of those
        self.places: dict[str, dict[ValueMatch, None]] = {}  # where values were found, by workflow

    def matching(self, term: Term, rows: Sequence[Workflow]) -> set[str]:
        """Return the IDs of the rows that match the term, ignoring its negation."""
        if term.key == "is":
            return {each for kind in term.values for each in self._of_kind(kind.text, rows)}
        if term.key == "group":
            names = {value.text for value in term.values}
            causes = read_causes(self._db, [row for row in rows if row.status in status.FAILED])
            return {each for each, cause in causes.items() if cause.group in names}
        if term.key in VALUE_KEYS:
            return self._with_value(term, [row.id for row in rows])
        found: set[str] = set()
        for owner, stored in self._payloads(term.key, rows, found):
            if owner in found:
                continue
            if stored.size > SEARCHED_PAYLOAD_BYTES:
                self.too_large.add(owner)
                continue
            payload = payloads.decode(read_whole(self._db, stored))
            if not payload.readable:
                self.undecoded.add(stored.cell)
                self.unreadable.add(owner)
            if _matches(payload, term):
                found.add(owner)
        return found

    def _with_value(self, term: Term, ids: Sequence[str]) -> set[str]:
        found = find_values(self._db, term, ids, SEARCHED_PAYLOAD_BYTES)
        for owner, places in found.places.items():
            self.places.setdefault(owner, {}).update(places)
        self.too_large |= found.too_large - found.places.keys()
        self.undecoded |= found.undecoded
        self.unreadable |= found.unreadable
        return set(found.places)

    def _payloads(self, key: str, rows: Sequence[Workflow], found: set[str]) -> Iterator[tuple[str, Stored]]:
        """Yield each payload to search for this key, with its workflow's ID.

        The caller adds matches to `found` as it goes, which saves reading their steps' errors.
        """
        ids = [row.id for row in rows]
        if key == "step-error":
            yield from step_errors(self._db, ids)
            return
        slot = _SLOTS[key]
        if reason := why_unreadable(self._db, slot):
            raise Unsupported(reason)
        for owner, own in read_payloads(self._db, ids, [slot]).items():
            if stored := getattr(own, slot.value):
                yield owner, stored
        if key == "error":  # `failures` shows the step's error, which the workflow may have wrapped
            failed = [row for row in rows if row.status == status.ERROR and row.id not in found]
            for ending in read_endings(self._db, failed):
                step, raised = ending.failed, ending.error
                if step and step.error and not (raised and raised.whole and raised.text == step.error.text):
                    yield ending.workflow.id, step.error

    def _of_kind(self, kind: str, rows: Sequence[Workflow]) -> Iterator[str]:
        if kind == "waiting":
            return _waiting(self._db, rows)
        return (r.id for r in rows if (not r.parent_id if kind == "root" else r.status in STATUS_KINDS[kind]))


def _matches(payload: Payload, term: Term) -> bool:
    if term.key == "arg":
        return payload.readable and any(has_field(payload.value, value.pieces) for value in term.values)
    contains = masked_error_contains if term.masks_errors else payloads.contains
    return any(contains(payload, value.text) for value in term.values)


def _waiting(db: Connection, rows: Sequence[Workflow]) -> Iterator[str]:
    """Yield the IDs of the workflows that wait in a recv or getEvent, by the same rule as `workflow why`."""
    db.schema.require("operation_outputs")
    for row in rows:
        key = row.suspend_key if row.status == status.SUSPENDED else None
        if key is not None and not key.startswith((AWAITS_RESULT, AWAITS_FIRST_RESULT)):
            yield row.id
    now = db.now()
    waits = read_waits(db, [row.id for row in rows if row.status == status.PENDING], now)
    yield from (each for each, own in waits if open_wait(own, now) is Wait.MESSAGE)

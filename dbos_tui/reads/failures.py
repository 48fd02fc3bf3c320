"""The newest failed workflows, read once each and grouped."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice

from dbos_tui.db.connection import in_batches
from dbos_tui.db.queries.forked import with_forks
from dbos_tui.db.queries.payloads import why_unreadable
from dbos_tui.diagnosis.failure_groups import Cause, Failure, group_failures
from dbos_tui.diagnosis.masking import mask
from dbos_tui.model.diagnosis import FailureGroup, Failures
from dbos_tui.model.filters import Filter, Pattern, Term
from dbos_tui.model.notes import Note, capped, unavailable
from dbos_tui.model.stored import Slot
from dbos_tui.model.workflow import Position, Workflow
from dbos_tui.present.diagnosis import FAILURE_COLUMNS, GROUP_COLUMN, failure_group_json, how_far_back
from dbos_tui.reads.causes import read_causes
from dbos_tui.reads.declaration import FILTER, Answer, Param, Read, Table
from dbos_tui.reads.session import Inspector
from dbos_tui.reads.workflows import NO_FILTER, notes_on_unsearched, search
from dbos_tui.text.columns import Clock

FAILURES_PER_READ = 1_000
# Errors carry stack traces, so few are held at once.
DECODED_AT_ONCE = 100

_FAILED = Term("is", (Pattern(("failed",)),))


def failures(inspector: Inspector, query: Filter = NO_FILTER, limit: int = FAILURES_PER_READ) -> Failures:
    """The groups among the newest `limit` that match; 0 is all."""
    log = FailureLog(query)
    log.read_further(inspector, limit)
    return log.grouped(inspector.now())


def why_failures_are_partial(inspector: Inspector) -> list[Note]:
    reasons = {
        "errors": why_unreadable(inspector.db, Slot.ERROR),
        "failed steps": inspector.db.schema.lacks("operation_outputs"),
    }
    return [unavailable(f"{what} cannot be read: {reason}") for what, reason in reasons.items() if reason]


class FailureLog:
    """Failures from the newest back to some point. `chunks` bounds the statements that look for them."""

    def __init__(self, query: Filter = NO_FILTER) -> None:
        self._query = replace(query, terms=(*query.terms, _FAILED))
        self._failures: dict[str, Failure] = {}
        self._reached: Position | None = None
        self._complete = False
        self._unsearched = 0
        self._kept = 0  # how many a refresh keeps, once more were asked for

    def refresh(self, inspector: Inspector, chunks: int) -> None:
        """Lists the newest again, since one can fail long after it was created, or be retried or deleted."""
        newest, reached = self._read(inspector, None, FAILURES_PER_READ, chunks)
        older: list[Failure] = []
        # With nothing in common, more may have failed between the two reads than one of them holds.
        overlaps = not newest or not newest.keys().isdisjoint(self._failures)
        if self._kept and reached is not None and overlaps:
            older = [each for each in self._failures.values() if _is_past(each.position, reached)]
            room = max(self._kept - len(newest), 0)
            if len(older) > room:
                older = older[:room]
                self._reached, self._complete = older[-1].position if older else reached, False
        else:
            self._reached, self._complete, self._kept = reached, reached is None, 0
        self._failures = newest | {each.id: each for each in older}

    def read_further(self, inspector: Inspector, limit: int, chunks: int | None = None) -> None:
        if not self._complete:
            older, self._reached = self._read(inspector, self._reached, limit, chunks)
            self._failures |= older
            self._complete = self._reached is None
            self._kept = len(self._failures) + FAILURES_PER_READ

    def grouped(self, now: int) -> Failures:
        oldest = min((each.position.created_at for each in self._failures.values()), default=None)
        back_to = self._reached.created_at if self._reached else oldest
        return Failures(
            group_failures(self._failures.values(), now), back_to, self._complete, self._unsearched
        )

    def _read(
        self, inspector: Inspector, after: Position | None, limit: int, chunks: int | None
    ) -> tuple[dict[str, Failure], Position | None]:
        """Newest first, and the place reached: None at the end."""
        found: dict[str, Failure] = {}
        page_rows = min(limit + 1, FAILURES_PER_READ + 1) if limit else FAILURES_PER_READ
        reached = after
        for chunk in islice(search(inspector, self._query, after, page_rows=page_rows), chunks):
            rows = chunk.rows[: limit - len(found)] if limit else chunk.rows
            found |= {failure.id: failure for failure in self._failures_of(inspector, rows)}
            reached = chunk.reached
            self._unsearched += chunk.unsearched
            if len(rows) < len(chunk.rows):
                return found, next(reversed(found.values())).position
        return found, reached

    def _failures_of(self, inspector: Inspector, rows: Sequence[Workflow]) -> Iterator[Failure]:
        def failed_at(row: Workflow) -> int:
            return int(row.ended_at or row.updated_at)

        causes = {
            row.id: known.cause
            for row in rows
            if (known := self._failures.get(row.id)) and known.failed_at == failed_at(row)
        }
        for batch in in_batches([row for row in rows if row.id not in causes], DECODED_AT_ONCE):
            causes |= _causes(inspector, batch)
        forked = with_forks(inspector.db, rows)
        for row in rows:
            retried = row.id in forked
            yield Failure(
                row.position, row.id, row.name, row.version, failed_at(row), retried, causes[row.id]
            )


def _is_past(position: Position, reached: Position) -> bool:
    return (position.created_at, position.workflow_id or "") < (reached.created_at, reached.workflow_id or "")


def _causes(inspector: Inspector, rows: Sequence[Workflow]) -> dict[str, Cause]:
    causes = read_causes(inspector.db, rows)
    if inspector.hides_values:
        return {each: cause._replace(message=mask("")) for each, cause in causes.items()}
    return causes


def _answer(
    inspector: Inspector, query: Filter = NO_FILTER, limit: int = FAILURES_PER_READ
) -> Answer[FailureGroup]:
    found = failures(inspector, query, limit)
    notes = [*why_failures_are_partial(inspector), *notes_on_unsearched(found.unsearched)]
    extent = f"read {how_far_back(found, Clock(inspector.now()))}"
    if not found.complete:
        notes.append(capped(f"{extent}; --limit reads further"))
    elif found.groups:
        notes.append(capped(extent, footnote=True))
    empty = "no failed workflow matches this filter" if query.terms else "no workflow has failed"
    return Answer(found.groups, notes, empty)


_LIMIT = f"how many of the newest failures to read: default {FAILURES_PER_READ}, 0 for all"
FAILURES = Read(
    ("failures",),
    "group failed workflows by step and error",
    _answer,
    Table((*FAILURE_COLUMNS, GROUP_COLUMN), failure_group_json),
    (FILTER, Param("limit", _LIMIT, int, "N")),
    lists=True,
)

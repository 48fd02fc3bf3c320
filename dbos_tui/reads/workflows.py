"""Finding workflows, by what SQL can test and by what is inside their payloads."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from dbos_tui.db.queries.listing import Listing
from dbos_tui.db.queries.payloads import read_payloads, read_whole, why_unreadable
from dbos_tui.db.queries.workflows import workflows_by_id
from dbos_tui.model.errors import QueryFailed, Unreachable, Unsupported, UsageError
from dbos_tui.model.filters import PAYLOAD_KEYS, Filter, FilterError, Term, filter_for_id, parse_filter
from dbos_tui.model.notes import Note, capped
from dbos_tui.model.stored import Slot, Stored
from dbos_tui.model.times import DAY
from dbos_tui.model.words import count_of
from dbos_tui.model.workflow import Activity, Chunk, Position, Workflow
from dbos_tui.present.documents import workflow_json
from dbos_tui.present.tables import WORKFLOW_COLUMNS
from dbos_tui.reads.declaration import FILTER, Answer, Param, Read, Table
from dbos_tui.reads.session import Inspector
from dbos_tui.text.columns import Clock

DEFAULT_LIMIT = 50
PAGE_ROWS = 100
STREAMING_PAGE_ROWS = 2_000
PAYLOAD_SEARCH_ROWS = 100
SEARCHED_PAYLOAD_BYTES = 32_000_000
ACTIVITY_ROWS = 5_000
ACTIVITY_BUCKETS = 12
BEFORE_ALL = 10**17  # a time that every row is older than
NO_FILTER = Filter()


def read_filter(inspector: Inspector, text: str, saved: Mapping[str, str] | None = None) -> Filter:
    """Like `parse_filter`, but a pasted ID such as `order:42` is no mistake if that workflow exists."""
    try:
        return parse_filter(text, saved)
    except FilterError:
        with suppress(QueryFailed, Unreachable):  # the mistake is still the thing to report
            if workflows_by_id(inspector.db, [text.strip()]):
                return filter_for_id(text.strip())
        raise


def search(
    inspector: Inspector,
    query: Filter,
    after: Position | None = None,
    *,
    newest_first: bool = True,
    page_rows: int = PAGE_ROWS,
) -> Iterator[Chunk]:
    """The matches in chunks, each one short piece of work. A whole ID comes first, by itself."""
    db = inspector.db
    pinned = workflows_by_id(db, query.whole_ids)
    if pinned and after is None and newest_first:
        yield Chunk(tuple(pinned.values()), None, pinned=True)
    listing = Listing(db, query, inspector.scope)
    inside = [term for term in query.terms if term.key in PAYLOAD_KEYS]
    for chunk in listing.scan(after, PAYLOAD_SEARCH_ROWS if inside else page_rows, newest_first=newest_first):
        if pinned:
            chunk = replace(chunk, rows=tuple(row for row in chunk.rows if row.id not in pinned))
        yield _matching_inside(inspector, chunk, inside) if inside else chunk


def still_matching(inspector: Inspector, query: Filter, ids: Sequence[str]) -> dict[str, Workflow]:
    """Fresh rows for listed workflows. Their payloads are not searched again."""
    whole = [each for each in ids if each in query.whole_ids]
    listing = Listing(inspector.db, query, inspector.scope)
    return listing.still_matching(ids) | workflows_by_id(inspector.db, whole)


def activity(inspector: Inspector, query: Filter) -> Activity | None:
    """When the matches of the last day were created, or of less where there are very many rows."""
    if query.searches_payloads:
        return None
    now = inspector.now()
    times, since = Listing(inspector.db, query, inspector.scope).creation_times(now - DAY, ACTIVITY_ROWS)
    buckets = [0] * ACTIVITY_BUCKETS
    for time in times:
        buckets[min(int((time - since) * ACTIVITY_BUCKETS / max(now - since, 1)), ACTIVITY_BUCKETS - 1)] += 1
    return Activity(tuple(buckets), since, now)


def _matching_inside(inspector: Inspector, chunk: Chunk, terms: Sequence[Term]) -> Chunk:
    slots = list({Slot(term.key) for term in terms})
    for slot in slots:
        if reason := why_unreadable(inspector.db, slot):
            raise Unsupported(reason)
    found = read_payloads(inspector.db, [row.id for row in chunk.rows], slots)
    rows, unsearched = [], 0
    for row in chunk.rows:
        stored: list[Stored | None] = [getattr(found.get(row.id), term.key, None) for term in terms]
        if any(each and each.size > SEARCHED_PAYLOAD_BYTES for each in stored):
            unsearched += 1
        elif all(
            _holds(inspector, each, term) != term.negated for each, term in zip(stored, terms, strict=True)
        ):
            rows.append(row)
    return Chunk(tuple(rows), chunk.reached, unsearched=unsearched)


def _holds(inspector: Inspector, stored: Stored | None, term: Term) -> bool:
    from dbos_tui import payloads  # most listings decode nothing, and start sooner

    if stored is None:
        return False
    payload = payloads.decode(read_whole(inspector.db, stored))
    return any(payloads.contains(payload, value.text) for value in term.values)


def _answer(
    inspector: Inspector, query: Filter = NO_FILTER, limit: int = DEFAULT_LIMIT, after: str | None = None
) -> Answer[Workflow]:
    start = _position_at(after) if after else None

    def rows() -> Iterator[Workflow]:
        page_rows = min(limit or STREAMING_PAGE_ROWS, STREAMING_PAGE_ROWS)
        chunks = search(inspector, query, start, page_rows=page_rows)
        clock, found, progress = Clock(inspector.now()), 0, ""
        while True:
            with inspector.progress(progress):
                chunk = next(chunks, None)
            if chunk is None:
                answer.cursor = None
                return
            answer.notes += notes_on_unsearched(chunk.unsearched)
            for row in chunk.rows:
                answer.cursor = f"{BEFORE_ALL}:" if chunk.pinned else f"{row.created_at}:{row.id}"
                yield row
                if (found := found + 1) == limit:
                    stopped = f"stopped at {count_of(limit, 'workflow')}; --limit 0 lists all"
                    answer.notes.append(capped(stopped, footnote=True))
                    return
            if chunk.reached:
                answer.cursor = f"{chunk.reached.created_at}:{chunk.reached.workflow_id or ''}"
                progress = f"searched back to {clock.short(chunk.reached.created_at)}, found {found:,}"

    empty = "no workflow matches this filter" if query.terms else "there are no workflows yet"
    empty += f" in {inspector.scope.label}" if inspector.scope.apps else ""
    answer = Answer(rows(), empty=empty, trickles=query.searches_payloads)
    return answer


def _position_at(cursor: str) -> Position:
    if not (parts := re.fullmatch(r"(-?[0-9]{1,18}):(.*)", cursor, re.DOTALL)):
        raise UsageError("that is not a cursor from an earlier answer")
    return Position(int(parts[1]), parts[2] or None)


def notes_on_unsearched(workflows: int) -> list[Note]:
    text = f"left out {count_of(workflows, 'workflow')} with payloads too large to search"
    return [capped(text)] if workflows else []


WORKFLOWS = Read(
    ("workflow", "list"),
    "list workflows, newest first",
    _answer,
    Table(WORKFLOW_COLUMNS, workflow_json),
    (FILTER, Param("limit", f"default {DEFAULT_LIMIT}, 0 for all", int, "N")),
    lists=True,
)

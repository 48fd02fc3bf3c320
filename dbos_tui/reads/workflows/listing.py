"""Finding workflows, by what SQL can test and by what is inside their payloads."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from dbos_tui.db.queries.workflows.by_id import workflows_by_id
from dbos_tui.db.queries.workflows.listing import Listing
from dbos_tui.db.queries.workflows.newer import count_newer
from dbos_tui.db.queries.workflows.sampling import EVERY_ROW, WorkflowSampler
from dbos_tui.model.errors import QueryFailed, Unreachable, UsageError
from dbos_tui.model.filter_visibility import limited_to
from dbos_tui.model.filters import Filter, FilterError, filter_for_id, instant_of, parse_filter
from dbos_tui.model.list_columns import ERROR, INPUT, FieldValue, checked_columns
from dbos_tui.model.notes import Unsearched, capped, unavailable
from dbos_tui.model.times import DAY
from dbos_tui.model.words import count_of
from dbos_tui.model.workflow import Activity, Chunk, NewerCount, Position, Workflow
from dbos_tui.present.tables import WORKFLOW_COLUMNS
from dbos_tui.present.workflows.list_columns import list_columns, listed_json
from dbos_tui.reads.declaration import (
    DEFAULT_LIMIT,
    FILTER,
    LIMIT,
    Answer,
    Read,
    ReadParam,
    SingleOutput,
    TableOutput,
)
from dbos_tui.reads.inspector import Inspector
from dbos_tui.reads.workflows.filter_hints import how_to_search_values, why_nothing_matches
from dbos_tui.text.columns import Clock

PAGE_ROWS = 100
STREAMING_PAGE_ROWS = 2_000
PAYLOAD_SEARCH_ROWS = 100
VALUE_SEARCH_ROWS = 400
ACTIVITY_ROWS = 5_000
ACTIVITY_BUCKETS = 12
BEFORE_ALL = 10**17  # a time that every row is older than
NO_FILTER = Filter()
_UNREAD = unavailable(
    "some columns are empty because a payload is over 1 MB, undecodable or hidden from this role"
)


class Count(NamedTuple):
    number: int
    capped: bool  # there are more, or may be


_COUNT = SingleOutput[Count](
    lambda count, _: [f"{count.number}{'+' if count.capped else ''}"],
    lambda count: {"count": count.number, "capped": count.capped},
)


def read_filter(inspector: Inspector, text: str, saved: Mapping[str, str] | None = None) -> Filter:
    """Parse a filter. Text such as `order:42` that is no valid filter is accepted if it is a workflow's
    ID. Raise Refused if it would reveal values that the inspector hides.
    """
    try:
        return limited_to(inspector.disclosure, parse_filter(text, saved))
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
    backwards: bool = False,
    page_rows: int = PAGE_ROWS,
    unsearched: Unsearched | None = None,
) -> Iterator[Chunk]:
    """Yield the matching workflows in chunks, each from one short query. An exact ID match comes first,
    alone. `backwards` reads that same list from its end.
    """
    db = inspector.db
    pinned = workflows_by_id(db, query.whole_ids)
    if pinned and after is None and not backwards:
        yield Chunk(tuple(pinned.values()), None, pinned=True)
    listing = Listing(db, query, inspector.scope)
    if query.searches_payloads:
        page_rows = VALUE_SEARCH_ROWS if query.finds_values else PAYLOAD_SEARCH_ROWS
    for chunk in listing.scan(after, page_rows, newest_first=newest_first != backwards):
        rows = (row for row in chunk.rows if row.id not in pinned) if pinned else chunk.rows
        yield Chunk(filter_by_payload(inspector, rows, query, unsearched), chunk.reached)


def still_matching(inspector: Inspector, query: Filter, ids: Sequence[str]) -> dict[str, Workflow]:
    """Read these workflows again, and return by ID those that still match the filter.

    Payloads are not searched again, but `is:` terms are, since a wait may have ended.
    """
    whole = [each for each in ids if each in query.whole_ids]
    listing = Listing(inspector.db, query, inspector.scope)
    kinds = Filter(terms=tuple(term for term in query.terms if term.key == "is"))
    fresh = filter_by_payload(inspector, listing.still_matching(ids).values(), kinds)
    return {row.id: row for row in fresh} | workflows_by_id(inspector.db, whole)


def newer_matches(inspector: Inspector, query: Filter, after: Position) -> NewerCount | None:
    """Count the matches that are newer than a position, or return None if the filter is too costly."""
    listing = Listing(inspector.db, query, inspector.scope)
    return (
        None if query.searches_payloads or listing.probes else count_newer(inspector.db, listing.where, after)
    )


def activity(inspector: Inspector, query: Filter) -> Activity | None:
    """Return a histogram of when the matches were created, or None if the filter is too costly for one.

    It covers the filter's period, or a day, or less if there are very many matches.
    """
    listing, now = Listing(inspector.db, query, inspector.scope), inspector.now()
    if query.searches_payloads or listing.probes:
        return None

    def named(key: str) -> list[int]:
        terms = (term for term in query.terms if term.key == key and not term.negated)
        return [instant_of(term.values[0], now) for term in terms]

    until = min([now, *named("until")])
    times, since = listing.creation_times(max(named("since"), default=until - DAY), ACTIVITY_ROWS)
    buckets = [0] * ACTIVITY_BUCKETS
    for time in times:
        buckets[
            min(int((time - since) * ACTIVITY_BUCKETS / max(until - since, 1)), ACTIVITY_BUCKETS - 1)
        ] += 1
    return Activity(tuple(buckets), since, until)


def filter_by_payload(
    inspector: Inspector, rows: Iterable[Workflow], query: Filter, unsearched: Unsearched | None = None
) -> tuple[Workflow, ...]:
    """Return the rows that match the filter's terms on payloads, which SQL cannot test."""
    if not query.searches_payloads:
        return tuple(rows)
    from dbos_tui.reads.workflows.payload_search import (
        rows_matching_payloads,  # most listings decode nothing, and start sooner
    )

    return tuple(rows_matching_payloads(inspector.db, list(rows), query, unsearched or Unsearched()))


def _count(inspector: Inspector, query: Filter, limit: int) -> Answer[Count]:
    """Count the workflows that the listing would show, stopping once there are more than `limit`."""
    found, reach, unsearched = 0, None, Unsearched()
    if query.searches_payloads:
        parts: Iterator[int] = (len(chunk.rows) for chunk in search(inspector, query, unsearched=unsearched))
    else:
        listing = Listing(inspector.db, query, inspector.scope)
        everything = WorkflowSampler(inspector.db, listing, EVERY_ROW)
        reach = everything.oldest if everything.capped else None
        pinned = list(workflows_by_id(inspector.db, query.whole_ids))
        found = len(pinned) - len(listing.still_matching(pinned))
        parts = everything.counts()
    while not (limit and found > limit):
        with inspector.progress(f"counted {found:,}"):
            part = next(parts, None)
        if part is None:
            break
        found += part
    notes = unsearched.notes + ([] if found else why_nothing_matches(inspector, query))
    if reach is not None:
        notes.append(capped(f"counted back to {Clock(inspector.now()).short(reach)}"))
    count = Count(min(found, limit or found), reach is not None or 0 < limit < found)
    return Answer([count], notes, shape=_COUNT)


def _answer(
    inspector: Inspector,
    query: Filter = NO_FILTER,
    limit: int | None = None,
    after: str | None = None,
    count: bool = False,
    oldest: bool = False,
    columns: str | None = None,
) -> Answer[Any]:
    if count:
        return _count(inspector, query, limit or 0)
    added = checked_columns(inspector.preferences.columns if columns is None else columns.split(","))
    answer = _listed(inspector, query, DEFAULT_LIMIT if limit is None else limit, after, oldest, added)
    if columns:  # the configured ones are often empty for a listing of other workflows
        answer.rows = _noting_absent_fields(answer.rows, added, answer)
    return answer


def _noting_absent_fields(
    rows: Iterable[Workflow], added: Sequence[str], answer: Answer[Workflow]
) -> Iterator[Workflow]:
    """Yield the rows, then note in the answer each path or attribute that none of them has."""
    absent, has_rows = [name for name in added if name not in (INPUT, ERROR)], False
    for row in rows:
        fields, has_rows = dict(row.fields), True
        absent = [name for name in absent if fields[name] == FieldValue()]
        yield row
    if absent and has_rows:
        answer.notes.append(unavailable(f"none of these has {' or '.join(absent)}"))


def _listed(
    inspector: Inspector, query: Filter, limit: int, after: str | None, oldest: bool, added: Sequence[str]
) -> Answer[Workflow]:
    start = _position_at(after) if after else None
    before_all = f"{-BEFORE_ALL if oldest else BEFORE_ALL}:"

    def rows() -> Iterator[Workflow]:
        page_rows = min(limit or STREAMING_PAGE_ROWS, PAGE_ROWS if added else STREAMING_PAGE_ROWS)
        unsearched = Unsearched()
        chunks = search(
            inspector, query, start, newest_first=not oldest, page_rows=page_rows, unsearched=unsearched
        )
        clock, found, progress = Clock(inspector.now()), 0, ""
        while True:
            earlier = unsearched.notes
            with inspector.progress(progress):
                chunk = next(chunks, None)
            if chunk is None:
                answer.cursor = None
                return
            answer.notes[:] = [note for note in answer.notes if note not in earlier] + unsearched.notes
            for row in _with_fields(inspector, chunk.rows[: limit - found if limit else None], added, answer):
                answer.cursor = before_all if chunk.pinned else f"{row.created_at}:{row.id}"
                yield row
                if (found := found + 1) == limit:
                    stopped = f"stopped at {count_of(limit, 'workflow')}; --limit 0 lists all"
                    answer.notes.append(capped(stopped, footnote=True))
                    return
            if chunk.reached:
                answer.cursor = f"{chunk.reached.created_at}:{chunk.reached.workflow_id or ''}"
                reach = clock.short(chunk.reached.created_at)
                progress = f"searched {'up' if oldest else 'back'} to {reach}, found {found:,}"

    empty = "no workflow matches this filter" if query.terms else "there are no workflows yet"
    empty += f" in {inspector.scope.label}" if inspector.scope.apps else ""
    empty += how_to_search_values(inspector, query)
    columns = list_columns(added, lambda row: dict(row.fields), shows_matches=query.finds_values)
    answer = Answer(
        rows(), empty=empty, shape=TableOutput(columns, listed_json), is_slow=query.searches_payloads
    )
    return answer


def _with_fields(
    inspector: Inspector, rows: Sequence[Workflow], added: Sequence[str], answer: Answer[Workflow]
) -> Sequence[Workflow]:
    """Return the rows with their added columns, and note in the answer if some could not be read."""
    if not (added and rows):
        return rows
    from dbos_tui.reads.workflows.field_values import read_fields  # most listings decode nothing

    fields = read_fields(inspector, rows, added)
    if _UNREAD not in answer.notes and any(
        each.is_unread for own in fields.values() for each in own.values()
    ):
        answer.notes.append(_UNREAD)
    return [row._replace(fields=tuple(fields[row.id].items())) for row in rows]


def _position_at(cursor: str) -> Position:
    if not (parts := re.fullmatch(r"(-?[0-9]{1,18}):(.*)", cursor, re.DOTALL)):
        raise UsageError("that is not a cursor from an earlier answer")
    return Position(int(parts[1]), parts[2] or None)


WORKFLOWS = Read(
    ("workflow", "list"),
    "list workflows, newest first",
    _answer,
    TableOutput(WORKFLOW_COLUMNS, listed_json),
    (
        FILTER,
        LIMIT,
        ReadParam("count", "print only how many there are", bool),
        ReadParam("oldest", "oldest first", bool),
        ReadParam(
            "columns", "add columns, such as arg.order_id,attr.tenant,error", metavar="NAMES", once=True
        ),
    ),
    lists=True,
    value_keys=("fields",),
)

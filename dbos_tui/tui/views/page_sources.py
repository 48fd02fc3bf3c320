"""Paged listings of workflows (by filter or by ID) and of steps. Their reads run on a worker."""

import time
from collections.abc import Iterator, Sequence

from dbos_tui.api import Database
from dbos_tui.model.filters import Filter
from dbos_tui.model.notes import Note, Unsearched
from dbos_tui.model.workflow import Chunk, Position, Step, Workflow
from dbos_tui.present.workflows.steps import StepLine, step_lines
from dbos_tui.reads.workflows.detail_pages import STEP_PAGE, step_page, workflows_with_ids
from dbos_tui.reads.workflows.filter_hints import notes_on_units, why_nothing_matches
from dbos_tui.reads.workflows.listing import search, still_matching
from dbos_tui.sdk.steps import first_step_id
from dbos_tui.tui.runtime.paging import MARGIN_ROWS, Page, Reread

# A search returns its partial results this often, so that other reads get their turn.
TIME_SLICE_SECONDS = 0.1
PAGE_ROWS = 60
BULK_PAGE_ROWS = 1_000
BEFORE_ALL = Position(2**62, None)  # a page that reaches here has passed no row
# Decoding a page of payloads costs far more than reading one, so only some refreshes search again.
REFRESHES_PER_PAYLOAD_SEARCH = 8
REFRESHES_PER_SCOPE_CHECK = 15  # checking for an unknown application is expensive


class OrderedByCreation:
    """The base of workflow listings, which are ordered newest first unless `oldest_first`."""

    oldest_first = False

    def place_of(self, row: Workflow) -> Position:
        return row.position

    def covers(self, reached: Position, row: Workflow) -> bool:
        if reached is BEFORE_ALL:
            return False
        if reached.workflow_id is None and row.created_at == reached.created_at:
            return True
        place, end = (row.created_at, row.id), (reached.created_at, reached.workflow_id or "")
        return place <= end if self.oldest_first else place >= end


class MatchingWorkflows(OrderedByCreation):
    """A paged listing of the workflows that match a filter. `bulk` reads larger pages."""

    def __init__(self, query: Filter, *, bulk: bool = False, oldest_first: bool = False) -> None:
        self.oldest_first = oldest_first
        self.found_nothing = False  # the search reached its end, and never had a row
        self._page_rows = BULK_PAGE_ROWS if bulk else PAGE_ROWS
        self._unsearched = Unsearched()
        self._scope_notes: list[Note] = []
        self._filter_hints: list[Note] | None = []  # what may explain an empty list; None once a row is found
        self._has_pinned = False  # rows that were found by their whole IDs, and stand outside the order
        self._query = query
        self._paused: tuple[Position, bool, Iterator[Chunk]] | None = None
        self._top_read_at = 0
        self._refreshes = 0

    @property
    def notes(self) -> list[Note]:
        return [
            *self._scope_notes,
            *notes_on_units(self._query),
            *(self._filter_hints or ()),
            *self._unsearched.notes,
        ]

    def page(self, db: Database, after: Position | None, forward: bool) -> Page[Workflow, Position]:
        if after is None:
            self._scope_notes = db.notes_on_listings()
        paused, self._paused = self._paused, None
        if paused and paused[:2] == (after, forward):
            chunks = paused[2]
        else:
            chunks = db.read(
                search,
                self._query,
                after,
                newest_first=not self.oldest_first,
                backwards=not forward,
                page_rows=self._page_rows,
                unsearched=self._unsearched,
            )
        rows: list[Workflow] = []
        began, now, reached = time.monotonic(), db.now(), None
        for chunk in chunks:
            rows += chunk.rows
            if chunk.pinned:
                self._has_pinned = True
                continue
            reached = chunk.reached
            if reached and (rows or time.monotonic() - began > TIME_SLICE_SECONDS):
                self._paused = reached, forward, chunks
                break
        if (after if forward else reached) is None:
            self._top_read_at = now
        if rows:
            self._filter_hints = None
        elif reached is None and self._filter_hints is not None:
            self._filter_hints = db.read(why_nothing_matches, self._query)
            self.found_nothing = not self._filter_hints  # a hint says more than a wider search would
        return Page(rows if forward else rows[::-1], reached)

    def reread(
        self, db: Database, after: Position | None, rows: Sequence[Workflow]
    ) -> Reread[Workflow, Position]:
        self._refreshes += 1
        if self._scope_notes and not self._refreshes % REFRESHES_PER_SCOPE_CHECK:
            self._scope_notes = db.notes_on_listings()
        if self._query.searches_payloads and self._refreshes % REFRESHES_PER_PAYLOAD_SEARCH:
            return Reread(Page((), after or BEFORE_ALL), self._read_again(db, rows))
        now, found, reached = db.now(), list[Workflow](), None
        page_rows = max(len(rows) + 5, MARGIN_ROWS)
        for chunk in db.read(
            search, self._query, after, newest_first=not self.oldest_first, page_rows=page_rows
        ):
            found += chunk.rows
            if not chunk.pinned:
                reached = chunk.reached
                break
        if found:
            self._filter_hints = None
        if reached is None:
            return Reread(Page(found, None))
        if after is None and not self.oldest_first:
            joins = reached.created_at <= self._top_read_at or bool(rows and self.covers(reached, rows[0]))
            if not joins and not self._has_pinned:
                return Reread(None, self._read_again(db, rows))
            self._top_read_at = now
        beyond = [row for row in rows if not self.covers(reached, row)]
        return Reread(Page(found, reached), self._read_again(db, beyond))

    def _read_again(self, db: Database, rows: Sequence[Workflow]) -> dict[str, Workflow | None]:
        """Read these rows again, and return them by ID, with None for those that no longer match."""
        found = db.read(still_matching, self._query, [row.id for row in rows]) if rows else {}
        return {
            row.id: found[row.id]._replace(matches=row.matches) if row.id in found else None for row in rows
        }


class WorkflowsById(OrderedByCreation):
    """A listing of a fixed set of workflow IDs, for a problem that no filter describes."""

    notes: Sequence[Note] = ()
    found_nothing = False

    def __init__(self, ids: Sequence[str], *, oldest_first: bool = False) -> None:
        self.ids, self.oldest_first = ids, oldest_first

    def page(self, db: Database, after: Position | None, forward: bool) -> Page[Workflow, Position]:
        rows = sorted(
            db.read(workflows_with_ids, self.ids).values(), key=self.place_of, reverse=not self.oldest_first
        )
        if after is not None:
            rows = [row for row in rows if self.covers(after, row) != forward]
        return Page(rows, None)

    def reread(
        self, db: Database, after: Position | None, rows: Sequence[Workflow]
    ) -> Reread[Workflow, Position]:
        found = db.read(workflows_with_ids, [row.id for row in rows])
        return Reread(Page((), after or BEFORE_ALL), {row.id: found.get(row.id) for row in rows})


class StepSource:
    """A paged listing of one workflow's steps, as display lines."""

    def __init__(self, workflow: Workflow, language: str | None, *, every_row: bool = False) -> None:
        self.workflow = (
            workflow  # replaced whenever it is read again, since a wait's line says if it has ended
        )
        self.every_row = every_row
        self._first_id = first_step_id(language)

    def lines(self, steps: Sequence[Step], previous: Step | None = None) -> Page[StepLine, Step]:
        """Return a page of display lines for these steps. `previous` is the step just before them."""
        more = len(steps) >= STEP_PAGE
        lines = step_lines(steps, previous, self._first_id, self.workflow, every_row=self.every_row)
        return Page(list(lines), steps[-1] if more else None)

    def page(self, db: Database, after: Step | None, forward: bool) -> Page[StepLine, Step]:
        steps = db.read(step_page, self.workflow.id, after.function_id if after else None, forward=forward)
        if forward:
            return self.lines(steps, after)
        if len(steps) < STEP_PAGE:
            return Page(self.lines(steps).rows, None)
        # What a step is depends on the one before it, so the first is only read for that.
        return Page(self.lines(steps[1:], steps[0]).rows, steps[1])

    def reread(self, db: Database, after: Step | None, rows: Sequence[StepLine]) -> Reread[StepLine, Step]:
        return Reread(self.page(db, after, True))

    def place_of(self, row: StepLine) -> Step:
        return row.step

    def covers(self, reached: Step, row: StepLine) -> bool:
        return row.step.function_id <= reached.function_id

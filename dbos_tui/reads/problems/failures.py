"""The newest failed workflows, read once each and grouped."""

from collections.abc import Container, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice

from dbos_tui.db.queries.diagnosis.late_failures import MOST_LATE, read_late_failures
from dbos_tui.db.queries.payloads import why_unreadable
from dbos_tui.diagnosis.errors.failure_groups import Failure, group_failures
from dbos_tui.diagnosis.errors.message_patterns import message_pattern
from dbos_tui.model.diagnosis import FailureGroup, Failures
from dbos_tui.model.filters import Filter, Pattern, Term
from dbos_tui.model.notes import Note, Unsearched, capped, unavailable
from dbos_tui.model.stored import Slot
from dbos_tui.model.thresholds import CLOCK_SKEW
from dbos_tui.model.times import HOUR
from dbos_tui.model.workflow import Position, Workflow
from dbos_tui.present.diagnosis import FAILURE_COLUMNS, failure_group_json, failures_read_text
from dbos_tui.reads.declaration import FILTER, Answer, Read, ReadParam, TableOutput
from dbos_tui.reads.diagnosis.failure_causes import read_causes
from dbos_tui.reads.diagnosis.shared_facts import noting_failure
from dbos_tui.reads.inspector import Inspector
from dbos_tui.reads.problems.retries import read_retry_statuses
from dbos_tui.reads.problems.successes import RecentRuns, SuccessCache
from dbos_tui.reads.workflows.listing import NO_FILTER, search
from dbos_tui.text.columns import Clock

FAILURES_PER_READ = 1_000
# Errors carry stack traces, so a statement reads few.
DECODED_AT_ONCE = 200

_FAILED = Term("is", (Pattern(("failed",)),))


def _stale_before(inspector: Inspector) -> int:
    """Return the time before which a failure is too old to be a problem under any threshold."""
    return inspector.now() - max(each.look_back for each in inspector.thresholds.every())


class FailureCache:
    """A cache of failures, from the newest back to some point. `chunks` limits the statements of a read."""

    def __init__(self, query: Filter = NO_FILTER) -> None:
        self._query = replace(query, terms=(*query.terms, _FAILED))
        self._failures: dict[str, Failure] = {}
        self._late: dict[str, Failure] = {}  # created before `_reached`
        self._late_read_at = 0
        self._late_since: int | None = 0  # how far back the search for them reached, if not all the way
        self._reached: Position | None = None
        self._complete = False
        self._unsearched = Unsearched()
        self._kept = 0  # how many a refresh keeps, once more were asked for
        self._successes = SuccessCache()
        self._success_notes: list[Note] = []

    def refresh(self, inspector: Inspector, chunks: int) -> None:
        """List the newest failures again, since a workflow can fail late, or be retried or deleted.

        It stops at the first page that reaches back beyond the look-back time.
        """
        known = self.members
        newest, reached = self._read(inspector, None, FAILURES_PER_READ, chunks, _stale_before(inspector))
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
        self._failures, self._late = newest | {each.id: each for each in older}, known
        self.read_late(inspector)

    def read_late(self, inspector: Inspector) -> None:
        """Read the workflows that failed recently but were created before the oldest one listed."""
        if self._reached is None:
            self._late, self._late_read_at, self._late_since = {}, 0, 0
            return
        now, edge, stale = inspector.now(), self._reached.created_at, _stale_before(inspector)
        since = max(stale, self._late_read_at - CLOCK_SKEW)
        ids, reach = read_late_failures(inspector.db, inspector.scope, edge, stale, since)
        if reach != since:
            self._late_since = reach
        ids += (
            each.id
            for each in self._late.values()
            if each.failed_at >= stale and (each.failed_at >= edge or each.position.created_at < stale)
        )
        late: dict[str, Failure] = {}
        if wanted := [each for each in dict.fromkeys(ids) if each not in self._failures][:MOST_LATE]:
            these = Term("id", tuple(Pattern((each,)) for each in wanted))
            for chunk in search(inspector, Filter("", (*self._query.terms, these)), page_rows=MOST_LATE + 1):
                late |= {failure.id: failure for failure in self._failures_of(inspector, chunk.rows)}
        self._late, self._late_read_at = late, now

    def keep(self, limit: int, stale: int) -> None:
        """Trim the cache to `limit` failures if `read_late` added any, dropping the earliest to fail."""
        if self._late:
            ranked = sorted(
                self.members.values(),
                key=lambda it: (it.id in self._late and it.position[0] < stale, it.failed_at),
            )
            self._failures, self._late = {each.id: each for each in ranked[-limit:]}, {}

    def notes(self, inspector: Inspector) -> list[Note]:
        """Return notes on what could not be read or was not searched."""
        now, since = inspector.now(), self._late_since
        reasons = {
            "errors": why_unreadable(inspector.db, Slot.ERROR),
            "failed steps": inspector.db.schema.lacks("operation_outputs"),
        }
        notes = [
            unavailable(f"{what} cannot be read: {reason}") for what, reason in reasons.items() if reason
        ]
        notes += [*self._unsearched.notes, *self._success_notes]
        if since is None:
            notes.append(capped("older workflows that failed lately may be missing: end times have no index"))
        elif since > _stale_before(inspector):
            text = f"older workflows were checked for failures only back to {Clock(now).short(since)}"
            notes.append(capped(text, footnote=now - since >= HOUR))
        return notes

    def read_further(self, inspector: Inspector, limit: int, chunks: int | None = None) -> None:
        """Read up to `limit` older failures, or all of them if it is 0."""
        if not self._complete:
            older, self._reached = self._read(inspector, self._reached, limit, chunks)
            self._failures |= older
            self._complete = self._reached is None
            self._kept = len(self._failures) + FAILURES_PER_READ

    def covers_look_back(self, inspector: Inspector) -> bool:
        """Return whether the listing has reached failures that are too old to be a problem."""
        return self._reached is None or self._reached.created_at < _stale_before(inspector)

    @property
    def members(self) -> dict[str, Failure]:
        """Return every failure that has been read, by workflow ID."""
        return self._late | self._failures

    def read_groups(
        self,
        inspector: Inspector,
        ignored: Container[str] = (),
        recent: RecentRuns | None = None,
    ) -> Failures:
        """Return the cached failures in groups, reading later successes to tell which groups have stopped."""
        members = self.members
        wanted = [each for each in members.values() if each.id not in ignored]
        self._success_notes, successes = [], {}
        with noting_failure("whether failures have stopped", self._success_notes):
            self._successes.read(inspector, wanted, recent or RecentRuns(inspector))
            successes = self._successes.by_step(members)
        groups = group_failures(wanted, successes, inspector.now(), _stale_before(inspector))
        oldest = min((each.position.created_at for each in self._failures.values()), default=None)
        back_to = self._reached.created_at if self._reached else oldest
        return Failures(groups, back_to, self._complete, len(members) - len(wanted))

    def _read(
        self, inspector: Inspector, after: Position | None, limit: int, chunks: int | None, back_to: int = 0
    ) -> tuple[dict[str, Failure], Position | None]:
        """Return failures by ID, newest first, and the position reached, which is None at the end."""
        found: dict[str, Failure] = {}
        page_rows = min(limit + 1, FAILURES_PER_READ + 1) if limit else FAILURES_PER_READ
        page_rows = min(page_rows, DECODED_AT_ONCE) if back_to else page_rows
        reached = after
        listing = search(inspector, self._query, after, page_rows=page_rows, unsearched=self._unsearched)
        rows: list[Workflow] = []  # listed, but their causes are yet to be read
        for chunk in islice(listing, chunks):
            wanted = chunk.rows[: limit - len(found) - len(rows)] if limit else chunk.rows
            rows += wanted
            reached = chunk.reached
            if len(wanted) < len(chunk.rows):
                reached = (rows[-1] if rows else next(reversed(found.values()))).position
                break
            if back_to and reached and reached.created_at < back_to:
                break
            if len(rows) >= FAILURES_PER_READ:
                found |= {failure.id: failure for failure in self._failures_of(inspector, rows)}
                rows = []
        return found | {failure.id: failure for failure in self._failures_of(inspector, rows)}, reached

    def _failures_of(self, inspector: Inspector, rows: Sequence[Workflow]) -> Iterator[Failure]:
        def failed_at(row: Workflow) -> int:
            return int(row.ended_at or row.updated_at)

        causes = {
            row.id: known.cause
            for row in rows
            if (known := self._failures.get(row.id) or self._late.get(row.id))
            and known.failed_at == failed_at(row)
        }
        db, unknown = inspector.db, [row for row in rows if row.id not in causes]
        new, retries = db.together(partial(read_causes, db, unknown), partial(read_retry_statuses, db, rows))
        causes |= new
        for workflow_id, cause in causes.items():
            if not inspector.shows_message(readable=cause.why_unreadable is None):
                causes[workflow_id] = cause._replace(message=message_pattern(""))
        for row in rows:
            retried = row.id in retries
            yield Failure(
                row.position,
                row.id,
                row.name,
                row.version,
                failed_at(row),
                retried,
                causes[row.id],
                row.parent_id,
                row.app,
                row.executor,
                row.forked_from,
                retries.get(row.id),
            )


def _is_past(position: Position, reached: Position) -> bool:
    return (position.created_at, position.workflow_id or "") < (reached.created_at, reached.workflow_id or "")


def _answer(
    inspector: Inspector, query: Filter = NO_FILTER, limit: int = FAILURES_PER_READ
) -> Answer[FailureGroup]:
    """Return the groups among the newest `limit` failures that match the filter. A limit of 0 reads all."""
    db, log, recent = inspector.db, FailureCache(query), RecentRuns(inspector)
    stale = _stale_before(inspector)
    db.together(partial(log.read_further, inspector, limit), recent.read_ahead)
    listed = log.members.keys()
    found, _ = db.together(partial(log.read_groups, inspector, (), recent), partial(log.read_late, inspector))
    if log.members.keys() != listed:  # there seldom are late ones, so the groups did not wait for them
        log.keep(limit, stale)
        found = log.read_groups(inspector, (), recent)
    notes = log.notes(inspector)
    reasons = (each.cause.why_unreadable for each in log.members.values())
    if inspector.shows_message(readable=True) and (why := next(filter(None, reasons), None)):
        notes.append(unavailable(f"an error is unreadable: {why}"))
    extent = f"read {failures_read_text(found, Clock(inspector.now()))}"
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
    TableOutput(FAILURE_COLUMNS, failure_group_json),
    (FILTER, ReadParam("limit", _LIMIT, int, "N")),
    lists=True,
)

"""Reads a timeline's buckets."""

from collections.abc import Sequence
from itertools import pairwise

from dbos_tui.db.connection import Connection
from dbos_tui.db.queries.schedules.listing import runs_by_id
from dbos_tui.db.queries.timeline import CountBudget, Grid, IntervalCounter, IntervalCounts
from dbos_tui.db.queries.workflows.filter_conditions import took
from dbos_tui.db.queries.workflows.listing import Listing
from dbos_tui.db.sql import NULL_TEXT, TRUE, Row, Sql, any_of, sql
from dbos_tui.model import status
from dbos_tui.model.notes import Note, Unsearched, capped, sampled
from dbos_tui.model.times import round_span
from dbos_tui.reads.inspector import Inspector
from dbos_tui.reads.timeline.model import MOST_BUCKETS, Bucket, Detail, Subject, Timeline, earliest
from dbos_tui.reads.workflows.payload_ids import ids_matching_payloads
from dbos_tui.text.columns import Clock

COUNTED = CountBudget(whole=100_000, per_slice=25)
TIMED = CountBudget(whole=20_000, per_slice=20)
# For filters that look into another table, or decode a payload, for each row.
SEARCHED = CountBudget(whole=3_000, per_slice=3)
GIVEN_UP_IN_A_REFRESH = 20


def grid_for(since: int, until: int) -> Grid:
    """Return the period cut into buckets of the smallest round width that is wide enough."""
    return Grid(since, until, round_span((until - since) / (MOST_BUCKETS + 1)))


def read_counts(inspector: Inspector, subject: Subject, grid: Grid, *, is_refresh: bool = False) -> Timeline:
    """Return a timeline with its buckets, and no events. A refresh looks at fewer old workflows."""
    db, query = inspector.db, subject.query
    listing = Listing(db, query, inspector.scope)
    name = subject.schedule
    only = any_of(runs_by_id(db, name, triggered=each) for each in (False, True)) if name else TRUE
    counter = IntervalCounter(db, listing, only=only, part=_part(db, subject), by_id=query.searches_payloads)
    budget = TIMED if subject.detail is Detail.DURATIONS else COUNTED
    budget = SEARCHED if query.searches_payloads or listing.probes else budget
    counts = counter.count(grid, budget._replace(given_up=GIVEN_UP_IN_A_REFRESH) if is_refresh else budget)
    rows, unsearched = counts.rows, Unsearched()
    if query.searches_payloads:
        matching = ids_matching_payloads(inspector, list({row["id"] for row in rows}), query, unsearched)
        rows = [row for row in rows if row["id"] in matching]
    buckets = [each for each in _buckets(grid, rows, subject.detail) if each.end > counts.since]
    buckets[0].start = counts.since
    return Timeline(
        subject,
        grid.width,
        buckets,
        notes=[*_notes(inspector, grid, counts), *unsearched.notes],
        is_sampled=counts.is_sampled,
        has_all_failures=counts.has_all_failures,
        scanned=counts.scanned,
    )


def _part(db: Connection, subject: Subject) -> Sql:
    """Return the SQL expression that subdivides a bucket's count: version, duration, status or NULL."""
    if subject.detail is Detail.VERSIONS:
        return db.schema.sql("NULLIF({ws.application_version}, '')")
    if subject.detail is Detail.DURATIONS:
        return sql("CAST({took} AS bigint)", took=took(db))
    return sql("ws.status") if subject.detail is Detail.DEPTH else NULL_TEXT


def _buckets(grid: Grid, rows: Sequence[Row], detail: Detail) -> list[Bucket]:
    buckets = [Bucket(start, end) for start, end in pairwise(grid.edges)]
    for row in rows:
        if row["began"] is not None:
            bucket = buckets[row["began"]]
            bucket.started += row["total"]
            bucket.forks += row["forks"]
            if detail in (Detail.VERSIONS, Detail.DEPTH):
                bucket.parts[row["part"]] += row["total"]
        if row["ended"] is not None:
            _add_ends(buckets[row["ended"]], row, detail)
    return buckets


def _add_ends(bucket: Bucket, row: Row, detail: Detail) -> None:
    if row["status"] in status.FAILED:
        bucket.failed += row["total"]
        bucket.oldest_failure = earliest([bucket.oldest_failure, row["oldest"]])
    elif row["status"] == status.CANCELLED:
        bucket.cancelled += row["total"]
    else:
        bucket.succeeded += row["total"]
    if detail is Detail.DURATIONS and row["status"] in (status.SUCCESS, status.ERROR):
        bucket.parts[max(row["part"], 0)] += row["total"]
    bucket.forks += row["forks"]
    bucket.oldest = earliest([bucket.oldest, row["oldest"]])
    bucket.first_end = earliest([bucket.first_end, row["first_end"]])
    bucket.last_end = max(bucket.last_end or 0, row["last_end"])


def _notes(inspector: Inspector, grid: Grid, counts: IntervalCounts) -> list[Note]:
    notes = inspector.row_security_notes()
    if counts.is_sampled:
        failures = "; failures of work begun in the period are all counted" * counts.has_all_failures
        notes.append(sampled(f"counts are estimated from an even sample{failures}"))
    if counts.since > grid.since:
        reach = Clock(inspector.now()).short(counts.since)
        notes.append(capped(f"there are too many workflows to cover; this reaches back to {reach}"))
    if counts.misses_old_work:
        notes.append(capped("ends of workflows created long before may be missing: end times have no index"))
    return notes

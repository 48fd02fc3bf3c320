"""How often workflows and steps ran, how often they failed, and how long they took."""

import heapq
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice

from dbos_tui.db.queries.stats import (
    attribute,
    column_of,
    may_have_steps,
    own_steps,
    run_columns,
    step_owner_columns,
)
from dbos_tui.db.queries.workflows.by_id import workflows_by_id
from dbos_tui.db.queries.workflows.listing import addresses_by_id
from dbos_tui.db.queries.workflows.sampling import SampleBudget
from dbos_tui.db.sql import NULL_TEXT, Row
from dbos_tui.frameworks import is_bookkeeping
from dbos_tui.model import status
from dbos_tui.model.filters import Filter
from dbos_tui.model.notes import Note, capped, sampled, unavailable
from dbos_tui.model.periods import filter_of, period_of, term_of, time_term
from dbos_tui.model.times import DAY, SECOND
from dbos_tui.model.words import count_of
from dbos_tui.model.workflow import Workflow
from dbos_tui.reads.declaration import FILTER, Answer, Read, ReadParam, TableOutput
from dbos_tui.reads.inspector import Inspector
from dbos_tui.reads.stats.by_value import InputKeys, as_shown, check_grouping, note_on_absent_field
from dbos_tui.reads.stats.model import GROUPINGS, StatsRow, stored_field
from dbos_tui.reads.stats.present import stats_columns, stats_json
from dbos_tui.reads.stats.sample import (
    DECODED,
    StatsPopulation,
    baseline_for,
    population_and_failures,
    terms_for_key,
)
from dbos_tui.reads.stats.tokens import TokenCount
from dbos_tui.reads.stats.totals import BUCKETS, Tallies, Tally, stats_rows
from dbos_tui.reads.workflows.filter_hints import why_nothing_matches
from dbos_tui.reads.workflows.listing import NO_FILTER
from dbos_tui.sdk.steps import only_waits

RUNS = SampleBudget(whole=100_000, sample=20_000)
STEP_OWNERS = SampleBudget(whole=5_000, sample=3_000)
MOST_STEPS = 200_000
OWNERS_AT_ONCE = 200
MOST_KEYS = 1_000
SLOWEST_SHOWN = 200
WITH_TOKENS = ("name", "version")


def with_period(query: Filter, now: int) -> Filter:
    """Return the filter limited to 24 hours, unless it has a start time or names workflows by ID."""
    period = period_of(query, now)
    if period.since is not None or any(map(addresses_by_id, query.terms)):
        return query
    key = "ended-since" if period.by_end else "since"
    start = term_of(key, "24h") if period.until is None else time_term(key, period.until - DAY)
    return filter_of([*query.terms, start])


@dataclass
class _StatsScan:
    """One pass over the runs or the steps that a filter matches."""

    inspector: Inspector
    query: Filter
    by: str
    sampled: bool = False
    notes: list[Note] = field(default_factory=list)
    tokens: TokenCount = field(default_factory=TokenCount)

    def __post_init__(self) -> None:
        db = self.inspector.db
        self._period = period_of(self.query, db.now())
        self.field = stored_field(self.by)
        by_input = self.field and self.field.key == "arg"
        self.input_keys = InputKeys(self.inspector, self.field.path) if self.field and by_input else None
        self._failures: StatsPopulation | None = None
        if self.by == "step":
            db.schema.require("operation_outputs", "function_name")
            self._population = StatsPopulation(self.inspector, self.query, STEP_OWNERS, may_have_steps(db))
        else:
            budget = DECODED if by_input else RUNS
            self._population, self._failures = population_and_failures(self.inspector, self.query, budget)

    def tallies(self) -> Tallies:
        by_key, bucket = defaultdict[str | None, Tally](Tally), self._buckets()
        in_seconds = requeued = 0
        for row in self.rows():
            if row.get("counted_apart"):
                by_key[row["key"]].count(row["status"], bucket(row["at"]), row["weight"])
                continue
            weight = 0 if self._failures and row["stored_as_failed"] else row["weight"]
            in_seconds += not row["at"] % SECOND
            requeued += bool(row.get("was_requeued"))
            by_key[row["key"]].add(row["status"], bucket(row["at"]), weight, row["took"], row["queued"])
            if self.by in WITH_TOKENS:
                self.tokens.add(row["key"], row["name"] or "", row["id"], row["weight"])
        self.tokens.read(self.inspector)
        self.notes += self.tokens.notes
        if requeued:
            text = "a recovered run counts from its first step, or if it had none, with its time in the queue"
            self.notes.append(capped(text, footnote=True))
        # Forks and rows from newer writers have milliseconds among them. By chance one in 1,000 has none.
        if self.by != "step" and in_seconds > max(2, self._population.found / 10):
            text = "times here are whole seconds, so a duration can be a second off"
            if self.inspector.db.schema.has("operation_outputs", "completed_at_epoch_ms"):
                text += "; those of steps are exact"
            self.notes.append(capped(text, footnote=True))
        return Tallies(by_key, self.sampled)

    def rows(self) -> Iterator[Row]:
        population, self.sampled = self._population, self._population.sampled
        if self.by == "step":
            yield from self._steps()
        elif self.input_keys:
            yield from self.input_keys.keyed([row for rows in self._runs() for row in rows])
            self.notes += self.input_keys.notes
        else:
            for rows in self._runs():
                yield from rows
                rows.clear()  # or they would stay in memory while the next are read
        self.notes += population.notes
        self.notes += (
            [note for note in self._failures.notes if note not in self.notes] if self._failures else []
        )
        if self.sampled:
            read = count_of(population.found, "workflow")
            text = f"estimated from {read}, sampled evenly over {self.query.text}"
            is_exact = self._failures and not self._failures.sampled
            self.notes.append(sampled(text + "; runs that ended in error are all counted" * bool(is_exact)))

    def _runs(self) -> Iterator[list[Row]]:
        db = self.inspector.db
        if self.input_keys:
            key = NULL_TEXT
        else:
            key = attribute(db, self.field.path) if self.field else column_of(db, self.by)
        columns = run_columns(db, key, at_end=self._period.by_end)
        pages = self._population.rows(columns)
        if failures := self._failures:
            first, failed = db.together(lambda: list(islice(pages, 1)), lambda: list(failures.rows(columns)))
            yield [{**row, "counted_apart": True} for rows in failed for row in rows]
            yield from first
        yield from pages

    def _steps(self) -> Iterator[Row]:
        """Yield a row for each step, with the same keys as a workflow's row.

        Each batch of workflows spans the whole period, so that stopping early still gives an even sample.
        """
        db = self.inspector.db
        columns = step_owner_columns(db, at_end=self._period.by_end)
        owners = {row["id"]: row for rows in self._population.rows(columns) for row in rows}
        in_order, batches = list(owners.values()), -(-len(owners) // OWNERS_AT_ONCE)
        steps: list[tuple[Row, str, bool, int | None]] = []
        names: dict[str, str] = {}
        read = 0
        for batch in (in_order[first::batches] for first in range(batches)):
            if len(steps) >= MOST_STEPS:
                self.sampled, self._population.found = True, read
                break
            read += len(batch)
            found = (
                (owners[step["workflow_uuid"]], names.setdefault(name, name), step["failed"], step["took"])
                for page in own_steps(db, batch)
                for step in page
                if not (only_waits(name := step["name"] or "") or is_bookkeeping(name))
            )
            steps += islice(found, MOST_STEPS)
            if next(found, None):
                self.sampled = True
                self.notes.append(
                    capped("some workflows have too many steps to read, so the counts are too low")
                )
        for owner, name, failed, took in steps:
            ending, weight = status.ERROR if failed else status.SUCCESS, owner["weight"] * len(owners) / read
            yield {**owner, "key": name, "status": ending, "weight": weight, "took": took, "queued": None}

    def _buckets(self) -> Callable[[float], int]:
        """Return a function that maps a time to its bucket of the period."""
        until = self._period.until or self.inspector.now()
        since = self._period.since or self._population.oldest or until
        width = max(until - since, 1) / BUCKETS
        return partial(bisect_right, [since + width * each for each in range(1, BUCKETS)])


def _notes_on_schema(inspector: Inspector, by: str) -> list[Note]:
    schema = inspector.db.schema
    if by == "step":
        if reason := schema.lacks("operation_outputs", "completed_at_epoch_ms"):
            return [unavailable(f"steps have no durations, and a fork's copies count again: {reason}")]
        return [capped("sleeps, waits and the steps that forks copied are left out", footnote=True)]
    if reason := schema.lacks("workflow_status", "started_at_epoch_ms"):
        return [unavailable(f"durations include the time spent queued: {reason}")]
    return []


def stats(
    inspector: Inspector, query: Filter = NO_FILTER, by: str = "name", against: Filter | None = None
) -> Answer[StatsRow]:
    """Return counts, failure rates and durations grouped by `by`, compared with `against` if it is given."""
    check_grouping(inspector, by)
    now = inspector.now()
    reading = _StatsScan(inspector, with_period(query, now), by)
    these, baseline, other = reading.tallies(), None, None
    notes = [*_notes_on_schema(inspector, by), *reading.notes]
    covered = f"covers {reading.query.text}"
    if against is not None:
        other = _StatsScan(inspector, with_period(baseline_for(query, against), now), by)
        baseline = other.tallies()
        notes += [note for note in other.notes if note not in notes]
        covered += f", against {other.query.text}; ▲ and ▼ mark a real change, △ a likely rise"
        if not baseline.by_key:
            notes.append(unavailable(f"nothing to compare with: {_no_match_text(other)}"))
            notes += why_nothing_matches(inspector, against)
    rows = [
        _with_tokens(row, reading, other) for row in stats_rows(by, these, baseline, inspector.thresholds)
    ]
    if reading.field:
        rows, more_notes = _by_value(rows, reading, other)
        notes += more_notes
    if len(rows) > MOST_KEYS:
        which = "with the most failures" if reading.field else "busiest"
        notes.append(capped(f"these are the {MOST_KEYS:,} {which} of {len(rows):,}"))
    if rows:
        notes.append(capped(covered, footnote=True))
    shape = TableOutput(stats_columns(by, compares=against is not None), stats_json)
    return Answer(
        rows[:MOST_KEYS], notes, f"{_no_match_text(reading)}; since:7d looks further back", shape=shape
    )


def _by_value(
    rows: list[StatsRow], reading: _StatsScan, other: _StatsScan | None
) -> tuple[list[StatsRow], list[Note]]:
    """Return rows grouped by an attribute or input value, with their keys masked for display, and notes."""
    assert reading.field
    if [row.key for row in rows] == [None]:
        return rows, [note_on_absent_field(reading.inspector, reading.query, reading.by)]
    scans = (each.input_keys for each in (other, reading) if each and each.input_keys)
    masked = {key: text for scan in scans for key, text in scan.masked.items() if text != key}
    return as_shown(reading.inspector, rows, reading.field.path, masked)


def _with_tokens(row: StatsRow, reading: _StatsScan, other: _StatsScan | None) -> StatsRow:
    baseline = other.tokens.added_to(row.key, row.baseline) if other and row.baseline else None
    return replace(row, figures=reading.tokens.added_to(row.key, row.figures), baseline=baseline)


def _no_match_text(reading: _StatsScan) -> str:
    what = "no workflow with steps" if reading.by == "step" else "no workflow"
    return f"{what}{' in the sample' if reading.sampled else ''} matches {reading.query.text}"


@dataclass(frozen=True, slots=True)
class TimedWorkflow:
    """A workflow and one of its durations."""

    workflow: Workflow
    took: int | None  # by the figure that was asked about


def slowest(
    inspector: Inspector, query: Filter, by: str, key: str | None, figure: str = "count"
) -> Answer[TimedWorkflow]:
    """Return the workflows that count toward one figure of the stats row `key`, slowest first."""
    terms = (*query.terms, *terms_for_key(by, key))
    reading = _StatsScan(inspector, with_period(filter_of(terms), inspector.now()), by)
    measure = "queued" if figure.startswith("queued") else "took"
    longest: dict[str, float] = {}
    for row in reading.rows():
        if row["key"] == key and _counts_toward(row, figure):
            took = -1 if row[measure] is None else max(row[measure], 0)
            longest[row["id"]] = max(longest.get(row["id"], -1), took)
    ids = heapq.nlargest(SLOWEST_SHOWN, longest, key=longest.__getitem__)
    found = workflows_by_id(inspector.db, ids)
    rows = [
        TimedWorkflow(found[each], None if longest[each] < 0 else int(longest[each]))
        for each in ids
        if each in found
    ]
    more = [capped(f"the {len(ids):,} slowest of {len(longest):,}")] if len(ids) < len(longest) else []
    return Answer(rows, [*more, *reading.notes], "no workflow counts toward this figure")


def _counts_toward(row: Row, figure: str) -> bool:
    """Return whether a row counts toward the named figure."""
    if figure == "failed":
        return row["status"] in status.FAILED
    if figure == "cancelled":
        return bool(row["status"] == status.CANCELLED)
    if figure == "unfinished":
        return row["status"] not in status.FINISHED
    if figure.startswith("queued"):
        return row["queued"] is not None
    return figure == "count" or row["status"] in (status.SUCCESS, status.ERROR)


AGAINST = ReadParam(
    "against", "a baseline; it keeps the filter's names and period unless it has its own", Filter, "FILTER"
)
STATS = Read(
    ("stats",),
    "runs, failures and durations, over the last 24 hours unless the filter says",
    stats,
    TableOutput(stats_columns("name"), stats_json),
    (
        FILTER,
        ReadParam(
            "by", f"group by {', '.join(GROUPINGS)}, attr.KEY or arg.PATH (default: name)", metavar="KEY"
        ),
        AGAINST,
    ),
    lists=True,
)

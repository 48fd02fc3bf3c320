"""The workflows that statistics are about: all that match, or an even sample."""

from collections.abc import Iterator, Sequence

from dbos_tui.db.queries.workflows.listing import Listing, indexed_statuses
from dbos_tui.db.queries.workflows.sampling import SampleBudget, WorkflowSampler
from dbos_tui.db.sql import TRUE, Row, Sql
from dbos_tui.model import status
from dbos_tui.model.filters import TIME_KEYS, Filter, Term
from dbos_tui.model.notes import Note, Unsearched, capped
from dbos_tui.model.periods import filter_of, term_of, terms_with
from dbos_tui.reads.inspector import Inspector
from dbos_tui.reads.stats.model import stored_field
from dbos_tui.reads.workflows.payload_ids import ids_matching_payloads
from dbos_tui.text.columns import Clock

DECODED = SampleBudget(whole=5_000, sample=3_000)
FAILURES = SampleBudget(whole=5_000, sample=3_000)  # each lies on a page of its own


class StatsPopulation:
    """The workflows that match a filter: all of them if the budget allows, or else an even sample."""

    def __init__(
        self, inspector: Inspector, query: Filter, budget: SampleBudget, only_if: Sql = TRUE
    ) -> None:
        self._inspector, self._query = inspector, query
        listing = Listing(inspector.db, query, inspector.scope)
        self._sample = WorkflowSampler(
            inspector.db, listing, DECODED if query.searches_payloads else budget, only_if
        )
        self._unsearched = Unsearched()
        self.oldest = self._sample.oldest  # no match is older
        self.sampled = not self._sample.is_whole
        self.found = 0

    def rows(self, columns: Sql) -> Iterator[list[Row]]:
        """Yield the matching rows in batches, with these columns, which must include `id`."""
        for rows in self._sample.rows(columns):
            if self._query.searches_payloads:
                matching = self.matching_ids([row["id"] for row in rows], self._query)
                rows = [row for row in rows if row["id"] in matching]
            self.found += len(rows)
            yield rows

    def matching_ids(self, ids: Sequence[str], query: Filter) -> set[str]:
        """Return the IDs of those workflows whose payloads match the query."""
        return ids_matching_payloads(self._inspector, ids, query, self._unsearched)

    @property
    def notes(self) -> list[Note]:
        notes = self._unsearched.notes
        if self._sample.capped:
            reach = Clock(self._inspector.now()).short(self.oldest)
            notes.append(capped(f"there are too many workflows to cover; this reaches back to {reach}"))
        return notes


def population_and_failures(
    inspector: Inspector, query: Filter, budget: SampleBudget
) -> tuple[StatsPopulation, StatsPopulation | None]:
    """Return the workflows that match the filter and, if those are a sample, the failed ones separately.

    A sample of all runs holds too few failures to count them by, and failures have an index of their own.
    """
    failed = filter_of([*query.terms, term_of("status", *status.FAILED)])
    # Nothing is gained if there is no such index, or if the filter reads only that anyway.
    if _walks_only_failures(inspector, query) or not _walks_only_failures(inspector, failed):
        return StatsPopulation(inspector, query, budget), None
    everything, failures = inspector.db.together(
        lambda: StatsPopulation(inspector, query, budget),
        lambda: StatsPopulation(inspector, failed, FAILURES),
    )
    return everything, failures if everything.sampled else None


def _walks_only_failures(inspector: Inspector, query: Filter) -> bool:
    indexed = indexed_statuses(inspector.db, query)
    return indexed is not None and set(indexed) <= set(status.FAILED)


def terms_for_key(by: str, key: str | None) -> list[Term]:
    """Return the filter terms that select the workflows of one row of the statistics."""
    if by == "step":
        return []
    if not (chosen := stored_field(by)):
        return [term_of(by, key or "")]
    if key is not None:
        return [term_of(chosen.key, f"{chosen.path}={key}")]
    return [term_of(chosen.key, chosen.path, negated=True)]


def baseline_for(query: Filter, against: Filter) -> Filter:
    """Return `against` with the names, applications and period of `query`, where it has none of its own."""
    inherited = (
        term
        for keys in (("name",), ("app",), TIME_KEYS)
        if not terms_with(against, keys)
        for term in terms_with(query, keys)
    )
    return filter_of([*against.terms, *inherited])

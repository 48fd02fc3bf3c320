"""`contrast`: the values that are more common in a filter's workflows than in other runs of the same
names.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from dbos_tui.db.queries.stats import not_matching, read_traits, trait_columns
from dbos_tui.db.queries.workflows.listing import Listing
from dbos_tui.db.queries.workflows.sampling import SampleBudget
from dbos_tui.db.sql import TRUE, Row
from dbos_tui.diagnosis.significance import even_sample
from dbos_tui.model import status
from dbos_tui.model.errors import UsageError
from dbos_tui.model.filters import TIME_KEYS, Filter, Term
from dbos_tui.model.notes import capped
from dbos_tui.model.periods import filter_of, term_of, terms_with, time_term
from dbos_tui.model.times import DAY
from dbos_tui.reads.declaration import FILTER, Answer, Read, ReadParam, TableOutput
from dbos_tui.reads.inspector import Inspector
from dbos_tui.reads.stats.comparison import Comparison, without_findings
from dbos_tui.reads.stats.model import Trait
from dbos_tui.reads.stats.present import TRAIT_COLUMNS, trait_json
from dbos_tui.reads.stats.sample import StatsPopulation, baseline_for
from dbos_tui.reads.workflows.listing import NO_FILTER

THESE = SampleBudget(whole=1_000, sample=1_000)
REST = SampleBudget(whole=2_000, sample=2_000)
# For the one line beside a failure group.
GLANCE = SampleBudget(whole=400, sample=400)
MOST_NAMES = 200
MOST_TRAITS = 20


def contrast(inspector: Inspector, query: Filter = NO_FILTER, against: Filter | None = None) -> Answer[Trait]:
    """Return the values that are significantly more common in the query's workflows than in the baseline.

    Without `against`, the baseline is the other runs of the same names from around the same time.
    """
    if not query.terms:
        raise UsageError("contrast needs a filter, such as 'name:checkout status:error'")
    population = StatsPopulation(inspector, query, THESE)
    these = even_sample(_rows_of(inspector, population), THESE.whole)
    if not these:
        where = " in the sample" if population.sampled else ""
        return without_findings(population.notes, f"no workflow{where} matches this filter")
    if against is None:
        baseline = filter_of(
            [*_same_name_terms(these), *(terms_with(query, TIME_KEYS) or _surrounding_period(these))]
        )
    else:
        baseline = baseline_for(query, against)
    rest, others = _others(inspector, query, baseline)
    notes = [*population.notes, *others.notes]
    if not rest:
        return without_findings(
            notes, f"there is nothing to compare with: no other run matches {baseline.text}"
        )
    is_sample = (
        population.sampled or others.sampled or population.found > len(these) or others.found > REST.whole
    )
    answer = Comparison(inspector, query).answer(these, rest, is_sample)
    answer.notes[:0] = notes
    if len(traits := list(answer.rows)) > MOST_TRAITS:
        answer.notes.append(capped(f"these are the {MOST_TRAITS} strongest of {len(traits):,}"))
    return replace(answer, rows=traits[:MOST_TRAITS])


def shared_by_failures(inspector: Inspector, ids: Sequence[str]) -> Answer[Trait]:
    """Return the one value, if any, that best separates these failures from successes of the same names."""
    these = read_traits(inspector.db, even_sample(ids, GLANCE.whole))
    if not these:
        return without_findings([], "these workflows are gone")
    names = _same_name_terms(these)[0]
    others = StatsPopulation(
        inspector, filter_of([names, term_of("status", status.SUCCESS), *_surrounding_period(these)]), GLANCE
    )
    rest = even_sample(_rows_of(inspector, others), GLANCE.whole)
    if not rest:
        return without_findings([], "no run succeeded around that time, so there is nothing to compare with")
    is_sample = others.sampled or max(len(ids), others.found) > GLANCE.whole
    answer = Comparison(inspector, filter_of([names, term_of("is", "failed")])).answer(these, rest, is_sample)
    return replace(answer, rows=list(answer.rows)[:1])


def _rows_of(inspector: Inspector, population: StatsPopulation) -> list[Row]:
    return [row for rows in population.rows(trait_columns(inspector.db)) for row in rows]


def _same_name_terms(these: Sequence[Row]) -> list[Term]:
    """Return filter terms for workflows with the same names, and for finished ones only if all these are.

    Work that has not run has no executor or version yet, so it is no baseline for work that has.
    """
    names = Counter(row["name"] or "" for row in these).most_common(MOST_NAMES)
    terms = [term_of("name", *(name for name, _ in names))]
    if all(row["status"] in status.FINISHED for row in these):
        terms.append(term_of("is", "active", negated=True))
    return terms


def _surrounding_period(these: Sequence[Row]) -> list[Term]:
    """Return filter terms for the time from a day before these workflows were created to a day after."""
    times = [int(row["created_at"]) for row in these]
    return [time_term("since", min(times) - DAY), time_term("until", max(times) + DAY)]


def _others(inspector: Inspector, query: Filter, baseline: Filter) -> tuple[list[Row], StatsPopulation]:
    """Return a sample of the rows that match the baseline but not the query, and their population."""
    listing = Listing(inspector.db, query, inspector.scope)
    others = StatsPopulation(
        inspector, baseline, REST, TRUE if query.searches_payloads else not_matching(listing)
    )
    rows = even_sample(_rows_of(inspector, others), REST.whole)
    if query.searches_payloads:
        ours = others.matching_ids(list(listing.still_matching([row["id"] for row in rows])), query)
        rows = [row for row in rows if row["id"] not in ours]
    return rows, others


CONTRAST = Read(
    ("contrast",),
    "show what sets a filter's workflows apart from the other runs of their names",
    contrast,
    TableOutput(TRAIT_COLUMNS, trait_json),
    (replace(FILTER, required=True), ReadParam("against", "compare with these instead", Filter, "FILTER")),
    lists=True,
)

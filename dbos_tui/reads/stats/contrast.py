"""`contrast`: the values that are more common in a filter's workflows than in other runs of the same
names.
"""

import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice

from dbos_tui import payloads
from dbos_tui.db.connection import in_batches
from dbos_tui.db.queries.payloads import read_payloads, why_unreadable
from dbos_tui.db.queries.stats import COLUMNS, not_matching, read_traits, trait_columns
from dbos_tui.db.queries.workflows.listing import Listing
from dbos_tui.db.queries.workflows.sampling import SampleBudget
from dbos_tui.db.sql import TRUE, Row
from dbos_tui.diagnosis.significance import even_sample
from dbos_tui.model import status
from dbos_tui.model.errors import UsageError
from dbos_tui.model.filters import TIME_KEYS, Filter, Term
from dbos_tui.model.notes import Note, capped, inferred, sampled, unavailable
from dbos_tui.model.payload_visibility import Disclosure
from dbos_tui.model.periods import filter_of, term_of, terms_with, time_term
from dbos_tui.model.stored import Slot
from dbos_tui.model.times import DAY
from dbos_tui.model.values import Value
from dbos_tui.model.words import count_of
from dbos_tui.model.workflow import INTERNAL_QUEUE
from dbos_tui.payloads.fields import fields
from dbos_tui.payloads.secrets import MASK, is_secret_key, masked_data
from dbos_tui.present.payloads.json_data import as_data
from dbos_tui.present.payloads.redaction import LEFT_OUT, SHAPES_ONLY
from dbos_tui.present.payloads.shapes import is_field_name
from dbos_tui.reads.declaration import FILTER, Answer, Read, ReadParam, TableOutput
from dbos_tui.reads.inspector import Inspector
from dbos_tui.reads.stats.model import Trait
from dbos_tui.reads.stats.present import TRAIT_COLUMNS, trait_json
from dbos_tui.reads.stats.sample import StatsPopulation, baseline_for
from dbos_tui.reads.stats.traits import ValueCounts, WorkflowValue, overrepresented
from dbos_tui.reads.workflows.listing import NO_FILTER

THESE = SampleBudget(whole=1_000, sample=1_000)
REST = SampleBudget(whole=2_000, sample=2_000)
# For the one line beside a failure group.
GLANCE = SampleBudget(whole=400, sample=400)
MOST_NAMES = 200
MOST_FIELDS = 100  # of one input
LONGEST_VALUE = 200
MOST_TRAITS = 20
_KEY_IN_PATH = re.compile(r"(?<![^.])[^.\[]+")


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
        return _without_findings(population.notes, f"no workflow{where} matches this filter")
    if against is None:
        baseline = filter_of(
            [*_same_name_terms(these), *(terms_with(query, TIME_KEYS) or _surrounding_period(these))]
        )
    else:
        baseline = baseline_for(query, against)
    rest, others = _others(inspector, query, baseline)
    notes = [*population.notes, *others.notes]
    if not rest:
        return _without_findings(
            notes, f"there is nothing to compare with: no other run matches {baseline.text}"
        )
    is_sample = (
        population.sampled or others.sampled or population.found > len(these) or others.found > REST.whole
    )
    answer = _Comparison(inspector, query).answer(these, rest, is_sample)
    answer.notes[:0] = notes
    if len(traits := list(answer.rows)) > MOST_TRAITS:
        answer.notes.append(capped(f"these are the {MOST_TRAITS} strongest of {len(traits):,}"))
    return replace(answer, rows=traits[:MOST_TRAITS])


def _without_findings(notes: list[Note], why: str) -> Answer[Trait]:
    """Return an empty answer with the reason as a note, so that it is shown beside an empty JSON array
    too.
    """
    return Answer([], [*notes, inferred(why)])


def shared_by_failures(inspector: Inspector, ids: Sequence[str]) -> Answer[Trait]:
    """Return the one value, if any, that best separates these failures from successes of the same names."""
    these = read_traits(inspector.db, even_sample(ids, GLANCE.whole))
    if not these:
        return _without_findings([], "these workflows are gone")
    names = _same_name_terms(these)[0]
    others = StatsPopulation(
        inspector, filter_of([names, term_of("status", status.SUCCESS), *_surrounding_period(these)]), GLANCE
    )
    rest = even_sample(_rows_of(inspector, others), GLANCE.whole)
    if not rest:
        return _without_findings([], "no run succeeded around that time, so there is nothing to compare with")
    is_sample = others.sampled or max(len(ids), others.found) > GLANCE.whole
    answer = _Comparison(inspector, filter_of([names, term_of("is", "failed")])).answer(
        these, rest, is_sample
    )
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


@dataclass
class _Comparison:
    """Compares the columns, attributes and inputs of two sets of workflows."""

    inspector: Inspector
    query: Filter
    unread: int = 0
    cut: int = 0
    sources: dict[WorkflowValue, Value] = field(default_factory=dict)  # an input that holds each fact

    def answer(self, these: Sequence[Row], rest: Sequence[Row], is_sample: bool) -> Answer[Trait]:
        first, second = self._group(these, keep_sources=True), self._group(rest)
        traits = [
            self._trait(fact, first, second, p_value)
            for fact, p_value in overrepresented(first, second)
            if not self._was_asked_for(fact)
        ]
        sizes = f"compared {count_of(len(these), 'workflow')} with {count_of(len(rest), 'other')}"
        extent = sampled(f"{sizes}, sampled evenly") if is_sample else capped(sizes, footnote=True)
        notes = [*self._notes_on_inputs(), extent]
        if self.inspector.disclosure is Disclosure.SHAPES and any(t.value == LEFT_OUT for t in traits):
            notes.append(SHAPES_ONLY)
        return (
            Answer(traits, notes) if traits else _without_findings(notes, "nothing stands out beyond chance")
        )

    def _notes_on_inputs(self) -> list[Note]:
        if reason := why_unreadable(self.inspector.db, Slot.INPUT):
            return [unavailable(f"inputs were not compared: {reason}")]
        unread = f"{count_of(self.unread, 'input')} could not be decoded, or had more than 64 kB"
        cut = f"only the first {MOST_FIELDS} values of {count_of(self.cut, 'input')} were compared"
        return [unavailable(unread)] * bool(self.unread) + [capped(cut)] * bool(self.cut)

    def _group(self, rows: Sequence[Row], *, keep_sources: bool = False) -> ValueCounts:
        group = ValueCounts()
        for batch in in_batches(rows):
            found = read_payloads(self.inspector.db, [row["id"] for row in batch], [Slot.INPUT])
            for row in batch:
                stored = found[row["id"]].input if row["id"] in found else None
                payload = payloads.decode(stored) if stored else None
                readable = bool(payload and payload.readable)
                inside = list(islice(fields(payload.value), MOST_FIELDS + 1)) if payload and readable else []
                self.unread += bool(payload) and not readable
                self.cut += len(inside) > MOST_FIELDS
                facts = [*_facts_of(row), *(WorkflowValue("arg", *each) for each in inside[:MOST_FIELDS])]
                facts = [fact for fact in facts if len(fact.value) <= LONGEST_VALUE]
                group.add(facts, [*_overwritten_keys(row), *["arg"] * (not readable)])
                if payload and keep_sources:
                    # Only a fact that two runs share can stand out, so unique inputs are not kept.
                    shared = (fact for fact in facts if fact.key == "arg" and group.counts[fact] == 2)
                    self.sources |= dict.fromkeys(shared, payload.value)
        return group

    def _was_asked_for(self, fact: WorkflowValue) -> bool:
        """Return whether the query itself selects by this value, which makes it no finding."""
        return _term_for(fact) in self.query.terms

    def _trait(self, fact: WorkflowValue, first: ValueCounts, second: ValueCounts, p_value: float) -> Trait:
        name = "input" if fact.key == "arg" else fact.key
        dot = "." if fact.path[:1] not in ("", "[") else ""
        path, value = self._path_to_show(fact), self._value_to_show(fact)
        is_whole = (path, value) == (fact.path, fact.value)
        finds = filter_of([*self.query.terms, _term_for(fact)]).text if is_whole else None
        counts = (first.counts[fact], first.out_of(fact), second.counts[fact], second.out_of(fact))
        return Trait(name + dot + path, value, *counts, p_value, finds)

    def _path_to_show(self, fact: WorkflowValue) -> str:
        if not self.inspector.hides_values:
            return str(masked_data(fact.path))
        return _KEY_IN_PATH.sub(lambda key: key[0] if is_field_name(key[0]) else "<key>", fact.path)

    def _value_to_show(self, fact: WorkflowValue) -> str:
        if fact.key in ("arg", "attr") and self.inspector.hides_values:
            return LEFT_OUT if self.inspector.disclosure is Disclosure.SHAPES else MASK
        if any(map(is_secret_key, _KEY_IN_PATH.findall(fact.path))):
            return MASK
        value: str = masked_data(fact.value)
        return MASK if value == fact.value and _is_masked_in(self.sources.get(fact), value) else value


def _is_masked_in(source: Value, text: str) -> bool:
    """Return whether masking the whole input hides this text, as it does the second item of a header."""
    data = as_data(source)
    before, after = ({each for _, each in fields(version)} for version in (data, masked_data(data)))
    return text in before - after


def _overwritten_keys(row: Row) -> Iterator[str]:
    """Yield the keys that recovering or stopping this workflow overwrote, so they cannot be a cause."""
    # Recovering or resuming puts work on the internal queue. Cancelling or giving up can clear its queue.
    was_stopped = row["status"] in status.FOR_RESUME
    if row["queue"] == INTERNAL_QUEUE or (was_stopped and not row["queue"]):
        yield from ("queue", "partition")
    # After a recovery the executor is the one that took over. Work that never ran has none.
    if (row["attempts"] or 0) > 1 or (was_stopped and not row["executor"]):
        yield "executor"
    if was_stopped and not row["version"]:
        yield "version"


def _term_for(fact: WorkflowValue) -> Term:
    return term_of(fact.key, f"{fact.path}={fact.value}" if fact.key in ("arg", "attr") else fact.value)


def _facts_of(row: Row) -> Iterator[WorkflowValue]:
    yield from (WorkflowValue(key, "", row[key]) for key in COLUMNS if row[key])
    try:
        attributes = json.loads(row["attributes"] or "{}")
    except (ValueError, RecursionError):
        return  # SQLite holds any text there
    for name, value in attributes.items() if isinstance(attributes, dict) else ():
        if isinstance(value, str | int | float):
            yield WorkflowValue("attr", name, value if isinstance(value, str) else json.dumps(value))


CONTRAST = Read(
    ("contrast",),
    "show what sets a filter's workflows apart from the other runs of their names",
    contrast,
    TableOutput(TRAIT_COLUMNS, trait_json),
    (replace(FILTER, required=True), ReadParam("against", "compare with these instead", Filter, "FILTER")),
    lists=True,
)

"""Compares the columns, attributes, inputs and step results of two sets of workflows."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice

from dbos_tui.db.queries.payloads import why_unreadable
from dbos_tui.db.queries.stats import COLUMNS, FIRST_STEPS, RESULT_BYTES, first_steps, why_no_results
from dbos_tui.db.sql import Row
from dbos_tui.model import status
from dbos_tui.model.filters import Filter, Term
from dbos_tui.model.notes import Note, capped, inferred, sampled, unavailable
from dbos_tui.model.payload_visibility import Disclosure
from dbos_tui.model.periods import filter_of, term_of
from dbos_tui.model.stored import Slot
from dbos_tui.model.values import Payload, Value
from dbos_tui.model.words import count_of
from dbos_tui.model.workflow import INTERNAL_QUEUE
from dbos_tui.payloads.fields import fields
from dbos_tui.present.payloads.redaction import LEFT_OUT, SHAPES_ONLY
from dbos_tui.reads.declaration import Answer
from dbos_tui.reads.inspector import Inspector
from dbos_tui.reads.stats.masking import hidden_value, masked_value, path_to_show
from dbos_tui.reads.stats.model import Trait
from dbos_tui.reads.stats.stored_values import (
    Inputs,
    attribute_values,
    step_result,
    steps_before_failing,
    without_failure_paths,
)
from dbos_tui.reads.stats.traits import ValueCounts, WorkflowValue, overrepresented

MOST_FIELDS = 100  # of one input or result
LONGEST_VALUE = 200
_STORED_KEYS = ("arg", "attr", "step")


def without_findings(notes: list[Note], why: str) -> Answer[Trait]:
    """Return an empty answer with the reason as a note, which is shown beside an empty JSON array too."""
    return Answer([], [*notes, inferred(why)])


@dataclass
class Comparison:
    """Finds the values that set one group of workflows apart. `query` is the filter that chose them."""

    inspector: Inspector
    query: Filter
    unread: Counter[str] = field(default_factory=Counter)  # payloads, by filter key
    cut: Counter[str] = field(default_factory=Counter)
    sources: dict[WorkflowValue, Value] = field(default_factory=dict)  # a payload that holds each fact

    def answer(self, these: Sequence[Row], rest: Sequence[Row], is_sample: bool) -> Answer[Trait]:
        db, rows = self.inspector.db, {row["id"]: row for row in (*these, *rest)}
        inputs, steps = db.together(lambda: Inputs(db, list(rows)), lambda: first_steps(db, list(rows)))
        first, second = self._count(these, rest, inputs, steps)
        traits = [
            self._trait(fact, first, second, p_value)
            for fact, p_value in _without_echoes(overrepresented(first, second), first)
            if _term_for(fact) not in self.query.terms  # what was asked for is no finding
        ]
        sizes = f"compared {count_of(len(these), 'workflow')} with {count_of(len(rest), 'other')}"
        extent = sampled(f"{sizes}, sampled evenly") if is_sample else capped(sizes, footnote=True)
        notes = [*self._notes_on_inputs(), *self._notes_on_steps(steps), extent]
        if self.inspector.disclosure is Disclosure.SHAPES and any(t.value == LEFT_OUT for t in traits):
            notes.append(SHAPES_ONLY)
        return (
            Answer(traits, notes) if traits else without_findings(notes, "nothing stands out beyond chance")
        )

    def _count(
        self, these: Sequence[Row], rest: Sequence[Row], inputs: Inputs, steps: Sequence[Row]
    ) -> tuple[ValueCounts, ValueCounts]:
        """Return how many workflows of each group have each value. One workflow may be in both."""
        first, second = ValueCounts(), ValueCounts()
        groups = [(first, {row["id"]: row for row in these}), (second, {row["id"]: row for row in rest})]
        returned = steps_before_failing([step for step in steps if step["function_id"] < FIRST_STEPS])
        returned = without_failure_paths(returned, {row["id"]: row["status"] for row in (*these, *rest)})
        for workflow_id, payload in inputs.decoded():
            results = [(step["name"], step_result(step)) for step in returned.get(workflow_id, ())]
            stored = self._facts_in("arg", "", payload)
            for name, result in results:
                stored |= self._facts_in("step", name, result)
            readable_steps = {name for name, result in results if result and result.readable}
            for group, rows in groups:
                if row := rows.get(workflow_id):
                    facts = [fact for fact in (*_facts_of(row), *stored) if len(fact.value) <= LONGEST_VALUE]
                    unknown = [*_overwritten_keys(row), *["arg"] * (not (payload and payload.readable))]
                    group.add(facts, unknown, readable_steps)
            # Only a fact that two runs share can stand out, so unique payloads are not kept.
            self.sources |= {
                fact: source
                for fact, source in stored.items()
                if first.counts[fact] == 2 and fact not in self.sources
            }
        return first, second

    def _facts_in(self, key: str, step: str, payload: Payload | None) -> dict[WorkflowValue, Value]:
        """Return each scalar in an input or a step's result, mapped to the whole decoded payload."""
        if not (payload and payload.readable):
            self.unread[key] += bool(payload)
            return {}
        inside = list(islice(fields(payload.value), MOST_FIELDS + 1))
        self.cut[key] += len(inside) > MOST_FIELDS
        # `fields` takes a result for a first argument.
        paths = ((path.removeprefix("[0]") if step else path, text) for path, text in inside[:MOST_FIELDS])
        return {WorkflowValue(key, path, text, step): payload.value for path, text in paths}

    def _notes_on_inputs(self) -> list[Note]:
        if reason := why_unreadable(self.inspector.db, Slot.INPUT):
            return [unavailable(f"inputs were not compared: {reason}")]
        return self._notes_on_payloads("arg", "input", 64_000)

    def _notes_on_steps(self, steps: Sequence[Row]) -> list[Note]:
        if reason := why_no_results(self.inspector.db):
            return [unavailable(f"step results were not compared: {reason}")]
        long_runs = sum(step["function_id"] == FIRST_STEPS for step in steps)
        text = f"steps from number {FIRST_STEPS} on were not compared, in {count_of(long_runs, 'workflow')}"
        return self._notes_on_payloads("step", "step result", RESULT_BYTES) + [capped(text)] * bool(long_runs)

    def _notes_on_payloads(self, key: str, noun: str, most_bytes: int) -> list[Note]:
        unread, cut = self.unread[key], self.cut[key]
        skipped = f"{count_of(unread, noun)} could not be decoded, or had more than {most_bytes // 1000} kB"
        partly = f"only the first {MOST_FIELDS} values of {count_of(cut, noun)} were compared"
        return [unavailable(skipped)] * bool(unread) + [capped(partly)] * bool(cut)

    def _trait(self, fact: WorkflowValue, first: ValueCounts, second: ValueCounts, p_value: float) -> Trait:
        disclosure = self.inspector.disclosure
        name = {"arg": "input", "step": f"step.{fact.step}"}.get(fact.key, fact.key)
        dot = "." if fact.path[:1] not in ("", "[") else ""
        path = path_to_show(fact.path, disclosure)
        if fact.key in _STORED_KEYS and disclosure.hides_values:
            value = hidden_value(disclosure)
        else:
            value = masked_value(fact.value, [fact.step, fact.path], self.sources.get(fact))
        is_whole = (path, value) == (fact.path, fact.value)
        finds = filter_of([*self.query.terms, _term_for(fact)]).text if is_whole else None
        counts = (first.counts[fact], first.out_of(fact), second.counts[fact], second.out_of(fact))
        return Trait(name + dot + path, value, *counts, p_value, finds)


def _without_echoes(
    found: list[tuple[WorkflowValue, float]], these: ValueCounts
) -> list[tuple[WorkflowValue, float]]:
    """Return the findings, without step results that only repeat a value found elsewhere, as in the input."""
    given = {(fact.value, these.counts[fact]) for fact, _ in found if not fact.step}
    return [(f, p) for f, p in found if not (f.step and (f.value, these.counts[f]) in given)]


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
    """Return the filter term that finds the workflows with this value."""
    if fact.key not in _STORED_KEYS:
        return term_of(fact.key, fact.value)
    return term_of(fact.key, f"{fact.step or fact.path}={fact.value}")


def _facts_of(row: Row) -> Iterator[WorkflowValue]:
    yield from (WorkflowValue(key, "", row[key]) for key in COLUMNS if row[key])
    yield from (WorkflowValue("attr", *each) for each in attribute_values(row))

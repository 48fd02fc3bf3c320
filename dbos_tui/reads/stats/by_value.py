"""Grouping statistics by an attribute (`attr.KEY`) or by a value in the input (`arg.PATH`)."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice

from dbos_tui.db.queries.payloads import why_unreadable
from dbos_tui.db.queries.stats import trait_columns
from dbos_tui.db.queries.workflows.sampling import SampleBudget
from dbos_tui.db.sql import Row
from dbos_tui.model.errors import Refused, Unsupported, UsageError
from dbos_tui.model.filters import Filter
from dbos_tui.model.notes import Note, inferred, unavailable
from dbos_tui.model.payload_visibility import Disclosure
from dbos_tui.model.stored import Slot
from dbos_tui.model.words import count_of, did_you_mean, listed
from dbos_tui.payloads.fields import fields
from dbos_tui.present.payloads.redaction import SHAPES_ONLY
from dbos_tui.reads.declaration import Answer
from dbos_tui.reads.inspector import Inspector
from dbos_tui.reads.stats.masking import hidden_value, masked_value, path_to_show
from dbos_tui.reads.stats.model import GROUPINGS, FieldChoice, StatsRow, stored_field
from dbos_tui.reads.stats.sample import StatsPopulation
from dbos_tui.reads.stats.stored_values import Inputs, attribute_values

GLANCE = SampleBudget(whole=400, sample=400)
MOST_FIELDS = 50  # offered in all, and taken from one input


def check_grouping(inspector: Inspector, by: str) -> None:
    """Raise if `by` names no grouping, or one whose values cannot or may not be read."""
    if by in GROUPINGS:
        return
    if not (chosen := stored_field(by)):
        forms, name = (*GROUPINGS, "attr.KEY", "arg.PATH"), by[:60]
        key = name.removeprefix("input.")  # as `contrast` names the input's fields
        as_field = f"for a field, write arg.{key} (in the input) or attr.{key} (an attribute)"
        advice = did_you_mean(name, GROUPINGS, 0.7, as_field if key[-1:].isalnum() else "")
        raise UsageError(f"'{name}' is not one of {', '.join(forms)}{advice}")
    if inspector.disclosure is Disclosure.NOTHING:
        raise Refused("this groups by stored values, which --no-payloads keeps out of sight")
    if chosen.key == "arg" and (reason := why_unreadable(inspector.db, Slot.INPUT)):
        raise Unsupported(reason)


@dataclass
class InputKeys:
    """Gives runs their key from a path in their input."""

    inspector: Inspector
    path: str
    masked: dict[str, str] = field(default_factory=dict)  # each key as it may be shown
    _unread: int = 0
    _in_several: int = 0

    def keyed(self, rows: Sequence[Row]) -> Iterator[Row]:
        """Yield each row once for each value that it has at the path, or with None if it has none."""
        by_id = defaultdict(list)  # a failure may be in the sample too
        for row in rows:
            by_id[row["id"]].append(row)
        for workflow_id, payload in Inputs(self.inspector.db, list(by_id)).decoded():
            if payload and not payload.readable:
                self._unread += 1
                continue
            source = payload.value if payload else {}
            keys = dict.fromkeys(text for path, text in fields(source) if path == self.path)
            self._in_several += len(keys) > 1
            for key in keys.keys() - self.masked.keys():
                self.masked[key] = masked_value(key, [self.path], source)
            yield from ({**row, "key": key} for row in by_id[workflow_id] for key in keys or [None])

    @property
    def notes(self) -> list[Note]:
        unread = f"left out {count_of(self._unread, 'workflow')} with an input undecodable or over 64 kB"
        several = "a workflow with several values there counts once under each"
        return [unavailable(unread)] * bool(self._unread) + [inferred(several)] * bool(self._in_several)


def as_shown(
    inspector: Inspector, rows: Sequence[StatsRow], path: str, masked: dict[str, str]
) -> tuple[list[StatsRow], list[Note]]:
    """Return the rows with the most failures first, and their keys masked or hidden as settings require.

    Also return a note if keys were hidden.
    """

    def shown(row: StatsRow) -> StatsRow:
        if row.key is None:
            return row
        if inspector.hides_values:
            return replace(row, hidden_as=hidden_value(inspector.disclosure))
        text = masked.get(row.key) or masked_value(row.key, [path])
        return row if text == row.key else replace(row, hidden_as=text)

    ordered = sorted(map(shown, rows), key=lambda row: -row.figures.failed)
    return ordered, [SHAPES_ONLY] * (inspector.hides_values and any(row.hidden_as for row in ordered))


def field_choices(inspector: Inspector, query: Filter) -> Answer[FieldChoice]:
    """Return the attributes and input paths in a sample of the matches, those that group best first."""
    population = StatsPopulation(inspector, query, GLANCE)
    rows = [row for page in population.rows(trait_columns(inspector.db)) for row in page]
    values: dict[str, Counter[str]] = defaultdict(Counter)
    for row in rows:
        for key, text in attribute_values(row):
            values[f"attr.{key}"][text] += 1
    for _, payload in Inputs(inspector.db, [row["id"] for row in rows]).decoded():
        inside = islice(fields(payload.value), MOST_FIELDS) if payload and payload.readable else ()
        for path, text in set(inside):
            values[f"arg{'' if path.startswith('[') else '.'}{path}"][text] += 1

    def rank(by: str) -> tuple[bool, bool, int, str]:
        counts = values[by]
        return not 1 < len(counts) <= counts.total() / 2, by.startswith("arg"), -counts.total(), by

    plain = (by for by in sorted(values, key=rank) if path_to_show(by, inspector.disclosure) == by)
    return Answer([FieldChoice(by, len(values[by])) for by in islice(plain, MOST_FIELDS)])


def note_on_absent_field(inspector: Inspector, query: Filter, by: str) -> Note:
    """Return a note that no match has this field, naming some that they do have."""
    others = [choice.by for choice in field_choices(inspector, query).rows]
    return unavailable(f"none of these has {by}" + (f"; they have {listed(others)}" if others else ""))

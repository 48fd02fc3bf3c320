"""Which values are commoner in one group of workflows than in another."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from dbos_tui.diagnosis.significance import FALSE_ALARMS, allowing_for, log_chance

LEAST_GAP = 0.05  # between the two shares


class Fact(NamedTuple):
    key: str  # of the filter term that finds it
    path: str  # inside the input or the attributes
    value: str


class Group:
    """How many workflows have each fact."""

    def __init__(self) -> None:
        self.counts: Counter[Fact] = Counter()
        self.size = 0
        self.with_input = 0  # an input that cannot be read says nothing either way

    def add(self, facts: Iterable[Fact], *, has_input: bool) -> None:
        self.counts.update(set(facts))
        self.size += 1
        self.with_input += has_input

    def out_of(self, fact: Fact) -> int:
        return self.with_input if fact.key == "arg" else self.size


def standing_out(these: Group, rest: Group) -> list[tuple[Fact, float]]:
    """Each with its p-value, the strongest first."""
    # What only one run has can never stand out, so it is no try. That goes by both groups together:
    # choosing by the first alone would be a look at the answer.
    tries = sum(count + rest.counts[fact] > 1 for fact, count in these.counts.items())
    tries += sum(count > 1 and fact not in these.counts for fact, count in rest.counts.items())
    found = []
    for fact, count in these.counts.items():
        total, other, other_total = these.out_of(fact), rest.counts[fact], rest.out_of(fact)
        if count > 1 and other_total and count / total - other / other_total >= LEAST_GAP:
            log_p = log_chance(count, total, other, other_total)
            if (p_value := allowing_for(tries, log_p)) < FALSE_ALARMS:
                found.append((log_p, fact, p_value))
    return [(fact, p_value) for _, fact, p_value in sorted(found)]

"""Finds the values that are significantly more common in one group of workflows than in another."""

from collections import Counter
from collections.abc import Collection, Iterable
from typing import NamedTuple

from dbos_tui.diagnosis.significance import FALSE_ALARMS, bonferroni, fisher_log_p

LEAST_GAP = 0.05  # between the two shares


class WorkflowValue(NamedTuple):
    """One value that a workflow has in a column, an attribute, its input or a step's result."""

    key: str  # of the filter term that finds it
    path: str  # inside the input, the attributes or the result
    value: str
    step: str = ""  # the name of the step that returned it


class ValueCounts:
    """Counts how many of a group of workflows have each value."""

    def __init__(self) -> None:
        self.counts: Counter[WorkflowValue] = Counter()
        self.size = 0
        self.unknown: Counter[str] = Counter()
        self.steps: Counter[str] = Counter()

    def add(
        self, facts: Iterable[WorkflowValue], unknown: Collection[str] = (), steps: Collection[str] = ()
    ) -> None:
        """Count one workflow. For its `unknown` keys it counts neither for a value nor against it.

        The same goes for any step but those in `steps`, so that merely reaching a step is no finding.
        """
        self.counts.update({fact for fact in facts if fact.key not in unknown})
        self.size += 1
        self.unknown.update(unknown)
        self.steps.update(steps)

    def out_of(self, fact: WorkflowValue) -> int:
        """Return the number of workflows for which this value's key is known."""
        return self.steps[fact.step] if fact.step else self.size - self.unknown[fact.key]


def overrepresented(these: ValueCounts, rest: ValueCounts) -> list[tuple[WorkflowValue, float]]:
    """Return the values significantly more common in `these` than in `rest`, with p-values, strongest
    first.
    """
    # A value that only one run has can never stand out, so it does not count as a test. Both groups
    # together decide that, since going by the first alone would bias the correction.
    tries = sum(count + rest.counts[fact] > 1 for fact, count in these.counts.items())
    tries += sum(count > 1 and fact not in these.counts for fact, count in rest.counts.items())
    found = []
    for fact, count in these.counts.items():
        total, other, other_total = these.out_of(fact), rest.counts[fact], rest.out_of(fact)
        if count > 1 and other_total and count / total - other / other_total >= LEAST_GAP:
            log_p = fisher_log_p(count, total, other, other_total)
            if (p_value := bonferroni(tries, log_p)) < FALSE_ALARMS:
                found.append((log_p, fact, p_value))
    return [(fact, p_value) for _, fact, p_value in sorted(found)]

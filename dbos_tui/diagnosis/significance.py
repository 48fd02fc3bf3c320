"""Statistical tests of whether a difference between two groups is more than chance."""

from bisect import bisect_right
from collections.abc import Sequence
from math import exp, lgamma, log
from typing import TypeVar

T = TypeVar("T")

# The chance that one answer about alike groups holds any false finding.
FALSE_ALARMS = 0.01


def fisher_log_p(hits: int, total: int, other_hits: int, other_total: int) -> float:
    """Return the log of the p-value that the first group's hit rate is higher (one-sided Fisher's test).

    It is a logarithm, so that overwhelming findings can still be ranked.
    """
    all_hits = hits + other_hits
    if hits * other_total <= other_hits * total:
        return 0.0  # no more than its share, which is never a finding
    first = _log_ways(total, hits) + _log_ways(other_total, other_hits)
    tail = term = 1.0
    for count in range(hits, min(total, all_hits)):
        term *= (total - count) * (all_hits - count) / ((count + 1) * (other_total - all_hits + count + 1))
        tail += term
        if term < tail * 1e-12:
            break
    return min(first - _log_ways(total + other_total, all_hits) + log(tail), 0.0)


def _log_ways(size: int, chosen: int) -> float:
    """Return the logarithm of the binomial coefficient."""
    return lgamma(size + 1) - lgamma(chosen + 1) - lgamma(size - chosen + 1)


def bonferroni(tries: int, log_p: float) -> float:
    """Return the p-value for a log p-value, with Bonferroni's correction for this many tests."""
    return min(exp(log_p) * tries, 1.0)


def even_sample(items: Sequence[T], most: int) -> list[T]:
    """Return at most `most` items, evenly spaced."""
    kept = min(len(items), most)
    return [items[place * len(items) // kept] for place in range(kept)]


def percentile(ordered: Sequence[int], percent: int) -> int | None:
    """Return the nearest-rank percentile of sorted values, as SQL's percentile_disc does."""
    return ordered[-(-len(ordered) * percent // 100) - 1] if ordered else None


def mood_log_p(ordered: Sequence[int], other: Sequence[int], percent: int) -> float:
    """Return the log p-value that the first sample is higher at this percentile (Mood's test)."""
    if not ordered or not other:
        return 0.0
    both = sorted([*ordered, *other])
    line = percentile(both, percent) or 0
    if line == both[-1]:
        line -= 1  # nothing is above the highest value, so ask who reaches it
    above, other_above = (len(each) - bisect_right(each, line) for each in (ordered, other))
    return fisher_log_p(above, len(ordered), other_above, len(other))

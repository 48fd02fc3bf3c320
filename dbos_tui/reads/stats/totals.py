"""Adds runs up into figures, and tests which figures differ significantly from a baseline."""

from array import array
from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import chain
from typing import NamedTuple

from dbos_tui.diagnosis.run_baselines import LEAST_RATIO, MORE_FAILURES, NOTICEABLE_MS, Share
from dbos_tui.diagnosis.significance import (
    FALSE_ALARMS,
    bonferroni,
    fisher_log_p,
    mood_log_p,
    percentile,
)
from dbos_tui.model import status
from dbos_tui.model.thresholds import Thresholds
from dbos_tui.model.times import SECOND
from dbos_tui.reads.stats.model import Figures, StatsRow

BUCKETS = 12
LEAST_MS = 10

TIMED = (status.SUCCESS, status.ERROR)  # the others were stopped from outside, or have not ended
# The endings that a figure counts, and those that it is a share of.
_SHARES = {
    "failed": (status.FAILED, (status.SUCCESS, *status.FAILED)),
    "cancelled": ((status.CANCELLED,), status.FINISHED),
}


class Tally:
    """Accumulates the statuses and durations of one group of runs.

    Counts are weighted to estimate all runs. Significance tests use only the runs that were read.
    """

    def __init__(self) -> None:
        self._statuses: dict[str, list[float]] = {}  # how many were read, and how many they stand for
        self._activity = [0.0] * BUCKETS
        self._failures = [0.0] * BUCKETS
        self._durations: dict[int, array[int]] = defaultdict(lambda: array("q"))  # by bucket
        self._queued = array("q")

    def add(self, ending: str, bucket: int, weight: float, took: float | None, queued: float | None) -> None:
        """Add a run of the even sample, which stands for `weight` runs."""
        self.count(ending, bucket, weight)
        self._statuses[ending][0] += 1
        if took is not None and ending in TIMED:
            self._durations[bucket].append(int(took) if took > 0 else 0)
        if queued is not None:
            self._queued.append(int(queued) if queued > 0 else 0)

    def count(self, ending: str, bucket: int, weight: float) -> None:
        """Add a run to the weighted counts, but not to the durations or the significance tests.

        It is for runs that were picked because they failed, which would skew those.
        """
        counts = self._statuses.get(ending) or self._statuses.setdefault(ending, [0, 0])
        counts[1] += weight
        self._activity[bucket] += weight
        if ending in status.FAILED:
            self._failures[bucket] += weight

    @property
    def durations(self) -> list[int]:
        return sorted(chain(*self._durations.values()))

    def read(self, *endings: str) -> int:
        """Return how many runs with these statuses were read, without weighting."""
        return int(sum(self._statuses[each][0] for each in endings if each in self._statuses))

    def figures(self, sampled: bool) -> Figures:
        counts = {ending: round(weight) for ending, (_, weight) in self._statuses.items()}
        durations, queued = self.durations, sorted(self._queued)
        return Figures(
            count=sum(counts.values()),
            failed=sum(counts.get(each, 0) for each in status.FAILED),
            cancelled=counts.get(status.CANCELLED, 0),
            unfinished=sum(count for each, count in counts.items() if each not in status.FINISHED),
            p50_ms=percentile(durations, 50),
            p95_ms=percentile(durations, 95),
            max_ms=percentile(durations, 100),
            queued_p50_ms=percentile(queued, 50),
            queued_p95_ms=percentile(queued, 95),
            activity=tuple(map(round, self._activity)),
            failed_activity=tuple(map(round, self._failures)),
            p50_trend_ms=tuple(percentile(sorted(self._durations.get(b, ())), 50) for b in range(BUCKETS)),
            sampled=sampled,
            has_only_counted_failures=sampled and not self.read(status.SUCCESS, *status.FAILED),
        )


class Tallies(NamedTuple):
    """A tally for each key, and whether they come from a sample."""

    by_key: Mapping[str | None, Tally]
    sampled: bool


def stats_rows(by: str, these: Tallies, baseline: Tallies | None, thresholds: Thresholds) -> list[StatsRow]:
    """Return a row for each key, most runs first, with significant differences from the baseline marked."""
    keys = these.by_key.keys() | (baseline.by_key.keys() if baseline else ())
    tries = _test_count(these, baseline) if baseline else 0
    rows = []
    for key in keys:
        tally = these.by_key.get(key) or Tally()
        figures = tally.figures(these.sampled)
        if baseline is None:
            rows.append(StatsRow(by, key, figures))
            continue
        other = baseline.by_key.get(key) or Tally()
        before = other.figures(baseline.sampled)
        chances = _log_p_values(tally, figures, other, before)
        real = tuple(name for name, log_p in chances if bonferroni(tries, log_p) < FALSE_ALARMS)
        limits = thresholds.of(key if by == "name" else None)
        likely = tuple(name for name in _regressed(tally, other, limits) if name not in real)
        rows.append(StatsRow(by, key, figures, before, real, likely))
    return sorted(rows, key=lambda row: (-row.figures.count, row.key or ""))


def _test_count(these: Tallies, baseline: Tallies) -> int:
    """Return the number of significance tests in a comparison, to correct for making so many.

    A row has three figures, and a fourth if it has cancellations. Each is tested in both directions.
    """
    pairs = ((these.by_key[key], baseline.by_key[key]) for key in these.by_key.keys() & baseline.by_key)
    return 2 * sum(3 + any(each.read(status.CANCELLED) for each in pair) for pair in pairs)


def _regressed(tally: Tally, other: Tally, limits: Thresholds) -> Iterator[str]:
    """Yield the figures that got worse by the thresholds of `problems`, which are looser than
    significance.
    """
    for name, (bad, among) in _SHARES.items():
        now, before = (Share(each.read(*bad), each.read(*among)) for each in (tally, other))
        is_worse = now.rate >= max(before.rate + MORE_FAILURES, before.rate * LEAST_RATIO)
        if min(now.of, before.of) >= limits.least_runs / 2 and is_worse and now.exceeds(before):
            yield name
    if min(tally.read(*TIMED), other.read(*TIMED)) >= limits.least_runs / 2:
        new, old = (percentile(each.durations, 50) or 0 for each in (tally, other))
        rounding = SECOND * (new % SECOND == old % SECOND == 0)
        if new - rounding >= max(old * limits.slowdown, old + NOTICEABLE_MS):
            yield "p50_ms"


def _log_p_values(
    tally: Tally, figures: Figures, other: Tally, before: Figures
) -> Iterator[tuple[str, float]]:
    """Yield each figure that changed enough to matter, with the log probability that it was chance."""
    for name, (bad, among) in _SHARES.items():
        rate, old_rate = figures.measure(name), before.measure(name)
        if rate is not None and old_rate is not None and _far_apart(rate, old_rate):
            worse, better = (tally, other) if rate > old_rate else (other, tally)
            counts = (worse.read(*bad), worse.read(*among), better.read(*bad), better.read(*among))
            yield name, fisher_log_p(*counts)
    for percent in (50, 95):
        name = f"p{percent}_ms"
        new, old = getattr(figures, name), getattr(before, name)
        if new is not None and old is not None and abs(new - old) >= LEAST_MS and _far_apart(new, old):
            slower, faster = (tally, other) if new > old else (other, tally)
            yield name, mood_log_p(slower.durations, faster.durations, percent)


def _far_apart(one: float, other: float) -> bool:
    return max(one, other) > min(one, other) * LEAST_RATIO

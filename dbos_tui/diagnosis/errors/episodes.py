"""Splits a failure group into episodes, and decides whether the last one has stopped."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from dbos_tui.model.diagnosis import Episode
from dbos_tui.model.times import MINUTE

LEAST_SUCCESSES = 3
# Failures at random leave a gap of this many upper quartiles less than once in a hundred times.
GAP_FACTOR = 4
GAPS_FOR_A_RATE = 8
LEAST_UNSEEN_BREAK = 10 * MINUTE


class Successes(NamedTuple):
    """The times at which runs got past one step, oldest first. Some before `complete_from` may be missing."""

    times: Sequence[int] = ()
    complete_from: int = 0

    def after(self, time: int) -> int:
        return len(self.times) - bisect_right(self.times, time)

    def between(self, start: int, end: int) -> int:
        return max(bisect_left(self.times, end) - bisect_right(self.times, start), 0)


def episodes_of(failed_at: Sequence[int], successes: Successes, now: int) -> tuple[Episode, ...]:
    """Split ascending failure times into episodes (separate outbreaks), and return them newest first.

    An episode ends after far more successes than usually lie between two failures, so a step that fails
    now and then is one episode. Where the successes were not read, the lengths of the gaps decide.
    """
    gaps = list(pairwise(failed_at))
    seen = [successes.between(start, end) for start, end in gaps if start >= successes.complete_from]
    needed = LEAST_SUCCESSES + GAP_FACTOR * _upper_quartile(seen)
    knows_rate = len(seen) >= min(len(gaps), GAPS_FOR_A_RATE)
    long_gap = GAP_FACTOR * _upper_quartile([end - start for start, end in gaps])

    def shows_a_stop(count: int, length: int) -> bool:
        return count >= needed and (knows_rate or length >= long_gap)

    def is_break(start: int, end: int) -> bool:
        is_long_and_unseen = start < successes.complete_from and end - start >= max(
            long_gap, LEAST_UNSEEN_BREAK
        )
        return is_long_and_unseen or shows_a_stop(successes.between(start, end), end - start)

    firsts = [0, *(place for place, gap in enumerate(gaps, 1) if is_break(*gap)), len(failed_at)]
    ongoing = not shows_a_stop(successes.after(failed_at[-1]), now - failed_at[-1])
    return tuple(
        _episode(failed_at[first:end], ongoing and end == len(failed_at))
        for first, end in reversed(list(pairwise(firsts)))
    )


def _episode(failed_at: Sequence[int], ongoing: bool) -> Episode:
    opening = failed_at[: GAPS_FOR_A_RATE + 1]
    gap = (opening[-1] - opening[0]) // max(len(opening) - 1, 1)
    return Episode(failed_at[0], failed_at[-1], len(failed_at), ongoing, gap)


def _upper_quartile(values: Sequence[int]) -> int:
    return sorted(values)[(len(values) - 1) * 3 // 4] if values else 0

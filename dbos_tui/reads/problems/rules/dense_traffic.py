"""Stopped traffic where workflows arrive so fast that the newest rows cover only seconds or minutes.

Then a name's history is judged from glimpses: a few hundred rows at each of several earlier times.
"""

from collections.abc import Iterator, Sequence
from itertools import dropwhile, takewhile

from dbos_tui.diagnosis.facts import Facts
from dbos_tui.model.arrivals import Arrivals
from dbos_tui.model.finished_runs import AppAndName
from dbos_tui.model.times import MINUTE
from dbos_tui.reads.problems.rules.traffic_stopped import STEADY_FOR, TrafficStop, least_quiet

DENSE_WITHIN = 5 * MINUTE  # the newest rows cover less than this
GLIMPSE_ROWS = 200
# How long before the newest rows each glimpse ends. They are uneven, so that no period of batches fits them.
GLIMPSES_AGO = tuple(int(m * MINUTE) for m in (0.7, 1.6, 2.9, 5.3, 9.1, 17.4, 27.8, 47.2, 83, 151, 277, 523))
LEAST_GLIMPSES = 2  # before the one of its last arrival


def glimpse_ends(newest: Arrivals) -> list[int]:
    """Return the end times of the earlier samples of arrivals to read on a busy database, newest first.

    The list is empty if `newest` already reaches far enough back.
    """
    last = max((minutes[-1].last for minutes in newest.by_kind.values()), default=newest.until)
    is_dense = newest.is_cut_short and last - newest.since < DENSE_WITHIN
    return [newest.since - ago for ago in GLIMPSES_AGO] if is_dense else []


def stops(newest: Arrivals, glimpses: Sequence[Arrivals], facts: Facts) -> Iterator[TrafficStop]:
    """Yield a stop for each workflow name that used to arrive steadily, and no longer does.

    `glimpses` are short samples of arrivals from before `newest`, spread over a long period.
    """
    for kind in dict.fromkeys(kind for glimpse in glimpses for kind in glimpse.by_kind):
        stop, limits = _latest_spell(kind, [newest, *glimpses]), facts.thresholds.of(kind[1])
        is_steady = stop and sum(each.total for each in stop.steady) >= limits.least_runs
        if stop and is_steady and least_quiet(limits) <= stop.quiet_for < limits.look_back:
            yield stop


def _latest_spell(kind: AppAndName, windows: Sequence[Arrivals]) -> TrafficStop | None:
    """Return this workflow name's latest period of steady arrivals, or None. `windows` are newest first."""

    def is_frequent(window: Arrivals) -> bool:
        """Return whether it came up to the window's end, so often that chance would not hide it."""
        minutes = window.by_kind.get(kind, ())
        return sum(each.total for each in minutes) >= 5 and window.until - minutes[-1].last < MINUTE / 2

    latest, *earlier = dropwhile(lambda window: kind not in window.by_kind, windows)
    frequent = list(takewhile(is_frequent, earlier))
    steady = [minute for window in reversed([latest, *frequent]) for minute in window.by_kind[kind]]
    if len(frequent) < LEAST_GLIMPSES or steady[-1].last - steady[0].first < STEADY_FOR:
        return None
    absent = windows[: len(windows) - len(earlier) - 1]
    seen = sum(each.total for window in frequent for each in window.by_kind[kind])
    rate = seen * MINUTE / max(sum(window.until - window.since for window in frequent), 1)
    since = max(absent[-1].since, steady[-1].last) if absent else steady[-1].last
    return TrafficStop(kind, steady, since, windows[0].until, not absent, glimpsed_rate=rate)

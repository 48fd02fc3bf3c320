"""When a failure counts as stopped, and when it counts as a new episode."""

import random

import pytest

from dbos_tui.diagnosis.errors.episodes import Successes, episodes_of
from dbos_tui.model.times import HOUR, SECOND

pytestmark = pytest.mark.quick


def episodes(runs):
    """Return the count and state of each episode, oldest first, for runs a second apart: `x` fails."""
    failed, passed = ([n * SECOND for n, run in enumerate(runs) if run == kind] for kind in "x.")
    found = episodes_of(failed, Successes(passed), len(runs) * SECOND)
    return [(each.count, each.ongoing) for each in reversed(found)]


@pytest.mark.parametrize(
    ("runs", "expected"),
    [
        ("x", [(1, True)]),
        ("...xxxx..", [(4, True)]),
        ("xxxx...", [(4, False)]),
        ("xxxx.....xx", [(4, False), (2, True)]),
        ("xxxx.....xx...", [(4, False), (2, False)]),
        ("xx.xx.xxx", [(7, True)]),
        ("x.....x.....x.....x......", [(4, True)]),
        ("x.....x.....x" + "." * 23, [(3, False)]),
    ],
)
def test_an_episode_ends_after_more_successes_than_usual(runs, expected):
    assert episodes(runs) == expected


@pytest.mark.parametrize("rate", [0.02, 0.1, 0.3, 0.5, 0.8])
def test_a_step_that_fails_at_random_is_seldom_called_stopped(rate):
    rng = random.Random(0)
    histories = ("".join(rng.choices("x.", (rate, 1 - rate), k=round(40 / rate))) for _ in range(200))
    assert sum(not episodes(runs)[-1][1] for runs in histories) <= 6


def test_where_successes_were_not_read_a_long_gap_separates_episodes_but_proves_no_stop():
    failed = [start + n * SECOND for start in (0, 5 * HOUR) for n in range(10)]
    found = episodes_of(failed, Successes((), 9 * HOUR), 9 * HOUR)
    assert [(each.began, each.count, each.ongoing) for each in found] == [
        (5 * HOUR, 10, True),
        (0, 10, False),
    ]

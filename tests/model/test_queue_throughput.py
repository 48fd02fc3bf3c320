"""Rates and growth, against a simulated queue with one server."""

import random

import pytest

from dbos_tui.model.queue_throughput import Flow
from dbos_tui.model.times import HOUR, MINUTE

pytestmark = pytest.mark.quick

SEEDS = range(40)


def simulate(seed, *phases, capacity=60):
    """Each phase is its minutes and its arrivals a minute. Returns the flow and the backlog."""
    chance, arrivals, now = random.Random(seed), [], 0
    for minutes, rate in phases:
        time, now = now, now + minutes * MINUTE
        while rate and (time := time + chance.expovariate(rate / MINUTE)) < now:
            arrivals.append(round(time))
    completions, free = [], 0
    for time in arrivals:
        free = max(free, time) + chance.uniform(0.5, 1.5) * MINUTE / capacity
        completions += [round(free)] * (free <= now)
    return Flow(now - HOUR, now, tuple(arrivals), tuple(completions)), len(arrivals) - len(completions)


@pytest.mark.parametrize("minutes", [3, 30])
def test_an_overload_has_a_start_time_and_both_rates(minutes):
    for seed in SEEDS:
        flow, backlog = simulate(seed, (20, 30), (minutes, 120))
        rates = flow.rates(has_backlog=True)
        assert flow.growing_since == pytest.approx(20 * MINUTE, abs=MINUTE)
        assert (rates.arrivals_per_minute, rates.completions_per_minute) == pytest.approx((120, 60), rel=0.2)
        assert rates.drains_in(backlog) is None


@pytest.mark.parametrize("rate", [5, 30, 50])
def test_a_queue_that_keeps_up_has_not_been_growing_for_a_minute(rate):
    for seed in SEEDS:
        flow, _ = simulate(seed, (50, rate))
        assert flow.growing_since is None or flow.now - flow.growing_since < MINUTE


@pytest.mark.parametrize("trickle", [0, 20])
def test_after_a_burst_the_drain_rate_is_measured_from_its_end(trickle):
    for seed in SEEDS:
        flow, backlog = simulate(seed, (20, trickle), (1, 900), (4, trickle))
        expected = backlog / (60 - trickle) * MINUTE
        assert flow.rates(has_backlog=True).drains_in(backlog) == pytest.approx(expected, rel=0.25)


@pytest.mark.parametrize("bursts", [1, 2])
@pytest.mark.parametrize(
    ("capacity", "trickle", "size"), [(60, 0, 300), (60, 20, 300), (6, 1, 40), (12, 4, 100)]
)
def test_the_window_leaves_out_a_burst_that_has_just_ended(bursts, capacity, trickle, size):
    for seed in SEEDS[:10]:
        phases = [(2, trickle), (0.05, size * 20)] * bursts
        flow, backlog = simulate(seed, (20, trickle), *phases, (2, trickle), capacity=capacity)
        rates = flow.rates(has_backlog=True)
        assert rates.period == pytest.approx(2 * MINUTE, rel=0.2)
        assert rates.completions_per_minute == pytest.approx(capacity, rel=0.25)
        assert rates.drains_in(backlog) is not None


def test_a_backlog_that_grows_in_batches_does_not_drain_between_them():
    for seed in SEEDS:
        flow, backlog = simulate(seed, *[(0.02, 6_000), (0.98, 0)] * 9, (0.02, 6_000), (seed / len(SEEDS), 0))
        assert flow.growing_since is not None
        assert flow.rates(has_backlog=True).drains_in(backlog) is None


def test_an_idle_queue_has_no_rates_and_nothing_to_drain():
    rates = Flow(0, HOUR).rates(has_backlog=False)
    assert (rates.arrivals_per_minute, rates.completions_per_minute, rates.drains_in(0)) == (0, 0, 0)

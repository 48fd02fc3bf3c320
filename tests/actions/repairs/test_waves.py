"""The choice of waves, against simulated outages."""

import random

import pytest

from dbos_tui.actions.repairs.waves import SLOW_SECONDS, CauseKey, WaveSchedule
from dbos_tui.model.repairs import RetryFamily

pytestmark = pytest.mark.quick

DOWN = CauseKey("charge", "503")


def schedule_of(causes):
    return WaveSchedule({RetryFamily((str(n),), {}): cause for n, cause in enumerate(causes)})


def waves_of(causes, passes):
    """Return the numbers in each wave. `passes(number, started so far)` gives None for a run that hangs."""
    schedule, waves = schedule_of(causes), []
    for now in range(10_000):
        if not (wave := schedule.next_wave(now)) and not schedule.undecided:
            return waves
        for family in wave:
            verdict = passes(int(family.requested[0]), sum(map(len, waves)))
            if verdict is not None:
                schedule.record(family, passed=verdict)
        waves += [[int(each.requested[0]) for each in wave]] if wave else []
    return waves


def sizes(causes, passes):
    return [len(wave) for wave in waves_of(causes, passes)]


def test_waves_grow_while_they_pass():
    assert schedule_of([DOWN] * 412).waves_left == 4
    assert sizes([DOWN] * 412, lambda *_: True) == [1, 10, 100, 301]


def test_an_outage_costs_three_forks_however_many_errors_it_gives():
    causes = [CauseKey("charge", n % 9) for n in range(500)]
    assert sizes(causes, lambda *_: False) == [1, 1, 1]


def test_an_outage_that_returns_stops_the_later_waves():
    assert sizes([DOWN] * 1000, lambda _, started: started < 11) == [1, 10, 100]


def test_an_outage_that_returns_at_the_end_of_a_wave_is_found_by_probes():
    assert sizes([DOWN] * 1000, lambda number, _: number < 105) == [1, 10, 100, 1, 1, 1]


def test_a_cause_that_is_fixed_does_not_wait_for_one_that_is_not():
    causes = [DOWN] * 200 + [CauseKey("charge", "declined")] * 50 + [CauseKey("ship", "503")] * 50
    started = [n for wave in waves_of(causes, lambda number, _: number < 200) for n in wave]
    assert sorted(started)[:200] == list(range(200))
    assert len(started) == 206


def test_a_slow_step_gets_three_probes_and_is_waited_for():
    schedule = schedule_of([DOWN] * 50)
    probes = [family for n in range(6) for family in schedule.next_wave(n * SLOW_SECONDS)]
    assert len(probes) == len(schedule.undecided) == 3
    schedule.record(probes[0], passed=True)
    assert len(schedule.next_wave(7 * SLOW_SECONDS)) == 10


@pytest.mark.parametrize("verdict", [False, None], ids=["fails", "hangs"])
def test_one_poison_input_stops_no_other(verdict):
    dice = random.Random(21)
    for _ in range(200):
        count = dice.randint(2, 150)
        causes = [dice.choice([DOWN, DOWN, CauseKey("charge", dice.randint(0, 7))]) for _ in range(count)]
        poison = dice.choice([0, dice.randrange(count)])
        waves = waves_of(causes, lambda number, _, poison=poison: verdict if number == poison else True)
        assert sorted(n for wave in waves for n in wave) == list(range(count))

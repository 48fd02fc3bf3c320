"""The restart rule on seeded random histories, against a plain reading of it."""

import random

import pytest

from dbos_tui.diagnosis.restart.first_step import RestartReason, StepHistory, restart_of
from dbos_tui.model.restart import Checkpoint, History, KeptSteps

pytestmark = pytest.mark.quick

READS = ("DBOS.now", "DBOS.getResult")


def history(rng):
    timed, clock, steps = rng.random() < 0.8, 0, []
    for function_id in range(rng.randint(0, 7)):
        clock += rng.choice((0, 0, 1, 3))
        times = (clock, clock + rng.randint(0, 4)) if timed else (None, None)
        steps.append(
            Checkpoint(function_id, rng.choice(("a", "b", *READS)), rng.random() < 0.3, None, *times)
        )
    return steps


def test_no_effect_is_dropped_and_no_open_failure_is_kept():
    rng, seen = random.Random(1), set()
    for steps in (history(rng) for _ in range(3_000)):
        effects = [step for step in steps if step.name not in READS and not step.failed]
        followed = [
            step
            for step in steps
            for effect in effects
            if effect.function_id > step.function_id and (effect.started_at or 0) >= (step.completed_at or 0)
        ]
        failed = [step for step in steps if step.failed]
        unsettled = [step for step in failed if step not in followed]
        overlap = any(
            (a.started_at or 0) < (b.completed_at or 0) for a in unsettled for b in failed if b in followed
        )
        restart = restart_of(StepHistory(History(steps, len(steps)), None))
        kept = [step for step in steps if restart.cut.keeps(step.function_id)]
        seen.add(restart.basis)
        if not failed:
            assert (restart.basis, kept) == (RestartReason.BODY, steps)
        elif overlap or not unsettled:
            assert restart.basis is (RestartReason.OVERLAP if unsettled else RestartReason.SETTLED)
            assert kept == steps[: failed[-1].function_id]
            assert restart.repeats.total == len([step for step in effects if step not in kept])
        else:
            first = unsettled[0].function_id
            assert kept == [s for s in steps if s.function_id < first or s in effects or s in followed]
            assert (restart.basis, restart.at, restart.repeats.total) == (
                RestartReason.OPEN_FAILURE,
                unsettled[0],
                0,
            )
    assert len(seen) == 4


def test_a_wait_that_runs_again_gets_a_new_deadline():
    steps = [
        Checkpoint(0, "DBOS.recv", True, None, 0, 100),
        Checkpoint(1, "DBOS.sleep", False, None, 0, 0),
        Checkpoint(2, "beside", False, None, 5, 9),
    ]
    assert restart_of(StepHistory(History(steps, 3), "Go")).cut == KeptSteps(0, frozenset({2}))


def test_only_typescript_has_a_built_in_named_get_status():
    steps = [Checkpoint(0, "charge", True, None, 0, 1), Checkpoint(1, "getStatus", False, None, 2, 3)]
    bases = [restart_of(StepHistory(History(steps, 2), language)).basis for language in ("TypeScript", "Go")]
    assert bases == [RestartReason.OPEN_FAILURE, RestartReason.SETTLED]


def test_the_dropped_ranges_are_what_is_not_kept():
    rng = random.Random(2)
    for _ in range(300):
        start = rng.randint(0, 5)
        cut = KeptSteps(start, frozenset(rng.sample(range(start + 1, 12), rng.randint(0, 5))))
        for step in range(15):
            assert cut.keeps(step) != any(low <= step <= high for low, high in cut.dropped_ranges())

"""One retry recovers generated programs on the real SDKs. `make programs` runs many more."""

import pytest

from tests.actions.programs.trial import SETTINGS, Trial

PROGRAMS = 30


@pytest.mark.parametrize("name", SETTINGS)
def test_one_retry_recovers_each_program_or_says_why_not(empty, name):
    setting, first = SETTINGS[name], PROGRAMS * list(SETTINGS).index(name)
    with setting.app(empty(setting.sdk, setting.dialect)) as app:
        trial = Trial(setting, app, range(first, first + PROGRAMS))

    assert trial.faults == []
    assert trial.outcomes["recovered"] >= PROGRAMS * 0.6, trial.outcomes


def test_a_rollback_that_failed_halfway_is_finished_as_the_plan_warns(empty):
    setting = SETTINGS["go-sqlite"]
    with setting.app(empty(setting.sdk, setting.dialect)) as app:
        trial = Trial(setting, app, [491])

    assert (trial.faults, trial.outcomes) == ([], {"finished its rollback": 1})
    assert any("fails again: p491" in warning for warning in trial.warnings)


@pytest.mark.parametrize(
    ("name", "seed", "cause"),
    [
        ("java", 487, "went on after seeing a child fail"),
        ("python-opaque", 487, "an ID in an opaque output"),
        (
            "go-sqlite",
            7177,
            "went on after seeing a child fail",
        ),  # a sibling failed too, and was never polled
    ],
)
def test_a_child_whose_polled_failure_was_refunded_is_left_alone(empty, name, seed, cause):
    setting = SETTINGS[name]
    with setting.app(empty(setting.sdk, setting.dialect)) as app:
        trial = Trial(setting, app, [seed])

    assert (trial.faults, trial.outcomes) == ([], {cause: 1})

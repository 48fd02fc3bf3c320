"""One retry recovers generated programs on the real SDKs. `make programs` runs many more."""

import pytest

from tests.programs.trial import SETTINGS, Trial

PROGRAMS = 30


@pytest.mark.parametrize("name", SETTINGS)
def test_one_retry_recovers_each_program_or_says_why_not(empty, name):
    setting, first = SETTINGS[name], PROGRAMS * list(SETTINGS).index(name)
    with setting.app(empty(setting.sdk, setting.dialect)) as app:
        trial = Trial(setting, app, range(first, first + PROGRAMS))

    assert trial.faults == []
    assert trial.outcomes["recovered"] >= PROGRAMS * 0.6, trial.outcomes

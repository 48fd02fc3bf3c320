"""A replay foretells what the SDK's own recovery does with changed code, and does nothing itself."""

import pytest

from tests.replay.trial import RELEASES, run_trial

PROGRAMS = 14


@pytest.mark.parametrize("sdk", RELEASES)
def test_the_verdict_agrees_with_a_real_recovery(sdk, empty, tmp_path):
    first = RELEASES.index(sdk) * PROGRAMS
    compared = run_trial(sdk, empty(sdk, "postgres"), tmp_path, range(first, first + PROGRAMS))
    assert [each for each in compared if not each.agrees] == []
    assert {each.replayed for each in compared} >= {"matches", "diverges"}

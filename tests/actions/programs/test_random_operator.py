"""Random actions with --yes do no harm. `make operator` runs many more sequences."""

from collections import Counter

import pytest

from tests.actions.programs.random_operator import run_sequences
from tests.actions.programs.trial import LANGUAGES, SETTINGS

SEQUENCES = 5


@pytest.mark.parametrize("name", LANGUAGES)
def test_random_actions_repeat_no_effect_and_strand_no_workflow(empty, name):
    setting, first = SETTINGS[name], SEQUENCES * LANGUAGES.index(name)
    with setting.app(empty(setting.sdk, setting.dialect)) as app:
        sequences = run_sequences(app, range(first, first + SEQUENCES))

    assert [(each.faults, each.history) for each in sequences if each.faults] == []
    counts = sum((each.counts for each in sequences), Counter())
    assert counts["cancel done"] and counts["skipped"] and counts["finished"], counts

import random
import re
from pathlib import Path

import pytest

from dbos_tui.sdk.run_ids import instant_of, tick_id, time_of_run, trigger_id

pytestmark = pytest.mark.quick

NEW_YEAR_IN_PARIS = 1_767_222_000_000
LANGUAGES = ["Python", "TypeScript", "Go", "Java", "Rust", None]


@pytest.mark.parametrize(
    ("language", "zone", "process_zone", "time"),
    [
        ("Python", "Europe/Paris", None, "2026-01-01T00:00:00+01:00"),
        ("Python", None, "Europe/Paris", "2025-12-31T23:00:00+00:00"),
        ("TypeScript", "Europe/Paris", None, "2025-12-31T23:00:00.000Z"),
        ("Go", "Europe/Paris", None, "2025-12-31T23:00:00Z"),
        ("Go", None, "Europe/Paris", "2026-01-01T00:00:00+01:00"),
        ("Java", "Europe/Paris", "Asia/Tokyo", "2026-01-01T00:00+01:00"),
        ("Java", "", "Europe/London", "2025-12-31T23:00Z"),
        ("Rust", None, None, "2025-12-31T23:00:00Z"),
    ],
)
def test_tick_spellings(language, zone, process_zone, time):
    assert tick_id("a", NEW_YEAR_IN_PARIS, language, zone, process_zone) == f"sched-a-{time}"


@pytest.mark.parametrize(
    ("language", "whole", "fraction"),
    [
        ("Python", "00+00:00", "00.120000+00:00"),
        ("TypeScript", "00.000Z", "00.120Z"),
        ("Go", "00Z", "00.12Z"),
        ("Java", "00Z", "00.120Z"),
    ],
)
def test_trigger_spellings(language, whole, fraction):
    assert trigger_id("a", NEW_YEAR_IN_PARIS, language) == f"sched-a-trigger-2025-12-31T23:00:{whole}"
    assert (
        trigger_id("a", NEW_YEAR_IN_PARIS + 120, language) == f"sched-a-trigger-2025-12-31T23:00:{fraction}"
    )


@pytest.mark.parametrize("language", ["Go", "Java"])
def test_ids_that_the_sdk_wrote_are_spelled_back(language):
    name = f"{language.lower()}-rollup"
    sample = Path(__file__).parents[1] / f"fixtures/samples/{language.lower()}.json"
    ids = re.findall(f'"(sched-{name}-2[^"]*Z)"', sample.read_text(encoding="utf-8"))
    assert ids
    assert [tick_id(name, instant_of(name, run), language, None) for run in ids] == ids


def test_every_spelling_leads_back_to_its_instant():
    rng = random.Random(1)
    for _ in range(500):
        name = rng.choice(["a", "a.*[b", "a-trigger", "2026-01-01"])
        ms = NEW_YEAR_IN_PARIS + rng.randrange(500_000) * rng.choice([1000, 60_000])
        zone = rng.choice([None, "Europe/Paris", "America/St_Johns"])
        assert instant_of(name, tick_id(name, ms, rng.choice(LANGUAGES), zone)) == ms
        triggered = trigger_id(name, ms + rng.randrange(1000), rng.choice(LANGUAGES))
        assert time_of_run(name, triggered) is not None
        assert instant_of(name, triggered) is None
    assert instant_of("a", "sched-a-2026-01-01T00:00+01:00[Europe/Paris]") == NEW_YEAR_IN_PARIS


@pytest.mark.parametrize(
    ("name", "workflow_id"),
    [
        ("a", "sched-a-b-2026-01-01T00:00:00Z"),
        ("a", "sched-a-2026-01-01T00:00:00Z-1"),
        ("a", "sched-a-2026-01-01T00:00:00+00:00-1"),
        ("a", "sched-a-2026-13-01T00:00:00Z"),
        ("a", "sched-a-trigger-happy-2026-01-01T00:00:00Z"),
        ("a-trigger", "sched-a-trigger-2026-01-01T00:00:00.123456789Z"),
    ],
)
def test_children_and_other_schedules_are_not_runs(name, workflow_id):
    assert time_of_run(name, workflow_id) is None

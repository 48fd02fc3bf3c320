"""Thresholds from config.toml, as they change what the command line says."""

import pytest

from dbos_tui.config.folders import config_folder
from tests.support import PYTHON
from tests.support.diagnosis import history_scene, move_back


@pytest.fixture(scope="module")
def database(seeded):
    database = history_scene(seeded(PYTHON, "sqlite")).database
    move_back(database, minutes=20)
    return database


@pytest.fixture
def ask(database, cli):
    def ask(settings, *words):
        config_folder().mkdir(parents=True, exist_ok=True)
        profiles = "".join(f"[profiles.{name}]\nurl = '{database.url}'\n" for name in ("dev", "prod"))
        (config_folder() / "config.toml").write_text(profiles + settings)
        return cli("--profile", "prod", *words)

    return ask


@pytest.mark.parametrize(
    ("settings", "codes"),
    [
        ("", "app-inactive queue-full stalled"),
        ("[thresholds]\nsilence = '1h'", ""),
        ("[profiles.prod.thresholds]\nsilence = '1h'", ""),
        ("[profiles.dev.thresholds]\nsilence = '1h'", "app-inactive queue-full stalled"),
        (
            "[thresholds]\nsilence = '1h'\n[profiles.prod.thresholds]\nsilence = '5m'",
            "app-inactive queue-full stalled",
        ),
        ("[thresholds.workflows.blocker]\nsilence = '1h'", ""),
        ("[thresholds.workflows.other]\nsilence = '1h'", "app-inactive queue-full stalled"),
        ("[profiles.prod.thresholds.queues.payments]\nsilence = '1h 30m'", ""),
        (
            "[thresholds.queues.payments]\nsilence = '1h'\n[thresholds.workflows.blocker]\nsilence = '5m'",
            "queue-full stalled",
        ),
    ],
)
def test_the_most_particular_setting_decides(ask, settings, codes):
    found = {each["code"] for each in ask(settings, "problems", "--json").json}
    assert sorted(found - {"failures", "unread-message"}) == codes.split()
    (reason,) = ask(settings, "workflow", "why", "blocker-1", "--json").json["reasons"]
    assert reason["code"] == ("stalled" if codes else "running")


def test_look_back_decides_how_long_a_failure_is_a_problem(ask):
    found = ask(
        "[thresholds]\nlook_back = '5m'\n[thresholds.workflows.checkout]\nlook_back = '1h'",
        "problems",
        "--json",
    )
    assert {each["summary"].split()[0] for each in found.json if each["code"] == "failures"} == {"checkout"}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ("[thresholds]\nsilence = 10", "thresholds.silence must be a duration in quotes"),
        ("[thresholds]\nsilence = '0s'", 'from "1s" to "365d"'),
        ("[thresholds]\nsilense = '1h'", "unknown key thresholds.silense; did you mean silence?"),
        ("[thresholds]\nerror_rate = nan", "thresholds.error_rate must be a number from 0.01 to 1"),
        ("[thresholds]\nleast_runs = true", "thresholds.least_runs must be a whole number"),
        ("[thresholds.workflow.a]\nsilence = '1h'", "did you mean workflows?"),
        ("[thresholds.workflows]\nsilence = '1h'", "thresholds.workflows.silence must be a heading"),
        (
            "[profiles.prod.thresholds.workflows.Shop.pay]\ngrace = '1h'",
            "a name with a dot in it needs quotes",
        ),
    ],
)
def test_invalid_input_is_refused_with_its_cause(ask, settings, message):
    answer = ask(settings, "problems")
    assert (answer.status, answer.out) == (2, "")
    assert message in answer.err

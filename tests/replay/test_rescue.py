"""`workflow resume --code` takes its verdict from a replay. A profile's code serves only `replay`."""

import os
from pathlib import Path

import pytest

from dbos_tui.actions.workflows.resume import RESUME
from dbos_tui.mcp.plans import tool_for
from tests.replay.support import APPS, RecordedShop, by_id, line_of
from tests.support import PYTHON, run_cli

RESCUE = ["workflow", "resume", "checkout", "patched", "--app-version", "v2", "--executor-gone", "--json"]


@pytest.fixture(scope="module")
def shop(empty):
    shop = RecordedShop(PYTHON, empty(PYTHON, "sqlite"))
    shop.database.execute(
        "INSERT INTO application_versions (version_id, version_name, application_name)"
        " VALUES ('v2', 'v2', 'shop')"
    )
    return shop


def by_target(result):
    return {each["target"]: each for each in result.json["results"]}


def test_a_profiles_code_is_replayed_but_decides_no_action(shop, monkeypatch):
    config = Path(os.environ["XDG_CONFIG_HOME"], "dbos-tui", "config.toml")
    config.parent.mkdir(parents=True, exist_ok=True)
    profile = {"url": shop.database.url, "code": APPS / "shop.py", "python": PYTHON.folder}
    config.write_text("[profiles.dev]\n" + "".join(f'{key} = "{value}"\n' for key, value in profile.items()))
    for name, value in (shop.environment | {"SHOP_CHANGE": "screen"}).items():
        monkeypatch.setenv(name, value)

    replayed = by_id(run_cli("--profile", "dev", "replay", "checkout", "--json").json)
    planned = by_target(run_cli("--profile", "dev", *RESCUE, "--dry-run"))

    assert replayed["checkout"]["replay"] == "diverges"
    assert (planned["checkout"]["replay"], planned["checkout"]["hazards"]) == ("unknown", [])


def test_a_rescue_skips_what_diverges_on_the_named_code_and_moves_the_rest(shop):
    results = by_target(shop.cli(*RESCUE, "--yes", change="screen"))

    assert (results["patched"]["outcome"], results["patched"]["replay"]) == ("done", "matches")
    assert (results["checkout"]["outcome"], results["checkout"]["hazards"]) == ("skipped", ["diverges"])
    assert line_of("shop.py", "screen") in results["checkout"]["hazard_details"][0]["evidence"]
    versions = [shop.database.workflow(each)["application_version"] for each in ("checkout", "patched")]
    assert versions == ["v1", "v2"]


@pytest.mark.quick
def test_an_agent_cannot_name_code():
    assert {"app_version", "code", "python"} & tool_for(RESUME).offered.keys() == {"app_version"}

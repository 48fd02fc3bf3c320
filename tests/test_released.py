"""What commit 3f7e6ef offered and stored still works.

It wrote `fixtures/released` on the frozen demo; `config.toml` is its manual's example.
"""

import argparse
import json
import shutil
from pathlib import Path

import pytest

from dbos_tui.cli.arguments import build_parser
from dbos_tui.config.file import load_config
from dbos_tui.config.folders import config_folder, state_folder
from dbos_tui.config.saved_state import SavedState
from tests.tui.frozen_demo import load_frozen_demo

pytestmark = pytest.mark.quick

RELEASED = Path(__file__).parent / "fixtures" / "released"
INTERFACE = json.loads((RELEASED / "interface.json").read_text())
HOLD_DATA = ("value", "columns", "attributes", "options", "unavailable")
# The commands that now need an upgrade step from CHANGELOG.md, and the option that it adds.
UPGRADES = {"workflow resume order-1031 --app-version latest --dry-run": ["--executor-gone"]}


def flags_by_command(parser, words=()):
    yield " ".join(words), {flag for action in parser._actions for flag in action.option_strings}
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for word, inner in action.choices.items():
                yield from flags_by_command(inner, (*words, word))


def key_paths(value, within=""):
    if isinstance(value, list):
        for each in value:
            yield from key_paths(each, within)
    elif isinstance(value, dict):
        for key, inner in value.items():
            yield within + key.replace(" ", "_")
            if key not in HOLD_DATA:
                yield from key_paths(inner, f"{within}{key}.")


def install(name, folder):
    folder.mkdir(parents=True)
    shutil.copy(RELEASED / name, folder)


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    return load_frozen_demo(tmp_path_factory.mktemp("released"))[0]


def test_every_command_keeps_its_flags():
    offered = dict(flags_by_command(build_parser(["--help"])))
    lost = {words: set(flags.split()) - offered[words] for words, flags in INTERFACE["flags"].items()}
    assert {words: flags for words, flags in lost.items() if flags} == {}


@pytest.mark.parametrize("line", INTERFACE["answers"])
def test_a_command_keeps_its_exit_status_and_json_keys(cli, demo, line):
    released, result = (
        INTERFACE["answers"][line],
        cli("--db", demo, *line.split(), *UPGRADES.get(line, ()), "--json"),
    )
    assert result.status == released["status"]
    assert set(released["keys"].split()) - set(key_paths(result.json if result.out else None)) == set()


def test_the_configuration_opens():
    install("config.toml", config_folder())
    config = load_config()
    assert (config.default_profile, config.theme, config.refresh_seconds) == ("local", "nord", 5)
    assert (config.profiles["prod"].apps, config.profiles["prod"].read_only) == (("shop",), True)
    assert config.filters == {"broken": "is:failed since:24h"}


def test_the_state_opens():
    install("state.json", state_folder())
    assert SavedState.load() == SavedState(['name:"café order"', "is:failed since:2h"], "nord")


def test_the_log_opens(cli):
    install("actions.jsonl", state_folder())
    assert [(each["action"], each["targets"]) for each in cli("log", "--json").json] == [
        ("workflow cancel", ["order-1031", "order-1058"]),
        ("queue pause", ["exports"]),
        ("workflow retry", ["order-1057"]),
    ]


def test_the_export_opens_with_what_the_database_had(cli, demo):
    for workflow_id in ("order-1058", "order-1058-4", "order-1058-5"):
        exported, stored = (
            cli("--db", source, "workflow", "steps", workflow_id, "--json").json
            for source in (RELEASED / "export.json", demo)
        )
        assert exported == stored != []

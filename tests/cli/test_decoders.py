"""The manual's decoder, on what an application with its own serializer wrote."""

import asyncio
import base64
import re
import shlex
import sys
import threading
from pathlib import Path

import pytest
from mcp import Client, StdioServerParameters

from dbos_tui.config.decoders import decoding_with
from dbos_tui.config.file import load_config
from dbos_tui.config.folders import config_folder
from dbos_tui.payloads.decoder_programs import DecoderProgram
from tests.support import PYTHON, LiveApp
from tests.support.agent import Agent
from tests.support.operator import Operator
from tests.tui.driver import Tui

PAGE = (Path(__file__).parents[2] / "docs" / "payloads.md").read_text(encoding="utf-8")
SETTING, PROGRAM = (re.search(f"```{kind}\n(.*?)```", PAGE, re.DOTALL)[1] for kind in ("toml", "python"))


@pytest.fixture(scope="module")
def operator(empty):
    with LiveApp(PYTHON, empty(PYTHON, "sqlite"), custom_serializer=True) as app:
        app.run("checkout", "kettle", id="good")
        app.outage("charge")
        app.run("checkout", "toaster", id="bad")
    return Operator(app.database)


def configure(text=SETTING):
    config_folder().mkdir(parents=True)
    (config_folder() / "config.toml").write_text(text)
    (config_folder() / "decode.py").write_text(PROGRAM)


def found(operator, text):
    return [each["workflow_id"] for each in operator.run("workflow list --json", text).json]


def test_every_read_uses_the_example_and_nothing_in_the_current_folder(operator, tmp_path, monkeypatch):
    assert PROGRAM.count("\n") == 10
    monkeypatch.chdir(tmp_path)
    Path("config.toml").write_text(SETTING)
    Path("decode.py").write_text("open('ran', 'w')")
    assert "can name a decoder" in operator.run("workflow get bad").out
    assert "could not be decoded" in operator.run("workflow list error:503*charge").err
    configure()
    assert operator.run("workflow get bad --json").json["input"]["value"]["args"] == ["toaster"]
    assert (found(operator, "error:503*charge"), found(operator, "input:kettle")) == (["bad"], ["good"])
    assert [each["error_type"] for each in operator.run("failures --json").json] == ["GatewayDown"]
    assert {"kettle", "toaster"} <= set(re.findall(r"\w+", operator.run("workflow diff good bad").out))
    assert not Path("ran").exists()


def test_the_tui_never_waits_for_a_decoder(operator, monkeypatch):
    configure()
    threads, decode = set(), DecoderProgram.decode
    monkeypatch.setattr(
        DecoderProgram, "decode", lambda *given: threads.add(threading.current_thread()) or decode(*given)
    )
    config = load_config()
    with decoding_with(config.decoders, config.path), Tui(operator.database.url) as tui:
        tui.filter("bad").see("GatewayDown: 503").press("enter", "t").see("Trace").press("escape", "escape")
        tui.filter("").press("*", "d").see("kettle", "toaster").press("j", "j", "escape")
        tui.press("5").see("GatewayDown")
    assert threads and threading.main_thread() not in threads


@pytest.mark.parametrize("flags", [[], ["--decoders"]])
def test_mcp_uses_decoders_only_with_the_flag(operator, flags):
    configure()
    server = StdioServerParameters(
        command=sys.executable,
        args=["-m", "dbos_tui", "--db", operator.database.url, "mcp", *flags],
        env={"XDG_CONFIG_HOME": str(config_folder().parent)},
    )

    async def ask():
        async with Client(server) as client:
            return await Agent(client).text("workflow_get", workflow_id="bad")

    assert ("toaster" in asyncio.run(ask())) == bool(flags)


def test_a_command_for_an_agents_group_takes_that_group(operator, cli):
    configure()
    server = StdioServerParameters(
        command=sys.executable,
        args=["-m", "dbos_tui", "--db", operator.database.url, "mcp"],
        env={"XDG_CONFIG_HOME": str(config_folder().parent)},
    )

    async def ask():
        async with Client(server) as client:
            [group] = (await Agent(client).ask("failures"))["rows"]
            return group["filter"], await Agent(client).text("workflow_retry", filter=group["filter"])

    group, plan = asyncio.run(ask())
    command = shlex.split(re.search(r'"command":"(.*?)"', plan)[1])[1:]

    assert found(operator, group) == []
    assert [each["target"] for each in cli(*command, "--dry-run", "--json").json["results"]] == ["bad"]


@pytest.mark.parametrize(
    ("line", "says"),
    [
        ('acme = "python3 decode.py"', "must list a program and its arguments"),
        ("acme = []", "must list a program"),
        ("acme = [1]", "must list a program"),
        ('acme.v1 = ["decode"]', "a tag with a dot goes in quotes"),
    ],
)
def test_a_mistake_in_the_table_is_named(operator, line, says):
    configure(f"[decoders]\n{line}\n")
    assert says in operator.is_refused("workflow cancel bad", status=2)


def test_the_sdks_own_format_under_another_name_is_searched_without_one(operator):
    database = operator.database.copy()
    for table, column in (("workflow_input", "inputs"), ("workflow_output", "error")):
        text = database.value(f"SELECT {column} FROM {table} WHERE workflow_uuid = 'bad'")
        plain = base64.b64encode(base64.b85decode(text.removeprefix("acme:"))).decode()
        database.execute(f"UPDATE {table} SET {column} = ? WHERE workflow_uuid = 'bad'", [plain])
    assert found(Operator(database), "error:503*charge") == ["bad"]
    shown = Operator(database).run("workflow get bad --json").json["input"]
    assert (shown["certainty"], shown["value"]["args"]) == ("guess", ["toaster"])


def test_a_decoder_that_ends_is_named_on_stderr_and_no_result_is_printed(operator):
    configure('[decoders]\nacme_b85 = ["python3", "decode.py", "hunter2"]\n')
    (config_folder() / "decode.py").write_text("raise SystemExit(1)")
    for command in ("workflow steps bad", "failures", "workflow wait good"):
        result = operator.run(command)
        assert result.err.count(f"run python3 decode.py by hand in {config_folder()}") == 1, command
    assert (result.status, result.out.strip()) == (0, "")


def test_untagged_text_points_to_the_empty_tag(operator):
    untagged = Operator(operator.database.copy())
    for table in ("workflow_status", "operation_outputs"):
        untagged.database.execute(f"UPDATE {table} SET serialization = NULL")
    assert 'a decoder for the tag ""' in untagged.run("workflow steps good").err
    assert "uses an unknown serializer" in untagged.is_refused("workflow send good 1")

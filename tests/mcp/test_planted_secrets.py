"""Secrets that an application stored reach no agent, report or summary."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from dbos_tui.config.folders import config_folder
from dbos_tui.reads.catalog import all_reads
from tests.support.agent import agent_on

# Every tool is given each of these that it takes. A tool that needs another fails the sweep until it is here.
ARGUMENTS = {
    "workflow_id": "login-1",
    "workflow_ids": ["login-1", "fine-1"],
    "left_id": "login-1",
    "right_id": "fine-1",
    "filter": "name:login status:error",
    "queue": "payments",
    "object": "Vault/ann",
    "name": "nightly",
    "app": "shop",
    "version": "v1",
    "message": "1",
    "when": "1h",
    "start": "2d",
    "end": "1d",
    "new_name": "store",
    "workflow": "login",
    "cron": "0 4 * * *",
}
MORE_CALLS = [
    ("workflow_get", {"workflow_id": "fine-1"}),
    ("workflow_report", {"workflow_id": "fine-1"}),
    ("workflow_fork", {"workflow_id": "login-1", "input": '["ann", "new"]'}),
    ("workflow_fork", {"workflow_id": "login-1", "result": "load_config={}"}),
    ("workflow_fork", {"workflow_id": "login-1", "result": 'get_access_token="new"'}),
    ("workflow_start", {"name": "login", "input": '["cy", 1, 2]'}),
    ("workflow_list", {"columns": "arg.[1],arg.[2],input,attr.note,attr.token,error"}),
    ("workflow_list", {"filter": "value:plant*"}),
    ("workflow_list", {"filter": "step:get_access_token=plant*"}),
    ("workflow_list", {"filter": "event:session_id=plant*"}),
    ("object_list", {"name": "Vault"}),
    ("timeline", {"filter": "name:login"}),
    ("failures", {"filter": "name:login"}),
    ("stats", {"filter": "status:error", "against": "status:success", "by": "attr.token"}),
    ("contrast", {"filter": "name:login status:error", "against": "status:success"}),
    ("contrast", {"filter": "name:price status:error"}),
    *(("stats", {"by": by}) for by in ("attr.note", "attr.token", "arg[1]", "arg.absent", "step")),
]
ADD_NO_VALUES = ("cursor", "limit", "count", "oldest", "no_payloads")
# What shows that a tool reached the stored values, so that finding no secret in its answer means something.
REACHED = {
    "workflow_list": ['"fields"', '"attr.token"', '"matches"', "get_access_token", "session_id"],
    "workflow_get": ["https://logs.example/login-1"],
    "object_list": ['"ann"'],
    "object_get": ["api_key"],
    "timeline": ['"buckets"'],
    "stats": ["attr.note"],
    "contrast": ["step.quote.token", "step.quote.source"],
}


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    url = f"sqlite:///{tmp_path_factory.mktemp('planted') / 'shop.sqlite'}"
    subprocess.run([sys.executable, Path(__file__).with_name("app_with_secrets.py"), url], check=True)
    return url


@pytest.fixture(autouse=True)
def links():
    config_folder().mkdir(parents=True, exist_ok=True)
    (config_folder() / "config.toml").write_text('[links]\nlogs = "https://logs.example/{workflow_id}"\n')


def places_in(text):
    return set(re.findall(r"PLANTED([a-z]*)", text))


async def sweep(url, **flags):
    """Return all that each tool said, by its name."""
    said, reads = {}, {"_".join(read.words) for read in all_reads()}
    async with agent_on(url, **flags) as agent:
        calls = []
        for name, tool in (await agent.tools()).items():
            schema = tool.input_schema
            needed = [*schema.get("required", ()), *{"workflow_ids"} & schema["properties"].keys()]
            given = ARGUMENTS | ({"name": "payments"} if name.startswith("queue") else {})
            assert given.keys() >= set(needed), f"add the arguments of {name} to ARGUMENTS"
            calls.append((name, {key: given[key] for key in needed}))
        for name, arguments in (*calls, *MORE_CALLS):
            result = await agent.client.call_tool(name, arguments)
            text = result.content[0].text
            may_refuse = name not in reads or (
                "--" in text and "payloads" in text and not flags.get("payloads")
            )
            assert not text.startswith("unexpected") and (may_refuse or not result.is_error), (name, text)
            said[name] = said.get(name, "") + text
    return said


def leaks(said):
    return {name: places for name, text in said.items() if (places := places_in(text))}


async def test_every_option_of_every_reading_tool_is_swept(url):
    reads = {"_".join(read.words) for read in all_reads()}
    async with agent_on(url) as agent:
        schemas = {name: tool.input_schema for name, tool in (await agent.tools()).items() if name in reads}
    optional = {
        (name, key)
        for name, schema in schemas.items()
        for key in schema["properties"].keys() - {*schema.get("required", ()), *ADD_NO_VALUES}
    }
    assert optional <= {(name, key) for name, arguments in MORE_CALLS for key in arguments}


async def test_by_default_no_tool_shows_a_value(url):
    said = await sweep(url)
    assert leaks(said) == {}
    for name in ("workflow_get", "workflow_steps", "workflow_diff", "workflow_transcript", "workflow_report"):
        assert "<string, " in said[name] and "--payloads" in said[name], name
        assert "403 for https://maps.example/api?key=<masked>" in said[name], name
    assert "input[1]" in said["contrast"] and "--payloads" in said["contrast"]
    assert "argument 2: <string, 20 characters> " in said["workflow_fork"]


async def test_with_payloads_recognized_secrets_are_masked(url):
    said = await sweep(url, payloads=True)
    assert [(name, part) for name, parts in REACHED.items() for part in parts if part not in said[name]] == []
    shown = set().union(*leaks(said).values())
    places = "argument attribute context errorfield event message output quote result".split()  # noqa: SIM905
    assert shown == {f"bare{place}" for place in places}


async def test_with_no_payloads_there_is_no_shape_or_message_either(url):
    said = await sweep(url, no_payloads=True)
    assert leaks(said) == {}
    assert [name for name, text in said.items() if "<string, " in text or "maps.example" in text] == []


async def test_an_agent_cannot_ask_for_more_than_the_server_allows(url):
    async with agent_on(url) as agent:
        assert "has no 'payloads'" in await agent.refusal("workflow_report", workflow_id="x", payloads=True)


def test_a_shape_that_is_typed_back_is_not_stored(url, cli):
    typed = '["<string, 3 characters>", "new", null]'
    result = cli("--db", url, "workflow", "start", "login", "--input", typed, "--yes", "--json")
    assert [(each["outcome"], each["hazards"]) for each in result.json["results"]] == [
        ("skipped", ["masked-value"])
    ]


@pytest.mark.parametrize(
    "command", ["workflow report login-1", "failures", "problems --evidence", "workflow why login-1"]
)
def test_summaries_are_masked_on_the_command_line(url, cli, command):
    for flags in ([], ["--json"]):
        result = cli("--db", url, *command.split(), *flags)
        assert "403 for" in result.out and places_in(result.out + result.err) == set()


def test_a_contrast_and_a_report_with_payloads_mask_recognized_secrets(url, cli):
    contrast = cli("--db", url, "contrast", "name:login status:error", "--json").out
    assert places_in(contrast) == {"bareargument", "bareattribute"}
    assert places_in(cli("--db", url, "contrast", "name:price status:error", "--json").out) == {"barequote"}
    assert places_in(cli("--db", url, "workflow", "report", "login-1", "--payloads").out) == {"bareargument"}
    assert cli("--db", url, "workflow", "report", "login-1", "--payloads", "--no-payloads").status == 2


def test_a_person_who_opens_a_payload_sees_it_as_stored(url, cli):
    steps = json.dumps(cli("--db", url, "workflow", "steps", "login-1", "--json").json)
    assert {"step", "vendor", "header", "url"} <= places_in(steps)

"""`dbos-tui mcp`, as a coding agent meets it."""

import asyncio
import json
import os
import shlex
import sys
from contextlib import suppress

import pytest
from mcp import Client, StdioServerParameters

from dbos_tui.api import Database
from dbos_tui.mcp import server, size_limit
from dbos_tui.model.errors import Cancelled
from dbos_tui.reads.workflows import listing as workflows
from tests.support import PYTHON, wait_for
from tests.support.agent import Agent, agent_on
from tests.support.hostile import RAW, hostile_id
from tests.support.live import LiveApp
from tests.support.reading import add_workflows

MOST_LISTED_CHARS = 12_000  # at about 4.5 characters to a token
# For each tool that needs arguments, in the standard history.
EXAMPLES = {
    "workflow_id": "order-3",
    "left_id": "order-2",
    "right_id": "order-3",
    "workflow_ids": ["order-3", "backlog-1", "cancelled-1"],
    "filter": "status:error",
    "queue": "payments",
    "name": "nightly",
    "app": "shop",
    "version": "v1",
    "message": "1",
    "when": "1h",
    "start": "2d",
    "new_name": "store",
    "workflow": "tick",
    "cron": "0 4 * * *",
}


async def call_every_tool(agent, **examples):
    """What each said, whether it answered or refused."""
    said = {}
    for name, tool in (await agent.tools()).items():
        schema, given = tool.input_schema, EXAMPLES | examples
        needed = [*schema.get("required", ()), *{"workflow_ids"} & schema["properties"].keys()]
        result = await agent.client.call_tool(name, {key: given.get(key, "x") for key in needed})
        said[name] = result.content[0].text
        assert not said[name].startswith("unexpected"), name
    return said


async def test_the_server_runs_over_stdio_and_keeps_to_the_scope(shared):
    arguments = ["-m", "dbos_tui", "mcp", "--db", shared("postgres").url, "--app", "billing", "--no-payloads"]
    async with Client(
        StdioServerParameters(command=sys.executable, args=arguments, env=dict(os.environ))
    ) as client:
        agent = Agent(client)
        tools = await agent.tools()
        listed = await agent.ask("workflow_list")
        failed = await agent.ask("workflow_get", workflow_id="billing-2")
    assert {"problems", "failures", "workflow_why", "workflow_steps", "workflow_retry"} <= tools.keys()
    assert not {"workflow_export", "workflow_import", "workflow_wait", "app_drain", "log"} & tools.keys()
    assert set(tools["workflow_get"].input_schema["properties"]) == {"workflow_id", "cursor"}
    assert {row["application_name"] for row in listed["rows"]} == {"billing", None}
    assert failed["result"]["error"]["value"] == "<left out>"


async def test_no_tool_writes_anything(seeded_db, tmp_path, monkeypatch):
    def everything():
        return {
            table: sorted(map(repr, seeded_db.rows(f"SELECT * FROM {table}"))) for table in seeded_db.tables()
        }

    monkeypatch.chdir(tmp_path)
    before, files = everything(), set(tmp_path.rglob("*"))
    async with agent_on(seeded_db.url) as agent:
        said = await call_every_tool(agent)
    assert json.loads(said["workflow_delete"])["applied"] is False
    assert (everything(), set(tmp_path.rglob("*"))) == (before, files)


async def test_the_command_of_a_plan_does_what_the_plan_said(seeded, cli):
    database = seeded(PYTHON, "sqlite")
    async with agent_on(database.url) as agent:
        fork = await agent.ask("workflow_fork", workflow_id="order-3", id="-it's a fork")
        cancel = await agent.ask("workflow_cancel", filter="queue:payments status:enqueued")
        nothing = await agent.ask("workflow_cancel", workflow_ids=["order-1"])
    assert nothing["command"] is None
    for answer in (fork, cancel):
        _, *words = shlex.split(answer["command"])
        assert cli(*words).status == 1  # nobody has confirmed it
        done = cli(*words, "--yes", "--json").json
        assert done["summary"] == answer["result"]["summary"]
        assert [each["target"] for each in done["results"]] == [
            e["target"] for e in answer["result"]["results"]
        ]
    assert (database.status("-it's a fork"), database.status("backlog-1")) == ("ENQUEUED", "CANCELLED")


async def test_the_list_of_tools_stays_small(seeded):
    async with agent_on(seeded(PYTHON, "sqlite").url) as agent:
        tools = await agent.tools()
        plan = await agent.ask("workflow_fork", workflow_id="order-1", allow=["repeats-effects"])
    listed = [
        {"name": t.name, "description": t.description, "input_schema": t.input_schema} for t in tools.values()
    ]
    assert len(size_limit.as_json(listed) + server.INSTRUCTIONS) <= MOST_LISTED_CHARS
    assert "since:2h" in tools["workflow_list"].description
    assert "--allow" in plan["command"]  # it is accepted, though not listed


async def test_cancelling_a_call_stops_its_statement_and_sends_no_more(seeded, monkeypatch):
    database, finished = seeded(PYTHON, "postgres"), []
    sleeping = "SELECT 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep' AND datname = current_database()"

    def sleep_twice(inspector):
        for _ in range(2):
            with suppress(Cancelled):
                finished.append(inspector.db.query("SELECT pg_sleep(8)"))

    real_ask = Database.ask

    def slow_ask(self, read, *rest, **named):
        if read.name == "storage":
            self.read(sleep_twice)
        return real_ask(self, read, *rest, **named)

    monkeypatch.setattr(Database, "ask", slow_ask)
    async with agent_on(database.url) as agent:
        call = asyncio.create_task(agent.ask("storage"))
        await asyncio.to_thread(wait_for, lambda: database.rows(sleeping))
        call.cancel()
        assert (await agent.ask("queue_list"))["rows"]
    assert (finished, database.rows(sleeping)) == ([], [])


async def test_a_read_only_connection_offers_no_plans(seeded):
    async with agent_on(seeded(PYTHON, "sqlite").url, read_only=True) as agent:
        assert "workflow_retry" not in await agent.tools()


async def test_secrets_are_masked_and_values_can_be_left_out(empty):
    database = empty(PYTHON, "sqlite")
    key = "zebra password=hunter2"
    with LiveApp(PYTHON, database) as app:
        app.outage("charge")
        app.run("checkout", key, {"apiKey": "hunter2"}, id="reset-token:42", attributes={"note": key})
        app.create_schedule("nightly", "0 3 * * *", {"region": "zebra", "db": {"password": "hunter2"}})
    ids = {"workflow_id": "reset-token:42", "left_id": "reset-token:42", "right_id": "reset-token:42"}
    async with agent_on(database.url, payloads=True) as agent:
        said = await call_every_tool(agent, workflow_ids=["reset-token:42"], **ids)
    assert [name for name, text in said.items() if "hunter2" in text] == []
    assert all(
        "zebra" in said[name] for name in ("workflow_get", "workflow_why", "failures", "schedule_list")
    )
    assert json.loads(said["workflow_list"])["rows"][0]["workflow_id"] == "reset-token:42"
    async with agent_on(database.url, no_payloads=True) as agent:
        said = await call_every_tool(agent, workflow_ids=["reset-token:42"], **ids)
        assert "--no-payloads" in await agent.refusal("workflow_list", filter="input:zebra")
        assert "--no-payloads" in await agent.refusal(
            "workflow_fork", workflow_id="reset-token:42", input="[]"
        )
    assert [name for name, text in said.items() if "zebra" in text or "hunter2" in text] == []
    assert "GatewayDown" in said["failures"]


async def test_cursors_lead_through_a_long_listing_while_it_grows(empty_db):
    ids = [f"w-{n:04}" for n in range(300)]
    add_workflows(
        empty_db, [{"workflow_uuid": each, "created_at": 1000 + n // 7} for n, each in enumerate(ids)]
    )
    async with agent_on(empty_db.url) as agent:
        for limit in (50, 0):
            pages = await agent.pages("workflow_list", limit=limit)
            assert [row["workflow_id"] for page in pages for row in page["rows"]] == ids[::-1]
            assert all(len(json.dumps(page, separators=(",", ":"))) < 41_000 for page in pages)
            assert len(pages) > 2 and all(page["notes"][-1]["kind"] == "capped" for page in pages[:-1])
        add_workflows(empty_db, [{"workflow_uuid": "newer", "created_at": 5000}])
        assert await agent.ask("workflow_list", limit=0, cursor=pages[0]["cursor"]) == pages[1]


async def test_large_values_are_cut_and_say_so(empty, cli):
    database, text = empty(PYTHON, "sqlite"), json.dumps(["x" * 90_000, list(range(9_000))])
    add_workflows(database, [{"workflow_uuid": "big", "output": text, "serialization": "portable_json"}])
    database.execute_many(
        "INSERT INTO operation_outputs (workflow_uuid, function_id, function_name, output, serialization)"
        " VALUES ('big', ?, 'step', ?, 'portable_json')",
        [(n, text) for n in range(12)],
    )
    async with agent_on(database.url, payloads=True) as agent:
        steps = await agent.pages("workflow_steps", workflow_id="big")
        first, *pieces = await agent.pages("workflow_get", workflow_id="big")
    assert [row["function_id"] for page in steps for row in page["rows"]] == list(range(12))
    assert all(len(size_limit.as_json(page)) < 41_000 for page in (*steps, first, *pieces))
    assert "<cut: " in first["result"]["output"]["value"][0] and "cut" in first["notes"][0]["text"]
    whole = json.loads("".join(piece["text"] for piece in pieces))
    assert whole == cli("--db", database.url, "workflow", "get", "big", "--json").json


async def test_a_slow_call_times_out(seeded, monkeypatch):
    async with agent_on(seeded(PYTHON, "sqlite").url) as agent:
        monkeypatch.setattr(server, "CALL_SECONDS", -1)
        assert "stopped after" in await agent.refusal("failures")
        monkeypatch.undo()
        assert (await agent.ask("failures"))["rows"]


async def test_a_slow_search_gives_what_it_has_and_goes_on_from_there(empty, monkeypatch):
    database, ids = empty(PYTHON, "sqlite"), [f"w-{n:03}" for n in range(250)]
    found = {"inputs": '{"positionalArgs": ["needle"]}', "serialization": "portable_json"}
    add_workflows(
        database, [{"workflow_uuid": each, "created_at": 1000 + n, **found} for n, each in enumerate(ids)]
    )
    sift = workflows.filter_by_payload

    def sift_until_time_is_up(inspector, *arguments):
        chunk = sift(inspector, *arguments)
        inspector.db.limit_time(-1)
        return chunk

    monkeypatch.setattr(workflows, "filter_by_payload", sift_until_time_is_up)
    async with agent_on(database.url, payloads=True) as agent:
        pages = await agent.pages("workflow_list", filter="input:needle", limit=0)
    assert "stopped after" in pages[0]["notes"][-1]["text"]
    assert [row["workflow_id"] for page in pages for row in page["rows"]] == ids[::-1]


async def test_stored_text_is_escaped(hostile):
    async with agent_on(hostile("sqlite").url) as agent:
        said = await call_every_tool(agent, workflow_id=hostile_id("order-3"), left_id="\x1b[2J")
    assert json.loads(said["workflow_get"])["result"]["workflow_id"] == hostile_id("order-3")
    assert [name for name, text in said.items() if RAW.search(text) or len(text) > 55_000] == []


@pytest.mark.quick
@pytest.mark.parametrize(
    ("tool", "arguments", "cause"),
    [
        ("workflow_get", {}, "workflow_id is required"),
        ("workflow_get", {"workflow_id": "a\0"}, "valid text"),
        ("workflow_get", {"workflow_id": "a", "raw": "input"}, "has no 'raw'"),
        ("workflow_list", {"limit": True}, "a whole number"),
        ("workflow_list", {"limit": -1}, "a whole number"),
        ("workflow_list", {"filter": "sttus:error"}, "status"),
        ("workflow_list", {"cursor": "after:soon"}, "not a cursor"),
        ("queue_list", {"cursor": "after:1:a"}, "not a cursor"),
        ("workflow_retry", {}, "either IDs or --filter"),
        ("nonesuch", {}, "no tool named"),
        ("queue_list", {}, "does not exist"),
    ],
)
async def test_a_mistake_is_named(tmp_path, tool, arguments, cause):
    async with agent_on(str(tmp_path / "absent.sqlite")) as agent:
        assert cause in await agent.refusal(tool, **arguments)


@pytest.mark.quick
def test_without_the_extra_it_says_how_to_get_it(cli, monkeypatch):
    monkeypatch.setattr("dbos_tui.cli.mcp.find_spec", lambda name: None)
    result = cli("--db", "shop.sqlite", "mcp")
    assert (result.status, result.out) == (2, "") and "[mcp]" in result.err

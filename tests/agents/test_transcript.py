"""Conversations, read from the rows that the real frameworks wrote."""

import pytest

from tests.agents.recorded import FRAMEWORKS
from tests.support.agent import agent_on

every_framework = pytest.mark.parametrize("framework", FRAMEWORKS)
ANSWER = "Order A-1 has shipped, but the carrier is down."


@pytest.fixture
def read(runs, cli):
    return lambda workflow_id, database=runs: cli(
        "--db", database.url, "workflow", "transcript", workflow_id, "--json"
    )


def spoken(document):
    return [(t["role"], t["text"]) for t in document["turns"] if t["text"] and t["role"] != "thinking"]


def tools(document):
    keys = ("tool", "arguments", "result", "error", "state")
    return [tuple(turn[key] for key in keys) for turn in document["turns"] if turn["role"] == "tool"]


def tokens(usage):
    return usage["input_tokens"], usage["output_tokens"]


@every_framework
def test_each_call_is_one_turn_with_its_result_or_its_error(read, framework):
    document = read(f"{framework}-order").json
    assert spoken(document) == [
        ("user", "Where is my order?"),
        ("assistant", "Let me look that up."),
        ("assistant", ANSWER),
    ]
    assert tools(document) == [
        ("find_order", {"customer": "c-17"}, {"id": "A-1"}, None, "done"),
        ("today", {}, None, None, "missing"),
        ("find_order", {"customer": "c-18"}, {"id": "B-2"}, None, "done"),
        ("track", {"order": "A-1", "api_key": "hunter2"}, None, "CarrierDown: 502", "failed"),
    ]
    assert tokens(document["usage"]) == (2662, 77)
    assert document["usage"]["cost_usd"] == (0.02662 if framework == "pydantic" else None)
    assert document["turns"][0]["inferred"]


@every_framework
def test_a_history_that_each_child_repeats_appears_once(read, framework):
    document = read(f"{framework}-chat").json
    texts = ["Hello", "Hello! How can I help?", "Do you ship to Oslo?", "Yes.", "And to Bergen?", "Yes."]
    assert [turn["text"] for turn in document["turns"]] == texts
    assert tokens(document["usage"]) == (60, 7)
    last_child = read(document["turns"][-1]["workflow_id"]).json
    assert [turn["text"] for turn in last_child["turns"]] == texts
    assert tokens(last_child["usage"]) == (30, 1)


@every_framework
def test_an_agent_within_a_tool_is_nested_in_its_place(read, framework):
    document = read(f"{framework}-expert").json
    assert [(turn["depth"], turn["text"]) for turn in document["turns"] if turn["text"]] == [
        (0, "Ask an expert"),
        (1, "Do you ship to Oslo?"),
        (1, "Yes."),
        (0, "The expert says yes."),
    ]
    assert tokens(document["usage"]) == (130, 12)


@every_framework
def test_totals_leave_out_what_a_fork_copied(read, framework):
    document = read(f"{framework}-fork").json
    assert spoken(document) == spoken(read(f"{framework}-order").json)
    assert (tokens(document["usage"]), tokens(document["copied_usage"])) == ((950, 25), (1712, 52))


@every_framework
def test_a_model_that_failed_is_a_failed_reply(read, framework):
    reply = read(f"{framework}-down").json["turns"][-1]
    assert (reply["role"], reply["state"]) == ("assistant", "failed")
    assert reply["error"].endswith("Error: the model is overloaded")


@pytest.mark.parametrize("framework", ["pydantic", "vercel"])
def test_a_streamed_reply_is_shown_in_the_transcript(read, framework):
    assert spoken(read(f"{framework}-stream").json)[-1] == ("assistant", "Hello! How can I help?")


def test_a_returned_history_supplies_what_no_step_stored(read):
    document = read("pydantic-wrapped").json
    assert spoken(document)[:2] == [("system", "Be brief."), ("user", "Where is my order?")]
    assert tools(document)[1] == ("today", {}, "Tuesday", None, "done")
    assert not any(turn["inferred"] for turn in document["turns"])


def test_replies_are_recognised_by_shape_and_missing_parts_are_noted(read, recorded):
    database = recorded()
    database.execute("UPDATE operation_outputs SET function_name = 'ask' WHERE function_name = '_call_llm'")
    database.execute("DELETE FROM workflow_input WHERE workflow_uuid = 'adk-order'")
    database.execute("DELETE FROM operation_outputs WHERE workflow_uuid = 'adk-order' AND function_id = 2")
    document = read("adk-order", database).json
    assert tokens(document["usage"]) == (2662, 77)
    assert document["turns"][0]["missing"] == "the prompt is not stored"
    assert [call[2] for call in tools(document)[:3]] == [None] * 3  # B-2 could be either call's
    assert [turn["result"] for turn in document["turns"] if turn["role"] == "step"] == [{"id": "B-2"}]

    database.execute("UPDATE operation_outputs SET output = '?' WHERE workflow_uuid = 'openai-chat-3'")
    database.execute("DELETE FROM workflow_status WHERE workflow_uuid = 'openai-chat-7'")
    notes = read("openai-chat", database).err
    assert "leave out 1 model call" in notes
    assert "a child workflow is gone" in notes


def test_a_forks_copied_child_is_not_counted_again(read, recorded, cli):
    database = recorded()
    assert not cli(
        "--db", database.url, "workflow", "fork", "adk-expert", "--step", 4, "--id", "f", "--yes"
    ).status
    document = read("f", database).json
    assert (tokens(document["usage"]), tokens(document["copied_usage"])) == ((0, 0), (70, 6))


def test_a_child_that_a_retry_restarted_counts_from_where_it_did(read, recorded, cli):
    database = recorded()
    error = database.value("SELECT error FROM operation_outputs WHERE workflow_uuid = 'adk-down'")
    copy = (
        "INSERT INTO operation_outputs (workflow_uuid, function_id, function_name, output, error,"
        " serialization)"
        " SELECT ?, 2, function_name, output, error, serialization"
        " FROM operation_outputs WHERE workflow_uuid = ?"
    )
    database.execute(copy, ["adk-expert-2", "adk-down"])
    database.execute("DELETE FROM operation_outputs WHERE workflow_uuid = 'adk-expert' AND function_id = 4")
    database.execute(
        "UPDATE operation_outputs SET output = NULL, error = ?"
        " WHERE workflow_uuid = 'adk-expert' AND function_id = 3",
        [error],
    )
    database.execute("UPDATE workflow_status SET status = 'ERROR' WHERE workflow_uuid LIKE 'adk-expert%'")
    assert not cli("--db", database.url, "workflow", "retry", "adk-expert", "--yes").status
    parent, child = (
        database.value("SELECT workflow_uuid FROM workflow_status WHERE forked_from = ?", [original])
        for original in ("adk-expert", "adk-expert-2")
    )
    database.execute(copy, [child, "adk-chat-3"])
    document = read(parent, database).json
    assert (tokens(document["usage"]), tokens(document["copied_usage"])) == ((10, 5), (70, 6))


def test_the_printed_transcript_has_its_turns_and_totals(runs, cli):
    lines = [
        " ".join(line.split())
        for line in cli("--db", runs.url, "workflow", "transcript", "pydantic-fork").out.splitlines()
    ]
    assert lines[0] == "user* Where is my order?"
    assert '✗ tool track {"order": "A-1", "api_key": "hunter2"} → CarrierDown: 502 copied' in lines
    assert lines[-1].startswith("SUCCESS · 1 model call, 950 → 25 tokens, $0.0095; not counting 1,712 → 52")


@pytest.mark.parametrize("tool", ["workflow_transcript", "workflow_report"])
async def test_mcp_masks_secrets_and_can_leave_out_every_value(runs, tool):
    async with agent_on(runs.url) as agent:
        for framework in FRAMEWORKS:
            said = await agent.text(tool, workflow_id=f"{framework}-order")
            assert not [value for value in ("my order", "c-17", "hunter2") if value in said]
            assert "--payloads" in said
    async with agent_on(runs.url, payloads=True) as agent:
        said = await agent.text(tool, workflow_id="vercel-order")
    assert "Where is my order?" in said
    assert "hunter2" not in said
    async with agent_on(runs.url, no_payloads=True) as agent:
        for name in ("order", "chat", "down", "expert"):
            for framework in FRAMEWORKS:
                said = await agent.text(tool, workflow_id=f"{framework}-{name}")
                values = (
                    "my order",
                    "c-17",
                    "A-1",
                    "hunter2",
                    ": 502",
                    "Oslo",
                    "overloaded",
                    "Yes.",
                    "today",
                )
                assert not [value for value in values if value in said]


def test_tokens_by_name_and_version_count_each_call_once(recorded, cli, dialect):
    database = recorded(dialect)
    by_name = {
        row["key"]: row for row in cli("--db", database.url, "stats", "since:2020-01-01", "--json").json
    }
    assert tokens(by_name["support"]) == (4 * (2662 + 950 + 130), 4 * (77 + 25 + 12))
    assert tokens(by_name["turn"]) == (4 * 60, 4 * 7)
    assert tokens(by_name["chat"]) == (None, None)
    assert by_name["turn"]["cost_usd"] == 0.0006
    [version] = cli("--db", database.url, "stats", "since:2020-01-01", "--by", "version", "--json").json
    assert version["input_tokens"] == sum(row["input_tokens"] or 0 for row in by_name.values())
    assert not version["tokens_sampled"]
    transcript = cli("--db", database.url, "workflow", "transcript", "vercel-fork", "--json").json
    assert tokens(transcript["usage"]) == (950, 25)


def test_tokens_of_a_sample_say_so(runs, cli, monkeypatch):
    monkeypatch.setattr("dbos_tui.reads.stats.tokens.MOST_RUNS", 4)
    printed = cli("--db", runs.url, "stats", "since:2020-01-01 name:turn")
    assert "estimated" in printed.err
    [figure] = [word for word in printed.out.split() if word.startswith("~")]
    assert 120 <= int(figure[1:]) <= 400


def test_results_matched_only_by_order_are_marked_as_inferred(read, runs, cli):
    calls = [turn for turn in read("adk-order").json["turns"] if turn["role"] == "tool"]
    assert [turn["inferred"] for turn in calls] == [True, False, True, False]
    assert "by order alone" in cli("--db", runs.url, "workflow", "transcript", "adk-order").err


def test_follow_is_refused_with_json(runs, cli):
    result = cli("--db", runs.url, "workflow", "transcript", "adk-order", "--follow", "--json")
    assert (result.status, result.out) == (2, "")

"""The Transcript and Follow tabs, and the key that copies a report."""

import json

from tests.support.reading import add_workflows
from tests.tui.driver import Tui


def test_a_parent_of_agents_opens_on_its_conversation_and_enter_opens_a_step(runs):
    with Tui(runs.url, open="adk-chat") as tui:
        tui.see("user Do you ship to Oslo? assistant Yes.", "3 model calls, 60 → 7 tokens")
        tui.press("tab", "j", "enter").see("step 1, _call_llm, of adk-chat-3", "LlmResponse")
        tui.press("escape", "Y").see("Report: sent")
        assert tui.app.clipboard.startswith("# Workflow `chat`: `SUCCESS`")
        assert "Oslo" not in tui.app.clipboard and "<string, " in tui.app.clipboard


def test_a_running_workflow_is_followed_and_a_long_turn_unfolds(recorded):
    database = recorded()
    add_workflows(database, [{"workflow_uuid": "live", "status": "PENDING"}])

    def stream(start, *chunks):
        database.execute_many(
            'INSERT INTO streams (workflow_uuid, key, "offset", value, serialization, function_id)'
            " VALUES ('live', 'out', ?, ?, 'portable_json', 1)",
            [(at, json.dumps(chunk)) for at, chunk in enumerate(chunks, start)],
        )

    stream(0, "Once ", "[b]up")
    with Tui(database.url, open="live") as tui:
        tui.click("Follow").see("out: Once [b]up")
        lines = [f"\nline {n}" for n in range(300)]
        stream(2, "on", *lines)
        tui.see("line 299")
        told = {"type": "text", "text": "Once [b]upon" + "".join(lines)}
        database.execute(
            "INSERT INTO operation_outputs (workflow_uuid, function_id, function_name, output, serialization)"
            " VALUES ('live', 1, 'ask', ?, 'portable_json')",
            [json.dumps({"content": [told], "finishReason": "stop", "usage": {"inputTokens": 7}})],
        )
        tui.see("assistant Once [b]upon", "Space unfolds it")
        assert "out:" not in tui.words
        tui.press("tab", "g", "j", "space").see("line 9")

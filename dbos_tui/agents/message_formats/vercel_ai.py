"""The Vercel AI SDK: a model's result and a ModelMessage both hold `content`, whose parts have a type."""

import re

from dbos_tui.agents import shapes
from dbos_tui.agents.shapes import MessageFormat, ModelReply, text_turns
from dbos_tui.model.transcript import Turn, TurnRole
from dbos_tui.model.value_lookup import at, fields, items, text_at
from dbos_tui.model.values import Value


def _reply(value: Value) -> ModelReply | None:
    content = at(value, "content")
    if not isinstance(content, list) or not {"finishReason", "usage"} <= fields(value).keys():
        return None
    counts = (at(value, "usage", key) for key in ("inputTokens", "outputTokens"))
    usage = shapes.usage_of(*(at(count, "total") if fields(count) else count for count in counts))
    turns = shapes.joined(_part(TurnRole.ASSISTANT, part) for part in content)
    return ModelReply(turns, usage, text_at(value, "response", "modelId"))


def _message(value: Value) -> list[Turn] | None:
    role, parts = shapes.role_of(value), items(at(value, "content"))
    if role is None or not parts or not all(text_at(part, "type") for part in parts):
        return None
    return shapes.joined(_part(role, part) for part in parts)


def _part(role: TurnRole, part: Value) -> list[Turn]:
    kind, call_id = at(part, "type"), at(part, "toolCallId")
    if kind in ("text", "reasoning") and role is not TurnRole.TOOL:
        return text_turns(role if kind == "text" else TurnRole.THINKING, at(part, "text"))
    if kind == "tool-call":
        return shapes.tool_call_turns(call_id, at(part, "toolName"), at(part, "input"))
    if kind == "tool-result" and "result" in fields(part):  # of a tool that the provider ran
        return shapes.tool_result_turns(call_id, at(part, "result"), failed=at(part, "isError") is True)
    if kind == "tool-result":
        output = at(part, "output")
        failed = at(output, "type") in ("error-text", "error-json", "execution-denied")
        return shapes.tool_result_turns(call_id, fields(output).get("value", output), failed=failed)
    return (
        shapes.attachment_turns(role, kind) if kind in ("file", "image") and role is not TurnRole.TOOL else []
    )


VERCEL_AI = MessageFormat(_reply, _message, re.compile(r"[a-z][\w-]*\.[^()<>]+\.(generate|stream)"))

"""Pydantic AI: a ModelRequest or ModelResponse holds parts, each of which names its kind."""

import re

from dbos_tui.agents import shapes
from dbos_tui.agents.shapes import MessageFormat, ModelReply, text_turns
from dbos_tui.model.transcript import Turn, TurnRole
from dbos_tui.model.value_lookup import at, items, text_at
from dbos_tui.model.values import Value
from dbos_tui.payloads.notation import inline

# A structured answer comes as the call of a tool that does not exist.
_ANSWER_TOOL = re.compile(r"final_result(_\w+)?")
_ANSWER_CHARS = 1_000_000
_SPEAKERS = {
    "system-prompt": TurnRole.SYSTEM,
    "user-prompt": TurnRole.USER,
    "text": TurnRole.ASSISTANT,
    "thinking": TurnRole.THINKING,
}


def _reply(value: Value) -> ModelReply | None:
    response = at(value, "response") or value  # a streamed one is wrapped
    if at(response, "kind") != "response" or (turns := _message(response)) is None:
        return None
    counts = (at(response, "usage", key) for key in ("input_tokens", "output_tokens", "cost"))
    return ModelReply(turns, shapes.usage_of(*counts), text_at(response, "model_name"))


def _message(value: Value) -> list[Turn] | None:
    parts = at(value, "parts")
    if at(value, "kind") not in ("request", "response") or not isinstance(parts, list):
        return None
    return shapes.joined(map(_part, parts)) if all(text_at(part, "part_kind") for part in parts) else None


def _part(part: Value) -> list[Turn]:
    kind, content, call_id = text_at(part, "part_kind") or "", at(part, "content"), at(part, "tool_call_id")
    if role := _SPEAKERS.get(kind):
        return text_turns(role, content) + shapes.joined(
            text_turns(role, each)
            if isinstance(each, str)
            else shapes.attachment_turns(role, at(each, "kind"))
            for each in items(content)
        )
    is_answer = _ANSWER_TOOL.fullmatch(text_at(part, "tool_name") or "")
    if kind.endswith("tool-call"):
        [call] = shapes.tool_call_turns(call_id, at(part, "tool_name"), at(part, "args"))
        return text_turns(TurnRole.ASSISTANT, inline(call.arguments, _ANSWER_CHARS)) if is_answer else [call]
    if kind.endswith("tool-return"):
        return shapes.tool_result_turns(call_id, content, failed=at(part, "outcome") not in (None, "success"))
    if kind == "retry-prompt":
        if is_answer:
            return text_turns(TurnRole.SYSTEM, shapes.error_text(content))
        is_for_tool = at(part, "tool_name")
        return (
            shapes.tool_result_turns(call_id, content, failed=True)
            if is_for_tool
            else text_turns(TurnRole.SYSTEM, content)
        )
    return shapes.attachment_turns(TurnRole.ASSISTANT, kind) if kind == "file" else []


PYDANTIC_AI = MessageFormat(_reply, _message, re.compile(r".+__model\.request(_stream)?"))

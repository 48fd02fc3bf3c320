"""The OpenAI Agents SDK: a ModelResponse and a history both hold items of the Responses API."""

import re

from dbos_tui.agents import shapes
from dbos_tui.agents.shapes import MessageFormat, ModelReply, text_turns
from dbos_tui.model.transcript import Turn, TurnRole, TurnState
from dbos_tui.model.value_lookup import at, fields, items, text_at
from dbos_tui.model.values import Value

_TEXTS = ("input_text", "output_text", "refusal")


def _reply(value: Value) -> ModelReply | None:
    output = at(value, "output")
    if not isinstance(output, list) or "input_tokens" not in fields(at(value, "usage")):
        return None
    if not all(text_at(item, "type") for item in output):
        return None
    usage = shapes.usage_of(at(value, "usage", "input_tokens"), at(value, "usage", "output_tokens"))
    return ModelReply(shapes.joined(_message(item) or [] for item in output), usage, text_at(value, "model"))


def _message(item: Value) -> list[Turn] | None:
    kind, call_id = text_at(item, "type") or "", at(item, "call_id")
    if kind == "function_call":
        return shapes.tool_call_turns(call_id, at(item, "name"), at(item, "arguments"))
    if kind.endswith("_call_output"):
        return shapes.tool_result_turns(call_id, at(item, "output"))
    if kind.endswith("_call") and "id" in fields(item):
        return _hosted_call(kind, item)
    if kind == "reasoning" and "summary" in fields(item):
        return shapes.joined(
            text_turns(TurnRole.THINKING, at(part, "text")) for part in items(at(item, "summary"))
        )
    role, content = shapes.role_of(item), at(item, "content")
    if role in (None, TurnRole.TOOL):
        return None
    assert role
    if isinstance(content, str):
        return text_turns(role, content)
    if not any(at(part, "type") in _TEXTS for part in items(content)):
        return None
    return shapes.joined(
        text_turns(role, at(part, "text") or at(part, "refusal"))
        if at(part, "type") in _TEXTS
        else shapes.attachment_turns(role, at(part, "type"))
        for part in items(content)
    )


def _hosted_call(kind: str, item: Value) -> list[Turn]:
    """Return the turn of a tool that the model's provider ran itself, such as a web search."""
    name = at(item, "name") or kind.removesuffix("_call")
    arguments = at(item, "arguments") or at(item, "action")
    [call] = shapes.tool_call_turns(at(item, "call_id") or at(item, "id"), name, arguments)
    if (output := at(item, "output")) is not None:
        call.result, call.state = output, TurnState.DONE
    return [call]


OPENAI_AGENTS = MessageFormat(_reply, _message, re.compile("_model_call_step"))

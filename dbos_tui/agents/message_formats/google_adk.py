"""Google ADK: an LlmResponse, and each Event of a session, holds a Content with a role and parts."""

import re

from dbos_tui.agents import shapes
from dbos_tui.agents.shapes import MessageFormat, ModelReply, text_turns
from dbos_tui.model.transcript import Turn, TurnRole, TurnState
from dbos_tui.model.value_lookup import at, fields, items, text_at
from dbos_tui.model.values import Value


def _reply(value: Value) -> ModelReply | None:
    if not {"content", "usage_metadata"} <= fields(value).keys():
        return None
    turns = _message(value) or []
    if code := text_at(value, "error_code"):
        error = ": ".join(filter(None, (code, text_at(value, "error_message"))))
        turns.append(Turn(TurnRole.ASSISTANT, error=error, state=TurnState.FAILED))
    used, made, thought = (
        at(value, "usage_metadata", f"{kind}_token_count") for kind in ("prompt", "candidates", "thoughts")
    )
    if isinstance(thought, int):  # the other frameworks count thinking as output
        made = thought + (made if isinstance(made, int) else 0)
    return ModelReply(turns, shapes.usage_of(used, made), text_at(value, "model_version"))


def _message(value: Value) -> list[Turn] | None:
    content = at(value, "content") or value
    role, parts = shapes.role_of(content), items(at(content, "parts"))
    if role is None or not parts:
        return None
    return shapes.joined(_part(role, part) for part in parts)


def _part(role: TurnRole, part: Value) -> list[Turn]:
    if call := at(part, "function_call"):
        return shapes.tool_call_turns(at(call, "id"), at(call, "name"), at(call, "args"))
    if answer := at(part, "function_response"):
        response = at(answer, "response")
        keys = list(fields(response))
        # ADK wraps what is no dictionary as "result", and reports a failure as "error".
        inner = at(response, keys[0]) if keys in (["result"], ["error"]) else response
        return shapes.tool_result_turns(
            at(answer, "id"), inner, failed=keys == ["error"] and inner is not None
        )
    if data := at(part, "inline_data") or at(part, "file_data"):
        return shapes.attachment_turns(role, at(data, "mime_type"))
    return text_turns(TurnRole.THINKING if at(part, "thought") is True else role, at(part, "text"))


GOOGLE_ADK = MessageFormat(_reply, _message, re.compile("_call_llm"))

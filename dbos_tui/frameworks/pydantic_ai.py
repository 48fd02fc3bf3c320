"""Pydantic AI, whose agents run inside the application's own workflows.

`agents/message_formats` reads its messages.
"""

import json
import re
from collections.abc import Sequence

from dbos_tui.frameworks.declaration import Framework
from dbos_tui.model.value_lookup import at, fields, text_at
from dbos_tui.model.values import Value

_CHILD_TOOL = ".call_tool__child_workflow"
_WAIT_STEP = re.compile(r".+__external_event\.(.+)")
_ASKED = ".ask"
_FOR_APPROVAL = "deferred_tool_calls"


def starts_child_tool(step_name: str) -> bool:
    """Return whether the step starts a tool that runs as a child workflow. It does not name the tool."""
    return step_name.endswith(_CHILD_TOOL)


def is_child_of_call(child_id: str, call_id: str) -> bool:
    """Return whether this child workflow ran that tool call, going by the end of its ID."""
    return child_id.endswith(f"-{call_id}")


def child_tool_result(output: Value) -> Value:
    """Return what the tool returned, given its child workflow's output."""
    return at(output, "result") if text_at(output, "kind") == "tool_return" else output


def hands_out_token(step_name: str) -> bool:
    """Return whether the step asked someone for an answer, such as an approval.

    The step before it returned the key of that wait, and the step after it is the recv.
    """
    return step_name.endswith(_ASKED) and _WAIT_STEP.fullmatch(step_name[-300:]) is not None


def asks_for_approval(step_name: str) -> bool:
    """Return whether the step asked someone to approve tool calls."""
    return step_name.endswith(f"__external_event.{_FOR_APPROVAL}{_ASKED}")


def answer_topic(key: str) -> str:
    """Return the topic on which the wait with this key receives its answer."""
    return f"pydantic_ai__external_event:{key}"


def approval_message(call_ids: Sequence[str]) -> str:
    """Return the JSON that approves these tool calls."""
    return json.dumps({"payload": {"approvals": dict.fromkeys(call_ids, True)}})


def is_answer(message: Value) -> bool:
    """Return whether a message is an answer that Pydantic AI accepts: `{"payload": …}` or `{"error":
    text}`.
    """
    keys = fields(message).keys()
    return keys == {"payload"} or (keys == {"error"} and text_at(message, "error") is not None)


PYDANTIC_AI = Framework(
    "Pydantic AI",
    plumbing=("DBOS.patch-pydantic_ai:*", "*__event_stream_handler", f"*__external_event.{_FOR_APPROVAL}"),
)

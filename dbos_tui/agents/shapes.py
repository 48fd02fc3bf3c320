"""The declaration of an agent framework's message format, and helpers that build turns from its values."""

import json
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from decimal import Decimal, InvalidOperation
from typing import NamedTuple

from dbos_tui.model.transcript import TokenUsage, Turn, TurnRole, TurnState
from dbos_tui.model.value_lookup import text_at
from dbos_tui.model.values import Scalar, Value
from dbos_tui.payloads.limits import Unreadable
from dbos_tui.payloads.notation import brief
from dbos_tui.payloads.secrets import masked_text
from dbos_tui.payloads.tree import check_limits

ERROR_CHARS = 2_000
MASKED_CHARS = 100_000
LARGEST_FIGURE = 10**12

_ROLES = {
    "user": TurnRole.USER,
    "assistant": TurnRole.ASSISTANT,
    "model": TurnRole.ASSISTANT,
    "system": TurnRole.SYSTEM,
    "developer": TurnRole.SYSTEM,
    "tool": TurnRole.TOOL,
}


class ModelReply(NamedTuple):
    """What one call to a model returned: its turns, its token usage and the model's name."""

    turns: list[Turn]
    usage: TokenUsage | None
    model: str | None = None


@dataclass(frozen=True)
class MessageFormat:
    """The parsers for one framework's messages. Each returns None for a value in another format."""

    reply: Callable[[Value], ModelReply | None]  # what a model step returned
    message: Callable[[Value], list[Turn] | None]  # one entry of a history
    step_name: re.Pattern[str]  # only for a model step with no value to go by, such as a failed one


def role_of(message: Value) -> TurnRole | None:
    return _ROLES.get(text_at(message, "role") or "")


def usage_of(used: Value, made: Value, cost: Value = None) -> TokenUsage | None:
    """Return the usage for these input and output token counts, or None if neither is a valid count."""
    counts = [each if type(each) is int and 0 <= each < LARGEST_FIGURE else None for each in (used, made)]
    return None if counts == [None, None] else TokenUsage(counts[0] or 0, counts[1] or 0, _amount(cost))


def _amount(cost: Value) -> Decimal | None:
    if not isinstance(cost, Scalar | str | int | float):
        return None
    try:
        amount = Decimal(cost.text if isinstance(cost, Scalar) else str(cost))
        return amount if 0 <= amount < LARGEST_FIGURE else None
    except (InvalidOperation, ValueError):
        return None


def text_turns(role: TurnRole, text: Value) -> list[Turn]:
    """Return a list of one turn with this text, or an empty list if it is blank or not a string."""
    return [Turn(role, text.strip())] if isinstance(text, str) and text.strip() else []


def attachment_turns(role: TurnRole, kind: Value) -> list[Turn]:
    """Return a list of one turn that stands for an attachment, such as "(image)"."""
    return [Turn(role, f"({kind if isinstance(kind, str) else 'attachment'})")]


def tool_call_turns(call_id: Value, name: Value, arguments: Value) -> list[Turn]:
    """Return a list of one turn for a tool call that has no result yet."""
    call = Turn(TurnRole.TOOL, name=brief(name), arguments=_parsed(arguments), state=TurnState.MISSING)
    call.call_id = call_id if isinstance(call_id, str) else None
    return [call]


def tool_result_turns(call_id: Value, result: Value, *, failed: bool = False) -> list[Turn]:
    """Return a list of one turn for a tool's result. Having no name marks it as a result and not a call."""
    answer = Turn(TurnRole.TOOL, call_id=call_id if isinstance(call_id, str) else None)
    if failed:
        answer.state, answer.error = TurnState.FAILED, error_text(result)
    else:
        answer.result = result
    return [answer]


def error_text(error: Value) -> str:
    """Return a tool's error as text: a string whole, and any other value shortened."""
    return error if isinstance(error, str) else shortened_error(brief(error, MASKED_CHARS))


def shortened_error(text: str) -> str:
    """Return an error's text, masked and then cut if it is too long.

    Masking comes first, since a secret that is cut in two loses the form by which it is recognised.
    """
    if len(text) <= ERROR_CHARS:
        return text
    return masked_text(text[:MASKED_CHARS])[:ERROR_CHARS] + "…"


def joined(groups: Iterable[list[Turn]]) -> list[Turn]:
    return [turn for group in groups for turn in group]


def _parsed(arguments: Value) -> Value:
    """Parse a tool's arguments if they are JSON text. A model may write invalid JSON, which stays text."""
    if not isinstance(arguments, str):
        return arguments
    try:
        value: Value = json.loads(arguments or "{}")
        check_limits(value)
    except (ValueError, RecursionError, Unreadable):
        return arguments
    return value

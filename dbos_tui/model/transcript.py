"""An agent's run as a conversation."""

from collections.abc import Iterable
from dataclasses import dataclass
from decimal import Decimal
from enum import StrEnum

from dbos_tui.model.values import Value
from dbos_tui.model.workflow import Step, Workflow


class TurnRole(StrEnum):
    """Who or what produced a turn of a conversation."""

    SYSTEM = "system"
    USER = "user"
    THINKING = "thinking"
    ASSISTANT = "assistant"
    TOOL = "tool"
    STEP = "step"  # an ordinary one
    STREAM = "stream"


class TurnState(StrEnum):
    """Whether a turn finished, failed, is waiting or was not stored."""

    DONE = "done"
    FAILED = "failed"
    WAITING = "waiting"
    MISSING = "missing"  # its text or its result is not stored


@dataclass(frozen=True, slots=True)
class TokenUsage:
    """The tokens and cost of model calls."""

    input_tokens: int = 0
    output_tokens: int = 0
    cost: Decimal | None = None  # in US dollars, over the calls that stored one

    @classmethod
    def total(cls, parts: Iterable["TokenUsage"]) -> "TokenUsage":
        parts = list(parts)
        costs = [part.cost for part in parts if part.cost is not None]
        return cls(
            sum(part.input_tokens for part in parts),
            sum(part.output_tokens for part in parts),
            sum(costs, Decimal()) if costs else None,
        )


@dataclass(eq=False, slots=True)
class Turn:
    """One entry of a conversation: a message, an ordinary step, or a tool call with its result."""

    role: TurnRole
    text: str = ""
    name: str | None = None  # of the tool, step or stream
    call_id: str | None = None
    arguments: Value = None
    result: Value = None
    error: str | None = None
    state: TurnState = TurnState.DONE
    why_missing: str | None = None  # it never quotes a payload
    inferred: bool = False  # a prompt not stored as a message, or a result paired with its call by order
    model: str | None = None
    usage: TokenUsage | None = None  # on one turn of each reply
    took: int | None = None
    workflow_id: str = ""
    step: Step | None = None
    copied: bool = False
    depth: int = 0  # above 0 within a tool that runs an agent of its own


@dataclass(frozen=True)
class Transcript:
    """An agent workflow's conversation, with its token totals."""

    workflow: Workflow
    turns: tuple[Turn, ...]
    model_calls: int  # like `usage`, without what a fork copied
    usage: TokenUsage
    copied_usage: TokenUsage

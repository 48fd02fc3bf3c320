"""Each agent framework's message format. Formats are recognised by the shape of values, not by names."""

from dbos_tui.agents.message_formats.google_adk import GOOGLE_ADK
from dbos_tui.agents.message_formats.openai_agents import OPENAI_AGENTS
from dbos_tui.agents.message_formats.pydantic_ai import PYDANTIC_AI
from dbos_tui.agents.message_formats.vercel_ai import VERCEL_AI
from dbos_tui.agents.shapes import ModelReply
from dbos_tui.model.transcript import Turn
from dbos_tui.model.values import Value

MESSAGE_FORMATS = (PYDANTIC_AI, OPENAI_AGENTS, GOOGLE_ADK, VERCEL_AI)


def reply_in(value: Value) -> ModelReply | None:
    """Parse a value as a model reply of any known framework, or return None."""
    return next((reply for each in MESSAGE_FORMATS if (reply := each.reply(value))), None)


def message_in(value: Value) -> list[Turn] | None:
    """Parse a value as one message of a history, in any known format, or return None."""
    return next((turns for each in MESSAGE_FORMATS if (turns := each.message(value)) is not None), None)


def is_model_step_name(name: str) -> bool:
    """Return whether a known framework gives this name to its steps that call a model."""
    return any(each.step_name.fullmatch(name[-300:]) for each in MESSAGE_FORMATS)

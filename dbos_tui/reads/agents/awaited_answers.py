"""The answer, such as an approval, that a Pydantic AI agent waits for. Each wait has a topic of its own."""

from dataclasses import dataclass, replace

from dbos_tui import payloads
from dbos_tui.agents.message_formats import is_model_step_name
from dbos_tui.agents.replay_hazards import tool_rounds, unanswered_request
from dbos_tui.db.connection import Connection
from dbos_tui.db.queries.steps.histories import read_histories, read_outputs
from dbos_tui.frameworks import framework_hazards, pydantic_ai
from dbos_tui.frameworks.declaration import Operation
from dbos_tui.model.diagnosis import Evidence, Reason, Remedy
from dbos_tui.model.hazards import Hazard, HazardKind, WayForward
from dbos_tui.model.value_lookup import at, fields
from dbos_tui.model.values import Value
from dbos_tui.model.words import listed
from dbos_tui.model.workflow import Workflow
from dbos_tui.reads.hazards.effects_outside_steps import read_replies

CALLS_SHOWN = 5


@dataclass(frozen=True)
class AwaitedAnswer:
    """An answer, such as an approval of tool calls, that an agent has asked for and not received."""

    topic: str
    asked_at: int  # the step that handed out the token
    tools: dict[str, str]  # by call ID, those of the reply that it waits to have approved

    @property
    def example(self) -> str:
        """Return a JSON message that the agent would accept, with placeholders for what cannot be known."""
        if not self.tools:
            return '{"payload": ANSWER}'
        return pydantic_ai.approval_message(list(self.tools) if len(self.tools) == 1 else ["CALL_ID"])

    def accepts(self, message: Value) -> bool:
        """Return whether a message is a valid answer, and names only calls that await approval."""
        if not pydantic_ai.is_answer(message):
            return False
        if not self.tools or "error" in fields(message):
            return True
        answered = {call for part in ("approvals", "calls") for call in fields(at(message, "payload", part))}
        return bool(answered) and answered <= self.tools.keys()


def awaited_answer(db: Connection, workflow: Workflow) -> AwaitedAnswer | None:
    """Return the answer that a Pydantic AI workflow is waiting for, or None."""
    if not workflow.is_active or not db.schema.has("operation_outputs", "function_name"):
        return None
    steps = dict(read_histories(db, [workflow.id], errors=False))[workflow.id].steps
    if (asked := unanswered_request(steps)) is None:
        return None
    outputs = read_outputs(db, {workflow.id: [asked.function_id - 1, asked.function_id]})[workflow.id]
    key, at_once = (
        payloads.decode(outputs[n]).value if n in outputs else None
        for n in (asked.function_id - 1, asked.function_id)
    )
    if not isinstance(key, str) or at_once is not None:
        return None
    last_reply = [step.function_id for step in steps if is_model_step_name(step.name)][-1:]
    wanted = {workflow.id: last_reply} if pydantic_ai.asks_for_approval(asked.name) else {}
    rounds = tool_rounds(steps, read_replies(db, wanted)[workflow.id])
    tools = {call.call_id or "": call.name or "" for each in rounds for call in each.calls}
    return AwaitedAnswer(pydantic_ai.answer_topic(key), asked.function_id, tools)


def message_hazards(
    workflow: Workflow, awaited: AwaitedAnswer | None, topic: str | None, message: Value
) -> list[Hazard]:
    """Return the hazards of sending this message to a workflow whose framework expects a certain format."""
    if awaited is None or topic != awaited.topic or awaited.accepts(message):
        return framework_hazards(workflow, Operation.SEND)
    summary = "Pydantic AI cannot use this as the answer, and the wait would end without one"
    return [Hazard(HazardKind.WRONG_SHAPE, summary, ways=(WayForward(f"send {awaited.example}"),))]


def waiting_for_answer(reason: Reason, workflow: Workflow, awaited: AwaitedAnswer) -> Reason:
    """Return a "waiting for a message" reason, rewritten to say what the agent awaits and how to send it."""
    tools = listed(sorted(set(awaited.tools.values())), CALLS_SHOWN)
    if not tools:
        what = "an answer that its agent asked for"
    else:
        what = (
            f"approval of its call of {tools}"
            if len(awaited.tools) == 1
            else f"approval of calls among {tools}"
        )
    calls = [
        Evidence(f"Call {call} is to {tool}") for call, tool in list(awaited.tools.items())[:CALLS_SHOWN]
    ]
    return replace(
        reason,
        summary=f"It is waiting for {what}.",
        evidence=(Evidence(f"Step {awaited.asked_at} asked for it", workflow.id), *calls),
        certain=True,
        remedy=Remedy(f"To agree, send {awaited.example}", "workflow send", (workflow.id,), blanks=("JSON",)),
    )

"""What goes wrong when an agent's run is replayed from its recorded steps.

A replay takes each model reply from its step, and then calls the tools that the reply asks for. Only a
tool that is a step or a child workflow is spared from running again.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

from dbos_tui.agents.conversation import ANY_TOOL, tool_key
from dbos_tui.agents.histories import with_results
from dbos_tui.agents.message_formats import is_model_step_name
from dbos_tui.agents.shapes import ModelReply
from dbos_tui.frameworks import pydantic_ai
from dbos_tui.model.hazards import Hazard, HazardKind, WayForward
from dbos_tui.model.restart import Checkpoint, KeptSteps
from dbos_tui.model.transcript import Turn, TurnRole, TurnState
from dbos_tui.model.words import listed
from dbos_tui.sdk.built_in_steps import RECEIVE

_HANDOFF = "transfer_to_"  # these "tools" only choose the next agent
_NAMES_SHOWN = 5


@dataclass(frozen=True)
class ToolRound:
    """The tool calls of one model reply, and the steps from there until the next model step."""

    reply_id: int
    calls: Sequence[Turn]
    steps: Sequence[Checkpoint]


def tool_rounds(steps: Sequence[Checkpoint], replies: Mapping[int, ModelReply]) -> list[ToolRound]:
    """Return a ToolRound (tool calls, and the steps after them) for each model reply that called tools.

    `replies` is keyed by step ID. Tools that the model's provider ran itself are left out.
    """
    rounds = []
    following: list[Checkpoint] = []
    for step in steps:
        if not is_model_step_name(step.name):
            following.append(step)
            continue
        following = []
        turns = with_results(replies[step.function_id].turns) if step.function_id in replies else []
        if calls := [
            turn for turn in turns if turn.role is TurnRole.TOOL and turn.state is TurnState.MISSING
        ]:
            rounds.append(ToolRound(step.function_id, calls, following))
    return rounds


def repeated_tool_calls(
    steps: Sequence[Checkpoint], rounds: Sequence[ToolRound], harmless: Collection[str]
) -> Iterator[Hazard]:
    """Yield a hazard if an agent called a tool outside any step, since a replay would call it again.

    Tools named in `harmless` are ignored.
    """
    step_keys = {tool_key(step.name) for step in steps if _may_be_a_tool(step.name)}
    first_calls: dict[str, int] = {}
    for each in rounds:
        for name in _calls_without_steps(each, step_keys):
            if name not in harmless:
                first_calls.setdefault(name, each.reply_id)
    if names := sorted(first_calls):
        first = next(iter(first_calls))
        tools, several = listed(names, _NAMES_SHOWN), len(names) > 1
        what = (
            f"tools {tools} again, which are not steps"
            if several
            else f"tool {tools} again, which is not a step"
        )
        only_reads = f"if {tools} can safely run twice, or {'do' if several else 'does'} all writing in steps"
        yield Hazard(
            HazardKind.OUTSIDE_STEPS,
            f"a replay would call the {what}",
            f"the model's reply at step {first_calls[first]} called {first}",
            (WayForward(only_reads, {"harmless": tuple(names)}),),
        )


def _may_be_a_tool(step_name: str) -> bool:
    return not (step_name.startswith("DBOS.") or is_model_step_name(step_name))


def _calls_without_steps(each: ToolRound, step_keys: Collection[str]) -> list[str]:
    """Return the names of the tools that one model reply called and that ran as neither a step nor a
    child.
    """
    if len(each.calls) == 1 and unanswered_request(each.steps):
        return []  # it is still waiting for its approval, so it has not run
    children = [step.child_id or "" for step in each.steps if pydantic_ai.starts_child_tool(step.name)]
    names = [
        call.name or ""
        for call in each.calls
        if not any(pydantic_ai.is_child_of_call(child, call.call_id or "") for child in children)
    ]
    left = [
        n
        for n in names
        if not n.startswith(_HANDOFF) and not any(_is_step_of_tool(n, key) for key in step_keys)
    ]
    # MCP steps do not name their tool, and nor does a child that a retry has given a new ID.
    renamed_children = len(children) - (len(each.calls) - len(names))
    unnamed_steps = renamed_children + sum(tool_key(step.name) == ANY_TOOL for step in each.steps)
    if len(set(left)) == 1:  # only that tool can have started a child workflow of no tool's name
        unnamed_steps += _other_children(each)
    return left if len(left) > unnamed_steps else []


def _other_children(each: ToolRound) -> int:
    """Count the child workflows started after a model reply that are not named after a tool that it
    called.
    """
    return sum(
        not any(_is_step_of_tool(call.name or "", tool_key(step.name)) for call in each.calls)
        for step in each.steps
        if step.child_id and _may_be_a_tool(step.name) and not pydantic_ai.starts_child_tool(step.name)
    )


def _is_step_of_tool(tool_name: str, step_key: str) -> bool:
    """Return whether the step is the tool, or is named after it as `refund_step` is after `refund`."""
    key = tool_key(tool_name)
    return step_key in (key, f"{key}step", f"{key}impl", f"do{key}", f"run{key}")


def unanswered_request(steps: Sequence[Checkpoint]) -> Checkpoint | None:
    """Return the step that asked for an approval or another answer, if none has been received since."""
    for step in reversed(steps):
        if step.name == RECEIVE:
            return None
        if pydantic_ai.hands_out_token(step.name) and not step.failed:
            return step
    return None


def fork_hazards(
    steps: Sequence[Checkpoint], rounds: Sequence[ToolRound], cut: KeptSteps
) -> Iterator[Hazard]:
    """Yield the hazards of forking a Pydantic AI run, which ties waits and child tools to its workflow ID."""
    if asked := unanswered_request([step for step in steps if cut.keeps(step.function_id)]):
        yield Hazard(
            HazardKind.OUTSIDE_STEPS,
            "the answer that it waits for would go to the original workflow, whose ID is in the token",
            f"step {asked.function_id} handed out the token",
            (WayForward("to ask again", {"step": str(asked.function_id - 1)}),),
        )
    for each in rounds:
        starts = [step for step in each.steps if pydantic_ai.starts_child_tool(step.name)]
        if len(starts) > 1 and any(cut.keeps(step.function_id) for step in starts):
            yield Hazard(
                HazardKind.DIVERGES,
                "under a new ID, Pydantic AI can hand parallel child tools each other's results",
                f"the model's reply at step {each.reply_id} called {len(starts)} of them",
                (WayForward("if all of them can safely run again", {"step": str(starts[0].function_id)}),),
            )
            return

"""Builds one ordered conversation from a workflow's steps and those of its children."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from dbos_tui import payloads
from dbos_tui.agents.histories import TurnList, guess_prompt, history_in, split_off_prompt, with_results
from dbos_tui.agents.message_formats import is_model_step_name, reply_in
from dbos_tui.agents.shapes import ModelReply, shortened_error
from dbos_tui.agents.streams import UNREADABLE, StoredReplies, stream_turns
from dbos_tui.frameworks import is_plumbing, pydantic_ai
from dbos_tui.model import status
from dbos_tui.model.stored import Stored
from dbos_tui.model.times import SECOND
from dbos_tui.model.transcript import Turn, TurnRole, TurnState
from dbos_tui.model.values import Value
from dbos_tui.model.workflow import Payloads, Step, StreamValue, Workflow
from dbos_tui.payloads.notation import titled
from dbos_tui.sdk.steps import StepKind, kind_of

NO_PROMPT = "the prompt is not stored"
NO_RESULT = "its result is not stored"
NO_RESULT_YET = "no result yet"
UNPAIRED = "its result cannot be matched to a step"
CHILD_UNREAD = "its child workflow was not read, or is gone"

_SHOWN = (StepKind.WORK, StepKind.CHILD_START, StepKind.RECEIVE, StepKind.GET_EVENT)
ANY_TOOL = "calltool"  # Pydantic AI's steps for MCP tools all have this name


@dataclass
class WorkflowTree:
    """A workflow with its payloads, steps, stream values and child workflows."""

    workflow: Workflow
    own: Payloads
    steps: Sequence[Step]
    stream_values: Sequence[StreamValue] = ()
    children: Mapping[int, "WorkflowTree"] = field(default_factory=dict)  # by the step that started each

    @cached_property
    def has_conversation(self) -> bool:
        """Return whether this workflow or any descendant has a step that called a model."""
        own = any(_reply_of(step) is not None for step in self.steps)
        return own or any(child.has_conversation for child in self.children.values())


def conversation(run: WorkflowTree) -> list[Turn]:
    """Return the run's prompts, model replies, tool calls and other steps as turns, in order."""
    builder = _ConversationBuilder(is_inner=False)
    builder.add(run, copied=False)
    return list(_with_missing_prompts(builder.finished()))


def _value(stored: Stored | None) -> Value:
    return payloads.decode(stored).value if stored else None


def _reply_of(step: Step) -> ModelReply | None:
    """Return the model reply that a step recorded, or None if the step did not call a model."""
    if step.child_id or step.name.startswith("DBOS."):
        return None
    output = payloads.decode(step.output) if step.output and not step.error else None
    if output and output.readable:
        return reply_in(output.value)
    if not is_model_step_name(step.name):
        return None
    turn = Turn(TurnRole.ASSISTANT)
    _set_outcome(turn, step.output, step.error)
    return ModelReply([turn], None)


def _set_outcome(turn: Turn, output: Stored | None, error: Stored | None) -> None:
    """Set a turn's state, and its result or error, from what a step or a child workflow stored."""
    turn.state = TurnState.DONE
    if error:
        payload = payloads.decode(error)
        root = payloads.root_error(payload)
        # Undecoded text cannot be searched for secrets.
        turn.error = titled(root.type, shortened_error(root.message)) if payload.readable else root.type
        turn.state = TurnState.FAILED
    elif output and output.size:
        payload = payloads.decode(output)
        turn.result = payload.value
        if not payload.readable:
            turn.state, turn.why_missing = TurnState.MISSING, UNREADABLE


def tool_key(name: str) -> str:
    """Return a key for matching a tool to its step: the name's last part, without case or separators."""
    return name.rpartition(".")[2].replace("_", "").replace("-", "").casefold()


def _outcome_key(call: Turn) -> Hashable:
    """Return a key that is equal for tool calls with the same workflow, name, state and result."""
    return call.workflow_id, call.name, call.state, repr(call.result)


def _is_shared_with_original(parent: WorkflowTree, step: Step, child: WorkflowTree) -> bool:
    """Return whether a fork's child is the original workflow's child, and so did not run again.

    A retry copies the step that started a failed child, but points it at a new fork of that child.
    """
    is_new = child.workflow.created_at >= parent.workflow.created_at - SECOND  # SQLite may round to seconds
    return step.copied and not (child.workflow.forked_from and is_new)


class _ConversationBuilder:
    """Collects the turns of one conversation. A child workflow continues it, unless a tool started that
    child.
    """

    def __init__(self, *, is_inner: bool) -> None:
        self._is_inner = is_inner
        self._turns = TurnList()
        self._inner: dict[Turn, list[Turn]] = {}

    def finished(self) -> list[Turn]:
        """Return all turns, with each tool's nested conversation right after its call."""
        for turn in self._turns.all:
            if turn.state is TurnState.MISSING and not turn.why_missing:
                turn.why_missing = NO_RESULT
        return [each for turn in self._turns.all for each in (turn, *self._inner.get(turn, ()))]

    def add(self, run: WorkflowTree, *, copied: bool) -> None:
        """Append the turns of a workflow and its children. `copied` marks them as inherited by a fork."""
        if run.has_conversation:
            self._add_prompt(run, _value(run.own.input), None)
        calls: list[Turn] = []
        since_reply: list[Step] = []
        replies: list[str] = []
        for step in run.steps:
            if (reply := _reply_of(step)) is None:
                since_reply.append(step)
                continue
            self._add_steps(run, since_reply, calls, copied)
            turns = self._add_reply(run, step, reply, copied)
            calls, since_reply = [turn for turn in turns if turn.role is TurnRole.TOOL], []
            replies += (turn.text for turn in turns if turn.role is TurnRole.ASSISTANT)
        self._add_steps(run, since_reply, calls, copied)
        for call in calls if run.workflow.is_active else ():
            if call.state is TurnState.MISSING and not call.why_missing:
                call.state, call.why_missing = TurnState.WAITING, NO_RESULT_YET
        if run.has_conversation:
            self._merge_history(run, history_in(_value(run.own.output)))
        stored_replies = StoredReplies(replies)
        for turn in stream_turns(run.stream_values):
            had_text = bool(turn.text)
            turn.workflow_id, turn.text = run.workflow.id, stored_replies.removed_from(turn.text)
            self._turns.extend([turn] if turn.text or not had_text else [])

    def _add_prompt(self, run: WorkflowTree, value: Value, step: Step | None) -> bool:
        """Add the history and the prompt found in a workflow's input or in a message. Return whether it
        had any.
        """
        earlier, asked = split_off_prompt(history_in(value))
        if not any(turn.role is TurnRole.USER for turn in asked) and (guess := guess_prompt(value)):
            asked.append(guess)
        for turn in asked:
            turn.step = step
        if not self._is_inner:  # an agent within a tool may be handed all that its caller has said
            self._merge_history(run, earlier)
        if earlier or self._turns.all:
            asked = [turn for turn in asked if turn.role is TurnRole.USER] or asked
        self._merge_history(run, asked)
        return bool(earlier or asked)

    def _merge_history(self, run: WorkflowTree, history: list[Turn]) -> None:
        """Merge a stored message history into the turns, and correct tool results that were guessed
        wrongly.
        """
        for turn in history:
            turn.workflow_id = run.workflow.id
        guesses = self._turns.merge(history)
        self._relink_steps(
            {turn: was for turn, was in guesses.items() if _outcome_key(turn) != _outcome_key(was)}
        )

    def _relink_steps(self, corrected: Mapping[Turn, Turn]) -> None:
        """Give each corrected tool call the step and duration of the step that really returned its
        result.

        `corrected` maps each call whose guessed result a stored message history replaced to a copy of it
        from before.
        """
        by_outcome: dict[Hashable, list[Turn]] = defaultdict(list)
        for turn, was in corrected.items():
            by_outcome[_outcome_key(was)].append(turn)
        sources = {turn: found.pop() for turn in corrected if (found := by_outcome[_outcome_key(turn)])}
        for turn in corrected:
            source = corrected[sources[turn]] if turn in sources else Turn(TurnRole.TOOL)
            turn.step, turn.took = source.step, source.took
        if len(sources) == len(corrected):
            self._inner |= {turn: self._inner.get(source, []) for turn, source in sources.items()}

    def _add_reply(self, run: WorkflowTree, step: Step, reply: ModelReply, copied: bool) -> list[Turn]:
        """Append and return the turns of one model reply, with its tokens and duration."""
        turns = with_results(reply.turns)
        spoken = next((turn for turn in turns if turn.role is TurnRole.ASSISTANT), None)
        if spoken is None:  # it only called tools, but its time and tokens need a place
            spoken = Turn(TurnRole.ASSISTANT)
            turns.insert(sum(turn.role is TurnRole.THINKING for turn in turns), spoken)
        spoken.usage, spoken.model, spoken.took = reply.usage, reply.model, step.took
        for turn in turns:
            turn.workflow_id, turn.step, turn.copied = run.workflow.id, step, copied or step.copied
        self._turns.extend(turns)
        return turns

    def _add_steps(
        self, run: WorkflowTree, steps: Sequence[Step], calls: Sequence[Turn], copied: bool
    ) -> None:
        """Add the steps between two model replies, as the results of `calls` or as turns of their own."""
        paired = _calls_by_step([call for call in calls if call.state is TurnState.MISSING], steps)
        for step in steps:
            kind, child = kind_of(step, None), run.children.get(step.function_id)
            child_copied = copied or bool(child and _is_shared_with_original(run, step, child))
            if child and child.has_conversation and not calls:
                self.add(child, copied=child_copied)
                continue
            may_be_prompt = kind is StepKind.RECEIVE and not calls and run.has_conversation
            is_shown = kind in _SHOWN and (step.failed or not is_plumbing(step.name, run.workflow.framework))
            if not is_shown or (may_be_prompt and self._add_prompt(run, _value(step.output), step)):
                continue
            if (turn := paired.get(step.function_id)) is None:
                self._turns.extend([turn := Turn(TurnRole.STEP, name=step.name.removeprefix("DBOS."))])
            turn.workflow_id, turn.step, turn.copied = run.workflow.id, step, copied or step.copied
            if kind is StepKind.CHILD_START and not step.error:
                self._set_outcome_from_child(turn, child, child_copied)
            else:
                turn.took = step.took
                _set_outcome(turn, step.output, step.error)

    def _set_outcome_from_child(self, turn: Turn, child: WorkflowTree | None, copied: bool) -> None:
        """Set a turn's outcome from the child workflow that it started, and nest that child's
        conversation.
        """
        if child is None:
            turn.state, turn.why_missing = TurnState.MISSING, CHILD_UNREAD
            return
        turn.took = child.workflow.took or None  # SQLite may round to seconds
        _set_outcome(turn, child.own.output, child.own.error)
        if pydantic_ai.starts_child_tool(child.workflow.name):
            turn.result = pydantic_ai.child_tool_result(turn.result)
        if child.workflow.is_active:
            turn.state, turn.why_missing = TurnState.WAITING, NO_RESULT_YET
        elif child.workflow.status != status.SUCCESS and not turn.error:
            turn.state, turn.error = TurnState.FAILED, child.workflow.status
        if child.has_conversation:
            inner = _ConversationBuilder(is_inner=True)
            inner.add(child, copied=copied)
            self._inner[turn] = inner.finished()
            for each in self._inner[turn]:
                each.depth += 1


def _calls_by_step(calls: Sequence[Turn], steps: Sequence[Step]) -> dict[int, Turn]:
    """Return, by step ID, the tool call that each step ran.

    Several calls of one tool can be matched only by order, and are marked as inferred if they differ.
    """
    paired = _child_tool_calls_by_step(calls, steps)
    taken = set(paired.values())
    calls = [call for call in calls if call not in taken]
    calls_by_key: dict[str, list[Turn]] = defaultdict(list)
    steps_by_key: dict[str, list[int]] = defaultdict(list)
    for step in steps:
        if kind_of(step, None) in (StepKind.WORK, StepKind.CHILD_START):
            steps_by_key[tool_key(step.name)].append(step.function_id)
    for call in calls:
        key = tool_key(call.name or "")
        calls_by_key[key if key in steps_by_key else ANY_TOOL].append(call)
    for key, these in calls_by_key.items():
        if len(ids := steps_by_key.get(key, [])) == len(these):
            paired |= zip(ids, these, strict=True)
            differ = len({(call.name, repr(call.arguments)) for call in these}) > 1
            for call in these:
                call.inferred = differ
        elif ids:
            for call in these:
                call.why_missing = UNPAIRED
    return paired


def _child_tool_calls_by_step(calls: Sequence[Turn], steps: Sequence[Step]) -> dict[int, Turn]:
    """Return, by step ID, the tool calls that Pydantic AI ran as child workflows.

    A child workflow's ID ends in the ID of its tool call.
    """
    starts = [step for step in steps if pydantic_ai.starts_child_tool(step.name)]
    paired = {
        step.function_id: call
        for step in starts
        for call in calls
        if pydantic_ai.is_child_of_call(step.child_id or "", call.call_id or "")
    }
    # A retry gives a failed child a new ID.
    steps_left = [step.function_id for step in starts if step.function_id not in paired]
    calls_left = [call for call in calls if call not in paired.values()]
    return paired | {steps_left[0]: calls_left[0]} if len(steps_left) == len(calls_left) == 1 else paired


def _with_missing_prompts(turns: Sequence[Turn]) -> Iterator[Turn]:
    """Yield the turns, with a placeholder prompt before each reply that follows neither a prompt nor a
    tool.
    """
    last: dict[int, Turn] = {}  # by depth
    for turn in turns:
        last = {depth: each for depth, each in last.items() if depth <= turn.depth}
        previous = last.get(turn.depth)
        is_reply = turn.step and turn.role in (TurnRole.ASSISTANT, TurnRole.THINKING)
        answered = previous and previous.role is TurnRole.ASSISTANT and previous.state is TurnState.DONE
        if is_reply and (previous is None or (answered and previous.step is not turn.step)):
            yield Turn(
                TurnRole.USER,
                state=TurnState.MISSING,
                why_missing=NO_PROMPT,
                workflow_id=turn.workflow_id,
                depth=turn.depth,
            )
        if turn.role not in (TurnRole.STEP, TurnRole.STREAM, TurnRole.SYSTEM):
            last[turn.depth] = turn
        yield turn

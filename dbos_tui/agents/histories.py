"""Finds prompts and message histories, which are stored in inputs, outputs and messages but never in
steps.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Container, Hashable, Iterable, Mapping, Sequence
from dataclasses import replace

from dbos_tui.agents.message_formats import message_in
from dbos_tui.model.transcript import Turn, TurnRole, TurnState
from dbos_tui.model.value_lookup import fields, items
from dbos_tui.model.values import Arguments, Value

DEEPEST_HISTORY = 4
PROMPT_NAMES = ("prompt", "user_prompt", "question", "message", "query", "user_input", "msg", "task", "text")

_PROMPT_ROLES = (TurnRole.SYSTEM, TurnRole.USER)


def history_in(value: Value, depth: int = DEEPEST_HISTORY) -> list[Turn]:
    """Return the longest message history within a value, followed by any prompt that stands beside it."""
    if (alone := message_in(value)) is not None:
        return alone
    inside = [*value.args, *value.kwargs.values()] if isinstance(value, Arguments) else items(value)
    inside = inside or list(fields(value).values())
    messages = [turns for each in inside if (turns := message_in(each)) is not None]
    direct = [turn for turns in messages for turn in turns]
    if items(value) and 2 * len(messages) > len(inside):
        return with_results(direct)
    deeper = (history_in(each, depth - 1) for each in inside if depth and message_in(each) is None)
    longest = max(deeper, key=len, default=[])
    return longest + [turn for turn in direct if turn.role in _PROMPT_ROLES or not longest]


def with_results(parts: Sequence[Turn]) -> list[Turn]:
    """Return the turns with each tool result merged into the turn of its call."""
    turns: list[Turn] = []
    calls: dict[str | None, Turn] = {}
    for part in parts:
        if part.role is not TurnRole.TOOL or part.name is not None:
            turns.append(part)
            calls |= {part.call_id: part} if part.call_id else {}
        elif call := calls.get(part.call_id):
            _copy_result(call, part)
    return turns


def guess_prompt(value: Value) -> Turn | None:
    """Guess the prompt in a workflow's input: text under a name such as `prompt`, or its only prose."""
    if isinstance(value, Arguments):
        given, named = [*value.args, *value.kwargs.values()], dict(value.kwargs)
    else:
        given, named = [value], {}
    for each in given:
        named = {**fields(each), **named}
    texts = [text for name in PROMPT_NAMES if isinstance(text := named.get(name), str)][:1]
    if not texts:
        texts = [each for each in given if isinstance(each, str)]
        texts = [each for each in texts if " " in each or (len(texts) == 1 and _is_a_word(each))]
    return (
        Turn(TurnRole.USER, texts[0].strip(), inferred=True) if len(texts) == 1 and texts[0].strip() else None
    )


def _is_a_word(text: str) -> bool:
    return text.rstrip(".?!？。！").isalpha()


def split_off_prompt(history: Sequence[Turn]) -> tuple[list[Turn], list[Turn]]:
    """Split a history into the answered part and the user and system turns at its end."""
    end = len(history)
    while end and history[end - 1].role in _PROMPT_ROLES:
        end -= 1
    return list(history[:end]), list(history[end:])


class TurnList:
    """The turns of a conversation so far, indexed so that merging a history does not revisit them all."""

    def __init__(self) -> None:
        self.all: list[Turn] = []
        self._places: dict[Hashable, list[int]] = defaultdict(list)  # ascending, by `_identity`

    def extend(self, turns: Iterable[Turn]) -> None:
        for turn in turns:
            self._places[_identity(turn)].append(len(self.all))
            self.all.append(turn)

    def merge(self, history: Sequence[Turn]) -> dict[Turn, Turn]:
        """Insert the turns that only the history has, and fill in the results of tool calls from it.

        Return each call whose result had been a guess, with a copy of it from before. Replies and calls are
        matched from the newest back. A prompt is sought only just before the reply that follows it, so that a
        second "yes" is not taken for the first.
        """
        turns = self.all
        before: dict[int, list[Turn]] = defaultdict(list)
        replaced: set[int] = set()
        guesses = []
        end, history_keys = len(turns), set(map(_identity, history))
        for message in reversed(history):
            known = self._places.get(_identity(message), [])
            found = known[nearest - 1] if (nearest := bisect_left(known, end)) else None
            if message.role in _PROMPT_ROLES:
                while 0 < end < len(turns) and _leads_up_to(turns[end], turns[end - 1], history_keys):
                    end -= 1
                start = _after_last_reply(turns, end)
                found = found if found is not None and found >= start else None
                if found is None and message.role is TurnRole.USER:  # a guess may be a part of the prompt
                    guessed = (at for at in range(start, end) if turns[at].inferred)
                    replaced.update(at for at in guessed if turns[at].text in message.text)
            if found is None:
                before[end].append(message)
                continue
            end, turn = found, turns[found]
            if turn.role is not TurnRole.TOOL:
                turn.inferred = turn.inferred and message.inferred
            elif turn.inferred or turn.state in (TurnState.MISSING, TurnState.WAITING):
                guesses += [(turn, replace(turn))] if turn.inferred else []
                _copy_result(turn, message)
        self._rewrite(before, replaced)
        return dict(reversed(guesses))

    def _rewrite(self, before: Mapping[int, Sequence[Turn]], removed: Collection[int]) -> None:
        """Insert each list in `before` (given last turn first) at its index, and drop the turns at
        `removed`.
        """
        start = min((*before, *removed), default=len(self.all))
        tail = self.all[start:]
        del self.all[start:]
        for turn in tail:
            self._places[_identity(turn)].pop()
        for place, turn in enumerate(tail, start):
            self.extend(reversed(before.get(place, ())))
            self.extend([] if place in removed else [turn])
        self.extend(reversed(before.get(start + len(tail), ())))


def _leads_up_to(later: Turn, turn: Turn, history_keys: Container[Hashable]) -> bool:
    """Return whether `turn` is a tool call or reply that preceded `later` and is missing from the
    history.

    Many stored message histories omit tool calls.
    """
    if later.role in _PROMPT_ROLES or turn.role in _PROMPT_ROLES or _identity(turn) in history_keys:
        return False
    return turn.role is not TurnRole.ASSISTANT or later.role is TurnRole.TOOL


def _after_last_reply(turns: Sequence[Turn], end: int) -> int:
    """Return the index just past the last model or tool turn before `end`."""
    while end and turns[end - 1].role in (*_PROMPT_ROLES, TurnRole.STEP, TurnRole.STREAM):
        end -= 1
    return end


def _identity(turn: Turn) -> Hashable:
    """Return the key by which a history's turn is matched with a recorded one."""
    return turn.role, turn.text, turn.name, turn.call_id, turn.depth


def _copy_result(call: Turn, answer: Turn) -> None:
    """Copy a tool's result or error into the turn of its call."""
    if answer.state is not TurnState.MISSING:
        call.state, call.why_missing, call.inferred = answer.state, None, False
        call.result, call.error = answer.result, answer.error

"""Prompts and earlier messages. No step stores them: only a workflow's input or output, or a message."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Container, Hashable, Sequence

from dbos_tui.agents.message_formats import message_in
from dbos_tui.model.transcript import Role, State, Turn
from dbos_tui.model.value_lookup import fields, items
from dbos_tui.model.values import Arguments, Value

DEEPEST_HISTORY = 4
PROMPT_NAMES = ("prompt", "user_prompt", "question", "message", "query", "user_input", "msg", "task", "text")

_ASKING = (Role.SYSTEM, Role.USER)


def history_in(value: Value, depth: int = DEEPEST_HISTORY) -> list[Turn]:
    """The longest list of messages in it. Then any message beside that list, such as the new prompt."""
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
    return longest + [turn for turn in direct if turn.role in _ASKING or not longest]


def with_results(parts: Sequence[Turn]) -> list[Turn]:
    """Each tool's answer goes into the turn of its call."""
    turns: list[Turn] = []
    calls: dict[str | None, Turn] = {}
    for part in parts:
        if part.role is not Role.TOOL or part.name is not None:
            turns.append(part)
            calls |= {part.call_id: part} if part.call_id else {}
        elif call := calls.get(part.call_id):
            _answer(call, part)
    return turns


def prompt_in(value: Value) -> Turn | None:
    """A guess: the text with a prompt's name, or else the only one that reads like words."""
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
    return Turn(Role.USER, texts[0].strip(), inferred=True) if len(texts) == 1 and texts[0].strip() else None


def _is_a_word(text: str) -> bool:
    return text.rstrip(".?!？。！").isalpha()


def split_off_prompt(history: Sequence[Turn]) -> tuple[list[Turn], list[Turn]]:
    """What has been answered, and what is still asked at its end."""
    end = len(history)
    while end and history[end - 1].role in _ASKING:
        end -= 1
    return list(history[:end]), list(history[end:])


def merged(turns: Sequence[Turn], history: Sequence[Turn]) -> list[Turn]:
    """The turns, with whatever only the history knows in its place.

    Replies and calls are matched from the newest back. A prompt is sought only just before the reply that
    follows it, so that a second "yes" is not taken for the first.
    """
    places: dict[Hashable, list[int]] = defaultdict(list)
    for place, turn in enumerate(turns):
        places[_identity(turn)].append(place)
    before: dict[int, list[Turn]] = defaultdict(list)
    replaced = set()
    end, told_of = len(turns), set(map(_identity, history))
    for told in reversed(history):
        known = places.get(_identity(told), [])
        found = known[nearest - 1] if (nearest := bisect_left(known, end)) else None
        if told.role in _ASKING:
            while 0 < end < len(turns) and _leads_up_to(turns[end], turns[end - 1], told_of):
                end -= 1
            start = _after_last_reply(turns, end)
            found = found if found is not None and found >= start else None
            if found is None and told.role is Role.USER:  # the guess was only a part of the real prompt
                replaced |= {
                    at for at in range(start, end) if turns[at].inferred and turns[at].text in told.text
                }
        if found is None:
            before[end].append(told)
            continue
        end, turn = found, turns[found]
        if turn.role is not Role.TOOL:
            turn.inferred = turn.inferred and told.inferred
        elif turn.inferred or turn.state in (State.MISSING, State.WAITING):
            _answer(turn, told)
    result: list[Turn] = []
    for place in range(len(turns) + 1):
        result += reversed(before.get(place, ()))
        result += turns[place : place + 1] if place not in replaced else ()
    return result


def _leads_up_to(later: Turn, turn: Turn, told_of: Container[Hashable]) -> bool:
    """Whether it is work on the same prompt that the history leaves out, as many do with tool calls."""
    if later.role in _ASKING or turn.role in _ASKING or _identity(turn) in told_of:
        return False
    return turn.role is not Role.ASSISTANT or later.role is Role.TOOL


def _after_last_reply(turns: Sequence[Turn], end: int) -> int:
    while end and turns[end - 1].role in (*_ASKING, Role.STEP, Role.STREAM):
        end -= 1
    return end


def _identity(turn: Turn) -> Hashable:
    return turn.role, turn.text, turn.name, turn.call_id, turn.depth


def _answer(call: Turn, answer: Turn) -> None:
    if answer.state is not State.MISSING:
        call.state, call.why_missing, call.inferred = answer.state, None, False
        call.result, call.error = answer.result, answer.error

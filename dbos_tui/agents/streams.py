"""Turns a workflow's stream values into conversation turns, joining chunks of text."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator
from itertools import groupby

from dbos_tui import payloads
from dbos_tui.model.transcript import Turn, TurnRole, TurnState
from dbos_tui.model.value_lookup import at, text_at
from dbos_tui.model.values import Payload, Value
from dbos_tui.model.workflow import StreamValue

UNREADABLE = "its value cannot be read here"
INDEXED_CHARS = 64


def stream_turns(values: Iterable[StreamValue]) -> Iterator[Turn]:
    """Yield a turn for each run of text chunks, and one for each other value. `call_id` holds its offset."""
    decoded = (
        (item, payloads.decode(item.value)) for item in values if not payloads.is_stream_end(item.value)
    )
    chunks = ((item, payload, _text_of(payload.value)) for item, payload in decoded)
    for (key, is_text), group in groupby(chunks, lambda each: (each[0].key, each[2] is not None)):
        run = list(group)
        if is_text:
            text = "".join(text or "" for _, _, text in run)
            yield Turn(TurnRole.STREAM, text, key, str(run[0][0].offset))
        else:
            yield from (_value_turn(item, payload) for item, payload, _ in run)


def _text_of(value: Value) -> str | None:
    """Return the text of a streamed chunk, or None if the value is not text."""
    if isinstance(value, str):
        return value
    if at(value, "type") in ("text-delta", "response.output_text.delta"):
        return text_at(value, "delta") or text_at(value, "text") or ""
    return text_at(value, "delta", "content_delta")


def _value_turn(item: StreamValue, payload: Payload) -> Turn:
    """Return the turn for a stream value that is not text."""
    turn = Turn(TurnRole.STREAM, name=item.key, call_id=str(item.offset), result=payload.value)
    if not payload.readable:
        turn.state, turn.why_missing = TurnState.MISSING, UNREADABLE
    return turn


class StoredReplies:
    """The texts of a workflow's model replies, in order, which its streams may repeat."""

    def __init__(self, replies: Iterable[str]) -> None:
        # By a reply's beginning, so that a stream is not compared with every reply: its places, by its text.
        self._places: dict[str, dict[str, list[int]]] = {}
        for place, reply in enumerate(replies):
            self._places.setdefault(reply[:INDEXED_CHARS], {}).setdefault(reply, []).append(place)

    def removed_from(self, text: str) -> str:
        """Return streamed text without the replies at its start, which their steps also stored whole."""
        place = -1
        while found := min(self._beginning(rest := text.lstrip(), after=place), default=None):
            place, reply = found
            text = rest[len(reply) :].lstrip()
        return text

    def _beginning(self, text: str, after: int) -> Iterator[tuple[int, str]]:
        """Yield (index, reply) for each stored reply that `text` starts with, at its first index past
        `after`.
        """
        for length in range(min(len(text), INDEXED_CHARS) + 1):
            for reply, places in self._places.get(text[:length], {}).items():
                if places[-1] > after and text.startswith(reply):
                    yield places[bisect_right(places, after)], reply

"""A stream's values, with its chunks of text joined."""

from collections.abc import Iterable, Iterator
from itertools import groupby

from dbos_tui import payloads
from dbos_tui.model.transcript import Role, State, Turn
from dbos_tui.model.value_lookup import at, text_at
from dbos_tui.model.values import Payload, Value
from dbos_tui.model.workflow import StreamValue

UNREADABLE = "its value cannot be read here"


def stream_turns(values: Iterable[StreamValue]) -> Iterator[Turn]:
    """A turn for each run of text, and for each other value. `call_id` holds the offset where it starts."""
    decoded = (
        (item, payloads.decode(item.value)) for item in values if not payloads.is_stream_end(item.value)
    )
    chunks = ((item, payload, _text_of(payload.value)) for item, payload in decoded)
    for (key, is_text), group in groupby(chunks, lambda each: (each[0].key, each[2] is not None)):
        run = list(group)
        if is_text:
            text = "".join(text or "" for _, _, text in run)
            yield Turn(Role.STREAM, text, key, str(run[0][0].offset))
        else:
            yield from (_other(item, payload) for item, payload, _ in run)


def _text_of(value: Value) -> str | None:
    if isinstance(value, str):
        return value
    if at(value, "type") in ("text-delta", "response.output_text.delta"):
        return text_at(value, "delta") or text_at(value, "text") or ""
    return text_at(value, "delta", "content_delta")


def _other(item: StreamValue, payload: Payload) -> Turn:
    turn = Turn(Role.STREAM, name=item.key, call_id=str(item.offset), result=payload.value)
    if not payload.readable:
        turn.state, turn.why_missing = State.MISSING, UNREADABLE
    return turn


def not_yet_said(text: str, replies: Iterable[str]) -> str:
    """An agent often streams a reply, which its step then stores whole."""
    for reply in replies:
        if (rest := text.lstrip()).startswith(reply):
            text = rest[len(reply) :].lstrip()
    return text

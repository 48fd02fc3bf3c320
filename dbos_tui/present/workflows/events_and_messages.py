"""A workflow's events, messages, streams and object state as one list."""

from collections.abc import Iterator
from dataclasses import dataclass

from dbos_tui import payloads
from dbos_tui.model.stored import Stored
from dbos_tui.model.workflow import WorkflowDetail


@dataclass(frozen=True, slots=True)
class EventRow:
    """A table row for one event, message, stream value, or key of a durable object's state."""

    id: str
    kind: str
    name: str
    state: str
    value: Stored | None


def event_rows(detail: WorkflowDetail) -> Iterator[EventRow]:
    """Yield a row for each of a workflow's events, messages and stream values, and its durable object's
    state.
    """
    for event in detail.events:
        yield EventRow(f"event {event.key}", "event", event.key, "", event.value)
    for message in detail.messages:
        topic = "(no topic)" if message.topic is None else message.topic
        state = "read" if message.read else "unread"
        yield EventRow(f"message {message.id}", "message", topic, state, message.value)
    for stream, rows in detail.streams_with_values():
        state = "closed" if payloads.is_stream_end(stream.last) else "open"
        values = [item for item in rows if not payloads.is_stream_end(item.value)]
        if not values:
            yield EventRow(f"stream {stream.key}", "stream", stream.key, state, None)
        for item in values:
            name = f"{stream.key}[{item.offset}]"
            yield EventRow(f"stream {name}", "stream", name, state, item.value)
    for entry in detail.object_state:
        yield EventRow(f"state {entry.key}", "state", entry.key, "", entry.value)

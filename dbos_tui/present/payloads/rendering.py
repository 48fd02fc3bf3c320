"""A payload as JSON, as a line, as text and as an outline for the viewer."""

from dataclasses import dataclass, field
from typing import Any

from dbos_tui.model.stored import Stored
from dbos_tui.model.values import Arguments, Certainty, Error, Payload
from dbos_tui.payloads.errors import unwrapped
from dbos_tui.payloads.limits import MAX_BYTES
from dbos_tui.payloads.notation import inline, titled
from dbos_tui.present.payloads.json_data import as_data, error_data
from dbos_tui.present.payloads.layout import NO_ARGUMENTS, after_attempts, decoded_lines, raw_lines
from dbos_tui.present.payloads.lines import PayloadLines
from dbos_tui.text import units
from dbos_tui.text.safe import clip

UNREADABLE = "<unreadable"
_FORMAT_CHARS = 40


@dataclass(frozen=True, slots=True)
class Outline:
    """A payload with its decoded and raw rows for the viewer. It is slow to build and quick to show."""

    payload: Payload
    decoded: PayloadLines | None = field(compare=False)
    raw: PayloadLines = field(compare=False)


def payload_json(payload: Payload) -> dict[str, Any]:
    head = {
        "format": payload.format,
        "size": payload.stored.size,
        "readable": payload.readable,
        "certainty": payload.certainty.value,
    }
    if not payload.readable:
        return {**head, "raw": payload.stored.text, "reason": payload.reason, "whole": payload.stored.whole}
    value = payload.value
    return {**head, "value": error_data(value) if isinstance(value, Error) else as_data(value)}


def one_line(payload: Payload, width: int) -> str:
    """Return a payload as one safe line, clipped to `width` cells."""
    # More than `clip` keeps, so that it is the one to cut and to say so.
    limit = 4 * max(width, 0) + 2
    value = payload.value
    if not payload.readable:
        state = UNREADABLE if payload.stored.whole else "<not loaded"
        text = f"{state}: {caption(payload)}> {payload.stored.text[:limit]}"
    elif isinstance(value, Error):
        inner = unwrapped(value)
        text = titled(inner.type, inner.message[:limit])
        text += f" ({after_attempts(value)})" if value.retries else ""
    elif isinstance(value, Arguments):
        text = inline(value, limit + 2)[1:-1] or NO_ARGUMENTS
    else:
        text = inline(value, limit)
    return clip(text, width)


def as_text(payload: Payload, *, fenced: bool = False) -> str:
    """Return a whole payload as indented text. Unless `fenced`, plain data comes out as valid JSON."""
    if payload.readable:
        return decoded_lines(payload, fenced=fenced).whole_text()
    return raw_lines(payload, [_why_unread(payload)]).whole_text()


def caption(payload: Payload) -> str:
    """Return a payload's format and size, saying so if the format was guessed."""
    labelled = payload.certainty is not Certainty.TAGGED and payload.format != "unknown"
    label = f" ({payload.certainty})" if labelled else ""
    return f"{clip(payload.format, _FORMAT_CHARS)}{label} · {units.size(payload.stored.size)}"


def can_load(stored: Stored) -> bool:
    """Return whether only a preview was read, and the whole value is small enough to load."""
    return not stored.whole and stored.size <= MAX_BYTES


def outline(payload: Payload) -> Outline:
    """Lay out a payload for the viewer. One that is not decoded gets only raw rows, after a note on why."""
    if payload.readable:
        raw = raw_lines(payload, [])  # first, since it needs room only while it is made
        return Outline(payload, decoded_lines(payload), raw)
    stored = payload.stored
    if stored.whole:
        notes = [_why_unread(payload)]
    elif can_load(stored):
        notes = [f"Preview of {caption(payload)}", "L loads it whole, s saves it to a file"]
    else:
        notes = [f"Preview of {caption(payload)}", "Too large to load; s saves it to a file"]
    return Outline(payload, None, raw_lines(payload, notes))


def _why_unread(payload: Payload) -> str:
    return f"Not decoded ({caption(payload)}): {(payload.reason or '').rstrip('.?!')}. As stored:"

"""A payload as JSON, as a line, as text and as an outline for the viewer."""

from dataclasses import dataclass
from typing import Any

from dbos_tui.model.values import Payload
from dbos_tui.present.text import clip, safe_block


@dataclass(frozen=True)
class Outline:
    payload: Payload


def payload_json(payload: Payload) -> dict[str, Any]:
    head = {"format": payload.format, "size": payload.stored.size, "readable": payload.readable}
    if payload.readable:
        return {**head, "value": payload.value}
    return {**head, "raw": payload.stored.text, "reason": payload.reason}


def one_line(payload: Payload, width: int) -> str:
    return clip(payload.stored.text, width)


def as_text(payload: Payload) -> str:
    return safe_block(payload.stored.text)


def caption(payload: Payload) -> str:
    return payload.format


def outline(payload: Payload) -> Outline:
    return Outline(payload)

"""Stored text to one value tree, without running any of it."""

import json

from dbos_tui.model.stored import Stored
from dbos_tui.model.values import Certainty, ErrorSummary, Payload

_LANGUAGES = {"py_pickle": "Python", "js_superjson": "TypeScript", "DBOS_JSON": "Go", "java_jackson": "Java"}


def decode(stored: Stored) -> Payload:
    name, certainty = (stored.tag, Certainty.TAGGED) if stored.tag else ("json", Certainty.INFERRED)
    try:
        return Payload(stored, name, certainty, True, json.loads(stored.text))
    except (ValueError, RecursionError):
        return Payload(stored, name, certainty, False, reason="it is not JSON")


def language_of(tag: str | None, beginning: str = "") -> str | None:
    return _LANGUAGES.get(tag or "")


def root_error(payload: Payload) -> ErrorSummary:
    return ErrorSummary("", payload.stored.text)


def error_chain(payload: Payload) -> tuple[ErrorSummary, ...]:
    return (root_error(payload),)


def is_stream_end(stored: Stored) -> bool:
    return stored.text.strip('"') == "__DBOS_STREAM_CLOSED__"


def wake_time_ms(stored: Stored) -> int | None:
    value = decode(stored).value
    return round(value * 1000 if value < 1e11 else value) if isinstance(value, int | float) else None


def is_nothing(payload: Payload) -> bool:
    return payload.readable and payload.value is None


def contains(payload: Payload, needle: str) -> bool:
    return needle.casefold() in payload.stored.text.casefold()

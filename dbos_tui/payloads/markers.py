"""Stored values that mean something to DBOS itself."""

from datetime import datetime

from dbos_tui.model.stored import STREAM_END, Stored
from dbos_tui.model.values import UNDEFINED, Payload, Scalar
from dbos_tui.payloads.decoder import decode

_MARKER_CHARS = 200
# As seconds this is the year 5138, as milliseconds 1973: no wake time is near it.
_SECONDS_BELOW = 1e11
_LAST_MS = 253_402_214_400_000  # the last day that a datetime can hold


def is_stream_end(stored: Stored) -> bool:
    if stored.text == STREAM_END:
        return True
    return len(stored.text) <= _MARKER_CHARS and decode(stored).value == STREAM_END


def wake_time_ms(stored: Stored) -> int | None:
    """Return the wake time that a DBOS.sleep step stored, in epoch milliseconds, or None.

    Python stores seconds, and the other SDKs store milliseconds or a timestamp.
    """
    value = decode(stored).value
    if isinstance(value, Scalar | str):
        try:
            moment = datetime.fromisoformat(value.text if isinstance(value, Scalar) else value)
        except ValueError:
            return None
        value = moment.timestamp() if moment.tzinfo else None
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value <= _LAST_MS:
        return None
    return round(value * 1000 if value < _SECONDS_BELOW else value)


def is_null(payload: Payload) -> bool:
    """Return whether the payload decodes to null or undefined."""
    return payload.readable and (payload.value is None or payload.value == UNDEFINED)

"""The Go SDK's two serializers: base64 around JSON, and base64 around gob."""

import base64
from dataclasses import replace

from dbos_tui.model.stored import STREAM_END, Slot
from dbos_tui.model.values import Record, Value
from dbos_tui.payloads import gob, plain
from dbos_tui.payloads.formats import GO_NIL

_MARKERS: dict[str, Value] = {GO_NIL: None, STREAM_END: STREAM_END}


def read_json(text: str, slot: Slot) -> Value:
    return _MARKERS[text] if text in _MARKERS else plain.read_base64(text, slot)


def read_gob(text: str, slot: Slot) -> Value:
    if text in _MARKERS:
        return _MARKERS[text]
    value = gob.read(base64.b64decode(text, validate=True))
    if slot is Slot.ERROR and isinstance(value, Record):
        # One struct serves every kind of DBOS error, so most of its fields are unset.
        return replace(value, fields={name: item for name, item in value.fields.items() if item})
    return value

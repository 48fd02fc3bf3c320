"""JSON with no conventions of its own, and bare text."""

import base64
import json

from dbos_tui.model.stored import Slot
from dbos_tui.model.values import Value
from dbos_tui.payloads.tree import plain_object


def read(text: str, slot: Slot) -> Value:
    value: Value = json.loads(text, object_hook=plain_object)
    return value


def read_base64(text: str, slot: Slot) -> Value:
    return read(base64.b64decode(text, validate=True).decode(), slot)


def read_text(text: str, slot: Slot) -> Value:
    return text or None

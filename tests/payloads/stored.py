"""Stored payloads for tests: the SDK samples, and values written as an SDK writes them."""

import base64
import json
import pickle
from pathlib import Path

from dbos_tui.model.stored import Slot, Stored
from dbos_tui.payloads import decode
from dbos_tui.present.payloads.rendering import as_text, one_line, outline, payload_json

SAMPLES = Path(__file__).parents[1] / "fixtures" / "samples"
LINES = [json.loads(line) for line in (SAMPLES / "payloads.jsonl").read_text("utf-8").splitlines()]
_SLOTS = {"inputs": "input", "step_output": "output", "schedule_context": "context"}


def sample(line):
    return Stored.of(line["raw"], line["serialization"], Slot(_SLOTS.get(line["slot"], line["slot"])))


def noted(sdk, note):
    return decode(sample(next(line for line in LINES if line["sdk"] == sdk and note in line["note"])))


def written_by(tool):
    return json.loads((Path(__file__).parent / "written" / f"{tool}.json").read_text("utf-8"))


def read(text, tag="portable_json", slot=Slot.OUTPUT):
    return decode(Stored.of(text, tag, slot))


def from_json(value, slot=Slot.OUTPUT, tag="portable_json"):
    return read(json.dumps(value), tag, slot)


def from_bytes(data, tag="py_pickle", slot=Slot.OUTPUT):
    return read(base64.b64encode(data).decode(), tag, slot)


def pickled(value, slot=Slot.OUTPUT, protocol=4):
    return from_bytes(pickle.dumps(value, protocol), slot=slot)


def data(payload):
    assert payload.readable, payload.reason
    return payload_json(payload)["value"]


def line(payload):
    assert payload.readable, payload.reason
    return one_line(payload, 1000)


def present_every_way(payload):
    """Whatever `decode` returns must come out as strict JSON and as harmless text."""
    assert payload.readable or payload.reason
    json.dumps(payload_json(payload), allow_nan=False)
    for text in (one_line(payload, 60), as_text(payload).replace("\n", "")):
        text.encode()
        assert not any(character < " " or "\x7f" <= character < "\xa0" for character in text)
    assert outline(payload).payload is payload

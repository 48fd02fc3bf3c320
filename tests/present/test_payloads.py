import json
from datetime import date
from decimal import Decimal

import pytest

from dbos_tui.model.stored import Slot, Stored
from dbos_tui.payloads import decode
from dbos_tui.present.payloads import lines
from dbos_tui.present.payloads.rendering import as_text, caption, one_line, outline, payload_json
from dbos_tui.text.safe import width_of
from tests.payloads import shop
from tests.payloads.stored import data, from_json, noted, pickled, present_every_way, read

pytestmark = pytest.mark.quick

HOSTILE = "[/b]\x1b[2J\x9b\u202e\ud800\r\x00界"


def test_the_json_of_a_readable_and_an_unreadable_payload():
    assert payload_json(read('{"a":[1]}')) == {
        "format": "portable_json",
        "size": 9,
        "readable": True,
        "certainty": "tagged",
        "value": {"a": [1]},
    }
    unreadable = payload_json(read("é?", "mine"))
    assert "value" not in unreadable
    assert (unreadable["size"], unreadable["readable"], unreadable["raw"]) == (3, False, "é?")
    assert "custom serializer" in unreadable["reason"]


def test_types_that_json_lacks_are_converted():
    value = [shop.Box((1,)), shop.Colour.RED, {1: b"a"}, Decimal("0.10"), date(2026, 1, 2), float("-inf")]
    assert data(pickled(value)) == [
        {"$type": "tests.payloads.shop.Box", "content": [1]},
        {"$type": "tests.payloads.shop.Colour", "$args": ["red"]},
        {"$type": "map", "$pairs": [[1, {"$type": "bytes", "$base64": "YQ=="}]]},
        "0.10",
        "2026-01-02",
        "-Infinity",
    ]


def test_the_json_of_a_retry_wrapper_starts_with_its_last_error():
    error = data(noted("python", "DBOS error on a step"))
    wrapper = error.pop("wrapper")
    assert error == {
        "type": "ConnectionError",
        "class": "builtins.ConnectionError",
        "message": "inventory service unreachable",
        "cause": None,
        "errors": [],
        "attributes": {},
        "stack": [],
    }
    assert (wrapper["type"], wrapper["errors"]) == ("DBOSMaxStepRetriesExceeded", [error, error])


def test_inputs_read_as_arguments():
    payload = pickled({"args": ("a", shop.Point(1, 2)), "kwargs": {"rush": {"by": 1}}}, Slot.INPUT)
    assert as_text(payload) == 'arg 1: "a"\narg 2: Point(1, 2)\nrush: {\n  "by": 1\n}'
    assert one_line(payload, 80) == '"a", Point(1, 2), rush: {"by": 1}'
    empty = from_json({}, Slot.INPUT)
    assert data(empty) == {"args": [], "kwargs": {}}
    assert as_text(empty) == one_line(empty, 80) == "no arguments"


def test_the_text_of_plain_data_is_json():
    value = {"a": [1, [], {}, ["x" * 5000] * 2], 'q"': "one\n\ntwo\\n\n", "": [True, None], "w": "ab " * 2000}
    assert json.loads(as_text(from_json(value))) == value


def test_a_long_key_is_not_cut():
    assert "k" * 300 in as_text(pickled({("k" * 300,): 1}))


@pytest.mark.parametrize("width", range(0, 40, 3))
def test_one_line_fits_and_says_when_it_is_cut(width):
    for value in ("界" * 500, [[[[1]]]] * 500, {"args": ["a"] * 500}):
        text = one_line(from_json(value, Slot.INPUT), width)
        assert width_of(text) <= width
        assert text.endswith("…") or width == 0


def test_unreadable_payloads_never_look_null_or_empty():
    assert one_line(read("", "mine"), 80) == "<unreadable: mine · 0 B> "
    assert as_text(read("null", "py_pickle")).startswith("Not decoded (py_pickle · 4 B): ")
    preview = decode(Stored("null", "portable_json", Slot.OUTPUT, 2_000_000, whole=False))
    assert one_line(preview, 80) == "<not loaded: portable_json · 2.0 MB> null"


def test_a_caption_gives_the_format_and_size():
    assert caption(read("gAROLg==", None)) == "py_pickle (inferred) · 8 B"
    assert caption(from_json("x" * 1200, tag="mine")) == "mine (guess) · 1.2 kB"
    assert caption(read("?", "\x1b")) == "\\x1b · 1 B"


def test_hostile_text_stays_text_wherever_it_is():
    error = {"name": HOSTILE, "message": HOSTILE, "stack": HOSTILE, HOSTILE: HOSTILE}
    for payload in (
        pickled({HOSTILE: f"{HOSTILE}\n{HOSTILE}"}),
        from_json(error, Slot.ERROR),
        from_json({"@class": HOSTILE, HOSTILE: 1}, tag="java_jackson"),
        read(HOSTILE, HOSTILE),
    ):
        present_every_way(payload)
        assert "\\u202e\\ud800" in as_text(payload)


def test_too_many_rows_are_cut_with_a_note(monkeypatch):
    monkeypatch.setattr(lines, "MAX_ROWS", 10)
    sheet = outline(from_json([list(range(50))])).decoded
    assert len(sheet) == 11
    assert sheet.text(10).startswith("… cut after")

import json

import pytest

from dbos_tui.model.stored import Slot
from dbos_tui.present.payloads.rendering import as_text
from tests.payloads.stored import data, from_json, line, noted, read, written_by

pytestmark = pytest.mark.quick

GOB = {
    "string": '"plain"',
    "int": "-300",
    "array": "[1, 0, 3]",
    "int keys": '{7: "seven"}',
    "struct key": "{Point {X: 1, Y: 2}: true}",
    "recursive": 'Node {Name: "a", Next: Node {Name: "b", Next: null}}',
    "interfaces": 'Box {Label: "outer", Content: Box {Label: "inner", Content: Point {X: 1, Y: 2}, '
    'More: null}, More: [Node {Name: "n", Next: null}, null, 2.5, ["s"]]}',
    "unset": 'Unset {Count: 0, Text: "", On: false, Ratio: 0.0, List: null, Last: 9}',
    "numbers": f"Numbers {{Min: {-(2**63)}, Max: {2**64 - 1}, Small: 0.5, Inf: -Infinity, "
    "Z: complex(1.0, -2.0)}",
    "encoded": "Encoded {Zoned: Time(2026-07-01T12:00:00.123456789-03:30), "
    f"Pointer: Time(2026-07-01T15:30:00.123456789Z), Big: {-(2**62)}, "
    "Address: b'\\xc0\\x00\\x02\\x01', Wait: 1000000000}",
    "wrapped": 'Wrapped {Op: "charge", Err: Point {X: 3, Y: 4}}',
}
DAY = "Date(2026-01-02T00:00:00.000Z)"
SUPERJSON = {
    "top date": DAY,
    "dotted keys": f'{{"a.b": {{"c\\\\d": {DAY}}}, "": 1}}',
    "nested collections": f'{{{DAY}: Set [1, undefined], "k": {{"n": -Infinity}}}}',
    "class": f"[Money {{cents: 5, at: {DAY}}}]",
    "typed array": "Int16Array [1, -2]",
    "texts": '{"pattern": RegExp(/a+/gi), "url": URL(https://example.com/a), "zero": -0.0}',
    "error": '{"failure": RangeError("too far")}',
    "cycles": '{"name": "loop", "inner": {"again": <cycle>}, "self": <cycle>}',
    "shared": f'[{{"at": {DAY}}}, {{"at": {DAY}}}]',
}


@pytest.mark.parametrize(
    ("tool", "tag", "expected"), [("gob", "DBOS_GOB", GOB), ("superjson", "js_superjson", SUPERJSON)]
)
@pytest.mark.parametrize("tagged", [True, False])
def test_gob_from_the_real_encoder_is_decoded(tool, tag, expected, tagged):
    payloads = {name: read(text, tag if tagged else None) for name, text in written_by(tool).items()}
    assert {name: line(payload) for name, payload in payloads.items()} == expected
    assert {payload.format for payload in payloads.values()} == {tag}


@pytest.mark.parametrize("tag", ["DBOS_JSON", "DBOS_GOB", "portable_json", "", None])
def test_go_errors_are_gob_or_text_whatever_the_tag(tag):
    assert as_text(read(written_by("gob")["wrapped"], tag, Slot.ERROR)).splitlines()[:2] == [
        "Wrapped: Op=charge",
        "caused by Point: X=3, Y=4",
    ]
    for message in ("timeout", "abcd", "no route: host down", "  "):
        assert data(read(message, tag, Slot.ERROR))["message"] == message


@pytest.mark.parametrize(("tag", "text"), [("DBOS_JSON", "WzEsMl0="), ("rust_serde", "[1,2]")])
def test_go_and_rust_inputs_are_one_argument(tag, text):
    assert data(read(text, tag, Slot.INPUT)) == {"args": [[1, 2]], "kwargs": {}}


def test_superjson_escapes_backslashes_from_version_1_of_its_annotations():
    meta = {"values": {"a\\\\.b": ["bigint"]}, "v": 1}
    stored = {"json": {"a\\": {"b": "1"}}, "meta": meta, "__dbos_serializer": "superjson"}
    assert data(from_json(stored, tag="js_superjson")) == {"a\\": {"b": 1}}


def test_a_typescript_error_shows_its_causes_before_its_stack():
    inner = {"name": "TypeError", "message": "fetch failed", "cause": "ECONNRESET"}
    stack = "Error: two\nlines\n    at pay (a.js:1:2)\n    at run (b.js:3:4)"
    error = {"name": "Error", "message": "two\nlines", "stack": stack, "cause": inner, "status": 502}
    payload = from_json({"json": error, "__dbos_serializer": "superjson"}, Slot.ERROR, "js_superjson")
    assert as_text(payload).splitlines() == [
        "Error: two",
        "lines",
        "caused by TypeError: fetch failed",
        "  caused by Error: ECONNRESET",
        "status: 502",
        "stack",
        "  at pay (a.js:1:2)",
        "  at run (b.js:3:4)",
    ]


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ('["java.math.BigDecimal",0.12345678901234567890]', "BigDecimal(0.12345678901234567890)"),
        ('["java.util.HashSet",["a"]]', 'HashSet ["a"]'),
        ('["java.util.ArrayList",["java.lang.Long","text"]]', '["java.lang.Long", "text"]'),
        ('["[I",[1,2]]', "[1, 2]"),
        ('["[B","AQI="]', "b'\\x01\\x02'"),
        ('["a","b"]', '["a", "b"]'),
        ('["java.lang.Float",1.5]', "1.5"),
    ],
)
def test_jackson_class_wrappers_are_decoded(text, shown):
    assert line(read(text, "java_jackson")) == shown


def test_a_java_error_takes_its_cause_and_fields_from_the_serialized_exception():
    payload = noted("java", "custom exception with a cause")
    error = data(payload)
    assert error["attributes"] == {"code": 54}
    assert (error["cause"]["class"], error["cause"]["message"]) == (
        "java.io.IOException",
        "issuer unreachable",
    )
    assert error["cause"]["stack"][0].endswith("(Billing.java:26)")

    record = json.loads(payload.stored.text)
    record["base64bytes"] = record["base64bytes"][:400]
    cause = data(from_json(record, Slot.ERROR, "java_jackson"))["cause"]
    assert (cause["type"], cause["message"]) == ("IOException", "")

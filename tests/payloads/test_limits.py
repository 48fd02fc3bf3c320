"""Sound values come back as they were; damaged and oversized ones cost only themselves."""

import base64
import json
import pickle
import random
import re
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dbos_tui.model.stored import Slot, Stored
from dbos_tui.payloads import contains, decode, error_chain, is_stream_end, limits, wake_time_ms
from dbos_tui.present.payloads.rendering import as_text, payload_json
from tests.payloads import shop
from tests.payloads.stored import (
    LINES,
    data,
    from_bytes,
    from_json,
    pickled,
    present_every_way,
    read,
    sample,
    written_by,
)

PLAIN = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text(),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.text(max_size=5), inner, max_size=4),
    max_leaves=12,
)


@settings(derandomize=True, deadline=None, max_examples=60, database=None)
@given(PLAIN, st.integers(2, 5))
def test_plain_data_comes_out_as_it_went_in(value, protocol):
    text = json.dumps(value)
    for payload in (pickled(value, protocol=protocol), read(text), from_bytes(text.encode(), "DBOS_JSON")):
        assert json.dumps(data(payload)) == text
        present_every_way(payload)


def damaged(original, rng):
    octets = bytearray(original)
    for _ in range(rng.randint(1, 3)):
        at = rng.randrange(len(octets) + 1)
        other = rng.randrange(len(octets) + 1)
        new = rng.choice([rng.randbytes(1), b"", b"\xff" * 8, octets[other : other + 9]])
        octets[at : at + rng.choice([0, 1, 1, 1, 5])] = new
    return bytes(octets)


@pytest.mark.quick
def test_damaged_samples_never_raise():
    rng = random.Random(7)
    originals = [sample(line) for line in LINES]
    originals += [Stored.of(text, "DBOS_GOB", Slot.OUTPUT) for text in written_by("gob").values()]
    originals += [Stored.of(text, None, Slot.OUTPUT) for text in written_by("superjson").values()]
    outcomes = []
    for original in originals * 30:
        if re.fullmatch(r"(?:[A-Za-z0-9+/=]{4})+", original.text):
            text = base64.b64encode(damaged(base64.b64decode(original.text), rng)).decode()
        else:
            text = damaged(original.text.encode(), rng).decode(errors="replace")
        stored = replace(original, text=text, slot=rng.choice([original.slot, Slot.ERROR, Slot.INPUT]))
        payload = decode(stored)
        present_every_way(payload)
        assert error_chain(payload)
        assert not contains(payload, "no*such*needle*here")
        assert is_stream_end(stored) in (True, False)
        assert isinstance(wake_time_ms(stored), int | None)
        outcomes.append(payload.readable)
    assert 0.1 < sum(outcomes) / len(outcomes) < 0.9


def nested(depth, wrap):
    value = None
    for _ in range(depth):
        value = wrap(value)
    return value


@pytest.mark.quick
@pytest.mark.parametrize(
    "store",
    [
        lambda depth: from_json(nested(depth, lambda inner: {"a": inner})),
        lambda depth: from_json(nested(depth, lambda inner: {"a": inner}), tag="java_jackson"),
        lambda depth: from_json(nested(depth, lambda inner: {"message": "m", "cause": inner}), Slot.ERROR),
        lambda depth: pickled(nested(depth, shop.Box)),
        lambda depth: pickled(nested(depth, lambda inner: {1: inner})),
        lambda depth: from_bytes(b"}" * depth + b"N" + b"Ns" * depth + b"."),  # a dict as each key
    ],
)
def test_nesting_past_the_depth_limit_is_refused(store):
    deepest = store(limits.MAX_DEPTH)
    assert deepest.readable, deepest.reason
    present_every_way(deepest)
    assert store(limits.MAX_DEPTH + 1).reason == "it is nested more than 150 levels deep"


@pytest.mark.quick
def test_nesting_far_past_the_limit_is_refused():
    for payload in (read("[" * 100_000), from_bytes(b"N" + b"\x85" * 100_000 + b".")):
        assert "nested more than" in payload.reason


@pytest.mark.quick
def test_a_payload_past_the_size_limit_is_refused():
    payload = decode(Stored("1", "portable_json", Slot.OUTPUT, limits.MAX_BYTES + 1))
    assert payload.reason == "it is larger than 32 MB"


@pytest.mark.quick
def test_a_payload_with_too_many_values_is_refused():
    assert read("[" + "0," * limits.MAX_VALUES + "0]").reason == "it holds more than 5,000,000 values"


@pytest.mark.quick
@pytest.mark.parametrize(
    "value",
    [
        nested(60, lambda inner: [inner, inner]),
        nested(60, lambda inner: shop.Box((inner, inner))),
        ["x" * 50_000] * 5_000,
        [b"x" * 50_000] * 5_000,
        [shop.Box(shared) for shared in [dict.fromkeys(range(2_000))] * 2_000],
    ],
    ids=["lists", "objects", "string", "bytes", "dict"],
)
def test_shared_references_cannot_multiply(value):
    shown = json.dumps(payload_json(pickled(value)))
    assert '{"$ref": "repeat"}' in shown
    assert len(shown) < 4_000_000


@pytest.mark.quick
def test_a_shared_integer_cannot_multiply():
    number = pickle.dumps(7**4000, 2)[2:-1]
    assert len(as_text(from_bytes(b"(" + number + pickle.DUP * 5_000 + b"l."))) < 4_000_000


@pytest.mark.quick
def test_unset_gob_fields_cannot_multiply():
    names = b"".join(b"\x01\x7f" + b"%0127d" % n + b"\x01\x04\x00" for n in range(100))
    struct = b"\xff\x81\x03\x02\x64" + names + b"\x00\x00"
    slice_of_it = b"\xff\x83\x02\x02\xff\x82\x00\x00"

    def of_empty_structs(count):
        value = b"\xff\x84\x00\xfe" + count.to_bytes(2) + bytes(count)
        messages = (b"\xfe" + len(each).to_bytes(2) + each for each in (struct, slice_of_it, value))
        return from_bytes(b"".join(messages), "DBOS_GOB")

    assert len(data(of_empty_structs(3))) == 3
    assert "it holds more than" in of_empty_structs(20_000).reason


@pytest.mark.quick
def test_ordinary_sharing_is_written_out_in_full():
    rows = [{"colour": shop.Colour.RED, "n": n} for n in range(5_000)]
    assert "<repeat" not in as_text(pickled(rows))


@pytest.mark.quick
@pytest.mark.parametrize(
    ("tag", "stored"),
    [
        ("py_pickle", pickle.BINBYTES8 + (2**62).to_bytes(8, "little") + b"."),
        ("py_pickle", pickle.LONG4 + (2**31 - 1).to_bytes(4, "little") + b"."),
        ("py_pickle", b"Np" + str(2**61).encode() + b"\n."),
        ("DBOS_GOB", b"\x0b\x0c\x00\xf8" + b"\x7f" * 8),
        ("DBOS_GOB", base64.b64decode(written_by("gob")["array"])[:-4] + b"\xf8" + b"\x7f" * 8),
    ],
)
def test_huge_declared_lengths_are_refused(tag, stored):
    assert not from_bytes(stored, tag).readable

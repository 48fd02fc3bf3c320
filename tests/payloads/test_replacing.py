"""A child's ID is replaced in stored text, as the serializers themselves read it back."""

import base64
import json
import pickle
import random

import pytest

from dbos_tui.model.stored import Slot, Stored
from dbos_tui.payloads.replacing import with_strings_replaced

pytestmark = pytest.mark.quick

OLD, NEW = 'ord"er\\é-2', "n" * 300
FORMATS = {
    "py_pickle": (
        lambda v: base64.b64encode(pickle.dumps(v)).decode(),
        lambda t: pickle.loads(base64.b64decode(t)),
    ),
    "portable_json": (json.dumps, json.loads),
    "DBOS_JSON": (
        lambda v: base64.b64encode(json.dumps(v).encode()).decode(),
        lambda t: json.loads(base64.b64decode(t)),
    ),
}


def value(rng, name, depth=3):
    kind = rng.randrange(6 if depth else 4)
    if kind < 4:
        return (name, f"{OLD}.1", 1.5, "x" * rng.choice((0, 70_000)))[kind]
    items = [value(rng, name, depth - 1) for _ in range(rng.randint(0, 3))]
    return items if kind == 4 else dict(zip((name, "a", "b"), items, strict=False))


@pytest.mark.parametrize("tag", FORMATS)
def test_whole_strings_are_replaced_and_nothing_else(tag):
    write, read = FORMATS[tag]
    for seed in range(100):
        stored = Stored.of(write(value(random.Random(seed), OLD)), tag, Slot.OUTPUT)
        assert read(with_strings_replaced(stored, {OLD: NEW})) == value(random.Random(seed), NEW)


def test_a_format_that_cannot_be_rewritten_says_so():
    old_pickle = base64.b64encode(pickle.dumps(OLD, protocol=0)).decode()
    for text, tag in [("acme:0123", "acme"), (old_pickle, "py_pickle")]:
        assert with_strings_replaced(Stored.of(text, tag, Slot.OUTPUT), {OLD: NEW}) is None

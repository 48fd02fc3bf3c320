"""MessagePack under a custom serializer's tag, or under none."""

import base64
import random
import subprocess
import sys
import zlib
from datetime import UTC, datetime

import msgpack
import pytest

from dbos_tui.model.stored import Slot
from tests.payloads.stored import data, from_bytes, present_every_way, read

APPLICATION = """
import base64, contextlib, os, sys
import msgpack
from dbos import DBOS, Serializer, SetWorkflowID

class Packed(Serializer):
    def name(self):
        return "tasks_v1"

    def serialize(self, value):
        def extension(error):
            fields = {"type": f"builtins.{type(error).__name__}", "message": str(error), "traceback": "a\\nb"}
            return msgpack.ExtType(1, msgpack.packb(fields))

        return base64.b64encode(msgpack.packb(value, default=extension)).decode()

    def deserialize(self, text):
        return msgpack.unpackb(base64.b64decode(text))

@DBOS.workflow()
def send_invoice(customer):
    raise KeyError("vat_number") if customer == 3 else ConnectionError("the relay is down")

DBOS(config={"name": "tasks", "system_database_url": sys.argv[1], "serializer": Packed()})
DBOS.launch()
for customer in (1, 2, 3):
    with contextlib.suppress(Exception), SetWorkflowID(f"invoice-{customer}"):
        send_invoice(customer)
os._exit(0)
"""


def packed(value, tag="tasks_msgpack", slot=Slot.OUTPUT):
    return from_bytes(msgpack.packb(value, datetime=True), tag, slot)


def test_failures_of_a_live_application_fall_into_groups_by_cause(cli, tmp_path):
    url = f"sqlite:///{tmp_path}/tasks.sqlite"
    (tmp_path / "tasks.py").write_text(APPLICATION)
    subprocess.run([sys.executable, tmp_path / "tasks.py", url], check=True, capture_output=True)
    groups = cli("--db", url, "failures", "--json").json
    assert [(each["error_type"], each["count"]) for each in groups] == [
        ("ConnectionError", 2),
        ("KeyError", 1),
    ]
    workflow = cli("--db", url, "workflow", "get", "invoice-1", "--json").json
    assert workflow["input"]["value"] == {"args": [1], "kwargs": {}}
    assert workflow["error"]["value"]["stack"] == ["a", "b"]


@pytest.mark.quick
@pytest.mark.parametrize("tag", ["tasks", None])
def test_each_kind_of_msgpack_value_is_decoded(tag):
    value = [
        None,
        -1,
        2**63,
        0.5,
        "é",
        b"\0",
        {1: "a"},
        datetime(2026, 1, 2, tzinfo=UTC),
        msgpack.ExtType(5, b"\xc1"),
    ]
    zero, other = ({"$type": "bytes", "$base64": text} for text in ("AA==", "wQ=="))
    assert data(packed(value, tag)) == [
        *(None, -1, 2**63, 0.5, "é", zero),
        {"$type": "map", "$pairs": [[1, "a"]]},
        "2026-01-02T00:00:00+00:00",
        {"$type": "Ext", "$args": [5, other]},
    ]


@pytest.mark.quick
def test_compressed_msgpack_is_decoded():
    assert data(from_bytes(zlib.compress(msgpack.packb({"order": 7})), "tasks")) == {"order": 7}


@pytest.mark.quick
def test_the_tag_decides_a_byte_that_is_also_json():
    assert [data(packed(number)) for number in range(-40, 300)] == list(range(-40, 300))
    assert data(read(base64.b64encode(b"7").decode(), "tasks_json")) == 7


@pytest.mark.quick
def test_a_short_error_message_is_not_read_as_msgpack():
    assert msgpack.unpackb(base64.b64decode("zQAB")) == 1
    assert data(read("zQAB", None, Slot.ERROR))["message"] == "zQAB"


@pytest.mark.quick
def test_msgpack_past_the_limits_is_refused():
    for depth in (200, 5000):
        assert "150 levels" in from_bytes(b"\x91" * depth + b"\x01", "tasks").reason
    assert not from_bytes(b"\xdd\xff\xff\xff\xff", "tasks").readable
    nested = []
    for _ in range(500):
        nested = [msgpack.ExtType(1, msgpack.packb(nested))]
    present_every_way(packed(nested))


@pytest.mark.quick
def test_ciphertext_and_damaged_data_are_unreadable_without_raising():
    chance, whole = (
        random.Random(1),
        msgpack.packb({"order": [1, "two", {"three": msgpack.ExtType(1, b"\x90")}]}),
    )
    for _ in range(300):
        assert not from_bytes(chance.randbytes(chance.randrange(32, 200)), "sealed").readable
        at = chance.randrange(len(whole))
        present_every_way(from_bytes(whole[:at] + chance.randbytes(1) + whole[at + 1 :], "tasks"))

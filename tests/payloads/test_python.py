import builtins
import collections
import json
import os
import pickle
import random
import warnings
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal
from ipaddress import ip_address
from pathlib import PurePosixPath, PureWindowsPath
from uuid import UUID
from zoneinfo import ZoneInfo

import jsonpickle
import numpy as np
import pydantic
import pytest
from dateutil import tz
from dbos import _error as dbos_errors

from dbos_tui.model.stored import Slot
from dbos_tui.payloads import root_error
from dbos_tui.present.payloads.rendering import as_text
from tests.payloads import shop
from tests.payloads.stored import data, from_bytes, line, pickled, read

pytestmark = pytest.mark.quick

PARIS = ZoneInfo("Europe/Paris")
ID = "3f2b8c1e-5d4a-4e6f-9a7b-0c1d2e3f4a5b"
VALUES = [
    (shop.Box([shop.Box(None)]), "Box {content: [Box {content: null}]}"),
    (shop.Slotted("a", 2), 'Slotted {sku: "a", qty: 2}'),
    (shop.Point(1, 2), "Point(1, 2)"),
    (shop.Colour.RED, 'Colour("red")'),
    (shop.Customer(age=3, vip=True), "Customer {age: 3, vip: true}"),
    (shop.Basket([1]), "Basket [1]"),
    (shop.Prices(tea=2), "Prices {tea: 2}"),
    (shop.Box, "class(tests.payloads.shop.Box)"),
    (date(2024, 2, 29), "date(2024-02-29)"),
    (time(1, 2, 3, 4, UTC), "time(01:02:03.000004+00:00)"),
    (datetime(2026, 1, 2, 3, 4), "datetime(2026-01-02T03:04:00)"),
    (datetime(2026, 1, 2, tzinfo=timezone(-timedelta(hours=3.5))), "datetime(2026-01-02T00:00:00-03:30)"),
    (datetime(2026, 7, 1, tzinfo=PARIS), "datetime(2026-07-01T00:00:00+02:00[Europe/Paris])"),
    (datetime(2026, 1, 2, tzinfo=tz.tzoffset(None, 3600)), "datetime(2026-01-02T00:00:00+01:00)"),
    (timedelta(days=2, seconds=30), "timedelta(2 days, 0:00:30)"),
    (Decimal("0.10"), "Decimal(0.10)"),
    (UUID(ID), f"UUID({ID})"),
    (PurePosixPath("/a/b"), "Path(/a/b)"),
    (PureWindowsPath("C:/a"), "Path(C:\\a)"),
    (((), {1}, frozenset({2}), b"\0x"), "tuple [tuple [], set [1], set [2], b'\\x00x']"),
    (collections.OrderedDict(b=1, a=2), '{"b": 1, "a": 2}'),
    (collections.defaultdict(list, a=[1]), '{"a": [1]}'),
    (collections.Counter("aab"), '{"a": 2, "b": 1}'),
    (collections.deque([1, 2], 5), "deque [1, 2]"),
    (1 + 2j, "complex(1.0, 2.0)"),
    (np.array([[1, 2], [3, 4]], "i2"), "ndarray[int16, 2×2] [[1, 2], [3, 4]]"),
    (np.float32(0.1), "0.1"),
    ([KeyError("k")], """[KeyError("'k'")]"""),
]


def jsonpickled(value, slot=Slot.OUTPUT):
    with warnings.catch_warnings(action="ignore"):
        return read(jsonpickle.encode(value), None, slot)


@pytest.mark.parametrize(("value", "shown"), VALUES, ids=[shown for _, shown in VALUES])
def test_values_read_alike_from_every_protocol_and_from_jsonpickle(value, shown):
    for protocol in range(2, 6):
        assert line(pickled(value, protocol=protocol)) == shown
    assert line(jsonpickled(value)) == shown


@pytest.mark.parametrize(
    ("value", "shown"),
    [
        (shop.Frozen("a"), 'Frozen {$state: ["a"]}'),
        (shop.ByKeyword(), 'ByKeyword(1, {"size": 2})'),
        ({(1, 2): "a", None: bytearray(b"b")}, "{tuple [1, 2]: \"a\", null: b'b'}"),
        (
            datetime(2026, 10, 25, 2, 30, tzinfo=PARIS, fold=1),
            "datetime(2026-10-25T02:30:00+01:00[Europe/Paris])",
        ),
        (
            pydantic.TypeAdapter(datetime).validate_python("2026-01-02T00:00+02:00"),
            "datetime(2026-01-02T00:00:00+02:00)",
        ),
        (ip_address("192.0.2.1"), "IPv4Address(192.0.2.1)"),
        (ip_address("2001:db8::1"), "IPv6Address(2001:db8::1)"),
        (np.array(["ab", "é"]), 'ndarray[str, 2] ["ab", "é"]'),
        (np.array([1, None]), "ndarray[object, 2] [1, null]"),
        (np.zeros((10**9, 0)), "ndarray[float64, 1000000000×0] []"),
        (np.datetime64("2020-01-02"), "datetime64(2020-01-02)"),
        (np.datetime64("2020-01-02T03:04:05.000000007"), "datetime64(2020-01-02T03:04:05.000000007)"),
        (np.timedelta64(5, "m"), "timedelta64(5 m)"),
        (np.complex64(1j), "complex(0.0, 1.0)"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_values_that_only_pickle_supports_are_decoded(value, shown):
    assert line(pickled(value)) == shown


@pytest.mark.parametrize("protocol", [0, 1])
def test_text_pickle_protocols_are_decoded(protocol):
    value = [shop.Box({"a": (1.5, 2**70)}), date(2024, 2, 29), True]
    assert line(pickled(value, protocol=protocol)) == line(pickled(value))


@pytest.mark.parametrize("dtype", ["?", "u1", ">i4", "<u8", "f2", ">f4", "f8"])
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("protocol", [4, 5])
def test_arrays_keep_their_values_and_shape(dtype, order, protocol):
    array = np.arange(24).reshape(2, 3, 4).astype(dtype, order=order)
    assert data(pickled(array, protocol=protocol)) == array.tolist()


def test_a_structured_array_shows_what_was_stored():
    assert "weight" in as_text(pickled(np.zeros(1, [("weight", "f4")])))


def test_an_integer_too_long_for_decimal_is_hexadecimal():
    assert int(data(pickled(7**9000)), 16) == 7**9000


@pytest.mark.parametrize("store", [pickled, jsonpickled])
def test_cycles_are_marked_and_shared_parts_repeated(store):
    shared, when = {"k": [1]}, datetime(2026, 1, 1, tzinfo=PARIS)
    box = shop.Box(None)
    box.content = [when, shared, box, shared, shared["k"], when]
    moment = "2026-01-01T00:00:00+01:00[Europe/Paris]"
    assert data(store(box))["content"] == [moment, shared, {"$ref": "cycle"}, shared, [1], moment]


def test_nothing_that_a_pickle_names_is_run(tmp_path):
    target = tmp_path / "made-by-pickle"
    assert line(pickled(shop.WritesAFile(str(target)))) == f'open("{target}", "w")'
    assert not target.exists()


def test_a_zone_that_is_not_listed_is_only_named():
    stored = pickle.dumps(datetime(2026, 1, 1, tzinfo=PARIS)).replace(b"Europe/Paris", b"../../secret")
    assert data(from_bytes(stored)) == "2026-01-01T00:00:00[../../secret]"


@pytest.mark.parametrize("store", [pickled, jsonpickled])
@pytest.mark.parametrize(
    ("error", "shown"),
    [
        (ValueError(), "ValueError"),
        (ValueError("a", 2), "ValueError: ('a', 2)"),
        (FileNotFoundError(2, "No such file", "a"), "FileNotFoundError: [Errno 2] No such file: 'a'"),
        (shop.Declined("o-1", 51), "Declined: o-1 was declined"),
        (shop.GatewayError({"status": 503}), 'GatewayError: {"status": 503}'),
        (
            dbos_errors.DBOSAwaitedWorkflowCancelledError("w-1"),
            "DBOSAwaitedWorkflowCancelledError: Awaited workflow w-1 was cancelled",
        ),
        (
            dbos_errors.DBOSMaxStepRetriesExceeded("pay", 2, [KeyError("first"), shop.Declined("o-1", 51)]),
            "Declined: o-1 was declined (after 2 attempts)",
        ),
        (
            dbos_errors.DBOSMaxStepRetriesExceeded("pay", 0, []),
            "DBOSMaxStepRetriesExceeded: Step pay has exceeded its maximum of 0 retries",
        ),
    ],
)
def test_pickled_exceptions_are_decoded(store, error, shown):
    assert line(store(error, Slot.ERROR)) == shown


@pytest.mark.parametrize(
    "failing",
    [
        lambda: {}["vat_number"],
        lambda: {}["a", 1],
        lambda: {}[None],
        lambda: b"caf\xe9 au lait".decode(),
        lambda: "café".encode("ascii"),
        lambda: os.rename("/absent/a", "/absent/b"),
        lambda: compile("total =", "rule.py", "exec"),
        lambda: json.loads('{"card": 4242,\n}'),
        lambda: __import__("absent_module"),
        lambda: int("x"),
    ],
)
def test_what_python_raises_reads_as_python_says_it(failing):
    with pytest.raises((LookupError, ValueError, OSError, SyntaxError, ImportError)) as raised:
        failing()
    assert root_error(pickled(raised.value, Slot.ERROR)).message == str(raised.value)


def test_any_built_in_exception_with_any_plain_arguments_reads_as_python_says_it():
    chance, compared = random.Random(1), 0
    classes = [
        each for each in vars(builtins).values() if isinstance(each, type) and issubclass(each, Exception)
    ]
    values = [
        "text",
        "it's",
        "",
        2,
        1.5,
        None,
        True,
        b"\xff",
        [1, "a"],
        ("a",),
        {"k": None},
        ValueError("inner"),
    ]
    for _ in range(1500):
        with suppress(TypeError, ValueError):
            error = chance.choice(classes)(*chance.choices(values, k=chance.randrange(4)))
            wanted = str(pickle.loads(pickle.dumps(error)))
            assert root_error(pickled(error, Slot.ERROR)).message == wanted, repr(error)
            compared += 1
    assert compared > 1000


def test_an_exception_keeps_its_arguments_attributes_and_cause():
    error = shop.Declined("o-1", 51)
    error.cause = TimeoutError("slow")
    shown = data(pickled(error, Slot.ERROR))
    assert shown["attributes"] == {"args": ["o-1", 51], "message": "o-1 was declined"}
    assert (shown["class"], shown["cause"]["message"]) == ("tests.payloads.shop.Declined", "slow")


def test_exception_groups_nest():
    group = ExceptionGroup("two", [KeyError("a"), ExceptionGroup("inner", [shop.Declined("o", 1)])])
    assert as_text(pickled(group, Slot.ERROR)).splitlines()[:4] == [
        "ExceptionGroup: two (2 sub-exceptions)",
        "error 1: KeyError: 'a'",
        "error 2: ExceptionGroup: inner (1 sub-exception)",
        "  error 1: Declined: o was declined",
    ]


def test_a_validation_error_names_its_fields():
    with pytest.raises(pydantic.ValidationError) as raised:
        shop.Customer(age="old")
    summary = root_error(pickled(raised.value, Slot.ERROR))
    assert (summary.type, summary.message) == ("ValidationError", "Customer: age int_parsing")


def test_identical_attempts_are_listed_once():
    def text(*messages):
        wrapper = dbos_errors.DBOSMaxStepRetriesExceeded("pay", 3, list(map(ValueError, messages)))
        return as_text(pickled(wrapper, Slot.ERROR))

    assert "3 times: ValueError: 503" in text("503", "503", "503")
    assert "attempt 2: ValueError: 429" in text("503", "429", "503")

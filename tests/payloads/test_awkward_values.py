"""superjson annotations that lead nowhere, and messages for Java."""

import json
import random
from datetime import UTC, datetime

import pytest

from dbos_tui import payloads
from dbos_tui.model.stored import Slot, Stored
from dbos_tui.payloads.java_messages import as_jackson
from dbos_tui.present.payloads.json_data import as_data
from tests.support import TYPESCRIPT, LiveApp
from tests.support.operator import Operator


def read(text, tag):
    payload = payloads.decode(Stored.of(text, tag, Slot.MESSAGE))
    assert payload.readable, payload.reason
    return as_data(payload.value)


def test_a_date_under_a_dotted_key_reads_as_the_sdk_reads_it(empty):
    with LiveApp(TYPESCRIPT, empty(TYPESCRIPT, "postgres")) as app:
        run = app.run("echo", {"report.pdf": datetime(2026, 1, 31, tzinfo=UTC), "count": 1})
        assert app.result(run) == [{"report.pdf": "2026-01-31T00:00:00.000Z", "count": 1}]
    shown = Operator(app.database).run("workflow get", run).out
    assert shown.count("2026-01-31T00:00:00.000Z") == 2
    assert "not valid" not in shown


@pytest.mark.quick
@pytest.mark.parametrize("broken", ["gone.key", "list.x", "list.9", "text.inner", "text"])
def test_a_bad_annotation_is_ignored_and_the_others_apply(broken):
    value = {"list": [1], "text": "abc", "big": "12"}
    meta = {"values": {broken: ["bigint"], "big": ["bigint"]}, "referentialEqualities": {"list": ["list.x"]}}
    stored = json.dumps({"json": value, "meta": meta, "__dbos_serializer": "superjson"})
    assert read(stored, "js_superjson") == value | {"big": 12}


@pytest.mark.quick
@pytest.mark.parametrize(
    ("typed", "class_name", "written"),
    [
        ('{"n":5000000000}', None, '{"@class":"java.util.HashMap","n":["java.lang.Long",5000000000]}'),
        ('{"n":5000000000}', "a.Outer$Item", '{"@class":"a.Outer$Item","n":5000000000}'),
        ('{"n":["java.lang.Long",5]}', "a.B", '{"@class":"a.B","n":["java.lang.Long",5]}'),
        ('[{"x":1,"@class":"a.B"}]', None, '["java.util.ArrayList",[{"@class":"a.B","x":1}]]'),
        ("1.10", "java.math.BigDecimal", '["java.math.BigDecimal",1.10]'),
        ("null", "a.B", "null"),
    ],
)
def test_a_java_message_names_its_classes(typed, class_name, written):
    assert as_jackson(typed, class_name) == written


@pytest.mark.quick
def test_a_class_that_is_not_a_name_is_refused():
    with pytest.raises(ValueError, match="named in full"):
        as_jackson("{}", 'a"b')


@pytest.mark.quick
def test_any_json_reads_back_from_a_java_message():
    generator = random.Random(3)

    def value(depth):
        match generator.randrange(3) if depth else 2:
            case 0:
                return {generator.choice('ab"é'): value(depth - 1) for _ in range(generator.randrange(3))}
            case 1:
                return [value(depth - 1) for _ in range(generator.randrange(3))]
        return generator.choice([None, True, "é\n", -1.5, 2**31 - 1, 2**31, -(2**40), 2**70])

    for each in (value(3) for _ in range(300)):
        assert read(as_jackson(json.dumps(each), None), "java_jackson") == each

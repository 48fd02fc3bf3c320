"""A stored context, spliced into a run's input, reads back as itself in the owner's own library."""

import base64
import json
import pickle
import random
import subprocess
from collections import OrderedDict
from datetime import UTC, datetime
from decimal import Decimal
from zoneinfo import ZoneInfo

import pytest

from dbos_tui.payloads.encode import ENCODINGS
from tests.support import TYPESCRIPT

TIME = datetime(2024, 10, 27, 2, 30, tzinfo=ZoneInfo("Europe/Paris"), fold=1)
LEAVES = [None, True, -1, 2**70, 0.5, "", "args", "é\ud800", b"\0" * 70_000, Decimal("1.10"), TIME]


def random_value(generator, made, depth=3):
    """Some of its parts are shared, which is what a pickle's memo is for."""
    if made and generator.random() < 0.2:
        return generator.choice(made)
    if depth == 0 or generator.random() < 0.3:
        return generator.choice(LEAVES)
    items = [random_value(generator, made, depth - 1) for _ in range(generator.randrange(4))]
    kind = generator.choice([list, tuple, dict, OrderedDict])
    made.append(kind(items) if kind in (list, tuple) else kind(enumerate(items)))
    return made[-1]


@pytest.mark.quick
@pytest.mark.parametrize("protocol", [2, 4, 5])
def test_a_pickled_context_survives(protocol):
    generator = random.Random(protocol)
    for _ in range(150):
        pickled = pickle.dumps(random_value(generator, []), protocol)
        stored, context = base64.b64encode(pickled).decode(), pickle.loads(pickled)
        value = pickle.loads(base64.b64decode(ENCODINGS["py_pickle"].run_input(TIME, stored)))
        assert repr(value) == repr({"args": (TIME, context), "kwargs": {}})


SUPERJSON = """
const { DBOSJSON } = require(process.env.NODE_PATH + '/@dbos-inc/dbos-sdk/dist/src/serialization.js');
const assert = require('node:assert');
const shared = { a: 1 }, loop = { shared, again: shared };
loop.self = loop;
const contexts = [undefined, null, 'text', 1n, new Date(5), NaN, new Map([[1, new Date(5)]]), loop,
  { 'a.b': new Set([1n]), when: new Date(5), bytes: Buffer.from('x') }, [shared, shared], new Error('e')];
const inputs = JSON.parse(process.argv[1]);
inputs?.forEach((input, n) => {
  const context = DBOSJSON.parse(DBOSJSON.stringify(contexts[n]));
  assert.deepStrictEqual(DBOSJSON.parse(input), [new Date('2024-10-27T01:30Z'), context]);
});
console.log(JSON.stringify(inputs ? inputs.length : contexts.map((context) => DBOSJSON.stringify(context))));
"""


def test_a_superjson_context_keeps_its_types():
    def node(argument):
        environment = TYPESCRIPT.command()[1]
        command = ["node", "-e", SUPERJSON, json.dumps(argument)]
        done = subprocess.run(command, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    assert node([ENCODINGS["js_superjson"].run_input(TIME, context) for context in node(None)]) == 11


@pytest.mark.quick
def test_java_gets_the_class_names_that_jackson_needs():
    java = ENCODINGS["java_jackson"]
    assert json.loads(java.context([1, 2**40, {"a": True}])) == [
        "java.util.ArrayList",
        [1, ["java.lang.Long", 2**40], {"@class": "java.util.HashMap", "a": True}],
    ]
    with pytest.raises(ValueError, match="@class"):
        java.context({"@class": "java.io.File"})


@pytest.mark.quick
def test_go_gets_no_context_where_there_is_none():
    text = ENCODINGS["DBOS_JSON"].run_input(TIME.astimezone(UTC), "null")
    assert base64.b64decode(text) == b'{"scheduled_time":"2024-10-27T01:30:00Z"}'

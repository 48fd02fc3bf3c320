"""Generated values, edited as JSON, must come out as the format itself would write the edited value."""

import base64
import copy
import itertools
import json
import pickle
import random
import subprocess
from dataclasses import dataclass
from datetime import UTC, date, datetime
from decimal import Decimal
from uuid import UUID
from zoneinfo import ZoneInfo

import pytest

from dbos_tui.actions.draft import Draft, Objection
from dbos_tui.actions.values.writing import parse_arguments, write_input
from dbos_tui.model.stored import Slot, Stored
from dbos_tui.model.values import Arguments
from dbos_tui.payloads.editing import typed
from dbos_tui.payloads.editing.editors import EDITORS
from tests.payloads.shop import Box, Colour, Customer, Point, Profile, Slotted, WritesAFile
from tests.payloads.stored import data, read
from tests.support import TYPESCRIPT

CASES = 150
KEYS = ["a", "key two", "é", "back\\slash", "0", "line\nbreak"]


@dataclass
class Opaque:
    """Stands for a date or the like."""

    number: int


@dataclass
class Typed:
    """Stands for an object, or a Map, with two members that can be edited."""

    kind: int
    fields: dict


class Maker:
    def __init__(self, seed, *, special=True, maps=False):
        self._fixed = () if maps else Typed  # a Map can gain and lose members
        self.chance, self._numbers, self._special = random.Random(seed), itertools.count(1), special

    def scalar(self):
        number = next(self._numbers)
        return self.chance.choice([number, f'text "{number}" ✓\0', number + 0.5, -number, None, True])

    def value(self, depth):
        kind = self.chance.randrange((5 if self._special else 3) if depth else 1)
        if kind == 1:
            return [self.value(depth - 1) for _ in range(self.chance.randrange(1, 4))]
        if kind == 2:
            return {
                key: self.value(depth - 1) for key in self.chance.sample(KEYS, self.chance.randrange(1, 4))
            }
        if kind == 3:
            return Typed(
                self.chance.randrange(2), {"sku": self.value(depth - 1), "qty": self.value(depth - 1)}
            )
        return Opaque(next(self._numbers)) if kind else self.scalar()

    def arguments(self):
        return [self.value(4), self.value(3), self.scalar()]

    def edited(self, arguments):
        """One plain part is changed, or one part is added, removed or moved."""
        result = copy.deepcopy(arguments)
        holder, chance = self.chance.choice(list(_holders(result))), self.chance
        members = holder.fields if isinstance(holder, Typed) else holder
        places = list(members) if isinstance(members, dict) else range(len(members))
        plain = [each for each in places if not isinstance(members[each], Opaque | Typed | list | dict)]
        how = 0 if isinstance(holder, self._fixed) or holder is result else chance.randrange(4)
        if how == 0 and plain:
            members[chance.choice(plain)] = chance.choice(
                [f"new {next(self._numbers)}", ["x"], {"y": "z"}, None]
            )
        elif how == 1 and len(members) > 1:
            del members[chance.choice(places)]
        elif how == 2 and isinstance(members, dict):
            members[f"added {next(self._numbers)}"] = self.scalar()
        elif how == 3 and isinstance(members, list):
            members.reverse()
        return result


def _holders(value):
    members = value.fields if isinstance(value, Typed) else value
    if isinstance(members, list | dict):
        yield value
        for each in members.values() if isinstance(members, dict) else members:
            yield from _holders(each)


def converted(value, *, opaque, record, items=list, entries=dict):
    def inner(part):
        if isinstance(part, Opaque):
            return opaque(part.number)
        if isinstance(part, Typed):
            return record(part.kind, {key: inner(each) for key, each in part.fields.items()})
        if isinstance(part, dict):
            return entries({key: inner(each) for key, each in part.items()})
        return items([*map(inner, part)]) if isinstance(part, list) else part

    return [*map(inner, value)]


def rewritten(tag, text, given):
    """Return the edited input, which must meet no hazard."""
    written, hazards = with_hazards(tag, text, given)
    assert hazards == []
    return written


def with_hazards(tag, text, given):
    draft = Draft("")
    given = parse_arguments(given if isinstance(given, str) else json.dumps(given))
    return write_input(draft, EDITORS[tag], Stored.of(text, tag, Slot.INPUT), given).text, draft.hazards


def edited_to(tag, text, wanted):
    """As a person would: by the JSON that the wanted input shows as."""
    return rewritten(tag, text, data(read(wanted, tag, Slot.INPUT)))


def pickled(*args, protocol=4, **kwargs):
    return base64.b64encode(pickle.dumps({"args": args, "kwargs": kwargs}, protocol)).decode()


def loaded(text):
    return pickle.loads(base64.b64decode(text))


def in_python(arguments):
    def opaque(n):
        return [date.fromordinal(700_000 + n), Decimal(n) / 8, {n}, Point(n, 0), bytes([n % 256])][n % 5]

    def record(kind, fields):
        return Slotted(**fields) if kind else Customer(age=3, **fields)

    return converted(arguments, opaque=opaque, record=record)


@pytest.mark.quick
def test_a_pickle_stays_correct_through_several_edits():
    for seed in range(CASES):
        maker, protocol = Maker(seed), 3 + seed % 3
        arguments = maker.arguments()
        text = pickled(*in_python(arguments), protocol=protocol, colour=Colour.RED)
        for _ in range(3):
            arguments = maker.edited(arguments)
            wanted = pickled(*in_python(arguments), colour=Colour.RED)
            text = edited_to("py_pickle", text, wanted)
            assert repr(loaded(text)) == repr(loaded(wanted)), seed


@pytest.mark.quick
@pytest.mark.parametrize("protocol", [3, 4, 5])
def test_an_edited_pydantic_field_counts_as_given(protocol):
    text = pickled(Profile(name="Ann"), Profile(name="Bo"), protocol=protocol)
    given = data(read(text, "py_pickle", Slot.INPUT))
    given["args"][0]["email"] = "ann@example.com"
    given["args"][0]["address"]["floor"] = 3
    edited, untouched = loaded(rewritten("py_pickle", text, given))["args"]
    corrected = {"name": "Ann", "email": "ann@example.com", "address": {"floor": 3}}
    assert edited.model_dump(exclude_unset=True) == corrected
    assert untouched.model_dump(exclude_unset=True) == {"name": "Bo"}


def in_java(arguments):
    def opaque(n):
        return ["java.time.Instant", f"20{n % 100:02}-01-01T00:00:00Z"] if n % 2 else ["a.Colour", f"C{n}"]

    members = converted(
        arguments,
        opaque=opaque,
        record=lambda kind, fields: {"@class": f"shop.Order$Line{kind}", **fields},
        items=lambda items: ["java.util.ArrayList", items],
        entries=lambda entries: {"@class": "java.util.HashMap", **entries},
    )
    return json.dumps(["[Ljava.lang.Object;", members])


def in_go(arguments):
    return base64.b64encode(json.dumps(arguments).encode()).decode()


@pytest.mark.quick
@pytest.mark.parametrize(
    ("tag", "write", "parse"),
    [
        ("java_jackson", in_java, json.loads),
        ("DBOS_JSON", in_go, lambda text: json.loads(base64.b64decode(text))),
        ("portable_json", lambda arguments: json.dumps({"positionalArgs": arguments}), json.loads),
    ],
)
def test_the_json_formats_can_be_edited(tag, write, parse):
    for seed in range(CASES):
        maker = Maker(seed, special=tag == "java_jackson")
        wanted = write(maker.edited(arguments := maker.arguments()))
        assert repr(parse(edited_to(tag, write(arguments), wanted))) == repr(parse(wanted)), seed


NODE = """
const { DBOSJSON } = require(process.argv[1]);
const opaque = (n) => [new Date(n * 1e9), BigInt(n) << 70n, new Set([n]), Buffer.from([n % 256])][n % 4];
const revive = (_, v) => (v?.$opaque ? opaque(v.$opaque) : v?.$map ? new Map(Object.entries(v.$map)) : v);
const cases = JSON.parse(require('fs').readFileSync(0, 'utf8'), revive);
const equal = ([text, value]) => require('util').isDeepStrictEqual(DBOSJSON.parse(text), value);
console.log(JSON.stringify(cases.map(process.argv[2] === 'write' ? (v) => DBOSJSON.stringify(v) : equal)));
"""


def by_typescript(verb, cases):
    TYPESCRIPT.install()
    module = TYPESCRIPT.folder / "node_modules/@dbos-inc/dbos-sdk/dist/src/serialization.js"
    command = ["node", "-e", NODE, module, verb]
    return json.loads(subprocess.check_output(command, input=json.dumps(cases), text=True))


def test_the_sdk_reads_edited_superjson_correctly():
    values = []
    for maker in (Maker(seed, maps=True) for seed in range(CASES)):
        for each in (arguments := maker.arguments(), maker.edited(arguments)):
            values.append(
                converted(each, opaque=lambda n: {"$opaque": n}, record=lambda _, fields: {"$map": fields})
            )
    texts = by_typescript("write", values)
    results = [edited_to("js_superjson", *pair) for pair in zip(texts[::2], texts[1::2], strict=True)]
    assert by_typescript("compare", list(zip(results, values[1::2], strict=True))) == [True] * CASES


@pytest.mark.quick
def test_numbers_are_not_rounded():
    def portable(numbers):
        return f'{{"positionalArgs":[{numbers}]}}'

    exact = "0.12345678901234567890123,12345678901234567890123"
    assert rewritten("portable_json", portable(f"{exact},1"), f"[{exact},1.10]") == portable(f"{exact},1.10")
    assert repr(loaded(rewritten("py_pickle", pickled(1.5, 1), "[2, true]"))["args"]) == "(2.0, True)"
    with pytest.raises(Objection, match=r"argument 1 .* would round"):
        rewritten("js_superjson", EDITORS["js_superjson"].no_input, "[9007199254740993]")


@pytest.mark.quick
def test_a_number_added_among_bigints_is_a_bigint():
    text = '{"json":[["1"]],"meta":{"values":{"0.0":["bigint"]}},"__dbos_serializer":"superjson"}'
    edited = json.loads(rewritten("js_superjson", text, "[[1, 2]]"))
    assert (edited["json"], edited["meta"]["values"]["0.1"]) == ([["1", "2"]], ["bigint"])


@pytest.mark.quick
def test_a_java_number_keeps_its_class_and_a_new_one_gets_its_siblings_class():
    def longs(*numbers):
        return ["[Ljava.lang.Object;", [["java.util.ArrayList", [["java.lang.Long", n] for n in numbers]]]]

    assert json.loads(rewritten("java_jackson", json.dumps(longs(1)), "[[2, 3]]")) == longs(2, 3)
    with pytest.raises(Objection, match="Long takes a whole number"):
        rewritten("java_jackson", json.dumps(longs(1)), "[[2.5]]")


DAY = date(2031, 1, 2)


@pytest.mark.quick
@pytest.mark.parametrize(
    ("argument", "given", "named"),
    [
        (DAY, '"2031-02-30"', "argument 1 (date)"),
        (datetime(2031, 1, 2, tzinfo=UTC), '"2031-01-02T05:00:00"', "argument 1 (datetime)"),
        (
            datetime(2031, 1, 2, tzinfo=ZoneInfo("Europe/Oslo")),
            '"2031-01-03T00:00+01:00"',
            "argument 1 (datetime)",
        ),
        ([{"a": {1}}, {"a": None}], '[{"a": [1]}, {"a": null}, {"a": [2]}]', "argument 1[2].a (set)"),
        ({"days": [DAY]}, '{"days": ["2031-01-02", "soon"]}', "argument 1.days[1] (date)"),
        ({"from": DAY}, '{"to": "2031-01-02"}', "argument 1.to (date)"),
        (Colour.RED, '"blue"', "argument 1 (Colour)"),
        ({1}, "[1, 2]", "argument 1 (set)"),
    ],
)
def test_what_would_lose_its_type_is_a_hazard_that_names_it(argument, given, named):
    written, (hazard,) = with_hazards("py_pickle", pickled(argument), f"[{given}]")
    assert (hazard.kind, hazard.allowed) == ("loses-types", False)
    assert hazard.evidence == f"JSON cannot express {named}"
    assert json.dumps(loaded(written)["args"][0], default=list if "set" in named else str) == given


@pytest.mark.quick
@pytest.mark.parametrize(
    ("argument", "given", "says"),
    [
        (Slotted("a", 1), {"sku": "a", "qyt": 1}, "(Slotted) has the unknown field qyt and is missing qty"),
        (Slotted("a", 1), {"sku": "a"}, "(Slotted) is missing qty"),
        (Box(1), {"$type": "shop.Crate", "content": 1}, "cannot express argument 1 (Crate)"),
        ({"n": 1}, {"$type": "shop.Job", "n": 2}, "cannot express argument 1 (Job)"),
    ],
)
def test_a_wrong_field_or_type_is_named(argument, given, says):
    _, (hazard,) = with_hazards("py_pickle", pickled(argument), [given])
    assert hazard.evidence.endswith(says)


def planned(text, given):
    draft, stored = Draft(""), Stored.of(text, "py_pickle", Slot.INPUT)
    return draft, loaded(write_input(draft, EDITORS["py_pickle"], stored, parse_arguments(given)).text)


@pytest.mark.quick
def test_edited_and_added_values_take_the_type_of_similar_stored_ones():
    def row(n):
        moment = datetime(2031, 1, n, tzinfo=UTC)
        return {
            "day": moment.date(),
            "at": [moment],
            "sum": Decimal(f"{n}.10"),
            "id": UUID(int=n),
            "kg": n / 1,
        }

    text = pickled([row(1), dict.fromkeys(row(1))], Box(DAY), protocol=3)
    wanted = pickled([row(2), row(3), row(4)], Box(date(2032, 1, 1)))
    given = json.dumps(data(read(wanted, "py_pickle", Slot.INPUT))).replace('"4.10"', "4.10")
    draft, written = planned(text, given.replace("4.0", "4"))
    assert repr(written) == repr(loaded(wanted))
    assert (draft.warnings, draft.facts[0][1].startswith("argument 1[0].day (date), ")) == ([], True)


def test_a_new_row_in_typescript_has_the_types_of_the_others():
    def row(n):
        return {
            "a": {"$opaque": 4 * n},
            "big": {"$opaque": 4 * n + 1},
            "map": {"$map": {"at": {"$opaque": 4 * n}}},
        }

    wanted = [[row(1), row(2)]]
    texts = by_typescript("write", [[[row(1)]], wanted])
    assert by_typescript("compare", [[edited_to("js_superjson", *texts), wanted]]) == [True]


@pytest.mark.quick
@pytest.mark.parametrize(
    ("argument", "given", "named"), [(DAY, '"2031-03-03"', "(date)"), (Box(1), '{"content": 2}', "(Box)")]
)
def test_a_type_that_is_only_a_guess_gets_a_warning(argument, given, named):
    draft, written = planned(pickled(argument), f'{{"it": {given}}}')
    assert written["kwargs"] == {"it": json.loads(given)}
    assert f"argument it {named}" in draft.warnings[0]


@pytest.mark.quick
def test_args_alone_are_positional_unless_an_argument_has_that_name():
    assert parse_arguments('{"args": ["a"]}') == {"args": ["a"], "kwargs": {}}
    assert parse_arguments('{"kwargs": {"a": 1}}') == {"args": [], "kwargs": {"a": 1}}
    assert parse_arguments('{"args": ["a"]}', Arguments([], {"args": []}))["kwargs"] == {"args": ["a"]}


@pytest.mark.quick
def test_editing_a_shared_value_changes_only_one_place():
    box, items = Box(1), [1]
    with pytest.raises(Objection, match=r"argument 1\.content cannot be written .* two parts are one object"):
        rewritten("py_pickle", pickled(box, box), [{"content": 2}, {"content": 1}])
    assert loaded(rewritten("py_pickle", pickled(items, items), [[2], [1]]))["args"] == ([2], [1])


@pytest.mark.quick
def test_editing_runs_nothing_and_leaves_no_replaced_text(tmp_path):
    text = pickled(WritesAFile(str(tmp_path / "ran")), Box("old secret"))
    trap, _ = data(read(text, "py_pickle", Slot.INPUT))["args"]
    assert b"old secret" not in base64.b64decode(rewritten("py_pickle", text, [trap, {"content": "new"}]))
    assert not list(tmp_path.iterdir())


@pytest.mark.quick
def test_typed_json_survives_the_editors_two_layouts():
    for seed in range(CASES):
        value = [Maker(seed, special=False).arguments(), "\x1b[2J\u202e\ud800\x9b"]
        for text in (typed.compact(value), typed.indented(value)):
            assert typed.parse(text) == value
            assert text.replace("\n", "").isprintable()

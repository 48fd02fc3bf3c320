"""Two workflows side by side."""

import json
import random
from difflib import SequenceMatcher

import pytest

from dbos_tui.reads.diff import read as reading
from dbos_tui.reads.diff.compare import align
from tests.support import PYTHON
from tests.support.reading import add_workflows


@pytest.fixture(scope="module")
def compare(seeded, dialect, cli):
    database = seeded(PYTHON, dialect)
    return lambda *arguments: cli("--db", database.url, "workflow", "diff", *arguments)


def names(document):
    return [
        tuple(pair[side] and pair[side]["function_name"] for side in ("left", "right"))
        for pair in document["steps"]
    ]


def test_an_extra_step_does_not_shift_those_after_it(compare):
    document = compare("order-2", "order-3", "--json").json
    assert names(document) == [("reserve", "reserve"), (None, "gift_wrap"), ("charge", "charge")]
    assert (document["differences"], document["first_divergence"]) == (["input", "error"], 0)
    assert document["summary"] == (
        "They diverge at step 1, reserve: its output differs."
        " They take different paths at step 2, gift_wrap: only order-3 ran it."
        " They differ in input, error."
    )


def test_the_table_marks_the_first_divergence_and_shows_how_values_differ(compare):
    lines = compare("order-2", "order-2-fork").out.splitlines()
    marked = [(line[0], line[2:].split("  ")[0]) for line in lines if line[:1] in ("▶", "≠")]
    assert [each for each in marked if each[1] not in ("Took", "Queued", "Queue")] == [
        ("≠", "Status"),
        ("≠", "Output"),
        ("≠", "Error"),
        ("▶", "2 charge"),
        ("≠", "3 ship"),
    ]
    lines = compare("order-1", "order-2-fork").out.splitlines()
    assert {'-   "key": "order-1"', '+   "key": "order-2"'} <= set(lines)


def test_a_workflow_does_not_differ_from_itself_and_sleeps_differ_only_in_timing(compare):
    assert compare("parent-2", "parent-2").out.startswith("They differ in nothing but timing.")
    assert compare("sleeper-1", "parent-3.1", "--json").json["first_divergence"] is None


def test_an_unknown_id_is_named(compare):
    answer = compare("order-1", "nobody")
    assert (answer.status, answer.out, answer.err) == (1, "", "dbos-tui: no workflow has the ID 'nobody'\n")


def with_steps(database, **outputs):
    add_workflows(database, [{"workflow_uuid": each} for each in outputs])
    database.execute_many(
        "INSERT INTO operation_outputs (workflow_uuid, function_id, function_name, output, serialization)"
        " VALUES (?, ?, 'step', ?, 'portable_json')",
        [(each, n, text) for each, texts in outputs.items() for n, text in enumerate(texts)],
    )


def test_values_are_compared_as_decoded_and_to_their_end(empty_db, cli):
    cases = [
        ('{"a": 1, "b": 2}', '{"b":2,"a":1}', False),
        ("null", None, False),
        ("1", "true", True),
        ("[1]", "[1, 1]", True),
        ("{broken", "{broken", False),
        ("{broken", "{brokem", True),
        (json.dumps(["x" * 50_000, 1]), json.dumps(["x" * 50_000, 2]), True),
    ]
    left, right, differs = zip(*cases, strict=True)
    with_steps(empty_db, left=left, right=right)
    document = cli("--db", empty_db.url, "workflow", "diff", "left", "right", "--json").json
    assert tuple(bool(pair["differences"]) for pair in document["steps"]) == differs


@pytest.mark.parametrize(("steps", "size"), [(1, 500_000), (12, 500_000), (1, 1_200_000)])
def test_a_late_change_in_the_last_of_some_large_values_is_found_and_shown(empty_db, cli, steps, size):
    def pages(total):
        return [json.dumps("x" * size)] * (steps - 1) + [json.dumps("x" * size + total)]

    with_steps(empty_db, left=pages("total=100"), right=pages("total=999"))
    answer = cli("--db", empty_db.url, "workflow", "diff", "left", "right")
    assert answer.out.startswith(f"They diverge at step {steps - 1}, step: its output differs.")
    removed, added = answer.out.splitlines()[-2:]
    assert "total=100" in removed[:76] and "total=999" in added[:76]
    assert answer.err == ""


def test_values_too_large_to_decode_are_still_told_apart(empty_db, cli, monkeypatch):
    monkeypatch.setattr(reading, "LARGER_VALUES_BYTES", 0)
    same, *differing = (json.dumps("x" * 50_000 + end) for end in "abc")
    with_steps(empty_db, left=[same, differing[0]], right=[same, differing[1]])
    answer = cli("--db", empty_db.url, "workflow", "diff", "left", "right")
    assert answer.out.startswith("They diverge at step 1")
    assert answer.out.endswith("Too large to show where they differ.\n")
    assert answer.err == "dbos-tui: 2 large values compared as stored, not decoded\n"


def test_it_says_what_it_did_not_compare(empty_db, cli, monkeypatch):
    monkeypatch.setattr(reading, "MOST_STEPS", 2)
    monkeypatch.setattr(reading, "LARGER_VALUES_BYTES", 0)
    monkeypatch.setattr(reading, "DIGESTED_BYTES", 0)
    large = json.dumps("x" * 50_000)
    with_steps(empty_db, left=[large, "1", "2"], right=[large, "1", "3"])
    answer = cli("--db", empty_db.url, "workflow", "diff", "left", "right")
    assert answer.out.startswith("They differ in nothing but timing, as far as they were compared.")
    assert answer.err.splitlines() == [
        "dbos-tui: only the first 2 steps were compared",
        "dbos-tui: 2 large values compared by size and beginning only",
    ]


@pytest.mark.quick
def test_alignment_keeps_every_item_in_order_and_misses_no_match():
    chance = random.Random(7)
    for _ in range(1000):
        left, right = (chance.choices("abc", k=chance.randrange(9)) for _ in range(2))
        pairs = align(left, right)
        assert [i for i, _ in pairs if i is not None] == list(range(len(left)))
        assert [j for _, j in pairs if j is not None] == list(range(len(right)))
        matched = sum(None not in (i, j) and left[i] == right[j] for i, j in pairs)
        assert matched >= sum(
            block.size for block in SequenceMatcher(None, left, right).get_matching_blocks()
        )


@pytest.mark.quick
def test_a_fork_of_a_loop_lines_up_from_its_beginning():
    assert align(["poll"] * 3, ["poll"] * 4) == [(0, 0), (1, 1), (2, 2), (None, 3)]
    assert len(align(["a", "b"] * 2500, ["b", "a"] * 2500)) == 5000

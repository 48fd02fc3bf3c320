import random
import re
import time

import pytest

from dbos_tui.model.filters import FilterError, parse_filter
from dbos_tui.model.periods import filter_of
from dbos_tui.payloads.fields import has_field
from tests.reads.stats.generated import HOUR, add
from tests.support import PYTHON
from tests.support.reading import found, inspect


def test_filters_match_the_steps_events_and_waits_of_each_sdk(seeded, release):
    with inspect(seeded(*release)) as inspector:

        def ids(text):
            return set(found(inspector, text))

        assert ids("step:gift_wrap") == ids("step:gift*") == {"order-3"}
        assert ids("step:lookup -step:charge") == set()
        assert ids("step-error:* status:success name:tolerant") == {"tolerant-1"}  # it was caught
        assert ids("step-error:GatewayDown name:checkout") >= {"order-2", "order-3"}
        assert ids("step-error:absent") == set()
        assert ids("-step-error:* id:order-1,order-2") == {"order-1"}
        assert ids("event:receipt") == {"publisher-1"}
        waiting = ids("is:waiting")
        assert waiting == {"receiver-2", "waiter-2"}
        assert ids("-is:waiting") == ids("") - waiting
        assert ids("is:waiting,failed") == waiting | ids("is:failed")


def test_filters_match_values_in_go_and_java_payloads(sample):
    with inspect(sample("both")) as inspector:
        assert "go-checkout-1" in found(inspector, "arg:*=*idget-9,*=*IDGET-9")
        assert found(inspector, "arg:*=*ledger.csv") == ["java-pending-1"]


def test_filters_match_end_times_durations_and_outputs(empty_db, cli):
    now = round(time.time() * 1000)
    rows = [
        ("old-failure", "ERROR", now - 720 * HOUR, now - 1_000, now - 1_000, None),
        ("given-up", "MAX_RECOVERY_ATTEMPTS_EXCEEDED", now - 720 * HOUR, now - 1_000, None, None),
        ("quick", "SUCCESS", now - 3 * HOUR, now, now - 3 * HOUR + 500, '{"receipt": "R-17"}'),
        ("sealed", "SUCCESS", now - 4 * HOUR, now, now - 4 * HOUR + 2_000, "<sealed>"),
        ("running", "PENDING", now - 5 * HOUR, now, None, None),
    ]
    keys = ("workflow_uuid", "status", "created_at", "updated_at", "completed_at", "output")
    add(empty_db, [dict(zip(keys, row, strict=True)) | {"serialization": "portable_json"} for row in rows])
    late = ["old-failure", "given-up"]
    with inspect(empty_db) as inspector:
        for text, expected in {
            "ended-since:1h": late,
            "is:failed ended-since:1h": late,
            "ended-until:1h": ["quick", "sealed"],
            "took:>2s": late,
            "took:>=2s took:<1m": ["sealed"],
            "took:<=500ms": ["quick"],
            "-took:>0s": ["running"],
            "output:r-17": ["quick"],
        }.items():
            assert found(inspector, text) == expected, text
            count = cli("--db", empty_db.url, "workflow", "list", text, "--count", "--json")
            assert count.json == {"count": len(expected), "capped": False}
    assert "1 payload could not be decoded" in count.err
    assert "1 payload could not be decoded" in cli("--db", empty_db.url, "workflow", "list", "output:x").err
    assert cli("--db", empty_db.url, "workflow", "list", "--count", "--limit", "3").out == "3+\n"
    assert cli("--db", empty_db.url, "workflow", "list", "quick", "--count").out == "1\n"
    groups = cli("--db", empty_db.url, "failures", "ended-since:1h", "--json").json
    assert {each for group in groups for each in group["workflow_ids"]} == set(late)
    problems = cli("--db", empty_db.url, "problems", "--json").json
    assert {each for problem in problems for each in problem["workflow_ids"]} >= set(late)


def test_a_bulk_action_takes_the_new_keys(seeded, cli):
    database = seeded(PYTHON, "sqlite")
    done = cli("--db", database.url, "workflow", "cancel", "--filter", "is:waiting", "--yes", "--json").json
    assert {each["target"] for each in done["results"]} == {"receiver-2", "waiter-2"}
    plan = cli("--db", database.url, "workflow", "retry", "--filter", "step:gift_wrap", "--dry-run", "--json")
    assert [each["target"] for each in plan.json["results"]] == ["order-3"]


@pytest.mark.quick
@pytest.mark.parametrize("text", ["took:2s", "took:>", "took:>fast", "ended-since:soon", "arg:=1"])
def test_a_bad_value_is_named(text):
    with pytest.raises(FilterError, match=r"not a bound|not a time|arg:name=value"):
        parse_filter(text)


@pytest.mark.quick
def test_a_filter_made_of_terms_reads_back_as_them():
    dice, checked = random.Random(6), 0
    pieces = [
        *"\"*\\,= -:a@'",
        "name:",
        "arg:",
        "attr:k=",
        "took:>1s ",
        "status:err* ",
        "since:2026-01-31T10:00 ",
    ]
    for _ in range(5_000):
        try:
            terms = parse_filter("".join(dice.choices(pieces, k=dice.randint(1, 7)))).terms
        except FilterError:
            continue
        checked += 1
        assert parse_filter(filter_of(terms).text).terms == terms
    assert checked > 1_000


@pytest.mark.quick
def test_a_wildcard_in_a_value_matches_as_a_regular_expression_would():
    dice = random.Random(7)
    for _ in range(3_000):
        value, pattern = ("".join(dice.choices(letters, k=dice.randrange(6))) for letters in ("ab", "ab*"))
        expected = bool(re.fullmatch(pattern.replace("*", ".*"), value))
        assert has_field({"k": value}, tuple(f"k={pattern}".split("*"))) == expected

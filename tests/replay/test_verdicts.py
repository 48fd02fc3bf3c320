"""What `replay` says about recorded workflows, on the same code and on changed code."""

import os
import re
import subprocess
import sys

import pytest

from tests.replay.support import APPS, RecordedShop, by_id, line_of, place
from tests.replay.trial import RELEASES
from tests.support import PYTHON, TYPESCRIPT


@pytest.fixture(scope="module", params=[RELEASES[0], PYTHON])
def shop(request, empty):
    return RecordedShop(request.param, empty(request.param, "sqlite"))


@pytest.fixture(scope="module")
def same(shop):
    return by_id(shop.cli("replay", "--filter", "id:*", "--json").json)


@pytest.fixture(scope="module")
def changed(shop):
    return by_id(shop.cli("replay", "--filter", "id:*", "--json", change="screen").json)


newest_only = pytest.mark.parametrize("shop", [PYTHON], indirect=True)


def test_unchanged_code_matches_all_but_the_workflow_with_a_bug(shop, same):
    assert {each for each in same if same[each]["replay"] != "matches"} == {"buggy"}
    assert ("cart" in same) == shop.sdk.has("durable_objects")


def test_a_waiting_workflow_gives_its_topic_and_line(same):
    waiting = same["checkout"]
    assert (waiting["next"]["function_id"], waiting["next"]["name"]) == (3, "DBOS.recv")
    assert waiting["next"]["topic"] == "approval-o-1"
    assert place(waiting) == line_of("shop.py", "recv")


def test_steps_have_their_arguments_and_lines_with_secrets_masked(same):
    reserve, charge = same["checkout"]["steps"]
    assert reserve["arguments"]["args"] == [{"$type": "Order", "$repr": "Order(id='o-1', cents=995)"}]
    assert place(reserve) == line_of("shop.py", "reserve")
    assert "api_key" in charge["arguments"]["kwargs"]
    assert "hunter2" not in str(charge)


def test_a_transaction_is_answered_from_the_record(same):
    [save] = [step for step in same["patched"]["steps"] if step["name"] == "save"]
    assert (save["arguments"]["args"], place(save)) == (["o-1"], line_of("shop.py", "save"))


def test_asynchronous_steps_have_the_line_that_started_them(same):
    packing = same["packing"]
    assert [step["arguments"]["args"] for step in packing["steps"][:2]] == [["book"], ["pen"]]
    marks = ("gather", "gather", "wrapping", "wrapping")
    assert [place(step) for step in packing["steps"]] == [line_of("shop.py", mark) for mark in marks]
    assert (packing["next"]["topic"], place(packing)) == ("courier", line_of("shop.py", "courier"))


def test_a_parent_stands_at_its_unfinished_child(same):
    parent = same["parent"]
    assert [step["name"] for step in parent["steps"]] == ["shortened", "DBOS.getResult", "approval"]
    assert (parent["next"]["function_id"], parent["next"]["name"]) == (4, "DBOS.getResult")
    assert place(parent) == line_of("shop.py", "child")


def test_a_failure_has_its_stack_and_matches_once_it_is_fixed(same, changed):
    assert same["buggy"]["reason"] == "the body raised KeyError: 'reciept'"
    assert place(same["buggy"]) == line_of("shop.py", "bug")
    assert "in buggy" in same["buggy"]["stack"]
    assert "runner" not in same["buggy"]["stack"]
    assert (changed["buggy"]["replay"], changed["buggy"]["next"]["name"]) == ("matches", "save")


def test_a_failed_workflow_comes_to_the_step_or_child_that_a_retry_would_run_again(same):
    assert [step["name"] for step in same["renewal-1"]["steps"]] == ["reserve"]
    assert same["renewal-1"]["next"]["name"] == "decline"
    assert same["renewal"]["next"]["name"] == "DBOS.getResult"


def test_changed_code_diverges_unless_the_change_is_patched(changed):
    assert {each: found["reason"] for each, found in changed.items() if found["replay"] != "matches"} == {
        "checkout": "step 2: recorded charge, but the code now calls screen_fraud",
        "parent-3": "step 1: recorded a wait for a message or event, but the code now calls screen_fraud",
        "shortened": "step 2: recorded charge, but the code now finishes before it",
        "parent-1": "step 2: recorded charge, but the code now finishes before it",
    }
    assert place(changed["checkout"]) == line_of("shop.py", "screen")


@newest_only
def test_many_workflows_are_summed_up_by_verdict_and_line(shop):
    result = shop.cli("replay", "--filter", "id:*", change="screen")
    lines = result.out.splitlines()
    assert (result.status, lines[0]) == (1, "10 match · 4 diverge · 0 fail")
    assert lines[1] == "✗ shortened  step 2: recorded charge, but the code now finishes before it"
    assert set(lines[2].replace(",", "").split()[1:]) == {"shortened", "parent-1"}
    assert len(lines) == 7


@newest_only
def test_an_export_without_its_children_is_replayed(shop, cli, tmp_path):
    cli("--db", shop.database.url, "workflow", "export", "parent", "-o", tmp_path / "bug.json")
    result = shop.cli("replay", "parent", db=tmp_path / "bug.json")
    assert result.status == 0
    assert "reconstructed" in result.out
    assert '  shortened("o-2")' in result.out
    assert re.search(rf"→ 4  \S*{line_of('shop.py', 'child')}  DBOS.getResult\(\)", result.out)


@newest_only
def test_a_child_that_ran_again_makes_the_verdict_unknown(shop):
    copy = shop.database.copy()
    copy.execute("UPDATE workflow_status SET status = 'ENQUEUED' WHERE workflow_uuid = 'parent-1'")
    [result] = shop.cli("replay", "parent", "--json", db=copy.url).json
    assert result["replay"] == "unknown"
    assert "its child parent-1 has run again" in result["reason"]


@newest_only
def test_a_workflow_of_the_same_name_in_another_application_is_unknown(shop):
    copy = shop.database.copy()
    copy.execute("UPDATE workflow_status SET application_name = 'billing'")
    [result] = shop.cli("replay", "checkout", "--json", db=copy.url).json
    assert result["replay"] == "unknown"
    assert result["reason"] == "it belongs to the application billing, and this code is shop"


@newest_only
def test_debug_steps_through_the_body(shop):
    command = [sys.executable, "-m", "dbos_tui", "--db", shop.database.url, "replay", "buggy", "--debug"]
    typed = "next\nnext\np payment\ncontinue\n"
    done = subprocess.run(
        [*command, *shop.options],
        input=typed,
        env=os.environ | shop.environment,
        capture_output=True,
        text=True,
    )
    assert "buggy()" in done.stderr.partition("(Pdb)")[0]
    assert "{'receipt': 'charge'}" in done.stderr
    assert done.stdout.startswith("✗ buggy fails")


def test_another_language_is_unknown_and_loads_no_code(seeded, cli):
    url = seeded(TYPESCRIPT, "postgres").url
    result = cli("--db", url, "replay", "order-1", "--code", APPS / "careless.py", "--json")
    assert result.status == 1
    assert result.json[0]["reason"] == "the TypeScript SDK wrote it, and only Python can be replayed"

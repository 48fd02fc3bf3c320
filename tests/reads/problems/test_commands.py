"""why, problems, failures, diff and payload search, as a person or a script meets them."""

import os
import pty
import re
import shlex
import signal
import subprocess
import sys

import pytest

from dbos_tui.model.diagnosis import Code, Problem, Remedy
from dbos_tui.present.remedies import with_commands
from tests.support import PYTHON
from tests.support.diagnosis import history_scene, move_back
from tests.support.hostile import RAW, hostile_id
from tests.support.proxy import Proxy
from tests.support.reading import add_workflows
from tests.support.sdks import ROOT


@pytest.fixture(scope="module")
def ask(seeded, dialect, cli):
    database = history_scene(seeded(PYTHON, dialect)).database
    move_back(database, minutes=20)
    return lambda *words: cli("--db", database.url, *words)


def test_why_gives_a_sentence_then_each_reason_with_its_evidence_and_command(ask):
    sentence, _, *lines = ask("workflow", "why", "backlog-2").out.splitlines()
    assert sentence.startswith(
        "Its queue payments is full: 1 running of 1 allowed, held by blocker-1, silent"
    )
    assert lines[0] == "queue-full"
    assert lines[1].startswith("  - blocker-1 holds a slot, silent for ")
    assert any(re.fullmatch(r"    dbos-tui --db \S+ workflow cancel blocker-1", line) for line in lines)
    assert "behind-others: It is number 2 in line on queue payments, behind 1 other." in lines


def test_why_as_json(ask):
    (reason,) = ask("workflow", "why", "blocker-1", "--json").json["reasons"]
    assert (reason["code"], reason["certain"], reason["trouble"]) == ("stalled", False, True)
    assert reason["summary"].startswith("It seems to have stalled")
    assert [each["filter"] for each in reason["evidence"]] == [None, "executor:local"]
    assert reason["remedy"]["action"] == "workflow resume"


def test_a_finished_workflow_has_no_reasons_and_an_unknown_one_is_an_error(ask):
    assert ask("workflow", "why", "order-1", "--json").json["reasons"] == []
    assert ask("workflow", "why", "cancelled-1").out == "It was cancelled.\n"
    answer = ask("workflow", "why", "nobody")
    assert (answer.status, answer.out, answer.err) == (1, "", "dbos-tui: no workflow has the ID 'nobody'\n")
    assert ask("workflow", "why", "1042").err.endswith("the filter 1042 (part of an ID) or value:1042\n")


def test_why_is_not_scoped_and_problems_are(ask):
    assert ask("--app", "other", "workflow", "why", "backlog-1").out.startswith("Its queue payments is full")
    assert ask("--app", "other", "problems", "--json").json == []


def test_problems_come_ongoing_first_then_by_size_then_by_kind(ask):
    found = ask("problems", "--json").json
    whole = [it for it in found if "already retried" not in str(it["evidence"])]
    order = [(not each["ongoing"], -each["count"], Code(each["code"]).rank) for each in whole]
    assert len(set(order)) > 3
    assert order == sorted(order)
    assert ask("problems").out.splitlines()[1].split()[1] == found[0]["code"]


def test_the_commands_that_problems_prints_make_plans(ask):
    lines = ask("problems", "--evidence").out.splitlines()
    commands = [shlex.split(line)[3:] for line in lines if line.startswith("    dbos-tui ")]
    assert {"resume", "retry", "cancel"} <= {words[1] for words in commands}
    held_back = set()
    for words in commands:
        answer = ask(*("{}" if word == "JSON" else word for word in words), "--dry-run", "--json")
        held_back |= {each["target"] for each in answer.json["results"] if each["outcome"] != "planned"}
    # No earlier run tells a dead executor from a long step, so a person must say that it has gone.
    assert held_back == {"blocker-1"}
    assert any(line.endswith("that process is gone (add --executor-gone)") for line in lines)


def test_many_targets_are_named_by_a_filter(seeded_db, cli):
    stranded = {"status": "PENDING", "application_name": "shop", "application_version": "v 0"}
    add_workflows(seeded_db, [{"workflow_uuid": f"old-{n}", **stranded} for n in range(11)])
    lines = cli("--db", seeded_db.url, "problems", "--evidence").out.splitlines()
    words = shlex.split(next(line for line in lines if "--filter" in line))[1:]
    results = cli(*words, "--dry-run", "--json").json["results"]
    assert [each["outcome"] for each in results] == ["planned"] * 11


@pytest.mark.quick
def test_a_filter_keeps_the_options_of_its_command():
    ids = tuple(map(str, range(11)))
    remedy = Remedy("", "workflow resume", ids, blanks=("--app-version=V",))
    problem = Problem(
        "", Code.OLD_VERSION, "", 11, remedy=remedy, workflow_ids=ids, filter="-app:x is:active"
    )
    (problem,) = with_commands([problem], ["--profile", "p"])
    assert (
        problem.remedy.command
        == "dbos-tui --profile p workflow resume --app-version=V '--filter=-app:x is:active'"
    )


def test_hostile_text_stays_text(hostile, dialect, cli):
    database = hostile(dialect)
    move_back(database, minutes=20)
    asked = ("backlog-2", "blocker-1", "receiver-2", "parent-3", "delayed-1", "tolerant-1")
    for words in [
        ("problems",),
        ("problems", "--evidence"),
        ("failures",),
        *(("workflow", "why", hostile_id(each)) for each in asked),
        *(("workflow", "diff", hostile_id("order-2"), hostile_id(each)) for each in ("order-4", "echo-1")),
    ]:
        answer = cli("--db", database.url, *words)
        assert (answer.status, bool(answer.out)) == (0, True), answer.err
        assert not RAW.search(answer.out + answer.err), words


def test_a_payload_search_streams_shows_its_progress_and_stops_when_interrupted(empty):
    database = empty(PYTHON, "postgres")
    rows = [(n, '"needle"' if n == 4_999 else '"hay"') for n in range(5_000)]
    add_workflows(
        database, [{"workflow_uuid": f"job-{n}", "created_at": n, "inputs": text} for n, text in rows]
    )
    screen, terminal = pty.openpty()
    with Proxy(database, delay=0.1) as slow, open(screen, "rb", buffering=0) as shown:
        command = [sys.executable, "-m", "dbos_tui", "--db", slow.url, "workflow", "list", "input:needle"]
        with subprocess.Popen(command, stdout=terminal, stderr=terminal) as search:
            os.close(terminal)
            seen = b""
            while b"found 1; Ctrl+C stops" not in seen:
                seen += shown.read(1000)
            assert b"job-4999" in seen
            search.send_signal(signal.SIGINT)
            while b"stopped: searched back to" not in seen:
                seen += shown.read(1000)
    assert search.returncode == 130


@pytest.mark.quick
def test_the_guide_has_every_code():
    guide = (ROOT / "docs" / "troubleshooting.md").read_text()
    assert [code for code in Code if f"`{code}`" not in guide] == []

import os
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing

import pytest
from dbos import DBOSClient

from dbos_tui.demo import running_demo
from dbos_tui.model.errors import Unreachable, UsageError
from tests.support import wait_for


def rows(url, sql, *params):
    with closing(sqlite3.connect(url.removeprefix("sqlite:///"), timeout=60)) as connection:
        return connection.execute(sql, params).fetchall()


def status(url, workflow_id):
    return rows(url, "SELECT status FROM workflow_status WHERE workflow_uuid = ?", workflow_id)[0][0]


def parents():
    """Each living process's parent."""
    lines = subprocess.check_output(["ps", "-A", "-o", "pid=", "-o", "ppid=", "-o", "stat="], text=True)
    table = map(str.split, lines.splitlines())
    return {int(pid): int(parent) for pid, parent, state in table if not state.startswith("Z")}


def descendants(pid, table):
    children = {child for child, parent in table.items() if parent == pid}
    return children.union(*(descendants(child, table) for child in children))


def test_the_demo_has_history_keeps_working_runs_forks_and_cleans_up(tmp_path, monkeypatch, capfd, cli):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setenv("DBOS__CLOUD", "true")
    monkeypatch.setenv("DBOS_SYSTEM_DATABASE_URL", f"sqlite:///{tmp_path / 'theirs.sqlite'}")
    before = descendants(os.getpid(), parents())
    with running_demo() as url:
        monkeypatch.undo()
        with monkeypatch.context() as patch:
            patch.setattr("tempfile.tempdir", str(tmp_path))
            assert cli("--demo", "workflow", "get", "order-1042", "--json").json["status"] == "ERROR"
        started = descendants(os.getpid(), parents()) - before
        check_history(url)
        check_stuck_work(url)
        check_explanations(lambda *words: cli("--db", url, *words, "--json").json)
        check_forks_succeed(url)
        check_the_agent(url, cli)
        fresh = "SELECT 1 FROM workflow_status WHERE workflow_uuid = 'order-1055' AND status = 'SUCCESS'"
        wait_for(lambda: rows(url, fresh))
    assert len(started) >= 3
    assert not started & parents().keys()
    assert list(tmp_path.iterdir()) == []
    assert capfd.readouterr() == ("", "")


def check_history(url):
    kinds = rows(url, "SELECT DISTINCT application_name, status, serialization FROM workflow_status")
    assert {
        ("shop", "SUCCESS", "py_pickle"),
        ("shop", "ERROR", "py_pickle"),
        ("billing", "SUCCESS", "portable_json"),
        ("billing", "ERROR", "billing_json"),
        ("billing", "DELAYED", "billing_json"),
    } <= set(kinds)
    [(hours,)] = rows(url, "SELECT count(DISTINCT created_at / 3600000) FROM workflow_status")
    assert hours > 12
    family = rows(url, "SELECT application_name FROM workflow_status WHERE parent_workflow_id = 'order-1001'")
    assert sorted(family) == [("billing",), ("shop",)]
    steps_apart = """
        SELECT max(abs(step.started_at_epoch_ms - created_at))
        FROM operation_outputs step JOIN workflow_status USING (workflow_uuid) WHERE status = 'SUCCESS'
    """
    assert rows(url, steps_apart)[0][0] < 5 * 60_000


def check_stuck_work(url):
    versions = "SELECT version_name FROM application_versions WHERE application_name = 'shop'"
    assert rows(url, f"{versions} ORDER BY version_timestamp") == [("v1.4.2",), ("v1.5.0",)]
    stranded = (
        "SELECT status FROM workflow_status WHERE application_version = 'v1.4.2' AND status <> 'SUCCESS'"
    )
    assert sorted(rows(url, stranded)) == [("ENQUEUED",)] * 3 + [("PENDING",)]
    assert (status(url, "export-de"), status(url, "export-fr")) == ("PENDING", "ENQUEUED")
    unread = rows(url, "SELECT destination_uuid, topic FROM notifications WHERE NOT consumed")
    assert unread == [("refund-1011", "aproval")]
    wake = "SELECT output FROM operation_outputs WHERE workflow_uuid = 'trial-412'"
    assert float(wait_for(lambda: rows(url, wake))[0][0]) > time.time()


def check_explanations(ask):
    found = ask("problems")
    # A busy machine can really slow other workflows of the new version too.
    regressions = " ".join(each["summary"] for each in found if each["code"] == "regression")
    assert "book_carrier" in regressions
    assert "charge_card" in regressions
    others = (each for each in found if each["code"] != "regression")
    problems = {(each["code"], *sorted(each["workflow_ids"])[:1]) for each in others}
    assert problems == {
        ("old-version", "order-1031"),
        ("failures", "order-1040"),
        ("failures", "renewal-306"),
        ("missed-ticks",),
        ("queue-full", "export-fr"),
        ("unread-message", "refund-1011"),
    }
    assert [each["code"] for each in ask("workflow", "why", "refund-1019")["reasons"]] == ["waiting-message"]
    keys = ("step_name", "ongoing", "recovered")
    assert [[group[key] for key in keys] for group in ask("failures")] == [
        ["look_up_tax", True, 0],
        ["charge_card", False, 1],
    ]
    stranded = "is:active name:checkout version:v1.4.2"
    replayed = ask("replay", "--filter", stranded, "--code", "dbos_tui.demo.next_checkout")
    assert {each["workflow_id"]: each["replay"] for each in replayed} == {
        "order-1031": "diverges",
        **{f"order-{number}": "matches" for number in (1032, 1033, 1034)},
    }
    summary = ask("workflow", "diff", "order-1051", "order-1051-retry")["summary"]
    assert summary.startswith("They diverge at step 2, charge_card: it failed only in order-1051.")
    cause = ask("contrast", "name:checkout status:error")[0]
    assert (cause["field"], cause["value"], cause["share"]) == ("input.currency", "JPY", 1)
    steps = ask("stats", "version:v1.5.0", "--by", "step", "--against", "version:v1.4.2")
    (carrier,) = (step for step in steps if step["key"] == "book_carrier")
    assert "p50_ms" in carrier["differs"]
    assert carrier["p50_ms"] > carrier["baseline"]["p50_ms"]


def check_the_agent(url, cli):
    def last_turn():
        return cli("--db", url, "workflow", "transcript", "support-1027", "--json").json["turns"][-1]

    assert (last_turn()["tool"], last_turn()["state"]) == ("refund_card", "waiting")
    assert not cli(
        "--db", url, "workflow", "send", "support-1027", "true", "--topic=approval", "--yes"
    ).status
    followed = cli("--db", url, "workflow", "transcript", "support-1027", "--follow").out
    assert followed.count("Your refund is on its way.") == 1
    assert followed.splitlines()[-1].startswith("SUCCESS · 3 model calls")


def check_forks_succeed(url):
    client = DBOSClient(system_database_url=url)
    try:
        forks = [
            client.fork_workflow(workflow_id, step).workflow_id
            for workflow_id, step in [("order-1041", 2), ("order-1044", 3), ("renewal-306", 1)]
            if status(url, workflow_id) == "ERROR"
        ]
    finally:
        client.destroy()
    wait_for(lambda: not {status(url, fork) for fork in forks} & {"ENQUEUED", "PENDING"})
    assert [status(url, fork) for fork in forks] == ["SUCCESS"] * 3


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP, signal.SIGKILL], ids=lambda n: n.name)
def test_a_signal_leaves_no_process_or_file(tmp_path, number):
    script = "from dbos_tui.demo import running_demo\nwith running_demo(): input()"
    environment = {**os.environ, "TMPDIR": str(tmp_path)}
    with subprocess.Popen(
        [sys.executable, "-c", script], env=environment, stdin=subprocess.PIPE
    ) as inspector:
        wait_for(lambda: len(descendants(inspector.pid, parents())) >= 4)
        if number == signal.SIGKILL:
            wait_for(lambda: list(tmp_path.glob("*/demo.sqlite")))
        started = descendants(inspector.pid, parents())
        assert list(tmp_path.iterdir())
        inspector.send_signal(number)
    wait_for(lambda: not started & parents().keys())
    assert list(tmp_path.iterdir()) == []


@pytest.mark.quick
def test_without_the_sdk_it_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "dbos", None)
    with pytest.raises(UsageError, match=r"pip install '\.\[demo\]'"), running_demo():
        pass


def test_an_application_that_cannot_start_is_reported_in_one_line(tmp_path, monkeypatch):
    (tmp_path / "sqlalchemy.py").write_text("raise ImportError('a damaged installation')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    with pytest.raises(Unreachable) as failure, running_demo():
        pass
    assert str(failure.value) == "The demo did not start: ImportError: a damaged installation"

"""Failures that are meant can be left out of the check and the metrics, without hiding real ones."""

import subprocess
import sys
from pathlib import Path

import pytest

from dbos_tui.config.folders import config_folder
from dbos_tui.reads.problems import failures, read
from tests.support import PYTHON
from tests.support.diagnosis import now
from tests.support.reading import add_workflows

BUILDS = Path(__file__).parent / "scenes" / "rejected_plans.py"
REJECTED = "name:build error:Rejected"


def run_builds(url, *reviews):
    subprocess.run([sys.executable, BUILDS, url, *reviews], check=True, capture_output=True)


def figure(text, name):
    return next(float(line.split()[-1]) for line in text.splitlines() if line.startswith(name))


def test_a_meant_failure_is_ignored_and_a_real_one_of_the_same_workflow_is_not(tmp_path, cli):
    url = f"sqlite:///{tmp_path / 'builds.sqlite'}"
    run_builds(url, "reject", "reject")
    check = ("--db", url, "problems", "--check")
    assert cli(*check).status == 1
    group = cli("--db", url, "failures", "--json").json[0]["filter"]
    for text in (REJECTED, group):
        quiet = cli(*check, "--ignore", "name:other", "--ignore", text)
        assert (quiet.status, quiet.out, quiet.err) == (0, "", "")
    assert "2 expected failures ignored" in cli("--db", url, "problems", "--ignore", group).err

    rate = "dbos_workflow_failures_per_second{"
    assert figure(cli("--db", url, "metrics").out, rate) > 0
    metrics = cli("--db", url, "metrics", "--ignore", group).out
    names = (rate, 'dbos_problems{code="failures"}', "dbos_ignored_failures")
    assert [figure(metrics, name) for name in names] == [0, 0, 2]

    config_folder().mkdir(parents=True, exist_ok=True)
    (config_folder() / "config.toml").write_text(f'[problems]\nignore = ["{REJECTED}"]\n')
    assert cli(*check).status == 0
    run_builds(url, "accept")
    real = cli(*check)
    assert (real.status, real.out) == (1, "failures: build failed: OSError: the disk is full\n")
    assert len(cli("--db", url, "failures", "--json").json) == 2


def test_many_expected_failures_do_not_crowd_out_a_real_one(empty_db, cli, monkeypatch):
    for module in (failures, read):
        monkeypatch.setattr(module, "FAILURES_PER_READ", 10)
    rows = [
        {"workflow_uuid": f"job-{age}", "name": "real" if age == 34 else "meant", "status": "ERROR"}
        | dict.fromkeys(("created_at", "updated_at", "completed_at"), now() - 1_000 * age)
        for age in range(35)
    ]
    add_workflows(empty_db, rows)
    found = cli("--db", empty_db.url, "problems", "--ignore", "name:meant", "--json")
    assert ([each["workflow_ids"] for each in found.json], found.err) == ([["job-34"]], "")


@pytest.mark.parametrize("command", ["problems", "metrics"])
@pytest.mark.parametrize(("text", "message"), [(" ", "would ignore every failure"), ("nme:x", "unknown key")])
def test_a_mistaken_filter_is_refused(seeded, cli, command, text, message):
    refused = cli("--db", seeded(PYTHON, "sqlite").url, command, "--ignore", text)
    assert (refused.status, refused.out) == (2, "")
    assert message in refused.err

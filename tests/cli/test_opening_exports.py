"""`--db FILE.json`: an export answers as its database did when it was written."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from dbos_tui.reads.catalog import all_reads
from tests.support import PYTHON, TYPESCRIPT
from tests.support.hostile import hostile_id
from tests.tui.driver import Tui

RELEASED = Path(__file__).parent.parent / "fixtures" / "export-v1.json"
# What a database stores as a number or a flag, each prints in its own way.
IN_ITS_OWN_WORDS = ("columns",)


def exported(cli, database, workflow_id, path):
    assert (
        cli("--db", database.url, "workflow", "export", "--children", "-o", path, "--", workflow_id).status
        == 0
    )
    return path


def answers(cli, db, workflow_id):
    get, steps = (
        cli("--db", db, "workflow", verb, "--json", "--", workflow_id).json for verb in ("get", "steps")
    )
    return {key: value for key, value in get.items() if key not in IN_ITS_OWN_WORDS}, steps


@pytest.mark.parametrize(
    ("sdk", "kind"),
    [(PYTHON, "postgres"), (PYTHON, "sqlite"), (TYPESCRIPT, "postgres"), ("python-2.0.0", "sqlite")],
)
def test_a_workflow_reads_as_it_does_in_its_database(seeded, sdk, kind, cli, tmp_path):
    database = seeded(sdk, kind)
    for each in ("parent-2", "publisher-1", "receiver-2", "backlog-1"):
        file = exported(cli, database, each, tmp_path / f"{each}.json")
        assert answers(cli, file, each) == answers(cli, database.url, each)


def test_hostile_text_arrives_whole(hostile, cli, tmp_path):
    database, workflow_id = hostile("postgres"), hostile_id("publisher-1")
    file = exported(cli, database, workflow_id, tmp_path / "hostile.json")
    assert answers(cli, file, workflow_id) == answers(cli, database.url, workflow_id)


@pytest.mark.quick
def test_every_read_answers_and_the_file_is_untouched(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    before = RELEASED.read_bytes()
    given = {"ID": "parent-2", "FILE": "again.json", "VERSION": "v1", "FILTER": "status:error"}
    given |= {"QUEUE": "payments", "NAME/ID": "Cart/ann"}
    for read in all_reads():
        words = list(read.words)
        for param in (each for each in read.params if each.required):
            words += [*([] if param.positional else [f"--{param.name}"]), given[param.metavar or "FILTER"]]
        if read.for_agents or read.name == "workflow export":
            result = cli("--db", RELEASED, *words)
            is_absent = read.name in ("queue get", "object get")  # none of its workflows has either
            assert result.status == int(is_absent), (read.name, result.err)
            assert "newer DBOS" not in result.err and "grant" not in result.err
    assert RELEASED.read_bytes() == before
    assert json.loads(Path("again.json").read_text())["workflow_id"] == "parent-2"


def test_a_workflow_is_diagnosed_as_of_the_export_time(seeded, cli, tmp_path):
    file = exported(cli, seeded(PYTHON, "sqlite"), "sleeper-1", tmp_path / "asleep.json")

    def why():
        result = cli("--db", file, "workflow", "why", "sleeper-1", "--json")
        assert "from an export" in result.err
        return [reason["code"] for reason in result.json["reasons"]]

    assert why() == ["sleeping"]
    file.write_text(json.dumps({**json.loads(file.read_text()), "exported_at": "2099-01-01T00:00:00Z"}))
    assert "sleeping" not in why()
    assert cli("--db", file, "workflow", "list", "since:30d", "--json").json == []
    assert len(cli("--db", RELEASED, "workflow", "list", "since:1h", "--json").json) == 3


def test_data_missing_from_an_export_is_not_called_healthy(seeded, cli, tmp_path):
    result = cli(
        "--db", exported(cli, seeded(PYTHON, "sqlite"), "order-1", tmp_path / "fine.json"), "problems"
    )
    assert "Healthy" not in result.out
    assert result.err.count("an export holds no queues") == 1


@pytest.mark.quick
@pytest.mark.parametrize(
    "action", ["workflow retry parent-2 --yes", "workflow fork parent-2 --dry-run", "queue pause q"]
)
def test_actions_are_refused_with_the_reason(cli, action):
    result = cli("--db", RELEASED, *action.split())
    assert (result.status, result.out) == (1, "")
    assert "export-v1.json is an export" in result.err


@pytest.mark.quick
def test_an_export_opens_under_any_name_and_after_an_editor_saves_it(cli, tmp_path):
    (file := tmp_path / "attachment (1).txt").write_bytes(
        b"\xef\xbb\xbf" + RELEASED.read_bytes().replace(b"\n", b"\r\n")
    )
    assert answers(cli, file, "parent-2") == answers(cli, RELEASED, "parent-2")


def test_a_database_named_like_an_export_is_still_a_database(seeded, cli, tmp_path):
    shutil.copy(seeded(PYTHON, "sqlite").path, file := tmp_path / "shop.json")
    assert cli("--db", file, "queue", "list", "--json").json[0]["registered"]


@pytest.mark.quick
@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda text: "", "is empty"),
        (lambda text: text[:900], "its JSON breaks"),
        (lambda text: "[]", "not a file that dbos-tui workflow export wrote"),
        (lambda text: text.replace("checkout", "checkin"), "checksum"),
        (lambda text: json.dumps({**json.loads(text), "exported_at": "lately"}), "is damaged"),
    ],
)
def test_a_damaged_file_is_named(cli, tmp_path, damage, cause):
    (file := tmp_path / "bad.json").write_text(damage(RELEASED.read_text()))
    result = cli("--db", file, "workflow", "list")
    assert (result.status, result.err.count("\n")) == (3, 1)
    assert cause in result.err


def test_an_export_opens_without_the_sdk_or_a_postgres_driver():
    without = "import sys; sys.modules.update(dbos=None, psycopg=None); import dbos_tui.__main__"
    ran = subprocess.run(
        [sys.executable, "-c", without, "--db", RELEASED, "failures"], capture_output=True, text=True
    )
    assert "GatewayDown" in ran.stdout, ran.stderr


def test_the_tui_shows_every_pane():
    with Tui(str(RELEASED)) as tui:
        tui.see("export-v1.json", "parent-2.2", "GatewayDown")
        assert tui.lines[0].split()[-1] == "export"
        for key in "2345":
            assert "unexpected" not in tui.press(key).words.lower()
        tui.see("checkout")

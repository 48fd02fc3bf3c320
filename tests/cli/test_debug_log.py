"""--debug-log has statements and timings, and nothing that could not be shared."""

import re
import stat

import pytest

from tests.support import PYTHON


def test_the_debug_log_has_statements_and_timings_but_no_values(seeded_db, cli, tmp_path):
    log, url = tmp_path / "debug.log", seeded_db.url
    url += "?password=hunter2" * (seeded_db.dialect == "postgres")
    assert cli("--debug-log", log, "--db", url, "workflow", "get", "order-3").status == 0
    sent = cli("workflow", "send", "receiver-2", '"zebra"', "--yes", "--db", url, "--debug-log", log)
    assert sent.status == 0
    text = log.read_text()
    assert re.search(r"\d\.\d ms, rows 1.*SELECT .* FROM workflow_status", text)
    assert "INSERT INTO notifications" in text
    assert not re.search("hunter2|zebra|order-3|receiver-2|GatewayDown", text)
    assert stat.S_IMODE(log.stat().st_mode) == 0o600
    cli("--db", url, "queue", "list")
    assert log.read_text() == text


def test_a_crash_is_logged_with_frames_and_without_its_message(seeded, cli, tmp_path, monkeypatch):
    def broken(stored):
        raise ValueError(stored.text)

    monkeypatch.setattr("dbos_tui.payloads.decode", broken)
    log, database = tmp_path / "debug.log", seeded(PYTHON, "sqlite")
    assert cli("--debug-log", log, "--db", database.url, "workflow", "get", "portable-1").status == 1
    assert re.search(r"in broken\n.*\nValueError\n", log.read_text())
    assert "portable-1" not in log.read_text()


@pytest.mark.quick
def test_a_file_that_cannot_be_written_is_named(cli, tmp_path):
    result = cli("--debug-log", tmp_path, "log")
    assert (result.status, result.err) == (
        2,
        f"dbos-tui: --debug-log: {tmp_path} cannot be written: Is a directory\n",
    )


@pytest.mark.quick
def test_the_action_log_needs_no_database(cli, tmp_path):
    for words in ([], ["--db", tmp_path / "absent.sqlite"]):
        result = cli(*words, "log", "--json")
        assert (result.status, result.json) == (0, [])

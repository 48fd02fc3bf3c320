"""Finding an order, the user's own columns, and a list that follows new rows."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import PYTHON
from tests.support.database import Database
from tests.support.reading import add_workflows
from tests.support.tmux import PROGRAM, Tmux
from tests.tui.driver import Tui

REASON = "the card was declined: insufficient funds"


@pytest.fixture(scope="module")
def store(databases) -> Database:
    database = databases.blank("sqlite")
    subprocess.run([sys.executable, Path(__file__).with_name("widget_store.py"), database.url], check=True)
    return database


@pytest.fixture(scope="module")
def declined(store):
    return store.value("SELECT workflow_uuid FROM workflow_status WHERE status = 'ERROR'")


def test_two_keys_find_an_order_by_its_number_and_one_more_says_why_it_failed(store, declined):
    assert store.value("SELECT count(*) FROM workflow_status WHERE workflow_uuid LIKE '%24%'") > 1
    with Tmux([*PROGRAM, "--db", store.url], size=(80, 24)) as terminal:
        terminal.see("checkout").press("/", "2", "4", "Enter")
        terminal.see("FOUND IN", "step 1 create_order", declined[:6])
        assert "SUCCESS" not in terminal.text
        terminal.press("Enter").see(declined, "charge_the_customers_saved_card", REASON)


def test_a_word_in_no_id_or_name_is_sought_among_the_values(store):
    with Tmux([*PROGRAM, "--db", store.url], size=(80, 24)) as terminal:
        terminal.see("checkout").press("/", *"globex", "Enter").see("value:globex", "input tenant")
    with Tui(store.url) as tui:
        tui.filter("nowhere").see("No workflow matches")
        assert "value:" not in tui.text
        assert len(tui.filter("24").see("filter by id:*24*").ids) == 1
        assert len(tui.filter("id:*24*").ids) > 1


def test_a_value_in_the_viewer_becomes_a_column_or_a_filter(store):
    with Tui(store.url, filter="is:failed") as tui:
        tui.see("INPUT", '{"tenant": "globex"')
        tui.press("enter", "i", "tab", "j", "C").see("TENANT", "Added arg.tenant")
        assert "INPUT" not in tui.text
        tui.press("enter", "i", "tab", "j", "=").see("arg:tenant=globex")
        assert len(tui.ids) == 30


def test_the_error_is_the_last_column_to_be_cut(store, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    (tmp_path / "dbos-tui").mkdir()
    (tmp_path / "dbos-tui/config.toml").write_text('[columns]\nworkflows = ["arg.tenant", "error"]\n')
    with Tui(store.url, size=(80, 24), filter="is:failed") as tui:
        (line,) = (line for line in tui.see("TENANT").lines if "globex" in line and "checkout" in line)
        assert "RuntimeError: the card was decli" in line


def test_only_the_rows_on_screen_are_decoded(store, monkeypatch):
    from dbos_tui.reads.workflows import field_values

    asked, read_fields = [], field_values.read_fields

    def noting(inspector, rows, *arguments):
        asked.extend(row.id for row in rows)
        return read_fields(inspector, rows, *arguments)

    monkeypatch.setattr(field_values, "read_fields", noting)
    with Tui(store.url) as tui:
        tui.see("globex").press(".")
        assert asked == tui.ids[: tui.table.bottom] != tui.ids


def test_oldest_first_and_back(store):
    with Tui(store.url) as tui:
        newest_first = tui.ids
        assert tui.press("O", ".").see("oldest first").ids == newest_first[::-1]
        assert tui.press("O").ids == newest_first


def test_the_list_follows_new_rows_until_the_user_moves_and_then_counts_them(empty):
    database = empty(PYTHON, "sqlite")

    def add(name, count, time, status="SUCCESS"):
        rows = [
            {"workflow_uuid": f"{name}-{n:02}", "created_at": time, "status": status} for n in range(count)
        ]
        add_workflows(database, rows)

    add("old", 30, 1)
    with Tui(database.url, size=(80, 24)) as tui:
        add("early", 3, 2)
        tui.until(lambda: tui.table.row.id == "early-02").press("j")
        add("fine", 28, 3)
        add("broken", 20, 4, "ERROR")
        tui.see("↑ 48 new, 20 failed")
        assert (tui.table.row.id, tui.ids[tui.table.top]) == ("early-01", "early-02")
        assert "↑" not in tui.press("g").lines[2]
        add("late", 1, 5)
        tui.until(lambda: tui.table.row.id == "late-00").press("enter")
        add("later", 1, 6)
        tui.press("escape").see("↑ 1 new")
        assert tui.table.row.id == "late-00"

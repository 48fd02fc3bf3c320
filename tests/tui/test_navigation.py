"""Breadcrumbs, the way back, the key bar, and what is said only once."""

import gc

import pytest

from dbos_tui.tui.views.trail import MOST_PLACES
from dbos_tui.tui.views.workflow.screen import WorkflowScreen
from tests.tui.scenes import FAILED, SMALL, Scene, staged

HASH = "3f9a01bc" * 4
HASHED_VERSION = f"""
    UPDATE workflow_status SET application_version = '{HASH}' WHERE application_version = 'v1.4.2';
    UPDATE application_versions SET version_name = '{HASH}' WHERE version_name = 'v1.4.2'
"""


@pytest.fixture
def tui():
    with staged(Scene("start"), SMALL) as started:
        yield started


def move_to(tui, label):
    """Move the cursor of the focused notes down to the line with this label."""
    for _ in tui.screen.focused.rows:
        if tui.screen.focused.row.label == label:
            return tui
        tui.send("j")
    raise AssertionError(f"no line is labelled {label}:\n{tui.text}")


def test_escape_retraces_every_link_to_the_same_screen(tui):
    tui.filter("name:checkout").press("pagedown", "pagedown", "j")
    own_list = tui.text
    tui.press("5", "enter", "j")
    group = tui.text
    move_to(tui.press("enter", "right", "right", "tab"), "Queue").settle()
    info = tui.text
    queue = tui.press("enter").text
    assert "3 Queues" in tui.lines[1]
    assert tui.lines[2].strip() == "Problems › GatewayDown in checkout › order-1051 › Queues"
    assert tui.press("enter").lines[2].strip().endswith("Queues › queue:orders")

    assert tui.press("escape").text == queue
    assert tui.press("escape").text == info
    assert tui.press("escape", "escape").text == group
    assert tui.press("escape").table.row.failures.error_type == "GatewayDown"
    assert tui.press("2").text == own_list


def test_escape_returns_to_the_notes_of_a_problem_and_to_storage(tui):
    notes = move_to(tui.press("5", "tab"), "In common").settle().text
    assert tui.press("enter").text != notes
    assert tui.press("escape").text == notes
    storage = tui.press("U", "j").text
    assert tui.press("enter").see("Storage › name:ship_order").press("escape").text == storage


def test_screens_that_cannot_be_returned_to_are_freed(tui):
    for _ in range(MOST_PLACES + 2):
        tui.send("enter", "/", "ctrl+u", *FAILED, "enter").settle()
    assert len(tui.app.set_aside) == MOST_PLACES
    assert "›" not in tui.press("3").lines[2]
    gc.collect()
    assert not any(isinstance(each, WorkflowScreen) and each.is_attached for each in gc.get_objects())


def test_the_key_bar_has_the_keys_for_the_row_at_80_columns(tui):
    tui.see("c cancel r resume space mark * all")
    tui.filter("status:error").see("esc clear enter open r retry space mark * all / filter")
    tui.press("space").see("esc unmark")
    tui.press("3").see("e edit limits")


def test_a_verdict_is_said_once_and_formats_only_in_info(tui):
    assert tui.filter("export-se").press("enter").words.count("exports is full") == 1
    assert "py_pickle" not in tui.filter(FAILED).press("enter").text
    assert "attempt 1" not in tui.text
    tui.press("right", "right", "tab", "G").see("Error py_pickle · 472 B")


def test_a_version_hash_is_short_except_in_info():
    with staged(Scene("hash", change=HASHED_VERSION), (160, 40)) as tui:
        tui.filter(f"version:{HASH[:7]}").see(f"did you mean '{HASH}'")
        tui.filter("is:active -version:v1.5.0 name:checkout")
        for keys in (("2",), ("1", "j"), ("5", "g"), ("6", "v")):
            assert HASH[:7] in tui.press(*keys).text
            assert HASH[:8] not in tui.text
        tui.press("2").click("Info").see(HASH)

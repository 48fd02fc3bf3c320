"""The ways forward from a hazard, as checkboxes and buttons in an action's dialog."""

import pytest

from dbos_tui.model.times import DAY
from dbos_tui.tui.kit.field import ArrowButton, Toggle
from tests.support import PYTHON
from tests.tui.driver import Tui

CHOOSE = "Choose a way forward"
GONE = "Executor is gone: no process is running it"
AFTER_REFUND = [
    "[ ] If refund undid nothing: treat as harmless",
    "[ ] If it undid charge: start at charge",
    "[ ] If nothing was undone or given up: allow compensated",
]


@pytest.fixture
def database(seeded):
    return seeded(PYTHON, "sqlite")


def choices(tui):
    """Return the text of the dialog's ways forward, from the top."""
    controls = tui.screen.query_one("HazardChoices").children
    return [each.render().plain.strip() for each in controls if isinstance(each, Toggle | ArrowButton)]


def forks(database):
    """Return the names of the steps that each fork kept, by the ID of its original."""
    rows = database.rows("SELECT * FROM workflow_status WHERE forked_from <> 'order-2'")
    return {
        row["forked_from"]: [step["function_name"] for step in database.steps(row["workflow_uuid"])]
        for row in rows
    }


def make_older(database, by_ms):
    columns = ("created_at", "updated_at", "completed_at", "started_at_epoch_ms")
    database.execute(f"UPDATE workflow_status SET {', '.join(f'{c} = {c} - {by_ms}' for c in columns)}")
    columns = ("started_at_epoch_ms", "completed_at_epoch_ms")
    database.execute(f"UPDATE operation_outputs SET {', '.join(f'{c} = {c} - {by_ms}' for c in columns)}")


def test_a_plan_that_meets_no_hazard_has_no_choices(database):
    with Tui(database.url, open="order-3") as tui:
        for key in ("r", "f", "R", "D"):
            assert (choices(tui.press(key)), bool(tui.screen.plan)) == ([], True), key
            tui.press("escape")


@pytest.mark.parametrize(("moves", "kept"), [(0, ["charge"]), (1, []), (2, ["charge"])])
def test_ticking_or_unticking_a_way_forward_plans_again(database, moves, kept):
    with Tui(database.url, size=(80, 24), open="refund-1") as tui:
        tui.press("r").see("Retry refund-1", CHOOSE, *AFTER_REFUND).press("enter")
        assert (choices(tui), forks(database)) == (AFTER_REFUND, {})

        tui.press(*["down"] * moves, "space").see("enter retry")
        assert choices(tui) == [AFTER_REFUND[moves].replace("[ ]", "[x]")]
        tui.press("space").see(CHOOSE).press("enter")
        assert (choices(tui), forks(database)) == (AFTER_REFUND, {})

        tui.press("space", "enter")
    assert forks(database) == {"refund-1": kept}


def test_a_button_opens_the_dialog_of_the_other_action(database):
    with Tui(database.url, open="parent-2") as tui:
        tui.press("f").see("failed-child", "→ To run the child again too: retry parent-2")
        tui.press("space").see("Retry workflow", "With children parent-2.2").press("enter")
    assert forks(database).keys() == {"parent-2", "parent-2.2"}


def test_a_bulk_plan_applies_to_those_that_are_safe(database):
    with Tui(database.url, size=(80, 24), filter="id:order-2,order-3,refund-1") as tui:
        tui.press("*", "r").see("Retry 1 order-3", "Skip 1 compensated", "Skip 1 duplicate")
        assert not any("allow" in choice for choice in choices(tui))
        tui.see("Overrides").press("space").see("allow compensated")
        assert not any("allow duplicate" in choice for choice in choices(tui))  # order-2 is already repaired
        tui.click("allow compensated").press("space").see("For refund-1.")
        tui.press("enter").see("2 skipped")
    assert forks(database).keys() == {"order-3"}


def test_a_step_is_chosen_only_for_the_workflows_that_need_it(database):
    with Tui(database.url, filter="id:order-3,refund-1") as tui:
        tui.press("*", "r").click("If it undid charge: open refund-1").see("Restarts at step 1 charge")
        tui.press("enter")
    assert forks(database) == {"refund-1": []}


@pytest.mark.parametrize(
    ("shown", "keys"),
    [
        ("id:refund-1,order-2", "* r"),
        ("id:order-1", "f"),
        ("id:order-1", "R"),
        ("id:sleeper-1", "f"),
        ("id:sleeper-1", "r"),
        ("status:pending", "* r"),
        ("is:active", "* D"),
    ],
)
def test_no_dialog_says_that_there_is_nothing_to_do_while_a_way_exists(database, shown, keys):
    with Tui(database.url, size=(80, 24), filter=shown) as tui:
        tui.press(*keys.split()).see(CHOOSE)
        assert "nothing to" not in tui.words.lower()
        assert tui.screen.focused is tui.screen.query_one("HazardChoices").first
        tui.see(*(" ".join(choice.split())[:60] for choice in choices(tui)), "esc close")


def test_a_pending_workflow_is_resumed_only_once_its_process_is_said_to_be_gone(database):
    with Tui(database.url, open="sleeper-1") as tui:
        tui.press("r").see("may-be-running", GONE).press("enter")
        assert choices(tui) == [f"[ ] {GONE}"]
        assert database.status("sleeper-1") == "PENDING"
        tui.press("space", "enter")
    assert database.status("sleeper-1") == "ENQUEUED"


def test_a_hazard_does_not_take_the_focus_from_someone_who_is_typing(database):
    database.execute("ALTER TABLE notifications ADD COLUMN tenant TEXT")
    with Tui(database.url, open="receiver-2") as tui:
        tui.press("m").type("1").see(CHOOSE).press("space").see(CHOOSE)
        assert choices(tui) == ["[ ] If those columns may keep their defaults: allow unknown-columns"]


def test_a_remedy_opens_its_dialog_with_its_options_ticked(database):
    database.execute(
        "UPDATE workflow_status SET application_version = 'v0' WHERE workflow_uuid = 'blocker-1'"
    )
    make_older(database, DAY)
    with Tui(database.url) as tui:
        codes = [problem.code for problem in tui.press("5", "g").table.rows]
        tui.press(*"j" * codes.index("old-version"), "r").see("Version v1", "enter resume")
        assert choices(tui) == [f"[x] {GONE}"]

        tui.click("Executor is gone").see(CHOOSE)
        assert choices(tui) == [f"[ ] {GONE}"]
        tui.press("space", "enter")
    assert database.workflow("blocker-1")["application_version"] == "v1"


@pytest.mark.parametrize("status", ["ENQUEUED", "CANCELLED"])
def test_resume_offers_the_latest_version_once_to_work_that_its_own_would_strand(database, status):
    database.execute(
        "UPDATE workflow_status SET application_version = 'v0', status = ? WHERE workflow_uuid = 'email-1'",
        [status],
    )
    make_older(database, DAY)
    with Tui(database.url, size=(80, 24), open="email-1") as tui:
        tui.press("r").see("enter resume")
        assert tui.words.count("Version v1") == 1
        tui.press("enter")
    assert database.workflow("email-1")["application_version"] == "v1"


@pytest.mark.parametrize(("period", "is_taken"), [("", False), ("until:1d", False), ("since:30d", True)])
def test_old_failures_are_retried_only_if_the_filter_has_a_start_time(database, period, is_taken):
    make_older(database, 10 * DAY)
    with Tui(database.url, filter=f"id:order-3,order-4 {period}") as tui:
        tui.press("*", "r")
        assert ("old-failure" in tui.words) != is_taken
        tui.press("enter")
    assert forks(database).keys() == ({"order-3", "order-4"} if is_taken else set())

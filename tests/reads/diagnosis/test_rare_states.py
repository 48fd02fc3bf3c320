"""States that take a paid feature, a calendar or a crowd to reach, made by editing what an SDK wrote."""

from datetime import datetime

import pytest

from dbos_tui.db.queries.applications import recent_activity
from dbos_tui.db.queries.queues import backlog
from dbos_tui.model.times import HOUR, MINUTE
from dbos_tui.reads.problems.read import ProblemWatch
from tests.support import PYTHON, TYPESCRIPT
from tests.support.diagnosis import Scene, history_scene, opened
from tests.support.reading import add_workflows, inspect


@pytest.fixture
def scene(seeded_db):
    return history_scene(seeded_db)


def change(scene, workflow_id, **columns):
    assignments = ", ".join(f"{column} = ?" for column in columns)
    update = f"UPDATE workflow_status SET {assignments} WHERE workflow_uuid = ?"
    assert scene.database.execute(update, [*columns.values(), workflow_id]) == 1


def test_a_suspended_workflow_says_what_it_waits_for(scene):
    for workflow_id, key, due in [
        ("receiver-2", "approval", scene.at + HOUR),
        ("parent-3", "__dbos_result__:blocker-1", None),
        ("sleeper-1", None, scene.at + HOUR),
        ("waiter-2", "approval", 0),
    ]:
        change(scene, workflow_id, status="SUSPENDED", suspend_key=key, delay_until_epoch_ms=due)
    waiting = scene.reason("receiver-2", "waiting-message")
    assert (waiting.certain, waiting.remedy.options) == (True, {"topic": "approval"})
    assert scene.why("parent-3").sentence.startswith("It is waiting for blocker-1: it seems to be running")
    assert [scene.codes(each) for each in ("sleeper-1", "waiter-2")] == ["sleeping", "running?"]
    assert ("stalled", "receiver-2 sleeper-1") in scene.trouble(62)


def test_a_family_is_followed_to_the_one_that_waits_and_a_circle_ends(scene):
    for each in ("nested-1", "nested-1.1"):
        change(scene, each, status="PENDING")
    change(scene, "nested-1.1.1", status="ENQUEUED", queue_name="nowhere")
    verdict = scene.why("nested-1")
    assert verdict.sentence == (
        "It is probably waiting for nested-1.1.1 (through nested-1.1):"
        " its queue nowhere is not registered, so no executor polls it."
    )
    assert verdict.reasons[0].remedy.targets == ("nested-1.1.1",)
    change(scene, "nested-1.1.1", status="SUSPENDED", suspend_key="__dbos_result__:nested-1")
    assert scene.codes("nested-1") == "waiting-child?"


def test_a_fork_waits_for_its_originals_child(scene, sdk_client):
    sdk_client(PYTHON, scene.database).fork_workflow("parent-3", 2, id="fork")
    change(scene, "fork", status="PENDING")
    assert set(opened(scene.reason("fork", "waiting-child"))) == {"parent-3.1"}


def test_a_sleep_beside_a_running_step_is_still_a_sleep(scene):
    scene.database.execute("UPDATE operation_outputs SET function_id = 2 WHERE workflow_uuid = 'sleeper-1'")
    assert scene.codes("sleeper-1") == "sleeping"


def test_a_wait_that_has_returned_is_over(scene):
    change(scene, "receiver-1", status="PENDING")
    assert scene.why("receiver-1").sentence.startswith(
        "It seems to be running: its last step, DBOS.recv, ended"
    )


def test_a_workflow_that_was_given_up(scene):
    change(scene, "sleeper-1", status="MAX_RECOVERY_ATTEMPTS_EXCEEDED", recovery_attempts=101)
    assert scene.codes("sleeper-1") == "recovery-loop!"
    (problem,) = (each for each in scene.problems() if each.workflow_ids == ("sleeper-1",))
    assert (problem.code, problem.remedy.action) == ("failures", "workflow resume")


def test_work_on_no_queue_on_anothers_queue_and_on_one_with_no_listener(scene):
    change(scene, "backlog-1", queue_name=None)
    change(scene, "backlog-2", queue_name="emails")
    change(scene, "order-1", completed_at=scene.at + 15 * MINUTE)
    scene.database.execute("UPDATE queues SET application_name = 'billing' WHERE name = 'payments'")
    assert [scene.why(f"backlog-{n}", minutes=20).sentence for n in (1, 2, 3)] == [
        "It is on no queue, so no executor will take it.",
        "Its queue emails probably has no listener: nothing has run on it in the last 10m.",
        "Its queue payments belongs to application billing, so shop never polls it.",
    ]
    assert [each for each in scene.trouble(20) if "backlog" in each[1]] == [
        ("queue-unknown", "backlog-3"),
        ("queue-unknown", "backlog-1"),
        ("stalled", "backlog-2"),
    ]


def test_each_application_has_its_own_latest_version(shared_db):
    scene = history_scene(shared_db)
    assert [scene.codes(each) for each in ("shop-blocker", "shop-waiting")] == ["running?", "queue-full"]
    assert scene.trouble() == [("app-unregistered", "reports-1")]
    for apps in ((), ("billing",)):
        assert [whom for code, whom in scene.trouble(11, *apps) if code == "old-version"] == ["unclaimed-1"]
    assert scene.reason("unclaimed-1", "old-version", 11).remedy.blanks == ("--app-version=V",)


def test_a_watch_follows_time_and_new_steps(scene):
    change(scene, "blocker-1", queue_name=None)
    change(scene, "sleeper-1", queue_name="payments")
    watch = ProblemWatch()

    def codes(minutes):
        with scene.inspector(minutes) as inspector:
            return {each.code for each in watch.read(inspector).rows} & {"stalled", "queue-full"}

    assert codes(2) == set()
    assert codes(11) == {"stalled", "queue-full"}
    step = "UPDATE operation_outputs SET completed_at_epoch_ms = ? WHERE workflow_uuid = 'blocker-1'"
    scene.database.execute(step, [scene.at + 11 * MINUTE])
    assert codes(12) == {"queue-full"}


def test_a_busy_neighbour_does_not_hide_an_executors_signs_of_life(scene, monkeypatch):
    monkeypatch.setattr(recent_activity, "ENDED_ROWS", 2)
    change(scene, "order-1", completed_at=scene.at + 15 * MINUTE)
    watch, crowd = ProblemWatch(), {"application_name": "other", "completed_at": scene.at + 17 * MINUTE}
    for minutes in (16, 18):
        with scene.inspector(minutes) as inspector:
            assert "stalled" not in [each.code for each in watch.read(inspector).rows]
        add_workflows(scene.database, [{"workflow_uuid": f"{minutes}-{n}", **crowd} for n in range(3)])
    assert scene.why("blocker-1", 18).sentence.endswith("no sign of executor local in the last 1m.")


def test_a_count_that_was_cut_short_says_so(scene, monkeypatch):
    monkeypatch.setattr(backlog, "QUEUE_HEAD_ROWS", 2)
    monkeypatch.setattr(backlog, "PENDING_ROWS", 1)
    for apps in ((), ("shop",)):
        with scene.inspector(20, *apps) as inspector:
            found = ProblemWatch().read(inspector)
        (full,) = (each for each in found.rows if each.code == "queue-full")
        assert (full.summary[:29], full.count_capped) == ("At least 2 workflows waiting:", True)
        assert len(found.notes) == 2


def instant(text):
    return round(datetime.fromisoformat(text + "+00:00").timestamp() * 1000)


@pytest.mark.parametrize(
    ("sdk", "cron", "zone", "fired", "quiet_at", "overdue_at"),
    [
        (PYTHON, "0 3 * * *", None, "2026-01-05T03:00", "2026-01-06T03:01", "2026-01-06T03:03"),
        # With no zone, TypeScript goes by its process's, where the next 03:00 can be an hour later.
        (TYPESCRIPT, "0 3 * * *", None, "2026-10-24T01:00", "2026-10-25T01:30", "2026-10-25T06:00"),
        (PYTHON, "0 3 * * *", "Europe/Paris", "2026-10-24T01:00", "2026-10-25T01:30", "2026-10-25T03:03"),
        (TYPESCRIPT, "0 3 * * *", "Asia/Tokyo", "2026-01-05T18:00", "2026-01-06T17:00", "2026-01-06T18:03"),
        # The 13th or a Friday in Python; both at once in TypeScript.
        (PYTHON, "0 0 13 * 5", "UTC", "2026-02-13T00:00", "2026-02-19T00:00", "2026-02-20T00:03"),
        (TYPESCRIPT, "0 0 13 * 5", "UTC", "2026-02-13T00:00", "2026-03-12T00:00", "2026-03-13T00:03"),
    ],
)
def test_a_schedule_is_overdue_by_its_own_sdks_calendar(seeded, sdk, cron, zone, fired, quiet_at, overdue_at):
    database = seeded(sdk, sdk.dialects[-1])
    database.execute("DELETE FROM workflow_status")
    database.execute(
        "UPDATE workflow_schedules SET schedule = ?, cron_timezone = ?, last_fired_at = ?",
        [cron, zone, f"{fired}:00+00:00"],
    )
    assert Scene(database, instant(quiet_at)).trouble() == []
    assert Scene(database, instant(overdue_at)).trouble() == [("schedule-overdue", "nightly")]


def test_a_run_stamped_just_before_its_tick_counts_for_that_tick(seeded_db):
    seeded_db.execute("DELETE FROM workflow_status")
    seeded_db.execute("UPDATE workflow_schedules SET last_fired_at = NULL")
    tick = instant("2026-01-05T03:00")
    run = {"workflow_uuid": "sched-nightly-2026-01-05T03:00:00+00:00", "schedule_name": "nightly"}
    add_workflows(seeded_db, [{**run, "status": "SUCCESS", "created_at": tick - 400}])
    scene = Scene(seeded_db, tick)
    assert scene.problems(8 * 60) == ()
    assert [each.summary for each in scene.problems(26 * 60)] == [
        "Schedule nightly seems overdue: it last ran 1d 2h ago, and the run due 1d after that has not come."
    ]


def test_triggering_an_overdue_schedule_clears_it(seeded_db, cli):
    seeded_db.execute("DELETE FROM workflow_status")
    seeded_db.execute("UPDATE workflow_schedules SET last_fired_at = '2020-01-05T03:00:00+00:00'")

    def is_overdue():
        with inspect(seeded_db) as inspector:
            return any(each.schedule == "nightly" for each in ProblemWatch().read(inspector).rows)

    assert is_overdue()
    assert cli("--db", seeded_db.url, "schedule", "trigger", "nightly", "--yes").status == 0
    assert not is_overdue()

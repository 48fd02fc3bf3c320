"""Versions and processes that come and go."""

import shlex

import pytest

from dbos_tui.present.remedies import with_commands
from dbos_tui.reads.problems.read import ProblemWatch
from tests.support import PYTHON, TYPESCRIPT, LiveApp, wait_for
from tests.support.diagnosis import PLATFORMS, Scene, move_back, opened
from tests.support.reading import inspect

QUEUES = {"payments": {"concurrency": 1}, "mail": {}}


def test_a_message_left_unread_by_an_old_version_is_not_just_blamed_on_its_topic(empty):
    database = empty(TYPESCRIPT, "postgres")
    with LiveApp(TYPESCRIPT, database, version="v1") as old:
        old.wait_for_step(old.start("receiver", "approval", id="left"), "DBOS.sleep")
    with LiveApp(TYPESCRIPT, database, version="v2") as new:
        new.send("left", "yes", "approval")
        new.wait_for_step(new.start("receiver", "approval", id="mistyped"), "DBOS.sleep")
        new.send("mistyped", "yes", "aproval")
    scene = Scene(database)
    found = {each.workflow_ids: each for each in scene.problems(minutes=2)}
    assert "perhaps no process runs old version v1" in found["left",].summary
    assert [found[each,].remedy.action for each in ("left", "mistyped")] == [None, "workflow send"]
    assert "not since the unread message" in scene.reason("left", "old-version", minutes=2).evidence[0].text


@pytest.mark.parametrize("platform", PLATFORMS)
def test_a_dead_version_strands_its_work_and_blocks_the_new_one_until_the_remedy(platform, empty, cli):
    sdk, dialect = platform
    database = empty(sdk, dialect)
    with LiveApp(sdk, database, version="v1", queues=QUEUES) as old:
        old.enqueue("payments", "blocker", "held", id="held")
        old.wait_for_step("held", "reserve")
        old.enqueue("payments", "echo", id="queued")
    move_back(database, minutes=1)
    with LiveApp(sdk, database, version="v2", queues=QUEUES) as new, inspect(database) as inspector:
        new.enqueue("payments", "echo", id="blocked")
        new.wait(new.enqueue("mail", "echo"))
        scene = Scene(database)
        assert (scene.codes("held"), scene.trouble()) == ("old-version", [])  # as in any rolling deploy
        move_back(database, minutes=10)
        new.wait(new.enqueue("mail", "echo"))
        scene = Scene(database)
        assert {each: scene.codes(each) for each in ("held", "queued", "blocked")} == {
            "held": "old-version!? stalled!?",
            "queued": "old-version!? queue-full!",
            "blocked": "queue-full!",
        }
        assert scene.why("held").sentence == (
            "It is on version v1, not the latest (v2), so only a process on v1 can run it."
        )
        assert scene.why("blocked").sentence.endswith("held by held on an old version.")
        assert scene.trouble() == [("old-version", "held queued"), ("queue-full", "blocked queued")]

        watch = ProblemWatch()
        stranded = watch.read(inspector).rows[0]
        assert "They hold slots on queue payments" in [each.text for each in stranded.evidence]
        new.release()
        rescue = shlex.split(with_commands([stranded], ["--db", database.url])[0].remedy.command)[1:]
        assert cli(*rescue, "--yes").status == 0
        assert [new.wait(each) for each in ("held", "queued", "blocked")] == ["SUCCESS"] * 3
        assert watch.read(inspector).rows == ()


def test_an_old_version_at_work_is_no_problem_but_work_for_a_stopped_latest_is(empty):
    database = empty(TYPESCRIPT, "postgres")
    with LiveApp(TYPESCRIPT, database, version="v1", queues=QUEUES) as old:
        old.wait_for_step(old.start("sleeper", id="sleeper"), "DBOS.sleep")
        LiveApp(TYPESCRIPT, database, version="v2").launch().kill()
        old.client("shop").enqueue({"workflowName": "echo", "queueName": "mail", "workflowID": "any"})
        move_back(database, minutes=20)
        old.wait(old.enqueue("mail", "echo"))
        scene = Scene(database)
        assert scene.codes("sleeper") == "sleeping old-version"
        assert scene.why("any").sentence.startswith("Its version v2 probably has no process")
        assert scene.trouble() == [("stalled", "any")]


@pytest.fixture(scope="module", params=PLATFORMS)
def down(request, empty):
    """An application that was killed with work in hand and a schedule that had been firing."""
    sdk, dialect = request.param
    database = empty(sdk, dialect)
    with LiveApp(sdk, database, executor_id="web-1", queues=QUEUES) as app:
        app.create_schedule("often", "* * * * * *")
        app.start("blocker", "midway", id="midway")
        app.start("sleeper", 900, id="oversleeper")
        app.start("sleeper", id="timed", timeout=1800)
        app.enqueue("mail", "echo", id="delayed", delay=2700)
        app.wait_for_step("midway", "reserve")
        for each in ("oversleeper", "timed"):
            app.wait_for_step(each, "DBOS.sleep")
        wait_for(lambda: database.value("SELECT max(last_fired_at) FROM workflow_schedules"))
    database.execute("DELETE FROM workflow_status WHERE schedule_name = 'often' AND status <> 'SUCCESS'")
    return Scene(database)


@pytest.mark.parametrize(
    ("workflow_id", "minutes", "codes"),
    [
        ("midway", 5, "running?"),
        ("midway", 11, "stalled!?"),
        ("oversleeper", 11, "sleeping"),
        ("oversleeper", 16, "running?"),
        ("oversleeper", 26, "stalled!?"),
        ("timed", 25, "sleeping"),
        ("timed", 32, "past-deadline! sleeping"),
        ("delayed", 40, "delayed"),
        ("delayed", 47, "delayed!?"),
    ],
)
def test_long_silence_shows_that_nothing_is_running(down, workflow_id, minutes, codes):
    assert down.codes(workflow_id, minutes) == codes


def test_problems_appear_as_each_threshold_passes(down):
    assert down.trouble(0) == []
    assert down.trouble(3) == [("schedule-overdue", "often")]
    assert down.trouble(50) == [
        ("stalled", "midway oversleeper"),
        ("schedule-overdue", "often"),
        ("past-deadline", "timed"),
        ("delayed", "delayed"),
    ]
    assert down.trouble(50, "billing") == []
    assert "no sign of executor web-1 in the last 10m" in down.why("midway", 11).sentence


def test_work_sent_to_a_stopped_application_waits_for_it(down, cli):
    database = down.database.copy()
    (run,) = cli("--db", database.url, "schedule", "trigger", "often", "--yes", "--json").json["results"]
    scene = Scene(database)
    assert scene.codes(run["new_workflow_id"]) == "running?"
    assert scene.codes(run["new_workflow_id"], 11) == "app-inactive!?"
    assert scene.trouble(11)[0] == ("app-inactive", run["new_workflow_id"])


@pytest.mark.parametrize("sdk", [PYTHON, TYPESCRIPT])
def test_a_workflow_whose_process_keeps_dying_is_in_a_recovery_loop(sdk, empty):
    database = empty(sdk, sdk.dialects[-1])
    app = LiveApp(sdk, database)
    for life in range(1, 5):
        with app:
            if life == 1:
                app.start("blocker", "crasher", id="crasher")
                app.wait_for_step(app.start("sleeper", id="bystander"), "DBOS.sleep")
            wait_for(lambda life=life: app.attempts()["block", "crasher"] == life)
            app.wait("bystander", "PENDING")
        assert Scene(database).codes("crasher") == ("recovery-loop!?" if life == 4 else "running?")
    scene = Scene(database)
    assert scene.why("crasher").sentence.startswith("It has been recovered 3 times")
    assert scene.trouble() == [("recovery-loop", "crasher")]
    assert opened(scene.problems()[0]) == ["crasher", "crasher"]

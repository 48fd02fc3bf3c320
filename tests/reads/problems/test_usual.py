"""Histories too long or busy to stage: traffic over weeks, configured silences, and gaps in a schedule."""

import json
import random
from datetime import UTC, datetime

import pytest

from dbos_tui.config.folders import config_folder
from dbos_tui.diagnosis.facts import is_pinned
from dbos_tui.model.resources import Version
from dbos_tui.model.scope import EVERYTHING
from dbos_tui.model.times import DAY, HOUR, MINUTE, SECOND, WEEK, iso
from dbos_tui.reads.problems import traffic
from dbos_tui.sdk.tick_gaps import missed_ticks
from tests.support import PYTHON
from tests.support.diagnosis import Scene, now
from tests.support.reading import add_workflows

NOW = 1_800_000_000_000


def arrive(database, name, ages, at=NOW, **columns):
    rows = [
        {"workflow_uuid": f"{name}-{age}", "name": name, **columns}
        | dict.fromkeys(("created_at", "updated_at", "completed_at"), at - age)
        for age in ages
    ]
    for start in range(0, len(rows), 1_000):
        add_workflows(database, rows[start : start + 1_000])


def stopped(database):
    return [(each.summary.split(";")[0], each.certain) for each in Scene(database, NOW).problems()]


def steady(newest, oldest, ago=0):
    return range(ago + newest, ago + oldest, MINUTE)


TODAY = steady(30 * MINUTE, 5 * HOUR)


@pytest.mark.parametrize(
    ("ages", "found"),
    [
        ([*TODAY], [False]),
        ([*TODAY, *steady(0, 5 * HOUR, DAY)], [True]),
        ([*TODAY, *steady(0, 5 * HOUR, DAY), *steady(0, 5 * HOUR, WEEK)], [True]),
        ([*TODAY, *steady(25 * MINUTE, 5 * HOUR, DAY)], []),
        ([*TODAY, *steady(0, 5 * HOUR, DAY), *steady(35 * MINUTE, 5 * HOUR, WEEK)], []),
        ([*steady(30 * MINUTE, 2 * HOUR), *steady(140 * MINUTE, 5 * HOUR)], []),
        (range(30 * MINUTE, 35 * MINUTE, SECOND), []),
        (steady(25 * HOUR, 30 * HOUR), []),
    ],
    ids=["new", "busy-yesterday", "busy-both", "night", "weekend", "as-long-a-gap", "a-burst", "old-news"],
)
def test_a_stop_is_judged_by_its_own_gaps_and_by_a_day_and_a_week_earlier(empty_db, ages, found):
    arrive(empty_db, "checkout", ages)
    assert stopped(empty_db) == [("No checkout has arrived for 30m", certain) for certain in found]


def test_a_batch_that_was_not_there_yesterday_may_end_and_so_may_what_others_start(empty_db):
    arrive(empty_db, "other", steady(0, 26 * HOUR))
    arrive(empty_db, "import", steady(30 * MINUTE, 2 * HOUR))
    arrive(empty_db, "child", TODAY, parent_workflow_id="other-0")
    arrive(empty_db, "fork", TODAY, forked_from="other-0")
    assert stopped(empty_db) == []


def test_a_stop_is_still_seen_once_busier_names_have_pushed_it_out_of_the_newest_rows(empty_db, monkeypatch):
    monkeypatch.setattr(traffic, "NEWEST_ROWS", 200)
    monkeypatch.setattr(traffic, "EARLIER_ROWS", 100)
    for ago in (0, DAY):
        arrive(empty_db, "other", range(ago, ago + 3 * HOUR, 10 * SECOND))
        arrive(
            empty_db, "hourly", (ago + n * HOUR + 40 * MINUTE + s * SECOND for n in (0, 1) for s in range(30))
        )
    arrive(empty_db, "checkout", range(DAY, DAY + HOUR, 20 * SECOND))
    arrive(empty_db, "checkout", range(2 * HOUR, 3 * HOUR, 20 * SECOND))
    assert stopped(empty_db) == [("No checkout has arrived for at least 33m 10s", True)]


@pytest.mark.parametrize(
    ("checkouts", "others", "found"),
    [
        ((3, 30), None, "No checkout has arrived for 3m"),
        ((5, 30), (0, 30), "No checkout has arrived for at least 3m"),
        ((0, 30), (0, 30), None),
        ((3, 8), (0, 30), None),
    ],
    ids=["all-stop", "one-stops", "healthy", "a-batch"],
)
def test_a_stop_is_seen_where_the_newest_rows_cover_only_seconds(
    empty_db, monkeypatch, checkouts, others, found
):
    monkeypatch.setattr(traffic, "NEWEST_ROWS", 50)  # as if there were 200 a second
    monkeypatch.setattr(traffic, "EARLIER_ROWS", 20)
    monkeypatch.setattr(traffic.dense_traffic, "GLIMPSE_ROWS", 20)
    for name, minutes in (("checkout", checkouts), ("other", others)):
        arrive(empty_db, name, range(minutes[0] * MINUTE, minutes[1] * MINUTE, 500) if minutes else ())
    assert [summary[: len(found or "")] for summary, _ in stopped(empty_db)] == [found] * bool(found)


def test_work_that_only_waits_for_a_dead_application_is_a_problem_within_minutes(empty_db):
    arrive(empty_db, "checkout", range(3 * MINUTE, 30 * MINUTE, 10 * SECOND), queue_name="orders")
    waiting = [
        {"workflow_uuid": f"waiting-{age}", "name": "checkout", "status": "ENQUEUED", "queue_name": "orders"}
        | dict.fromkeys(("created_at", "updated_at"), NOW - age)
        for age in range(0, 3 * MINUTE, 10 * SECOND)
    ]
    add_workflows(empty_db, waiting)
    empty_db.execute("INSERT INTO queues (name) VALUES ('orders')")
    assert [each.code for each in Scene(empty_db, NOW).problems()] == ["queue-growing"]


def test_chance_alone_raises_no_alarm(empty):
    database, rng = empty(PYTHON, "sqlite"), random.Random(1)
    for number in range(40):
        count = rng.choice([25, 60, 200])
        arrive(database, f"name{number}", {rng.randrange(6 * HOUR) for _ in range(count)})
    assert stopped(database) == []


@pytest.mark.parametrize(
    ("settings", "code"),
    [
        ("", "stalled"),
        ("[thresholds]\nsilence = '10m'", "running"),
        ("[thresholds.workflows.quick]\nsilence = '1h'", "running"),
        ("[thresholds.workflows.other]\nsilence = '1h'", "stalled"),
    ],
)
def test_a_configured_silence_also_holds_for_a_fast_workflow(empty, cli, settings, code):
    database = empty(PYTHON, "sqlite")
    arrive(database, "quick", range(HOUR, HOUR + 10), now())
    began = dict.fromkeys(("created_at", "updated_at"), now() - 90 * SECOND)
    add_workflows(database, [{"workflow_uuid": "stuck", "name": "quick", "status": "PENDING", **began}])
    config_folder().mkdir(parents=True, exist_ok=True)
    (config_folder() / "config.toml").write_text(settings)
    assert cli("--db", database.url, "workflow", "why", "stuck", "--json").json["reasons"][0]["code"] == code
    assert cli("--db", database.url, "problems", "--check").status == (code == "stalled")


def test_a_check_is_complete_however_many_failure_groups_it_leaves_unlisted(empty, cli):
    database, error = empty(PYTHON, "sqlite"), json.dumps({"name": "Fault", "message": "gave up"})
    for number in range(25):
        arrive(database, f"job{number}", [MINUTE], now(), status="ERROR", error=error)
    metrics = cli("--db", database.url, "metrics").out
    assert 'dbos_check_complete{part="problems"} 1' in metrics
    assert 'dbos_problems{code="failures"} 20' in metrics


@pytest.mark.parametrize(
    ("steps", "code"), [(["job", "DBOS.getResult"], "deadlock"), (["job"], "queue-full")]
)
def test_a_parent_of_a_kind_that_never_reads_its_child_is_in_no_deadlock(seeded, steps, code):
    database = seeded(PYTHON, "sqlite")
    database.execute(
        "UPDATE workflow_status SET parent_workflow_id = 'blocker-1' WHERE workflow_uuid = 'backlog-1'"
    )
    at = database.value("SELECT max(updated_at) FROM workflow_status")
    arrive(database, "blocker", [HOUR], at, application_name="shop")
    database.execute_many(
        "INSERT INTO operation_outputs (workflow_uuid, function_id, function_name, child_workflow_id)"
        " VALUES (?, ?, ?, 'child')",
        [("blocker-1", 2, "job"), *((f"blocker-{HOUR}", number, name) for number, name in enumerate(steps))],
    )
    moved = database.value("SELECT updated_at FROM workflow_status WHERE workflow_uuid = 'blocker-1'")
    for scene, minutes in (Scene(database, moved), 0.1), (Scene(database, at), 2):
        assert scene.why("backlog-1", minutes).reasons[0].code == code


@pytest.mark.quick
@pytest.mark.parametrize(
    ("names", "days", "pinned"),
    [
        (["PATCHING_ENABLED"], 0, True),
        (["prod"], 2, True),
        (["prod"], 0.5, False),
        (["v1.2", "v1.1"], 9, False),
        (["prod", "a" * 32], 31, True),
        (["a" * 32], 90, False),
    ],
)
def test_which_versions_seem_pinned(names, days, pinned):
    times = (round(NOW - (days + place) * DAY) for place in range(len(names)))
    versions = [Version(name, None, time, time) for name, time in zip(names, times, strict=True)]
    assert is_pinned(names[0], EVERYTHING, versions, NOW) is pinned


def run_id(minute, kind=""):
    return f"sched-sync-{kind}{datetime.fromtimestamp(NOW / SECOND + 60 * minute, UTC).isoformat()}"


def gaps(minutes, triggers=()):
    ids = [*map(run_id, minutes), *(run_id(minute, "trigger-") for minute in triggers)]
    found = missed_ticks("sync", ("* * * * *", "python", None), ids)
    return [(each.first - NOW) // MINUTE + n for each in found for n in range(each.count)]


@pytest.mark.quick
def test_the_missed_ticks_are_exactly_those_with_no_run():
    rng = random.Random(2)
    for _ in range(50):
        ran = {0, 1, 40, *rng.sample(range(40), rng.randrange(40))}
        assert gaps(ran) == sorted(set(range(40)) - ran)


@pytest.mark.quick
def test_runs_under_an_earlier_cron_text_leave_no_gap_and_a_trigger_fills_one():
    assert gaps([0, 60, 120, 125, 126, 128]) == [127]
    assert gaps([0, 3, 4]) == [1, 2]
    assert gaps([0, 1, 3], triggers=[2.5]) == []


def test_a_pause_that_this_machine_ended_leaves_no_missed_ticks(seeded, cli):
    database, minute = seeded(PYTHON, "sqlite"), now() // MINUTE * MINUTE
    database.execute("DELETE FROM workflow_status")
    database.execute("UPDATE workflow_schedules SET schedule = '* * * * *', last_fired_at = NULL")
    ticks = [minute + offset * MINUTE for offset in (-10, -9, 9, 10)]
    add_workflows(database, [{"workflow_uuid": f"sched-nightly-{iso(at)}", "created_at": at} for at in ticks])
    scene = Scene(database, ticks[-1])
    assert scene.trouble() == [("missed-ticks", "nightly")]
    for verb in ("pause", "resume"):
        assert cli("--db", database.url, "schedule", verb, "nightly", "--yes").status == 0
    assert scene.trouble() == []

"""A wait in line is judged by how soon the queue's work usually starts."""

import pytest

from dbos_tui.config.folders import config_folder
from dbos_tui.model.times import MINUTE, SECOND
from tests.support import PYTHON, LiveApp
from tests.support.diagnosis import Scene, now
from tests.support.reading import add_workflows

PROMPT = [SECOND] * 12


def stage(database, waits=PROMPT, queue=None):
    """Add runs that waited this long and ended 100 seconds ago, and two that have waited for 90 since."""
    at, columns = now(), {"name": "orders"} | (queue or {})
    database.execute(
        f"INSERT INTO queues ({', '.join(columns)}) VALUES ({', '.join('?' * len(columns))})",
        list(columns.values()),
    )
    ended = at - 100 * SECOND
    ran = dict.fromkeys(("started_at_epoch_ms", "updated_at", "completed_at"), ended)
    add_workflows(
        database,
        [
            {"workflow_uuid": f"ran-{number}", "queue_name": "orders", "created_at": ended - wait, **ran}
            for number, wait in enumerate(waits)
        ],
    )
    waiting = dict.fromkeys(("created_at", "updated_at"), at - 90 * SECOND) | {"status": "ENQUEUED"}
    add_workflows(database, [{"workflow_uuid": it, "queue_name": "orders", **waiting} for it in "ab"])
    return Scene(database, at)


def test_a_dead_application_is_noticed_in_a_minute_where_work_starts_in_seconds(empty_db):
    scene = stage(empty_db, [*PROMPT, 20 * MINUTE])  # one sat through an earlier outage
    assert scene.trouble(-0.6) == []
    (problem,) = scene.problems()
    assert (problem.code, problem.count, problem.certain) == ("app-inactive", 2, False)
    reason = scene.reason("a", "app-inactive")
    assert reason.summary.endswith("seems to be down: it did nothing in the last 1m.")
    assert reason.evidence[-1].text == "Work on queue orders usually starts within 1s, going by 13 runs"


def test_the_rows_of_a_real_application_show_how_soon_its_work_starts(empty, sdk_client):
    database = empty(PYTHON, "postgres")
    with LiveApp(PYTHON, database, queues={"orders": {}}) as app:
        for each in [app.enqueue("orders", "echo") for _ in range(10)]:
            app.wait(each)
        app.kill()
    sdk_client(PYTHON, database).enqueue(
        {"queue_name": "orders", "workflow_name": "echo", "workflow_id": "left"}
    )
    scene = Scene(database)
    assert (scene.trouble(0.5), scene.trouble(1.5)) == ([], [("app-inactive", "left")])


@pytest.mark.parametrize(("queue", "found"), [("other", [("stalled", "a b")]), ("orders", [])])
def test_a_live_application_is_blamed_only_if_this_queue_stands_still(empty, queue, found):
    scene = stage(empty(PYTHON, "sqlite"))
    times = dict.fromkeys(("created_at", "updated_at", "completed_at"), scene.at - 5 * SECOND)
    add_workflows(scene.database, [{"workflow_uuid": "lately", "queue_name": queue, **times}])
    assert scene.trouble() == found


@pytest.mark.parametrize(
    ("waits", "queue"),
    [
        ([2 * MINUTE] * 12, None),
        (PROMPT[:5], None),
        (PROMPT, {"rate_limit_max": 12, "rate_limit_period_sec": 99}),
    ],
    ids=["usually-slow", "little-history", "rate-limit-just-renewed"],
)
def test_a_wait_that_may_be_usual_gets_the_whole_threshold(empty, waits, queue):
    scene = stage(empty(PYTHON, "sqlite"), waits, queue)
    assert scene.trouble() == []
    assert scene.trouble(10) == [("app-inactive", "a b")]


@pytest.mark.parametrize(
    ("table", "status"), [("thresholds", 0), ("thresholds.queues.orders", 0), ("thresholds.queues.other", 1)]
)
def test_a_configured_silence_overrides_what_is_usual(empty, cli, table, status):
    database = stage(empty(PYTHON, "sqlite")).database
    config_folder().mkdir(parents=True, exist_ok=True)
    (config_folder() / "config.toml").write_text(f"[{table}]\nsilence = '10m'")
    assert cli("--db", database.url, "problems", "--check").status == status

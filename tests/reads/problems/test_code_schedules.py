"""Schedules with no row, known only by the IDs of their runs."""

import subprocess
from datetime import UTC, datetime, timedelta

import pytest

from tests.support import Sdk, wait_for
from tests.support.diagnosis import Scene
from tests.support.reading import add_workflows, found
from tests.support.sdks import APPS

RELEASE = Sdk("python", "2.31.1")


def test_a_decorators_schedule_is_missed_once_it_stops(empty, cli):
    database = empty(RELEASE, "sqlite")
    command = [RELEASE.command()[0][0], APPS / "python" / "decorated.py", database.url]
    runs = "SELECT count(*) FROM workflow_status WHERE status = 'SUCCESS'"
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.DEVNULL):
        wait_for(lambda: database.value(runs) >= 4)
        assert Scene(database).problems() == ()
    database.execute("DELETE FROM workflow_status WHERE status <> 'SUCCESS'")
    scene = Scene(database)
    (problem,) = scene.problems(minutes=60)
    assert (problem.code, problem.certain) == ("schedule-overdue", False)
    assert problem.summary == "Schedule sweep seems to have stopped: it ran every 1s, and last ran 1h ago."
    with scene.inspector() as inspector:
        assert len(found(inspector, problem.filter)) == database.value(runs)
    answer = cli("--db", database.url, "schedule", "list")
    assert "runs suggest some in code (sweep)" in answer.out + answer.err
    assert scene.problems(minutes=25 * 60) == ()


def add_runs(database, name, times, spelled=datetime.isoformat):
    rows = [(f"sched-{name}-{spelled(time)}", round(time.timestamp() * 1000)) for time in times]
    add_workflows(database, [{"workflow_uuid": key, "created_at": at, "updated_at": at} for key, at in rows])


def stopped_at(database, day, hour):
    scene = Scene(database, round(datetime(2026, 3, day, hour, 10, tzinfo=UTC).timestamp() * 1000))
    return sorted(whom for _, whom in scene.trouble())


@pytest.mark.parametrize(
    ("last", "quiet_at", "stopped_by"), [((11, 17), (12, 8), (12, 9)), ((13, 17), (16, 8), (16, 9))]
)
def test_an_office_hours_schedule_is_not_overdue_at_night_or_on_weekends(
    empty_db, last, quiet_at, stopped_by
):
    times = (datetime(2026, 3, 2, tzinfo=UTC) + timedelta(minutes=30 * n) for n in range(14 * 48))
    end = datetime(2026, 3, *last, tzinfo=UTC)
    add_runs(
        empty_db,
        "sync",
        [t for t in times if t.weekday() < 5 and 9 <= t.hour + t.minute / 60 <= 17 and t <= end],
    )
    assert stopped_at(empty_db, *quiet_at) == []
    assert stopped_at(empty_db, *stopped_by) == ["sync"]


def test_each_name_is_found_among_other_ids_in_either_spelling(empty_db):
    hours = [datetime(2026, 3, 2, hour, tzinfo=UTC) for hour in range(4)]
    names = ["Zeta", "a", "a-b", "mail_2", "report-2025", "z.Job.run"]
    for name in names[::2]:
        add_runs(empty_db, name, hours)
    for name in names[1::2]:
        add_runs(empty_db, name, hours, lambda time: time.strftime("%Y-%m-%dT%H:%M:%S.000Z"))
    add_runs(empty_db, "young", hours[:2])
    add_workflows(
        empty_db, [{"workflow_uuid": f"{word}-{n}"} for word in ("schedule", "sched") for n in range(19)]
    )
    assert stopped_at(empty_db, 2, 3) == []
    assert stopped_at(empty_db, 2, 4) == names

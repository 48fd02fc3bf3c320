"""Which cancellations are timeouts, and how many of them make a problem."""

from dbos_tui.model.times import DAY, HOUR, MINUTE
from tests.reads.stats.generated import add
from tests.support.diagnosis import Scene, now


def runs(name, pattern, ago=HOUR, late=5, parents=None):
    """Oldest first: `x` was cancelled `late` ms after its deadline, and `.` succeeded."""
    start = now() - ago
    return [
        {
            "workflow_uuid": f"{name}-{ago}-{number}",
            "name": name,
            "status": "CANCELLED" if mark == "x" else "SUCCESS",
            "created_at": start + number - late - 2_000,
            "workflow_deadline_epoch_ms": start + number - late,
            "updated_at": start + number,
            "completed_at": start + number,
            "parent_workflow_id": parents and f"{parents}-{ago}-{number}",
        }
        for number, mark in enumerate(pattern)
    ]


def test_only_many_recent_and_unusual_timeouts_are_a_problem(empty_db):
    many = "x" * 12
    for rows in (
        runs("burst", "x" + "." * 150 + many),
        runs("third", "x.." * 12),
        runs("worse", "." * 18 + "xx", 2 * DAY) + runs("worse", many),
        runs("parent", many) + runs("child", many, parents="parent"),
        runs("rounded", many, late=-999),
        runs("few", "x" * 9),
        runs("rare", ("." * 9 + "x") * 15),
        runs("over", many + "." * 20),
        runs("old", many, 2 * DAY),
        runs("usual", "x." * 12, 2 * DAY) + runs("usual", "x." * 12),
        runs("early", many, late=-1_000),
        runs("tidied", many, late=MINUTE),
    ):
        add(empty_db, rows)
    scene = Scene(empty_db)
    assert sorted(each.summary for each in scene.problems()) == [
        "burst timed out in 12 of 12 runs (100%).",
        "parent timed out in 12 of 12 runs (100%).",
        "rounded timed out in 12 of 12 runs (100%).",
        "third timed out in 12 of 36 runs (33%).",
        "worse timed out in 12 of 12 runs (100%), against 10% usually.",
    ]
    timed_out = "It seems to have timed out: it was cancelled at its deadline, 2s after it was created."
    names = ("few", "rounded", "early", "tidied")
    assert [scene.why(f"{name}-{HOUR}-0").sentence for name in names] == [
        timed_out,
        timed_out,
        "It was cancelled.",
        "It was cancelled, 1m after its deadline had passed.",
    ]

"""How `regression` measures the runs that it compares."""

from dbos_tui.model.times import HOUR, MINUTE
from tests.reads.stats.generated import add, add_steps
from tests.support.diagnosis import Scene, now


def add_runs(database, ago, first_step_ms, attempts):
    """Add runs of two steps. A recovery moves the stored start to the second."""
    rows, steps = [], []
    for number in range(30):
        run, end = f"job-{ago}-{number}", now() - ago + number
        second = end - 100
        first = second - first_step_ms
        rows.append(
            {
                "workflow_uuid": run,
                "application_version": "PATCHING_ENABLED",
                "recovery_attempts": attempts,
                "created_at": first,
                "started_at_epoch_ms": second if attempts > 1 else first,
                "updated_at": end,
                "completed_at": end,
            }
        )
        steps += [(run, 1, "load", None, first, second), (run, 2, "save", None, second, end)]
    add(database, rows)
    add_steps(database, steps)


def test_a_recovered_run_is_timed_from_its_first_start(empty_db):
    add_runs(empty_db, 2 * HOUR, first_step_ms=200, attempts=1)
    add_runs(empty_db, MINUTE, first_step_ms=5_000, attempts=2)
    (problem,) = Scene(empty_db).problems()
    assert (problem.code, problem.count) == ("regression", 20)
    assert "step load takes 5s against 200ms" in problem.summary

"""A restart overwrites a queue's pause, and both `problems` and `queue list` say so."""

from tests.support import PYTHON, LiveApp
from tests.support.operator import Operator


def lost(operator):
    """Return the `pause-lost` problems, having checked that the list of queues agrees."""
    problems = [each for each in operator.run("problems --json").json if each["code"] == "pause-lost"]
    flagged = [each["name"] for each in operator.run("queue list --json").json if each["pause_lost"]]
    assert flagged == ["payments"] * len(problems)
    assert ("pause lost" in operator.run("queue list").out) == bool(problems)
    return problems


def test_a_restart_loses_a_pause_and_the_remedy_holds_the_queue_again(empty_db):
    operator = Operator(empty_db)
    with LiveApp(PYTHON, empty_db, queues={"payments": {"rate_limit": (100, 1)}, "other": {}}) as app:
        operator.does("queue pause payments")
        assert not lost(operator)
        app.kill()
        app.launch()
        assert app.wait(app.enqueue("payments", "echo", 1)) == "SUCCESS"
        (problem,) = lost(operator)
        assert "queue pause payments" in str(problem["remedy"])

        operator.does("queue pause payments")
        assert not lost(operator)
        app.wait(app.enqueue("other", "echo", 1))  # by now the pause has been read
        held = app.enqueue("payments", "echo", 2)
        for number in range(3):
            app.wait(app.enqueue("other", "echo", number))
        assert empty_db.status(held) == "ENQUEUED"
        operator.does("queue resume payments")
        assert app.wait(held) == "SUCCESS" and not lost(operator)


def test_resuming_accepts_a_lost_pause_and_changes_no_limit(operator):
    operator.does("queue pause payments")
    assert not lost(Operator(operator.database.copy()))
    operator.database.execute(
        "UPDATE queues SET rate_limit_max = 9, rate_limit_period_sec = 2, updated_at = 5"
    )
    operator.does("queue set payments --polling-interval 2")
    before = operator.database.rows("SELECT * FROM queues")
    assert lost(operator) and not lost(Operator(operator.database.copy()))
    assert "pause-lost" not in operator.run("problems --json --app billing").out
    operator.does("queue resume payments")
    assert not lost(operator) and operator.database.rows("SELECT * FROM queues") == before
    assert "it is not paused" in operator.is_refused("queue resume payments")

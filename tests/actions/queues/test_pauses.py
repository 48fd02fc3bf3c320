"""Pausing a queue by a rate limit of 0, and finding the way back."""

import json
from pathlib import Path

import pytest

from dbos_tui.reads.action_log import log_path
from tests.support.operator import Operator

RELEASED_PAUSE = Path(__file__).parents[2] / "fixtures" / "queue-pause-v1.jsonl"


def limits(operator):
    select = "SELECT concurrency, rate_limit_max, rate_limit_period_sec FROM queues WHERE name = 'payments'"
    return tuple(operator.database.rows(select)[0].values())


def elsewhere(operator, settings):
    operator.database.execute(f"UPDATE queues SET {settings}, updated_at = 5")


def is_shown_paused(operator):
    (line,) = [line for line in operator.run("queue list").out.splitlines() if line.startswith("payments")]
    return "PAUSED" in line


@pytest.mark.parametrize(("rate", "period", "before"), [("none", 1.001, (None, None)), ("5/1m", 60, (5, 60))])
def test_a_pause_keeps_the_period_and_resuming_restores_the_limit(shared_db, rate, period, before):
    operator = Operator(shared_db)
    operator.does(f"queue set payments --concurrency 2 --rate-limit {rate}")
    assert "restarts" in str(operator.does("queue pause payments")["warnings"])
    assert (limits(operator), is_shown_paused(operator)) == ((2, 0, period), True)
    assert "already paused" in operator.is_refused("queue pause payments")
    operator.does("queue resume payments")
    assert (limits(operator), is_shown_paused(operator)) == ((2, *before), False)


@pytest.mark.parametrize(("rate", "after"), [("9/2", (9, 2)), ("none", (None, None))])
def test_limits_edited_during_a_pause_wait_for_the_resume(operator, rate, after):
    operator.does("queue set payments --rate-limit 5/1m")
    operator.does("queue pause payments")
    for option in ("--worker-concurrency 1", f"--rate-limit {rate}"):
        assert "It stays paused." in operator.does(f"queue set payments {option}")["warnings"]
        assert limits(operator)[1] == 0
    operator.does("queue resume payments")
    assert limits(operator) == (1, *after)


def test_setting_a_concurrency_ends_a_pause(operator):
    operator.does("queue set payments --rate-limit 5/1m")
    operator.does("queue pause payments")
    assert "This resumes the queue." in operator.does("queue set payments --concurrency 4")["warnings"]
    assert limits(operator) == (4, 5, 60)


@pytest.mark.parametrize(
    ("zero", "again", "after"),
    [
        ("--concurrency 0", "--concurrency 3", (3, 5, 60)),
        ("--worker-concurrency 0", "--worker-concurrency 1", (1, 5, 60)),
        ("--rate-limit 0/60", "--rate-limit 7/2", (1, 7, 2)),
    ],
)
def test_a_limit_of_zero_is_a_pause_that_the_same_option_ends(operator, zero, again, after):
    operator.does("queue set payments --rate-limit 5/1m")
    assert "This pauses the queue." in operator.does(f"queue set payments {zero}")["warnings"]
    assert limits(operator) == (1, 0, 60)
    assert operator.database.value("SELECT count(*) FROM queues WHERE worker_concurrency = 0") == 0
    assert "This resumes the queue." in operator.does(f"queue set payments {again}")["warnings"]
    assert limits(operator) == after


def test_without_the_log_a_rate_limit_is_asked_for(operator):
    operator.does("queue set payments --rate-limit 5/1m")
    operator.does("queue pause payments")
    log_path().unlink()
    for options in ("", "--concurrency 3"):
        assert "--rate-limit N/SECONDS" in operator.is_refused(f"queue resume payments {options}")
    assert "at least 1" in operator.is_refused("queue resume payments --rate-limit 0/60", status=2)
    operator.does("queue resume payments --rate-limit 6/60")
    assert limits(operator) == (1, 6, 60)


def test_without_the_log_a_concurrency_resumes_a_queue_that_had_no_rate_limit(operator):
    operator.does("queue pause payments")
    log_path().unlink()
    assert "--rate-limit N/SECONDS" in operator.is_refused("queue resume payments")
    operator.does("queue resume payments --concurrency 3")
    assert limits(operator) == (3, None, None)


@pytest.mark.parametrize("resumed_here", [True, False])
def test_resuming_someone_elses_pause_does_not_restore_the_limit_from_our_earlier_one(operator, resumed_here):
    operator.does("queue pause payments")
    if resumed_here:
        operator.does("queue resume payments")
    elsewhere(operator, "rate_limit_max = 0, rate_limit_period_sec = 60")
    assert "--rate-limit N/SECONDS" in operator.is_refused("queue resume payments")


def test_a_change_by_someone_else_does_not_hide_that_there_was_no_rate_limit(operator):
    operator.does("queue pause payments")
    elsewhere(operator, "polling_interval_sec = 2")
    operator.does("queue resume payments")
    assert limits(operator) == (1, None, None)


@pytest.mark.parametrize("edited_here_since", [False, True])
def test_an_old_limit_is_not_put_over_a_newer_one(operator, edited_here_since):
    operator.does("queue set payments --rate-limit 500/1m")
    operator.does("queue pause payments")
    elsewhere(operator, "rate_limit_max = 0")  # a deploy lowered the limit, and a colleague paused it again
    if edited_here_since:
        operator.does("queue set payments --polling-interval 3")
    assert "someone else has changed" in operator.is_refused("queue resume payments")
    operator.does("queue set payments --concurrency 4")
    assert limits(operator) == (4, 0, 60)
    operator.does("queue resume payments --rate-limit 5/1m")
    assert limits(operator) == (4, 5, 60)


def test_copies_of_a_database_keep_their_own_pauses(operator):
    other = Operator(operator.database.copy())
    other.does("queue set payments --rate-limit 7/60")
    for verb in ("pause", "resume"):
        for each in (operator, other):
            each.does(f"queue {verb} payments")
    assert [limits(each) for each in (operator, other)] == [(1, None, None), (1, 7, 60)]


def test_a_pause_by_the_first_release_shows_and_resumes(operator):
    logged = json.loads(RELEASED_PAUSE.read_text())["logged"]
    pause = "UPDATE queues SET concurrency = 0, queue_id = ?, updated_at = ? WHERE name = 'payments'"
    operator.database.execute(pause, [logged["queue_id"], logged["updated_at"]])
    assert is_shown_paused(operator)
    assert "already paused" in operator.is_refused("queue pause payments")
    assert "--concurrency N" in operator.is_refused("queue resume payments")
    assert "0 → 2" in operator.previews("queue resume payments --concurrency 2")
    log_path().parent.mkdir(parents=True, exist_ok=True)
    log_path().write_bytes(RELEASED_PAUSE.read_bytes())
    operator.does("queue resume payments")
    assert limits(operator) == (7, None, None)

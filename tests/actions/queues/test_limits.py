"""Editing a queue's limits."""

import random

import pytest
from dbos import Queue

from dbos_tui.actions.draft import Objection
from dbos_tui.actions.queues.limits import LIMITS, check_limits
from dbos_tui.model.errors import UsageError
from dbos_tui.model.results import Outcome


def row_of(operator, name="payments"):
    (row,) = operator.database.rows("SELECT * FROM queues WHERE name = ?", [name])
    return row | {"updated_at": None}


@pytest.mark.parametrize(
    ("command", "status", "cause"),
    [
        ("queue pause paymnts", 1, "did you mean 'payments'?"),
        ("queue pause kept-in-memory", 1, "exists only in code"),
        ("queue pause _dbos_internal_queue", 1, "DBOS's own queue"),
        ("queue resume payments", 1, "it is not paused"),
        ("queue set payments", 2, "give a limit"),
        ("queue set payments --concurrency 1", 1, "already has those limits"),
        ("queue set payments --worker-concurrency 2", 1, "cannot be more than --concurrency (1)"),
        ("queue set payments --concurrency 2147483648", 2, "a whole number"),
        ("queue set payments --concurrency=-1", 2, "a whole number"),
        ("queue set payments --partition-concurrency 0", 2, "from 1"),
        ("queue set payments --rate-limit 100", 2, "such as 100/60"),
        ("queue set payments --rate-limit 100/0", 2, "such as 100/60"),
        ("queue set payments --polling-interval none", 2, "above 0"),
    ],
)
def test_a_refusal_names_its_cause(untouched, command, status, cause):
    assert cause in untouched.is_refused(command, status=status)


def test_nothing_is_applied_to_a_queue_that_changed_after_the_plan(operator):
    _, apply = operator.plans("queue set", "payments", concurrency="2")
    operator.database.execute("UPDATE queues SET concurrency = 9, worker_concurrency = 5")
    assert [result.outcome for result in apply()] == [Outcome.SKIPPED]
    assert row_of(operator)["concurrency"] == 9


def test_the_dialog_shows_the_limits_as_they_are(untouched):
    plan, _ = untouched.plans("queue set", "payments", concurrency="")
    assert plan.objection
    assert [plan.defaults[name] for name in ("concurrency", "rate-limit", "polling-interval")] == [
        "1",
        "none",
        "0.1",
    ]


def test_a_first_partition_limit_does_not_strand_waiting_workflows(operator):
    command = "queue set payments --partition-concurrency 1"
    assert "strands-work" in operator.is_refused(command)
    assert "never start" in operator.previews(command, "--allow", "strands-work")
    operator.database.execute(
        "UPDATE workflow_status SET queue_partition_key = 'a' WHERE status = 'ENQUEUED'"
    )
    operator.does(command)


@pytest.mark.quick
def test_limits_are_accepted_exactly_when_the_sdk_accepts_them():
    generator, verdicts = random.Random(1), set()
    counts = [limit for limit in LIMITS if not limit.seconds]
    for _ in range(1000):
        values = {limit.count: generator.choice([None, None, 0, 1, 2, 3]) for limit in counts}
        ours = theirs = True
        try:
            parsed = [limit.parse(str(values[limit.count])) for limit in counts]
            check_limits({column: value for each in parsed for column, value in each.items()})
        except (UsageError, Objection):
            ours = False
        try:
            Queue._validate_queue(name="q", polling_interval_sec=1, limiter=None, **values)
        except ValueError:
            theirs = False
        assert ours == theirs, values
        verdicts.add(ours)
    assert verdicts == {True, False}


@pytest.mark.quick
def test_any_text_is_refused_or_gives_a_limit_that_reads_back():
    generator, accepted = random.Random(2), 0
    pieces = ["0", "1", "60", "999999999", ".", "/", "m", "s", "w", "-", " ", "none", "e5", "nan", "٣"]
    for _ in range(5000):
        limit, text = generator.choice(LIMITS), "".join(generator.choices(pieces, k=generator.randint(1, 4)))
        try:
            values = limit.parse(text)
        except UsageError:
            continue
        accepted += 1
        assert limit.parse(limit.format_value(values)) == values, text
    assert accepted > 200

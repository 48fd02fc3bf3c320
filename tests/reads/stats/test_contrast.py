import random
import time
from fractions import Fraction
from math import comb, exp

import pytest

from dbos_tui.diagnosis.significance import fisher_log_p
from dbos_tui.model.filters import parse_filter
from dbos_tui.model.workflow import INTERNAL_QUEUE
from dbos_tui.reads.stats.contrast import contrast
from tests.reads.stats.generated import HOUR, add, checkout, stored
from tests.support import PYTHON, TYPESCRIPT, LiveApp
from tests.support.reading import found, inspect

NOW = round(time.time() * 1000)
CAUSES = {
    ("input.currency", "JPY"): lambda run: run["order"]["currency"] == "JPY",
    ("input.gift", "true"): lambda run: run["order"]["gift"],
    ("input.lines[].sku", "sku-7"): lambda run: any(line["sku"] == "sku-7" for line in run["order"]["lines"]),
    ("version", "v2"): lambda run: run["application_version"] == "v2",
    ("executor", "pod-3"): lambda run: run["executor_id"] == "pod-3",
    ("queue", "slow"): lambda run: run["queue_name"] == "slow",
    ("partition", "shard-1"): lambda run: run["queue_partition_key"] == "shard-1",
    ("user", "user-5"): lambda run: run["authenticated_user"] == "user-5",
    ("attr.tenant", "tenant-2"): lambda run: run["attributes"]["tenant"] == "tenant-2",
}


@pytest.mark.quick
def test_the_p_value_is_that_of_fishers_exact_test():
    dice = random.Random(1)
    for _ in range(300):
        total, other_total = dice.randint(1, 60), dice.randint(1, 200)
        hits, other = dice.randint(0, total), dice.randint(0, other_total)
        ways = sum(
            comb(total, k) * comb(other_total, hits + other - k) for k in range(hits, hits + other + 1)
        )
        exact = Fraction(ways, comb(total + other_total, hits + other))
        expected = float(exact) if hits * other_total > other * total else 1
        assert exp(fisher_log_p(hits, total, other, other_total)) == pytest.approx(expected, rel=1e-8)


def test_planted_causes_are_found_first_and_their_filters_list_them(empty_db, cli):
    dice, runs, planted = random.Random(5), [], {}
    for place, (cause, has_it) in enumerate(CAUSES.items()):
        own = [checkout(dice, place * 1_000 + number, NOW, name=f"job{place}") for number in range(400)]
        for run in own:
            run["status"] = "ERROR" if dice.random() < (0.8 if has_it(run) else 0.02) else "SUCCESS"
        planted[cause] = {run["workflow_uuid"] for run in own if has_it(run) and run["status"] == "ERROR"}
        runs += own
    add(empty_db, list(map(stored, runs)))
    with inspect(empty_db) as inspector:
        for place, cause in enumerate(CAUSES):
            first = cli("--db", empty_db.url, "contrast", f"name:job{place} status:error", "--json").json[0]
            assert (first["field"], first["value"]) == cause
            assert first["share"] > 2 * first["baseline_share"]
            assert set(found(inspector, first["filter"])) == planted[cause]


def test_random_splits_of_uniform_data_give_next_to_nothing(empty):
    database, dice = empty(PYTHON, "sqlite"), random.Random(8)
    add(database, [stored(checkout(dice, number, NOW)) for number in range(300)])
    findings = 0
    with inspect(database) as inspector:
        for _ in range(100):
            chosen = dice.sample(range(300), dice.choice([3, 10, 40, 150]))
            answer = contrast(inspector, parse_filter("id:" + ",".join(f"run-{n}" for n in chosen)))
            assert f"compared {len(chosen)} workflows with {300 - len(chosen)} others" in answer.notes[0].text
            findings += len(answer.rows)
    assert findings <= 3


def test_contrast_handles_slow_runs_and_a_named_baseline_without_false_findings(empty_db, cli):
    dice = random.Random(2)
    runs = [checkout(dice, number, NOW) for number in range(500)]
    for number, run in enumerate(runs):
        run["updated_at"] += 9_000 * (run["order"]["currency"] == "GBP")
        run["status"] = "ERROR" if number % 10 == 0 else "SUCCESS"
    # Neither a backlog, another name nor another month belongs to the baseline.
    unlike = {"executor_id": None, "application_version": None}
    runs += [checkout(dice, 1_000 + n, NOW, status="ENQUEUED", **unlike) for n in range(400)]
    runs += [checkout(dice, 2_000 + n, NOW, name="other", **unlike) for n in range(400)]
    runs += [checkout(dice, 3_000 + n, NOW - 900 * HOUR, **unlike) for n in range(400)]
    add(empty_db, list(map(stored, runs)))

    def ask(*words):
        return cli("--db", empty_db.url, "contrast", *words, "--json")

    (slow,) = ask("took:>5s").json
    assert (slow["field"], slow["value"], slow["share"], slow["baseline_share"]) == (
        "input.currency",
        "GBP",
        1,
        0,
    )
    for words in (["status:error"], ["version:v2", "--against", "version:v1"], ["arg:currency=GBP"]):
        nothing = ask(*words)
        assert (nothing.status, nothing.json) == (0, [])
        assert "nothing stands out" in nothing.err
    assert "no workflow matches" in ask("name:absent").err
    assert "nothing to compare with" in ask("name:other").err
    assert ask().status == 2


def test_secrets_are_masked_and_unreadable_inputs_counted(empty, cli):
    database, dice = empty(PYTHON, "sqlite"), random.Random(4)
    runs = [checkout(dice, n, NOW, status="ERROR" if n < 30 else "SUCCESS") for n in range(100)]
    for run in runs[:30]:
        run["order"] |= {"auth": {"user": "hunter2"}, "apiKey": "hunter2", "url": "db://a:hunter2@b"}
        run["order"] |= {"headers": [["X-Api-Key", "hunter3"]]}
        run["attributes"] |= {"password": "hunter2"}
    rows = list(map(stored, runs))
    for row in rows[:5]:
        row |= {"serialization": "sealed", "inputs": "<sealed>"}
    add(database, rows)
    for words in ([], ["--json"]):
        answer = cli("--db", database.url, "contrast", "status:error", *words)
        assert "hunter" not in answer.out + answer.err
    masked = ("input.auth.user", "input.apiKey", "input.url", "input.headers[][]", "attr.password")
    assert {(each["field"], each["share"], each["filter"]) for each in answer.json} == {
        *((field, 1, None) for field in masked),
        ("input.headers[][]", 1, 'status:error arg:"headers[][]=X-Api-Key"'),
    }
    assert "5 inputs could not be decoded" in answer.err


def test_what_recovering_or_cancelling_changed_is_no_finding(empty_db, cli):
    dice = random.Random(6)
    usual = {
        "queue_name": "fast",
        "executor_id": "pod-1",
        "application_version": "v1",
        "recovery_attempts": 1,
    }
    recovered = {"queue_name": INTERNAL_QUEUE, "executor_id": "pod-9", "recovery_attempts": 101}
    never_ran = dict.fromkeys(("queue_name", "executor_id", "application_version"))
    kinds = [
        {**usual, "status": "SUCCESS"},
        {**usual, **recovered, "status": "MAX_RECOVERY_ATTEMPTS_EXCEEDED"},
        {**usual, **never_ran, "status": "CANCELLED"},
    ]
    runs = [checkout(dice, n, NOW, **kinds[n % 3]) for n in range(240)]
    for run in runs[1::3]:
        run["order"]["currency"] = "XTS"
    add(empty_db, list(map(stored, runs)))

    def fields_of(query):
        return {each["field"] for each in cli("--db", empty_db.url, "contrast", query, "--json").json}

    assert fields_of("is:failed") == {"input.currency"}
    assert fields_of("status:success") <= {"input.currency"}


@pytest.mark.parametrize("sdk", [PYTHON, TYPESCRIPT], ids=str)
def test_contrast_finds_a_cause_in_an_input_that_an_sdk_wrote(empty, cli, sdk):
    database = empty(sdk, "postgres")
    with LiveApp(sdk, database) as app:
        started = []
        for number in range(20):
            if yen := number % 3 == 0:
                app.outage("charge", f"key-{number}")
            started.append(app.start("checkout", f"key-{number}", {"currency": "JPY" if yen else "EUR"}))
        for each in started:
            app.wait(each)
    (cause,) = cli("--db", database.url, "contrast", "status:error", "--json").json
    assert (cause["field"], cause["value"], cause["share"]) == ("input[1].currency", "JPY", 1)
    assert cli("--db", database.url, "workflow", "list", cause["filter"], "--count").out == "7\n"

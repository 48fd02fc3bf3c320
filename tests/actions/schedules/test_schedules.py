"""What the schedule actions plan, refuse and write."""

import json

import pytest

from dbos_tui.model.results import Outcome
from tests.support import PYTHON, TYPESCRIPT
from tests.support.operator import Operator, contents
from tests.support.reading import add_workflows

CREATE = "schedule create new --workflow tick --owner shop"
MARCH = "--start 2024-03-01 --end 2024-03-05"


def change(operator, name="shop-nightly", **values):
    settings = ", ".join(f"{column} = ?" for column in values)
    statement = f"UPDATE workflow_schedules SET {settings} WHERE schedule_name = ?"
    assert operator.database.execute(statement, [*values.values(), name]) == 1


def add_runs(operator, *times, status="SUCCESS"):
    rows = [{"workflow_uuid": f"sched-shop-nightly-{time}", "status": status} for time in times]
    add_workflows(operator.database, rows)


def done(document):
    return [result["target"] for result in document["results"] if result["outcome"] == "done"]


@pytest.mark.parametrize(
    ("command", "status", "cause"),
    [
        ("schedule pause nobody", 1, "no schedule is named 'nobody'"),
        ("schedule resume shop-nightly", 1, "it is not paused"),
        ("schedule pause shop-nightly --read-only", 1, "actions are off"),
        ("schedule trigger shop-nightly --language go", 1, "must be python"),
        ("schedule trigger shop-nightly --language cobol", 2, "must be python"),
        ("schedule backfill shop-nightly --start 2d --end 2999-01-01", 1, "in the future"),
        ("schedule backfill shop-nightly --start 1d --end 2d", 2, "must be before"),
        ("schedule backfill shop-nightly --start yesterday", 2, "such as 2d"),
        ("schedule backfill shop-nightly --start 9999999w", 2, "since 1970"),
        ("schedule backfill shop-nightly --start 1970-01-02 --force", 1, "over 20,000 ticks"),
        ("schedule backfill shop-nightly --start 2024-03-01 --end 2024-03-01T03:00", 1, "no tick falls"),
        (f"schedule backfill shop-nightly {MARCH} --timezone Asia/Tokyo", 1, "runs in UTC"),
        (f"schedule backfill shop-nightly {MARCH} --timezone Mars", 2, "not a time zone"),
        ("schedule create billing-monthly --workflow tick --cron @daily", 1, "application billing"),
        ("schedule create common-yearly --workflow tick --cron @daily", 1, "an unclaimed schedule"),
        ("schedule create new --workflow tick --cron @daily", 1, "give --owner"),
        (f"{CREATE} --cron sometimes", 2, "not a usable cron expression for Python"),
        (f"{CREATE} --cron @daily --timezone +01:00", 2, "not the offset"),
        (f"{CREATE} --cron @daily --context {{", 2, "not usable JSON"),
        (f"{CREATE} --cron @daily --context NaN", 2, "not usable JSON"),
        (f"{CREATE} --cron @daily --context {'[' * 5000}", 2, "not usable JSON"),
        (f"{CREATE} --cron @daily --queue invoices", 1, "belongs to billing"),
        (f"{CREATE} --cron @daily --partition-key a", 2, "needs --queue"),
    ],
    ids=lambda value: str(value)[:70],
)
def test_a_refusal_names_its_cause(untouched, command, status, cause):
    assert cause in untouched.is_refused(command, status=status)


def test_a_dialog_with_empty_fields_gets_an_objection_and_suggestions(untouched):
    plan, _ = untouched.plans("schedule create", "")
    assert "name" in plan.objection
    assert "checkout" in plan.suggestions["workflow"]
    assert plan.suggestions["owner"] == ["billing", "reports", "shop"]
    plan, _ = untouched.plans("schedule backfill", "shop-nightly", start="")
    assert "--start" in plan.objection
    assert plan.defaults["end"] == "now"


def test_deleting_takes_a_typed_word_and_keeps_the_runs(operator):
    workflows = contents(operator.database)["workflow_status"]
    assert operator.run("schedule delete shop-nightly", typed="y").status == 1
    assert operator.run("schedule delete shop-nightly", typed="delete").status == 0
    after = contents(operator.database)
    assert after["workflow_status"] == workflows
    assert "shop-nightly" not in [row["schedule_name"] for row in after["workflow_schedules"]]


def test_a_value_with_a_masked_secret_is_refused(untouched):
    for command in (f"{CREATE} --cron @daily --context", "workflow send shop-blocker"):
        assert "stands for a hidden value" in untouched.is_refused(command, '{"token": "<masked>"}')
        assert "hidden value" not in untouched.previews(command, '{"token": "abc"}')


def test_the_plan_warns_of_a_schedule_outside_the_scope(untouched):
    assert "belongs to billing" in untouched.previews("schedule pause billing-monthly --app shop")


def test_nothing_is_applied_to_a_schedule_that_changed_after_the_plan(shared_db):
    operator = Operator(shared_db)
    window = {"start": "2024-03-01", "end": "2024-03-03", "force": True}
    plans = [
        operator.plans("schedule pause", "shop-nightly"),
        operator.plans("schedule delete", "shop-nightly"),
        operator.plans("schedule trigger", "shop-nightly"),
        operator.plans("schedule backfill", "shop-nightly", **window),
        operator.plans("schedule create", "new", workflow="tick", cron="@daily", owner="shop"),
    ]
    change(operator, schedule="0 5 * * *")
    change(operator, "billing-monthly", schedule_name="new")
    before = contents(shared_db)
    for _, apply in plans:
        assert {(result.outcome, bool(result.reason)) for result in apply()} == {(Outcome.SKIPPED, True)}
    assert contents(shared_db) == before


def test_a_tick_is_recognised_in_every_spelling_even_after_the_plan(shared_db):
    operator = Operator(shared_db)
    add_runs(
        operator,
        "2024-03-01T03:00:00.000Z",
        "2024-03-01T22:00-05:00[America/New_York]",
        "2024-03-03T17:00:00+14:00",
        "2024-03-05T03:00:00+00:00-1",  # a child, whose parent is gone
    )
    plan, apply = operator.plans("schedule backfill", "shop-nightly", start="2024-03-01", end="2024-03-06")
    assert [result.target[19:] for result in plan.planned] == [
        "2024-03-04T03:00:00+00:00",
        "2024-03-05T03:00:00+00:00",
    ]
    late = {"workflow_uuid": "sched-shop-nightly-2024-03-04T03:00Z", "created_at": 2**42}
    add_workflows(shared_db, [late])
    assert [result.outcome for result in apply()] == [Outcome.SKIPPED] * 4 + [Outcome.DONE]
    assert "already has a run" in operator.is_refused(f"schedule backfill shop-nightly {MARCH}")


def test_ticks_that_retention_may_have_removed_are_a_hazard(operator):
    command = f"schedule backfill shop-nightly {MARCH}"
    assert "4 ticks before the oldest surviving run" in operator.is_refused(command)
    add_runs(operator, "2024-03-03T03:00:00+00:00")
    add_runs(operator, "2024-02-01T03:00:00+00:00", status="PENDING")
    assert "2 ticks before the oldest surviving run" in operator.is_refused(command)
    assert len(done(operator.does(f"{command} --allow duplicate"))) == 3
    assert "no run of this schedule survives" in operator.is_refused(
        "schedule backfill common-yearly --start 800d"
    )


def test_a_schedule_that_is_declared_in_code_is_named_as_such(operator):
    ids = [f"sched-.sweep-2024-03-0{day}T03:00:00.000Z" for day in (1, 2, 3)]  # as TypeScript 4 writes them
    ticks = [{"workflow_uuid": each, "name": "sweep"} for each in ids]
    add_workflows(operator.database, ticks)
    for words in ("pause sweep", "pause .sweep", "delete sweep", "trigger sweep"):
        assert "declared in code" in operator.is_refused(f"schedule {words}")
    assert "no schedule is named" in operator.is_refused("schedule pause swee")


def test_a_backfill_treats_a_run_an_hour_off_a_tick_as_a_possible_duplicate(operator):
    add_runs(operator, "2024-03-01T03:00:00+00:00", "2024-03-02T09:00:00+00:00")
    assert "may have changed since" in operator.is_refused(f"schedule backfill shop-nightly {MARCH}")
    add_runs(operator, "2024-03-03T04:00:00+00:00")
    assert "an hour off" in operator.is_refused(f"schedule backfill shop-nightly {MARCH}")


def test_a_stopped_backfill_goes_on_where_it_ended(operator):
    change(operator, schedule="* * * * *")
    window = {"start": "2024-03-01", "end": "2024-03-01T10:01", "force": True}
    plan, apply = operator.plans("schedule backfill", "shop-nightly", **window)
    assert (len(plan.planned), plan.confirm_word) == (600, "backfill")
    progress = []
    apply(progress=progress.append, should_stop=lambda: bool(progress))
    plan, apply = operator.plans("schedule backfill", "shop-nightly", **window)
    assert sum(result.outcome is Outcome.DONE for result in apply()) == 600 - progress[0] > 0


def test_a_zone_that_only_the_process_knows_is_asked_for(seeded):
    operator = Operator(seeded(TYPESCRIPT, "postgres"))
    command = "schedule backfill weekly --start 2024-03-01 --end 2024-03-12 --force"
    assert "--timezone" in operator.is_refused(command)
    assert done(operator.does(f"{command} --timezone America/New_York")) == [
        "sched-weekly-2024-03-04T14:00:00.000Z",
        "sched-weekly-2024-03-11T13:00:00.000Z",
    ]
    wrong_zone = "schedule backfill weekly --start 2024-03-04T13:00 --end 2024-03-12 --timezone UTC"
    assert "--timezone may be wrong" in operator.is_refused(wrong_zone)


def test_resuming_counts_the_ticks_that_automatic_backfill_will_enqueue(operator):
    change(
        operator, status="PAUSED", schedule="0 0 3 1-4 3 * 2024", last_fired_at="2024-03-01T03:00:00+00:00"
    )
    assert "Automatic backfill" not in operator.previews("schedule resume shop-nightly")
    change(operator, automatic_backfill=True)
    add_runs(operator, "2024-03-02T03:00:00+00:00")
    assert "will enqueue 2 ticks" in operator.previews("schedule resume shop-nightly")
    change(operator, last_fired_at="2024-03-01T04:00+01:00[Europe/Paris]")
    assert "will enqueue 2 ticks" in operator.previews("schedule resume shop-nightly")


def test_an_unclaimed_schedule_runs_for_the_application_in_scope(operator):
    (result,) = operator.does("schedule trigger common-yearly --app billing")["results"]
    run = operator.database.workflow(result["new_workflow_id"])
    assert (run["application_name"], run["application_version"]) == ("billing", "billing-v1")


def test_a_column_from_a_newer_sdk_stops_inserts_but_not_pausing(operator):
    for table in ("workflow_status", "workflow_schedules"):
        operator.database.execute(f"ALTER TABLE {table} ADD COLUMN tenant text")
    assert "workflow_status.tenant" in operator.is_refused("schedule trigger shop-nightly")
    assert "workflow_schedules.tenant" in operator.is_refused(f"{CREATE} --cron @daily")
    operator.does("schedule trigger shop-nightly --force")
    operator.does("schedule pause shop-nightly")


@pytest.mark.parametrize(
    ("context", "cause"),
    [
        ("gASVDAAAAAAAAAB9lIwG", "py_pickle context cannot be used"),
        ('{"json":1,"meta":{"referentialEqualities":5},"__dbos_serializer":"superjson"}', "a custom format"),
        ('{"plain":"json, for a Python owner"}', "a custom format"),
    ],
)
def test_a_context_that_the_owner_could_not_read_is_not_passed_on(operator, context, cause):
    change(operator, context=context)
    assert cause in operator.is_refused("schedule trigger shop-nightly")


def test_the_language_is_asked_for_once_when_no_workflow_shows_it(empty):
    operator = Operator(empty(PYTHON, "sqlite"))
    assert "give --language" in operator.is_refused(f"{CREATE} --cron @daily")
    assert "confirms" in str(operator.does(f"{CREATE} --cron @daily --language Python")["warnings"])
    assert "py_pickle" in operator.previews(
        "schedule create other --workflow tick --owner shop --cron @daily"
    )


def test_an_option_is_refused_when_the_schema_lacks_its_column(empty):
    assert "no workflow_schedules table" in Operator(empty("python-2.0.0", "sqlite")).is_refused(
        "schedule pause x"
    )
    command = "schedule create new --workflow tick --cron @daily --timezone Europe/Paris"
    assert "cron_timezone" in Operator(empty("python-2.14.0", "sqlite")).is_refused(command)


@pytest.mark.parametrize(
    ("language", "last_tick", "context"),
    [
        ("go", "2026-12-25T17:24:08Z", {"keep_days": 30, "region": "eu-west"}),
        ("java", "2026-12-25T17:24:30Z", {"ledger": "emea", "days": 7}),
    ],
)
def test_go_and_java_get_the_rows_that_they_write_themselves(sample, language, last_tick, context):
    database, name = sample(language), f"{language}-rollup"
    operator, run = Operator(database), f"sched-{name}-{last_tick}"
    theirs = database.workflow(run)
    database.execute("DELETE FROM workflow_status WHERE workflow_uuid = ?", [run])
    end = last_tick.replace("Z", ".5Z")
    start = f"{last_tick[:17]}{int(last_tick[17:19]) - 3:02}Z"
    assert done(operator.does(f"schedule backfill {name} --start {start} --end {end}")) == [run]
    ours = database.workflow(run)
    for column in ("name", "class_name", "inputs", "serialization", "queue_name", "application_version"):
        assert ours[column] == theirs[column]

    create = f"schedule create new --workflow {theirs['name']} --cron"
    operator.does(create, "*/2 * * * * *", "--context", json.dumps(context))
    select = "SELECT context, workflow_class_name FROM workflow_schedules WHERE schedule_name = ?"
    assert database.rows(select, ["new"]) == database.rows(select, [name])
    operator.does(f"schedule trigger {'go-nightly' if language == 'go' else 'java-month-end'}")

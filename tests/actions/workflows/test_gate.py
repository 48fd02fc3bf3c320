"""What the gate lets through, what it rechecks, and what it logs."""

import getpass
import json
import re
import shutil

import pytest

from dbos_tui.actions import workflows
from dbos_tui.actions.gate import Gate
from dbos_tui.db.urls import parse_target
from dbos_tui.model.errors import Refused
from dbos_tui.reads.action_log import log_path, read_log
from tests.support import PYTHON
from tests.support.operator import Operator, contents
from tests.support.samples import FIXTURES

COMMANDS = {
    "fork": "order-3",
    "retry": "order-3",
    "cancel": "sleeper-1",
    "resume": "cancelled-1",
    "rewind": "order-1 --step 1",
    "send": "order-1 1",
    "delay": "delayed-1 1h",
    "delete": "order-1",
    "start": "echo",
}


@pytest.fixture
def shop(seeded):
    return Operator(seeded(PYTHON, "sqlite"))


def test_read_only_mode_refuses_every_action(shop):
    assert COMMANDS.keys() == {action.verb for action in workflows.ACTIONS}
    for verb, arguments in COMMANDS.items():
        assert "started with --read-only" in shop.is_refused(f"workflow {verb} {arguments} --read-only")
    assert read_log() == []


def test_a_role_that_can_only_read_is_told_which_grants_it_lacks(seeded, cli):
    database = seeded(PYTHON, "postgres")
    role = database.name
    database.execute(
        f"CREATE ROLE {role} LOGIN PASSWORD 'hunter2'; GRANT USAGE ON SCHEMA dbos TO {role};"
        f" GRANT SELECT ON ALL TABLES IN SCHEMA dbos TO {role}"
    )
    url = f"postgresql://{role}:hunter2@{database.url.rpartition('@')[2]}"
    for verb, arguments in COMMANDS.items():
        result = cli("--db", url, "workflow", verb, *arguments.split(), "--yes")
        assert (result.status, "this role lacks the grants" in result.err) == (1, True), result.err

    database.execute(f"GRANT UPDATE ON workflow_status TO {role}")
    assert cli("--db", url, "workflow", "cancel", "sleeper-1", "--yes").status == 0
    assert database.name in log_path().read_text()
    assert "hunter2" not in log_path().read_text()


def test_the_gate_applies_no_plan_whose_word_was_not_typed(shop):
    plan, _ = shop.plans("workflow delete", "order-1")
    assert [bool(plan.confirmed_by(typed)) for typed in (None, "y", " delete ")] == [False, False, True]
    with pytest.raises(Refused, match="not confirmed by typing 'delete'"):
        Gate(parse_target(shop.database.url)).apply(workflows.DELETE, plan)
    assert shop.database.status("order-1") == "SUCCESS"


def test_every_plan_names_its_database(shop):
    for verb, arguments in COMMANDS.items():
        command = f"workflow {verb} {arguments}"
        assert re.search(f"Database +{re.escape(shop.database.url)}\n", shop.previews(command))
        assert shop.does(command, "--dry-run")["database"] == shop.database.url


def test_a_filter_whose_one_match_is_skipped_says_why(shop):
    result = shop.run("workflow retry --filter id:order-2 --yes")
    assert (result.status, "order-2: duplicate: it was already retried" in result.out) == (0, True)


def test_a_sharded_schema_takes_no_action(shop):
    shop.database.execute("ALTER TABLE workflow_status ADD COLUMN shard_key TEXT")
    assert "sharded" in shop.is_refused("workflow cancel sleeper-1")


def test_inserting_beside_an_unknown_column_is_a_hazard(seeded_db):
    operator = Operator(seeded_db)
    _, apply = operator.plans("workflow fork", "order-3")
    for table in ("workflow_status", "notifications"):
        seeded_db.execute(f"ALTER TABLE {table} ADD COLUMN tenant TEXT")

    with pytest.raises(Refused, match=r"has gained workflow_status\.tenant since the plan"):
        apply()
    assert "(notifications.tenant)" in operator.is_refused("workflow send order-1 1")
    for verb in ("fork", "retry"):
        assert operator.hazards(f"workflow {verb} order-3") == ["unknown-columns"]
    [allowed] = operator.does("workflow fork order-3 --allow unknown-columns")["results"]
    assert "workflow_status.tenant" in allowed["hazard_details"][0]["evidence"]
    for command in ("cancel sleeper-1", "resume cancelled-1", "delete order-1", "retry order-4 --rewind"):
        operator.does(f"workflow {command}")


def test_a_write_that_fails_half_way_leaves_nothing(shop):
    shop.database.execute(
        "CREATE TRIGGER full BEFORE INSERT ON streams BEGIN SELECT RAISE(ABORT, 'no room'); END"
    )
    assert "not applied: no room" in shop.is_refused("workflow fork publisher-1 --step 5")


def setting(workflow, values):
    return f"UPDATE workflow_status SET {values} WHERE workflow_uuid = '{workflow}'"


@pytest.mark.parametrize(
    ("action", "target", "options", "meanwhile", "why"),
    [
        ("cancel", "sleeper-1", {}, setting("sleeper-1", "status = 'SUCCESS'"), "it became SUCCESS"),
        ("resume", "cancelled-1", {}, "workflow fork cancelled-1", "it was retried or forked"),
        ("fork", "order-3", {}, "workflow delete order-3", "it was deleted"),
        ("fork", "order-3", {}, "workflow fork order-3", "it was retried or forked"),
        ("fork", "order-3", {"id": "new"}, "workflow fork order-4 --id new", "the ID 'new' was taken"),
        ("fork", "order-3", {}, "UPDATE application_versions SET version_name = 'v2'", "another version"),
        ("retry", "order-3", {}, "workflow retry order-3", "it was retried or forked"),
        (
            "retry",
            "order-3",
            {"rewind": True},
            setting("order-3", "updated_at = updated_at + 1"),
            "it was changed",
        ),
        (
            "retry",
            "order-3",
            {},
            "INSERT INTO operation_outputs (workflow_uuid, function_id, function_name)"
            " VALUES ('order-3', 9, 'late')",
            "it recorded another step",
        ),
        ("retry", "parent-2", {}, "workflow retry parent-2.2", "it goes with a workflow that was skipped"),
        ("retry", "parent-2.2", {}, "workflow fork parent-2 --step 1", "a related workflow changed"),
        ("rewind", "order-1", {"step": "1"}, "workflow fork order-1 --step 1", "it was retried or forked"),
        (
            "delete",
            "parent-1",
            {"children": True},
            setting("order-1", "parent_workflow_id = 'parent-1'"),
            "it started a child",
        ),
        (
            "delay",
            "delayed-1",
            {"when": "1h"},
            setting("delayed-1", "status = 'ENQUEUED'"),
            "it became ENQUEUED",
        ),
        ("send", "receiver-2", {"message": "1"}, "workflow cancel receiver-2", "it became CANCELLED"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_nothing_is_applied_to_what_changed_after_the_plan(shop, action, target, options, meanwhile, why):
    _, apply = shop.plans(f"workflow {action}", target, **options)
    (shop.does if meanwhile.startswith("workflow") else shop.database.execute)(meanwhile)
    before = contents(shop.database)

    result = apply()[0]

    assert (result.outcome, result.reason[: len(why)]) == ("skipped", why)
    assert contents(shop.database) == before


@pytest.mark.parametrize(("action", "options"), [("retry", {"rewind": True}), ("rewind", {})])
def test_a_rewind_keeps_a_message_that_came_after_the_plan(shop, action, options):
    _, apply = shop.plans(f"workflow {action}", "order-3", **options)
    shop.does("workflow send order-3 1")

    assert apply()[0].outcome == "done"
    assert shop.database.column("SELECT message FROM notifications WHERE destination_uuid = 'order-3'") == [
        "1"
    ]


def test_only_planned_targets_are_changed_and_a_changed_row_is_skipped_alone(seeded_db):
    _, apply = Operator(seeded_db).plans("workflow cancel", "backlog-1", "backlog-2")
    seeded_db.execute(setting("backlog-1", "status = 'PENDING'"))
    assert [result.outcome for result in apply()] == ["skipped", "done"]
    assert [seeded_db.status(f"backlog-{n}") for n in (1, 2, 3)] == ["PENDING", "CANCELLED", "ENQUEUED"]


def test_the_log_holds_applied_actions_only(shop, seeded, cli):
    assert cli("log", "--json").json == []
    shop.previews("workflow cancel sleeper-1")
    shop.is_refused("workflow cancel order-1")
    results = shop.run("workflow retry order-3 order-2 --yes --json").json["results"]
    for result in results:
        del result["hazards"], result["hazard_details"]
    Operator(seeded(PYTHON, "sqlite")).does("workflow cancel sleeper-1")

    (entry,) = shop.run("log --json").json
    assert (entry["user"], entry["action"]) == (getpass.getuser(), "workflow retry")
    assert (entry["targets"], entry["results"]) == (["order-3", "order-2"], results)
    assert [each["action"] for each in cli("log", "--json").json] == ["workflow cancel", "workflow retry"]
    assert "order-3 and 1 more  1 started, 1 skipped" in cli("log").out
    assert "stopped at the newest 1;" in cli("log", "--limit", 1).err
    assert log_path().stat().st_mode & 0o777 == 0o600


def test_a_version_1_log_is_read_and_a_damaged_line_is_skipped(shop, cli):
    log_path().parent.mkdir(parents=True)
    shutil.copy(FIXTURES / "actions-v1.jsonl", log_path())
    first = json.loads(log_path().read_text().splitlines()[0])
    wrong = [None, 7, [], {}, "x"]
    damaged = [
        {**first, "id": "damaged", key: value}
        for key in ("version", "time", "results")
        for value in wrong[:2]
    ]
    with log_path().open("ab") as file:
        file.write("".join(json.dumps(each) + "\n" for each in (*wrong, *damaged)).encode() + b'\xff\n{"torn')
    shop.does("workflow cancel sleeper-1")

    _, pause, retry = cli("log", "--json").json
    assert (pause["action"], pause["logged"]) == ("queue pause", {"concurrency": 5})
    assert (retry["time"], retry["user"], retry["schema"]) == ("2026-01-31T14:02:11.250Z", "ada", "dbos")
    assert [(each["target"], each["outcome"], each["new_workflow_id"]) for each in retry["results"]] == [
        ("order-1", "done", "fork-1"),
        ("order-2", "skipped", None),
    ]


def test_nothing_is_written_that_cannot_be_logged(shop):
    log_path().mkdir(parents=True)
    assert "cannot be written" in shop.is_refused("workflow cancel sleeper-1")
    assert "cannot be read" in shop.run("log").err

"""Setting the latest version, renaming an application and adopting unclaimed rows."""

from dataclasses import replace

import pytest

from dbos_tui.db.queries.applications import ownership
from dbos_tui.model.results import Outcome
from dbos_tui.reads.action_log import read_log
from tests.support import PYTHON
from tests.support.operator import Operator, contents


def latest_of(operator, app):
    return operator.database.value(
        "SELECT version_name FROM application_versions WHERE COALESCE(application_name, ?) = ?"
        " ORDER BY version_timestamp DESC",
        [app, app],
    )


def with_owners(database, changes):
    """Its contents, were each owner changed so."""
    tables = contents(database)
    for row in (row for rows in tables.values() for row in rows if "application_name" in row):
        row["application_name"] = changes.get(row["application_name"], row["application_name"])
    return {table: sorted(rows, key=repr) for table, rows in tables.items()}


@pytest.mark.parametrize(
    ("command", "status", "cause"),
    [
        ("app set-latest shop-v2", 1, "already the latest"),
        ("app set-latest shop-v11", 1, "did you mean 'shop-v1'?"),
        ("app set-latest shop-v1 --app billing", 1, "belongs to shop"),
        ("app set-latest shop-v1 --owner billing", 1, "belongs to shop"),
        ("app rename shop shop", 1, "already its name"),
        ("app rename shop Store", 2, "lowercase"),
        ("app rename shop ab", 2, "3 to 256"),
        ("app rename nobody store", 1, "no row belongs"),
        ("app adopt Nobody", 2, "lowercase"),
    ],
)
def test_a_refusal_names_its_cause(untouched, command, status, cause):
    assert cause in untouched.is_refused(command, status=status)


def test_a_dialog_with_empty_fields_gets_an_objection_and_suggestions(untouched):
    plan, _ = untouched.plans("app set-latest", "")
    assert plan.objection
    assert set(plan.suggestions["VERSION"]) == {"shop-v1", "shop-v2", "billing-v1", "legacy-v0"}
    assert untouched.plans("app rename", "shop")[0].objection
    assert untouched.plans("app adopt", "")[0].objection


def test_a_rollback_outranks_a_version_stamped_by_a_fast_clock(operator):
    operator.database.execute(
        "UPDATE application_versions SET version_timestamp = version_timestamp + 3600000"
    )
    operator.does("app set-latest shop-v1")
    assert (latest_of(operator, "shop"), latest_of(operator, "billing")) == ("shop-v1", "billing-v1")


@pytest.mark.parametrize("owners", [(None, "shop"), ("shop", None), ("shop", "shop"), (None, None)])
def test_two_versions_with_one_timestamp_are_ranked_as_the_sdk_ranks_them(empty_db, sdk_client, cli, owners):
    empty_db.execute("DELETE FROM application_versions")
    empty_db.execute_many(
        "INSERT INTO application_versions (version_id, version_name, version_timestamp, application_name)"
        " VALUES (?, ?, 1000, ?)",
        [(name, name, owner) for name, owner in zip(("first", "second"), owners, strict=True)],
    )
    theirs = sdk_client(PYTHON, empty_db, "shop").get_latest_application_version()["version_name"]
    versions = cli("--db", empty_db.url, "app", "versions", "--json").json
    assert [each["name"] for each in versions if each["latest"]] == [theirs]


def test_an_unclaimed_version_is_claimed_only_for_a_named_application(operator):
    assert operator.hazards("app set-latest legacy-v0") == ["strands-work"]
    assert "latest of billing, shop" in operator.previews("app set-latest legacy-v0 --allow strands-work")
    operator.does("app set-latest legacy-v0 --app shop")
    assert (latest_of(operator, "shop"), latest_of(operator, "billing")) == ("legacy-v0", "billing-v1")


def test_a_deployment_after_the_plan_is_not_rolled_back(operator):
    _, apply = operator.plans("app set-latest", "shop-v1")
    operator.database.execute(
        "UPDATE application_versions SET version_name = 'v3' WHERE version_name = 'shop-v2'"
    )
    assert [result.outcome for result in apply()] == [Outcome.SKIPPED]
    assert latest_of(operator, "shop") == "v3"


def test_renaming_takes_the_new_name_typed_and_changes_only_owners(operator):
    expected = with_owners(operator.database, {"shop": "store", None: "store"})
    rename = "app rename shop store --adopt-unclaimed --allow in-use"
    assert operator.run(rename, typed="y").status == 1
    assert operator.run(rename, typed="store").status == 0
    assert contents(operator.database) == expected
    assert "no row is unclaimed" in operator.is_refused("app adopt billing")


def test_a_rename_merges_two_applications_only_if_allowed(operator):
    rename = "app rename shop billing --allow in-use"
    expected = with_owners(operator.database, {"shop": "billing"})
    assert "merges-applications" in operator.hazards(rename)
    operator.does(f"{rename} --allow merges-applications")
    assert contents(operator.database) == expected


@pytest.mark.parametrize(
    "command",
    [
        "app adopt shpo",
        "schedule create new --workflow tick --cron @daily --language python --owner shpo",
    ],
)
def test_an_application_that_was_never_seen_is_a_hazard(untouched, command):
    assert untouched.hazards(command) == ["unknown-name"]
    assert "shpo" in untouched.previews(f"{command} --allow unknown-name")


@pytest.mark.parametrize("command", ["app adopt shop", "app rename shop store --adopt-unclaimed --force"])
def test_adopting_workflows_of_another_language_is_a_hazard(operator, command):
    operator.database.execute(
        "UPDATE workflow_status SET application_name = NULL, serialization = 'js_superjson'"
        " WHERE application_name = 'billing'"
    )
    assert operator.hazards("app adopt shop") == ["strands-work"]
    assert "which shop (Python) cannot run" in operator.previews(f"{command} --allow strands-work")


def test_a_rollback_that_would_strand_the_runs_of_an_sdk_without_owners_is_a_hazard(operator):
    operator.database.execute(
        "UPDATE workflow_status SET application_name = NULL, serialization = 'java_jackson'"
        " WHERE application_name = 'billing'"
    )
    assert "its scheduled runs will wait" in operator.previews("app set-latest shop-v1")
    operator.database.execute(
        "UPDATE application_versions SET application_name = NULL,"
        " version_timestamp = (SELECT max(version_timestamp) + 1 FROM application_versions)"
        " WHERE version_name = 'billing-v1'"
    )
    assert operator.hazards("app set-latest shop-v1") == ["strands-work"]


def test_a_stopped_rename_has_moved_what_is_live_and_can_be_run_again(shared_db, monkeypatch):
    monkeypatch.setattr(ownership, "ROWS_PER_SLICE", 4)
    operator, expected = Operator(shared_db), with_owners(shared_db, {"shop": "store"})
    _, apply = operator.plans("app rename", "shop", new_name="store", allow=["in-use"])
    batches = []
    (result,) = apply(progress=batches.append, should_stop=lambda: len(batches) == 4)
    assert (result.outcome, "run it again" in result.reason) == (Outcome.FAILED, True)
    assert read_log()[0].results == (replace(result, hazards=()),)  # the log stores no list of hazards
    left = contents(shared_db)
    assert {row["status"] for row in left["workflow_status"] if row["application_name"] == "shop"} <= {
        "SUCCESS",
        "ERROR",
    }
    assert left["queues"] == expected["queues"]
    assert left != expected

    operator.does("app rename shop store --allow in-use")
    assert contents(shared_db) == expected


def test_a_schema_without_owners_has_nothing_to_rename(empty):
    operator = Operator(empty("python-2.14.0", "sqlite"))
    assert "application_name" in operator.is_refused("app rename shop store")
    assert "application_name" in operator.is_refused("app set-latest v1 --owner shop")

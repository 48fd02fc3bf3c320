"""Java with application names. No such release is at hand, so owners are stamped on Java's sample."""

import pytest

from tests.support import Sdk
from tests.support.operator import Operator
from tests.support.samples import load_sample

OWNED_TABLES = (
    "workflow_status",
    "operation_outputs",
    "queues",
    "workflow_schedules",
    "application_versions",
)


@pytest.fixture
def database(empty):
    """The unclaimed rows of an older Java, on version v1, in a schema that has owners."""
    database = empty(Sdk("python", "2.31.1"), "postgres")
    load_sample(database, "java")
    database.execute("UPDATE workflow_status SET application_version = 'v1'")
    database.execute("UPDATE application_versions SET version_name = 'v1'")
    return database


def register(database, version, owner, later):
    database.execute(
        "INSERT INTO application_versions (version_id, version_name, version_timestamp, application_name)"
        " SELECT ?, ?, max(version_timestamp) + ?, ? FROM application_versions",
        [version, version, later, owner],
    )


def upgrade(database):
    """The newer release registers v2 under its name, and runs one workflow."""
    register(database, "v2", "billing", 1000)
    database.execute(
        "UPDATE workflow_status SET application_name = 'billing', application_version = 'v2',"
        " created_at = created_at + 3600000 WHERE workflow_uuid = 'java-void-1'"
    )


def is_on_old_version(database, workflow_id):
    return "old-version" in Operator(database).run("workflow why", workflow_id).out


def version_of_triggered_run(database):
    (result,) = Operator(database).does("schedule trigger java-month-end")["results"]
    return database.workflow(result["new_workflow_id"])["application_version"]


def test_owned_work_on_its_latest_version_is_not_called_old(database):
    for table in OWNED_TABLES:
        database.execute(f"UPDATE {table} SET application_name = 'billing'")
    register(database, "v0", None, -1000)
    assert not is_on_old_version(database, "java-pending-1")
    register(database, "v2", "billing", 1000)
    assert is_on_old_version(database, "java-pending-1")


def test_work_from_before_the_upgrade_is_on_an_old_version(database):
    upgrade(database)
    assert is_on_old_version(database, "java-pending-1")
    assert version_of_triggered_run(database) == "v2"


def test_the_version_of_another_application_does_not_replace_an_older_javas(database):
    register(database, "v2", "shop", 1000)
    database.execute(  # which that application dequeued, and so claimed, but could not run
        "UPDATE workflow_status SET application_name = 'shop', created_at = created_at + 3600000"
        " WHERE workflow_uuid = 'java-error-dbos-1'"
    )
    assert not is_on_old_version(database, "java-pending-1")
    assert version_of_triggered_run(database) == "v1"


def test_plans_say_that_java_ignores_owners_only_until_it_is_upgraded(database):
    operator = Operator(database)
    register(database, "v1b", "billing", 1)
    assert "ignores owners" in operator.previews("app adopt billing")
    upgrade(database)
    assert "ignores owners" not in operator.previews("app adopt billing")
    assert "takes it for its latest too" not in operator.previews("app set-latest v1b")
    operator.does("schedule create nightly --workflow noop --cron", "0 0 3 * * *")
    owner = database.value("SELECT application_name FROM workflow_schedules WHERE schedule_name = 'nightly'")
    assert owner == "billing"

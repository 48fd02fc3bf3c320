"""Actions on versions and applications, carried out by the Go or Java process that starts next."""

import pytest

from tests.support import GO_AND_JAVA, LiveApp, wait_for
from tests.support.operator import Operator

QUEUES = {"payments": {"concurrency": 1}}


def assert_schedule_runs_on(app, operator, version):
    """The schedule "beat" is paused, and its queue was registered by an earlier process."""

    def runs():
        query = "SELECT workflow_uuid FROM workflow_status WHERE workflow_uuid LIKE 'sched-beat-%'"
        return set(app.database.column(query))

    before = runs()
    operator.does("schedule resume beat")
    run = min(wait_for(lambda: runs() - before, "a run of the schedule"))
    assert (app.wait(run), app.database.workflow(run)["application_version"]) == ("SUCCESS", version)


def add_paused_schedule(app):
    app.create_schedule("beat", "* * * * * *", queue="payments")
    app.call("pause_schedule", "beat")


@pytest.mark.parametrize(("sdk", "dialect"), GO_AND_JAVA)
def test_stranded_work_is_rescued_and_a_version_made_the_latest(empty, sdk, dialect):
    database = empty(sdk, dialect)
    operator = Operator(database)
    with LiveApp(sdk, database, version="v1", queues=QUEUES) as old:
        add_paused_schedule(old)
        old.start("parent", "p", {"children": 1, "child": "blocker", "queue": "payments"}, id="p")
        wait_for(lambda: old.attempts()["block", "p.1"])
        old.enqueue("payments", "checkout", "waiting", id="waiting")
    with LiveApp(sdk, database, version="v2") as new:
        assert operator.run("workflow why p.1 --json").json["reasons"][0]["code"] == "old-version"
        operator.does("workflow resume --app-version latest --executor-gone --filter", "version:v1 is:active")
        new.release()
        assert [new.wait(each) for each in ("p", "p.1", "waiting")] == ["SUCCESS"] * 3
        assert set(new.effects().values()) == {1}

        operator.does("app set-latest v1")
        (stranded,) = operator.does("schedule trigger beat")["results"]
        assert database.workflow(stranded["new_workflow_id"])["application_version"] == "v1"
        operator.does("app set-latest v2")
        assert_schedule_runs_on(new, operator, "v2")
        assert database.status(stranded["new_workflow_id"]) == "ENQUEUED"


@pytest.mark.parametrize(("sdk", "dialect"), [pair for pair in GO_AND_JAVA if pair[0].has("owners")])
def test_a_renamed_application_takes_over_its_own_and_adopted_work(empty, sdk, dialect):
    database = empty(sdk, dialect)
    operator = Operator(database)
    with LiveApp(sdk, database, name="shop", queues=QUEUES) as old:
        add_paused_schedule(old)
        old.enqueue("payments", "blocker", "running", id="running")
        wait_for(lambda: old.attempts()["block", "running"])
        old.enqueue("payments", "checkout", "unclaimed", id="unclaimed")
    database.execute("UPDATE workflow_status SET application_name = NULL WHERE workflow_uuid = 'unclaimed'")

    operator.does("app adopt shop")
    operator.does("app rename shop --allow in-use", "Corner Shop")
    assert database.column("SELECT DISTINCT application_name FROM workflow_status") == ["Corner Shop"]
    with LiveApp(sdk, database, name="Corner Shop") as new:
        new.release()
        assert [new.wait(each) for each in ("running", "unclaimed")] == ["SUCCESS"] * 2
        assert set(new.effects().values()) == {1}
        assert_schedule_runs_on(new, operator, "v1")


@pytest.mark.parametrize(("sdk", "dialect"), [pair for pair in GO_AND_JAVA if not pair[0].has("owners")])
def test_a_schema_without_owners_has_nothing_to_rename(empty, sdk, dialect):
    operator = Operator(empty(sdk, dialect))
    assert "application" in operator.is_refused("app rename shop store")
    assert "application" in operator.is_refused("app adopt shop")

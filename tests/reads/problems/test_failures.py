"""Failures that belong together are one line."""

import pytest

from dbos_tui.model.times import DAY, MINUTE
from dbos_tui.reads.problems import failures as reading
from dbos_tui.reads.problems import read as problems
from dbos_tui.reads.problems.read import ProblemWatch
from tests.support import PYTHON, LiveApp, wait_for
from tests.support.diagnosis import PLATFORMS, Scene, now
from tests.support.reading import add_workflows, inspect

ORDERS = [f"order-{number}" for number in range(900, 1100)]


@pytest.fixture(scope="module", params=PLATFORMS)
def outage(request, empty):
    sdk, dialect = request.param
    database = empty(sdk, dialect)
    with LiveApp(sdk, database) as app:
        app.run("tolerant", "caught", {"raise": True}, id="caught")
        app.outage("charge")
        for number, order in enumerate(ORDERS):
            app.start("checkout", order, {"gift": number % 3 == 0}, id=order)
        wait_for(lambda: database.value("SELECT count(*) FROM workflow_status WHERE status = 'ERROR'") == 201)
        app.end_outage()
        app.wait(app.fork("order-901", sdk.first_step + 1), "SUCCESS")
    return database


def test_an_outage_at_one_step_name_and_two_step_numbers_is_one_group(outage, cli):
    failed_at = (
        "SELECT DISTINCT function_id FROM operation_outputs WHERE function_name = 'charge' AND error <> ''"
    )
    assert len(outage.column(failed_at)) == 2
    group, caught = cli("--db", outage.url, "failures", "--json").json
    assert sorted(group.pop("workflow_ids")) == sorted(ORDERS)
    assert group.pop("filter").startswith("group:")
    seen = {key: group.pop(key) for key in ("first_seen", "last_seen")}
    assert seen["first_seen"] <= seen["last_seen"]
    assert group == {
        "workflow_name": "checkout",
        "step_name": "charge",
        "error_type": "GatewayDown",
        "message": "503 from charge service for <id> (request <id>)",
        "count": 200,
        "versions": ["v1"],
        "ongoing": True,
        "successes_since": 1,
        "successes_capped": False,
        "episodes": [{**seen, "count": 200}],
        "retried": 1,
        "recovered": 1,
        "failed_again": 0,
        "retrying": 0,
    }
    assert (caught["step_name"], caught["message"]) == (None, "invalid order caught")


def test_a_failure_group_is_a_problem_for_a_day_and_its_remedy_omits_retried_runs(outage):
    scene = Scene(outage)
    problem, _ = scene.problems()
    assert (problem.code, problem.count, sum(problem.failures.activity)) == ("failures", 200, 200)
    assert set(ORDERS) - set(problem.remedy.targets) == {"order-901"}
    assert scene.problems(DAY / MINUTE + 1) == scene.problems(0, "billing") == ()


def test_a_group_says_so_once_all_of_it_is_retried(seeded_db, cli):
    assert "(retried)" not in cli("--db", seeded_db.url, "failures", "name:body_error").out
    cli("--db", seeded_db.url, "workflow", "retry", "--filter", "name:body_error", "--yes")
    assert "(retried)" in cli("--db", seeded_db.url, "failures", "name:body_error").out


def test_failures_says_how_far_back_it_read(outage, cli):
    some = cli("--db", outage.url, "failures", "--limit", 50)
    assert some.out.splitlines()[1].split()[:3] == ["50", "checkout", "charge"]
    assert "read the newest 50 failures, back to " in some.err
    assert "201 failures in all" in cli("--db", outage.url, "failures", "--limit", 201).err
    assert "201 failures in all" in cli("--db", outage.url, "failures", "--limit", 0).err


@pytest.mark.parametrize(
    ("text", "counts"),
    [("name:tolerant", [1]), ("error:order-10", [100]), ("input:order-1042", [1]), ("status:success", [])],
)
def test_a_filter_narrows_the_failure_groups(outage, cli, text, counts):
    assert [each["count"] for each in cli("--db", outage.url, "failures", text, "--json").json] == counts


def test_the_id_of_a_workflow_that_succeeded_finds_no_failure(seeded_db, cli):
    for text in ("order-1", "id:order-1"):
        assert cli("--db", seeded_db.url, "failures", text, "--json").json == []


def test_a_watch_reads_further_on_request_and_keeps_up_with_changes(empty_db, monkeypatch):
    for module in (reading, problems):
        monkeypatch.setattr(module, "FAILURES_PER_READ", 10)
    start = now()

    def fail(*numbers):
        times = [(n, start + n) for n in numbers]
        rows = [{"workflow_uuid": f"job-{n}", "created_at": at, "updated_at": at} for n, at in times]
        add_workflows(empty_db, [{**row, "status": "ERROR", "error": "gave up"} for row in rows])

    def seen(found):
        (group,) = found.failures.groups
        return group.count, found.failures.read_back_to - start, found.failures.complete

    fail(*range(25))
    watch = ProblemWatch()
    with inspect(empty_db) as inspector:
        assert seen(watch.read(inspector)) == (10, 15, False)
        assert seen(watch.read(inspector, further=True)) == (20, 5, False)
        fail(25, 26)
        empty_db.execute("DELETE FROM workflow_status WHERE workflow_uuid = 'job-24'")
        assert seen(watch.read(inspector)) == (21, 5, False)
        assert seen(watch.read(inspector, further=True)) == (26, 0, True)
        empty_db.execute(
            "UPDATE workflow_status SET was_forked_from = TRUE WHERE created_at > ?", [start + 20]
        )
        add_workflows(empty_db, [{"workflow_uuid": f"fork-{n}", "forked_from": f"job-{n}"} for n in (25, 26)])
        assert watch.read(inspector).failures.groups[0].retried == 2


def test_errors_in_a_format_that_cannot_be_read_are_grouped_by_their_step(empty, cli):
    database = empty(PYTHON, "sqlite")
    with LiveApp(PYTHON, database, custom_serializer=True) as app:
        app.outage("charge")
        for order in ("a", "order-22", "order-333"):
            app.run("checkout", order)
    (group,) = cli("--db", database.url, "failures", "--json").json
    assert (group["step_name"], group["error_type"], group["count"]) == ("charge", "unreadable acme_b85", 3)


def test_go_and_java_failures(sample, cli):
    groups = cli("--db", sample("both").url, "failures", "--json").json
    found = {each: (g["step_name"], g["message"]) for g in groups for each in g["workflow_ids"]}
    assert found["go-error-retries-1"] == ("callWarehouse", "warehouse API returned 503")
    assert found["go-error-plain-1"] == ("chargeCard", "card declined: insufficient funds")
    assert found["go-portable-error-1"] == (None, "quantity must be positive")
    assert found["java-error-retries-1"] == ("taxLookup", "tax service timed out")
    assert found["java-error-custom-1"] == ("charge", "card expired for inv-3002")


def test_workflows_given_up_on_one_crashing_process_are_one_problem(empty_db, cli):
    def given_up(name, executor, ago):
        times = dict.fromkeys(("created_at", "updated_at", "completed_at"), now() - ago)
        return {
            "workflow_uuid": f"{name}-{ago}",
            "name": name,
            "status": "MAX_RECOVERY_ATTEMPTS_EXCEEDED",
            "executor_id": executor,
            "recovery_attempts": 101,
            **times,
        }

    crashed = [given_up(name, "web-1", n * MINUTE) for n, name in enumerate(("bill", "bill", "mail", "ship"))]
    unrelated = [given_up("elsewhere", "web-2", MINUTE), given_up("earlier", "web-1", 300 * MINUTE)]
    add_workflows(empty_db, crashed + unrelated)
    merged, *others = Scene(empty_db).problems()
    assert merged.summary == (
        "4 workflows (bill, mail, ship) ran out of recovery attempts,"
        " probably because executor web-1 kept crashing."
    )
    assert sorted(each.failures.workflow_name for each in others) == ["earlier", "elsewhere"]
    resumed = cli("--db", empty_db.url, "workflow", "resume", "--filter", merged.remedy.matched_by, "--yes")
    enqueued = empty_db.column("SELECT workflow_uuid FROM workflow_status WHERE status = 'ENQUEUED'")
    assert set(enqueued) == set(merged.remedy.targets) == {it["workflow_uuid"] for it in crashed}, resumed.err

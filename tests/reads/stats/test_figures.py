import random
import time

import pytest

from dbos_tui.db.queries.workflows import sampling
from dbos_tui.db.queries.workflows.sampling import SampleBudget
from dbos_tui.model.filters import parse_filter
from dbos_tui.reads.stats import read as stats
from dbos_tui.reads.stats.baselines import with_previous_period, with_previous_version
from tests.reads.stats.generated import HOUR, add, add_steps
from tests.support import GO_AND_JAVA, MATRIX, PYTHON, LiveApp
from tests.support.reading import inspect

NOW = round(time.time() * 1000)
COLUMNS = {
    "name": "name",
    "queue": "queue_name",
    "version": "application_version",
    "executor": "executor_id",
    "app": "application_name",
}
STATUSES = {"SUCCESS": 70, "ERROR": 12, "CANCELLED": 5, "MAX_RECOVERY_ATTEMPTS_EXCEEDED": 3, "PENDING": 10}


def generated(dice, number):
    """Over two days, none near the edge of one. A fifth share one millisecond."""
    age = dice.choice([dice.randrange(23 * HOUR), dice.randrange(25 * HOUR, 47 * HOUR)])
    created = NOW - HOUR // 2 - (3 * HOUR if number % 5 == 0 else age)
    state, queue = dice.choices(*zip(*STATUSES.items(), strict=True))[0], dice.choice([None, "a", "b"])
    started = created + dice.randrange(500) if queue else None
    ended = (started or created) + dice.randrange(4_000)
    return {
        "workflow_uuid": f"run-{number}",
        "name": dice.choices(["pay", "ship", "audit"], [60, 39, 1])[0],
        "status": state,
        "created_at": created,
        "started_at_epoch_ms": started,
        "updated_at": ended,
        "completed_at": ended if state != "PENDING" and number % 7 else None,
        "queue_name": queue,
        "application_version": dice.choice(["v1", "v2"]),
        "executor_id": f"pod-{dice.randrange(3)}",
        "application_name": dice.choice(["shop", "billing", None]),
        "recovery_attempts": 1,
    }


def fill(database):
    dice = random.Random(12)
    runs = [generated(dice, number) for number in range(3_000)]
    add(database, runs)
    add_steps(
        database,
        [
            (
                run["workflow_uuid"],
                number,
                name,
                dice.choices([None, "", "boom"], [8, 1, 1])[0],
                at,
                at + took,
            )
            for run in runs
            for number, name in enumerate(dice.sample(["load", "call", "save"], dice.randint(0, 3)))
            for at, took in [(run["created_at"], dice.randrange(900))]
        ],
    )


@pytest.fixture(scope="module")
def filled(empty):
    made = {}

    def on(dialect):
        if dialect not in made:
            made[dialect] = empty(PYTHON, dialect)
            fill(made[dialect])
        return made[dialect]

    return on


@pytest.fixture
def database(filled, dialect):
    return filled(dialect)


def plain(database, runs):
    """`runs` selects key, status and took. The percentiles are percentile_disc, which SQLite lacks."""
    rows = database.rows(
        f"""WITH runs AS ({runs}), ranked AS (
              SELECT key, took, cume_dist() OVER (PARTITION BY key ORDER BY took) AS place
              FROM runs WHERE status IN ('SUCCESS', 'ERROR'))
            SELECT key, count(*) AS count,
              count(*) FILTER (WHERE status IN ('ERROR', 'MAX_RECOVERY_ATTEMPTS_EXCEEDED')) AS failed,
              count(*) FILTER (WHERE status = 'CANCELLED') AS cancelled,
              count(*) FILTER (WHERE status = 'PENDING') AS unfinished,
              (SELECT min(took) FROM ranked WHERE ranked.key = runs.key AND place >= 0.5) AS p50_ms,
              (SELECT min(took) FROM ranked WHERE ranked.key = runs.key AND place >= 0.95) AS p95_ms,
              (SELECT max(took) FROM ranked WHERE ranked.key = runs.key) AS max_ms
            FROM runs GROUP BY key"""
    )
    return {row["key"]: dict(row) for row in rows}


def plain_runs(database, by, where):
    took = "COALESCE(completed_at, updated_at) - COALESCE(started_at_epoch_ms, created_at)"
    key = f"COALESCE({COLUMNS[by]}, '')"
    return plain(database, f"SELECT {key} AS key, status, {took} AS took FROM workflow_status WHERE {where}")


def assert_equal(found, expected):
    assert expected
    names = next(iter(expected.values())).keys() - {"key"}
    assert {row["key"] or "": {name: row[name] for name in names} for row in found} == {
        key: {name: row[name] for name in names} for key, row in expected.items()
    }
    assert not any(row["sampled"] for row in found)
    assert all(sum(row["activity"]) == row["count"] for row in found)


TODAY = f"created_at >= {NOW - 24 * HOUR}"


@pytest.mark.parametrize(
    ("by", "words", "where"),
    [
        *((by, [], TODAY) for by in COLUMNS),
        ("name", ["since:3d -queue:a"], "COALESCE(queue_name, '') <> 'a'"),
        ("name", ["until:24h"], f"NOT {TODAY}"),
        ("version", ["status:error,cancelled"], f"{TODAY} AND status IN ('ERROR', 'CANCELLED')"),
        ("name", ["ended-since:24h"], f"{TODAY} AND status <> 'PENDING'"),
        ("name", ["id:run-1,run-2,run-3"], "workflow_uuid IN ('run-1', 'run-2', 'run-3')"),
        ("app", ["--app", "shop"], f"{TODAY} AND COALESCE(application_name, 'shop') = 'shop'"),
    ],
    ids=lambda value: " ".join(value) if isinstance(value, list) else value if value in COLUMNS else "",
)
def test_figures_equal_plain_sql(database, cli, monkeypatch, by, words, where):
    monkeypatch.setattr(sampling, "TABLE_SLICE", 250)  # so that stretches end inside the tie
    found = cli("--db", database.url, "stats", *words, "--by", by, "--json").json
    assert_equal(found, plain_runs(database, by, where))


def test_step_figures_equal_plain_sql(database, cli, monkeypatch):
    monkeypatch.setattr("dbos_tui.db.queries.stats.STEPS_AT_ONCE", 150)
    steps = f"""SELECT function_name AS key,
                       CASE WHEN o.error <> '' THEN 'ERROR' ELSE 'SUCCESS' END AS status,
                       o.completed_at_epoch_ms - o.started_at_epoch_ms AS took
                FROM operation_outputs o JOIN workflow_status USING (workflow_uuid) WHERE {TODAY}"""
    assert_equal(cli("--db", database.url, "stats", "--by", "step", "--json").json, plain(database, steps))


def test_a_baseline_keeps_the_period_and_alike_groups_do_not_differ(database, cli):
    found = cli(
        "--db", database.url, "stats", "version:v2 since:3d", "--against", "version:v1", "--json"
    ).json
    before = [{"key": row["key"], **row["baseline"]} for row in found]
    assert_equal(before, plain_runs(database, "name", "application_version = 'v1'"))
    assert [row["differs"] for row in found] == [[], [], []]


@pytest.mark.parametrize("by", ["name", "step"])
def test_a_sample_is_marked_and_even_over_the_period(database, cli, monkeypatch, by):
    def ask(*words):
        return cli("--db", database.url, "stats", "since:48h", *words, "--by", by, "--json")

    exact = ask().json[0]
    monkeypatch.setattr(
        stats, "RUNS" if by == "name" else "STEP_OWNERS", SampleBudget(whole=1_000, sample=1_000)
    )
    answer = ask()
    (rough,) = (row for row in answer.json if row["key"] == exact["key"])
    assert rough["sampled"]
    assert "sampled evenly" in answer.err
    for figure in ("count", "p50_ms", "p95_ms"):
        assert rough[figure] == pytest.approx(exact[figure], rel=0.12)
    assert rough["activity"] == pytest.approx(exact["activity"], rel=0.35)
    assert not any(row["sampled"] for row in ask("name:audit").json)  # few enough to find them all


def test_reaching_a_limit_is_said(database, cli, monkeypatch):
    monkeypatch.setattr(stats, "MOST_STEPS", 500)
    assert all(row["sampled"] for row in cli("--db", database.url, "stats", "--by", "step", "--json").json)
    monkeypatch.setattr(stats, "MOST_STEPS", 50)
    assert "too many steps" in cli("--db", database.url, "stats", "--by", "step", "--json").err
    monkeypatch.setattr(sampling, "MOST_ROWS", 1_000)
    assert "this reaches back to" in cli("--db", database.url, "stats", "--json").err
    assert cli("--db", database.url, "workflow", "list", "--count", "--json").json["capped"]


def test_the_workflows_behind_a_figure_come_slowest_first(database):
    with inspect(database) as inspector:
        (pay, *_) = stats.stats(inspector).rows
        slowest = stats.slowest(inspector, parse_filter(""), "name", "pay", "p95_ms").rows
        failed = stats.slowest(inspector, parse_filter(""), "name", "pay", "failed").rows
    assert [each.workflow.took for each in slowest] == sorted((each.took for each in slowest), reverse=True)
    assert slowest[0].took == pay.figures.max_ms
    assert len(failed) == pay.figures.failed


def test_a_deploy_marks_what_it_changed_and_nothing_else(empty):
    database, dice = empty(PYTHON, "sqlite"), random.Random(3)

    def run(number, name, version):
        new, created = version == "v2", NOW - (2 if version == "v2" else 30) * HOUR
        took = dice.randint(100, 200) * (3 if new and name == "slower" else 1)
        took *= 10 if new and name == "tail" and number % 8 == 0 else 1
        fails = dice.random() < (0.4 if (name, new) in (("broken", True), ("mended", False)) else 0.02)
        return {
            "workflow_uuid": f"{name}-{version}-{number}",
            "name": name,
            "status": "ERROR" if fails else "SUCCESS",
            "application_version": version,
            "created_at": created,
            "updated_at": created + took,
        }

    names = ("same", "slower", "tail", "broken", "mended")
    add(database, [run(n, name, version) for n in range(200) for name in names for version in ("v1", "v2")])
    database.execute_many(
        "INSERT INTO application_versions (version_id, version_name, version_timestamp, created_at)"
        " VALUES (?, ?, ?, 1)",
        [("1", "v1", NOW - 99 * HOUR), ("2", "v2", NOW - 26 * HOUR)],
    )
    with inspect(database) as inspector:
        for baseline in (with_previous_version, with_previous_period):
            these, against, _ = baseline(inspector, parse_filter(""))
            assert {row.key: row.differs for row in stats.stats(inspector, these, "name", against).rows} == {
                "same": (),
                "slower": ("p50_ms", "p95_ms"),
                "tail": ("p95_ms",),
                "broken": ("failed",),
                "mended": ("failed",),
            }


def test_a_comparison_marks_the_present_figure_and_agrees_with_problems(empty, cli):
    database = empty(PYTHON, "sqlite")

    def runs(name, version, endings, took=100):
        start = NOW - (1 if version == "v2" else 5) * HOUR
        for number, ending in enumerate(endings):
            yield {
                "workflow_uuid": f"{name}-{version}-{number}",
                "name": name,
                "status": ending,
                "application_version": version,
                "created_at": start + number,
                "updated_at": start + number + took,
                "completed_at": start + number + took,
            }

    good = ["SUCCESS"] * 30
    for name, endings, took in (
        ("slow", good, 521),
        ("stopped", ["CANCELLED"] * 29, 100),
        ("shaky", ["SUCCESS"] * 10 + ["ERROR"] * 4, 100),
    ):
        add(database, [*runs(name, "v1", good), *runs(name, "v2", endings, took)])
    database.execute(
        "INSERT INTO application_versions (version_id, version_name, version_timestamp, created_at)"
        " VALUES ('2', 'v2', ?, 1)",
        [NOW - 2 * HOUR],
    )
    comparison = ("--db", database.url, "stats", "version:v2", "--against", "version:v1")
    assert [" ".join(line.split()[:-1]) for line in cli(*comparison).out.splitlines()] == [
        "NAME RUNS WAS FAILED WAS CANCELLED WAS P50 WAS P95 WAS MAX",
        "slow 30 30 0% 0% ▲ 521ms 100ms ▲ 521ms 100ms 521ms",
        "stopped 29 30 0% ▲ 100% 0% 100ms 100ms",
        "shaky 14 30 △ 29% 0% 100ms 100ms 100ms 100ms 100ms",
    ]
    assert [(row["differs"], row["may_differ"]) for row in cli(*comparison, "--json").json] == [
        (["p50_ms", "p95_ms"], []),
        (["cancelled"], []),
        ([], ["failed"]),
    ]
    found = cli("--db", database.url, "problems", "--json").json
    assert [each["summary"].split()[0] for each in found if each["code"] == "regression"] == ["slow", "shaky"]
    assert "CANCELLED" not in cli("--db", database.url, "stats", "version:v1").out
    with inspect(database) as inspector:
        assert len(stats.slowest(inspector, parse_filter(""), "name", "stopped", "cancelled").rows) == 29


def test_time_spent_running_before_a_recovery_or_a_resume_is_not_time_queued(empty_db, cli):
    with LiveApp(PYTHON, empty_db, queues={"payments": {}}) as app:
        app.wait(app.enqueue("payments", "echo"))
        app.wait_for_step(app.enqueue("payments", "blocker", "a", id="recovered"), "reserve")
        app.wait_for_step(app.start("storing", "b", True, id="resumed"), "reserve")
        app.call("cancel_workflow", "resumed")
        app.kill()
        app.launch().release()
        app.call("resume_workflow", "resumed")
        assert [app.wait(each) for each in ("recovered", "resumed")] == ["SUCCESS"] * 2
    found = cli("--db", empty_db.url, "stats", "--json").json
    assert {row["key"] for row in found if row["queued_p50_ms"] is None} == {"blocker", "storing"}
    assert len(found) == 3


@pytest.mark.parametrize(("whole", "exact", "is_noted"), [(5, 0, True), (5, 8, True), (3, 60, False)])
def test_whole_seconds_are_noted_though_forks_have_milliseconds(empty_db, cli, whole, exact, is_noted):
    start = (NOW - HOUR) // 1_000 * 1_000
    times = [*range(start, start + whole * 1_000, 1_000), *range(start + 1, start + 1 + exact)]
    add(empty_db, [{"workflow_uuid": str(at), "created_at": at, "updated_at": at} for at in times])
    assert ("whole seconds" in cli("--db", empty_db.url, "stats").err) == is_noted


def test_time_queued_leaves_out_a_delay(empty_db, cli):
    start = NOW - HOUR
    times = {"created_at": start, "queue_name": "q", "updated_at": start + 60_500}
    add(
        empty_db,
        [
            {
                "workflow_uuid": name,
                "name": name,
                "delay_until_epoch_ms": due,
                "started_at_epoch_ms": start + 60_000,
            }
            | times
            for name, due in (("delayed", start + 59_000), ("queued", None))
        ],
    )
    found = cli("--db", empty_db.url, "stats", "--json").json
    assert [(row["queued_p50_ms"], row["p50_ms"]) for row in found] == [(1_000, 500), (60_000, 500)]


def test_stats_count_the_steps_that_each_sdk_wrote(seeded, release, cli):
    sdk, database = release[0], seeded(*release)
    answer = cli("--db", database.url, "stats", "since:52w", "--by", "step", "--json")
    steps = {row["key"]: row for row in answer.json}
    assert not steps.keys() & {"DBOS.sleep", "DBOS.recv", "DBOS.getEvent", "DBOS.getResult"}
    assert steps["lookup"]["failed"] == steps["lookup"]["count"] == 2  # both were caught
    recorded = database.value("SELECT count(*) FROM operation_outputs WHERE function_name = 'reserve'")
    if "started_at_epoch_ms" in database.steps("order-1")[0]:
        assert steps["reserve"]["count"] == recorded - 1, sdk  # order-2-fork copied it
        assert steps["reserve"]["p50_ms"] is not None
    else:
        assert steps["reserve"]["p50_ms"] is None
        assert "steps have no durations" in answer.err
    names = cli("--db", database.url, "stats", "since:52w", "--json").json
    assert sum(row["count"] for row in names) == database.value("SELECT count(*) FROM workflow_status")


@pytest.mark.parametrize(("sdk", "kind"), [*MATRIX, *GO_AND_JAVA])
def test_every_sdks_first_attempt_has_a_time_queued(empty, sdk, kind, cli):
    database = empty(sdk, kind)
    with LiveApp(sdk, database, queues={"payments": {}}) as app:
        app.wait(app.enqueue("payments", "checkout", "order"))
    (row,) = cli("--db", database.url, "stats", "--json").json
    assert row["queued_p50_ms"] is not None

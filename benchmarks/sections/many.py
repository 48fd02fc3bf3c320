"""Measures listing 5,000 applications and 5,000 schedules, as when each customer has its own."""

from statistics import median

from benchmarks.processes import DBOS_TUI, run
from benchmarks.report import at_most
from tests.support import PYTHON
from tests.support.histories import empty

MANY = 5_000
RUNS = 3
# Each application has two versions, and a schedule that has run ten times at one of 288 times of day.
FILL = (
    f"""CREATE TEMP TABLE made AS SELECT n, 'app-' || n AS app, 'report-' || n AS schedule,
               CAST(extract(epoch FROM now()) AS bigint) * 1000 AS now FROM generate_series(1, {MANY}) n""",
    """INSERT INTO application_versions (version_id, version_name, version_timestamp, application_name)
       SELECT app || '-v' || v, app || '-v' || v, now - 1000000000 / v, app
       FROM made, generate_series(1, 2) v""",
    """INSERT INTO workflow_schedules
         (schedule_id, schedule_name, workflow_name, schedule, context, application_name)
       SELECT schedule, schedule, 'report', mod(n, 12) * 5 || ' ' || mod(n / 12, 24) || ' * * *', 'null', app
       FROM made""",
    """INSERT INTO workflow_status (workflow_uuid, status, name, created_at, updated_at, completed_at,
                                    application_name, application_version, executor_id, serialization)
       SELECT 'sched-' || schedule || to_char(to_timestamp(at / 1000), '-YYYY-MM-DD"T"HH24:MI:SS"+00:00"'),
              'SUCCESS', 'report', at, at, at, app, app || '-v2', 'local', 'py_pickle'
       FROM made, generate_series(0, 9) day, LATERAL (SELECT now - day * 86400000 - n * 1000 AS at) t
       ORDER BY at""",
    "VACUUM ANALYZE",
)


def measure(bench):
    database = empty(bench.databases, PYTHON, "postgres")
    with database.connect() as connection:
        for statement in FILL:
            connection.execute(statement)
    for what, words, target in (
        ("5,000 applications", "app list", 1_000),
        ("10,000 versions", "app versions", None),
        ("5,000 schedules", "schedule list", 1_000),
    ):
        runs = [run(DBOS_TUI, "--db", bench.measured(database).url, *words.split()) for _ in range(RUNS)]
        assert all(each.lines > MANY for each in runs)
        cpu = f"CPU {median(each.cpu_ms for each in runs):,.0f} ms"
        yield at_most(f"`{words}` of {what}", target, median(each.ms for each in runs), "ms", note=cpu)

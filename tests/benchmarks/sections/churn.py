"""The same measures on a copy that has churned without a vacuum, while an application writes."""

from dataclasses import replace

from tests.benchmarks.report import at_most, say
from tests.benchmarks.sections import idle, keys, opening, pages, search, start
from tests.benchmarks.terminal import dbos_tui, settled
from tests.benchmarks.writer import writing

TABLES = ("workflow_status", "operation_outputs", "workflow_input", "workflow_output")
NEWEST_TENTH = """created_at >= (SELECT created_at FROM workflow_status ORDER BY created_at DESC LIMIT 1
                                 OFFSET (SELECT count(*) / 10 FROM workflow_status))"""
# The newest tenth goes through a workflow's life again, which leaves three dead versions of each row.
CHURN = (
    f"CREATE TEMP TABLE was AS SELECT workflow_uuid AS id, status AS old FROM workflow_status"
    f" WHERE {NEWEST_TENTH}",
    *(
        f"UPDATE workflow_status SET status = {status}, updated_at = updated_at + 1"
        " FROM was WHERE workflow_uuid = id"
        for status in ("'ENQUEUED'", "'PENDING'", "old")
    ),
    "ANALYZE workflow_status",
)


def measure(bench):
    with bench.copy_of(bench.large) as database:
        say("churning")
        with database.connect() as connection:
            for table in TABLES:
                connection.execute(f"ALTER TABLE {table} SET (autovacuum_enabled = off)")
            for statement in CHURN:
                connection.execute(statement)
        with writing(database):
            for row in _rows(bench, database):
                yield replace(row, measure=f"Churned: {row.measure[0].lower()}{row.measure[1:]}")


def _rows(bench, database):
    for section in (pages, start, search, opening, keys):
        yield from section.measure(bench, database)
    with dbos_tui(bench.measured(database)) as tui:
        settled(tui).send("F").see("following")
        load = idle.watch(bench, database, tui)
    yield at_most("Following the newest", 400, load.buffers, "buffers/s")
    # New rows arrive all the while, so the targets for an idle screen do not apply.
    yield at_most("Following the newest, output", None, load.bytes, "bytes/s")
    yield at_most("Following the newest, CPU", None, load.cpu_percent, "%")

"""Measures a bulk retry, as one command on a copy of the large database."""

from datetime import UTC, datetime

from benchmarks.processes import DBOS_TUI, run
from benchmarks.report import Row, round_trips_of

RETRIES = 10_000
OFFERED = 10_300  # the plan skips a few, which would start a child twice


def newest_failures(database, count):
    """Return a filter for about this many of the newest failed workflows that have no parent."""
    oldest = database.value(
        "SELECT min(created_at) FROM (SELECT created_at FROM workflow_status WHERE status = 'ERROR'"
        f" AND parent_workflow_id IS NULL ORDER BY created_at DESC LIMIT {count}) newest"
    )
    return f"status:error is:root since:{datetime.fromtimestamp(oldest // 1000, UTC).isoformat()}"


def measure(bench):
    with bench.copy_of(bench.large) as database:
        chosen = ["--filter", newest_failures(database, OFFERED)]
        done = run(
            DBOS_TUI, "--db", bench.measured(database).url, "workflow", "retry", *chosen, "--yes", "--json"
        )
        forks = database.value("SELECT count(*) FROM workflow_status WHERE forked_from IS NOT NULL")
    figure = f"{done.ms / 1000:.1f} s for {forks:,} (CPU {done.cpu_ms / 1000:.1f} s)"
    met = forks >= RETRIES and done.ms < 10_000
    yield Row(f"{RETRIES:,} retries", "10 s", figure, met, "", round_trips_of(done.ms))

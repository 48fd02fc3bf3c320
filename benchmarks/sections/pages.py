"""Measures the buffers for a page of the list and for each other pane, using the reads that the TUI uses."""

from benchmarks.argus import argus_figure
from benchmarks.processes import DBOS, run
from benchmarks.report import at_most
from dbos_tui.api import Database
from dbos_tui.config.connection import choose_connection
from dbos_tui.config.file import load_config
from dbos_tui.model.filters import parse_filter
from dbos_tui.model.times import DAY
from dbos_tui.model.workflow import Position
from dbos_tui.reads.applications.listing import APPLICATIONS
from dbos_tui.reads.problems.failures import FAILURES
from dbos_tui.reads.problems.read import PROBLEMS
from dbos_tui.reads.queues.listing import QUEUES
from dbos_tui.reads.schedules.listing import SCHEDULES
from dbos_tui.tui.views.page_sources import PAGE_ROWS, MatchingWorkflows

# An exact count may cost this many times what the cheapest exact count costs Postgres.
MAX_TIMES_FLOOR = 1.2
EXACT_COUNTS = ("Queues", "Applications")
TARGETS = {
    "The first page": 100,
    "A page at any depth": 100,
    "A page inside the tie": 200,
    "A page of failures": 200,
    "Schedules": 300,
    "Failure groups": 15_000,
    "The first check for problems": 34_125,
}
PANES = {
    "Queues": QUEUES,
    "Schedules": SCHEDULES,
    "Applications": APPLICATIONS,
    "Failure groups": FAILURES,
    "The first check for problems": PROBLEMS,
}
DEPTHS = (10_000, 50_000, 100_000, 500_000)


def count_in_flight(database):
    """Count unfinished workflows in the cheapest exact way before a vacuum, visiting each index and table
    page once.
    """
    with database.connect() as connection:
        connection.execute("SET enable_indexscan = off; SET enable_seqscan = off")
        count = "SELECT count(*) FROM workflow_status WHERE status IN ('ENQUEUED', 'PENDING')"
        return connection.execute(count).fetchall()


def buffers(bench, database, work, *arguments):
    meter = bench.meter(database)
    assert work(*arguments)
    return meter.buffers()


def costs(bench, database):
    """Return the buffers that each page and pane costs, by name. A page's figure is the worst of several
    positions.
    """
    at_depth = "SELECT created_at FROM workflow_status ORDER BY created_at DESC LIMIT 1 OFFSET ?"
    times = [database.value(at_depth, [rows]) for rows in DEPTHS]
    oldest = database.value("SELECT min(created_at) FROM workflow_status")
    depths = [Position(time, "8") for time in (*times, oldest + 2 * DAY)]
    tie = database.value(
        "SELECT created_at FROM workflow_status WHERE created_at > ?"
        " GROUP BY 1 ORDER BY count(*) DESC LIMIT 1",
        [times[-1]],
    )
    pages = {
        "The first page": ("", [None]),
        "A page at any depth": ("", depths),
        "A page inside the tie": ("", [Position(tie + 1, None), *(Position(tie, digit) for digit in "f81")]),
        "A page of failures": ("is:failed", [None, *depths]),
    }

    def page(text, after):
        return len(MatchingWorkflows(parse_filter(text)).page(db, after, True).rows) == PAGE_ROWS

    with Database(choose_connection(load_config(), db=bench.measured(database).url)) as db:
        db.now()
        return {
            name: max(buffers(bench, database, page, text, after) for after in places)
            for name, (text, places) in pages.items()
        } | {name: buffers(bench, database, db.read, read) for name, read in PANES.items()}


def measure(bench):
    database, measured = bench.large, bench.measured(bench.large)

    def dbos(*options):
        command = [DBOS, "workflow", "list", "-s", measured.url, "-d", "-l", str(PAGE_ROWS), *options]
        return f"`dbos` {buffers(bench, database, run, *command):,}"

    def argus(path):
        return argus_figure(measured, lambda it: f"{buffers(bench, database, it.get, f'/api/{path}'):,}")

    # Whoever first follows an index to a dead row pays for marking it, and later readers skip it.
    unmarked, ours = costs(bench, database), costs(bench, database)
    floor_buffers = buffers(bench, database, count_in_flight, measured)
    floor = f"floor {floor_buffers:,}"
    targets = TARGETS | dict.fromkeys(EXACT_COUNTS, round(MAX_TIMES_FLOOR * floor_buffers))
    peers = {
        "The first page": f"{dbos()}; {argus('workflows')}",
        "A page at any depth": dbos("-o", str(DEPTHS[-1])),
        "A page of failures": f"{dbos('-S', 'ERROR')}; {argus('workflows?status=ERROR')}",
        "Queues": f"{floor}; {argus('queues')}",
        "Schedules": argus("schedules"),
        "Applications": floor,
    }
    for name, cost in ours.items():
        note = f"{unmarked[name]:,} as the first reader of the dead rows"
        yield at_most(name, targets[name], cost, "buffers", peers.get(name, ""), note)

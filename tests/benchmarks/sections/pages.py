"""Buffers for a page of the list and for each other pane, read by the functions that the TUI calls."""

from functools import partial

from dbos_tui.api import Database
from dbos_tui.config.choice import choose_connection
from dbos_tui.config.file import load_config
from dbos_tui.model.filters import parse_filter
from dbos_tui.model.workflow import Position
from dbos_tui.reads.applications import APPLICATIONS
from dbos_tui.reads.failures import failures
from dbos_tui.reads.problems import PROBLEMS
from dbos_tui.reads.queues import QUEUES
from dbos_tui.reads.schedules import SCHEDULES
from dbos_tui.tui.views.sources import PAGE_ROWS, MatchingWorkflows
from tests.benchmarks.argus import argus_figure
from tests.benchmarks.processes import DBOS, run
from tests.benchmarks.report import at_most


def count_in_flight(database):
    """The cheapest exact count before a vacuum: each page of the index and of its rows once."""
    with database.connect() as connection:
        connection.execute("SET enable_indexscan = off; SET enable_seqscan = off")
        count = "SELECT count(*) FROM workflow_status WHERE status IN ('ENQUEUED', 'PENDING')"
        return connection.execute(count).fetchall()


def measure(bench, database=None):
    with_peers, database = database is None, database or bench.large
    measured = bench.measured(database)
    total = database.value("SELECT count(*) FROM workflow_status")

    def buffers(work, *arguments):
        meter = bench.meter(database)
        assert work(*arguments)
        return meter.buffers()

    def page(text, after):
        return len(MatchingWorkflows(parse_filter(text)).page(db, after, True).rows) == PAGE_ROWS

    def worst(text, places):
        return max(buffers(page, text, after) for after in places)

    def dbos(*options):
        command = [DBOS, "workflow", "list", "-s", measured.url, "-d", "-l", str(PAGE_ROWS), *options]
        return f"`dbos` {buffers(run, *command):,}" if with_peers else ""

    def argus(path):
        if not with_peers:
            return ""
        return argus_figure(measured, lambda server: f"{buffers(server.get, f'/api/{path}'):,}")

    def both(*peers):
        return "; ".join(filter(None, peers))

    at_depth = "SELECT created_at FROM workflow_status ORDER BY created_at DESC LIMIT 1 OFFSET ?"
    depths = [Position(database.value(at_depth, [total * n // 100]), "8") for n in (1, 10, 50, 90, 99)]
    tie = database.value("SELECT created_at FROM workflow_status GROUP BY 1 ORDER BY count(*) DESC LIMIT 1")
    in_tie = [Position(tie + 1, None), *(Position(tie, digit) for digit in "f81")]
    with Database(choose_connection(load_config(), db=measured.url)) as db:
        db.now()
        row = partial(at_most, unit="buffers")
        yield row("The first page", 100, worst("", [None]), peers=both(dbos(), argus("workflows")))
        yield row("A page at any depth", 100, worst("", depths), peers=dbos("-o", str(total // 2)))
        yield row("A page inside the tie", 200, worst("", in_tie))
        peers = both(dbos("-S", "ERROR"), argus("workflows?status=ERROR"))
        yield row("A page of failures", 200, worst("is:failed", [None, *depths]), peers=peers)
        if not with_peers:
            yield row(
                "The floor: one count of the workflows in flight", None, buffers(count_in_flight, measured)
            )
        yield row("Queues", 1_500 if with_peers else 5_000, buffers(db.read, QUEUES), peers=argus("queues"))
        yield row("Schedules", 300, buffers(db.read, SCHEDULES), peers=argus("schedules"))
        yield row("Applications", 4_000 if with_peers else 5_000, buffers(db.read, APPLICATIONS))
        yield row("Failure groups", 15_000, buffers(db.read, failures))
        yield row("The first check for problems", None, buffers(db.read, PROBLEMS))

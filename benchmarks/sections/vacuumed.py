"""Measures the buffers of the page, search and stats reads just after a vacuum."""

from benchmarks.report import at_most
from benchmarks.sections import pages, search
from benchmarks.sections.stats import timed
from dbos_tui.reads.stats.read import stats

TARGETS = pages.TARGETS | {"Queues": 1_500, "Applications": 4_000, "The first check for problems": 20_375}


def measure(bench):
    database = bench.vacuumed
    for name, cost in pages.costs(bench, database).items():
        yield at_most(f"{name}, vacuumed", TARGETS[name], cost, "buffers")
    largest, missed = search.largest_statement(bench, database)
    assert not missed
    yield at_most("A search's largest statement, vacuumed", 1_000, largest, "buffers")
    yield at_most("`stats` for 24 hours, vacuumed", 5_000, timed(bench, database, stats, "")[2], "buffers")

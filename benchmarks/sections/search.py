"""Measures filters that no index serves."""

import time

from benchmarks.argus import argus_figure
from benchmarks.processes import DBOS, run
from benchmarks.report import Row, at_most
from benchmarks.terminal import ENTER, dbos_tui, settled
from tests.support.buffers import record_costs
from tests.support.reading import found, inspect

FILTERS = {
    "name:rare_audit": "name = 'rare_audit'",
    "name:absent": "name = 'absent'",
    "app:legacy": "application_name = 'legacy'",
    "app:absent": "application_name = 'absent'",
    "id:ab9f*": "workflow_uuid LIKE 'ab9f%'",
    "id:zz*": "workflow_uuid LIKE 'zz%'",
}
PREFIXES = ("ab9", "a", "9", "big-fanout-99", "sched-hourly-", "AB")
ROWS_IN_VIEW = 12


def matches(database, where):
    return database.column(
        f"SELECT workflow_uuid FROM workflow_status WHERE {where} ORDER BY created_at + 0 DESC"
    )


def in_terminal(database, tui):
    """Return, for each filter, the milliseconds until its search ended or filled the screen."""
    took = {}
    for text, where in FILTERS.items():
        wanted = [each[:8] for each in matches(database, where)[:ROWS_IN_VIEW]] or ["No workflow matches"]

        def is_complete(screen, wanted=(f"╭─ {text} ", *wanted)):
            return all(each in screen for each in wanted) and "searched back" not in screen

        took[text] = tui.type_filter(text).send(ENTER).until(is_complete)
    return took


def slowest(took):
    text = max(took, key=took.get)
    return {"value": took[text], "note": f"`{text}`"}


def largest_statement(bench, database):
    """Run every search, and return the most buffers of any one statement and the number of wrong or
    missed rows.
    """
    with inspect(bench.measured(database)) as inspector:
        # pg_stat_statements has only sums, so each statement is run under EXPLAIN first.
        costs = record_costs(inspector)
        results = {text: set(found(inspector, text)) for text in FILTERS}
    missed = sum(len(set(matches(database, FILTERS[text])) ^ ids) for text, ids in results.items())
    return max(cost.buffers for cost in costs), missed


def measure(bench):
    database, measured = bench.large, bench.measured(bench.large)

    def buffers(work, *arguments):
        meter = bench.meter(database)
        work(*arguments)
        return f"{meter.buffers():,}"

    largest, missed = largest_statement(bench, database)
    peers = f"`dbos` {buffers(run, DBOS, 'workflow', 'list', '-s', measured.url, '-d', '-n', 'absent')}; "
    peers += argus_figure(measured, lambda argus: buffers(argus.get, "/api/workflows?q=absent"))
    yield at_most("Rare or absent value, largest statement", 3_000, largest, "buffers", peers)

    with dbos_tui(measured) as tui:
        took = in_terminal(database, settled(tui))
        yield at_most("Rare or absent value, slowest search", 2_000, unit="ms", **slowest(took))
        progress = tui.type_filter("name:nowhere").send(ENTER).see("searched back to")
        yield at_most('"searched back to" shows after', None, progress, "ms")
        time.sleep(0.02)
        answer = tui.send("P").see("paused")
        meanwhile = "searched back to" in tui.text
        figure = f"{answer:.0f} ms" + ("" if meanwhile else ", once it had ended")
        yield Row("A key during the search", "answered meanwhile", figure, meanwhile)

    yield at_most("Rows missed, also under ICU `en-US`", 0, missed + missed_under_icu(bench), "rows")


def missed_under_icu(bench):
    with bench.copy_of(bench.small) as database:
        database.execute('ALTER TABLE workflow_status ALTER workflow_uuid TYPE text COLLATE "en-US-x-icu"')
        database.execute("ANALYZE workflow_status")
        with inspect(database) as inspector:
            return sum(
                len(set(matches(database, f"workflow_uuid LIKE '{p}%'")) ^ set(found(inspector, f"id:{p}*")))
                for p in PREFIXES
            )

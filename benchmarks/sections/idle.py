"""Measures the load of a TUI that is left open on Workflows, and on Stats."""

import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from benchmarks.argus import argus_figure
from benchmarks.report import Row, at_most, say
from benchmarks.terminal import dbos_tui, on_stats, settled

# A whole number of every period: the list's 2 s, the chart's 20 s and the Problems count's 30 or 60 s.
WINDOW_SECONDS = 60
# The window begins between two counts of problems, so that it holds a whole number of them.
LEAD_SECONDS = 12
ARGUS_SECONDS = 20
STATS_SECONDS = 360  # long enough to hold a refresh of the pane


@dataclass
class Load:
    buffers: float  # these three are by the second
    bytes: float
    cpu_percent: float
    connections: list[list[dict]]


def watch(bench, database, tui):
    """Return the buffers, terminal output, CPU and connections of an untouched TUI over one minute."""
    tui.rest(LEAD_SECONDS)
    meter = bench.meter(database) if database.dialect == "postgres" else None
    began, written, cpu, connections = time.monotonic(), tui.bytes, tui.cpu_ms, []
    while (seconds := time.monotonic() - began) < WINDOW_SECONDS:
        connections.append(bench.connections(database))
        time.sleep(0.05)
    load = Load(
        meter.buffers() / seconds if meter else 0,
        (tui.bytes - written) / seconds,
        (tui.cpu_ms - cpu) / seconds / 10,
        connections,
    )
    if meter:
        say(meter.top_statements())
    assert " live" in tui.rest().text, tui.text
    return load


def load_on(bench, database):
    """Return the idle load on Workflows, with the cursor on a running workflow, which is read five times
    as often.
    """
    with dbos_tui(bench.measured(database)) as tui:
        settled(tui)
        while "PENDING" not in (before := tui.cursor_line):
            tui.send("j").until(lambda _: tui.cursor_line not in ("", before))
        return watch(bench, database, tui)


def load_on_stats(bench, database):
    with dbos_tui(bench.measured(database)) as tui:
        on_stats(settled(tui))
        meter = bench.meter(database)
        time.sleep(STATS_SECONDS)
        return meter.buffers() / STATS_SECONDS


def side_by_side(bench, *watches):
    """Run each `(function, database)` at the same time, and return the results. They mostly sleep."""
    with ThreadPoolExecutor(len(watches)) as pool:
        running = [pool.submit(function, bench.with_own_role(), database) for function, database in watches]
        return [each.result() for each in running]


def measure(bench):
    def argus_idle(argus):
        with argus.watching("workflows", "stats", "health"):
            time.sleep(5)
            meter = bench.meter(bench.large)
            time.sleep(ARGUS_SECONDS)
            return f"{meter.buffers() / ARGUS_SECONDS:,.0f}"

    large, small, vacuumed, stats = side_by_side(
        bench,
        *((load_on, database) for database in (bench.large, bench.small, bench.vacuumed)),
        (load_on_stats, bench.large),
    )
    peers = argus_figure(bench.measured(bench.large), argus_idle)
    yield at_most("Idle on Workflows", 400, large.buffers, "buffers/s", peers)
    yield at_most("Idle on Workflows, vacuumed", 400, vacuumed.buffers, "buffers/s")
    yield at_most("Idle on Stats", 400, stats, "buffers/s")
    change = vacuumed.buffers / small.buffers - 1
    figure = f"{change:+.0%} (from {small.buffers:,.0f} buffers/s)"
    yield Row("Idle, vacuumed, against 100,000 workflows", "within 20%", figure, abs(change) <= 0.2)
    yield at_most("Idle, output to the terminal", 200, large.bytes, "bytes/s")
    yield at_most("Idle, CPU", 2, large.cpu_percent, "%")

    most, seen = max(map(len, large.connections)), [row for rows in large.connections for row in rows]
    unnamed = sum(not row["application_name"].startswith("dbos-tui") for row in seen)
    in_transaction = sum("idle in transaction" in (row["state"] or "") for row in seen)
    yield Row(
        "Connections; unnamed; idle in a transaction",
        "3; 0; 0",
        f"{most}; {unnamed}; {in_transaction}",
        0 < most <= 3 and not unnamed and not in_transaction,
    )
    with dbos_tui(bench.measured(bench.large)) as tui:
        settled(tui).send("P").rest(1)
        meter = bench.meter(bench.large)
        tui.rest(5)
        yield at_most("Paused", 0, meter.calls(), "statements")

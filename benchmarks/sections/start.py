"""Measures the time from starting a program to its first rows."""

import sys
import time
from pathlib import Path
from statistics import median

from benchmarks.argus import argus_figure
from benchmarks.processes import DBOS, DBOS_TUI, Finished, run
from benchmarks.report import Row
from benchmarks.terminal import A_ROW, Terminal

RUNS = 9
FLOOR = Path(__file__).parent.with_name("floor.py")


def first_rows(*command):
    with Terminal(*command) as terminal:
        return Finished(first_ms=terminal.until(A_ROW.search), cpu_ms=terminal.cpu_ms)


def measure(bench):
    measured = bench.measured(bench.large)
    url = measured.url
    programs = {
        "tui": lambda: first_rows(DBOS_TUI, "--db", url),
        "floor": lambda: first_rows(sys.executable, "-P", FLOOR, url),
        "list": lambda: run(DBOS_TUI, "--db", url, "workflow", "list", "--json"),
        "dbos": lambda: run(DBOS, "workflow", "list", "-s", url),
    }
    # In turns, so that changes in the machine's load affect all alike. The first round compiles the bytecode.
    rounds = [{name: start() for name, start in programs.items()} for _ in range(RUNS + 1)][1:]

    def middle(name, figure):
        return median(getattr(each[name], figure) for each in rounds)

    def argus_start(argus):
        argus.get("/api/workflows")
        return f"{(time.monotonic() - argus.began) * 1000:,.0f} ms"

    ours, floor, dbos = (middle(name, "first_ms") for name in ("tui", "floor", "dbos"))
    yield Row(
        "Start to first rows",
        "1.25 × the floor",
        f"{ours:,.0f} ms, {ours / floor:.2f} ×",
        ours <= 1.25 * floor,
        f"floor {floor:,.0f} ms; {argus_figure(measured, argus_start)}",
    )
    yield Row(
        "Start to first rows",
        "before `dbos workflow list` prints",
        f"{ours:,.0f} ms",
        ours < dbos,
        f"`dbos` {dbos:,.0f} ms",
    )
    ours, dbos = middle("list", "ms"), middle("dbos", "ms")
    yield Row(
        "`workflow list --json`, whole process",
        "0.5 × `dbos workflow list`",
        f"{ours:,.0f} ms, {ours / dbos:.2f} × (CPU {middle('list', 'cpu_ms'):,.0f} ms)",
        ours <= dbos / 2,
        f"`dbos` {dbos:,.0f} ms (CPU {middle('dbos', 'cpu_ms'):,.0f} ms)",
    )

"""Measures opening each of the three largest workflows, and jumping to its end."""

import re
from statistics import median

from benchmarks.argus import argus_figure
from benchmarks.processes import DBOS, run
from benchmarks.report import at_most
from benchmarks.terminal import END, ENTER, ESCAPE, dbos_tui, settled

RUNS = 3
OPENED = "Workflows › "
# What shows once it is open, the keys that reach its long part, and what shows at the end of that.
LANDMARKS = {
    "big-steps": (r"▌ +1  ✓  validate", "", r"▌ +50000  ✓"),
    "big-fanout": (r"▌ +1  . +reindex", "", r"▌ +10000  "),
    "big-payload": (r'"n": ?100001', "\t", r"^(?!.*\"n\": ?100001).*\"n\": ?1\d{5}"),
}


def open_and_end(tui, workflow_id):
    first, keys, last = LANDMARKS[workflow_id]
    tui.rest().send(ENTER)
    opened = tui.until(lambda text: OPENED in text and re.search(first, text))
    tui.send(keys).rest(0.3).send(END)
    ended = tui.until(re.compile(last, re.DOTALL).search)
    tui.send(ESCAPE * len(keys)).rest(0.2).send(ESCAPE).until(lambda text: OPENED not in text)
    return opened, ended


def in_terminal(tui):
    """Return, by workflow ID, the median milliseconds to open it and to reach its end."""
    took = {}
    for workflow_id in LANDMARKS:
        tui.type_filter(f"id:{workflow_id}").send(ENTER).see(f"Steps · {workflow_id}")
        runs = [open_and_end(tui, workflow_id) for _ in range(RUNS)]
        took[workflow_id] = [median(each) for each in zip(*runs, strict=True)]
    return took


def measure(bench):
    measured = bench.measured(bench.large)
    with dbos_tui(measured) as tui:
        took = in_terminal(settled(tui))
    for workflow_id, (opened, ended) in took.items():
        yield at_most(f"Open `{workflow_id}`", 150, opened, "ms", peers(measured, workflow_id))
        yield at_most(f"End in `{workflow_id}`", 150, ended, "ms")


def peers(database, workflow_id):
    verb, part = ("get", "/result") if workflow_id == "big-payload" else ("steps", "")
    dbos = run(DBOS, "workflow", verb, "-s", database.url, workflow_id)
    argus = argus_figure(
        database,
        lambda server: (
            f"{server.get(f'/api/workflows/{workflow_id}{part}'):,.0f} ms, {server.megabytes:.0f} MB"
        ),
    )
    return f"`dbos` {dbos.ms:,.0f} ms, {dbos.megabytes:.0f} MB; {argus}"

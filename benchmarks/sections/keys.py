"""Measures the cost of holding a key down in the workflow list."""

import time

from benchmarks.report import at_most
from benchmarks.terminal import dbos_tui, settled

REPEAT_SECONDS = 1 / 30
PRESSES = 200
DETAIL_STATEMENT = '"workflow_events" t'


def hold(tui, keys):
    """Send keys at the repeat rate, and return the process's CPU milliseconds per key, including paging
    and refreshes.
    """
    before, cpu = tui.rest().cursor_line, tui.cpu_ms
    for key in keys:
        tui.send(key)
        time.sleep(REPEAT_SECONDS)
    cpu = tui.cpu_ms - cpu
    tui.until(lambda _: tui.cursor_line != before)
    return cpu / len(keys)


def move_and_scroll(tui, where):
    tui.send("k" * 8)
    yield at_most(f"Cursor move, {where}", 5, hold(tui, "jjjjjkkkkk" * (PRESSES // 10) + "j"), "ms of CPU")
    tui.send("j" * 20)
    yield at_most(f"Scroll by a line, {where}", 15, hold(tui, "j" * PRESSES), "ms of CPU")


def measure(bench):
    database = bench.large
    with dbos_tui(bench.measured(database)) as tui:
        yield from move_and_scroll(settled(tui), "at the top")
        tui.rest(1)
        meter = bench.meter(database)
        hold(tui, "j" * PRESSES)
        tui.rest(1)
        reads = meter.calls(DETAIL_STATEMENT)
    assert reads, "the detail's statement is no longer recognised"
    yield at_most(f"Details read for a key held over {PRESSES} rows", 2, reads, "reads")

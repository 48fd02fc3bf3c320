"""Measures the timeline, as a read and as the charts of an idle TUI."""

import time

from benchmarks.report import Row, at_most
from benchmarks.sections.idle import side_by_side
from benchmarks.terminal import dbos_tui, settled
from dbos_tui.model.filters import parse_filter
from dbos_tui.model.times import DAY
from dbos_tui.reads.timeline.model import Subject
from dbos_tui.reads.timeline.read import timeline
from dbos_tui.reads.timeline.watch import TimelineWatch, Window
from tests.support.reading import inspect

IDLE_SECONDS = 60
IDLE_BUFFERS = 1_050  # a second: what the pane cost before it had a timeline


def timed(bench, read):
    """Run a read twice, and return the timeline, milliseconds and buffers of the second run."""
    with inspect(bench.measured(bench.large)) as inspector:
        read(inspector)
        meter, began = bench.meter(bench.large), time.monotonic()
        return read(inspector), (time.monotonic() - began) * 1000, meter.buffers()


def idle_on_problems(bench, database):
    with dbos_tui(bench.measured(database)) as tui:
        settled(tui).send("5").see("Timeline · ")
        time.sleep(5)
        meter = bench.meter(database)
        time.sleep(IDLE_SECONDS)
        return meter.buffers() / IDLE_SECONDS


def measure(bench):
    _, ms, buffers = timed(bench, lambda inspector: timeline(inspector, parse_filter("since:2h")).only)
    yield at_most("`timeline` for two hours, beyond start-up", 500, ms, "ms", note=f"{buffers:,} buffers")
    month, ms, buffers = timed(
        bench, lambda it: TimelineWatch(Subject(), Window(30 * DAY, fits=False)).read(it)
    )
    yield at_most("The timeline for 30 days, first chart", 1_000, ms, "ms", note=f"{buffers:,} buffers")
    yield Row(
        "The timeline for 30 days", "sampled", "sampled" if month.is_sampled else "exact", month.is_sampled
    )
    (load,) = side_by_side(bench, (idle_on_problems, bench.large))
    yield at_most("Idle on Problems, with the timeline", IDLE_BUFFERS, load, "buffers/s")

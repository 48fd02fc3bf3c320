"""Measures statistics and contrasts, as reads and in pane 6."""

import gc
import time

from benchmarks.relay import counted
from benchmarks.report import Row, at_most
from benchmarks.sections.pages import MAX_TIMES_FLOOR
from benchmarks.terminal import ENTER, dbos_tui, on_stats, settled
from dbos_tui.model.filters import parse_filter
from dbos_tui.model.times import DAY
from dbos_tui.reads.stats.contrast import contrast
from dbos_tui.reads.stats.read import stats
from tests.support.reading import inspect

SAMPLED = {
    "`stats --by step`": ("", "step"),
    "`stats since:90d`": ("since:90d", "name"),
    "`stats since:90d --by step`": ("since:90d", "step"),
}
CONTRASTS = ("status:error", "name:process_order status:error since:24h", "took:>2s since:7d")


def timed(bench, database, read, text, *arguments):
    """Run a read twice, and return the rows, milliseconds and buffers of the second run, when pages are
    cached.
    """
    with inspect(bench.measured(database)) as inspector:
        read(inspector, parse_filter(text), *arguments)
        gc.freeze()  # or each collection would also search the benchmark's own objects
        meter, began = bench.meter(database), time.monotonic()
        rows = read(inspector, parse_filter(text), *arguments).rows
        ms, buffers = (time.monotonic() - began) * 1000, meter.buffers()
        return rows, counted(ms, buffers.round_trips), buffers


def floor_of_a_day(bench, database):
    """Return the buffers of the cheapest exact count of one day before a vacuum, which visits each page
    once.
    """
    meter = bench.meter(database)
    with bench.measured(database).connect() as connection:
        connection.execute("SET enable_indexscan = off; SET enable_seqscan = off")
        since = time.time_ns() // 10**6 - DAY
        connection.execute(
            f"SELECT status, count(*) FROM workflow_status WHERE created_at > {since} GROUP BY 1"
        )
    return meter.buffers()


def measure(bench):
    rows, ms, buffers = timed(bench, bench.large, stats, "")
    total = f"{sum(row.figures.count for row in rows):,} workflows"
    yield Row("`stats` for 24 hours", "exact", total, not any(row.figures.sampled for row in rows))
    yield at_most("`stats` for 24 hours, beyond start-up", 500, ms, "ms")
    floor = floor_of_a_day(bench, bench.large)
    target = round(MAX_TIMES_FLOOR * floor)
    yield at_most("`stats` for 24 hours", target, buffers, "buffers", f"floor {floor:,}")
    for measured, (text, by) in SAMPLED.items():
        rows, ms, buffers = timed(bench, bench.large, stats, text, by)
        how = "sampled" if any(row.figures.sampled for row in rows) else "exact"
        yield at_most(f"{measured}, {how}", 1_000, ms, "ms", note=f"{buffers:,} buffers")
    for text in CONTRASTS:
        _, ms, buffers = timed(bench, bench.large, contrast, text)
        yield at_most(f"`contrast '{text}'`", 2_000, ms, "ms", note=f"{buffers:,} buffers")

    with dbos_tui(bench.measured(bench.large)) as tui:
        on_stats(settled(tui))
        tui.send("p").until(lambda text: "WAS" in text and "Looking…" not in text)
        tui.send("b").see("Group by")
        tui.send("step").rest().send(ENTER).see("by step", "load_record")
        yield at_most("Peak memory on Stats, comparing steps", 100, tui.megabytes(), "MB")

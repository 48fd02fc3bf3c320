"""Compares 10,000,000 workflows with 1,000,000. Both have the same recent work and dead rows."""

from functools import partial
from statistics import median

from benchmarks.processes import DBOS_TUI, run
from benchmarks.report import Row, amount
from benchmarks.sections import idle, pages, start
from benchmarks.sections.stats import timed
from dbos_tui.reads.stats.read import stats

MOST = 1.5
NEWEST = "SELECT max(created_at) FROM workflow_status"


def compared(measured, unit, large, huge):
    figure = f"{amount(huge, unit)}, {huge / large:.2f} ×"
    target = f"{MOST} × {amount(large, unit)}"
    return Row(f"10,000,000: {measured[0].lower()}{measured[1:]}", target, figure, huge <= MOST * large)


def in_turns(milliseconds, databases):
    """Time each database in turn for several rounds, and return the medians. A first round warms the
    caches.
    """
    rounds = [list(map(milliseconds, databases)) for _ in range(start.RUNS + 1)][1:]
    return map(median, zip(*rounds, strict=True))


def measure(bench):
    with bench.huge() as huge:
        both = (bench.large, huge)
        assert huge.value("SELECT count(*) FROM workflow_status") == 10_000_000
        assert huge.value(NEWEST) == bench.large.value(NEWEST), "--huge did not grow from this --large"
        yield from buffers(bench, both)
        yield from times(bench, both)
        watches = [(watch, database) for watch in (idle.load_on, idle.load_on_stats) for database in both]
        large, larger, *on_stats = idle.side_by_side(bench, *watches)
        yield compared("Idle on Workflows", "buffers/s", large.buffers, larger.buffers)
        yield compared("Idle on Stats", "buffers/s", *on_stats)


def buffers(bench, both):
    for database in both:  # the first reading marks dead rows, which only one of them may have had
        pages.costs(bench, database)
    large, huge = (pages.costs(bench, database) for database in both)
    for name in large:
        yield compared(name, "buffers", large[name], huge[name])
    yield compared("`stats` for 24 hours", "buffers", *(timed(bench, each, stats, "")[2] for each in both))


def times(bench, both):
    def first_rows(database):
        return start.first_rows(DBOS_TUI, "--db", bench.measured(database).url).first_ms

    def command(name, database):
        return run(DBOS_TUI, "--db", bench.measured(database).url, name).ms

    yield compared("Start to first rows", "ms", *in_turns(first_rows, both))
    for name in ("problems", "stats"):
        yield compared(f"`{name}`, whole process", "ms", *in_turns(partial(command, name), both))

"""Measures memory growth over two hours' worth of refreshes, run quickly while new workflows arrive."""

import time
from concurrent.futures import ThreadPoolExecutor

from benchmarks.report import at_most
from benchmarks.sections import idle
from benchmarks.terminal import dbos_tui, settled
from benchmarks.writer import writing
from dbos_tui.config.file import DEFAULT_REFRESH_SECONDS, MIN_REFRESH_SECONDS
from dbos_tui.tui.views.panes.problem_feed import COUNT_REFRESH_SECONDS

AN_HOUR = round(3_600 / DEFAULT_REFRESH_SECONDS)
WARM_UP = AN_HOUR // 6
FOR_EACH_COUNT = round(COUNT_REFRESH_SECONDS / DEFAULT_REFRESH_SECONDS)
# The first page of the whole list: its condition names no column.
PAGE_STATEMENT = r'ws WHERE [^.]* ORDER BY ws[.]created_at DESC, \S+ COLLATE "C" DESC LIMIT'


def refresh(tui, meter, times):
    """Wait for this many list refreshes, and return the resident memory in megabytes.

    The Problems count ignores the refresh interval, so `.` triggers it as often as it would run at the
    default one.
    """
    done = counted = 0
    deadline = time.monotonic() + times * DEFAULT_REFRESH_SECONDS
    while done < times:
        assert time.monotonic() < deadline, f"only {done} refreshes were seen"
        time.sleep(0.5)
        tui.skip_output()
        done = meter.calls(PAGE_STATEMENT)
        if done // FOR_EACH_COUNT > counted:
            counted += 1
            tui.send(".")
    return tui.megabytes("VmRSS")


def following(bench, database):
    with dbos_tui(bench.measured(database)) as tui:
        settled(tui)
        return idle.watch(bench, database, tui)


def measure(bench):
    with (
        bench.copy_of(bench.large) as database,
        writing(database) as written,
        dbos_tui(bench.measured(database), "--refresh", str(MIN_REFRESH_SECONDS)) as tui,
        ThreadPoolExecutor(1) as meanwhile,
    ):
        followed = meanwhile.submit(following, bench.with_own_role(), database)
        settled(tui)
        warm = refresh(tui, bench.meter(database), WARM_UP)
        first, second = (refresh(tui, bench.meter(database), AN_HOUR) for _ in range(2))
    load = followed.result()
    yield at_most("Following the newest", 400, load.buffers, "buffers/s")
    # New rows arrive all the while, so the targets for an idle screen do not apply.
    yield at_most("Following the newest, output", None, load.bytes, "bytes/s")
    yield at_most("Following the newest, CPU", None, load.cpu_percent, "%")
    yield at_most(
        f"Memory growth over {AN_HOUR:,} refreshes", 2, first - warm, "MB", note=f"from {warm:.0f} MB"
    )
    note = f"{len(written.took_ms):,} workflows arrived in all"
    yield at_most(f"Memory growth over {AN_HOUR:,} more", 2, second - first, "MB", note=note)

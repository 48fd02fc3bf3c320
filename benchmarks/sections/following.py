"""Measures the buffers that `workflow retry --wait` costs while it follows a large repair to its end."""

import subprocess
import time
from itertools import pairwise

from benchmarks.processes import DBOS_TUI
from benchmarks.report import Row, at_most
from benchmarks.sections.retry import OFFERED, newest_failures
from tests.support.waiting import wait_for

LIMIT = 2_000
WINDOW_SECONDS = 5
UNFINISHED = "forked_from IS NOT NULL AND status = 'ENQUEUED'"
# There is no application, so the benchmark ends the forks itself, one in fifty as an error.
FINISH = f"""UPDATE workflow_status SET status = CASE WHEN random() < 0.02 THEN 'ERROR' ELSE 'SUCCESS' END
    WHERE workflow_uuid IN (
      SELECT workflow_uuid FROM workflow_status WHERE {UNFINISHED} ORDER BY 1 OFFSET ?)"""


def rates(meter, windows):
    """Return the buffers a second in each of some consecutive windows."""
    samples = [(time.monotonic(), meter.buffers())]
    for _ in range(windows):
        time.sleep(WINDOW_SECONDS)
        samples.append((time.monotonic(), meter.buffers()))
    return [round((after - before) / (end - start)) for (start, before), (end, after) in pairwise(samples)]


def measure(bench):
    with bench.copy_of(bench.large) as database:
        command = [DBOS_TUI, "--db", bench.measured(database).url, "workflow", "retry", "--yes", "--wait"]
        command += ["--json", "--timeout", "10m", "--filter", newest_failures(database, OFFERED)]
        with subprocess.Popen(
            command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
        ) as process:
            try:
                next(line for line in process.stderr if " queued" in line)  # it has written them all
                total = database.value(f"SELECT count(*) FROM workflow_status WHERE {UNFINISHED}")
                meter = bench.meter(database)
                waiting = rates(meter, 2)
                database.execute(FINISH, [2_000])
                finishing = rates(meter, 12)
                database.execute(FINISH, [20])
                nearly_done = rates(meter, 6)
                database.execute(FINISH, [0])
                wait_for(lambda: process.poll() is not None)
            finally:
                process.kill()
    yield at_most(
        f"Following {total:,} retries, at its busiest",
        LIMIT,
        max(*waiting, *finishing, *nearly_done),
        "buffers/s",
    )
    quiet = waiting[-1], finishing[-1], nearly_done[-1]
    figure = "; ".join(f"{each:,}" for each in quiet) + " buffers/s"
    yield Row("The same while all, 2,000 and 20 are left", "falling", figure, quiet[0] > quiet[1] > quiet[2])

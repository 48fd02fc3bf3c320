"""Replay of many workflows of ten steps: copies of one that the SDK wrote."""

import json
import os
import re
import subprocess
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

from benchmarks.processes import DBOS_TUI
from benchmarks.report import at_most
from tests.support import PYTHON
from tests.support.histories import empty

APP = Path(__file__).parent.parent / "ten_steps.py"


def measure(bench):
    database = empty(bench.databases, PYTHON, "postgres")
    environment = os.environ | {"SHOP_URL": database.url}
    subprocess.run([PYTHON.folder / "bin" / "python", APP, "order-1"], env=environment, check=True)

    measured = bench.measured(database)
    _copy_first_workflow(database, 2, 1_000)
    seconds, _ = _replay(measured, environment, {"matches": 1_000})
    yield at_most("Replay 1,000 workflows of ten steps", 10, seconds, "s")
    seconds, _ = _replay(measured, environment | {"CHANGED": "1"}, {"diverges": 1_000})
    yield at_most("The same, if all of them diverge", None, seconds, "s")

    _copy_first_workflow(database, 1_001, 10_000)
    seconds, megabytes = _replay(measured, environment, {"matches": 10_000})
    yield at_most("Replay 10,000: memory of all processes", 300, megabytes, "MB", note=f"{seconds:.0f} s")


def _copy_first_workflow(database, first, last):
    for table in ("workflow_status", "workflow_input", "operation_outputs"):
        [row] = database.rows(f"SELECT * FROM {table} WHERE workflow_uuid = 'order-1' LIMIT 1")
        columns = ", ".join(f'"{name}"' for name in row if name != "workflow_uuid")
        database.execute(
            f"INSERT INTO {table} (workflow_uuid, {columns}) SELECT 'order-' || n, {columns}"
            f" FROM {table}, generate_series({first}, {last}) n WHERE workflow_uuid = 'order-1'"
        )
        database.execute(f"ANALYZE {table}")


def _replay(database, environment, expected):
    """Return the seconds and the peak megabytes of a replay of every workflow."""
    options = ["--filter", "id:*", "--code", APP, "--python", PYTHON.folder, "--json"]
    began, peak = time.monotonic(), 0.0
    with tempfile.TemporaryFile() as output:
        process = subprocess.Popen(
            [DBOS_TUI, "--db", database.url, "replay", *options], env=environment, stdout=output
        )
        while process.poll() is None:
            peak = max(peak, _megabytes_of_replay())
            with suppress(subprocess.TimeoutExpired):
                process.wait(0.25)
        seconds = time.monotonic() - began
        output.seek(0)
        assert Counter(each["replay"] for each in json.load(output)) == expected
    return seconds, peak


def _megabytes_of_replay():
    """Return the memory of the processes whose command names the application, with shared pages once."""
    kilobytes = 0
    for folder in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):  # it has ended
            if bytes(APP) in (folder / "cmdline").read_bytes():
                kilobytes += sum(
                    map(int, re.findall(r"\bPss:\s+(\d+)", (folder / "smaps_rollup").read_text()))
                )
    return kilobytes * 1024 / 1e6

"""`prune` beside the Python SDK's `garbage_collect`, each on its own copy and under a live application.

PRUNE_WORKFLOWS sets another size.
"""

import os
import statistics
import subprocess
import time
from contextlib import suppress
from dataclasses import dataclass

from benchmarks.processes import DBOS_TUI, cpu_seconds, megabytes
from benchmarks.report import Row, at_most, say
from benchmarks.writer import writing
from tests.support import PYTHON, Sdk
from tests.support.histories import empty
from tests.support.samples import load_scale

WORKFLOWS = int(os.environ.get("PRUNE_WORKFLOWS", 500_000))
PEER = Sdk("python", "3.1.0")
QUIET_SECONDS = 10
MOST_RATIO = 2  # it reads each family and checks each batch again, which the SDK does not
DAY_MS = 86_400_000

# Both are timed as whole processes. This one also prints the seconds of the call alone.
COLLECT = """
import sys, time, types
from dbos import DBOSClient
from dbos._workflow_commands import garbage_collect
host = types.SimpleNamespace(_sys_db=DBOSClient(system_database_url=sys.argv[1])._sys_db)
began = time.monotonic()
garbage_collect(host, int(sys.argv[2]), None)
print(time.monotonic() - began)
"""


@dataclass
class Trial:
    seconds: float = 0
    client_cpu: float = 0
    server_cpu: float = 0
    megabytes: float = 0
    deleted: int = 0
    quiet_ms: float = 0
    busy_ms: float = 0
    errors: int = 0
    printed: str = ""

    @property
    def speed(self):
        cpu = f"CPU {self.client_cpu:.1f} s, and {self.server_cpu:.1f} s in the server"
        return f"{self.seconds:.1f} s for {self.deleted:,} ({cpu})"

    @property
    def latency(self):
        return f"{self.busy_ms:.0f} ms, from {self.quiet_ms:.0f} ms; {self.errors} errors"


def measure(bench):
    PEER.install()
    say(f"loading {WORKFLOWS:,} workflows")
    loaded = empty(bench.databases, PYTHON, "postgres")
    # Its history ends two days ago, so that all of it is old and nothing that the application adds is.
    load_scale(loaded, WORKFLOWS, time.time_ns() // 10**6 - 2 * DAY_MS)
    # Left as they are, the applications' backlog would be the live one's to run.
    loaded.execute("UPDATE workflow_status SET application_name = 'storefront' WHERE application_name IS NULL"
                   " AND status <> 'SUCCESS'")  # fmt: skip
    cutoff = str(time.time_ns() // 10**6 - DAY_MS)
    prune = [DBOS_TUI, "prune", "--older-than", "1d", "--yes", "--db"]
    ours = _trial(bench, loaded, lambda copy: [*prune, bench.measured(copy).url])
    collect = [PEER.folder / "bin" / "python", "-c", COLLECT]
    peer = _trial(bench, loaded, lambda copy: [*collect, bench.relayed(copy).url, cutoff])
    name = f"`garbage_collect` {PEER.version}"
    ratio = (ours.seconds / ours.deleted) / (peer.seconds / peer.deleted)
    yield Row(
        f"Prune {WORKFLOWS:,} workflows",
        f"{MOST_RATIO:g} times as long",
        f"{ours.speed}: {ratio:.2f} times",
        ratio <= MOST_RATIO,
        f"{name}: {peer.speed}; the call alone {float(peer.printed):.1f} s",
    )
    yield at_most("Its memory", 100, ours.megabytes, "MB", f"{name}: {peer.megabytes:.0f} MB")
    is_gentle = ours.busy_ms <= 2 * ours.quiet_ms and not ours.errors
    yield Row("An application's P95 meanwhile", "doubled", ours.latency, is_gentle, f"{name}: {peer.latency}")


def _trial(bench, loaded, command):
    trial = Trial()
    with bench.copy_of(loaded) as database:
        database.execute("CHECKPOINT")
        with writing(database) as written:
            time.sleep(QUIET_SECONDS)
            quiet = len(written.took_ms)
            _watch(trial, command(database), database)
            trial.quiet_ms, trial.busy_ms = _p95(written.took_ms[:quiet]), _p95(written.took_ms[quiet:])
        trial.errors = len(written.errors)
        left = "SELECT count(*) FROM workflow_status WHERE application_name IS DISTINCT FROM 'shop'"
        trial.deleted = WORKFLOWS - database.value(left)
        inputs = database.value("SELECT count(*) FROM workflow_input")
        assert trial.deleted and inputs == database.value("SELECT count(*) FROM workflow_status")
    return trial


def _watch(trial, command, database):
    """Run a command, and record its time, memory and CPU in `trial`.

    The server's CPU is the last sample from each session that began during the command.
    """
    sessions = "SELECT pid FROM pg_stat_activity WHERE datname = current_database() AND usename IS NOT NULL"
    with database.connect() as connection:
        earlier, used = {row["pid"] for row in connection.execute(sessions)}, {}
        began = time.monotonic()
        with subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True
        ) as process:
            while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
                trial.megabytes = max(trial.megabytes, megabytes(process.pid))
                for pid in {row["pid"] for row in connection.execute(sessions)} - earlier:
                    with suppress(OSError):
                        used[pid] = cpu_seconds(pid)
                time.sleep(0.05)
            trial.seconds, trial.printed = time.monotonic() - began, process.stdout.read()
    _, status, usage = ended
    assert status == 0, f"{command[0]} failed"
    trial.client_cpu, trial.server_cpu = usage.ru_utime + usage.ru_stime, sum(used.values())


def _p95(milliseconds):
    return statistics.quantiles(milliseconds, n=20, method="inclusive")[-1]

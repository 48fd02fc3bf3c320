"""Runs the installed programs, and measures their time and memory."""

import os
import re
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

from benchmarks.relay import counted, round_trips

DBOS_TUI, DBOS = (Path(sys.executable).with_name(name) for name in ("dbos-tui", "dbos"))


def cpu_seconds(pid):
    """Return the CPU time of all the process's threads, from the clock that clock_getcpuclockid(3) names."""
    return time.clock_gettime((~pid << 3) | 2)


def megabytes(pid, field="VmHWM"):
    """Return a memory field of /proc/PID/status, by default the peak.

    rusage is not used, since it includes the parent's memory from before the exec.
    """
    found = re.search(rf"{field}:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())
    return int(found[1]) * 1024 / 1e6 if found else 0.0


@dataclass
class Finished:
    first_ms: float = 0  # to the first byte printed
    ms: float = 0
    cpu_ms: float = 0
    megabytes: float = 0
    lines: int = 0


def run(*command):
    """Run a command, and return its timings, peak memory and number of output lines."""
    done, before, began = Finished(), round_trips(), time.monotonic()
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as process:
        while data := process.stdout.read1(1 << 20):
            done.first_ms = done.first_ms or (time.monotonic() - began) * 1000
            done.megabytes = max(done.megabytes, megabytes(process.pid))
            done.lines += data.count(b"\n")
        _, status, usage = os.wait4(process.pid, 0)
        done.ms, done.cpu_ms = (time.monotonic() - began) * 1000, (usage.ru_utime + usage.ru_stime) * 1000
    assert status == 0 and done.lines, f"{command} failed"
    trips = round_trips() - before
    done.ms, done.megabytes = counted(done.ms, trips), counted(done.megabytes, trips)
    return done

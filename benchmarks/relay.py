"""Counts the round trips of everything that is measured, through a proxy in a process of its own.

In the benchmark's process, the proxy would wait for the terminal emulator, and that would be timed too.
"""

import subprocess
import sys
import threading
from contextlib import contextmanager
from types import SimpleNamespace

from tests.support.proxy import Proxy

_running = []
_asking = threading.Lock()  # programs that are measured side by side ask from several threads


@contextmanager
def relaying(server_url):
    """Start a proxy to this server, and yield its port on loopback."""
    command = [sys.executable, "-m", "benchmarks.relay"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        _running.append(process)
        try:
            yield _ask(process, server_url)
        finally:
            _running.remove(process)


def round_trips():
    """Return how many round trips have passed through the proxy so far."""
    return sum(_ask(process, "") for process in _running)


def _ask(process, line):
    with _asking:
        print(line, file=process.stdin, flush=True)
        return int(process.stdout.readline())


class _CountedInt(int):
    round_trips = None


class _CountedFloat(float):
    round_trips = None


def counted(figure, trips):
    """Return the figure with the round trips of its work attached, for its row of the table."""
    figure = _CountedInt(figure) if isinstance(figure, int) else _CountedFloat(figure)
    figure.round_trips = trips
    return figure


if __name__ == "__main__":
    with Proxy(SimpleNamespace(url=input())) as proxy:
        print(proxy.port, flush=True)
        for _ in sys.stdin:
            print(proxy.round_trips, flush=True)

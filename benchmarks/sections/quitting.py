"""Measures the time from `q` or Ctrl+C to exit, while a read is stuck on a network fault or a lock."""

from contextlib import closing, contextmanager

from benchmarks.report import at_most
from benchmarks.sections.search import slowest
from benchmarks.terminal import A_ROW, dbos_tui
from tests.support import PYTHON
from tests.support.histories import seeded
from tests.support.proxy import Proxy

KEYS = {"q": "q", "Ctrl+C": "\x03"}


@contextmanager
def opened(database):
    with dbos_tui(database) as tui:
        tui.until(A_ROW.search)
        yield tui.rest(1)


@contextmanager
def behind_proxy(database, fault):
    with Proxy(database) as proxy, opened(proxy) as tui:
        fault(proxy)
        yield tui


@contextmanager
def locked(database, statement):
    with opened(database) as tui, closing(database.connect()) as holder:
        holder.execute(statement)
        yield tui


def measure(bench):
    postgres, sqlite = (seeded(bench.databases, PYTHON, dialect) for dialect in ("postgres", "sqlite"))
    sqlite.execute("PRAGMA journal_mode = DELETE")
    measured = bench.measured(postgres)
    faults = {
        "no fault": lambda: opened(measured),
        "a silent network": lambda: behind_proxy(measured, Proxy.silence),
        "a server that is gone": lambda: behind_proxy(measured, Proxy.close),
        "a locked table": lambda: locked(measured, "BEGIN; LOCK workflow_status"),
        "a locked file": lambda: locked(sqlite, "BEGIN EXCLUSIVE"),
    }
    for fault, staged in faults.items():
        took = {}
        for name, key in KEYS.items():
            with staged() as tui:
                took[name] = tui.send(".").rest(0.2).send(key).until_exit()
        yield at_most(f"Quit, with {fault}", 1_000, unit="ms", **slowest(took))

"""Measures the large database's rows in a SQLite file, alone and then under a live application."""

import os
from contextlib import closing
from statistics import median

from benchmarks.processes import DBOS_TUI
from benchmarks.report import Row, at_most, say
from benchmarks.sections import idle, memory, search, start
from benchmarks.terminal import ENTER, dbos_tui, settled
from benchmarks.writer import writing
from tests.support import PYTHON
from tests.support.histories import empty

TABLES = (
    *("workflow_status", "workflow_input", "workflow_output", "operation_outputs"),
    *("workflow_schedules", "queues", "application_versions"),
)
STATUS_FILTERS = {"is:failed": "ERROR", "status:enqueued": "ENQUEUED", "status:cancelled": "CANCELLED"}


def copy_rows(source, target):
    with source.connect() as postgres, closing(target.connect()) as sqlite:
        sqlite.executescript("PRAGMA foreign_keys = OFF; PRAGMA cache_size = -1000000; BEGIN")
        for table in TABLES:
            kinds = {
                each.name: each.type_display
                for each in postgres.execute(f"TABLE {table} LIMIT 0").description
            }
            names = [
                row["name"] for row in sqlite.execute(f"PRAGMA table_info({table})") if row["name"] in kinds
            ]
            selected = ", ".join(f"{name}::int" if kinds[name] == "bool" else name for name in names)
            with postgres.cursor().copy(f"COPY (SELECT {selected} FROM {table}) TO STDOUT") as copy:
                marks = ", ".join("?" * len(names))
                sqlite.executemany(f"INSERT INTO {table} ({', '.join(names)}) VALUES ({marks})", copy.rows())
        sqlite.execute("COMMIT")


def by_status(tui):
    return {
        text: tui.type_filter(text)
        .send(ENTER)
        .until(lambda screen, text=text, status=status: f"╭─ {text} " in screen and screen.count(status) > 5)
        for text, status in STATUS_FILTERS.items()
    }


def _into_the_page_cache(path):
    """Read the whole file into the page cache. Some hosts evict idle files, and a search would then time
    the disk.
    """
    with open(path, "rb", buffering=0) as file:
        while file.read(2**24):
            pass


def measure(bench):
    database = empty(bench.databases, PYTHON, "sqlite")
    source = bench.vacuumed
    say("copying the rows to SQLite")
    copy_rows(source, database)
    os.sync()  # or the application's commits would wait behind all that was loaded
    first = median(start.first_rows(DBOS_TUI, "--db", database.url).first_ms for _ in range(5))
    yield at_most("SQLite: start to first rows", None, first, "ms")
    load = idle.load_on(bench, database)
    yield at_most("SQLite: idle, CPU with the queries", 2, load.cpu_percent, "%")
    yield at_most("SQLite: idle, output to the terminal", 200, load.bytes, "bytes/s")

    with writing(database) as written, dbos_tui(database) as tui:
        took = by_status(settled(tui))
        yield at_most("SQLite, live: slowest filter by status", None, unit="ms", **search.slowest(took))
        _into_the_page_cache(database.path)
        # Postgres says what to expect: a scan of ours here would hold up the application itself.
        took = search.in_terminal(source, tui)
        yield at_most("SQLite, live: slowest rare or absent value", 2_000, unit="ms", **search.slowest(took))
        for key, text in memory.PANES.items():
            tui.send(key).rest(5)
            if key != "2":
                tui.see(text)
    yield Row(
        "SQLite, live: `database is locked` in the application",
        "never",
        f"{'seen' if written.saw_lock else 'never'};"
        f" {len(written.errors)} of {len(written.took_ms):,} workflows"
        f" failed; median {median(written.took_ms):,.0f} ms, slowest {max(written.took_ms):,.0f} ms",
        not written.saw_lock and not written.errors,
    )

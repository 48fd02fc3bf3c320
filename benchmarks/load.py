"""Loads the benchmark's databases on a server of yours and leaves them there, for many runs."""

import argparse
import os
import shutil
import time

import psycopg

from benchmarks.ageing import add_history
from benchmarks.report import say
from tests.support import PYTHON
from tests.support.churn import churn
from tests.support.database import Database
from tests.support.histories import empty
from tests.support.run import Run
from tests.support.samples import load_scale

WORKFLOWS = {"small": 100_000, "large": 1_000_000}
HUGE_GIGABYTES = 30  # with room for sorting its indexes


def loaded(databases, size, now_ms=None):
    """Return a new Postgres database that holds the "small" or "large" number of workflows."""
    say(f"loading {WORKFLOWS[size]:,} workflows")
    database = empty(databases, PYTHON, "postgres")
    load_scale(database, WORKFLOWS[size], now_ms)
    return database


def grow(database):
    """Grow a copy of the large database to ten times the workflows, with the same recent work and dead
    rows.
    """
    free = shutil.disk_usage(database.value("SHOW data_directory")).free / 1e9
    assert free >= HUGE_GIGABYTES, f"the server's disk needs {HUGE_GIGABYTES} GB free, and has {free:.0f}"
    with database.connect() as connection:
        add_history(connection)
        churn(connection)


def main():
    parser = argparse.ArgumentParser("python -m benchmarks.load", description=__doc__)
    parser.add_argument("server", metavar="URL", help="a superuser's")
    parser.add_argument("sizes", nargs="+", choices=[*WORKFLOWS, "huge"], help="huge grows from large")
    parser.add_argument("--prefix", default="bench", help="each replaces the database PREFIX_SIZE")
    parser.add_argument("--ahead", type=int, default=0, metavar="MINUTES", help="when the history ends")
    arguments = parser.parse_args()
    now_ms = (int(time.time()) + 60 * arguments.ahead) * 1000
    os.environ["DBOS_TUI_TEST_POSTGRES"] = arguments.server  # what is left half made is then dropped
    with Run() as run, psycopg.connect(arguments.server, autocommit=True) as admin:
        databases = run.databases()
        for size in arguments.sizes:
            name = f"{arguments.prefix}_{size}"
            admin.execute(f'DROP DATABASE IF EXISTS "{name}"')
            if size == "huge":
                made = Database(databases, "postgres", f"{arguments.prefix}_large").copy()
                grow(made)
            else:
                made = loaded(databases, size, now_ms)
            admin.execute(f'ALTER DATABASE "{made.name}" RENAME TO "{name}"')
            print(Database(databases, "postgres", name).url, flush=True)


if __name__ == "__main__":
    main()

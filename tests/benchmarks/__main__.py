"""Runs the sections and prints their table."""

import argparse
import importlib
import sys
import traceback

from tests.benchmarks.bench import Bench
from tests.benchmarks.report import HEADER, Row, say

SECTIONS = (
    *("start", "pages", "idle", "search", "opening", "keys", "memory", "latency", "stats"),
    *("retry", "quitting", "many", "churn", "sqlite", "endurance"),
)


def main():
    parser = argparse.ArgumentParser(
        "python -m tests.benchmarks", description="Measure dbos-tui and its peers."
    )
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=f"default: {' '.join(SECTIONS)}")
    parser.add_argument("--large", metavar="URL", help="a database with scale.sql at 1,000,000; only read")
    parser.add_argument("--small", metavar="URL", help="one at 100,000, on the same server; only read")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.sections if name not in SECTIONS]:
        parser.error(f"no section is named {unknown[0]}; choose from {', '.join(SECTIONS)}")
    if sys.platform != "linux":
        parser.error("the benchmark reads memory and CPU time from Linux's /proc")

    rows, broken = [], False
    with Bench(arguments.large, arguments.small) as bench:
        for name in arguments.sections or SECTIONS:
            say(f"== {name}")
            try:
                for row in importlib.import_module(f"tests.benchmarks.sections.{name}").measure(bench):
                    say(row)
                    rows.append(row)
            except Exception:  # the other sections took minutes, and are still worth printing
                traceback.print_exc()
                rows.append(Row(f"The rest of `{name}`", "", "failed to run", False))
                broken = True
        print(bench.describe(), "", HEADER, *rows, sep="\n")
    return int(broken)


sys.exit(main())

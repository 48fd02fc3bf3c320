"""Runs the sections and prints their table."""

import argparse
import importlib
import sys
import time
import traceback
from dataclasses import replace

from benchmarks.bench import Bench
from benchmarks.relay import round_trips
from benchmarks.report import HEADER, Row, say

SECTIONS = (
    *("pages", "search", "values", "start", "idle", "opening", "keys", "memory"),
    *("latency", "distant", "stats", "timeline", "vacuumed"),
    *("retry", "following", "replay", "prune", "quitting", "many", "extremes", "sqlite", "endurance"),
)
ON_REQUEST = ("huge",)


def with_round_trips(rows):
    """Yield a section's rows. One with no count of its own gets that of all the work that led up to it."""
    before, latest = round_trips(), 0
    for row in rows:
        now = round_trips()
        before, latest = now, now - before or latest
        yield row if row.round_trips else replace(row, round_trips=f"{latest:,} in all" if latest else "none")


def main():
    parser = argparse.ArgumentParser("python -m benchmarks", description="Measure dbos-tui and its peers.")
    known = (*SECTIONS, *ON_REQUEST)
    choices = f"default: {' '.join(SECTIONS)}; also: {' '.join(ON_REQUEST)}"
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=choices)
    parser.add_argument("--large", metavar="URL", help="from benchmarks.load, at 1,000,000; only read")
    parser.add_argument("--small", metavar="URL", help="the same at 100,000, on the same server")
    parser.add_argument("--huge", metavar="URL", help="the same at 10,000,000, grown from --large")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.sections if name not in known]:
        parser.error(f"no section is named {unknown[0]}; choose from {', '.join(known)}")
    if arguments.huge and not arguments.large:
        parser.error("--huge needs the --large that it grew from")
    if sys.platform != "linux":
        parser.error("the benchmark reads memory and CPU time from Linux's /proc")

    rows, broken = [], False
    with Bench(arguments.large, arguments.small, arguments.huge) as bench:
        for name in arguments.sections or SECTIONS:
            say(f"== {name}")
            began = time.monotonic()
            bench.forget_statements()
            try:
                for row in with_round_trips(
                    importlib.import_module(f"benchmarks.sections.{name}").measure(bench)
                ):
                    say(row)
                    rows.append(row)
            except Exception:  # the other sections took minutes, and are still worth printing
                traceback.print_exc()
                rows.append(Row(f"The rest of `{name}`", "", "failed to run", False))
                broken = True
            say(f"== {name} took {time.monotonic() - began:.0f} s")
        print(bench.describe(), "", HEADER, *rows, sep="\n")
    return int(broken)


sys.exit(main())

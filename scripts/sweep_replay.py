"""The trial of tests/replay/test_trial.py, on as many programs as asked."""

import argparse
import sys
import tempfile
from collections import Counter
from pathlib import Path

from tests.replay.trial import RELEASES, run_trial
from tests.support.histories import empty
from tests.support.run import Run

AT_ONCE = 30

parser = argparse.ArgumentParser("python -m scripts.sweep_replay", description=__doc__)
parser.add_argument("--programs", type=int, default=600, help="for each release of the SDK")
parser.add_argument("--first-seed", type=int, default=1_000)
arguments = parser.parse_args()
disagreements = 0
with Run() as run:
    for number, sdk in enumerate(RELEASES):
        first = arguments.first_seed + number * arguments.programs
        seeds, verdicts = range(first, first + arguments.programs), Counter()
        for start in range(0, len(seeds), AT_ONCE):
            databases = run.databases()
            with tempfile.TemporaryDirectory() as folder:
                database = empty(databases, sdk, "postgres")
                compared = run_trial(sdk, database, Path(folder), seeds[start : start + AT_ONCE])
            databases.drop_all()
            verdicts.update(each.replayed for each in compared)
            for each in compared:
                if not each.agrees:
                    disagreements += 1
                    print(f"{sdk}: {each}", flush=True)
        print(f"{sdk}: {', '.join(f'{count} {what}' for what, count in verdicts.most_common())}", flush=True)
print(f"{disagreements} disagreed")
sys.exit(bool(disagreements))

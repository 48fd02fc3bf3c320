"""Runs the random operator of tests/actions/programs/test_random_operator.py for as many sequences
as asked.
"""

import argparse
import os
import sys
from collections import Counter

from tests.actions.programs.random_operator import run_sequences
from tests.actions.programs.trial import LANGUAGES, SETTINGS
from tests.support.histories import empty
from tests.support.run import Run

AT_ONCE = 12

parser = argparse.ArgumentParser("python -m scripts.sweep_operator", description=__doc__)
parser.add_argument("settings", nargs="*", metavar="SETTING", help=f"default: {' '.join(LANGUAGES)}")
parser.add_argument("--sequences", type=int, default=125, help="for each setting")
parser.add_argument("--first-seed", type=int, default=0)
arguments = parser.parse_args()
faults = 0
with Run() as run:
    os.environ["XDG_STATE_HOME"] = str(run.folder / "state")
    for place, name in enumerate(arguments.settings or LANGUAGES):
        first = arguments.first_seed + place * arguments.sequences
        setting, counts, seeds = SETTINGS[name], Counter(), range(first, first + arguments.sequences)
        for start in range(0, len(seeds), AT_ONCE):
            databases = run.databases()
            with setting.app(empty(databases, setting.sdk, setting.dialect)) as app:
                sequences = run_sequences(app, seeds[start : start + AT_ONCE])
            databases.drop_all()
            for sequence in sequences:
                counts += sequence.counts
                faults += len(sequence.faults)
                if sequence.faults:
                    print(
                        f"{name}, seed {sequence.seed}:",
                        *sequence.faults,
                        *sequence.history,
                        sep="\n  ",
                        flush=True,
                    )
        print(f"{name}: {', '.join(f'{count} {what}' for what, count in sorted(counts.items()))}", flush=True)
sys.exit(bool(faults))

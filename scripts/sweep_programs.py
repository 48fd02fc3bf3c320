"""Runs the trial of tests/actions/programs/test_recovery.py on as many programs as asked."""

import argparse
import os
import sys
from collections import Counter

from tests.actions.programs.trial import SETTINGS, Trial
from tests.support.histories import empty
from tests.support.run import Run

AT_ONCE = 40

parser = argparse.ArgumentParser("python -m scripts.sweep_programs", description=__doc__)
parser.add_argument("settings", nargs="*", metavar="SETTING", help=f"default: {' '.join(SETTINGS)}")
parser.add_argument("--programs", type=int, default=1_000, help="for each setting")
parser.add_argument("--first-seed", type=int, default=0)
arguments = parser.parse_args()
seeds = range(arguments.first_seed, arguments.first_seed + arguments.programs)
faults = 0
with Run() as run:
    os.environ["XDG_STATE_HOME"] = str(run.folder / "state")
    for name in arguments.settings or SETTINGS:
        setting, outcomes = SETTINGS[name], Counter()
        for start in range(0, len(seeds), AT_ONCE):
            databases = run.databases()
            with setting.app(empty(databases, setting.sdk, setting.dialect)) as app:
                trial = Trial(setting, app, seeds[start : start + AT_ONCE])
            databases.drop_all()
            outcomes += trial.outcomes
            faults += len(trial.faults)
            for fault in trial.faults:
                print(f"{name}: {fault}", flush=True)
        print(f"{name}: {', '.join(f'{count} {what}' for what, count in outcomes.most_common())}", flush=True)
sys.exit(bool(faults))

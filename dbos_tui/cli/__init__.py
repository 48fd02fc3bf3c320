"""Arguments and subcommands."""

import gc

USUAL_GC_THRESHOLDS = gc.get_threshold()
# At Python's own 700, the modules being imported and each page of rows are searched for cycles many times.
gc.set_threshold(30_000)

"""DBOS Transact for Rust, whose rows we read. We write none of its formats."""

from functools import partial

from dbos_tui.sdk.cron_fields import Dialect
from dbos_tui.sdk.declaration import CronRules, RunIdRules, Sdk, shortest_zulu, zulu

RUST = Sdk(
    "Rust",
    CronRules((Dialect(wrapping_ranges=True, open_steps=True),), uses_process_zone=False),
    RunIdRules(tick=partial(zulu, precision="seconds"), trigger=shortest_zulu),
)

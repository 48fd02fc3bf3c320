"""DBOS Transact for Rust. It has no scheduler yet, so we write no schedule in its format."""

from functools import partial

from dbos_tui.sdk.cron.fields import CronDialect
from dbos_tui.sdk.declaration import CronRules, InputRules, MessageRules, RunIdRules, Sdk, shortest_zulu, zulu

RUST = Sdk(
    "Rust",
    CronRules((CronDialect(wrapping_ranges=True, open_steps=True),), uses_process_zone=False),
    RunIdRules(tick=partial(zulu, precision="seconds"), trigger=shortest_zulu),
    messages=MessageRules(misfit="recv consumes it and returns an error"),
    inputs=InputRules(takes_one=True),
)

"""DBOS Transact for TypeScript."""

from functools import partial

from dbos_tui.payloads import encode
from dbos_tui.sdk.cron.fields import CronDialect
from dbos_tui.sdk.declaration import (
    CronRules,
    DefaultDatabase,
    OwnerRules,
    ProjectRules,
    RepairRules,
    RunIdRules,
    ScheduleRules,
    Sdk,
    StepRules,
    zulu,
)

_as_javascript = partial(zulu, precision="milliseconds")

TYPESCRIPT = Sdk(
    "TypeScript",
    CronRules(
        (
            CronDialect(wrapping_ranges=True),
            # The two of TypeScript 4.
            CronDialect(steps_are_multiples=True),
            CronDialect(steps_are_multiples=True, seven_becomes_zero=True),
        )
    ),
    RunIdRules(tick=_as_javascript, trigger=_as_javascript, in_schedule_zone=False),
    (encode.AS_SUPERJSON,),
    steps=StepRules(unprefixed=("getStatus",)),
    schedules=ScheduleRules(blank_class=""),
    owners=OwnerRules(starts_under_any_name=True),
    # Projects of any language have a package.json, for their front end.
    project=ProjectRules(("node", "typescript"), ("package.json",), 0, DefaultDatabase.LOCAL_POSTGRES),
    repairs=RepairRules(clears_transactions_from="creator_xid"),
)

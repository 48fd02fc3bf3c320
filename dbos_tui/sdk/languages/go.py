"""DBOS Transact for Go."""

from functools import partial

from dbos_tui.payloads import encode
from dbos_tui.sdk.cron.fields import CronDialect
from dbos_tui.sdk.declaration import (
    CronRules,
    DefaultDatabase,
    InputRules,
    MessageRules,
    OwnerRules,
    PartitionLimits,
    ProjectRules,
    QueueRules,
    RunIdRules,
    ScheduleRules,
    Sdk,
    StepRules,
    shortest_zulu,
    zulu,
)

GO = Sdk(
    "Go",
    CronRules(
        (CronDialect((6,), either_day=True, extensions=False, open_steps=True),),
        has_intervals=True,
    ),
    RunIdRules(
        tick=partial(zulu, precision="seconds"),
        trigger=shortest_zulu,
        in_schedule_zone=False,
        in_process_zone=True,
    ),
    (encode.AS_GO_JSON,),
    steps=StepRules(errors_wrap_as_text=True),
    schedules=ScheduleRules(needs_zone=True),
    queues=QueueRules(PartitionLimits.READ_BY_NEWER, obeys_partition_flag=True),  # from 1.4
    messages=MessageRules(misfit="Recv consumes it and returns an error"),
    inputs=InputRules(takes_one=True),
    owners=OwnerRules(starts_under_any_name=True),
    project=ProjectRules(("go",), ("go.mod",), 2, DefaultDatabase.DATABASE_URL),
)

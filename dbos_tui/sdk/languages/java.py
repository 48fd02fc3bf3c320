"""DBOS Transact for Java."""

from dbos_tui.payloads import encode
from dbos_tui.sdk.cron.fields import CronDialect
from dbos_tui.sdk.declaration import (
    CronRules,
    InputRules,
    MessageRules,
    OwnerRules,
    PartitionLimits,
    QueueRules,
    RepairRules,
    RunIdRules,
    ScheduleRules,
    Sdk,
    StepRules,
    zulu,
)


def _as_jackson(text: str, class_name: str | None) -> str:
    from dbos_tui.payloads.java_messages import as_jackson  # a listing starts sooner without it

    return as_jackson(text, class_name)


JAVA = Sdk(
    "Java",
    CronRules((CronDialect((6,), open_steps=True, cron_utils=True),)),
    RunIdRules(
        tick=lambda moment: zulu(moment, "seconds" if moment.second else "minutes"),
        trigger=lambda moment: zulu(moment, "milliseconds" if moment.microsecond else "seconds"),
        in_process_zone=True,
        backfill_names_zone=True,
    ),
    (encode.AS_JACKSON,),
    steps=StepRules(timeouts_have_length=True, untagged_are_native=True),
    schedules=ScheduleRules(
        needs_class=True,
        unknown_zones=("EST", "HST", "MST", "ROC", "Factory", "localtime"),
        fires_only_what_it_has=True,
    ),
    queues=QueueRules(
        PartitionLimits.IGNORED,
        obeys_partition_flag=True,
        dies_at_zero_concurrency=True,
        code_outranks_row=True,
    ),
    messages=MessageRules(with_classes=_as_jackson, misfit="the workflow gets an exception"),
    inputs=InputRules(takes_exact_count=True, converts_portable=True, needs_class=True),
    owners=OwnerRules(in_every_release=False),
    repairs=RepairRules(starts_children_when_cancelled=True),
)

"""DBOS Transact for Python."""

from datetime import datetime

from dbos_tui.payloads import encode
from dbos_tui.sdk.cron.fields import CronDialect
from dbos_tui.sdk.declaration import (
    CronRules,
    DefaultDatabase,
    InputRules,
    ProjectRules,
    RepairRules,
    RunIdRules,
    ScheduleRules,
    Sdk,
    StepRules,
)

PYTHON = Sdk(
    "Python",
    CronRules((CronDialect(croniter=True),), uses_process_zone=False),
    RunIdRules(tick=datetime.isoformat, trigger=datetime.isoformat),
    (encode.AS_PICKLE, encode.AS_PORTABLE),
    steps=StepRules(first_id=1, sleeps_in_seconds=True),
    schedules=ScheduleRules(tags_runs=False, takes_empty_class=False, takes_partition_key=True),
    inputs=InputRules(takes_named=True),
    project=ProjectRules(("python",), ("pyproject.toml", "requirements.txt"), 1, DefaultDatabase.SQLITE_FILE),
    repairs=RepairRules(keeps_cancel_from="attributes", clears_transactions_from="creator_xid"),
)

"""Schedules with what their cron text means."""

from dbos_tui import payloads
from dbos_tui.db.queries.schedules import read_schedules
from dbos_tui.model.errors import UsageError
from dbos_tui.model.resources import Schedule, ScheduleOutlook
from dbos_tui.present.documents import schedule_json
from dbos_tui.present.tables import SCHEDULE_COLUMNS
from dbos_tui.reads.declaration import Answer, Read, Table
from dbos_tui.reads.session import Inspector
from dbos_tui.sdk.cron import Cron, describe


def schedules(inspector: Inspector) -> list[ScheduleOutlook]:
    now = inspector.now()
    return [outlook(schedule, now) for schedule in read_schedules(inspector.db, inspector.scope)]


def outlook(schedule: Schedule, now: int) -> ScheduleOutlook:
    context = payloads.decode(schedule.context) if schedule.context else None
    by_runs = (payloads.language_of(run.serialization) for run in schedule.runs)
    language = (context.language if context else None) or next(filter(None, by_runs), None)
    try:
        cron = Cron(schedule.cron, language, schedule.zone)
    except UsageError as error:
        return ScheduleOutlook(schedule, context, language, problem=str(error))
    return ScheduleOutlook(
        schedule,
        context,
        language,
        in_words=describe(schedule.cron, language),
        next_run=None if schedule.paused else cron.next_after(now),
        zone_is_assumed=cron.zone_is_assumed,
    )


def _answer(inspector: Inspector) -> Answer[ScheduleOutlook]:
    return Answer(schedules(inspector), empty="there are no schedules")


SCHEDULES = Read(
    ("schedule", "list"),
    "list schedules with their next and last runs",
    _answer,
    Table(SCHEDULE_COLUMNS, schedule_json),
    lists=True,
)

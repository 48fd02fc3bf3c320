"""Schedules as columns and as JSON."""

from dbos_tui.model.resources import ScheduleOutlook
from dbos_tui.model.times import iso
from dbos_tui.present.documents import Document, stored_json, workflow_json
from dbos_tui.present.tables import owner_label, status_glyph
from dbos_tui.text.columns import Column, Tone, Toned


def schedule_status(outlook: ScheduleOutlook) -> Toned:
    schedule = outlook.schedule
    if schedule.status == "ACTIVE":
        return Toned("● ACTIVE", Tone.GOOD)
    return Toned(f"{'‖' if schedule.paused else '?'} {schedule.status}", Tone.WARN)


def zone_label(outlook: ScheduleOutlook) -> Toned:
    if outlook.schedule.zone:
        return Toned(outlook.schedule.zone)
    return Toned("UTC (assumed)" if outlook.zone_is_assumed else "UTC", Tone.MUTED)


def _last_runs(outlook: ScheduleOutlook) -> Toned:
    runs = outlook.schedule.runs
    if not runs:
        return Toned("none", Tone.MUTED)
    glyphs = "".join(status_glyph(run.status).text for run in reversed(runs))
    return Toned(glyphs, status_glyph(runs[0].status).tone)


SCHEDULE_COLUMNS: tuple[Column[ScheduleOutlook], ...] = (
    Column("SCHEDULE", lambda o, _: o.schedule.name, least=14),
    Column("APP", lambda o, _: owner_label(o.schedule.app), least=8, most=24, yields=1),
    Column("STATUS", lambda o, _: schedule_status(o), most=12),
    Column("CRON", lambda o, _: o.schedule.cron, least=13, most=32),
    Column("MEANS", lambda o, _: o.in_words or Toned(o.problem or "", Tone.BAD), least=18, most=70, yields=3),
    Column("ZONE", lambda o, _: zone_label(o), least=13, most=24, yields=2),
    Column("NEXT RUN", lambda o, clock: clock.short(o.next_run)),
    Column("LAST RUNS", lambda o, _: _last_runs(o)),
)


def schedule_json(outlook: ScheduleOutlook) -> Document:
    schedule = outlook.schedule
    return {
        "name": schedule.name,
        "application_name": schedule.app,
        "workflow_name": schedule.workflow_name,
        "schedule": schedule.cron,
        "description": outlook.in_words or outlook.problem,
        "timezone": schedule.zone,
        "timezone_assumed": outlook.zone_is_assumed,
        "status": schedule.status,
        "next_run": iso(outlook.next_run),
        "queue_name": schedule.queue,
        "automatic_backfill": schedule.automatic_backfill,
        "context": stored_json(schedule.context),
        "last_runs": list(map(workflow_json, schedule.runs)),
    }

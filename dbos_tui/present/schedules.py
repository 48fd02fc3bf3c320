"""Schedules as columns and as JSON."""

from collections.abc import Sequence

from dbos_tui.model.resources import MissedTicks, ScheduleOutlook
from dbos_tui.model.times import iso
from dbos_tui.model.workflow import Workflow
from dbos_tui.present.json_documents import Document, stored_json, workflow_json
from dbos_tui.present.tables import count_cell, owner_label, status_glyph
from dbos_tui.sdk.run_ids import instant_of
from dbos_tui.text.columns import Column, Tone, Toned

GAP_GLYPH = "_"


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
    glyphs = "".join(
        status_glyph(each.status).text if isinstance(each, Workflow) else GAP_GLYPH
        for each in reversed(runs_and_gaps(outlook))
    )
    tone = status_glyph(runs[0].status).tone
    if not outlook.missed:
        return Toned(glyphs, tone)
    return Toned(f"{glyphs} {missed_count(outlook.missed)} missed", tone if tone is Tone.BAD else Tone.WARN)


def missed_count(gaps: Sequence[MissedTicks]) -> str:
    return count_cell(sum(each.count for each in gaps), any(each.count_capped for each in gaps)).text


def runs_and_gaps(outlook: ScheduleOutlook) -> list[Workflow | MissedTicks]:
    """Return a schedule's last runs, newest first, with each gap of missed ticks after the run that ended
    it.
    """
    schedule, ended_at = outlook.schedule, {each.before: each for each in outlook.missed}
    merged: list[Workflow | MissedTicks] = []
    for run in schedule.runs:
        gap = ended_at.pop(instant_of(schedule.name, run.id) or 0, None)
        merged += [run, gap] if gap else [run]
    return merged


SCHEDULE_COLUMNS: tuple[Column[ScheduleOutlook], ...] = (
    Column("SCHEDULE", lambda o, _: o.schedule.name, least=14),
    Column("APP", lambda o, _: owner_label(o.schedule.app), least=8, most=24, drop_priority=1),
    Column("STATUS", lambda o, _: schedule_status(o), most=12),
    Column("CRON", lambda o, _: o.schedule.cron, least=13, most=32),
    Column(
        "MEANS",
        lambda o, _: o.in_words or Toned(o.problem or "", Tone.BAD),
        least=18,
        most=70,
        drop_priority=3,
    ),
    Column("ZONE", lambda o, _: zone_label(o), least=13, most=24, drop_priority=2),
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
        "missed_ticks": [
            {"count": it.count, "count_capped": it.count_capped, "first": iso(it.first), "last": iso(it.last)}
            for it in outlook.missed
        ],
    }

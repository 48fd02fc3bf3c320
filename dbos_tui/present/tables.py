"""The columns of each listing."""

from dbos_tui.model import status
from dbos_tui.model.resources import Application, Limits, ScheduleOutlook
from dbos_tui.model.results import Outcome, Result
from dbos_tui.model.times import lifetime, period
from dbos_tui.model.workflow import INTERNAL_QUEUE, Workflow
from dbos_tui.text.columns import Column, Tone, Toned
from dbos_tui.text.units import sparkline

UNCLAIMED = "(unclaimed)"

_STATUS_LOOKS = {
    status.SUCCESS: ("✓", Tone.GOOD),
    status.ERROR: ("✗", Tone.BAD),
    status.OUT_OF_ATTEMPTS: ("✗", Tone.BAD),
    status.CANCELLED: ("⊘", Tone.MUTED),
    status.PENDING: ("●", Tone.BUSY),
    status.ENQUEUED: ("○", Tone.WARN),
    status.DELAYED: ("◔", Tone.WARN),
    status.SUSPENDED: ("◑", Tone.WARN),
}
_OUTCOME_LOOKS = {
    Outcome.PLANNED: Toned("→ planned"),
    Outcome.DONE: Toned("✓ done", Tone.GOOD),
    Outcome.SKIPPED: Toned("– skipped", Tone.WARN),
    Outcome.FAILED: Toned("✗ failed", Tone.BAD),
}


def status_glyph(name: str) -> Toned:
    return Toned(*_STATUS_LOOKS.get(name, ("?", Tone.PLAIN)))


def status_label(name: str) -> Toned:
    glyph, tone = status_glyph(name)
    return Toned(f"{glyph} {'EXCEEDED' if name == status.OUT_OF_ATTEMPTS else name or 'no status'}", tone)


def owner_label(app: str | None) -> Toned:
    return Toned(UNCLAIMED, Tone.MUTED) if app is None else Toned(app)


def count_cell(number: int, capped: bool = False, tone: Tone = Tone.PLAIN) -> Toned:
    return Toned(f"{number:,}{'+' if capped else ''}", tone if number else Tone.MUTED)


def _queue_label(name: str | None) -> Toned:
    return Toned("(internal)", Tone.MUTED) if name == INTERNAL_QUEUE else Toned(name or "")


def _lineage(workflow: Workflow) -> Toned:
    notes = (("fork", workflow.forked_from), ("forked", workflow.was_forked), ("child", workflow.parent_id))
    return Toned(next((word for word, holds in notes if holds), ""), Tone.MUTED)


WORKFLOW_COLUMNS: tuple[Column[Workflow], ...] = (
    Column("STATUS", lambda w, _: status_label(w.status), most=14),
    Column("NAME", lambda w, _: w.name, least=14, most=40),
    Column("ID", lambda w, _: w.id, least=18, most=72, keep_end=True),
    Column("APP", lambda w, _: w.app or "", least=8, most=24, yields=1),
    Column("QUEUE", lambda w, _: _queue_label(w.queue), least=10, most=24, yields=2),
    Column("VERSION", lambda w, _: Toned(w.version or "", Tone.MUTED), least=16, most=16, yields=4),
    Column("", lambda w, _: _lineage(w), yields=3),
    Column("CREATED", lambda w, clock: clock.short(w.created_at)),
    Column("TOOK", lambda w, _: lifetime(w.took), right=True),
)


def limits_in_words(limits: Limits) -> str:
    def level(own: Limits) -> str:
        parts = (
            (own.concurrency, "at once"),
            (own.worker_concurrency, "per worker"),
            (own.rate_limit_max, f"per {period(own.rate_limit_period_sec or 0)}"),
        )
        return ", ".join(f"{most} {words}" for most, words in parts if most is not None)

    whole, each = level(limits), level(limits.of_each_partition())
    partitions = f"each partition {each}" if each else "partitioned" if limits.partition_queue else ""
    return "; ".join(filter(None, (whole, partitions))) or "none"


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

APPLICATION_COLUMNS: tuple[Column[Application], ...] = (
    Column("APPLICATION", lambda a, _: owner_label(a.name), least=14),
    Column("SDK", lambda a, _: ", ".join(a.languages) or Toned("unknown", Tone.MUTED), least=10),
    Column("LATEST VERSION", lambda a, _: a.latest or "", least=14, most=32, yields=2),
    Column("IN FLIGHT", lambda a, _: count_cell(a.in_flight, a.in_flight_capped), right=True),
    Column("SUCCEEDED", lambda a, _: count_cell(a.succeeded), right=True),
    Column("FAILED", lambda a, _: count_cell(a.failed, tone=Tone.BAD), right=True),
    Column("ACTIVITY", lambda a, _: Toned(sparkline(a.activity), Tone.BUSY), yields=1),
)

RESULT_COLUMNS: tuple[Column[Result], ...] = (
    Column("OUTCOME", lambda r, _: _OUTCOME_LOOKS[r.outcome]),
    Column("TARGET", lambda r, _: r.target, least=16, most=72, keep_end=True),
    Column("NEW WORKFLOW", lambda r, _: r.new_workflow_id or "", least=16, most=72, yields=1, keep_end=True),
    Column("REASON", lambda r, _: r.reason or "", least=20, most=400, yields=0),
)

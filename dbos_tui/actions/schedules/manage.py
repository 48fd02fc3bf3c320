"""Pausing, resuming and deleting a schedule, and the list of all actions on schedules."""

from contextlib import suppress
from itertools import islice

from dbos_tui.actions.declaration import Plan, Request
from dbos_tui.actions.draft import Draft, drafted
from dbos_tui.actions.schedules.create import CREATE, hazard_of_no_class
from dbos_tui.actions.schedules.encoding import language_of_schedule
from dbos_tui.actions.schedules.runs import (
    BACKFILL,
    MOST_TICKS,
    SCHEDULES,
    TRIGGER,
    is_unchanged,
    named_schedule,
    on_schedule,
    runs_between,
)
from dbos_tui.actions.sdk_detection import sdks_that_read
from dbos_tui.db.connection import Connection
from dbos_tui.db.queries.schedules.runs import recent_example_runs, schedule_row
from dbos_tui.db.sql import Row
from dbos_tui.db.writes.schedules import delete_schedule, set_schedule_status
from dbos_tui.model.errors import UsageError
from dbos_tui.model.hazards import Hazard, HazardKind
from dbos_tui.model.results import Result
from dbos_tui.model.times import full_time, stored_instant
from dbos_tui.model.words import count_of
from dbos_tui.sdk.cron.expression import Cron
from dbos_tui.sdk.languages import sdk_named

_TAKES_EFFECT = ("Takes effect", "when executors next poll, by default within 30s")


def _status_change(draft: Draft, schedule: Row, status: str) -> Plan:
    """Return the plan that sets the schedule's status."""

    def apply(db: Connection) -> Result:
        if not is_unchanged(db, schedule):
            return draft.changed_meanwhile()
        set_schedule_status(db, schedule["schedule_id"], status)
        return draft.done()

    draft.facts.append(_TAKES_EFFECT)
    return draft.change(apply, lambda db: (schedule_row(db, draft.target) or {}).get("status") == status)


@drafted
def _plan_pause(db: Connection, request: Request, draft: Draft) -> Plan:
    draft.headline = f"Pause schedule {draft.target}. Runs that are already enqueued go on."
    schedule = named_schedule(db, request, draft)
    if schedule["status"] == "PAUSED":
        return draft.no_change("it is already paused")
    if schedule.get("automatic_backfill") and schedule.get("last_fired_at"):  # it counts from that time
        draft.warnings.append("Automatic backfill is on: resuming will run every tick missed meanwhile.")
    return _status_change(draft, schedule, "PAUSED")


def _missed_ticks(db: Connection, draft: Draft, schedule: Row, last_fired: int) -> str | None:
    """Return how many ticks automatic backfill would enqueue, as text, or None if it would enqueue none.

    Record a hazard if it would repeat ticks that have run.
    """
    now, language = db.now(), language_of_schedule(db, schedule)
    with suppress(UsageError):
        cron = Cron(schedule["schedule"], language, schedule.get("cron_timezone"))
        ticks = list(islice(cron.ticks(last_fired, now), MOST_TICKS))
        if not ticks:
            return None
        capped = len(ticks) == MOST_TICKS
        existing = runs_between(db, schedule["schedule_name"], last_fired, ticks[-1] + 1)
        sdk = sdk_named(language)
        again = sum(not run.endswith("]") for run in existing.values())
        if again and sdk and sdk.run_ids.backfill_names_zone and schedule.get("cron_timezone"):
            summary = f"{sdk.name}'s automatic backfill spells IDs its own way, so it would repeat ticks"
            draft.check(Hazard(HazardKind.DUPLICATE, summary, f"{count_of(again, 'tick')} already ran"))
        missed = sum(tick not in existing for tick in ticks)
        qualifier = "at least " if capped else "about " if cron.zone_is_assumed or cron.interval_ms else ""
        return qualifier + count_of(missed, "tick") if missed or capped else None
    return "every tick"


@drafted
def _plan_resume(db: Connection, request: Request, draft: Draft) -> Plan:
    draft.headline = f"Resume schedule {draft.target}."
    schedule = named_schedule(db, request, draft)
    if schedule["status"] == "ACTIVE":
        return draft.no_change("it is not paused")
    if schedule.get("workflow_class_name") is None:
        for sdk in sdks_that_read(db, recent_example_runs(db), schedule.get("application_name")):
            if sdk.schedules.needs_class:
                draft.check(hazard_of_no_class(sdk))
    last_fired = stored_instant(schedule.get("last_fired_at"))
    if not schedule.get("automatic_backfill") or last_fired is None:
        draft.facts.append(("Missed ticks", "are not run; backfill runs them"))
    elif missed := _missed_ticks(db, draft, schedule, last_fired):
        draft.warnings.append(
            f"Automatic backfill will enqueue {missed} missed since {full_time(last_fired)}."
        )
    return _status_change(draft, schedule, "ACTIVE")


@drafted
def _plan_delete(db: Connection, request: Request, draft: Draft) -> Plan:
    draft.headline = f"Delete schedule {draft.target}. Its runs stay."
    schedule = named_schedule(db, request, draft)
    draft.facts.append(_TAKES_EFFECT)
    draft.warnings.append("An application that declares it creates it again at start-up. A pause would last.")
    draft.confirm_word = "delete"
    draft.logged = {c: schedule.get(c) for c in ("workflow_name", "schedule", "cron_timezone", "queue_name")}

    def apply(db: Connection) -> Result:
        if not is_unchanged(db, schedule):
            return draft.changed_meanwhile()
        delete_schedule(db, schedule["schedule_id"])
        return draft.done()

    return draft.change(
        apply, lambda db: (schedule_row(db, draft.target) or {}).get("schedule_id") != schedule["schedule_id"]
    )


ACTIONS = (
    on_schedule("pause", "Pause schedule", "stop a schedule from firing", plan=_plan_pause, key="p"),
    on_schedule("resume", "Resume schedule", "let a paused schedule fire again", plan=_plan_resume, key="p"),
    TRIGGER,
    BACKFILL,
    CREATE,
    on_schedule(
        "delete",
        "Delete schedule",
        "delete a schedule, keeping its runs",
        plan=_plan_delete,
        key="D",
        deletes_from=SCHEDULES,
    ),
)

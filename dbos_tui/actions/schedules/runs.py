"""The trigger and backfill actions, which enqueue a schedule's runs: one now, or those of past ticks."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice

from dbos_tui.actions.declaration import Action, ActionParam, Batch, Plan, Request, Subject
from dbos_tui.actions.draft import Draft, Objection, drafted, option_text
from dbos_tui.actions.schedules.duplicates import may_have_been_pruned, may_have_run_off_tick
from dbos_tui.actions.schedules.encoding import LANGUAGE, ScheduleFormat, format_of_schedule
from dbos_tui.actions.sdk_detection import has_owners, owned_by, sdks_of
from dbos_tui.db.connection import Connection, in_batches
from dbos_tui.db.queries.applications.versions import read_versions
from dbos_tui.db.queries.queues.by_name import queue_row
from dbos_tui.db.queries.queues.listing import queue_from_row
from dbos_tui.db.queries.schedules.runs import (
    first_or_last_runs,
    recent_example_runs,
    run_ids_in_period,
    schedule_row,
)
from dbos_tui.db.queries.workflows.by_id import workflows_by_id
from dbos_tui.db.sql import Row
from dbos_tui.db.writes.schedules import enqueue_runs
from dbos_tui.model.errors import NotFound, Refused, UsageError
from dbos_tui.model.resources import latest_version
from dbos_tui.model.results import Outcome, Result
from dbos_tui.model.scope import EVERYTHING, Scope
from dbos_tui.model.times import HOUR, full_time, parse_instant, parse_span
from dbos_tui.model.words import count_of
from dbos_tui.model.workflow import INTERNAL_QUEUE
from dbos_tui.reads.schedules.health import code_schedules
from dbos_tui.sdk.cron.expression import Cron
from dbos_tui.sdk.cron.zones import load_zone, local_time
from dbos_tui.sdk.declaration import Sdk
from dbos_tui.sdk.run_ids import instant_of, tick_id, trigger_id

MOST_TICKS = 20_000
TICKS_PER_BATCH = 500
BYTES_PER_BATCH = 4_000_000

_ALREADY_RUN = "this tick already has a run"
_SCHEDULE_CHANGED = "the schedule or its owner's latest version changed after the plan was made"


def _not_stored(db: Connection, name: str) -> NotFound | Refused:
    """Return the error for a name with no row, whose runs may show a schedule that is declared in code."""
    # TypeScript names one `Class.workflow`, or `.workflow`.
    if any(name in (rhythm.name, rhythm.last_run.name) for rhythm in code_schedules(db, EVERYTHING, [])):
        return Refused(
            f"schedule '{name}' is declared in code and has no row in the database,"
            " so only a code change can stop or alter it"
        )
    return NotFound(f"no schedule is named '{name}'")


def named_schedule(db: Connection, request: Request, draft: Draft) -> Row:
    """Return the row of the draft's schedule, and describe it in the draft. Raise if it has no row."""
    schedule = schedule_row(db, draft.target)
    if schedule is None:
        raise _not_stored(db, draft.target)
    zone = f" ({schedule['cron_timezone']})" if schedule.get("cron_timezone") else ""
    draft.facts.append(("Runs", f"{schedule['workflow_name']} at {schedule['schedule']}{zone}"))
    draft.note_owner(schedule, request.scope)
    return schedule


def is_unchanged(db: Connection, schedule: Row, *ignoring: str) -> bool:
    """Lock the schedule's row, and return whether it still equals `schedule`.

    `last_fired_at` and the columns in `ignoring` may differ. The lock makes actions on one schedule take
    turns.
    """
    current = schedule_row(db, schedule["schedule_name"], lock=True)
    ignored = ("last_fired_at", *ignoring)
    return current is not None and all(current.get(c) == schedule[c] for c in schedule if c not in ignored)


def runs_between(db: Connection, name: str, start: int, end: int, since: int | None = None) -> dict[int, str]:
    """Return the IDs of the schedule's runs between two times, by tick. Both ends are excluded."""
    found = ((instant_of(name, run), run) for run in run_ids_in_period(db, name, start, end, since))
    return {tick: run for tick, run in found if tick is not None and start < tick < end}


def _latest_for(db: Connection, owner: str | None, sdk: Sdk) -> str | None:
    """Return the name of the latest version that this owner's SDK can be running, or None."""
    # An SDK without owners cannot be running a version that has one.
    scope = Scope.of_owner(owner) if has_owners(db, sdk) else Scope.only(owner)
    latest = latest_version(read_versions(db, scope), scope)
    return latest.name if latest else None


@dataclass(frozen=True)
class _RunWriter:
    """The format, owner and version with which one schedule's runs are enqueued."""

    schedule: Row
    writer: ScheduleFormat
    owner: str | None
    version: str | None

    @property
    def name(self) -> str:
        return str(self.schedule["schedule_name"])

    def is_current(self, db: Connection) -> bool:
        """Lock the schedule, and return whether it and the latest version are as the plan saw them."""
        return (
            is_unchanged(db, self.schedule, "status")
            and _latest_for(db, self.owner, self.writer.sdk) == self.version
        )

    def enqueue(self, db: Connection, times: Mapping[str, int], zone: str | None) -> None:
        """Enqueue a run for each ID in `times`, with its time in `zone` and the context as input."""
        clock, context = load_zone(zone), self.schedule["context"]
        inputs = {
            run: self.writer.encoding.run_input(local_time(ms, clock), context) for run, ms in times.items()
        }
        enqueue_runs(db, self.schedule, inputs, tag=self.writer.tag, owner=self.owner, version=self.version)


def _warn_if_queue_paused(db: Connection, draft: Draft, schedule: Row) -> None:
    """Warn if the schedule's queue is paused."""
    row = queue_row(db, schedule["queue_name"]) if schedule.get("queue_name") else None
    if row and queue_from_row(row).paused:
        draft.warnings.append(f"Queue {row['name']} is paused, so runs wait until it is resumed.")


def _run_writer(db: Connection, request: Request, draft: Draft) -> _RunWriter:
    """Work out how the draft's schedule enqueues its runs, and describe that in the draft."""
    schedule = named_schedule(db, request, draft)
    writer = format_of_schedule(db, request, draft, schedule)
    owner = schedule.get("application_name")
    if owner is None and "application_name" in schedule and has_owners(db, writer.sdk):
        owner = request.scope.only_app
        theirs = sdks_of(db, owned_by(recent_example_runs(db), owner)) if owner else []
        if theirs and writer.sdk not in theirs:
            raise Refused(
                f"it is an unclaimed {writer.sdk.name} schedule, and {owner} ({theirs[0].name})"
                " could not run it; change the scope"
            )
        draft.warnings.append(
            f"The schedule is unclaimed, so its runs go to {owner}."
            if owner
            else "The runs are unclaimed too. To give them to one application, set the scope to it."
        )
    version = _latest_for(db, owner, writer.sdk)
    draft.facts += [
        ("Queue", schedule.get("queue_name") or INTERNAL_QUEUE),
        ("Version", f"{version} (the latest)" if version else "any: none is registered"),
        ("Input", f"the time and the schedule's context, as {writer.encoding.format.name}"),
    ]
    _warn_if_queue_paused(db, draft, schedule)
    return _RunWriter(schedule, writer, owner, version)


@drafted
def _plan_trigger(db: Connection, request: Request, draft: Draft) -> Plan:
    draft.headline = f"Run schedule {draft.target} once, now."
    runs = _run_writer(db, request, draft)
    if runs.schedule["status"] == "PAUSED":
        draft.warnings.append("It stays paused. Only this one run is enqueued.")
    written: list[str] = []

    def apply(db: Connection) -> Result:
        if not runs.is_current(db):
            return draft.skipped(_SCHEDULE_CHANGED)
        now = db.now()
        written[:] = [trigger_id(runs.name, now, runs.writer.sdk.name)]
        runs.enqueue(db, {written[0]: now}, None)
        return draft.done(written[0])

    return draft.change(apply, lambda db: bool(workflows_by_id(db, written)))


def _time_in(request: Request, option: str, now: int) -> int | None:
    """Return the time that an option gives, as `now`, an age or an ISO time. Return None if it is not
    given.
    """
    if (text := option_text(request, option)) is None:
        return None
    age = parse_span(text)
    time = now if text.lower() == "now" else parse_instant(text) if age is None else now - age
    if time is None or time < 0:
        raise UsageError(f"--{option} takes a time since 1970, such as 2d or 2026-01-31T09:00, not '{text}'")
    return time


def _window(request: Request, now: int) -> tuple[int, int]:
    """Return the start and end of a backfill, from its options."""
    start, end = _time_in(request, "start", now), _time_in(request, "end", now)
    end = now if end is None else end
    if start is None:
        raise UsageError("give --start: how far back to go, such as 2d or 2026-01-31")
    if end > now:
        raise Objection(f"--end is in the future; the database's clock says {full_time(now)}")
    if start >= end:
        raise UsageError("--start must be before --end, which is now unless given")
    return start, end


def _cron_of(runs: _RunWriter, process_zone: str | None) -> tuple[Cron, bool]:
    """Return the schedule's parsed cron, and whether its ticks depend on `process_zone`."""
    expression, language = runs.schedule["schedule"], runs.writer.sdk.name
    stored_zone = runs.schedule.get("cron_timezone") or None
    try:
        cron = Cron(expression, language, stored_zone)
    except UsageError as error:
        raise Refused(str(error)) from None
    if cron.interval_ms:
        raise Refused("an @every schedule counts from the start of its process, so it has no past ticks")
    if cron.zone_is_assumed:
        if process_zone is None:
            raise Objection(f"it has no zone, so {language} uses its process's: give that as --timezone")
        return Cron(expression, language, process_zone), True
    sdk = runs.writer.sdk
    shapes_ids = sdk.run_ids.zone(stored_zone, process_zone) == process_zone
    if process_zone and not shapes_ids and (stored_zone or not sdk.cron.uses_process_zone):
        own = stored_zone or "UTC"
        if process_zone.lower() != own.lower():
            raise Objection(f"this schedule runs in {own}: leave out --timezone")
    return cron, False


def _check_id_zone(db: Connection, runs: _RunWriter, process_zone: str | None) -> None:
    """Object if run IDs depend on the process's time zone, and that is not known.

    Go and Java can put their process's offset in an ID. A last run whose ID is in UTC settles it.
    """
    language, zone = runs.writer.sdk.name, runs.schedule.get("cron_timezone") or None
    spelled = partial(tick_id, runs.name, language=language, zone=zone)
    if process_zone or spelled(0, process_zone="UTC") == spelled(0, process_zone="+01:00"):
        return
    for run in first_or_last_runs(db, runs.name, newest=True):
        if (tick := instant_of(runs.name, run.workflow_id)) is not None:
            if run.workflow_id == spelled(tick):
                return
            break
    raise Objection(f"{language} spells a run's ID in its process's time zone: give that as --timezone")


@drafted
def _plan_backfill(db: Connection, request: Request, draft: Draft) -> Plan:
    draft.headline = f"Run the missed ticks of schedule {draft.target}."
    draft.defaults["end"] = "now"
    runs, now, process_zone = _run_writer(db, request, draft), db.now(), option_text(request, "timezone")
    start, end = _window(request, now)
    draft.facts.append(("Between", f"{full_time(start)} and {full_time(end)}, both excluded"))
    load_zone(process_zone)
    cron, zone_was_given = _cron_of(runs, process_zone)
    _check_id_zone(db, runs, process_zone)
    ticks = list(islice(cron.ticks(start, end), MOST_TICKS + 1))
    if len(ticks) > MOST_TICKS:
        raise Objection(
            f"that is over {MOST_TICKS:,} ticks; end at {full_time(ticks[-1])} and go on from there"
        )
    if not ticks:
        return draft.no_change("no tick falls between those times")

    zone, language = runs.schedule.get("cron_timezone") or None, runs.writer.sdk.name
    existing = runs_between(db, runs.name, start, end)
    ids = {
        tick: existing.get(tick) or tick_id(runs.name, tick, language, zone, process_zone) for tick in ticks
    }
    missing = [tick for tick in ticks if tick not in existing]
    targets = [
        Result(run, Outcome.SKIPPED, _ALREADY_RUN) if tick in existing else Result(run, Outcome.PLANNED)
        for tick, run in ids.items()
    ]
    if not missing:
        return draft.no_change(f"every tick between those times ({len(ticks):,}) already has a run")
    draft.headline = f"Run {count_of(len(missing), 'missed tick')} of schedule {draft.target}."
    draft.facts.append(("Ticks", " to ".join(map(full_time, sorted({missing[0], missing[-1]})))))

    strays = {time: run for time, run in existing.items() if time not in ids}
    draft.check(
        *may_have_been_pruned(db, request.database, runs.schedule, missing),
        *may_have_run_off_tick(strays, missing, zone_was_given=zone_was_given),
    )

    def apply(batch: Sequence[int], db: Connection) -> list[Result]:
        if not runs.is_current(db):
            return [Result(ids[tick], Outcome.SKIPPED, _SCHEDULE_CHANGED) for tick in batch]
        # An application stamps its rows by its own clock, which may be behind the database's.
        taken = runs_between(db, runs.name, batch[0] - 1, batch[-1] + 1, since=now - HOUR)
        times = {ids[tick]: tick for tick in batch if tick not in taken}
        runs.enqueue(db, times, runs.writer.sdk.run_ids.zone(zone, process_zone))
        return [
            Result(run, Outcome.DONE, None, run)
            if run in times
            else Result(run, Outcome.SKIPPED, _ALREADY_RUN)
            for run in map(ids.__getitem__, batch)
        ]

    def landed(batch: Sequence[int], db: Connection) -> bool:
        return runs_between(db, runs.name, batch[0] - 1, batch[-1] + 1).keys() >= set(batch)

    def batches() -> Iterator[Batch]:
        size = min(TICKS_PER_BATCH, BYTES_PER_BATCH // (len(runs.schedule["context"]) + 1) + 1)
        for batch in in_batches(missing, size):
            yield Batch([ids[tick] for tick in batch], partial(apply, batch), partial(landed, batch))

    return draft.plan(targets, batches)


SCHEDULES = ("workflow_schedules",)  # locking a row takes the grant to update it
NEEDS_SCHEDULES = (("workflow_schedules", None),)
on_schedule = partial(Action, "schedule", subject=Subject.SCHEDULE, needs=NEEDS_SCHEDULES, updates=SCHEDULES)
_RUN_TABLES = ("workflow_status", "workflow_input")

TRIGGER = on_schedule(
    "trigger",
    "Trigger schedule",
    "run a schedule's workflow once, now",
    plan=_plan_trigger,
    params=(LANGUAGE,),
    key="t",
    inserts_into=_RUN_TABLES,
)

BACKFILL = on_schedule(
    "backfill",
    "Backfill schedule",
    "run the past ticks that have no run",
    plan=_plan_backfill,
    params=(
        ActionParam(
            "start", "Start", "run ticks after this: 2d, or an ISO time", metavar="TIME", required=True
        ),
        ActionParam("end", "End", "run ticks before this (default: now)", metavar="TIME"),
        ActionParam(
            "timezone", "Time zone", "the zone of the application's process, if asked", metavar="ZONE"
        ),
        LANGUAGE,
    ),
    key="b",
    inserts_into=_RUN_TABLES,
)

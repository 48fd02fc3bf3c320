"""The schedules that have stopped firing: those in the database, and those that exist only in code."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from dbos_tui import payloads
from dbos_tui.db.connection import Connection
from dbos_tui.db.queries.schedules import health
from dbos_tui.db.sql import Row
from dbos_tui.diagnosis.facts import Facts
from dbos_tui.model.diagnosis import Problem
from dbos_tui.model.diagnosis_facts import ActiveSchedule, InferredSchedule
from dbos_tui.model.notes import Note, capped
from dbos_tui.model.scope import Scope
from dbos_tui.model.thresholds import CLOCK_SKEW
from dbos_tui.model.times import DAY, WEEK, stored_instant
from dbos_tui.model.workflow import Workflow
from dbos_tui.reads.problems.rules import overdue_schedule, stopped_code_schedule
from dbos_tui.sdk.run_ids import instant_of, schedule_of

SUSPECT_SCHEDULES = 100


def overdue_schedules(
    db: Connection, rows: Sequence[Row], facts: Facts, notes: list[Note]
) -> Iterator[Problem]:
    """Yield a problem for each of these stored schedules whose next run is overdue."""
    # A run can be newer than last_fired_at, which older schemas lack altogether.
    suspects = [
        each
        for each in map(timetable_from_row, rows)
        if each.fired_at is None or overdue_schedule.missed_tick(each, facts)
    ]
    suspects.sort(key=lambda each: each.fired_at is None)
    if len(suspects) > SUSPECT_SCHEDULES:
        text = f"only {SUSPECT_SCHEDULES} of {len(suspects):,} schedules that may be overdue were checked"
        notes.append(capped(text))
        del suspects[SUSPECT_SCHEDULES:]
    runs = health.read_last_runs(db, [each.name for each in suspects])
    for each in suspects:
        run = runs.get(each.name)
        language = each.language or (payloads.language_of(run.serialization) if run else None)
        yield from overdue_schedule.find(replace(each, last_run=run, language=language), facts)


def timetable_from_row(row: Row) -> ActiveSchedule:
    return ActiveSchedule(
        row["schedule_name"],
        row["app"],
        row["schedule"],
        row["zone"] or None,
        payloads.language_of(None, row["context"] or ""),
        stored_instant(row["last_fired_at"]),
        workflow_name=row["workflow_name"],
    )


def code_schedules(db: Connection, scope: Scope, notes: list[Note]) -> Iterator[InferredSchedule]:
    """Yield the recent ticks of each schedule that has runs but no row, and so exists only in code."""
    if "workflow_schedules" in db.schema.denied:  # any run might be a stored schedule's
        return
    first_ids, stored = health.read_scheduled_ids(db)
    names = sorted(set(filter(None, map(schedule_of, first_ids))) - stored)
    if len(first_ids) >= health.SCHEDULED_NAMES:
        text = (
            f"schedules in code were looked for only among the first {len(first_ids)} names of scheduled runs"
        )
        notes.append(capped(text, footnote=len(names) < len(stored)))  # routine with one for each customer
    for name, runs in health.read_last_ticks(db, names).items():
        ticks = {time: run for run in runs if (time := _tick(name, run)) <= db.now() + CLOCK_SKEW}
        last = ticks[max(ticks)] if ticks else None
        # The runs of a stored schedule bear its name, and outlive it.
        if last and not last.schedule and scope.includes(last.app):
            yield InferredSchedule(name, last, tuple(sorted(ticks, reverse=True)))


def stopped_in_code(db: Connection, scope: Scope, facts: Facts, notes: list[Note]) -> Iterator[Problem]:
    """Yield a problem for each schedule that exists only in code and has stopped firing."""
    for rhythm in code_schedules(db, scope, notes):
        if any(stopped_code_schedule.find(rhythm, facts, longest_pause=WEEK)):
            earlier = health.read_ticks_from(db, rhythm.name, rhythm.last_run.id, (DAY, WEEK))
            pairs = ([_tick(rhythm.name, run) for run in pair] for pair in earlier if len(pair) == 2)
            pauses = (then - first for first, then in pairs if (rhythm.ticks[0] - first) % DAY == 0)
            yield from stopped_code_schedule.find(replace(rhythm, pauses=tuple(pauses)), facts)


def _tick(name: str, run: Workflow) -> int:
    return instant_of(name, run.id) or int(run.created_at)

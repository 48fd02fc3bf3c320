"""Whether a schedule has missed a tick under every reading of its cron text."""

from collections.abc import Iterator
from functools import lru_cache

from dbos_tui.diagnosis.facts import Facts, rough_duration
from dbos_tui.model.diagnosis import Code, Evidence, Problem, Remedy
from dbos_tui.model.diagnosis_facts import ActiveSchedule
from dbos_tui.model.errors import UsageError
from dbos_tui.model.filters import quote
from dbos_tui.model.thresholds import CLOCK_SKEW
from dbos_tui.model.times import MINUTE
from dbos_tui.model.words import application
from dbos_tui.sdk.cron.expression import Cron
from dbos_tui.sdk.run_ids import time_of_run


@lru_cache(maxsize=2048)
def _due_by(cron: str, language: str | None, zone: str | None, after: int) -> int | None:
    try:
        return Cron(cron, language, zone).surely_due_by(after)
    except UsageError:
        return None  # the Schedules pane says what is wrong with it


def _last_ran(timetable: ActiveSchedule, now: int) -> int | None:
    run = timetable.last_run
    # A clock that lags, or counts whole seconds, stamps a run before the tick that its ID names.
    times = (int(run.created_at), time_of_run(timetable.name, run.id)) if run else ()
    return max(
        (time for time in (timetable.fired_at, *times) if time and time <= now + CLOCK_SKEW), default=None
    )


def missed_tick(timetable: ActiveSchedule, facts: Facts) -> int | None:
    """Return the latest time by which the schedule's next run was due, if that run is overdue."""
    limits = facts.thresholds.of(timetable.workflow_name)
    # No column says when a schedule was created, so one that never ran is judged by the last few minutes.
    after = _last_ran(timetable, facts.now) or (facts.now - limits.silence) // MINUTE * MINUTE
    due = _due_by(timetable.cron, timetable.language, timetable.zone, after)
    return due if due is not None and facts.now - due >= limits.schedule_grace else None


def find(timetable: ActiveSchedule, facts: Facts) -> Iterator[Problem]:
    """Yield a problem if the schedule's next run is overdue."""
    due, last = missed_tick(timetable, facts), _last_ran(timetable, facts.now)
    seen = facts.application_seen(timetable.app, facts.thresholds.silence)
    if due is not None and (last is not None or seen is None):
        yield _problem(facts, timetable, due, last, seen)


def _problem(
    facts: Facts, timetable: ActiveSchedule, due: int, last: int | None, seen: int | None
) -> Problem:
    """Return the problem of an overdue schedule. `seen` is when its application was last active."""
    name, run = timetable.name, timetable.last_run
    who = f"Application {timetable.app}" if timetable.app else "The application"
    history = (
        f"it last ran {facts.ago(last)}, and the run due {rough_duration(due - last)} after that has not come"
        if last
        else f"it has never run, though a run was due {facts.ago(due)}"
    )
    evidence = [
        Evidence(f"By '{timetable.cron}', a run was due by {facts.when(due)}"),
        Evidence(
            f"{who} was last active {facts.ago(seen)}; after a pause or a change, the next run clears this"
            if seen
            else f"{who} has done nothing {facts.lately(facts.thresholds.silence)}"
        ),
    ]
    if run:
        evidence.append(Evidence(f"Its last run, {run.id}, is {run.status}", run.id))
    advice = f"Check that {application(timetable.app)} is running, then run it now"
    return Problem(
        key=f"{Code.SCHEDULE_OVERDUE} {name}",
        code=Code.SCHEDULE_OVERDUE,
        summary=f"Schedule {name} seems overdue: {history}.",
        count=1,
        certain=False,
        evidence=tuple(evidence),
        remedy=Remedy(advice, "schedule trigger", (name,)),
        filter=f"schedule:{quote(name)}",
        schedule=name,
    )

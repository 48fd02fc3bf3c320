"""Schedules with what their cron text means."""

from functools import lru_cache

from dbos_tui import payloads
from dbos_tui.db.queries.schedules.listing import LAST_RUNS, read_schedules, runs_shown
from dbos_tui.model.errors import UsageError
from dbos_tui.model.notes import capped
from dbos_tui.model.resources import Schedule, ScheduleOutlook
from dbos_tui.model.words import count_of, listed
from dbos_tui.present.schedules import SCHEDULE_COLUMNS, schedule_json
from dbos_tui.reads.declaration import Answer, Read, TableOutput
from dbos_tui.reads.inspector import Inspector
from dbos_tui.sdk.cron.expression import Cron
from dbos_tui.sdk.tick_gaps import missed_ticks


def schedules(inspector: Inspector) -> list[ScheduleOutlook]:
    """Return every schedule in scope with its next run and missed ticks."""
    now = inspector.now()
    return [outlook(schedule, now) for schedule in read_schedules(inspector.db, inspector.scope)]


def outlook(schedule: Schedule, now: int) -> ScheduleOutlook:
    """Return a schedule with its cron text in English, its next run and its missed ticks."""
    context = payloads.decode(schedule.context) if schedule.context else None
    by_runs = (payloads.language_of(run.serialization) for run in schedule.runs)
    language = (context.language if context else None) or next(filter(None, by_runs), None)
    try:
        in_words, next_run, zone_is_assumed = _reading(schedule.cron, language, schedule.zone, now)
    except UsageError as error:
        return ScheduleOutlook(schedule, context, language, problem=str(error))
    missed = missed_ticks(
        schedule.name, (schedule.cron, language, schedule.zone), [it.id for it in schedule.runs]
    )
    next_run = None if schedule.paused else next_run
    return ScheduleOutlook(schedule, context, language, in_words, next_run, zone_is_assumed, missed=missed)


@lru_cache(maxsize=4096)
def _reading(
    text: str, language: str | None, zone: str | None, now: int
) -> tuple[str | None, int | None, bool]:
    """Return a cron text in English, its next tick, and whether its zone is assumed.

    It is cached, since thousands of schedules, one for each customer, share a few cron texts.
    """
    cron = Cron(text, language, zone)
    return cron.in_words(), cron.next_after(now), cron.zone_is_assumed


def _answer(inspector: Inspector) -> Answer[ScheduleOutlook]:
    found = schedules(inspector)
    shown = runs_shown(len(found))
    fewer = f"with so many schedules, each shows only its last {count_of(shown, 'run')}"
    return Answer(
        found,
        [capped(fewer, footnote=True)] * (shown < LAST_RUNS),
        "" if found else _empty_message(inspector),
    )


def _empty_message(inspector: Inspector) -> str:
    """Return the message for an empty list, which names any schedules that seem to exist only in code."""
    from dbos_tui.reads.schedules.health import code_schedules  # a listing starts sooner without it

    if names := [each.name for each in code_schedules(inspector.db, inspector.scope, [])]:
        return (
            f"no schedule is stored, but runs suggest some in code ({listed(names)}); `problems` checks those"
        )
    return "there are no schedules"


SCHEDULES = Read(
    ("schedule", "list"),
    "list schedules with their next and last runs",
    _answer,
    TableOutput(SCHEDULE_COLUMNS, schedule_json),
    lists=True,
)

"""The hazards of a backfill: signs that a tick with no stored run has already run."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial

from dbos_tui.actions.pruning.earlier_prunes import pruned_until
from dbos_tui.db.connection import Connection
from dbos_tui.db.queries.schedules.runs import first_or_last_runs
from dbos_tui.db.sql import Row
from dbos_tui.model.hazards import Hazard, HazardKind, WayForward
from dbos_tui.model.target import Target
from dbos_tui.model.times import HOUR, full_time, iso
from dbos_tui.model.words import count_of
from dbos_tui.sdk.run_ids import time_of_run

_MAY_HAVE_RUN = "these ticks may have run already"


def may_have_been_pruned(
    db: Connection, database: Target | None, schedule: Row, missing: Sequence[int]
) -> Iterator[Hazard]:
    """Yield a hazard for ticks before a prune in this machine's log, or before the oldest surviving run."""
    until = pruned_until(database, schedule.get("application_name")) if database else None
    oldest = _oldest_surviving_run(db, schedule["schedule_name"])
    ways = _start_after(max(until or 0, oldest), missing) if oldest is not None else ()
    if until and (earlier := sum(tick < until for tick in missing)):
        why = f"a prune up to {full_time(until)} may have removed the runs of {count_of(earlier, 'tick')}"
    elif oldest is None:
        why = "no run of this schedule survives, so retention may have removed their runs"
    elif earlier := sum(tick < oldest for tick in missing):
        why = (
            f"retention may have removed the runs of {count_of(earlier, 'tick')}"
            f" before the oldest surviving run, of {full_time(oldest)}"
        )
    else:
        return
    yield Hazard(HazardKind.DUPLICATE, _MAY_HAVE_RUN, why, ways)


def may_have_run_off_tick(
    strays: Mapping[int, str], missing: Sequence[int], *, zone_was_given: bool
) -> Iterator[Hazard]:
    """Yield a hazard that a backfill may repeat work, if past runs have times that the cron does not
    give.

    `strays` maps those times to the runs' IDs, and `missing` has the times to be backfilled.
    """
    if not strays:
        return
    why = f"{count_of(len(strays), 'run')} fell on no tick, such as {strays[min(strays)]}"
    if zone_was_given:
        why += ", so --timezone may be wrong"
    elif any(tick + shift in strays for tick in missing for shift in (-HOUR, HOUR)):
        # Python 2 misplaces a tick so when daylight saving has changed since the one before.
        why += ", but an hour off one, and may be that tick's"
    else:
        why += ", so the cron text or zone may have changed since"
    ways = () if zone_was_given else _start_after(max(strays) + HOUR, missing)
    yield Hazard(HazardKind.DUPLICATE, _MAY_HAVE_RUN, why, ways)


def _oldest_surviving_run(db: Connection, name: str) -> int | None:
    """Return the time of the schedule's oldest run that is still stored, or None."""
    # An old run that is stuck, failed or forked may have been spared, and vouches for nothing after it.
    oldest_runs = partial(first_or_last_runs, db, name, newest=False)
    runs = oldest_runs(plain=True) or oldest_runs(finished=True) or oldest_runs()
    times = (time_of_run(name, run.workflow_id) for run in runs)
    return min((time for time in times if time is not None), default=None)


def _start_after(time: int, missing: Sequence[int]) -> tuple[WayForward, ...]:
    """Return a suggestion to backfill with `--start` at `time`, or none if no missing tick is later."""
    later = WayForward("to run only the later ticks", {"start": str(iso(time))})
    return (later,) if missing[-1] > time else ()

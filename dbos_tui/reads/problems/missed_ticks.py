"""The active schedules whose last runs have a gap."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import islice

from dbos_tui.db.queries.schedules.health import read_run_ids, select_work_between
from dbos_tui.db.sql import Row
from dbos_tui.diagnosis.facts import Facts
from dbos_tui.model.diagnosis import Problem
from dbos_tui.model.diagnosis_facts import ActiveSchedule
from dbos_tui.model.resources import MissedTicks
from dbos_tui.model.times import HOUR, MINUTE
from dbos_tui.reads.action_log import LogUnusable, entries_about
from dbos_tui.reads.inspector import Inspector
from dbos_tui.reads.problems.rules import missed_ticks as rule
from dbos_tui.reads.schedules.health import timetable_from_row
from dbos_tui.sdk.tick_gaps import CronSpec, cron_of, missed_ticks

MOST_TICKS = 200  # of one schedule
TICKS_IN_ALL = 4_000
TICKS_BEFORE = 3  # that show what the schedule did before the time that is checked
GAPS_CHECKED = 5  # of one schedule
READ_ALL_EVERY = 2 * MINUTE


class TickWatch:
    """Checks schedules for missed ticks: all every few minutes, and those with a gap at each poll."""

    def __init__(self) -> None:
        self._read_all_at = 0
        self._with_gaps: set[str] = set()

    def problems(self, inspector: Inspector, rows: Sequence[Row], facts: Facts) -> Iterator[Problem]:
        reads_all = not 0 <= facts.now - self._read_all_at < READ_ALL_EVERY
        wanted = [it for it in map(timetable_from_row, rows) if reads_all or it.name in self._with_gaps]
        gaps = _read_gaps(inspector, wanted, facts, min(MOST_TICKS, TICKS_IN_ALL // max(len(rows), 1)))
        self._with_gaps = {timetable.name for timetable in gaps}
        if reads_all:
            self._read_all_at = facts.now
        for timetable, own in gaps.items():
            cron = cron_of(_spec(timetable))
            yield rule.problem(timetable, own, facts, needs_zone=bool(cron and cron.zone_is_assumed))


def _spec(timetable: ActiveSchedule) -> CronSpec:
    return timetable.cron, timetable.language, timetable.zone


def _read_gaps(
    inspector: Inspector, timetables: Sequence[ActiveSchedule], facts: Facts, most: int
) -> dict[ActiveSchedule, list[MissedTicks]]:
    def ticks_to_read(timetable: ActiveSchedule) -> int:
        look_back = facts.thresholds.of(timetable.workflow_name).look_back
        return _count_ticks(_spec(timetable), (facts.now - look_back) // HOUR * HOUR, look_back + HOUR, most)

    db = inspector.db
    ids = read_run_ids(db, {each.name: ticks_to_read(each) + TICKS_BEFORE for each in timetables})
    found = [
        (each, gap)
        for each in timetables
        for gap in missed_ticks(each.name, _spec(each), ids[each.name])[-GAPS_CHECKED:]
        if rule.is_worth_reporting(gap, each, facts) and not _was_paused_here(inspector, each.name, gap)
    ]
    # If its application was at work well inside the gap, the schedule was paused or changed on purpose.
    margin = facts.thresholds.grace
    worked = db.run([select_work_between(db, it.app, *_middle_of(gap, margin)) for it, gap in found])
    gaps: dict[ActiveSchedule, list[MissedTicks]] = {}
    for (timetable, gap), work in zip(found, worked, strict=True):
        if not work:
            gaps.setdefault(timetable, []).append(gap)
    return gaps


def _middle_of(gap: MissedTicks, margin: int) -> tuple[int, int]:
    """Return a gap's start and end, moved inward by up to `margin` ms to leave out shutdown and start-up."""
    margin = min(margin, (gap.last - gap.first) // 4)
    return gap.first + margin, gap.last - margin


def _was_paused_here(inspector: Inspector, name: str, gap: MissedTicks) -> bool:
    """Return whether this machine's action log shows that the schedule was resumed during the gap."""
    with suppress(LogUnusable):  # the check for lost pauses says so
        return any(
            entry.action == "schedule resume" and entry.is_about(inspector.target)
            for entry in entries_about("schedule")
            if name in entry.targets and gap.after < entry.time < gap.before
        )
    return False


@lru_cache(maxsize=1_024)
def _count_ticks(spec: CronSpec, start: int, length: int, most: int) -> int:
    cron = cron_of(spec)
    return sum(1 for _ in islice(cron.ticks(start, start + length), most)) if cron else 0

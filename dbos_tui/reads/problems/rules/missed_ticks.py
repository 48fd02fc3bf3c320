"""Ticks that a schedule skipped while its application was down. The SDKs do not run them later by default."""

from collections.abc import Sequence

from dbos_tui.diagnosis.facts import Facts, rough_duration
from dbos_tui.model.diagnosis import Code, Evidence, Problem, Remedy
from dbos_tui.model.diagnosis_facts import ActiveSchedule
from dbos_tui.model.filters import quote
from dbos_tui.model.resources import MissedTicks
from dbos_tui.model.times import full_time, iso
from dbos_tui.model.words import application, count_of

# A schedule that fires every few seconds loses a tick or two in any restart.
LEAST_IN_A_SHORT_GAP = 5


def is_worth_reporting(gap: MissedTicks, timetable: ActiveSchedule, facts: Facts) -> bool:
    """Return whether a gap in a schedule's runs is large enough and recent enough to report."""
    limits = facts.thresholds.of(timetable.workflow_name)
    matters = gap.count >= LEAST_IN_A_SHORT_GAP or gap.before - gap.after >= limits.schedule_grace
    return matters and facts.now - gap.before < limits.look_back


def problem(
    timetable: ActiveSchedule, gaps: Sequence[MissedTicks], facts: Facts, *, needs_zone: bool
) -> Problem:
    """Return the problem that a schedule missed runs, for the last of `gaps`, which are oldest first."""
    name, gap = timetable.name, gaps[-1]
    missed = ("at least " if gap.count_capped else "") + count_of(gap.count, "tick")
    evidence = [
        Evidence(
            f"No tick of '{timetable.cron}' ran between {full_time(gap.after)} and {full_time(gap.before)}",
            filter=f"schedule:{quote(name)}",
        ),
        Evidence(
            f"No work of {application(timetable.app)} was seen to end then; a pause would look the same"
        ),
    ]
    if earlier := gaps[:-1]:
        evidence.append(
            Evidence(f"It has {count_of(len(earlier), 'earlier gap')}, listed once this one is filled")
        )
    return Problem(
        key=f"{Code.MISSED_TICKS} {name}",
        code=Code.MISSED_TICKS,
        summary=f"Schedule {name} missed {missed} in a gap of {rough_duration(gap.before - gap.after)}"
        f" that ended {facts.ago(gap.before)}, probably while {application(timetable.app)} was down.",
        count=gap.count,
        certain=False,
        evidence=tuple(evidence),
        remedy=Remedy(
            "If those runs are still wanted, backfill them",
            "schedule backfill",
            (name,),
            {"start": str(iso(gap.after)), "end": str(iso(gap.before))},
            blanks=("--timezone=ZONE",) * needs_zone,
        ),
        filter=f"schedule:{quote(name)}",
        schedule=name,
        count_capped=gap.count_capped,
        ongoing=False,
    )

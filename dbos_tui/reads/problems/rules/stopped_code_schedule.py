"""A schedule that exists only in code, known by the IDs of its runs, and that has stopped."""

from collections.abc import Iterator
from itertools import pairwise
from statistics import median_low

from dbos_tui.diagnosis.facts import Facts, rough_duration
from dbos_tui.model.diagnosis import Code, Evidence, Problem, Remedy
from dbos_tui.model.diagnosis_facts import InferredSchedule
from dbos_tui.model.filters import quote
from dbos_tui.model.words import application

LEAST_TICKS = 3


def find(rhythm: InferredSchedule, facts: Facts, longest_pause: int = 0) -> Iterator[Problem]:
    """Yield a problem if a schedule's runs have stopped for longer than any of its earlier gaps.

    `longest_pause` extends the look-back time, for a first check before the schedule's pauses are read.
    """
    gaps = [later - earlier for later, earlier in pairwise(rhythm.ticks)]
    limits = facts.limits(rhythm.last_run)
    if len(rhythm.ticks) >= LEAST_TICKS:
        due = rhythm.ticks[0] + max(*gaps, *rhythm.pauses)
        if limits.schedule_grace <= facts.now - due < limits.look_back + longest_pause:
            yield _problem(facts, rhythm, median_low(gaps), due)


def _problem(facts: Facts, rhythm: InferredSchedule, period: int, due: int) -> Problem:
    name, run, ticks = rhythm.name, rhythm.last_run, rhythm.ticks
    return Problem(
        key=f"{Code.SCHEDULE_OVERDUE} {name}",
        code=Code.SCHEDULE_OVERDUE,
        summary=f"Schedule {name} seems to have stopped: it ran every {rough_duration(period)},"
        f" and last ran {facts.ago(ticks[0])}.",
        count=1,
        certain=False,
        evidence=(
            Evidence(
                f"It has no row in the database; its interval is inferred from its last {len(ticks)} runs"
            ),
            Evidence(f"A run was due by {facts.when(due)}"),
            Evidence(f"Its last run, {run.id}, is {run.status}", run.id),
        ),
        remedy=Remedy(f"Check that {application(run.app)} is running, and that its code has this schedule"),
        filter=f"schedule:{quote(name)}",
        schedule=name,
    )

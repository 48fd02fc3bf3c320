"""The columns of the Problems pane, the row that its cursor starts on, and the notes on a failure group."""

import json
from collections.abc import Iterable, Iterator, Sequence

from dbos_tui.model.diagnosis import FailureGroup, Problem
from dbos_tui.model.words import short_version
from dbos_tui.present.diagnosis import NO_STEP, PROBLEM_COUNT, problem_label
from dbos_tui.present.failure_states import (
    episodes_text,
    failure_state,
    retries_text,
    retry_outcomes,
    short_state,
    successes_text,
)
from dbos_tui.text.columns import Clock, Column, Tone, Toned
from dbos_tui.text.units import sparkline
from dbos_tui.tui import routes
from dbos_tui.tui.kit.notes import Paragraph
from dbos_tui.tui.views.findings import way_notes

IGNORE_LABEL = "Expected?"
LEAST_IN_AN_OUTAGE = 10
ROWS_IN_VIEW = 5  # on the smallest screen


def _label(problem: Problem, clock: Clock) -> Toned:
    """Return a problem's label in the list: its code, or for a failure group a state such as "still
    failing".
    """
    if (group := problem.failures) is None:
        return problem_label(problem) if problem.ongoing else problem_label(problem)._replace(tone=Tone.MUTED)
    if not group.unretried_ids and group.retrying:
        return Toned("● retrying", Tone.BUSY)
    if not group.unretried_ids:
        return Toned("· retried", Tone.MUTED) if group.failed_again else Toned("✓ recovered", Tone.GOOD)
    state = short_state(group, clock.now)
    if problem.remedy is None:
        return Toned(f"· {state}", Tone.MUTED)
    return Toned(f"✗ {state}", Tone.BAD if group.ongoing else Tone.WARN)


def _since(problem: Problem, _: Clock) -> Toned:
    group = problem.failures
    return Toned(
        (retry_outcomes(group) or successes_text(group)) if group else "" if problem.ongoing else "stopped",
        Tone.MUTED,
    )


COLUMNS: tuple[Column[Problem], ...] = (
    Column("PROBLEM", _label),
    PROBLEM_COUNT,
    Column("SUMMARY", lambda problem, _: problem.summary, least=40, most=300),
    Column("SINCE THEN", _since, drop_priority=1),
)


def outage_to_retry(rows: Sequence[Problem]) -> Problem | None:
    """Return the failure group on which the cursor should start, or None if no group needs a retry.

    That is the first with many workflows to retry, or else the first that is near the top of the list.
    """
    groups = [row for row in rows if row.failures and row.remedy and row.unrepaired]
    large = (row for row in groups if row.unrepaired >= LEAST_IN_AN_OUTAGE)
    return next(large, None) or next((row for row in groups if row in rows[:ROWS_IN_VIEW]), None)


def ignore_line(ignored: Sequence[str], group: FailureGroup) -> str:
    """Return the line for config.toml's [problems] table that also ignores this group."""
    return f"ignore = {json.dumps([*ignored, group.filter], ensure_ascii=False)}"


def group_notes(
    problem: Problem, group: FailureGroup, traits: Iterable[Paragraph], clock: Clock, ignored: Sequence[str]
) -> Iterator[Paragraph]:
    """Yield the detail paragraphs of a failure group. `traits` say what its workflows have in common."""
    yield Paragraph("Error", group.error, Tone.BAD)
    yield Paragraph("State", failure_state(group, clock.now), Tone.BAD if group.ongoing else Tone.PLAIN)
    if group.retried:
        yield Paragraph("Retries", retries_text(group))
    if problem.remedy:
        yield from way_notes(problem.remedy)
    yield from traits
    yield Paragraph("Where", f"{group.workflow_name}, at {group.step_name or NO_STEP}")
    seen = f"{clock.short(group.first_seen)} to {clock.short(group.last_seen)}"
    yield Paragraph("When", f"{seen}  {sparkline(group.activity)}")
    if episodes := episodes_text(group, clock.now):
        yield Paragraph("", episodes)
    yield Paragraph(
        "Count",
        f"{group.count:,}"
        + (f", on {', '.join(map(short_version, group.versions))}" if group.versions else ""),
    )
    yield Paragraph("Filter", group.filter, open=routes.ListWorkflows(group.filter))
    advice = f"Under [problems] in config.toml, write {ignore_line(ignored, group)} (y copies it)"
    yield Paragraph(IGNORE_LABEL, advice, Tone.MUTED)

"""Verdicts, problems and failure groups as columns and as JSON."""

from collections.abc import Iterator

from dbos_tui.model.diagnosis import Evidence, FailureGroup, Failures, Problem, Reason, Remedy, Verdict
from dbos_tui.model.times import iso
from dbos_tui.model.words import count_of
from dbos_tui.model.workflow import Workflow
from dbos_tui.present.failure_states import failure_state, retry_outcomes
from dbos_tui.present.json_documents import Document
from dbos_tui.text.columns import Clock, Column, Tone, Toned
from dbos_tui.text.safe import safe
from dbos_tui.text.units import sparkline

HEALTHY = "Healthy: nothing needs attention."
NO_STEP = "(no step)"


def problem_label(problem: Problem) -> Toned:
    """Return a problem's code after a glyph that says whether it is certain."""
    return Toned(f"✗ {problem.code}", Tone.BAD) if problem.certain else Toned(f"? {problem.code}", Tone.WARN)


def _state_of(group: FailureGroup, clock: Clock) -> Toned:
    return Toned(failure_state(group, clock.now), Tone.BAD if group.ongoing else Tone.MUTED)


PROBLEM_COUNT: Column[Problem] = Column(
    "COUNT", lambda p, _: f"{p.count:,}{'+' if p.count_capped else ''}", right=True
)
PROBLEM_COLUMNS: tuple[Column[Problem], ...] = (
    Column("PROBLEM", lambda p, _: problem_label(p)),
    PROBLEM_COUNT,
    Column("SUMMARY", lambda p, _: p.summary, least=24, most=300),
    Column(
        "STATE",
        lambda p, clock: _state_of(p.failures, clock) if p.failures else "",
        least=16,
        drop_priority=1,
    ),
)


def _error_of(group: FailureGroup, _: Clock) -> str | Toned:
    """Return a failure group's error, prefixed with "(retried)" if all its workflows were retried."""
    return group.error if group.unretried_ids else Toned(f"(retried) {group.error}", Tone.MUTED)


FAILURE_COLUMNS: tuple[Column[FailureGroup], ...] = (
    Column("COUNT", lambda g, _: Toned(f"{g.count:,}", Tone.BAD), right=True),
    Column("WORKFLOW", lambda g, _: g.workflow_name, least=12, most=40),
    Column("STEP", lambda g, _: g.step_name or Toned(NO_STEP, Tone.MUTED), least=10, most=32),
    Column("ERROR", _error_of, least=24, most=200),
    Column("STATE", _state_of, least=16, most=60),
    Column("FIRST", lambda g, clock: clock.short(g.first_seen), drop_priority=4),
    Column("LAST", lambda g, clock: clock.short(g.last_seen), drop_priority=2),
    Column("WHEN", lambda g, _: Toned(sparkline(g.activity), Tone.BAD), drop_priority=3),
    Column(
        "VERSIONS", lambda g, _: Toned(", ".join(g.versions), Tone.MUTED), least=10, most=24, drop_priority=5
    ),
    Column("RETRIED", lambda g, _: retry_outcomes(g), drop_priority=1),
    Column("FILTER", lambda g, _: Toned(g.filter, Tone.MUTED), drop_priority=1),
)


def failures_read_text(failures: Failures, clock: Clock) -> str:
    """Return a phrase that says how many failures were read, and back to when if there are more."""
    total = count_of(sum(group.count for group in failures.groups) + failures.ignored, "failure")
    if failures.complete or failures.read_back_to is None:
        return f"{total} in all"
    return f"the newest {total}, back to {clock.short(failures.read_back_to)}"


def _evidence_and_remedy(finding: Reason | Problem) -> Iterator[str]:
    """Yield the lines of a finding's evidence and remedy, with any commands."""
    for evidence in finding.evidence:
        yield f"  - {safe(evidence.text)}" + (
            f" (filter: {safe(evidence.filter)})" if evidence.filter else ""
        )
    if remedy := finding.remedy:
        yield f"  → {safe(remedy.text)}"
        if remedy.command:
            yield f"    {remedy.command}"
        for way in remedy.ways:
            yield f"  → {safe(way_label(way))}"
            if way.command:
                yield f"    {way.command}"


def way_label(way: Remedy) -> str:
    """Return the text that says when an alternative remedy is safe to use, with its first letter
    capitalised.
    """
    return way.text[0].upper() + way.text[1:]


def verdict_lines(verdict: Verdict) -> Iterator[str]:
    """Yield a verdict's sentence, then each reason with its evidence and remedy."""
    yield safe(verdict.sentence)
    for reason in verdict.reasons:
        again = "" if reason.summary == verdict.sentence else f": {safe(reason.summary)}"
        yield f"\n{reason.heading or reason.code}{'' if reason.certain else ' (inferred)'}{again}"
        yield from _evidence_and_remedy(reason)


def evidence_lines(problems: list[Problem], _: Clock) -> Iterator[str]:
    """Yield each problem's summary with its evidence and remedy."""
    for index, problem in enumerate(problems):
        yield from [""] if index else []
        yield f"{problem.code}: {safe(problem.summary)}"
        yield from _evidence_and_remedy(problem)


def _evidence_json(evidence: Evidence) -> Document:
    return {
        "text": evidence.text,
        "workflow_id": evidence.workflow_id,
        "queue_name": evidence.queue,
        "filter": evidence.filter,
    }


def _finding_json(finding: Reason | Problem) -> Document:
    remedy = finding.remedy
    return {
        "code": finding.code.value,
        "summary": finding.summary,
        "certain": finding.certain,
        "evidence": list(map(_evidence_json, finding.evidence)),
        "remedy": remedy
        and {
            "text": remedy.text,
            "action": remedy.action,
            "targets": list(remedy.targets),
            "options": dict(remedy.options),
            "command": remedy.command,
            "ways": [{"condition": way.text, "command": way.command} for way in remedy.ways],
        },
    }


def verdict_json(workflow: Workflow, verdict: Verdict) -> Document:
    return {
        "workflow_id": workflow.id,
        "status": workflow.status,
        "verdict": verdict.sentence,
        "starts_in_seconds": None if verdict.starts_in is None else round(verdict.starts_in / 1000),
        "reasons": [{**_finding_json(reason), "trouble": reason.trouble} for reason in verdict.reasons],
    }


def problem_json(problem: Problem) -> Document:
    return {
        **_finding_json(problem),
        "count": problem.count,
        "count_capped": problem.count_capped,
        "ongoing": problem.ongoing,
        "filter": problem.filter,
        "workflow_ids": list(problem.workflow_ids),
        "schedule_name": problem.schedule,
    }


def failure_group_json(group: FailureGroup) -> Document:
    return {
        "workflow_name": group.workflow_name,
        "step_name": group.step_name,
        "error_type": group.error_type,
        "message": group.message,
        "count": group.count,
        "first_seen": iso(group.first_seen),
        "last_seen": iso(group.last_seen),
        "versions": list(group.versions),
        "ongoing": group.ongoing,
        "successes_since": group.successes_since,
        "successes_capped": group.successes_capped,
        "episodes": [
            {"first_seen": iso(each.began), "last_seen": iso(each.last_failure), "count": each.count}
            for each in group.episodes
        ],
        "retried": group.retried,
        "recovered": group.recovered,
        "failed_again": group.failed_again,
        "retrying": group.retrying,
        "workflow_ids": list(group.workflow_ids),
        "filter": group.filter,
    }

"""Groups the troubling findings about unfinished workflows into problems."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from dbos_tui.diagnosis.facts import Facts
from dbos_tui.diagnosis.finding import Finding
from dbos_tui.diagnosis.progress import last_progress_at
from dbos_tui.diagnosis.rules import not_dequeued
from dbos_tui.diagnosis.unfinished_verdict import findings_for
from dbos_tui.model import status
from dbos_tui.model.diagnosis import Code, Evidence, Problem
from dbos_tui.model.diagnosis_facts import Cohort
from dbos_tui.model.filters import quote
from dbos_tui.model.words import count_of
from dbos_tui.model.workflow import Workflow

_HOLD_SLOTS = (Code.OLD_VERSION, Code.EXECUTOR_SILENT, Code.STALLED)
_ONE_AT_A_TIME = ("workflow send",)


def stuck_work(cohorts: Iterable[Cohort], facts: Facts) -> list[Problem]:
    """Return one problem for each cause that holds up some of these unfinished workflows."""
    shared: dict[str, list[tuple[Finding, Cohort]]] = defaultdict(list)
    for cohort in sorted(
        cohorts, key=lambda each: (last_progress_at(each.example, None, facts.now), each.ids[0])
    ):
        for found in _trouble(cohort.example, facts):
            subject = (cohort.example.app, found.subject, found.partition is not None, type(found).__name__)
            shared[f"{found.code} {subject!r}"].append((found, cohort))
    return [_problem(key, members, facts) for key, members in shared.items()]


def _trouble(workflow: Workflow, facts: Facts) -> list[Finding]:
    """Return the workflow's findings that are trouble, without those that another one explains."""
    found = [each for each in findings_for(workflow, facts) if each.trouble]
    if {each.code for each in found} == {Code.QUEUE_FULL}:
        silent = not_dequeued.find(workflow, facts, facts.limits(workflow).silence)
        found += (each for each in silent if each.code is Code.APP_INACTIVE)
    return [each for each in found if not any(each.code in other.explains for other in found)]


def _problem(key: str, members: Sequence[tuple[Finding, Cohort]], facts: Facts) -> Problem:
    """Return the problem that these findings share, worded for the workflow that has waited longest."""
    first, capped = members[0][0], any(cohort.capped for _, cohort in members)
    ids = tuple(dict.fromkeys(each for _, cohort in members for each in cohort.ids))
    workflow, words = first.workflow, first.words()
    slots = {found.workflow.queue for found, _ in members if found.workflow.status == status.PENDING}
    held = sorted(facts.loads.keys() & slots) if first.code in _HOLD_SLOTS else []
    remedy = words.remedy
    is_for_each = first.remedy_is_for_each and remedy is not None and remedy.action not in _ONE_AT_A_TIME
    if remedy and is_for_each and remedy.targets == (workflow.id,):
        remedy = replace(remedy, targets=ids)
    whose = ("At least " if capped else "") + count_of(len(ids), "workflow")
    if workflow.app and not first.names_owner and len({version.app for version in facts.versions}) > 1:
        whose += f" of {workflow.app}"
    others = len({found.partition for found, _ in members}) - 1
    likewise = f" Likewise {count_of(others, 'other partition')}." if others else ""
    owner = f" app:{quote(workflow.app or '')}" if facts.features.owners else ""
    return Problem(
        key=key,
        code=first.code,
        summary=f"{whose} {words.together}{likewise}",
        count=len(ids),
        certain=first.certain and not first.alarm_is_inferred,
        evidence=(
            *words.evidence,
            *(Evidence(f"They hold slots on queue {queue}", queue=queue) for queue in held),
            Evidence(f"For example {workflow.id or quote('')}: {words.summary}", workflow.id),
        ),
        remedy=remedy,
        workflow_ids=ids,
        filter=words.filter and words.filter + owner,
        schedule=words.schedule,
        count_capped=capped,
    )


def worst_first(problems: Sequence[Problem]) -> tuple[Problem, ...]:
    """Return the problems that are still happening first, then the largest, then the most serious kind."""
    return tuple(sorted(problems, key=lambda it: (not it.ongoing, -it.unrepaired, it.code.rank, it.key)))

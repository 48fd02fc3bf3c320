"""Every finding that holds for one unfinished workflow, and the verdict that they add up to."""

from collections.abc import Sequence
from dataclasses import replace

from dbos_tui.diagnosis.facts import Facts
from dbos_tui.diagnosis.finding import Finding
from dbos_tui.diagnosis.rules import (
    deadline,
    deadlock,
    locked,
    never_started,
    not_dequeued,
    old_version,
    queues,
    recovery_loop,
    silent_executor,
    stalled,
    unregistered,
    waits,
)
from dbos_tui.diagnosis.rules.queue_position import BehindOthers, NextInLine, StartEstimate
from dbos_tui.model import status
from dbos_tui.model.diagnosis import Code, Evidence, Reason, Verdict
from dbos_tui.model.diagnosis_facts import QueuePosition
from dbos_tui.model.words import listed
from dbos_tui.model.workflow import Workflow

RULES = (
    unregistered,
    old_version,
    silent_executor,
    deadline,
    queues,
    waits,
    recovery_loop,
    never_started,
    stalled,
)

_NEVER_TAKEN = (Code.QUEUE_UNKNOWN, Code.PARTITION_KEY_MISSING)


def findings_for(workflow: Workflow, facts: Facts) -> list[Finding]:
    """Run every rule on a workflow, and return the findings that no other finding overrules."""
    found = [finding for rule in RULES for finding in rule.find(workflow, facts)]
    found += [locked_in for each in found for locked_in in deadlock.find(each)]
    if workflow.status == status.ENQUEUED and all(map(_explains_nothing, found)):
        allowed = not_dequeued.allowed_wait(workflow, facts)
        found += list(locked.find(workflow, facts)) or not_dequeued.find(workflow, facts, allowed)
    return [each for each in found if not any(each.code in other.overrules for other in found)]


def is_unhindered(workflow: Workflow, facts: Facts) -> bool:
    """Return whether no diagnosis rule finds a reason for the workflow to wait."""
    return all(_explains_nothing(finding) for rule in RULES for finding in rule.find(workflow, facts))


def _explains_nothing(finding: Finding) -> bool:
    """Return whether the finding is only that the workflow is on an old version that still runs."""
    return finding.code is Code.OLD_VERSION and not finding.trouble


def verdict_on(
    workflow: Workflow, facts: Facts, line: QueuePosition | None, estimate: StartEstimate | None
) -> Verdict:
    """Return the verdict on an unfinished workflow: all its reasons, the most important first."""
    found = findings_for(workflow, facts)
    if line and line.ahead and not any(each.code in _NEVER_TAKEN and each.certain for each in found):
        found.append(BehindOthers(workflow, facts, line, certain=line.exact, trouble=False))
    found.sort(key=lambda each: (not each.trouble, _explains_nothing(each), each.precedence))
    unhindered = NextInLine if workflow.status == status.ENQUEUED else stalled.Running
    reasons = [each.reason() for each in found or [unhindered(workflow, facts, certain=False, trouble=False)]]
    if estimate:
        reasons[0] = replace(reasons[0], summary=f"{reasons[0].summary} {estimate}")
    return Verdict(reasons[0].summary, tuple(reasons), estimate.starts_in if estimate else None)


def with_child_verdict(verdict: Verdict, path: Sequence[Workflow], last: Verdict) -> Verdict:
    """Return a parent's verdict extended with why the descendant that it awaits has not finished.

    `path` is the chain of children under it, and `last` the verdict on the last of them.
    """
    child, cause = path[-1], last.reasons[0]
    via = f" (through {listed([each.id for each in path[:-1]], 2)})" if len(path) > 1 else ""
    steps_down = tuple(Evidence(f"{each.id} is {each.status}", each.id) for each in path[1:])

    causes = (
        *(Evidence(f"{child.id}: {each.code}", child.id) for each in last.reasons),
        *(replace(each, text=f"{child.id}: {each.text}") for each in cause.evidence),
    )

    def extended(reason: Reason) -> Reason:
        verb = "is" if reason.certain else "is probably"
        return replace(
            reason,
            summary=f"It {verb} waiting for {child.id}{via}: {cause.summary[0].lower()}{cause.summary[1:]}",
            evidence=(*reason.evidence, *steps_down, *causes),
            trouble=cause.trouble,
            remedy=cause.remedy,
        )

    reasons = [extended(r) if r.code is Code.WAITING_CHILD else r for r in verdict.reasons]
    if cause.code is Code.DEADLOCK:  # the parent is a part of it
        (waiting,) = (each for each in reasons if each.code is Code.WAITING_CHILD)
        reasons = [replace(waiting, code=Code.DEADLOCK) if each is waiting else each for each in reasons]
    return Verdict(reasons[0].summary, tuple(reasons))

"""The failures that are still news. A parent that failed because its child did is the same failure."""

from collections import defaultdict
from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import replace

from dbos_tui.diagnosis.facts import rough
from dbos_tui.diagnosis.failure_groups import Failure
from dbos_tui.model import status
from dbos_tui.model.diagnosis import Code, Evidence, FailureGroup, Failures, Problem, Remedy
from dbos_tui.model.thresholds import Thresholds
from dbos_tui.model.words import count_of, listed, sampled


def find(
    failures: Failures,
    members: Mapping[str, Failure],
    cancelled: Container[str],
    now: int,
    thresholds: Thresholds,
) -> Iterator[Problem]:
    """Largest first. A group is over once it is old, or all of it has been retried.

    `cancelled` are those of the `children_elsewhere` that are cancelled now.
    """
    above = _failed_with(members)
    for group in failures.groups:
        own = [each for each in group.workflow_ids if members[each].cause.child_id not in members]
        # A retry of a parent restarts its failed children, and not the other way round.
        family = [each for each in _up_from(own, above) if not members[each].retried]
        targets = [each for each in family if each not in above]
        if targets and now - group.last_seen < thresholds.of(group.workflow_name).look_back:
            problem = _problem(group, targets, _groups_of(family, failures.groups), failures, now)
            left = [members[each] for each in own if not members[each].retried]
            problem = _with_cancelled_children(problem, left, cancelled)
            problem = _with_changed_code(_with_handled(problem, left, above, members), left)
            yield _with_framework(problem, left)


def children_elsewhere(members: Mapping[str, Failure], now: int, thresholds: Thresholds) -> list[str]:
    """Those that a fresh failure came from, and that are not among the failures themselves."""
    return [
        child
        for each in members.values()
        if (child := each.cause.child_id) and child not in members and not each.retried
        if now - each.failed_at < thresholds.of(each.name).look_back
    ]


def _with_cancelled_children(problem: Problem, left: Sequence[Failure], cancelled: Container[str]) -> Problem:
    """A retry leaves their parents until they are resumed."""
    children = [child for each in left if (child := each.cause.child_id) and child in cancelled]
    if not children:
        return problem
    text = f"{len(children):,} failed on a cancelled child, such as {children[0]}, and retry leaves those"
    advice = "If the children should not have been cancelled, resume them, and then retry these"
    remedy = Remedy(advice, "workflow resume", tuple(dict.fromkeys(children)))
    return replace(
        problem,
        evidence=(*problem.evidence, Evidence(text, children[0])),
        remedy=remedy if len(children) == len(left) else problem.remedy,
    )


def _with_framework(problem: Problem, left: Sequence[Failure]) -> Problem:
    """Return the problem with its framework's own remedy, if a retry is refused there."""
    hazard = left[0].cause.instead_of_retry if left else None
    if hazard is None or (problem.remedy and problem.remedy.action == "workflow resume"):
        return problem
    return replace(
        problem,
        evidence=(*problem.evidence, Evidence(f"A retry skips these: {hazard.summary}")),
        remedy=Remedy(f"Once the cause is fixed, {hazard.ways[0].condition}"),
    )


def _with_changed_code(problem: Problem, left: Sequence[Failure]) -> Problem:
    """No command: the retry that would work repeats steps, which is for a person to weigh."""
    parted = [each for each in left if each.cause.parts_at is not None]
    if not parted:
        return problem
    first, number = parted[0].id, parted[0].cause.parts_at
    text = f"The code no longer matches the recorded steps, as from step {number} of {first}"
    remedy = Remedy(
        "A plain retry leaves these: workflow why gives the --step to restart at, and what it would repeat"
    )
    return replace(
        problem,
        evidence=(*problem.evidence, Evidence(text, first)),
        remedy=remedy if len(parted) == len(left) else problem.remedy,
    )


def _with_handled(
    problem: Problem,
    left: Sequence[Failure],
    above: Mapping[str, Sequence[str]],
    members: Mapping[str, Failure],
) -> Problem:
    """A retry leaves what was compensated, by the workflow or by one above it."""
    lines = {each.id: _up_from([each.id], above) for each in left}
    handlers = {each: [it for it in line if members[it].cause.was_handled] for each, line in lines.items()}
    if not (went_on := list(dict.fromkeys(it for own in handlers.values() for it in own))):
        return problem
    text = f"{len(went_on):,} ran more steps after failing, as a compensation would, and retry leaves those"
    evidence = (*problem.evidence, Evidence(f"{text}: {sampled(went_on)}", went_on[0]))
    spared = set(_up_from(went_on, above))
    remedy = problem.remedy
    if all(handlers.values()):
        remedy = Remedy("See whether those steps dealt with it; if so, fix the cause and let these be")
    elif remedy and (rest := tuple(each for each in remedy.targets if each not in spared)):
        remedy = replace(remedy, targets=rest)
    return replace(problem, evidence=evidence, remedy=remedy)


def _failed_with(members: Mapping[str, Failure]) -> dict[str, list[str]]:
    """For each failed child, those that its failure or a sibling's ended."""
    above = defaultdict(list)
    for each in members.values():
        if each.cause.child_id in members:
            above[str(each.cause.child_id)].append(each.id)
    for each in members.values():
        parent = members.get(each.parent_id or "")
        if parent and parent.cause.child_id in members and each.id not in above:
            above[each.id].append(parent.id)
    return above


def _up_from(ids: Sequence[str], above: Mapping[str, Sequence[str]]) -> list[str]:
    reached, seen = list(ids), set(ids)
    for each in reached:
        parents = [parent for parent in above.get(each, ()) if parent not in seen]
        seen.update(parents)
        reached += parents
    return reached


def _problem(
    group: FailureGroup, targets: Sequence[str], exact: str | None, failures: Failures, now: int
) -> Problem:
    place = f" at {group.step_name}" if group.step_name else ""
    first, last = (rough(now - time) for time in (group.first_seen, group.last_seen))
    evidence = [
        Evidence(f"The newest, {group.workflow_ids[0]}, failed {last} ago", group.workflow_ids[0]),
        Evidence(f"The first, {group.workflow_ids[-1]}, failed {first} ago", group.workflow_ids[-1]),
    ][: group.count]
    if group.versions:
        evidence.append(Evidence(f"On version {listed(group.versions)}"))
    if group.retried:
        evidence.append(Evidence(f"{group.retried:,} already retried"))
    if parents := sorted({*targets} - {*group.workflow_ids}):
        text = f"{count_of(len(parents), 'parent')} failed with them, such as {parents[0]}"
        evidence.append(Evidence(f"{text}; retrying a parent restarts its failed children", parents[0]))
    gave_up = group.error_type == status.OUT_OF_ATTEMPTS and not parents
    return Problem(
        key=f"{Code.FAILURES} {group.key}",
        code=Code.FAILURES,
        summary=f"{group.workflow_name} failed{place}: {group.error}",
        count=group.count,
        evidence=tuple(evidence),
        remedy=Remedy(
            "Once the cause is fixed, run them again",
            "workflow resume" if gave_up else "workflow retry",
            tuple(targets),
            matched_by=exact or group.filter,  # its plan names the parents that stay failed
        ),
        workflow_ids=group.workflow_ids,
        failures=group,
        count_capped=not failures.complete,
    )


def _groups_of(ids: Sequence[str], groups: Sequence[FailureGroup]) -> str | None:
    """A filter, if they are all that is left to retry of some groups."""
    wanted = set(ids)
    own = [group for group in groups if not wanted.isdisjoint(group.unretried_ids)]
    if sum(len(group.unretried_ids) for group in own) != len(wanted):
        return None
    return "group:" + ",".join(group.filter.removeprefix("group:") for group in own)

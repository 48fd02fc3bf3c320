"""Turns recent failure groups into problems. A parent that failed because its child did is the same
failure.
"""

from collections import defaultdict
from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import replace

from dbos_tui.diagnosis.errors.failure_groups import Failure
from dbos_tui.diagnosis.facts import rough_duration
from dbos_tui.model import status
from dbos_tui.model.diagnosis import Code, Evidence, FailureGroup, Failures, Problem, Remedy
from dbos_tui.model.hazards import Hazard
from dbos_tui.model.thresholds import Thresholds
from dbos_tui.model.words import count_of, listed, listed_briefly, short_version
from dbos_tui.present.failure_states import episodes_text, failure_state, retries_text
from dbos_tui.text.wrapping import sentence


def find(
    failures: Failures,
    members: Mapping[str, Failure],
    cancelled: Container[str],
    hazards: Mapping[str, Hazard],
    now: int,
    thresholds: Thresholds,
) -> Iterator[Problem]:
    """Yield a problem for each failure group that is recent and not fully retried, in the groups' order.

    `cancelled` holds those of `children_not_listed` that are cancelled now. `hazards` says, by ID, why a
    plain retry would skip a failure.
    """
    above = _failed_with(members)
    for group in failures.groups:
        own = [each for each in group.workflow_ids if members[each].cause.child_id not in members]
        # A retry of a parent restarts its failed children, and not the other way round.
        family = [each for each in _with_ancestors(own, above) if not members[each].retried]
        targets = [each for each in family if each not in above]
        if targets and now - group.last_seen < thresholds.of(group.workflow_name).look_back:
            problem = _problem(group, targets, _exact_filter(family, failures.groups), failures, now)
            left = [members[each] for each in own if not members[each].retried]
            problem = _with_cancelled_children(problem, left, cancelled)
            problem = _with_hazards(problem, left, above, hazards)
            yield _with_framework(problem, left)


def with_stopped_regressions(problems: Sequence[Problem], failures: Failures) -> list[Problem]:
    """Return the problems, marking a regression as over if all its workflows are in ended failure groups."""
    stopped = {each for group in failures.groups if not group.ongoing for each in group.workflow_ids}
    return [
        replace(it, ongoing=False)
        if it.code is Code.REGRESSION and it.workflow_ids and stopped.issuperset(it.workflow_ids)
        else it
        for it in problems
    ]


def children_not_listed(members: Mapping[str, Failure], now: int, thresholds: Thresholds) -> list[str]:
    """Return the IDs of children that caused a recent failure and are not among the failures themselves."""
    return [
        child
        for each in members.values()
        if (child := each.cause.child_id) and child not in members and not each.retried
        if now - each.failed_at < thresholds.of(each.name).look_back
    ]


def _with_cancelled_children(problem: Problem, left: Sequence[Failure], cancelled: Container[str]) -> Problem:
    """Return the problem with advice to resume cancelled children, whose parents a retry skips."""
    children = [child for each in left if (child := each.cause.child_id) and child in cancelled]
    if not children:
        return problem
    text = f"{len(children):,} failed on a cancelled child, such as {children[0]}, and retry skips those"
    advice = "If the children should not have been cancelled, resume them, and then retry these"
    remedy = Remedy(advice, "workflow resume", tuple(dict.fromkeys(children)))
    return replace(
        problem,
        evidence=(*problem.evidence, Evidence(text, children[0])),
        remedy=remedy if len(children) == len(left) else problem.remedy,
    )


def _with_framework(problem: Problem, left: Sequence[Failure]) -> Problem:
    """Return the problem with its framework's advice as the remedy, if that framework rules out a retry."""
    hazard = left[0].cause.instead_of_retry if left else None
    if hazard is None or (problem.remedy and problem.remedy.action == "workflow resume"):
        return problem
    return replace(
        problem,
        evidence=(*problem.evidence, Evidence(f"A retry skips these: {hazard.summary}")),
        remedy=Remedy(f"Once the cause is fixed, {hazard.ways[0].condition}"),
    )


def _with_hazards(
    problem: Problem,
    left: Sequence[Failure],
    above: Mapping[str, Sequence[str]],
    hazards: Mapping[str, Hazard],
) -> Problem:
    """Return the problem with the workflows that a retry would skip taken out of its retry remedy.

    Commands that get past their hazard are added. The hazard may be a failure's own, or an ancestor's.
    """
    met = {each.id: [it for it in _with_ancestors([each.id], above) if it in hazards] for each in left}
    skipped = list(dict.fromkeys(it for own in met.values() for it in own))
    if not skipped or problem.remedy is None or problem.remedy.action != "workflow retry":
        return problem
    hazard, remedy = hazards[skipped[0]], problem.remedy
    alike = tuple(each for each in skipped if hazards[each].ways == hazard.ways)
    tops = tuple(each for each in _with_ancestors(alike, above) if each not in above)
    # A filter would also take those that need another way.
    matched_by = remedy.matched_by if len(alike) == len(skipped) else None
    ways = tuple(
        Remedy(way.condition, way.action or remedy.action, alike, way.options)
        if way.names_target
        else Remedy(way.condition, remedy.action, tops, way.options, matched_by=matched_by)
        for way in hazard.ways
    )
    text = f"A retry skips {listed_briefly(skipped)}: {hazard.kind}: {hazard}"
    evidence = (*problem.evidence, Evidence(text, skipped[0]))
    held_back = set(_with_ancestors(skipped, above))
    if rest := tuple(each for each in remedy.targets if each not in held_back):
        return replace(problem, evidence=evidence, remedy=replace(remedy, targets=rest, ways=ways))
    advice = f"A plain retry skips these, since {hazard.summary}. Fix the cause, and choose a way forward"
    return replace(problem, evidence=evidence, remedy=Remedy(advice, ways=ways))


def _failed_with(members: Mapping[str, Failure]) -> dict[str, list[str]]:
    """Return, by failed child ID, the IDs of the parents that failed because of that child or its sibling."""
    above = defaultdict(list)
    for each in members.values():
        if each.cause.child_id in members:
            above[str(each.cause.child_id)].append(each.id)
    for each in members.values():
        parent = members.get(each.parent_id or "")
        if parent and parent.cause.child_id in members and each.id not in above:
            above[each.id].append(parent.id)
    return above


def _with_ancestors(ids: Sequence[str], above: Mapping[str, Sequence[str]]) -> list[str]:
    """Return these IDs and, through `above`, those of all the ancestors that failed with them."""
    reached, seen = list(ids), set(ids)
    for each in reached:
        parents = [parent for parent in above.get(each, ()) if parent not in seen]
        seen.update(parents)
        reached += parents
    return reached


def _problem(
    group: FailureGroup, targets: Sequence[str], exact: str | None, failures: Failures, now: int
) -> Problem:
    first, last = (rough_duration(now - time) for time in (group.first_seen, group.last_seen))
    examples = [
        Evidence(f"The newest, {group.workflow_ids[0]}, failed {last} ago", group.workflow_ids[0]),
        Evidence(f"The first, {group.workflow_ids[-1]}, failed {first} ago", group.workflow_ids[-1]),
    ][: group.count]
    evidence = [Evidence(sentence(failure_state(group, now)).removesuffix(".")), *examples]
    if episodes := episodes_text(group, now):
        evidence.append(Evidence(episodes))
    if group.versions:
        evidence.append(Evidence(f"On version {listed([short_version(each) for each in group.versions])}"))
    if group.retried:
        evidence.append(Evidence(retries_text(group)))
    if parents := sorted({*targets} - {*group.workflow_ids}):
        text = f"{count_of(len(parents), 'parent')} failed with them, such as {parents[0]}"
        evidence.append(Evidence(f"{text}; retrying a parent restarts its failed children", parents[0]))
    gave_up = group.error_type == status.OUT_OF_ATTEMPTS and not parents
    return replace(
        listed_group(group, failures),
        evidence=tuple(evidence),
        remedy=Remedy(
            "Once the cause is fixed, run them again",
            "workflow resume" if gave_up else "workflow retry",
            tuple(targets),
            matched_by=exact or group.filter,  # its plan names the parents that stay failed
        ),
    )


def listed_group(group: FailureGroup, failures: Failures) -> Problem:
    """Return a failure group as an entry for the list of problems, without evidence or a remedy."""
    place = f" at {group.step_name}" if group.step_name else ""
    return Problem(
        key=f"{Code.FAILURES} {group.key}",
        code=Code.FAILURES,
        summary=f"{group.workflow_name} failed{place}: {group.error}",
        count=group.count,
        workflow_ids=group.workflow_ids,
        failures=group,
        count_capped=not failures.complete,
        ongoing=group.ongoing,
    )


def _exact_filter(ids: Sequence[str], groups: Sequence[FailureGroup]) -> str | None:
    """Return a `group:` filter whose unretried failures are exactly these IDs, if there is one."""
    wanted = set(ids)
    own = [group for group in groups if not wanted.isdisjoint(group.unretried_ids)]
    if sum(len(group.unretried_ids) for group in own) != len(wanted):
        return None
    return "group:" + ",".join(group.filter.removeprefix("group:") for group in own)

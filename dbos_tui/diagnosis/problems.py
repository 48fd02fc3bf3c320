"""The reasons that are trouble, counted over many workflows, and the failures that are still news."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from dbos_tui.diagnosis.facts import Facts, rough
from dbos_tui.diagnosis.progress import last_moved
from dbos_tui.diagnosis.reasons import inactive_application, reasons_for
from dbos_tui.diagnosis.thresholds import FAILURES_LOOK_BACK
from dbos_tui.model import status
from dbos_tui.model.diagnosis import Code, Evidence, FailureGroup, Failures, Problem, Reason, Remedy
from dbos_tui.model.filters import quote
from dbos_tui.model.situation import Cohort
from dbos_tui.model.words import count_of, listed
from dbos_tui.model.workflow import Workflow

_BY_QUEUE = (
    Code.QUEUE_UNKNOWN,
    Code.PARTITION_KEY_MISSING,
    Code.QUEUE_PAUSED,
    Code.QUEUE_FULL,
    Code.RATE_LIMITED,
)
_ONE_AT_A_TIME = ("workflow send", "workflow fork")
# These name one workflow's times, so a problem has its own words for them.
_SUMMARIES = {
    Code.OLD_VERSION: "{n} on old version {version}, which shows no sign of life; the latest is {latest}.",
    Code.APP_UNREGISTERED: "{n} waiting for application {app}, which has never registered a version here.",
    Code.APP_INACTIVE: "{n} waiting, for up to {waited}, and {who} seems to be down.",
    Code.PARTITION_KEY_MISSING: "{n} without a partition key on partitioned queue {queue}, never to start.",
    Code.RECOVERY_LOOP: "{n} named {name} recovered again and again, perhaps crashing the process.",
    Code.PAST_DEADLINE: "{n} past the deadline, and not cancelled by any executor.",
    Code.STALLED: "{n} seemingly stalled, for up to {waited}, with no sign of {executor}.",
    Code.UNREAD_MESSAGE: "{n} named {name} waiting with an unread message, perhaps on a mistyped topic.",
    Code.DELAYED: "{n} not woken at the due time, so {who} is probably down.",
}


@dataclass
class _Heap:
    """The workflows that share one problem."""

    example: Workflow
    reason: Reason
    ids: list[str] = field(default_factory=list)
    capped: bool = False
    slot_queues: set[str] = field(default_factory=set)  # where they hold slots
    partitions: set[str | None] = field(default_factory=set)


def stuck_work(cohorts: Iterable[Cohort], around: Facts) -> list[Problem]:
    heaps: dict[str, _Heap] = {}
    for cohort in sorted(cohorts, key=lambda each: (last_moved(each.example, None, around.now), each.ids[0])):
        workflow = cohort.example
        for reason in _trouble(workflow, around):
            heap = heaps.setdefault(_key(reason, workflow), _Heap(workflow, reason))
            heap.ids += cohort.ids
            heap.capped |= cohort.capped
            heap.partitions.add(workflow.partition_key)
            if workflow.status == status.PENDING and workflow.queue in around.loads:
                heap.slot_queues.add(str(workflow.queue))
    return [_problem(key, heap, around) for key, heap in heaps.items()]


def _trouble(workflow: Workflow, around: Facts) -> list[Reason]:
    found = [reason for reason in reasons_for(workflow, around) if reason.trouble]
    codes = {reason.code for reason in found}
    if codes == {Code.QUEUE_FULL}:
        found += inactive_application(workflow, around)
    # A dead version's workflows have all stalled, which is the same problem again.
    return [r for r in found if not (r.code is Code.STALLED and Code.OLD_VERSION in codes)]


def _key(reason: Reason, workflow: Workflow) -> str:
    code = reason.code
    subject: object = None
    if code in _BY_QUEUE:
        subject = (workflow.queue, reason.of_partition)
    elif code is Code.STALLED and workflow.status == status.ENQUEUED:
        subject = reason.summary.rpartition(":")[0]  # names the queue or the version
    elif code is Code.STALLED and workflow.status == status.SUSPENDED:
        subject = (workflow.status,)
    elif code is Code.OLD_VERSION:
        subject = workflow.version
    elif code is Code.STALLED:
        subject = workflow.executor
    elif code in (Code.RECOVERY_LOOP, Code.UNREAD_MESSAGE):
        subject = workflow.name
    return f"{code} {(workflow.app, subject)!r}"


def _problem(key: str, heap: _Heap, around: Facts) -> Problem:
    workflow, reason, ids = heap.example, heap.reason, tuple(dict.fromkeys(heap.ids))
    evidence = list(reason.evidence)
    if heap.slot_queues and reason.code in (Code.OLD_VERSION, Code.STALLED):
        evidence += (Evidence(f"They hold slots on queue {q}", queue=q) for q in sorted(heap.slot_queues))
    evidence.append(Evidence(f"For example {workflow.id}: {reason.summary}", workflow.id))
    remedy = reason.remedy
    if remedy and remedy.targets == (workflow.id,) and remedy.action not in _ONE_AT_A_TIME:
        remedy = replace(remedy, targets=ids)
    return Problem(
        key=key,
        code=reason.code,
        summary=_summary(heap, len(ids), around),
        count=len(ids),
        certain=reason.certain,
        evidence=tuple(evidence),
        remedy=remedy,
        workflow_ids=ids,
        filter=_filter(reason, workflow, around),
        count_capped=heap.capped,
    )


def _summary(heap: _Heap, count: int, around: Facts) -> str:
    workflow, reason = heap.example, heap.reason
    code = Code.DELAYED if (reason.code, workflow.status) == (Code.STALLED, status.SUSPENDED) else reason.code
    n = ("At least " if heap.capped else "") + count_of(count, "workflow")
    is_shared = len({version.app for version in around.versions}) > 1
    if is_shared and workflow.app and code not in (Code.APP_UNREGISTERED, Code.APP_INACTIVE, Code.DELAYED):
        n += f" of {workflow.app}"
    if code is Code.QUEUE_UNKNOWN and workflow.queue is None:
        return f"{n} waiting on no queue, where no executor looks."
    if code not in _SUMMARIES or (code is Code.STALLED and workflow.status == status.ENQUEUED):
        others = len(heap.partitions) - 1 if reason.of_partition else 0
        likewise = f" Likewise {count_of(others, 'other partition')}." if others else ""
        return f"{n} waiting: {reason.summary.removeprefix('Its ')}{likewise}"
    return _SUMMARIES[code].format(
        n=n,
        app=workflow.app,
        who=f"application {workflow.app}" if workflow.app else "the application",
        version=workflow.version or '""',
        latest=("" if reason.certain else "probably ")
        + listed([v.name for v in around.latest(workflow.app)], 3),
        queue=workflow.queue,
        name=workflow.name,
        executor=f"executor {workflow.executor}" if workflow.executor else "an executor",
        waited=rough(around.now - last_moved(workflow, around.progress.get(workflow.id), around.now)),
    )


def _filter(reason: Reason, workflow: Workflow, around: Facts) -> str | None:
    """Only where a filter matches just the workflows concerned."""
    code = reason.code
    owner = f" app:{quote(workflow.app or '')}" if around.features.owners else ""
    if code is Code.OLD_VERSION and workflow.version:
        return f"is:active version:{quote(workflow.version)}{owner}"
    if code is Code.APP_UNREGISTERED:
        return f"status:enqueued,delayed,suspended{owner}"
    if code is Code.QUEUE_UNKNOWN:
        return f"status:enqueued,delayed queue:{quote(workflow.queue or '')}{owner}"
    if code in (Code.QUEUE_PAUSED, Code.QUEUE_FULL, Code.RATE_LIMITED) and not reason.of_partition:
        return f"status:enqueued queue:{quote(workflow.queue or '')}{owner}"
    return None


def failure_problems(failures: Failures, now: int) -> Iterator[Problem]:
    """Largest first. A group is over once it is old, or all of it has been retried."""
    for group in failures.groups:
        if now - group.last_seen < FAILURES_LOOK_BACK and group.unretried_ids:
            yield _failure_problem(group, now, capped=not failures.complete)


def _failure_problem(group: FailureGroup, now: int, *, capped: bool) -> Problem:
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
    action = "workflow resume" if group.error_type == status.OUT_OF_ATTEMPTS else "workflow retry"
    return Problem(
        key=f"{Code.FAILURES} {group.key}",
        code=Code.FAILURES,
        summary=f"{group.workflow_name} failed{place}: {group.error}",
        count=group.count,
        evidence=tuple(evidence),
        remedy=Remedy("Once the cause is fixed, run them again", action, group.unretried_ids),
        workflow_ids=group.workflow_ids,
        failures=group,
        count_capped=capped,
    )


def worst_first(problems: Sequence[Problem]) -> tuple[Problem, ...]:
    return tuple(sorted(problems, key=lambda problem: (problem.code.rank, -problem.count, problem.key)))

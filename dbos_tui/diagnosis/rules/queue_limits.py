"""A queue, or one partition of it, that has reached a limit."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto

from dbos_tui.diagnosis.facts import Facts, rough_duration
from dbos_tui.diagnosis.finding import Finding, FindingText
from dbos_tui.diagnosis.progress import open_wait
from dbos_tui.model.diagnosis import Code, Evidence, Remedy
from dbos_tui.model.diagnosis_facts import QueueLoad, RateLimitStarts, Wait
from dbos_tui.model.filters import quote
from dbos_tui.model.resources import Limits
from dbos_tui.model.scope import Scope
from dbos_tui.model.times import ENDLESS_SECONDS, span
from dbos_tui.model.words import count_of, listed, short_version
from dbos_tui.model.workflow import Workflow
from dbos_tui.sdk.declaration import PartitionLimits
from dbos_tui.sdk.languages import sdk_that_wrote

HOLDERS_SHOWN = 10
_WAITS = {None: "", Wait.SLEEP: ", asleep", Wait.MESSAGE: ", waiting for a message or an event"}


class SlotLimit(Enum):
    """The kind of concurrency limit that a queue has reached."""

    AT_ONCE = auto()
    PER_WORKER = auto()
    IN_CODE = auto()


def has_partition_limits(limits: Limits) -> bool:
    each = limits.of_each_partition()
    return (each.concurrency, each.worker_concurrency, each.rate_limit_max) != (None, None, None)


def partition_prefix(workflow: Workflow, facts: Facts) -> str:
    """Return how the `queue set` flags for a partition's limits begin: `--partition-` or `--`.

    In the older way to partition, the plain limits apply to each partition.
    """
    queue, sdk = facts.loads[workflow.queue or ""].queue, sdk_that_wrote(workflow.serialization)
    ignored = sdk is not None and sdk.queues.partition_limits is PartitionLimits.IGNORED
    return "--partition-" if queue and has_partition_limits(queue.limits) and not ignored else "--"


def limits_reached(workflow: Workflow, facts: Facts, load: QueueLoad, limits: Limits) -> Iterator[Finding]:
    """Yield a finding for each concurrency or rate limit that the workflow's queue or partition has
    reached.
    """
    sdk = sdk_that_wrote(workflow.serialization)
    owner = workflow.app or (load.queue.app if load.queue else None)
    scope = Scope.of_owner(owner if workflow.app or sdk is None or sdk.owners.in_every_release else None)
    levels: list[tuple[str | None, Limits, Sequence[RateLimitStarts]]] = [(None, limits, load.starts)]
    if workflow.partition_key is not None:
        levels.append((workflow.partition_key, limits.of_each_partition(), load.partition_starts))
    for key, own, starts in levels:
        held = [
            each for each in load.holders if scope.includes(each.app) and key in (None, each.partition_key)
        ]
        by_worker = Counter(each.executor for each in held if workflow.version in (None, "", each.version))
        if own.concurrency is not None and len(held) >= own.concurrency:
            yield queue_full(workflow, facts, held, SlotLimit.AT_ONCE, own.concurrency, key)
        elif (
            own.worker_concurrency is not None
            and min(by_worker.values(), default=-1) >= own.worker_concurrency
        ):
            yield queue_full(workflow, facts, held, SlotLimit.PER_WORKER, own.worker_concurrency, key)
        counted = [each for each in starts if scope.includes(each.app) and key in (None, each.partition_key)]
        most, seconds = own.rate_limit_max, own.rate_limit_period_sec
        if most is None or seconds is None:
            continue
        if seconds >= ENDLESS_SECONDS:
            yield EndlessPeriod(workflow, facts, most, subject=workflow.queue, partition=key)
        elif sum(each.count for each in counted) >= most:
            still = (
                facts.now - max((each.last for each in counted), default=0) >= facts.limits(workflow).silence
            )
            yield RateLimited(
                workflow, facts, counted, most, seconds, trouble=still, subject=workflow.queue, partition=key
            )


def queue_full(
    workflow: Workflow,
    facts: Facts,
    holders: Sequence[Workflow],
    limit: SlotLimit,
    most: int = 0,
    key: str | None = None,
) -> Finding:
    """Return the finding that a queue is full. It is trouble if all the workflows that hold slots seem
    stuck.
    """

    def judge_holders() -> tuple[list[Workflow], bool]:
        stuck = (
            facts.silence(each) >= facts.allowed_silence(each) or facts.is_stranded(each) for each in holders
        )
        return list(filter(facts.is_stranded, holders)), all(stuck)

    certain = limit is SlotLimit.AT_ONCE
    stranded, jammed = facts.cached(tuple(each.id for each in holders), judge_holders)
    # Executors that hold no slot cannot be seen, and a queue that moves shows that there is one.
    trouble = jammed and bool(certain or stranded or not facts.queue_seen(workflow))
    found = (workflow, facts, holders, stranded, jammed, limit, most)
    return QueueFull(*found, certain=certain, trouble=trouble, subject=workflow.queue, partition=key)


def waiting_on_queue(found: Finding, state: str, evidence: Sequence[Evidence], remedy: Remedy) -> FindingText:
    """Return the text of a finding about a queue or partition. `state` follows the queue's name."""
    name, whole = found.workflow.queue or "", found.partition is None
    clause = f"queue {name} {state}" if whole else f"partition {found.partition} of queue {name} {state}"
    waiting = f"status:enqueued queue:{quote(name)}" if whole else None
    return FindingText(f"Its {clause}", evidence, remedy, f"waiting: {clause}", waiting)


def limit_flag(found: Finding, name: str) -> str:
    """Return the flag of `queue set` for this limit of the finding's queue or partition."""
    return ("--" if found.partition is None else partition_prefix(found.workflow, found.facts)) + name


def _raise_limit(found: Finding, name: str) -> Remedy:
    flag = limit_flag(found, name)
    return Remedy(
        "Wait, or raise the queue's limit", "queue set", (str(found.workflow.queue),), blanks=(flag,)
    )


@dataclass(frozen=True)
class QueueFull(Finding):
    """The queue or partition has no free slot."""

    code, alarm_is_inferred = Code.QUEUE_FULL, True
    holders: Sequence[Workflow]
    stranded: Sequence[Workflow]
    jammed: bool
    limit: SlotLimit
    most: int

    @property
    def precedence(self) -> tuple[int, ...]:
        return (Code.QUEUE_FULL.rank, self.partition is None, not self.trouble)

    def words(self) -> FindingText:
        facts, queue, count = self.facts, self.workflow.queue or "", len(self.holders)
        # Those whose steps were not read may have moved since they started, so they come last.
        shown = sorted(self.holders, key=lambda it: (it.id not in facts.progress, -facts.silence(it), it.id))
        evidence = list(map(self._holds_a_slot, shown[:HOLDERS_SHOWN]))
        if count > HOLDERS_SHOWN:
            running = f"status:pending queue:{quote(queue)}"
            evidence.append(Evidence(f"{count - HOLDERS_SHOWN:,} more hold slots", filter=running))
        evidence.append(Evidence(f"Queue {queue} and its limits", queue=queue))
        if self.limit is SlotLimit.AT_ONCE:
            state = f"is full: {count:,} running of {self.most:,} allowed"
            remedy = _raise_limit(self, "concurrency=N")
        elif self.limit is SlotLimit.PER_WORKER:
            state = f"is probably full: every executor seen on it runs the {self.most:,} allowed"
            remedy = _raise_limit(self, "worker-concurrency=N")
        else:
            running = count_of(count, "workflow")
            state = f"is probably full: {running} running, and a limit that only its code knows"
            remedy = Remedy("Wait, or raise the queue's limit in the application's code")
        if self.stranded:
            text = "Free the slots: resume the workflows that hold them on the latest version"
            remedy = facts.resume_on_latest(text, list(filter(facts.is_stranded, shown)))
        elif self.jammed and shown and not open_wait(facts.progress.get(shown[0].id), facts.now):
            remedy = Remedy("If the longest silent one hangs, cancel it", "workflow cancel", (shown[0].id,))
        by = f", held by {listed([each.id for each in shown], 2)}" if shown else ""
        if shown and len(self.stranded) == count:
            by += " on an old version"
        elif shown and self.jammed:
            by += f", silent for {rough_duration(min(map(facts.silence, shown)))}"
        return waiting_on_queue(self, f"{state}{by}.", evidence, remedy)

    def _holds_a_slot(self, holder: Workflow) -> Evidence:
        facts = self.facts
        return Evidence(
            f"{holder.id} holds a slot, silent for {rough_duration(facts.silence(holder))}"
            + _WAITS[open_wait(facts.progress.get(holder.id), facts.now)]
            + (f", on old version {short_version(holder.version)}" if facts.is_on_old_version(holder) else "")
            + (", and is its parent" if holder.id == self.workflow.parent_id else ""),
            holder.id,
        )


@dataclass(frozen=True)
class RateLimited(Finding):
    """The queue or partition has started as many workflows as its rate limit allows."""

    code = Code.RATE_LIMITED
    starts: Sequence[RateLimitStarts]
    most: int
    seconds: float

    @property
    def precedence(self) -> tuple[int, ...]:
        """Return a sort key with the rank of a full queue, since more concurrency would not help here."""
        return (Code.QUEUE_FULL.rank, self.partition is None, self.trouble)

    def words(self) -> FindingText:
        period, started = round(self.seconds * 1000), sum(each.count for each in self.starts)
        first = min((each.first for each in self.starts), default=None)
        opens = f"; the next can start at {self.facts.when(first + period)}" if first else ""
        text = f"{count_of(started, 'workflow')} started on it in the last {span(period)}"
        return waiting_on_queue(
            self,
            f"has reached its rate limit of {self.most:,} per {span(period)}{opens}.",
            [Evidence(text, queue=self.workflow.queue)],
            _raise_limit(self, "rate-limit=N/SECONDS"),
        )


@dataclass(frozen=True)
class EndlessPeriod(Finding):
    """The rate limit's period is infinite. Python accepts that, and then fails on it at every poll."""

    code = Code.RATE_LIMITED
    most: int

    def words(self) -> FindingText:
        return waiting_on_queue(
            self,
            f"has a rate limit of {self.most:,} per endless period, which may never let it start.",
            [
                Evidence(
                    "The limit never renews, and some SDKs cannot poll with it", queue=self.workflow.queue
                )
            ],
            replace(_raise_limit(self, "rate-limit=N/SECONDS"), text="Give the limit a period"),
        )

"""Why a queue does not start a workflow: it is unknown, foreign, paused or full, or needs a partition key."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto

from dbos_tui.diagnosis.facts import Facts, SchemaFeatures
from dbos_tui.diagnosis.finding import Finding, FindingText
from dbos_tui.diagnosis.rules.queue_limits import (
    SlotLimit,
    has_partition_limits,
    limits_reached,
    queue_full,
    waiting_on_queue,
)
from dbos_tui.model import status
from dbos_tui.model.diagnosis import Code, Evidence, Remedy
from dbos_tui.model.diagnosis_facts import QueueLoad
from dbos_tui.model.filters import quote
from dbos_tui.model.resources import Limits, Queue
from dbos_tui.model.scope import Scope
from dbos_tui.model.times import SECOND
from dbos_tui.model.workflow import INTERNAL_QUEUE, Workflow
from dbos_tui.sdk.declaration import PartitionLimits, QueueRules
from dbos_tui.sdk.languages import sdk_that_wrote

POLL = 3 * SECOND  # for an executor to look at its queues


def _rules_for(workflow: Workflow) -> QueueRules:
    return sdk.queues if (sdk := sdk_that_wrote(workflow.serialization)) else QueueRules()


def is_built_in(queue: str | None) -> bool:
    """Return whether this is one of the SDK's own queues, which have no row and no limits."""
    return queue is not None and (queue == INTERNAL_QUEUE or queue.startswith("_dbos_kafka_"))


def effective_limits(queue: Queue, features: SchemaFeatures, waiting: Workflow) -> tuple[Limits, bool]:
    """Return the limits as this workflow's SDK applies them, and whether the queue is partitioned."""
    limits, rules = queue.limits, _rules_for(waiting)
    if has_partition_limits(limits) and rules.partition_limits is not PartitionLimits.IGNORED:
        return limits, True
    if not limits.partition_queue or (features.queues_all_registered and not rules.obeys_partition_flag):
        return limits, False
    return Limits(
        partition_concurrency=limits.concurrency,
        partition_worker_concurrency=limits.worker_concurrency,
        partition_rate_limit_max=limits.rate_limit_max,
        partition_rate_limit_period_sec=limits.rate_limit_period_sec,
    ), True


def find(workflow: Workflow, facts: Facts) -> Iterator[Finding]:
    """Yield a finding for each thing about its queue that keeps an enqueued or delayed workflow from
    starting.
    """
    name, enqueued = workflow.queue, workflow.status == status.ENQUEUED
    load = facts.loads.get(name or "", QueueLoad(None))
    if not enqueued and workflow.status != status.DELAYED:
        return
    if name is None:
        yield OnNoQueue(workflow, facts)
    elif load.queue is None:
        yield from () if is_built_in(name) else _without_a_row(workflow, load, facts)
    elif not Scope.of_owner(workflow.app).includes(load.queue.app):
        yield Unpolled(workflow, facts, UnpolledReason.FOREIGN, subject=name)
    else:
        limits, partitioned = effective_limits(load.queue, facts.features, workflow)
        if partitioned and workflow.partition_key is None:
            yield PartitionKeyMissing(workflow, facts, subject=name)
        elif load.queue.paused:
            yield Paused(workflow, facts, trouble=enqueued, subject=name)
        elif enqueued:
            yield from limits_reached(workflow, facts, load, limits)


def _without_a_row(workflow: Workflow, load: QueueLoad, facts: Facts) -> Iterator[Finding]:
    """Yield the findings for a workflow whose queue is not in the `queues` table."""
    name, features, waited = workflow.queue, facts.features, facts.silence(workflow)
    limits = facts.limits(workflow)
    is_alive = facts.application_seen(workflow.app, limits.silence) is not None
    is_polled = facts.queue_seen(workflow) is not None
    holders = [each for each in load.holders if Scope.of_owner(workflow.app).includes(each.app)]
    needs_a_row = features.queues_all_registered and not _rules_for(workflow).code_outranks_row
    if needs_a_row and not (is_polled or holders):
        yield Unpolled(workflow, facts, UnpolledReason.UNREGISTERED, subject=name)
    elif needs_a_row:
        yield Unpolled(
            workflow,
            facts,
            UnpolledReason.REMOVED,
            certain=False,
            trouble=waited >= limits.silence,
            subject=name,
        )
    elif workflow.status != status.ENQUEUED:
        return
    elif holders:
        if waited >= POLL:
            yield queue_full(workflow, facts, holders, SlotLimit.IN_CODE)
    elif not is_polled and (features.queues or (waited >= limits.silence and is_alive)):
        yield Unpolled(
            workflow, facts, UnpolledReason.IDLE, certain=False, trouble=waited >= limits.grace, subject=name
        )


def _move_to_internal_queue(workflow: Workflow, text: str) -> Remedy:
    """Return the remedy that moves the workflow to the internal queue, after the advice in `text`."""
    text += ", or move it to the internal queue, which has no limits"
    return Remedy(text, "workflow resume", (workflow.id,), {"queue": INTERNAL_QUEUE})


class UnpolledReason(Enum):
    """Why no executor polls a queue."""

    FOREIGN = auto()
    UNREGISTERED = auto()
    REMOVED = auto()
    IDLE = auto()


@dataclass(frozen=True)
class Unpolled(Finding):
    """No executor seems to poll the workflow's queue."""

    code = Code.QUEUE_UNKNOWN
    cause: UnpolledReason

    def words(self) -> FindingText:
        name, app = self.workflow.queue or "", self.workflow.app
        row = self.facts.loads.get(name, QueueLoad(None)).queue
        cause = {
            UnpolledReason.FOREIGN: f"belongs to application {row and row.app}, so {app} never polls it",
            UnpolledReason.UNREGISTERED: "is not registered, so no executor polls it",
            UnpolledReason.REMOVED: "is not registered, so probably no executor polls it any more",
            UnpolledReason.IDLE: "is probably not polled: it has no row in the database,"
            f" and has run nothing {self.lately}",
        }[self.cause]
        return FindingText(
            f"Its queue {name} {cause}.",
            [Evidence(f"The workflows waiting on {name}", filter=f"status:enqueued queue:{quote(name)}")],
            _move_to_internal_queue(self.workflow, "Register the queue in the application"),
            f"waiting: queue {name} {cause}.",
            f"status:enqueued,delayed queue:{quote(name)}",
        )


class OnNoQueue(Finding):
    code = Code.QUEUE_UNKNOWN

    def words(self) -> FindingText:
        return FindingText(
            "It is on no queue, so no executor will take it.",
            [Evidence("The workflows waiting on no queue", filter=f"status:enqueued queue:{quote('')}")],
            self.own_remedy("Resume it, which puts it on the internal queue", "workflow resume"),
            "waiting on no queue, where no executor looks.",
            f"status:enqueued,delayed queue:{quote('')}",
        )


class PartitionKeyMissing(Finding):
    """The workflow has no partition key, and its queue is partitioned."""

    code = Code.PARTITION_KEY_MISSING

    def words(self) -> FindingText:
        name = self.workflow.queue
        return FindingText(
            f"It has no partition key, and queue {name} is partitioned, so it will never start.",
            [Evidence(f"Queue {name} has limits for each partition", queue=name)],
            _move_to_internal_queue(self.workflow, "Enqueue it again with a partition key"),
            f"without a partition key on partitioned queue {name}, never to start.",
        )


class Paused(Finding):
    code = Code.QUEUE_PAUSED

    def words(self) -> FindingText:
        name = self.workflow.queue or ""
        queue = self.facts.loads[name].queue
        limit = "concurrency" if queue and queue.limits.concurrency == 0 else "rate limit"
        evidence = [Evidence(f"Queue {name} has a {limit} of 0", queue=name)]
        return waiting_on_queue(
            self, "is paused.", evidence, Remedy("Resume the queue", "queue resume", (name,))
        )

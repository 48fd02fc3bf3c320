"""A full queue whose slots are all held by workflows that await others on that same queue."""

from collections.abc import Iterator
from dataclasses import dataclass

from dbos_tui.diagnosis.facts import Facts, rough_duration
from dbos_tui.diagnosis.finding import Finding, FindingText
from dbos_tui.diagnosis.progress import is_waiting
from dbos_tui.diagnosis.rules.queue_limits import (
    HOLDERS_SHOWN,
    QueueFull,
    SlotLimit,
    limit_flag,
    waiting_on_queue,
)
from dbos_tui.model import status
from dbos_tui.model.diagnosis import Code, Evidence, Remedy
from dbos_tui.model.words import listed
from dbos_tui.model.workflow import Workflow

# How far below a holder, through children that are running, the queued one may be.
DEEPEST_CHILD = 4


def find(found: Finding) -> Iterator[Finding]:
    """Yield a deadlock if `found` is a full queue whose running workflows all await children queued on it."""
    if not isinstance(found, QueueFull) or not found.holders or found.stranded:
        return
    facts, queue, partition = found.facts, found.workflow.queue, found.partition
    place = (queue, partition, found.workflow.app, len(found.holders))
    awaited = facts.cached(
        (_queued_child, *place),
        lambda: [_queued_child(each, (queue, partition), facts, DEEPEST_CHILD) for each in found.holders],
    )
    children = [each for each in awaited if each]
    if len(children) == len(awaited):
        # A parent that has only just moved may still end without the result, so that raises no alarm yet.
        lasts = facts.cached((Deadlock, *place), lambda: all(map(facts.is_quiet, found.holders)))
        yield Deadlock(
            found.workflow,
            facts,
            found,
            children,
            certain=False,
            trouble=lasts,
            subject=queue,
            partition=partition,
        )


def may_await_child(workflow: Workflow, facts: Facts) -> bool:
    """Return whether the workflow may be blocked on a child's result.

    It must be PENDING, with an unfinished child and in no sleep or recv. Earlier runs of its name must not
    be known to ignore their children's results.
    """
    own, usual = facts.progress.get(workflow.id), facts.usual_for(workflow)
    if own is None or is_waiting(own, facts.now) or (usual and usual.leaves_children):
        return False
    return workflow.status == status.PENDING and bool(own.children)


def _queued_child(
    parent: Workflow, place: tuple[str | None, str | None], facts: Facts, depth: int
) -> Workflow | None:
    """Return a descendant that the parent probably awaits, and that waits in this queue and partition."""
    if not depth or not may_await_child(parent, facts):
        return None
    queue, partition = place
    for child in facts.progress[parent.id].children:
        if (child.status, child.queue) == (status.ENQUEUED, queue) and partition in (
            None,
            child.partition_key,
        ):
            return child
        if found := _queued_child(child, place, facts, depth - 1):
            return found
    return None


@dataclass(frozen=True)
class Deadlock(Finding):
    """Every slot of the queue is held by a parent whose child waits on that queue."""

    code, overrules = Code.DEADLOCK, (Code.QUEUE_FULL,)
    full: QueueFull
    children: list[Workflow]  # one for each holder, in the same order

    def words(self) -> FindingText:
        holders, queue = self.full.holders, self.workflow.queue or ""
        pairs = sorted(zip(holders, self.children, strict=True), key=lambda pair: pair[0].id)
        evidence = [
            Evidence(
                f"{holder.id} has waited {rough_duration(self.facts.silence(holder))} for {child.id}",
                holder.id,
            )
            for holder, child in pairs[:HOLDERS_SHOWN]
        ]
        evidence += [
            Evidence("A parent that waits for its child records nothing, so a long step looks the same"),
            Evidence(f"Queue {queue} and its limits", queue=queue),
        ]
        state = (
            "seems to be in a deadlock: each slot is held by a parent that awaits a child on the same queue"
            f" ({listed([holder.id for holder, _ in pairs], 2)})."
        )
        return waiting_on_queue(self, state, evidence, self._remedy())

    def _remedy(self) -> Remedy:
        for_good = "To prevent it, give the children a queue of their own"
        if self.full.limit is SlotLimit.IN_CODE:
            return Remedy(f"Raise the queue's limit in the application's code. {for_good}")
        queue = self.workflow.queue or ""
        # The parents that wait in line would take the new slots first.
        counts = self.facts.waiting_parents.get(queue, {}).values()
        waiting = sum(counts) if self.partition is None else max(counts, default=0)
        limit = len(self.full.holders) + waiting + self.full.most
        name = "concurrency" if self.full.limit is SlotLimit.AT_ONCE else "worker-concurrency"
        return Remedy(
            f"Raise the limit to {limit:,}, which leaves {self.full.most:,} for the children. {for_good}",
            "queue set",
            (queue,),
            {limit_flag(self, name).removeprefix("--"): str(limit)},
        )

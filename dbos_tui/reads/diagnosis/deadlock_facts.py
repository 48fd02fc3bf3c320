"""Reads the children and waiting parents that the deadlock rule needs."""

from dataclasses import replace

from dbos_tui.db.connection import Connection
from dbos_tui.db.queries.queues.backlog import select_waiting_named
from dbos_tui.diagnosis.facts import Facts
from dbos_tui.diagnosis.rules.deadlock import DEEPEST_CHILD, Deadlock, may_await_child
from dbos_tui.diagnosis.unfinished_verdict import findings_for
from dbos_tui.model import status
from dbos_tui.model.diagnosis import Code
from dbos_tui.model.workflow import Workflow
from dbos_tui.reads.diagnosis.shared_facts import read_progress


def with_children_of_holders(db: Connection, waiting: Workflow, facts: Facts) -> Facts:
    """Return the facts with the children of the running workflows that fill the queue of `waiting`.

    Nothing is read unless the queue is full and all of those workflows may be awaiting a child.
    """
    if not any(each.code is Code.QUEUE_FULL for each in findings_for(waiting, facts)):
        return facts
    holders = facts.loads[waiting.queue or ""].holders
    rivals = [each for each in holders if each.partition_key == waiting.partition_key] or holders
    if not all(may_await_child(each, facts) for each in rivals if each.id in facts.progress):
        return facts
    level, progress, found = list(holders), dict(facts.progress), []
    for _ in range(DEEPEST_CHILD):
        progress |= read_progress(db, [each.id for each in level])
        level = [it for each in level for it in progress[each.id].children if it.status == status.PENDING]
        found += level
    return replace(facts, progress=progress, unfinished=[*facts.unfinished, *found])


def with_deadlock_facts(db: Connection, facts: Facts) -> Facts:
    """Return the facts with how many more parents wait on each deadlocked queue."""
    parents: dict[str, set[str]] = {}
    for each in facts.unfinished:
        if each.status == status.ENQUEUED and each.queue:
            for found in findings_for(each, facts):
                if isinstance(found, Deadlock):
                    parents.setdefault(each.queue, set()).update(it.name for it in found.full.holders)
    counts = db.run([select_waiting_named(db, queue, sorted(names)) for queue, names in parents.items()])
    waiting = {
        queue: {row["partition_key"]: row["total"] for row in rows}
        for queue, rows in zip(parents, counts, strict=True)
    }
    return replace(facts, waiting_parents=waiting) if waiting else facts

"""Another session's lock on the head of a queue, or on the whole table."""

from collections.abc import Iterator
from dataclasses import dataclass

from dbos_tui.diagnosis.facts import Facts, rough_duration
from dbos_tui.diagnosis.finding import Finding, FindingText
from dbos_tui.diagnosis.rules.queue_limits import waiting_on_queue
from dbos_tui.model.diagnosis import Code, Evidence, Remedy
from dbos_tui.model.diagnosis_facts import Lock
from dbos_tui.model.times import SECOND
from dbos_tui.model.workflow import Workflow

# An executor locks the rows that it takes too, for a moment.
LONGER_THAN_A_DEQUEUE = 2 * SECOND


def find(workflow: Workflow, facts: Facts) -> Iterator[Finding]:
    """Yield a finding if another session's lock keeps the workflow from being dequeued.

    Without a limit on the whole queue, executors skip a locked row and take the others.
    """
    grace = facts.limits(workflow).grace
    stands_still = (facts.queue_seen(workflow) or 0) <= facts.now - grace
    for lock in facts.locks.get(workflow.queue or "", ()) if facts.silence(workflow) >= grace else ():
        lasts = (lock.age or 0) >= LONGER_THAN_A_DEQUEUE
        if stands_still or (lasts and lock.workflow_id in (None, workflow.id)):
            yield Locked(workflow, facts, lock, certain=lasts, subject=workflow.queue)
            return


@dataclass(frozen=True)
class Locked(Finding):
    code = Code.QUEUE_LOCKED
    lock: Lock

    def words(self) -> FindingText:
        lock = self.lock
        who = f"process {lock.pid}" if lock.pid else "a prepared transaction"
        who += f" ({lock.application_name})" if lock.application_name else ""
        who += f", {lock.state or 'open'} for {rough_duration(lock.age)}" if lock.age is not None else ""
        what = (
            f"{lock.workflow_id}, at the head of the queue" if lock.workflow_id else "all of workflow_status"
        )
        evidence = [Evidence(f"Its transaction locks {what}", lock.workflow_id, self.workflow.queue)]
        if lock.pid and lock.age is None:
            evidence.append(Evidence("Its state and age are hidden from a role without pg_read_all_stats"))
        end = (
            f"SELECT pg_terminate_backend({lock.pid}) rolls it back" if lock.pid else "see pg_prepared_xacts"
        )
        state = f"{'is' if self.certain else 'seems'} held up by a lock of {who}."
        return waiting_on_queue(self, state, evidence, Remedy(f"End that transaction; {end}"))

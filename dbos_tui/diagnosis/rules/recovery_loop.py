"""A workflow that may be crashing its process."""

from collections.abc import Iterator

from dbos_tui.diagnosis.facts import Facts
from dbos_tui.diagnosis.finding import Finding, Words
from dbos_tui.diagnosis.progress import chose_to_wait
from dbos_tui.model import status
from dbos_tui.model.diagnosis import Code
from dbos_tui.model.workflow import Workflow

# Each restart recovers a workflow that merely waits, which matters only on the way to the SDK's limit.
RECOVERIES_REGARDLESS = 25


def find(workflow: Workflow, facts: Facts) -> Iterator[Finding]:
    progress = facts.progress.get(workflow.id)
    moved_on = progress is not None and (progress.last_step_at or 0) > workflow.updated_at
    excused = moved_on or chose_to_wait(workflow, progress, facts.now)
    most = max(facts.limits(workflow).recoveries, RECOVERIES_REGARDLESS if excused else 0)
    # The first run counts as an attempt.
    if workflow.status != status.ENQUEUED and (workflow.recovery_attempts or 0) > most:
        yield RecoveryLoop(workflow, facts, certain=False, subject=workflow.name)


class RecoveryLoop(Finding):
    code = Code.RECOVERY_LOOP

    def words(self) -> Words:
        attempts = self.workflow.recovery_attempts or 0
        return Words(
            f"It has been recovered {attempts - 1:,} times, so it may be crashing its process.",
            self.shown_by_it(f"Attempt {attempts:,} began {self.facts.ago(self.workflow.updated_at)}"),
            self.on_it("Cancel it, and resume it once the cause is fixed", "workflow cancel"),
            f"named {self.workflow.name} recovered again and again, perhaps crashing the process.",
        )

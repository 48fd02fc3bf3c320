"""A process that keeps restarting, and the workflow that may be crashing it.

Each restart recovers every workflow that the process held, so most of them are bystanders.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from dbos_tui.diagnosis.facts import Facts
from dbos_tui.diagnosis.finding import Finding, FindingText
from dbos_tui.diagnosis.progress import waits_by_design
from dbos_tui.model import status
from dbos_tui.model.diagnosis import Code, Evidence, Remedy
from dbos_tui.model.filters import quote
from dbos_tui.model.words import count_of, listed
from dbos_tui.model.workflow import Workflow

# A workflow that merely waits is recovered too, which matters only on the way to the SDK's limit.
RECOVERIES_REGARDLESS = 25
# A workflow is blamed if the process crashed this many times with no other work running.
CRASHES_ALONE = 2
SUSPECTS_SHOWN = 5


def find(workflow: Workflow, facts: Facts) -> Iterator[Finding]:
    """Yield a finding if the workflow has been recovered so often that its process must keep restarting."""
    limits = facts.limits(workflow)
    most = max(limits.recoveries, RECOVERIES_REGARDLESS * _is_bystander(workflow, facts))
    # The first run counts as an attempt.
    if workflow.status == status.ENQUEUED or _attempts(workflow) <= most:
        return
    process = _process(workflow)
    here = facts.cached((RecoveryLoop, process), lambda: _suspects(process, facts))
    # Recovery goes through a queue, so the cause may since have moved to another executor of the version.
    anywhere = facts.cached((RecoveryLoop, process[:2]), lambda: _suspects(process[:2], facts))
    stopped = [each.ended_at or 0 for each in (*here, *anywhere) if not each.is_active]
    # Once a suspect has been stopped, only a further restart shows that the trouble goes on.
    if not stopped or workflow.updated_at > max(stopped) + limits.grace:
        suspects = [each for each in here if each.is_active]
        is_alone = len(suspects) == 1 and suspects == anywhere
        yield RecoveryLoop(workflow, facts, suspects, is_alone, certain=False, subject=process)


def _attempts(workflow: Workflow) -> int:
    return workflow.recovery_attempts or 0


def _process(workflow: Workflow) -> tuple[str | None, ...]:
    return workflow.app, workflow.version, workflow.executor


def _is_bystander(workflow: Workflow, facts: Facts) -> bool:
    """Return whether the workflow is unlikely to be what crashes its process.

    That is so if it is waiting, or has recorded a step since it was last recovered.
    """
    progress = facts.progress.get(workflow.id)
    moved_on = progress is not None and (progress.last_step_at or 0) > workflow.updated_at
    return moved_on or waits_by_design(workflow, progress, facts.now)


def _suspects(place: tuple[str | None, ...], facts: Facts) -> list[Workflow]:
    """Return the workflows that were running in nearly all of a process's crashes, most recovered first.

    `place` identifies the process, or only its application and version.
    """
    held = {each.id: each for each in facts.unfinished if _process(each)[: len(place)] == place}
    running = [each for each in held.values() if not _is_bystander(each, facts)]
    since = min(each.created_at for each in held.values())
    running += (
        it
        for it in facts.stopped_loopers
        if _process(it)[: len(place)] == place and (it.ended_at or 0) >= since
    )
    most = max(map(_attempts, running), default=0)
    return sorted(
        (it for it in running if most > facts.limits(it).recoveries and most - _attempts(it) < CRASHES_ALONE),
        key=lambda each: (-_attempts(each), each.id),
    )


@dataclass(frozen=True)
class RecoveryLoop(Finding):
    code, overrules, remedy_is_for_each = Code.RECOVERY_LOOP, (Code.STALLED,), False
    suspects: list[Workflow]
    is_alone: bool  # there is one suspect, and no other on any executor of its version

    def words(self) -> FindingText:
        workflow, suspects = self.workflow, self.suspects
        executor = f"executor {workflow.executor}" if workflow.executor else "its executor"
        if len(suspects) == 1:
            cause = f"{suspects[0].id} ({suspects[0].name}) may be crashing it"
        elif suspects:
            names = listed(sorted({each.name for each in suspects}), 3)
            cause = f"any of {count_of(len(suspects), 'running workflow')} ({names}) may be crashing it"
        else:
            cause = "no running workflow explains that"
        recovered = f"It has been recovered {_attempts(workflow) - 1:,} times"
        is_blamed = [each.id for each in suspects] == [workflow.id] and self.is_alone
        return FindingText(
            f"{recovered}, so it may be crashing its process."
            if is_blamed
            else f"{recovered}, since {executor} keeps restarting; {cause}.",
            self._evidence(executor),
            self._remedy(executor),
            f"recovered again and again, since {executor} keeps restarting; {cause}.",
        )

    def _evidence(self, executor: str) -> list[Evidence]:
        work = f"status:pending executor:{quote(self.workflow.executor or '')}"
        attempts = (
            Evidence(f"Attempt {_attempts(it):,} of {it.id} began {self.facts.ago(it.updated_at)}", it.id)
            for it in self.suspects[:SUSPECTS_SHOWN] or [self.workflow]
        )
        return [*attempts, Evidence(f"Each restart recovers all the work of {executor}", filter=work)]

    def _remedy(self, executor: str) -> Remedy:
        if self.is_alone:
            blamed = self.suspects[0].id
            return Remedy(
                f"Cancel {blamed}, and resume it once the cause is fixed", "workflow cancel", (blamed,)
            )
        then = "; if it names a workflow, cancel only that one" if self.suspects else ""
        return Remedy(f"Read the log of {executor} for why it stops{then}")

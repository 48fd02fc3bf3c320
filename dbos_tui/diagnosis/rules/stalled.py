"""A started workflow that waits for nothing: it is running, or it has stalled."""

from collections.abc import Iterator

from dbos_tui.diagnosis.facts import Facts, rough
from dbos_tui.diagnosis.finding import Finding, Words
from dbos_tui.diagnosis.progress import chose_to_wait, is_waiting, last_moved, silence_of
from dbos_tui.diagnosis.thresholds import GRACE, SILENCE
from dbos_tui.model import status
from dbos_tui.model.diagnosis import Code, Evidence
from dbos_tui.model.filters import quote
from dbos_tui.model.workflow import Workflow


def find(workflow: Workflow, facts: Facts) -> Iterator[Finding]:
    progress = facts.progress.get(workflow.id)
    if workflow.status != status.PENDING or progress is None or chose_to_wait(workflow, progress, facts.now):
        return
    if silence_of(workflow, progress, facts.now) >= SILENCE and facts.executor_seen(workflow) is None:
        yield Stalled(workflow, facts, certain=False, subject=workflow.executor)


class Stalled(Finding):
    code = Code.STALLED

    def words(self) -> Words:
        workflow, facts, progress = self.workflow, self.facts, self.facts.progress[self.workflow.id]
        executor = f"executor {workflow.executor}" if workflow.executor else "its executor"
        evidence = [
            *self.shown_by_it(
                "A step that is still running leaves no row, so a very long one looks the same"
            ),
            Evidence(f"The work of {executor}", filter=f"executor:{quote(workflow.executor or '')}"),
        ]
        if not facts.features.step_times:
            evidence.append(Evidence("This database records no step times, so its steps may be recent"))
        if progress.last_step is None:
            evidence.append(_perhaps_unknown(workflow))
        advice = f"Restart {executor}, or resume it once you know that process is gone"
        stranded = facts.is_stranded(workflow)
        return Words(
            f"It seems to have stalled: {_last_step(workflow, facts)},"
            f" with no sign of {executor} {facts.lately}.",
            evidence,
            facts.rescue(advice, [workflow]) if stranded else self.on_it(advice, "workflow resume"),
            f"seemingly stalled, for up to {rough(facts.now - last_moved(workflow, progress, facts.now))},"
            f" with no sign of {executor if workflow.executor else 'an executor'}.",
        )


class Running(Finding):
    code = Code.RUNNING

    def words(self) -> Words:
        workflow, facts, progress = self.workflow, self.facts, self.facts.progress.get(self.workflow.id)
        evidence = self.shown_by_it("A step is recorded only when it ends")
        if seen := facts.executor_seen(workflow):
            text = f"Executor {workflow.executor} was at work {facts.ago(seen)}"
            evidence.append(Evidence(text, filter=f"executor:{quote(workflow.executor or '')}"))
        if progress and progress.last_step is None and silence_of(workflow, progress, facts.now) >= GRACE:
            evidence.append(_perhaps_unknown(workflow))
        return Words(f"It seems to be running: {_last_step(workflow, facts)}.", evidence)


def _last_step(workflow: Workflow, facts: Facts) -> str:
    progress = facts.progress.get(workflow.id)
    began = f"started {facts.ago(last_moved(workflow, None, facts.now))}"
    if progress is None or progress.last_step is None:
        return f"it {began} and has recorded no step"
    if progress.wait_until is not None and not is_waiting(progress, facts.now):
        return f"its wait ran out {facts.ago(progress.wait_until)}"
    if progress.last_step_at is None:
        return f"it {began}, and its last step was {progress.last_step}"
    return f"its last step, {progress.last_step}, ended {facts.ago(progress.last_step_at)}"


def _perhaps_unknown(workflow: Workflow) -> Evidence:
    text = f"An executor that has no workflow named {workflow.name} takes it and records nothing"
    return Evidence(text, filter=f"name:{quote(workflow.name)}")

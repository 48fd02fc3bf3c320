"""A started workflow that waits for nothing: it is running, or it has stalled."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto

from dbos_tui.diagnosis.facts import Facts, rough
from dbos_tui.diagnosis.finding import Finding, Words
from dbos_tui.diagnosis.progress import is_waiting, last_moved
from dbos_tui.model import status
from dbos_tui.model.diagnosis import Code, Evidence
from dbos_tui.model.filters import quote
from dbos_tui.model.words import count_of
from dbos_tui.model.workflow import Workflow

SHARED_EXECUTOR_ID = "local"  # every SDK's default
RUNS_TO_ACCUSE = 5
# With no earlier runs to go by, a step may take this many times the silence threshold.
UNKNOWN_STEP = 3


class Ground(Enum):
    NO_SIGN = auto()  # of its executor
    WAIT_OVER = auto()
    UNUSUAL = auto()
    SHARED_ID = auto()


def find(workflow: Workflow, facts: Facts) -> Iterator[Finding]:
    if (
        workflow.status == status.PENDING
        and facts.is_overdue(workflow)
        and (ground := _ground(workflow, facts))
    ):
        subject = workflow.executor if ground is Ground.NO_SIGN else ground.name
        yield Stalled(workflow, facts, ground, certain=False, subject=subject)


def _ground(workflow: Workflow, facts: Facts) -> Ground | None:
    usual = facts.usual.get((workflow.app, workflow.name))
    if facts.executor_seen(workflow) is None:
        return Ground.NO_SIGN
    if facts.progress[workflow.id].wait:
        return Ground.WAIT_OVER
    if usual and usual.runs >= RUNS_TO_ACCUSE:
        return Ground.UNUSUAL
    is_long = (
        facts.features.step_times and facts.silence(workflow) >= UNKNOWN_STEP * facts.limits(workflow).silence
    )
    return Ground.SHARED_ID if is_long and workflow.executor == SHARED_EXECUTOR_ID else None


@dataclass(frozen=True)
class Stalled(Finding):
    code = Code.STALLED
    ground: Ground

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
        lead = f"It seems to have stalled: {_last_step(workflow, facts)}"
        waited = (
            f"seemingly stalled, for up to {rough(facts.now - last_moved(workflow, progress, facts.now))}"
        )
        usual = _usual(workflow, facts)
        if self.ground is Ground.NO_SIGN:
            advice = f"Restart {executor}, or resume it once you know that process is gone"
            stranded = facts.is_stranded(workflow)
            return Words(
                f"{lead}, with no sign of {executor} {self.lately}.",
                [*evidence, *([Evidence(f"It is unusual: {usual}")] if usual else [])],
                facts.rescue(advice, [workflow]) if stranded else self.on_it(advice, "workflow resume"),
                f"{waited}, with no sign of {executor if workflow.executor else 'an executor'}.",
            )
        alive = f"Executor {workflow.executor} was at work {facts.ago(facts.executor_seen(workflow) or 0)}"
        shared = f"processes share the executor ID {workflow.executor}, so its own may have gone"
        is_shared = workflow.executor == SHARED_EXECUTOR_ID
        against = usual or (shared if is_shared else "nothing has been recorded since")
        return Words(
            f"{lead}; {against}.",
            [*evidence, Evidence(f"{alive}, but {shared}" if is_shared else f"{alive}, so a step may hang")],
            self.on_it(
                "Resume it once you know that no process is running it: a step in progress would run twice",
                "workflow resume",
            ),
            f"{waited}; {against}.",
        )


class Running(Finding):
    code = Code.RUNNING

    def words(self) -> Words:
        workflow, facts, progress = self.workflow, self.facts, self.facts.progress.get(self.workflow.id)
        evidence = self.shown_by_it("A step is recorded only when it ends")
        if seen := facts.executor_seen(workflow):
            text = f"Executor {workflow.executor} was at work {facts.ago(seen)}"
            evidence.append(Evidence(text, filter=f"executor:{quote(workflow.executor or '')}"))
        if facts.is_first_run:
            return Words(
                f"It may be running, but no other run of {workflow.name} has been seen to end, so that"
                f" name may not be registered: {_last_step(workflow, facts)}.",
                [_perhaps_unknown(workflow), *evidence],
            )
        if usual := _usual(workflow, facts):
            evidence.append(Evidence(f"For comparison, {usual}", filter=f"name:{quote(workflow.name)}"))
        elif (
            progress
            and progress.last_step is None
            and facts.silence(workflow) >= facts.limits(workflow).grace
        ):
            evidence.append(_perhaps_unknown(workflow))
        return Words(f"It seems to be running: {_last_step(workflow, facts)}.", evidence)


def _usual(workflow: Workflow, facts: Facts) -> str | None:
    usual = facts.usual.get((workflow.app, workflow.name))
    if usual is None:
        return None
    runs = count_of(usual.runs, "earlier run")
    return f"the longest silence seen in {runs} of {workflow.name} was {rough(usual.longest_silence)}"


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

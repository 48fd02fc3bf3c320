"""A started workflow that waits for nothing: it is running, or it has stalled."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from enum import Enum, auto

from dbos_tui.diagnosis.facts import Facts, rough_duration
from dbos_tui.diagnosis.finding import Finding, FindingText
from dbos_tui.diagnosis.progress import is_waiting, last_progress_at
from dbos_tui.diagnosis.rules.never_started import has_run_on_its_version
from dbos_tui.model import status
from dbos_tui.model.connected_executors import DEFAULT_EXECUTOR_ID
from dbos_tui.model.diagnosis import EXECUTOR_GONE, Code, Evidence, Remedy
from dbos_tui.model.diagnosis_facts import Wait
from dbos_tui.model.filters import quote
from dbos_tui.model.words import count_of
from dbos_tui.model.workflow import Workflow

MIN_BASELINE_RUNS = 5
# With no earlier runs to go by, a step may take this many times the silence threshold.
UNKNOWN_STEP = 3


class StallReason(Enum):
    """Why a workflow is thought to have stalled."""

    NO_SIGN = auto()  # of its executor
    WAIT_OVER = auto()
    UNUSUAL = auto()
    SHARED_ID = auto()


def find(workflow: Workflow, facts: Facts) -> Iterator[Finding]:
    """Yield a finding if a PENDING workflow is overdue, and there is a reason to think that it has
    stalled.
    """
    if (
        workflow.status == status.PENDING
        and facts.is_overdue(workflow)
        and (ground := _stall_reason(workflow, facts))
    ):
        # Those that need different remedies are different problems.
        subject: Hashable = workflow.executor if ground is StallReason.NO_SIGN else ground.name
        if facts.is_connected(workflow):
            subject = (workflow.executor, ground.name)
        yield Stalled(workflow, facts, ground, certain=False, subject=subject)


def _stall_reason(workflow: Workflow, facts: Facts) -> StallReason | None:
    """Return the reason to think that an overdue workflow has stalled, or None if it may be in a long
    step.
    """
    is_unseen = facts.executor_seen(workflow) is None and not facts.is_connected(workflow)
    if is_unseen and facts.silence(workflow) >= facts.limits(workflow).silence:
        return StallReason.NO_SIGN
    if facts.progress[workflow.id].wait:
        return StallReason.WAIT_OVER
    if _has_baseline(workflow, facts):
        return StallReason.UNUSUAL
    is_long = (
        facts.features.step_times and facts.silence(workflow) >= UNKNOWN_STEP * facts.limits(workflow).silence
    )
    return StallReason.SHARED_ID if is_long and workflow.executor == DEFAULT_EXECUTOR_ID else None


@dataclass(frozen=True)
class Stalled(Finding):
    code = Code.STALLED
    ground: StallReason

    def words(self) -> FindingText:
        workflow, facts, progress = self.workflow, self.facts, self.facts.progress[self.workflow.id]
        executor = f"executor {workflow.executor}" if workflow.executor else "its executor"
        evidence = [
            *self.own_evidence(
                "A step that is still running leaves no row, so a very long one looks the same"
                + ("" if facts.usual_for(workflow) else "; no recent run of its name to compare with")
            ),
            Evidence(f"The work of {executor}", filter=f"executor:{quote(workflow.executor or '')}"),
        ]
        if not facts.features.step_times:
            evidence.append(Evidence("This database records no step times, so its steps may be recent"))
        if progress.last_step is None and not has_run_on_its_version(workflow, facts):
            evidence.append(_unregistered_name_evidence(workflow))
        lead = f"It seems to have stalled: {_last_step(workflow, facts)}"
        silent_ms = facts.now - last_progress_at(workflow, progress, facts.now)
        waited = f"seemingly stalled, for up to {rough_duration(silent_ms)}"
        usual = _usual(workflow, facts)
        if self.ground is StallReason.NO_SIGN:
            return FindingText(
                f"{lead}, with no sign of {executor} {self.lately}.",
                [*evidence, *([Evidence(f"It is unusual: {usual}")] if usual else [])],
                self._restart_or_resume(executor),
                f"{waited}, with no sign of {executor if workflow.executor else 'an executor'}.",
            )
        if facts.is_connected(workflow):
            against = f"{executor} is connected, so a step may hang"
            return FindingText(
                f"{lead}; {against}.",
                [*evidence, *([Evidence(f"It is unusual: {usual}")] if usual else [])],
                Remedy(f"Look at what {executor} is doing; restarting it recovers its workflows"),
                f"{waited}; {against}.",
            )
        seen = facts.executor_seen(workflow) or last_progress_at(workflow, progress, facts.now)
        alive = f"Executor {workflow.executor} was last active {facts.ago(seen)}"
        shared = f"processes share the executor ID {workflow.executor}, so its own may have gone"
        is_shared = workflow.executor == DEFAULT_EXECUTOR_ID
        against = usual or (shared if is_shared else "nothing has been recorded since")
        return FindingText(
            f"{lead}; {against}.",
            [
                *evidence,
                Evidence(f"{alive}, but {shared if is_shared else 'a step may hang, or it has gone since'}"),
            ],
            self._resume_if_sure(),
            f"{waited}; {against}.",
        )

    def _resume_if_sure(self) -> Remedy:
        workflow, facts = self.workflow, self.facts
        advice = (
            "Once you know that no process is running it, resume it and add --executor-gone:"
            " a step in progress would run twice"
        )
        version_silence = facts.now - (facts.version_seen(workflow) or 0)
        if facts.is_on_old_version(workflow) and version_silence >= facts.allowed_silence(workflow):
            return facts.resume_on_latest(advice, [workflow], executor_gone=False)
        return self.own_remedy(advice, "workflow resume")

    def _restart_or_resume(self, executor: str) -> Remedy:
        workflow, facts = self.workflow, self.facts
        advice = f"Restart {executor}, or resume it once you know that process is gone"
        if facts.is_stranded(workflow):
            return facts.resume_on_latest(advice, [workflow])
        # With nothing to go by, an executor that is in one long step is just as silent.
        if facts.cached(("gone", self.subject, workflow.app), self._has_shown_to_be_gone):
            return Remedy(advice, "workflow resume", (workflow.id,), EXECUTOR_GONE)
        return self.own_remedy(f"{advice} (add --executor-gone)", "workflow resume")

    def _has_shown_to_be_gone(self) -> bool:
        """Return whether the executor seems dead: none of its overdue workflows can be in a long step."""
        facts, own = self.facts, (self.workflow.app, self.workflow.executor)
        work = (it for it in facts.unfinished if it.status == status.PENDING and (it.app, it.executor) == own)
        return all(
            facts.progress[each.id].wait is Wait.MESSAGE or _has_baseline(each, facts)
            for each in work
            if facts.is_overdue(each)
        )


def _has_baseline(workflow: Workflow, facts: Facts) -> bool:
    usual = facts.usual_for(workflow)
    return usual is not None and usual.runs >= MIN_BASELINE_RUNS


class Running(Finding):
    """The default finding for a started workflow in which no rule finds anything."""

    code = Code.RUNNING

    def words(self) -> FindingText:
        workflow, facts, progress = self.workflow, self.facts, self.facts.progress.get(self.workflow.id)
        evidence = self.own_evidence("A step is recorded only when it ends")
        if facts.is_connected(workflow):
            evidence.append(Evidence(f"Executor {workflow.executor} is connected"))
        if seen := facts.executor_seen(workflow):
            text = f"Executor {workflow.executor} was last active {facts.ago(seen)}"
            evidence.append(Evidence(text, filter=f"executor:{quote(workflow.executor or '')}"))
        if facts.is_first_run:
            return FindingText(
                f"It may be running, but no other run of {workflow.name} has been seen to end, so that"
                f" name may not be registered: {_last_step(workflow, facts)}.",
                [_unregistered_name_evidence(workflow), *evidence],
            )
        if usual := _usual(workflow, facts):
            evidence.append(Evidence(f"For comparison, {usual}", filter=f"name:{quote(workflow.name)}"))
        elif (
            progress
            and progress.last_step is None
            and facts.silence(workflow) >= facts.limits(workflow).grace
        ):
            evidence.append(_unregistered_name_evidence(workflow))
        return FindingText(f"It seems to be running: {_last_step(workflow, facts)}.", evidence)


def _usual(workflow: Workflow, facts: Facts) -> str | None:
    """Return a phrase with the longest silence in earlier runs of this name, if any were read."""
    usual = facts.usual.get((workflow.app, workflow.name))
    if usual is None:
        return None
    runs = count_of(usual.runs, "earlier run")
    return (
        f"the longest silence seen in {runs} of {workflow.name} was {rough_duration(usual.longest_silence)}"
    )


def _last_step(workflow: Workflow, facts: Facts) -> str:
    """Return a phrase that says what the workflow last did, and when."""
    progress = facts.progress.get(workflow.id)
    began = f"started {facts.ago(last_progress_at(workflow, None, facts.now))}"
    if progress is None or progress.last_step is None:
        return f"it {began} and has recorded no step"
    if progress.wait_until is not None and not is_waiting(progress, facts.now):
        return f"its wait ended {facts.ago(progress.wait_until)}"
    if progress.last_step_at is None:
        return f"it {began}, and its last step was {progress.last_step}"
    return f"its last step, {progress.last_step}, ended {facts.ago(progress.last_step_at)}"


def _unregistered_name_evidence(workflow: Workflow) -> Evidence:
    text = f"An executor that has no workflow named {workflow.name} takes it and records nothing"
    return Evidence(text, filter=f"name:{quote(workflow.name)}")

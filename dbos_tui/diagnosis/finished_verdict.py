"""The verdict on a workflow that has finished."""

from collections.abc import Sequence
from dataclasses import replace

from dbos_tui.diagnosis.facts import rough_duration
from dbos_tui.diagnosis.restart.first_step import Restart
from dbos_tui.model import status
from dbos_tui.model.diagnosis import Code, Evidence, Reason, Remedy, Verdict
from dbos_tui.model.restart import Checkpoint
from dbos_tui.model.timeouts import has_timed_out
from dbos_tui.model.times import full_time
from dbos_tui.model.workflow import Workflow

_ENDINGS = {
    status.SUCCESS: "It succeeded.",
    status.ERROR: "It failed.",
    status.CANCELLED: "It was cancelled.",
}


def verdict_on_finished(workflow: Workflow) -> Verdict:
    """Return the verdict that a finished workflow's status and deadline give, without its error."""
    if has_timed_out(workflow):
        return _timed_out(workflow)
    late = (workflow.ended_at or 0) - workflow.deadline if workflow.deadline else 0
    if workflow.status == status.CANCELLED and late > 0:
        return Verdict(f"It was cancelled, {rough_duration(late)} after its deadline had passed.", ())
    if workflow.status != status.OUT_OF_ATTEMPTS:
        unknown = f"Its status, {workflow.status or 'none'}, is not one that this program knows."
        return Verdict(_ENDINGS.get(workflow.status, unknown), ())
    reason = Reason(
        Code.RECOVERY_LOOP,
        f"It was given up after {workflow.recovery_attempts or 0:,} attempts to run it.",
        (Evidence("Each attempt ended without a result, as when its process crashes", workflow.id),),
        trouble=True,
        remedy=Remedy("Fix what stops its process, then resume it", "workflow resume", (workflow.id,)),
    )
    return Verdict(reason.summary, (reason,))


def _timed_out(workflow: Workflow) -> Verdict:
    deadline = workflow.deadline or 0
    advice = "Fix what held it up, then resume it: a step that it was in may run twice"
    age = rough_duration(deadline - workflow.created_at)
    reason = Reason(
        Code.PAST_DEADLINE,
        f"It seems to have timed out: it was cancelled at its deadline, {age} after it was created.",
        (Evidence(f"The deadline was {full_time(deadline)}; who cancelled it is not stored", workflow.id),),
        certain=False,
        trouble=True,
        remedy=Remedy(advice, "workflow resume", (workflow.id,)),
    )
    return Verdict(reason.summary, (reason,))


def with_fork(verdict: Verdict, forks: Sequence[Workflow]) -> Verdict:
    """Return the verdict with a sentence that names the newest fork, if there is one."""
    if not (fork := max(forks, key=lambda each: each.position, default=None)):
        return verdict
    said = verdict.sentence.removesuffix(".")
    return replace(verdict, sentence=f"{said}. Forked as {fork.id} ({fork.status}).")


def verdict_on_failed(step_error: str, raised: str, step: Checkpoint | None, restart: Restart) -> Verdict:
    """Return the verdict on a failed workflow. `step_error` and `raised` are its errors as text."""
    where = f" at step {step.function_id}, {step.name}" if step else ""
    sentence = f"It failed{where}: {step_error}"
    if raised != step_error:
        sentence = f"{sentence.removesuffix('.')}. The workflow raised {raised}"
    if (number := restart.diverges_at) is None:
        return Verdict(sentence, ())
    repeats = f", and repeats {restart.repeats}" if restart.repeats.total else ""
    advice = (
        f"The code has changed, and diverges from its recorded steps at step {number}:"
        f" a retry with --step {number} restarts there{repeats}."
    )
    return Verdict(f"{sentence.removesuffix('.')}. {advice}", (), advises=True)

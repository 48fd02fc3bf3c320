"""Every reason that holds for one unfinished workflow, and the verdict that they add up to."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from dbos_tui.diagnosis.facts import Facts, rough
from dbos_tui.diagnosis.progress import is_waiting, last_moved, silence_of
from dbos_tui.diagnosis.queue_reasons import behind_others, is_built_in, queue_reasons
from dbos_tui.diagnosis.thresholds import (
    GRACE,
    RECOVERIES_REGARDLESS,
    RECOVERIES_WITHOUT_PROGRESS,
    SILENCE,
)
from dbos_tui.diagnosis.waits import wait_reasons
from dbos_tui.model import status
from dbos_tui.model.diagnosis import Code, Evidence, Reason, Remedy, Verdict
from dbos_tui.model.filters import quote
from dbos_tui.model.situation import Line
from dbos_tui.model.words import listed
from dbos_tui.model.workflow import Workflow

_NEVER_TAKEN = (Code.QUEUE_UNKNOWN, Code.PARTITION_KEY_MISSING)
_ENDINGS = {
    status.SUCCESS: "It has finished, successfully.",
    status.ERROR: "It has finished, with an error.",
    status.CANCELLED: "It was cancelled.",
}


def reasons_for(workflow: Workflow, around: Facts, line: Line | None = None) -> list[Reason]:
    """Trouble first. Empty when nothing holds it up."""
    found = [*_ownership(workflow, around), *_past_deadline(workflow, around)]
    if workflow.status in (status.ENQUEUED, status.DELAYED):
        found += queue_reasons(workflow, around)
    if workflow.status == status.ENQUEUED:
        if not any(reason.trouble or reason.code is not Code.OLD_VERSION for reason in found):
            found += _not_taken(workflow, around)
        if line and line.ahead and not any(r.code in _NEVER_TAKEN and r.certain for r in found):
            found.append(behind_others(workflow, line))
    else:
        waits = list(wait_reasons(workflow, around))
        found += [*waits, *_recovery_loop(workflow, around, waiting=bool(waits))]
        if workflow.status == status.PENDING and not waits:
            found += _stalled(workflow, around)
    # An old version that still runs explains nothing, so it comes last.
    return sorted(
        found, key=lambda r: (not r.trouble, not r.trouble and r.code is Code.OLD_VERSION, r.code.rank)
    )


def verdict_on(workflow: Workflow, around: Facts, line: Line | None = None) -> Verdict:
    reasons = reasons_for(workflow, around, line) or [_running(workflow, around)]
    return Verdict(reasons[0].summary, tuple(reasons))


def verdict_on_finished(workflow: Workflow) -> Verdict:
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


def through_child(verdict: Verdict, path: Sequence[Workflow], last: Verdict) -> Verdict:
    """A parent's verdict, given the line of children under it and the verdict on the last of them."""
    child, cause = path[-1], last.reasons[0]
    via = f" (through {listed([each.id for each in path[:-1]], 2)})" if len(path) > 1 else ""
    steps_down = tuple(Evidence(f"{each.id} is {each.status}", each.id) for each in path[1:])

    causes = (
        *(Evidence(f"{child.id}: {each.code}", child.id) for each in last.reasons),
        *(replace(each, text=f"{child.id}: {each.text}") for each in cause.evidence),
    )

    def extended(reason: Reason) -> Reason:
        verb = "is" if reason.certain else "is probably"
        return replace(
            reason,
            summary=f"It {verb} waiting for {child.id}{via}: {cause.summary[0].lower()}{cause.summary[1:]}",
            evidence=(*reason.evidence, *steps_down, *causes),
            trouble=cause.trouble,
            remedy=cause.remedy,
        )

    reasons = [extended(r) if r.code is Code.WAITING_CHILD else r for r in verdict.reasons]
    return Verdict(reasons[0].summary, tuple(reasons))


def _ownership(workflow: Workflow, around: Facts) -> Iterator[Reason]:
    owner = workflow.app
    if owner is not None and workflow.status != status.PENDING and not around.has_registered(owner):
        yield Reason(
            Code.APP_UNREGISTERED,
            f"It belongs to application {owner}, which has never registered a version here.",
            (Evidence(f"The unfinished work of {owner}", filter=f"is:active app:{quote(owner)}"),),
            trouble=True,
            remedy=Remedy(f"Start {owner} on this database, or correct the name that the work is sent to"),
        )
    if around.is_on_old_version(workflow):
        yield _old_version(workflow, around)


def _old_version(workflow: Workflow, around: Facts) -> Reason:
    version, latest = workflow.version or '""', around.latest(workflow.app)
    seen, certain = around.version_seen(workflow), around.features.versions
    names = listed([each.name for each in latest], 3)
    newer = f"not the latest ({names})" if certain else f"probably replaced by {names}"
    life = (
        f"Version {version} was at work {around.ago(seen)}, so it is probably still running"
        if seen
        else f"Version {version} has shown no sign of life {_silent_since(workflow, around)}"
    )
    how = "became the latest" if certain else "ran the newest workflow"
    return Reason(
        Code.OLD_VERSION,
        f"It is on version {version}, {newer}, so only a process on {version} can run it.",
        (
            Evidence(life, filter=f"is:active version:{quote(workflow.version or '')}"),
            Evidence(f"Version {latest[0].name} {how} {around.ago(latest[0].timestamp)}"),
        ),
        certain,
        trouble=seen is None,
        remedy=around.rescue(
            f"Start a process on {version}, or resume on the latest version if its steps are the same",
            [workflow],
        ),
    )


def _silent_since(workflow: Workflow, around: Facts) -> str:
    is_news = around.replaced_at(workflow) > around.recent.since
    return "since it was replaced" if is_news else around.lately


def _past_deadline(workflow: Workflow, around: Facts) -> Iterator[Reason]:
    if workflow.deadline is not None and workflow.deadline < around.now:
        yield Reason(
            Code.PAST_DEADLINE,
            f"Its deadline passed {around.ago(workflow.deadline)}, and no executor has cancelled it.",
            (Evidence(f"The deadline was {around.when(workflow.deadline)}", workflow.id),),
            trouble=around.now - workflow.deadline >= GRACE,
            remedy=Remedy("Cancel it, as its timeout would have", "workflow cancel", (workflow.id,)),
        )


def _recovery_loop(workflow: Workflow, around: Facts, *, waiting: bool) -> Iterator[Reason]:
    recoveries = (workflow.recovery_attempts or 0) - 1  # the first run counts as an attempt
    progress = around.progress.get(workflow.id)
    moved_on = progress is not None and (progress.last_step_at or 0) > workflow.updated_at
    if recoveries >= (RECOVERIES_REGARDLESS if waiting or moved_on else RECOVERIES_WITHOUT_PROGRESS):
        yield Reason(
            Code.RECOVERY_LOOP,
            f"It has been recovered {recoveries:,} times, so it may be crashing its process.",
            (Evidence(f"Attempt {recoveries + 1:,} began {around.ago(workflow.updated_at)}", workflow.id),),
            certain=False,
            trouble=True,
            remedy=Remedy(
                "Cancel it, and resume it once the cause is fixed", "workflow cancel", (workflow.id,)
            ),
        )


def _last_step(workflow: Workflow, around: Facts) -> str:
    progress = around.progress.get(workflow.id)
    began = f"started {around.ago(last_moved(workflow, None, around.now))}"
    if progress is None or progress.last_step is None:
        return f"it {began} and has recorded no step"
    if progress.wait_until is not None and not is_waiting(progress, around.now):
        return f"its wait ran out {around.ago(progress.wait_until)}"
    if progress.last_step_at is None:
        return f"it {began}, and its last step was {progress.last_step}"
    return f"its last step, {progress.last_step}, ended {around.ago(progress.last_step_at)}"


def _stalled(workflow: Workflow, around: Facts) -> Iterator[Reason]:
    progress = around.progress.get(workflow.id)
    if progress is None or silence_of(workflow, progress, around.now) < SILENCE:
        return
    if around.executor_seen(workflow) is not None:
        return
    executor = f"executor {workflow.executor}" if workflow.executor else "its executor"
    evidence = [
        Evidence(
            "A step that is still running leaves no row, so a very long one looks the same", workflow.id
        ),
        Evidence(f"The work of {executor}", filter=f"executor:{quote(workflow.executor or '')}"),
    ]
    if not around.features.step_times:
        evidence.append(Evidence("This database records no step times, so its steps may be recent"))
    if progress.last_step is None:
        evidence.append(_perhaps_unknown(workflow))
    advice = f"Restart {executor}, or resume it once you know that process is gone"
    yield Reason(
        Code.STALLED,
        f"It seems to have stalled: {_last_step(workflow, around)},"
        f" with no sign of {executor} {around.lately}.",
        tuple(evidence),
        certain=False,
        trouble=True,
        remedy=around.rescue(advice, [workflow])
        if around.is_stranded(workflow)
        else Remedy(advice, "workflow resume", (workflow.id,)),
    )


def _perhaps_unknown(workflow: Workflow) -> Evidence:
    text = f"An executor that has no workflow named {workflow.name} takes it and records nothing"
    return Evidence(text, filter=f"name:{quote(workflow.name)}")


def inactive_application(workflow: Workflow, around: Facts) -> Iterator[Reason]:
    waited = silence_of(workflow, None, around.now)
    if waited >= SILENCE and around.application_seen(workflow.app) is None:
        who = f"application {workflow.app}" if workflow.app else "the application"
        yield Reason(
            Code.APP_INACTIVE,
            f"It has waited {rough(waited)}, and {who} seems to be down: it did nothing {around.lately}.",
            (Evidence(f"No workflow of {who} started, stepped or finished", filter="status:enqueued"),),
            certain=False,
            trouble=True,
            remedy=Remedy(f"Check that {who} is running and connected to this database"),
        )


def _not_taken(workflow: Workflow, around: Facts) -> Iterator[Reason]:
    """Nothing in the tables holds it back, and yet it waits."""
    waited = silence_of(workflow, None, around.now)
    unhindered = Evidence(
        f"It has waited {rough(waited)}, and no stored limit is reached", queue=workflow.queue
    )
    if around.application_seen(workflow.app) is None:
        yield from inactive_application(workflow, around)
    elif waited >= SILENCE and _needs_a_silent_latest(workflow, around):
        latest = listed([each.name for each in around.latest(workflow.app)], 3)
        yield Reason(
            Code.STALLED,
            f"Its version {latest} probably has no process: only older ones have worked {around.lately}.",
            (
                unhindered,
                Evidence("Work with no version waits for the latest, which a rollback does not change"),
            ),
            certain=False,
            trouble=True,
            remedy=Remedy(f"Start a process on {latest}, or make the version that is running the latest"),
        )
    elif waited >= SILENCE and around.queue_seen(workflow) is None:
        yield Reason(
            Code.STALLED,
            f"Its queue {workflow.queue} probably has no listener: nothing has run on it {around.lately}.",
            (
                unhindered,
                Evidence("The application is at work on other things"),
            ),
            certain=False,
            trouble=True,
            remedy=Remedy("Check which queues the application's executors listen to"),
        )


def _needs_a_silent_latest(workflow: Workflow, around: Facts) -> bool:
    needs_latest = around.features.versions and not around.is_on_old_version(workflow)
    return needs_latest and bool(around.latest(workflow.app)) and around.latest_seen(workflow.app) is None


def _running(workflow: Workflow, around: Facts) -> Reason:
    if workflow.status == status.ENQUEUED:
        load = around.loads.get(workflow.queue or "")
        in_code = not (is_built_in(workflow.queue) or (load and load.queue))
        limits = (
            "Its queue's limits are in code, out of sight" if in_code else "No stored limit holds it back"
        )
        return Reason(
            Code.RUNNING,
            f"It is next in line on queue {workflow.queue}, and should start when an executor polls.",
            (Evidence(limits, queue=workflow.queue),),
            certain=False,
        )
    evidence = [Evidence("A step is recorded only when it ends", workflow.id)]
    if seen := around.executor_seen(workflow):
        text = f"Executor {workflow.executor} was at work {around.ago(seen)}"
        evidence.append(Evidence(text, filter=f"executor:{quote(workflow.executor or '')}"))
    progress = around.progress.get(workflow.id)
    if progress and progress.last_step is None and silence_of(workflow, progress, around.now) >= GRACE:
        evidence.append(_perhaps_unknown(workflow))
    summary = f"It seems to be running: {_last_step(workflow, around)}."
    return Reason(Code.RUNNING, summary, tuple(evidence), certain=False)

"""The rules by which a queue lets a workflow start, each as the reason it gives when it does not."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from dbos_tui.diagnosis.facts import Facts, Features, rough
from dbos_tui.diagnosis.progress import is_waiting, silence_of
from dbos_tui.diagnosis.thresholds import GRACE, POLL, SILENCE
from dbos_tui.model import status
from dbos_tui.model.diagnosis import Code, Evidence, Reason, Remedy
from dbos_tui.model.filters import quote
from dbos_tui.model.resources import Limits, Queue
from dbos_tui.model.scope import Scope
from dbos_tui.model.situation import Line, QueueLoad, Starts, Wait
from dbos_tui.model.times import span
from dbos_tui.model.words import count_of, listed
from dbos_tui.model.workflow import INTERNAL_QUEUE, Workflow

HOLDERS_SHOWN = 10


def is_built_in(queue: str | None) -> bool:
    return queue is not None and (queue == INTERNAL_QUEUE or queue.startswith("_dbos_kafka_"))


def effective_limits(queue: Queue, features: Features) -> tuple[Limits, bool]:
    """The limits as an executor applies them, and whether the queue is partitioned."""
    limits = queue.limits
    each = (
        limits.partition_concurrency,
        limits.partition_worker_concurrency,
        limits.partition_rate_limit_max,
    )
    if any(limit is not None for limit in each):
        return limits, True
    if not limits.partition_queue or features.queues_all_registered:
        return limits, False
    return Limits(
        partition_concurrency=limits.concurrency,
        partition_worker_concurrency=limits.worker_concurrency,
        partition_rate_limit_max=limits.rate_limit_max,
        partition_rate_limit_period_sec=limits.rate_limit_period_sec,
    ), True


def queue_reasons(workflow: Workflow, around: Facts) -> Iterator[Reason]:
    """For an ENQUEUED or DELAYED workflow. How busy the queue is matters only to the first."""
    if workflow.queue is None:
        reason = _unknown(workflow, "It is on no queue, so no executor will take it.")
        text = "Resume it, which puts it on the internal queue"
        yield replace(reason, remedy=Remedy(text, "workflow resume", (workflow.id,)))
        return
    load = around.loads.get(workflow.queue, QueueLoad(None))
    queue = load.queue
    if queue is None:
        if not is_built_in(workflow.queue):
            yield from _without_a_row(workflow, load, around)
        return
    if not Scope.of_owner(workflow.app).includes(queue.app):
        yield _unknown(
            workflow,
            f"Its queue {queue.name} belongs to application {queue.app}, so {workflow.app} never polls it.",
        )
        return
    limits, partitioned = effective_limits(queue, around.features)
    if partitioned and workflow.partition_key is None:
        yield Reason(
            Code.PARTITION_KEY_MISSING,
            f"It has no partition key, and queue {queue.name} is partitioned, so it will never start.",
            (Evidence(f"Queue {queue.name} has limits for each partition", queue=queue.name),),
            trouble=True,
            remedy=_move(workflow, "Enqueue it again with a partition key"),
        )
    elif queue.paused:
        yield Reason(
            Code.QUEUE_PAUSED,
            f"Its queue {queue.name} is paused.",
            (Evidence(f"Queue {queue.name} has a concurrency of 0", queue=queue.name),),
            trouble=workflow.status == status.ENQUEUED,
            remedy=Remedy("Resume the queue", "queue resume", (queue.name,)),
        )
    elif workflow.status == status.ENQUEUED:
        yield from _limits_reached(workflow, load, limits, around)


def _move(workflow: Workflow, text: str) -> Remedy:
    text += ", or fork it onto the internal queue and cancel the original"
    return Remedy(text, "workflow fork", (workflow.id,), {"queue": INTERNAL_QUEUE})


def _unknown(workflow: Workflow, summary: str, *, certain: bool = True, trouble: bool = True) -> Reason:
    others = f"status:enqueued queue:{quote(workflow.queue or '')}"
    return Reason(
        Code.QUEUE_UNKNOWN,
        summary,
        (Evidence(f"The workflows waiting on {workflow.queue or 'no queue'}", filter=others),),
        certain,
        trouble,
        _move(workflow, "Register the queue in the application"),
    )


def _without_a_row(workflow: Workflow, load: QueueLoad, around: Facts) -> Iterator[Reason]:
    name, features = workflow.queue, around.features
    waited = silence_of(workflow, None, around.now)
    is_polled = around.queue_seen(workflow) is not None
    holders = [each for each in load.holders if Scope.of_owner(workflow.app).includes(each.app)]
    if features.queues_all_registered and not (is_polled or holders):
        yield _unknown(workflow, f"Its queue {name} is not registered, so no executor polls it.")
    elif features.queues_all_registered:
        summary = f"Its queue {name} is not registered, so probably no executor polls it any more."
        yield _unknown(workflow, summary, certain=False, trouble=waited >= SILENCE)
    elif workflow.status != status.ENQUEUED:
        return
    elif holders:
        if waited >= POLL:
            fact = f"{count_of(len(holders), 'workflow')} running, and a limit that only its code knows"
            fact = f"Its queue {name} is probably full: {fact}"
            remedy = Remedy("Wait, or raise the queue's limit in the application's code")
            yield _full(workflow, fact, holders, around, remedy, certain=False)
    elif not is_polled and (features.queues or (waited >= SILENCE and around.application_seen(workflow.app))):
        summary = (
            f"Its queue {name} is probably not polled: it has no row in the database,"
            f" and has run nothing {around.lately}."
        )
        yield _unknown(workflow, summary, certain=False, trouble=waited >= GRACE)


def _limits_reached(workflow: Workflow, load: QueueLoad, limits: Limits, around: Facts) -> Iterator[Reason]:
    assert load.queue
    scope = Scope.of_owner(workflow.app or load.queue.app)
    key = workflow.partition_key
    whole, part = f"Its queue {workflow.queue}", f"Its partition {key} of queue {workflow.queue}"
    holders = [each for each in load.holders if scope.includes(each.app)]
    for subject, flag, held, at_once, per_worker in (
        (whole, "--", holders, limits.concurrency, limits.worker_concurrency),
        (
            part,
            "--partition-",
            [each for each in holders if each.partition_key == key],
            limits.partition_concurrency,
            limits.partition_worker_concurrency,
        ),
    ):
        by_worker = Counter(
            each.executor for each in held if each.version == (workflow.version or each.version)
        )
        if at_once is not None and len(held) >= at_once:
            fact = f"{subject} is full: {len(held):,} running of {at_once:,} allowed"
            reason = _full(workflow, fact, held, around, _raise_limit(workflow, f"{flag}concurrency=N"))
            yield replace(reason, of_partition=subject == part)
        elif per_worker is not None and by_worker and min(by_worker.values()) >= per_worker:
            fact = f"{subject} is probably full: every executor seen on it runs the {per_worker:,} allowed"
            remedy = _raise_limit(workflow, f"{flag}worker-concurrency=N")
            reason = _full(workflow, fact, held, around, remedy, certain=False)
            yield replace(reason, of_partition=subject == part)
    in_partition = [each for each in load.partition_starts if each.partition_key == key]
    for subject, flag, starts, most, period in (
        (whole, "--", load.starts, limits.rate_limit_max, limits.rate_limit_period_sec),
        (
            part,
            "--partition-",
            in_partition,
            limits.partition_rate_limit_max,
            limits.partition_rate_limit_period_sec,
        ),
    ):
        counted = [each for each in starts if scope.includes(each.app)]
        if most is not None and period is not None and sum(each.count for each in counted) >= most:
            reason = _rate_limited(workflow, subject, counted, most, round(period * 1000), around)
            remedy = _raise_limit(workflow, f"{flag}rate-limit=N/SECONDS")
            yield replace(reason, remedy=remedy, of_partition=subject == part)


def _full(
    workflow: Workflow,
    fact: str,
    holders: Sequence[Workflow],
    around: Facts,
    remedy: Remedy,
    *,
    certain: bool = True,
) -> Reason:
    assert workflow.queue
    silences = {each.id: silence_of(each, around.progress.get(each.id), around.now) for each in holders}
    stranded = {each.id for each in holders if around.is_stranded(each)}
    jammed = all(each.id in stranded or silences[each.id] >= SILENCE for each in holders)
    # Those whose steps were not read may have moved since they started, so they come last.
    shown = sorted(holders, key=lambda each: (each.id not in around.progress, -silences[each.id], each.id))
    evidence = [
        Evidence(
            f"{each.id} holds a slot, silent for {rough(silences[each.id])}"
            + _occupation(each, around)
            + (f", on old version {each.version}" if around.is_on_old_version(each) else "")
            + (", and is its parent" if each.id == workflow.parent_id else ""),
            each.id,
        )
        for each in shown[:HOLDERS_SHOWN]
    ]
    if len(holders) > HOLDERS_SHOWN:
        running = f"status:pending queue:{quote(workflow.queue)}"
        evidence.append(Evidence(f"{len(holders) - HOLDERS_SHOWN:,} more hold slots", filter=running))
    evidence.append(Evidence(f"Queue {workflow.queue} and its limits", queue=workflow.queue))
    if stranded:
        text = "Free the slots: resume the workflows that hold them on the latest version"
        remedy = around.rescue(text, [each for each in shown if each.id in stranded])
    elif jammed and holders and not _occupation(shown[0], around):
        remedy = Remedy("If the longest silent one hangs, cancel it", "workflow cancel", (shown[0].id,))
    by = f", held by {listed([each.id for each in shown], 2)}" if holders else ""
    if holders and len(stranded) == len(holders):
        by += " on an old version"
    elif holders and jammed:
        by += f", silent for {rough(min(silences.values()))}"
    reason = Reason(Code.QUEUE_FULL, f"{fact}{by}.", tuple(evidence), certain, jammed, remedy)
    # Executors that hold no slot cannot be seen, and a queue that moves shows that there is one.
    return (
        replace(reason, trouble=False)
        if not (certain or stranded) and around.queue_seen(workflow)
        else reason
    )


def _occupation(holder: Workflow, around: Facts) -> str:
    progress = around.progress.get(holder.id)
    if progress is None or not is_waiting(progress, around.now):
        return ""
    return ", asleep" if progress.wait is Wait.SLEEP else ", waiting for a message or an event"


def _raise_limit(workflow: Workflow, flag: str) -> Remedy:
    return Remedy("Wait, or raise the queue's limit", "queue set", (str(workflow.queue),), blanks=(flag,))


def _rate_limited(
    workflow: Workflow, subject: str, starts: Sequence[Starts], most: int, period: int, around: Facts
) -> Reason:
    started = count_of(sum(each.count for each in starts), "workflow")
    opens = f"; the next can start at {around.when(min(s.first for s in starts) + period)}" if starts else ""
    return Reason(
        Code.RATE_LIMITED,
        f"{subject} has reached its rate limit of {most:,} per {span(period)}{opens}.",
        (Evidence(f"{started} started on it in the last {span(period)}", queue=workflow.queue),),
        trouble=around.now - max((each.last for each in starts), default=0) >= SILENCE,
    )


def behind_others(workflow: Workflow, line: Line) -> Reason:
    about = "" if line.exact else "about "
    evidence = [Evidence(f"{line.first_id} is first in line", line.first_id)] if line.first_id else []
    evidence.append(Evidence("A queue starts work by priority, then by age", queue=workflow.queue))
    return Reason(
        Code.BEHIND_OTHERS,
        f"It is {about}number {line.ahead + 1:,} in line on queue {workflow.queue},"
        f" behind {count_of(line.ahead, 'other')}.",
        tuple(evidence),
        line.exact,
    )

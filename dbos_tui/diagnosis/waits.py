"""What a workflow chose to wait for: a time, a message or a child."""

from collections.abc import Iterator

from dbos_tui.diagnosis.facts import Facts
from dbos_tui.diagnosis.progress import is_waiting
from dbos_tui.diagnosis.thresholds import GRACE
from dbos_tui.model import status
from dbos_tui.model.diagnosis import Code, Evidence, Reason, Remedy
from dbos_tui.model.filters import quote
from dbos_tui.model.situation import Progress, Wait
from dbos_tui.model.words import count_of, listed
from dbos_tui.model.workflow import AWAITS_FIRST_RESULT, AWAITS_RESULT, NO_TOPIC, Workflow

CHILDREN_SHOWN = 5


def awaited_id(workflow: Workflow, progress: Progress | None) -> str | None:
    """The workflow whose result it waits for, if it is waiting for one."""
    if workflow.status == status.SUSPENDED and (workflow.suspend_key or "").startswith(AWAITS_RESULT):
        return (workflow.suspend_key or "").removeprefix(AWAITS_RESULT)
    return progress.children[0].id if progress and progress.children else None


def wait_reasons(workflow: Workflow, around: Facts) -> Iterator[Reason]:
    progress = around.progress.get(workflow.id) or Progress(around.now)
    if workflow.status == status.DELAYED:
        yield _delayed(workflow, around)
    elif workflow.status == status.SUSPENDED:
        yield from _suspended(workflow, progress, around)
    elif is_waiting(progress, around.now) and progress.wait is Wait.SLEEP:
        yield _sleeping(workflow, progress.wait_until, around)
    elif is_waiting(progress, around.now):
        yield from _waiting_for_message(workflow, progress, around, topic=None)
    elif progress.children:
        yield _waiting_for_child(workflow, progress, certain=False)


def _delayed(workflow: Workflow, around: Facts) -> Reason:
    due = workflow.delay_until or around.now
    if around.now - due >= GRACE:
        return _not_woken(workflow, Code.DELAYED, due, around)
    return Reason(
        Code.DELAYED,
        f"It is delayed until {around.when(due)}.",
        (Evidence(f"It then joins queue {workflow.queue}", queue=workflow.queue),),
        remedy=Remedy("Wait, or change the delay", "workflow delay", (workflow.id,), blanks=("WHEN",)),
    )


def _not_woken(workflow: Workflow, code: Code, due: int, around: Facts) -> Reason:
    return Reason(
        code,
        f"It was due at {around.when(due)}, but no executor has woken it, so probably none is running.",
        (Evidence("Only a running executor of its application ends the wait", workflow.id),),
        certain=False,
        trouble=True,
        remedy=Remedy("Check that its application is running and connected to this database"),
    )


def _suspended(workflow: Workflow, progress: Progress, around: Facts) -> Iterator[Reason]:
    key, due = workflow.suspend_key, workflow.delay_until
    # Waking sets the time to 0 and leaves no record of when, so that cannot be called late.
    if due and around.now - due >= GRACE:
        yield _not_woken(workflow, Code.STALLED, due, around)
    elif due == 0:
        summary = "It has been woken, and should go on when an executor polls."
        yield Reason(Code.RUNNING, summary, (Evidence("Its wait is over", workflow.id),), certain=False)
    elif key is None:
        yield _sleeping(workflow, due, around)
    elif key == AWAITS_FIRST_RESULT or key.startswith(AWAITS_RESULT):
        yield _waiting_for_child(workflow, progress, certain=True)
    else:
        yield from _waiting_for_message(workflow, progress, around, topic=key)


def _sleeping(workflow: Workflow, until: int | None, around: Facts) -> Reason:
    return Reason(
        Code.SLEEPING,
        f"It is sleeping until {around.when(until)}." if until else "It is sleeping.",
        (Evidence("Its last step is a sleep that has not ended", workflow.id),),
    )


def _topic(name: str | None) -> str:
    return "no topic" if name in (None, NO_TOPIC) else f"topic '{name}'"


def _waiting_for_message(
    workflow: Workflow, progress: Progress, around: Facts, topic: str | None
) -> Iterator[Reason]:
    """`topic` is known only for a suspended workflow."""
    until = workflow.delay_until if topic else progress.wait_until
    deadline = f" until {around.when(until)}" if until else ""
    send = Remedy(
        "Send it the message, on the topic that its code waits for",
        "workflow send",
        (workflow.id,),
        {} if topic in (None, NO_TOPIC) else {"topic": str(topic)},
        blanks=("JSON",) if topic else ("--topic=TOPIC", "JSON"),
    )
    if topic:
        summary, fact = f"It is waiting for a message on {_topic(topic)}{deadline}.", "It is suspended"
    else:
        summary = f"It seems to be waiting for a message or an event{deadline}."
        fact = "Its last step is the timeout of a recv or getEvent; the topic or key is not stored"
    yield Reason(
        Code.WAITING_MESSAGE, summary, (Evidence(fact, workflow.id),), topic is not None, remedy=send
    )
    if not progress.unread:
        return
    total = sum(each.count for each in progress.unread)
    topics = listed([_topic(each.topic) for each in progress.unread], 3)
    yield Reason(
        Code.UNREAD_MESSAGE,
        f"It is waiting with {count_of(total, 'unread message')} on {topics}: perhaps the topic is mistyped.",
        tuple(
            Evidence(
                f"{count_of(each.count, 'message')} on {_topic(each.topic)}, sent {around.ago(each.since)}",
                workflow.id,
            )
            for each in progress.unread
        ),
        certain=False,
        trouble=progress.read_at - min(each.since for each in progress.unread) >= GRACE,
        remedy=send,
    )


def _waiting_for_child(workflow: Workflow, progress: Progress, *, certain: bool) -> Reason:
    awaited = awaited_id(workflow, progress)
    evidence = [
        Evidence(f"Its child {child.id} is {child.status}", child.id)
        for child in progress.children[:CHILDREN_SHOWN]
    ] or [Evidence("It is suspended until a result arrives", awaited or workflow.id)]
    if len(progress.children) > CHILDREN_SHOWN:
        evidence.append(
            Evidence("All its unfinished children", filter=f"is:active parent:{quote(workflow.id)}")
        )
    return Reason(
        Code.WAITING_CHILD,
        f"It {'is' if certain else 'is probably'} waiting for {awaited or 'one of several workflows'}.",
        tuple(evidence),
        certain,
    )

"""The hazards of deleting, sending, starting and renaming, and of options that name something unknown."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from dbos_tui.model import status
from dbos_tui.model.hazards import ASSUMPTIONS, Hazard, HazardKind, WayForward
from dbos_tui.model.times import span
from dbos_tui.model.words import listed, listed_briefly
from dbos_tui.model.workflow import Workflow


class DeletionFacts(NamedTuple):
    """One workflow that is to be deleted, and those that would stay and rely on it."""

    workflow: Workflow
    awaited_by: Workflow | None = None  # a run of its parent that has not succeeded
    repairs: tuple[Workflow, ...] = ()  # runs of the same work that could be run again without this one
    unfinished_children: tuple[Workflow, ...] = ()  # they did not succeed, or not yet


def in_use(facts: DeletionFacts) -> Iterator[Hazard]:
    """Yield a hazard if deleting the workflow would lose work, strand a parent, or let work be repeated."""
    kind = HazardKind.IN_USE
    if facts.workflow.is_active:
        cancel = WayForward("to stop it first", action="workflow cancel")
        yield Hazard(kind, "it is still active", facts.workflow.status, (cancel,))
    if parent := facts.awaited_by:
        whole = WayForward("to delete its family", {"children": True}, "workflow delete", (parent.id,))
        yield Hazard(kind, "its parent has not succeeded, and needs its result", parent.id, (whole,))
    if others := [run.id for run in facts.repairs]:
        condition = "to delete both" if len(others) == 1 else "to delete them all"
        together = WayForward(condition, action="workflow delete", targets=(facts.workflow.id, *others))
        summary = "without it, work that was done could be run again"
        yield Hazard(kind, summary, f"from {listed_briefly(others)}", (together,))
    if children := facts.unfinished_children:
        summary = "without it, its children could be run again though it has dealt with them"
        way = WayForward("to delete them too", {"children": True})
        yield Hazard(kind, summary, listed_briefly([child.id for child in children]), (way,))


def awaits_stopped_child(
    child: Workflow,
    cause: Hazard | None = None,
    obstacle: str | None = None,
    with_children: str | None = None,
) -> Hazard:
    """Return the hazard of rerunning a parent while a child that it awaits stays failed or cancelled.

    `cause` is the hazard that keeps the child from running again, and `obstacle` any other reason.
    `with_children` names an action that would rerun the child too.
    """
    ways: list[WayForward] = []
    if with_children:
        ways.append(WayForward("to run the child again too", action=with_children))
    elif cause:
        ways += (_from_parent(way, child) for way in cause.ways)
        allow = {"allow": (cause.kind.value,)}
        is_offered = cause.is_repaired or any(way.options == allow for way in ways)
        if cause.kind is not HazardKind.FAILED_CHILD and not is_offered:
            ways.append(WayForward(f"to run the child again, {ASSUMPTIONS[cause.kind]}", allow))
    elif child.status in status.FOR_RESUME:
        ways.append(WayForward("to continue the child first", action="workflow resume", targets=(child.id,)))
    is_nested = cause is not None and cause.kind is HazardKind.FAILED_CHILD
    why = "" if is_nested else cause.summary if cause else obstacle
    state = "failed" if child.status == status.ERROR else "cancelled"
    evidence = f"{child.id}: {why}" if why else child.id
    return Hazard(
        HazardKind.FAILED_CHILD, f"it awaits a {state} child that will not run again", evidence, tuple(ways)
    )


def _from_parent(way: WayForward, child: Workflow) -> WayForward:
    """Adapt a suggestion for a child's hazard so that it can be shown for the parent.

    One that names a step or another action gets the child as its target.
    """
    is_for_child = way.action is not None or "step" in way.options
    return replace(way, targets=way.targets or (child.id,)) if is_for_child else way


def unknown_step(start: int, last: int | None) -> Iterator[Hazard]:
    """Yield a hazard if the step to start at lies beyond the recorded ones.

    A wait may take two numbers, so one more is allowed.
    """
    if start > (last or 0) + 2:
        why = "it has no recorded step" if last is None else f"its last step is {last}"
        yield Hazard(HazardKind.UNKNOWN_STEP, "there is no such step", f"step {start}: {why}")


def unknown_version(version: str, owner: str | None) -> Hazard:
    """Return the hazard of placing work on a version that no process has registered, where it may
    wait for ever.
    """
    whose = "" if owner is None else f" for {owner}"
    latest = WayForward("to use the latest version", {"app-version": "latest"})
    return Hazard(HazardKind.UNKNOWN_VERSION, f"version '{version}' is not registered{whose}", "", (latest,))


def unknown_name(name: str, nearest: str | None, *, is_narrowed: bool) -> Hazard:
    """Return the hazard of starting a workflow under a name that has never run.

    An executor would dequeue it and leave it unfinished.
    """
    summary = f"no run of '{name}'{' with that owner and class' if is_narrowed else ''} is known"
    ways = (
        WayForward("if that is the name that you meant", action="workflow start", targets=(nearest or "",)),
    )
    evidence = f"the nearest name is {nearest}" if nearest else ""
    return Hazard(HazardKind.UNKNOWN_NAME, summary, evidence, ways if nearest else ())


def unknown_columns_hazard(columns: Sequence[str]) -> Hazard:
    """Return the hazard of inserting rows into tables that a newer SDK has extended."""
    summary = "new rows would get no value for columns unknown to this release"
    return Hazard(HazardKind.UNKNOWN_COLUMNS, summary, listed(columns), (WayForward("upgrade dbos-tui"),))


def plain_text(what: str, serializer: str) -> Hazard:
    """Return the hazard of storing unencrypted JSON where the application's serializer may encrypt."""
    way = WayForward(f"if the {what} holds no secret", {"allow": (HazardKind.PLAIN_TEXT.value,)})
    summary = f"the {what} would be stored unencrypted, as plain JSON"
    return Hazard(HazardKind.PLAIN_TEXT, summary, f"the application uses {serializer}", (way,))


def loses_types(summary: str, evidence: str) -> Hazard:
    """Return the hazard of replacing a stored typed value, such as a class instance, with plain JSON."""
    return Hazard(
        HazardKind.LOSES_TYPES, summary, evidence, (WayForward("correct that part, or leave it as it was"),)
    )


def masked_value(placeholder: str, place: str) -> Hazard:
    """Return the hazard of storing a value that was copied from a report, with a secret masked."""
    way = WayForward("give the real value, which workflow get shows")
    return Hazard(HazardKind.MASKED_VALUE, f"{placeholder} stands for a hidden value", f"in {place}", (way,))


def wrong_shape(topic: str | None, classes: Sequence[str], *, can_name_class: bool) -> Iterator[Hazard]:
    """Yield a hazard for sending plain JSON on a topic whose earlier messages were objects of `classes`."""
    if classes:
        named = WayForward("to send it as that class", {"class": classes[0]})
        advice = named if can_name_class else WayForward("send it from the application's own code")
        summary = "the earlier messages on that topic were all objects of a class, and this is plain JSON"
        yield Hazard(
            HazardKind.WRONG_SHAPE, summary, f"{listed(classes, 3)} on {topic or 'no topic'}", (advice,)
        )


def application_is_active(name: str, idle_ms: int | None) -> Iterator[Hazard]:
    """Yield a hazard for renaming an application that was active `idle_ms` ago.

    A process under the old name would go on writing rows that the renamed application never sees.
    """
    if idle_ms is not None:
        ways = (
            WayForward(f"stop {name}, and wait until it has been quiet for five minutes"),
            WayForward("if it has stopped", {"allow": (HazardKind.IN_USE.value,)}),
        )
        yield Hazard(HazardKind.IN_USE, "it seems to be running", f"last active {span(idle_ms)} ago", ways)

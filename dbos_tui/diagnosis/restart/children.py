"""Finds where a parent's kept steps refer to failed children that are rerun with it."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from dbos_tui import payloads
from dbos_tui.diagnosis.restart.first_step import StepHistory, with_deadlines
from dbos_tui.model.restart import Checkpoint, KeptSteps
from dbos_tui.model.stored import Stored
from dbos_tui.model.values import Scalar, Value
from dbos_tui.model.workflow import Workflow
from dbos_tui.payloads.replacing import with_strings_replaced
from dbos_tui.payloads.tree import values_in
from dbos_tui.sdk.built_in_steps import CHILD_RESULT, SLEEP, StepRole, holds_workflow_ids


@dataclass
class ChildMentions:
    """The kept steps whose outputs hold a failed child's ID or status."""

    outputs: dict[int, Stored] = field(default_factory=dict)  # by step, to be given the new IDs
    fixed: list[Checkpoint] = field(default_factory=list)  # they may hold an ID, and cannot be changed
    left: list[Checkpoint] = field(default_factory=list)  # they hold an ID that may also be data
    seen_failed: dict[str, Checkpoint] = field(default_factory=dict)  # by child, before a kept effect


def without_stale_reads(steps: StepHistory, cut: KeptSteps, first_start: int) -> KeptSteps:
    """Return the kept steps without those that may hold an outdated status or result of a child.

    It finds the first read of another workflow after step `first_start` that no side effect followed.
    From there, all such reads and waits are dropped together, since a loop that polls the child may now
    take another number of turns.
    """
    later = [step for step in steps.all if step.function_id > first_start]
    for index, step in enumerate(later):
        role = steps.role(step)
        has_answer = step.name == CHILD_RESULT and step.child_id is not None
        if role in (StepRole.AWAITS, StepRole.INSPECTS) and not (has_answer or steps.has_later_effect(step)):
            # A sleep before a look is there to give the child time.
            while role is StepRole.INSPECTS and index and later[index - 1].name == SLEEP:
                index -= 1
            dropped = set(steps.unused_reads(later[index].function_id))
            return cut.without(with_deadlines(dropped, steps.all), steps.all)
    return cut


def mentions_in(
    steps: StepHistory, cut: KeptSteps, children: Mapping[int, Workflow], outputs: Mapping[int, Stored]
) -> ChildMentions:
    """Return the kept steps that hold these children's IDs, grouped by whether the ID can be rewritten.

    `children` are keyed by the ID of the step that started each, and `outputs` by step ID.
    """
    found, started, generated = ChildMentions(), dict[str, Workflow](), set[str]()
    for step in steps.all:
        if child := children.get(step.function_id):
            started[child.id] = child
            if child.forked_from or child.id.endswith(f"{child.parent_id or ''}-{step.function_id}"):
                generated.add(child.id)
        if not (started and cut.keeps(step.function_id)):
            continue
        if step.failed and step.name == CHILD_RESULT and step.child_id is None:
            # Python does not record whose result it was when it is asked for by ID.
            found.seen_failed |= dict.fromkeys(started.keys() - found.seen_failed.keys(), step)
        if (output := outputs.get(step.function_id)) is None:
            continue
        payload, names_workflows = payloads.decode(output), holds_workflow_ids(step.name, steps.language)
        if not payload.readable:
            if names_workflows and (child or step.child_id is None or step.child_id in started):
                found.fixed.append(step)
            continue
        held, with_status = _children_named(payload.value, started)
        if not held:
            continue
        found.seen_failed |= dict.fromkeys(with_status if steps.role(step) is StepRole.INSPECTS else (), step)
        if not (names_workflows or held <= generated):
            found.left.append(step)
        elif with_strings_replaced(output, {each: f"{each}+" for each in held}) is None:
            found.fixed.append(step)
        else:
            found.outputs[step.function_id] = output
    return found


def _children_named(value: Value, children: Mapping[str, Workflow]) -> tuple[set[str], set[str]]:
    """Return the IDs of the children that a value holds, and of those whose status it holds too."""
    values = list(values_in(value))
    strings = {each for each in values if isinstance(each, str)}
    words = strings | {each.text for each in values if isinstance(each, Scalar)}  # Java's status is an enum
    held = {each for each in strings if each in children}
    return held, {each for each in held if children[each].status in words}

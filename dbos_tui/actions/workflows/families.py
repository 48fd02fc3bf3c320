"""Decides which workflows run again, when a parent needs its failed or cancelled children to run with it."""

from collections import defaultdict
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from dbos_tui.actions.workflows.rerun_check import RerunCheck
from dbos_tui.actions.workflows.selection import WorkflowSelection
from dbos_tui.diagnosis.hazards.other_actions import awaits_stopped_child
from dbos_tui.model.hazards import Allowance, Hazard, blocking
from dbos_tui.model.workflow import Workflow


class NeededChild(NamedTuple):
    """A failed or cancelled child workflow that must run again because its parent may read its result."""

    run: Workflow
    is_required: bool = True  # false where the parent may have cancelled it on purpose


Needs = Mapping[str, Sequence[NeededChild]]  # by parent


def choose_families(
    selection: WorkflowSelection,
    check: RerunCheck,
    needs: Needs,
    obstacles: Mapping[str, str],
    allowance: Allowance,
    further: Mapping[str, Sequence[Hazard]],
) -> None:
    """Add to the selection the children that its workflows need, and skip each workflow that is not safe.

    `check` has the facts of every workflow and needed child except those in `obstacles`, which holds
    reasons to skip that no option lifts. A parent is skipped if a child that it requires is. `further`
    has hazards that the action found by itself, by workflow ID.
    """
    hazards = {each: allowance.judge(check.hazards(each), each) for each in check.facts}
    for each in hazards.keys() & further.keys():
        hazards[each] = (*allowance.judge(further[each], each), *hazards[each])
    stuck = {*obstacles, *(each for each in hazards if blocking(hazards[each]))}
    _skip_parents(stuck, hazards, needs, obstacles, allowance)
    asked = selection.taken
    needed = {child.run.id: child.run for children in needs.values() for child in children}
    taken: dict[str, Workflow] = {}
    alone: dict[str, tuple[Hazard, ...]] = {}
    # Parents come first only to save work: a child that runs with its parent needs no more checks.
    for workflow in sorted(asked, key=lambda each: each.id in needed):
        if workflow.id not in taken and workflow.id not in obstacles:
            own = allowance.judge(check.hazards_without_parent(workflow.id), workflow.id)
            if workflow.id not in stuck and not blocking(own):
                taken |= {each.id: each for each in with_needed_children([workflow], needs, stuck)}
            alone[workflow.id] = own
    for each, own in alone.items():
        hazards[each] += () if each in taken and blocking(own) else own
    selection.add([*taken.values(), *(run for run in needed.values() if run.id in stuck)])
    selection.skip_if(lambda each: obstacles.get(each.id))
    selection.add_hazards(hazards)


def with_needed_children(
    roots: Iterable[Workflow], needs: Needs, without: Container[str] = ()
) -> list[Workflow]:
    """Return these workflows and the children that they need, at any depth, parents first."""
    members = list(roots)
    seen = {each.id for each in members}
    for member in members:
        for run, _ in needs.get(member.id, ()):
            if run.id not in seen and run.id not in without:
                seen.add(run.id)
                members.append(run)
    return members


def _skip_parents(
    stuck: set[str],
    hazards: dict[str, tuple[Hazard, ...]],
    needs: Needs,
    obstacles: Mapping[str, str],
    allowance: Allowance,
) -> None:
    """Add a hazard to each workflow that requires a skipped child, and to `stuck` if that hazard skips
    it.

    `stuck` has the skipped workflows' IDs. This repeats up through their ancestors.
    """
    parents: dict[str, list[tuple[str, Workflow]]] = defaultdict(list)
    for parent, children in needs.items():
        for run, is_required in children:
            parents[run.id] += [(parent, run)] * (is_required and parent in hazards)
    waiting, told = sorted(stuck), set[str]()
    for child_id in waiting:
        for parent, child in parents.get(child_id, ()):
            if parent in told:  # one child is enough to name, among thousands
                continue
            told.add(parent)
            cause = next(iter(blocking(hazards.get(child_id, ()))), None)
            hazard = awaits_stopped_child(child, cause, obstacles.get(child_id))
            hazards[parent] += (replace(hazard, allowed=allowance.allows(hazard.kind, parent)),)
            if blocking(hazards[parent]) and parent not in stuck:
                stuck.add(parent)
                waiting.append(parent)

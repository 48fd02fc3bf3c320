"""Finds the children that a cancel takes by default: those whose results the workflow has not read."""

from collections.abc import Sequence
from typing import NamedTuple

from dbos_tui.actions.workflows.awaited_children import awaited_children_by_level
from dbos_tui.db.connection import Connection
from dbos_tui.db.queries.workflows.by_id import workflows_by_id
from dbos_tui.model import status
from dbos_tui.model.restart import Checkpoint
from dbos_tui.model.workflow import Workflow
from dbos_tui.reads.hazards.rerun_facts import NameKey, read_successful_steps
from dbos_tui.sdk.built_in_steps import CHILD_RESULT, RECEIVE, StepRole, role_of


class UnreadChildren(NamedTuple):
    """The descendants whose results their parents have not read, split into those to cancel and to leave."""

    taken: list[Workflow]  # parents first
    parent_of: dict[str, str]
    independent: list[Workflow]  # active, and of a kind that its parent's successful runs never read


def unread_descendants(db: Connection, roots: Sequence[Workflow]) -> UnreadChildren:
    """Return the children whose results these workflows have not read, at any depth."""
    found = UnreadChildren([], {}, [])
    never_read: dict[NameKey, set[str]] = {}
    level, seen = list(roots), {root.id for root in roots}
    awaited_children = awaited_children_by_level(db)
    while level:
        awaited = awaited_children([each.id for each in level])
        parents = [each for each in level if any(child.is_active for child in awaited.get(each.id, ()))]
        never_read |= _names_never_read(
            db, [each for each in parents if (each.app, each.name) not in never_read]
        )
        below = []
        for parent in level:
            for child in awaited.get(parent.id, ()):
                if child.id in seen or child.status == status.SUCCESS:
                    continue
                seen.add(child.id)
                if child.name in never_read.get((parent.app, parent.name), ()):
                    found.independent.extend([child] * child.is_active)
                else:
                    found.parent_of[child.id] = parent.id
                    below.append(child)
        found.taken.extend(level := below)
    return found


def _names_never_read(db: Connection, parents: Sequence[Workflow]) -> dict[NameKey, set[str]]:
    """Return, for each parent's name, the names of children that its successful runs start and never read."""
    runs = read_successful_steps(db, parents)
    ids = {step.child_id for each in runs.values() for run in each for step in run if step.child_id}
    names = {child.id: child.name for child in workflows_by_id(db, list(ids)).values()}
    found = {}
    for key, successes in runs.items():
        started = {step.child_id for run in successes for step in run if step.child_id}
        read = {child for run in successes for child in _children_read(run)}
        found[key] = {names[each] for each in started & names.keys()} - {
            names[each] for each in read & names.keys()
        }
    return found


def _children_read(run: Sequence[Checkpoint]) -> set[str]:
    """Return the IDs of the children whose results a run read, or may have read.

    A poll or a message does not say which child it was about.
    """
    read: set[str] = set()
    started: list[str] = []
    for step in run:
        if step.child_id and step.name == CHILD_RESULT:
            read.add(step.child_id)
        elif step.child_id:
            started.append(step.child_id)
        elif step.name == RECEIVE or role_of(step.name, None) in (StepRole.AWAITS, StepRole.INSPECTS):
            read.update(started)
            started.clear()
    return read

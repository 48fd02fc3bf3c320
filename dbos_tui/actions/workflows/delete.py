"""The action that deletes workflows, with everything that they stored."""

from collections.abc import Collection, Mapping, Sequence

from dbos_tui.actions.declaration import Plan, Request
from dbos_tui.actions.draft import Draft
from dbos_tui.actions.workflows.checked_batches import (
    CheckedWrite,
    no_new_forks,
    on_workflow,
    propagate_skips,
)
from dbos_tui.actions.workflows.selection import CHILDREN, WorkflowSelection, ids_of, tally_of
from dbos_tui.db.connection import Connection
from dbos_tui.db.writes.deletions import DELETED_FROM, delete_workflows
from dbos_tui.diagnosis.hazards.other_actions import in_use
from dbos_tui.model.hazards import Allowance, Hazard, blocking
from dbos_tui.model.results import Skip
from dbos_tui.model.workflow import Workflow
from dbos_tui.reads.hazards.deletion_facts import DeletionReader


def _plan(db: Connection, request: Request) -> Plan:
    selection, with_children = WorkflowSelection(db, request), request.options.get(CHILDREN.name)
    if with_children:
        selection.add_descendants(db)
    # Both ways: a child that outlived its parent could not be found through it again.
    goes_with: dict[str, list[str]] = {}
    for child, parent in selection.parent_of.items():
        goes_with.setdefault(child, []).append(parent)
        goes_with.setdefault(parent, []).append(child)
    reader = DeletionReader(db, selection.taken)
    _skip_what_is_in_use(selection, reader, goes_with, request.allowance)
    taken = selection.taken
    draft = Draft("", selection.headline("Delete"), warnings=selection.notes_on_owners(db))
    if len(taken) > 1:
        draft.facts.append(("Status", tally_of(each.status for each in taken)))
    if taken:
        draft.facts.append(
            ("Effect", "its payloads, steps, events, messages and streams are deleted for good")
        )
        draft.confirm_word = "delete"
    born = selection.children_outside(db, () if with_children else taken).values()
    if children := [child for children in born for child in children]:
        draft.warnings.append(f"Children stay, without --children: {ids_of(children)}.")

    def no_new_children(db: Connection, rows: Sequence[Workflow]) -> dict[str, str]:
        late = selection.children_outside(db, rows)
        return {
            parent: Skip("it started a child after the plan was made", ids_of(late[parent]))
            for parent in late
        }

    change = CheckedWrite(
        taken,
        lambda db, rows: delete_workflows(db, [row.id for row in rows]),
        [no_new_forks(reader.graph.forks), *([no_new_children] if with_children else [])],
        goes_with,
    )
    return draft.plan(selection.results(), change.batches)


def _skip_what_is_in_use(
    selection: WorkflowSelection,
    reader: DeletionReader,
    goes_with: Mapping[str, Sequence[str]],
    allowance: Allowance,
) -> None:
    """Skip the selected workflows that are in use, and those that go with them.

    A workflow that stays can rely on others that were to be deleted, so this repeats until nothing
    changes.
    """
    to_judge: Collection[str] = [each.id for each in selection.taken]
    going = set(to_judge)
    hazards: dict[str, tuple[Hazard, ...]] = {}
    reasons: dict[str, str] = {}
    while to_judge:
        hazards |= {each: allowance.judge(in_use(reader.facts(each, going)), each) for each in to_judge}
        staying = {each: "" for each in to_judge if blocking(hazards[each])}
        propagate_skips(staying, goes_with, "it goes with a workflow that is in use")
        reasons |= {each: reason for each, reason in staying.items() if reason and each in going}
        going -= staying.keys()
        to_judge = going & reader.relatives_of(staying)
    selection.add_hazards(hazards)
    selection.skip_if(lambda each: reasons.get(each.id))


DELETE = on_workflow(
    "delete",
    "Delete workflow",
    "delete workflows and all that they stored",
    plan=_plan,
    params=(CHILDREN,),
    many=True,
    key="D",
    deletes_from=DELETED_FROM,
)

"""Delete workflows, with everything that they stored."""

from collections.abc import Sequence

from dbos_tui.actions.declaration import Plan, Request
from dbos_tui.actions.draft import Draft
from dbos_tui.actions.workflows.guard import Change, on_workflow
from dbos_tui.actions.workflows.selection import CHILDREN, Selection, ids_of, tally_of
from dbos_tui.db.connection import Connection
from dbos_tui.db.queries.workflows import workflows_by_id
from dbos_tui.db.writes.deletions import DELETED_FROM, delete_workflows
from dbos_tui.model import status
from dbos_tui.model.results import Skip
from dbos_tui.model.workflow import Workflow


def _plan(db: Connection, request: Request) -> Plan:
    selection, with_children = Selection(db, request), request.options.get(CHILDREN.name)
    if with_children:
        selection.add_descendants(db)
    taken = selection.taken
    draft = Draft("", selection.headline("Delete"), warnings=selection.notes_on_owners(db))
    if len(taken) > 1:
        draft.facts.append(("Status", tally_of(each.status for each in taken)))
    if taken:
        draft.facts.append(("Effect", "its payloads, steps, events, messages and streams go too, for good"))
        draft.confirm_word = "delete"
    born = selection.children_outside(db, () if with_children else taken).values()
    originals = workflows_by_id(db, list({each.forked_from for each in taken if each.forked_from}))
    concerns = {
        "Still active, and may be running now": [each for each in taken if each.is_active],
        "An active parent that awaits it will never get a result": [
            parent for parent in selection.parents_left(db) if parent.is_active
        ],
        "Children stay, without --children": [child for children in born for child in children],
        "Without its fork, a failed original can be retried a second time": [
            each
            for each in originals.values()
            if each.status == status.ERROR and each.id not in selection.found
        ],
    }
    draft.warnings += [f"{concern}: {ids_of(those)}." for concern, those in concerns.items() if those]

    def no_new_children(db: Connection, rows: Sequence[Workflow]) -> dict[str, str]:
        late = selection.children_outside(db, rows)
        return {
            parent: Skip("it started a child after the plan was made", ids_of(late[parent]))
            for parent in late
        }

    # Both ways: a child that outlived its parent could not be found through it again.
    goes_with: dict[str, list[str]] = {}
    for child, parent in selection.parent_of.items():
        goes_with.setdefault(child, []).append(parent)
        goes_with.setdefault(parent, []).append(child)
    change = Change(
        taken,
        lambda db, rows: delete_workflows(db, [row.id for row in rows]),
        [no_new_children] if with_children else [],
        goes_with,
    )
    return draft.plan(selection.results(), change.batches)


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

"""Cancel, which is also how DBOS pauses a workflow."""

from collections.abc import Sequence

from dbos_tui.actions.declaration import Action, Plan, Request, Subject
from dbos_tui.actions.draft import Draft
from dbos_tui.actions.workflows.guard import Change
from dbos_tui.actions.workflows.selection import CHILDREN, Selection, ids_of, tally_of
from dbos_tui.db.connection import Connection
from dbos_tui.db.writes.statuses import cancel_workflows
from dbos_tui.model import status
from dbos_tui.model.results import Outcome, Result
from dbos_tui.model.workflow import Workflow

_OVER = (status.SUCCESS, status.ERROR, status.CANCELLED)


def _plan(db: Connection, request: Request) -> Plan:
    selection, with_children = Selection(db, request), request.options.get(CHILDREN.name)
    if with_children:
        selection.add_descendants(db)
    selection.leave(lambda each: f"it is already {each.status}" if each.status in _OVER else None)
    taken = selection.taken
    draft = Draft("", selection.headline("Cancel"), warnings=selection.notes_on_owners(db))
    if len(taken) > 1:
        draft.facts.append(("Status", tally_of(each.status for each in taken)))
    if taken:
        draft.facts.append(("Effect", "a running step finishes, and no other starts until it is resumed"))
    if waiting := [parent for parent in selection.parents_left(db) if parent.is_active]:
        draft.warnings.append(
            f"An active parent that awaits it will fail, and resuming does not undo that: {ids_of(waiting)}."
        )
    if not with_children:
        born = selection.children_outside(db, taken).values()
        if running := [child for children in born for child in children if child.is_active]:
            draft.warnings.append(f"Active children carry on, without --children: {ids_of(running)}.")

    def write(db: Connection, rows: Sequence[Workflow]) -> list[Result]:
        cancel_workflows(db, [row.id for row in rows])
        return [
            Result(parent, Outcome.DONE, f"children started since the plan carry on ({ids_of(late)})")
            for parent, late in selection.children_outside(db, rows if with_children else ()).items()
        ]

    goes_with = {child: [parent] for child, parent in selection.parent_of.items()}
    return draft.plan(selection.results(), Change(taken, write, goes_with=goes_with).batches)


CANCEL = Action(
    "workflow",
    "cancel",
    "Cancel workflow",
    "stop workflows before their next step",
    Subject.WORKFLOW,
    _plan,
    (CHILDREN,),
    many=True,
    key="c",
    updates=("workflow_status",),
)

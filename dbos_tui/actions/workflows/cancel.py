"""Cancel, which is also how DBOS pauses a workflow."""

import time
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial

from dbos_tui.actions.declaration import Batch, Deferred, Plan, Request
from dbos_tui.actions.draft import Draft
from dbos_tui.actions.workflows.guard import Change, on_workflow, why_changed
from dbos_tui.actions.workflows.selection import CHILDREN, Selection, ids_of, likely_sdk, tally_of
from dbos_tui.actions.workflows.sleepers import asleep_until
from dbos_tui.db.connection import Connection
from dbos_tui.db.queries.workflows import workflows_by_id
from dbos_tui.db.writes.statuses import cancel_workflows
from dbos_tui.model import status
from dbos_tui.model.errors import Refused
from dbos_tui.model.results import Outcome, Result
from dbos_tui.model.workflow import Workflow

_OVER = (status.SUCCESS, status.ERROR, status.CANCELLED)
# A running workflow can start one more child before it sees that it is cancelled.
QUIET_SECONDS = 1.0
PURSUIT_SECONDS = 60.0
_PAUSE_SECONDS = 0.1
_MOST_TRIES = 3


def _plan(db: Connection, request: Request) -> Plan:
    selection, with_children = Selection(db, request), bool(request.options.get(CHILDREN.name))
    if with_children:
        selection.add_descendants(db)
    selection.leave(lambda each: f"it is already {each.status}" if each.status in _OVER else None)
    taken = selection.taken
    draft = Draft("", selection.headline("Cancel"), warnings=selection.notes_on_owners(db))
    _describe(db, selection, draft, with_children=with_children)
    if not with_children:
        return draft.plan(selection.results(), Change(taken, _write, moves_payloads=False).batches)

    def why_left(seen: Workflow, current: Workflow) -> str | None:
        """A descendant is taken whatever it has become, and the end of its parent does not spare it."""
        return (
            None if seen.id in selection.parent_of or current.status in _OVER else why_changed(seen, current)
        )

    goes_with = {child: [parent] for child, parent in selection.parent_of.items()}
    change = Change(taken, _write, goes_with=goes_with, why_changed=why_left, moves_payloads=False)
    roots = [each for each in selection.found if each not in selection.parent_of]
    was_running = any(each.status == status.PENDING for each in taken)
    pursuit = Deferred(
        [each.id for each in taken if each.id not in selection.parent_of] or [each.id for each in taken],
        partial(_pursue, roots, QUIET_SECONDS if was_running else 0),
    )
    return draft.plan(selection.results(), lambda: [*change.batches(), pursuit])


def _describe(db: Connection, selection: Selection, draft: Draft, *, with_children: bool) -> None:
    taken = selection.taken
    if len(taken) > 1:
        draft.facts.append(("Status", tally_of(each.status for each in taken)))
    if taken:
        draft.facts.append(("Effect", "a running step finishes, and no other starts until it is resumed"))
    if taken and with_children:
        draft.facts.append(("Children", "those that start meanwhile are cancelled too"))
    if waiting := [parent for parent in selection.parents_left(db) if parent.is_active]:
        draft.warnings.append(
            f"An active parent that awaits it can fail, and resuming does not undo that: {ids_of(waiting)}."
        )
    if not with_children:
        born = selection.children_outside(db, taken).values()
        if running := [child for children in born for child in children if child.is_active]:
            draft.warnings.append(f"Active children carry on, without --children: {ids_of(running)}.")
    pending = [each for each in taken if each.status == status.PENDING]
    asleep = asleep_until(db, pending)
    concerns = {
        "Resuming can run the step in flight a second time": [it for it in pending if it.id not in asleep],
        "Resuming before its sleep ends can run the next step twice": [
            it for it in pending if it.id in asleep
        ],
        "Until its next step, it can go on starting children": [
            each for each in pending if likely_sdk(each).repairs.starts_children_when_cancelled
        ],
        "On this older SDK, it still ends as SUCCESS or ERROR if it has no further step": [
            each
            for each in pending
            if not db.schema.has("workflow_status", likely_sdk(each).repairs.keeps_cancel_from)
        ],
    }
    draft.warnings += [f"{concern}: {ids_of(those)}." for concern, those in concerns.items() if those]


def _write(db: Connection, rows: Sequence[Workflow]) -> list[Result]:
    current = workflows_by_id(db, [row.id for row in rows]).values()
    cancel_workflows(db, [each.id for each in current if each.status not in _OVER])
    return [
        Result(each.id, Outcome.SKIPPED, f"it became {each.status} after the plan was made")
        for each in current
        if each.status in _OVER
    ]


def _pursue(roots: Sequence[str], quiet_seconds: float, db: Connection) -> Iterator[Batch | Deferred]:
    """Cancels the descendants that the plan could not see, until none has been active for a while."""
    tries: Counter[str] = Counter()
    began = last_found = time.monotonic()
    while True:
        looked_at = time.monotonic()
        active = _active_descendants(db, roots)
        if not active and looked_at - last_found >= quiet_seconds:
            return
        untried = [each for each in active if tries[each.id] < _MOST_TRIES]
        if active and (not untried or looked_at - began > PURSUIT_SECONDS):
            raise Refused(f"descendants are still active ({ids_of(active)}); run this again")
        tries.update(each.id for each in untried)
        yield from Change(untried, _write, why_changed=lambda *_: None, moves_payloads=False).batches()
        if active:
            last_found, quiet_seconds = time.monotonic(), QUIET_SECONDS
        time.sleep(_PAUSE_SECONDS)


def _active_descendants(db: Connection, roots: Sequence[str]) -> list[Workflow]:
    """A root that is still active was left alone, and so are its descendants."""
    ended = tuple(each.id for each in workflows_by_id(db, roots).values() if not each.is_active)
    family = Selection(db, Request(ended))
    family.add_descendants(db)
    return [each for each in family.taken if each.is_active]


CANCEL = on_workflow(
    "cancel",
    "Cancel workflow",
    "stop workflows before their next step",
    plan=_plan,
    params=(CHILDREN,),
    many=True,
    key="c",
)

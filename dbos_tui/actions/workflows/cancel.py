"""The cancel action, which is also how DBOS pauses a workflow."""

import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import chain

from dbos_tui.actions.declaration import ActionParam, Batch, DeferredBatches, Plan, Request
from dbos_tui.actions.draft import Draft
from dbos_tui.actions.workflows.cancel_children import unread_descendants
from dbos_tui.actions.workflows.checked_batches import CheckedWrite, on_workflow, why_changed
from dbos_tui.actions.workflows.selection import WorkflowSelection, ids_of, likely_sdk, tally_of
from dbos_tui.db.connection import Connection
from dbos_tui.db.queries.hazards.recorded_steps import stopped_by_cancel
from dbos_tui.db.queries.steps.histories import read_histories
from dbos_tui.db.queries.workflows.by_id import workflows_by_id
from dbos_tui.db.writes.locks import lock_workflows
from dbos_tui.db.writes.statuses import cancel_workflows, confirm_cancel, delete_outcomes
from dbos_tui.diagnosis.progress import is_waiting
from dbos_tui.diagnosis.restart.cancelled_run import only_wait
from dbos_tui.diagnosis.restart.first_step import StepHistory
from dbos_tui.model import status
from dbos_tui.model.errors import Refused, UsageError
from dbos_tui.model.results import Outcome, Result
from dbos_tui.model.workflow import Workflow
from dbos_tui.reads.diagnosis.shared_facts import read_waits
from dbos_tui.sdk.languages import sdk_that_wrote

_ALL_CHILDREN = ActionParam(
    "children", "All children", "cancel every descendant, even those that it never reads", bool
)
_NO_CHILDREN = ActionParam("without-children", "Without children", "let all its children carry on", bool)

_ENDED = (status.SUCCESS, status.ERROR, status.CANCELLED)
# A running workflow can start one more child before it sees the cancel, and polls its children each second.
QUIET_SECONDS = 1.5
LONGEST_FOLLOW_UP_SECONDS = 60.0
_PAUSE_SECONDS = 0.1
_MOST_TRIES = 3

AddChildren = Callable[[Connection, WorkflowSelection], list[Workflow]]


def _add_unread_children(db: Connection, selection: WorkflowSelection) -> list[Workflow]:
    """Add to a cancel's selection the active descendants whose results their parents have not read.

    Return those left running because successful runs never wait for them either, such as a receipt email.
    """
    roots = [each for each in selection.taken if each.status not in (status.SUCCESS, status.ERROR)]
    found = unread_descendants(db, roots)
    selection.add(child for child in found.taken if child.is_active)
    selection.parent_of |= found.parent_of
    return found.independent


def _add_all_children(db: Connection, selection: WorkflowSelection) -> list[Workflow]:
    selection.add_descendants(db)
    return []


def _plan(db: Connection, request: Request) -> Plan:
    takes_all, takes_none = (bool(request.options.get(each.name)) for each in (_ALL_CHILDREN, _NO_CHILDREN))
    if takes_all and takes_none:
        raise UsageError("give either --children or --without-children")
    selection, add_children = (
        WorkflowSelection(db, request),
        _add_all_children if takes_all else _add_unread_children,
    )
    independent = [] if takes_none else add_children(db, selection)
    selection.skip_if(lambda each: f"it is already {each.status}" if each.status in _ENDED else None)
    taken = selection.taken
    draft = Draft("", selection.headline("Cancel"), warnings=selection.notes_on_owners(db))
    _describe(db, selection, draft, independent, with_children=not takes_none)
    if takes_none:
        return draft.plan(
            selection.results(),
            partial(_with_confirmations, CheckedWrite(taken, _write, moves_payloads=False)),
        )

    def why_skipped(seen: Workflow, current: Workflow) -> str | None:
        """Return why to skip a workflow that changed after planning. Descendants and ended ones pass."""
        return (
            None if seen.id in selection.parent_of or current.status in _ENDED else why_changed(seen, current)
        )

    goes_with = {child: [parent] for child, parent in selection.parent_of.items()}
    change = CheckedWrite(taken, _write, goes_with=goes_with, why_changed=why_skipped, moves_payloads=False)
    roots = [each for each in selection.found if each not in selection.parent_of]
    running = [each for each in taken if each.status == status.PENDING]
    may_start_more = takes_all or selection.parent_of or any(map(_starts_children_when_cancelled, running))
    late_descendants = DeferredBatches(
        [each.id for each in taken if each.id not in selection.parent_of] or [each.id for each in taken],
        partial(
            _cancel_late_descendants,
            roots,
            running,
            add_children,
            QUIET_SECONDS if running and may_start_more else 0,
        ),
    )
    return draft.plan(selection.results(), lambda: chain(_with_confirmations(change), [late_descendants]))


def _starts_children_when_cancelled(workflow: Workflow) -> bool:
    return likely_sdk(workflow).repairs.starts_children_when_cancelled


def _describe(
    db: Connection,
    selection: WorkflowSelection,
    draft: Draft,
    independent: Sequence[Workflow],
    *,
    with_children: bool,
) -> None:
    taken = selection.taken
    if len(taken) > 1:
        draft.facts.append(("Status", tally_of(each.status for each in taken)))
    if taken:
        draft.facts.append(("Effect", "a running step finishes, and no other starts until it is resumed"))
    if children := [each for each in taken if each.id in selection.parent_of]:
        draft.facts.append(("With children", f"{ids_of(children)}, and those that start meanwhile"))
    if independent:
        draft.facts.append(("Carries on", f"{ids_of(independent)}: successful runs never read such a child"))
    outside = selection.children_outside(db, () if with_children else taken).values()
    if running := [child for children in outside for child in children if child.is_active]:
        draft.facts.append(("Carries on", ids_of(running)))
    pending = [each for each in taken if each.status == status.PENDING]
    concerns = {
        "An active parent that awaits it can fail, and resuming does not undo that": [
            parent for parent in selection.parents_outside(db) if parent.is_active
        ],
        "Until its next step, it can go on starting children": [
            *filter(_starts_children_when_cancelled, pending)
        ],
    }
    draft.warnings += [f"{concern}: {ids_of(those)}." for concern, those in concerns.items() if those]


def _write(db: Connection, rows: Sequence[Workflow]) -> list[Result]:
    """Cancel these workflows, and return a skip for each that has ended meanwhile."""
    current = workflows_by_id(db, [row.id for row in rows]).values()
    cancel_workflows(db, [each.id for each in current if each.status not in _ENDED])
    return [
        Result(each.id, Outcome.SKIPPED, f"it became {each.status} after the plan was made")
        for each in current
        if each.status in _ENDED
    ]


def _with_confirmations(change: CheckedWrite) -> Iterator[Batch | DeferredBatches]:
    """Yield a cancel's batches, each followed by one that checks whether its workflows had a step in
    flight.

    Until the cancel is committed, a process can still wake and begin a step, so that check must come
    later.
    """
    may_be_running = {
        each.id for each in change.workflows if each.status in (status.PENDING, status.ENQUEUED)
    }
    for batch in change.batches():
        yield batch
        if ids := [each for each in batch.targets if each in may_be_running]:
            yield Batch((), partial(_confirm, ids), landed=lambda _: True)


def _confirm(ids: Sequence[str], db: Connection) -> list[Result]:
    """Mark the cancelled workflows that had started, noting which were only waiting and had no step in
    flight.
    """
    current = lock_workflows(db, ids)[0].values()
    started = [each for each in current if each.status == status.CANCELLED and each.recovery_attempts]
    confirm_cancel(db, [each.id for each in started], _only_waiting(db, started))
    return []


def _only_waiting(db: Connection, running: Sequence[Workflow]) -> list[str]:
    """Return the IDs of the workflows that are asleep or wait for a message, with no step in flight."""
    if not db.schema.has("operation_outputs"):
        return []
    now, sdks = db.now(), {each.id: sdk_that_wrote(each.serialization) for each in running}
    waits = {each: own for each, own in read_waits(db, list(sdks), now) if is_waiting(own, now)}
    return [
        each
        for each, history in read_histories(db, list(waits), errors=False)
        if only_wait(StepHistory(history, sdk.name if (sdk := sdks[each]) else None), waits[each], now)
    ]


def _cancel_late_descendants(
    roots: Sequence[str],
    were_running: Sequence[Workflow],
    add_children: AddChildren,
    quiet_seconds: float,
    db: Connection,
) -> Iterator[Batch | DeferredBatches]:
    """Cancel the descendants that the plan could not see, until none has been active for a while."""
    tries: Counter[str] = Counter()
    began = last_found = time.monotonic()
    while True:
        looked_at = time.monotonic()
        if overwritten := stopped_by_cancel(
            db, workflows_by_id(db, [each.id for each in were_running]).values()
        ):
            yield from CheckedWrite(overwritten, _cancel_again, moves_payloads=False).batches()
        active = _active_descendants(db, roots, add_children)
        if not active and looked_at - last_found >= quiet_seconds:
            return
        untried = [each for each in active if tries[each.id] < _MOST_TRIES]
        if active and (not untried or looked_at - began > LONGEST_FOLLOW_UP_SECONDS):
            raise Refused(f"descendants are still active ({ids_of(active)}); run this again")
        tries.update(each.id for each in untried)
        yield from _with_confirmations(
            CheckedWrite(untried, _write, why_changed=lambda *_: None, moves_payloads=False)
        )
        if active:
            last_found, quiet_seconds = time.monotonic(), QUIET_SECONDS
        time.sleep(_PAUSE_SECONDS)


def _cancel_again(db: Connection, rows: Sequence[Workflow]) -> None:
    """Cancel these workflows again, and clear their errors.

    A Python parent that finds its child cancelled writes that error over its own cancel.
    """
    delete_outcomes(db, [row.id for row in rows])
    cancel_workflows(db, [row.id for row in rows])


def _active_descendants(db: Connection, roots: Sequence[str], add_children: AddChildren) -> list[Workflow]:
    """Return the active descendants of the roots that have ended. A root that is still active was skipped."""
    ended = tuple(each.id for each in workflows_by_id(db, roots).values() if not each.is_active)
    family = WorkflowSelection(db, Request(ended))
    add_children(db, family)
    return [each for each in family.taken if each.is_active]


CANCEL = on_workflow(
    "cancel",
    "Cancel workflow",
    "stop workflows, and the children that they await, before their next step",
    plan=_plan,
    params=(_NO_CHILDREN, _ALL_CHILDREN),
    many=True,
    key="c",
)

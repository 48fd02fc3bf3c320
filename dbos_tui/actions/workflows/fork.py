"""Fork: a new workflow that keeps the steps before one, and runs from there."""

import uuid
from collections.abc import Sequence
from functools import partial

from dbos_tui.actions.declaration import FORCE, Action, Param, Plan, Request, Subject
from dbos_tui.actions.draft import Draft, text_of
from dbos_tui.actions.workflows.guard import Change, no_new_forks
from dbos_tui.actions.workflows.placement import APP_VERSION, LATEST, Placement, queue_of
from dbos_tui.actions.workflows.restarts import STEP, choose_restart
from dbos_tui.actions.workflows.selection import ids_of
from dbos_tui.db.connection import Connection
from dbos_tui.db.queries.checkpoints import unread_counts
from dbos_tui.db.queries.lineage import forks_of, records_forks
from dbos_tui.db.queries.workflows import get_workflow, workflows_by_id
from dbos_tui.db.writes.forks import FORK_TABLES, Fork, insert_forks
from dbos_tui.model.restart import Cut
from dbos_tui.model.results import Outcome, Result
from dbos_tui.model.words import count_of
from dbos_tui.model.workflow import Workflow

FORK_NEEDS = (("workflow_status", "inputs"), ("operation_outputs", "child_workflow_id"))

_QUEUE = Param("queue", "Queue", "the queue to run it on (default: the original's)", metavar="Q")
_OWNER = Param("owner", "Owner", "the application to run it (default: the original's)", metavar="APP")
_ID = Param("id", "New ID", "the fork's ID (default: a new UUID)", metavar="NEW")


def _plan(db: Connection, request: Request) -> Plan:
    original = get_workflow(db, request.targets[0])
    draft, placement = Draft(original.id), Placement(db)
    restart = choose_restart(db, request, draft, original, rewinding=False)
    draft.facts.append(("Runs again", str(restart.dropped)))
    owner, bad_owner = _owner(db, request, draft, original, placement)
    version, bad_version = _version(request, draft, original, owner, placement)
    queue = text_of(request, _QUEUE.name) or queue_of(original)
    draft.defaults |= {_QUEUE.name: queue_of(original), _ID.name: "a new UUID"}
    draft.suggestions[_QUEUE.name] = placement.queue_suggestions(owner)
    partition = "" if original.partition_key is None else f", partition {original.partition_key}"
    priority = f", priority {original.priority}" if original.priority else ""
    draft.facts += [("Version", version or "the latest"), ("Queue", queue + partition + priority)]
    if db.schema.has("workflow_status", "application_name"):
        draft.facts.append(("Owner", owner or "unclaimed: any application may take it"))
    draft.warnings += placement.notes_on_versions([(owner, version)])
    draft.warnings += placement.notes_on_queues([(owner, queue, original.partition_key)])
    forks = forks_of(db, [original.id])
    _warn(db, draft, original, forks.get(original.id, []))

    fork_id = text_of(request, _ID.name) or str(uuid.uuid4())
    taken = f"the ID '{fork_id}' is taken; choose another --id" if workflows_by_id(db, [fork_id]) else None
    fork = Fork(original.id, fork_id, owner, version, queue, None, Cut(restart.start))
    rechecks = [no_new_forks(forks), placement.recheck]
    change = Change([original], partial(_write, fork), rechecks, landed=partial(_landed, fork))
    objection = restart.objection or bad_owner or bad_version or taken
    return draft.plan([Result(original.id, Outcome.PLANNED)], change.batches, objection)


def _owner(
    db: Connection, request: Request, draft: Draft, original: Workflow, placement: Placement
) -> tuple[str | None, str | None]:
    """The owner, and any objection."""
    default, asked = placement.home_of_fork(original, request.scope)[0], text_of(request, _OWNER.name)
    if lacking := db.schema.lacks("workflow_status", "application_name"):
        return None, asked and f"--owner cannot be used: {lacking}"
    draft.defaults[_OWNER.name] = default or "unclaimed"
    draft.suggestions[_OWNER.name] = placement.owners()
    if asked and asked not in (default, *placement.owners()):
        draft.warnings.append(f"No application named {asked} has registered a version here.")
    return asked or default, None


def _version(
    request: Request, draft: Draft, original: Workflow, owner: str | None, placement: Placement
) -> tuple[str | None, str | None]:
    """The version, and any objection."""
    asked = text_of(request, APP_VERSION.name)
    known = placement.versions(owner)
    draft.suggestions[APP_VERSION.name] = placement.version_suggestions([owner])
    usual_owner, usual = placement.home_of_fork(original, request.scope)
    default = usual if owner == usual_owner else placement.latest(owner) or original.version
    draft.defaults[APP_VERSION.name] = default or LATEST
    if asked is None:
        return default, None
    version, objection = placement.resolve(
        asked, owner, forced=request.forced or (asked == original.version and not known)
    )
    return version or asked, objection


def _warn(db: Connection, draft: Draft, original: Workflow, forks: Sequence[Workflow]) -> None:
    if original.is_active:
        draft.warnings.append(f"The original is still {original.status}, so both will run.")
    if forks:
        draft.warnings.append(f"It already has {count_of(len(forks), 'fork')}: {ids_of(forks)}.")
    if unread := unread_counts(db, [original.id]).get(original.id):
        draft.warnings.append(f"The fork does not get the original's {count_of(unread, 'unread message')}.")
    if not records_forks(db):
        draft.warnings.append("This database does not record forks: retry will not know of this one.")


def _write(fork: Fork, db: Connection, _: Sequence[Workflow]) -> list[Result]:
    if workflows_by_id(db, [fork.id]):
        return [
            Result(fork.original, Outcome.SKIPPED, f"the ID '{fork.id}' was taken after the plan was made")
        ]
    insert_forks(db, [fork])
    return [Result(fork.original, Outcome.DONE, None, fork.id)]


def _landed(fork: Fork, db: Connection, _: Sequence[Workflow]) -> bool:
    return bool(workflows_by_id(db, [fork.id]))


FORK = Action(
    "workflow",
    "fork",
    "Fork workflow",
    "start a copy of a workflow from one of its steps",
    Subject.WORKFLOW,
    _plan,
    (STEP, APP_VERSION, _QUEUE, _OWNER, _ID, FORCE),
    key="f",
    needs=FORK_NEEDS,
    inserts_into=FORK_TABLES,
    updates=("workflow_status",),
)

"""Fork: a new workflow that keeps the steps before one, and runs from there."""

import uuid
from collections.abc import Sequence
from functools import partial

from dbos_tui.actions.declaration import FORCE, Param, Plan, Request
from dbos_tui.actions.draft import Draft, drafted, text_of
from dbos_tui.actions.values.params import Editable, ValueParam
from dbos_tui.actions.workflows.fitting import warn_of_other_code
from dbos_tui.actions.workflows.guard import Change, no_new_forks, on_workflow
from dbos_tui.actions.workflows.placement import APP_VERSION, LATEST, Placement, queue_of
from dbos_tui.actions.workflows.restarts import STEP, Start, start_of
from dbos_tui.actions.workflows.selection import ids_of
from dbos_tui.db.connection import Connection
from dbos_tui.db.queries.checkpoints import unread_counts
from dbos_tui.db.queries.lineage import forks_of, records_forks
from dbos_tui.db.queries.workflows import get_workflow, workflows_by_id
from dbos_tui.db.writes.forks import FORK_TABLES, Fork, SuppliedResult, insert_forks, supply_result
from dbos_tui.model.restart import Cut
from dbos_tui.model.results import Outcome, Result
from dbos_tui.model.words import count_of
from dbos_tui.model.workflow import Workflow
from dbos_tui.reads.endings import read_endings
from dbos_tui.reads.session import Inspector

FORK_NEEDS = (("workflow_status", "inputs"), ("operation_outputs", "child_workflow_id"))

_QUEUE = Param("queue", "Queue", "the queue to run it on (default: the original's)", metavar="Q")
_OWNER = Param("owner", "Owner", "the application to run it (default: the original's)", metavar="APP")
_ID = Param("id", "New ID", "the fork's ID (default: a new UUID)", metavar="NEW")


def _input_to_edit(inspector: Inspector, request: Request) -> Editable:
    from dbos_tui.actions.workflows.corrections import input_to_edit

    return input_to_edit(inspector, request)


def _result_to_edit(inspector: Inspector, request: Request) -> Editable:
    from dbos_tui.actions.workflows.corrections import result_to_edit

    return result_to_edit(inspector, request, _RESULT.text_in(request) or "")


_INPUT = ValueParam(
    "input", "a new input: a JSON array of arguments, or an object of named ones", "JSON", _input_to_edit
)
_RESULT = ValueParam(
    "result",
    "a result for a step, which then does not run: charge={...} or 2=null",
    "STEP=JSON",
    _result_to_edit,
)


def _start(
    db: Connection, request: Request, draft: Draft, original: Workflow
) -> tuple[Start, str | None, SuppliedResult | None]:
    """Where it starts, and any new input and result that it starts with."""
    [ending] = read_endings(db, [original])
    input_text, result_text = _INPUT.text_in(request), _RESULT.text_in(request)
    draft.defaults |= {_INPUT.name: "the original's", _RESULT.name: "none"}
    if input_text is None and result_text is None:
        return start_of(db, request, draft, ending), None, None
    from dbos_tui.actions.workflows import corrections

    step = None if result_text is None else corrections.supplied_step(db, request, ending, result_text)
    start = start_of(db, request, draft, ending, supplied=step, new_input=input_text is not None)
    new_input, result = None, None
    if input_text is not None:
        new_input = corrections.corrected_input(db, request, draft, original, input_text)
    if step and result_text:
        result = corrections.supplied_result(db, request, draft, original, step, result_text)
    return start, new_input, result


@drafted
def _plan(db: Connection, request: Request, draft: Draft) -> Plan:
    original = get_workflow(db, request.targets[0])
    draft.headline, placement = f"Fork {original.id}", Placement(db)
    restart, new_input, result = _start(db, request, draft, original)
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
    warn_of_other_code(db, draft, [(original, version, Cut(result.step + 1 if result else restart.start))])
    forks = forks_of(db, [original.id])
    _warn(db, draft, original, forks.get(original.id, []))

    fork_id = text_of(request, _ID.name) or str(uuid.uuid4())
    taken = f"the ID '{fork_id}' is taken; choose another --id" if workflows_by_id(db, [fork_id]) else None
    fork = Fork(
        original.id, fork_id, owner, version, queue, None, Cut(result.step if result else restart.start)
    )
    rechecks = [no_new_forks(forks), placement.recheck]
    write = partial(_write, fork, new_input, result)
    change = Change([original], write, rechecks, landed=partial(_landed, fork))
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
    draft.suggestions[_OWNER.name] = placement.owners
    if asked and asked not in (default, *placement.owners):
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


def _write(
    fork: Fork, new_input: str | None, result: SuppliedResult | None, db: Connection, _: Sequence[Workflow]
) -> list[Result]:
    if workflows_by_id(db, [fork.id]):
        return [
            Result(fork.original, Outcome.SKIPPED, f"the ID '{fork.id}' was taken after the plan was made")
        ]
    insert_forks(db, [fork], new_input)
    if result:
        supply_result(db, fork, result)
    return [Result(fork.original, Outcome.DONE, None, fork.id)]


def _landed(fork: Fork, db: Connection, _: Sequence[Workflow]) -> bool:
    return bool(workflows_by_id(db, [fork.id]))


FORK = on_workflow(
    "fork",
    "Fork workflow",
    "start a copy of a workflow from one of its steps",
    plan=_plan,
    params=(STEP, APP_VERSION, _QUEUE, _OWNER, _ID, _INPUT, _RESULT, FORCE),
    key="f",
    needs=FORK_NEEDS,
    inserts_into=FORK_TABLES,
)

"""The fork action: a new workflow that copies the steps before a chosen one, and runs from there."""

import uuid
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from dbos_tui.actions.applications.hazards import unknown_application
from dbos_tui.actions.declaration import ActionParam, Plan, Request
from dbos_tui.actions.draft import Draft, drafted, option_text
from dbos_tui.actions.values.params import Editable, ValueParam
from dbos_tui.actions.workflows.checked_batches import CheckedWrite, on_workflow
from dbos_tui.actions.workflows.placement import APP_VERSION, LATEST, Placement, queue_of
from dbos_tui.actions.workflows.rerun_check import EXECUTOR_GONE, HARMLESS
from dbos_tui.actions.workflows.rerun_notes import note_unread_messages
from dbos_tui.actions.workflows.single_rerun import SingleRerun, check_single_rerun
from dbos_tui.actions.workflows.start_step import STEP
from dbos_tui.db.connection import Connection
from dbos_tui.db.queries.workflows.by_id import get_workflow, workflows_by_id
from dbos_tui.db.queries.workflows.events_and_messages import unread_counts
from dbos_tui.db.queries.workflows.relatives import records_forks
from dbos_tui.db.writes.forks import FORK_TABLES, Fork, SuppliedResult, insert_forks, supply_result
from dbos_tui.model.restart import Checkpoint
from dbos_tui.model.results import Outcome, Result
from dbos_tui.model.workflow import Workflow
from dbos_tui.reads.diagnosis.outcomes import read_endings
from dbos_tui.reads.inspector import Inspector

FORK_NEEDS = (("workflow_status", "inputs"), ("operation_outputs", "child_workflow_id"))

_QUEUE = ActionParam("queue", "Queue", "the queue to run it on (default: the original's)", metavar="Q")
_OWNER = ActionParam("owner", "Owner", "the application to run it (default: the original's)", metavar="APP")
_ID = ActionParam("id", "New ID", "the fork's ID (default: a new UUID)", metavar="NEW")


class _Corrections(NamedTuple):
    """The serialized values of `--input` and `--result`, and the step that gets the result."""

    input: str | None = None
    step: Checkpoint | None = None
    result: SuppliedResult | None = None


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


def _corrections(db: Connection, request: Request, draft: Draft, original: Workflow) -> _Corrections:
    input_text, result_text = _INPUT.text_in(request), _RESULT.text_in(request)
    draft.defaults |= {_INPUT.name: "the original's", _RESULT.name: "none"}
    if input_text is None and result_text is None:
        return _Corrections()
    from dbos_tui.actions.workflows import corrections

    step, new_input, result = None, None, None
    if result_text is not None:
        step = corrections.supplied_step(db, request, next(read_endings(db, [original])), result_text)
    if input_text is not None:
        new_input = corrections.corrected_input(db, draft, original, input_text)
    if step and result_text:
        result = corrections.supplied_result(db, draft, original, step, result_text)
    return _Corrections(new_input, step, result)


@drafted
def _plan(db: Connection, request: Request, draft: Draft) -> Plan:
    original = get_workflow(db, request.targets[0])
    draft.headline, placement = f"Fork {original.id}", Placement(db)
    corrected = _corrections(db, request, draft, original)
    changes, draft.facts = draft.facts, []
    owner, bad_owner = _owner(db, request, draft, original, placement)
    version, bad_version = _version(request, draft, original, owner, placement)
    draft.defaults |= {_QUEUE.name: queue_of(original), _ID.name: "a new UUID"}
    draft.suggestions[_QUEUE.name] = placement.queue_suggestions(owner)
    asked = SingleRerun(original, version, False, corrected.step, _INPUT.text_in(request) is not None)
    check = check_single_rerun(db, request, draft, asked)
    point, unread = check.facts[original.id].rerun.point, unread_counts(db, [original.id])
    draft.facts += changes
    note_unread_messages(draft, unread, {original.id: point}, same_id=False)
    queue = _describe_placement(db, request, draft, original, owner, version, placement)
    if not records_forks(db):
        draft.warnings.append("This database does not record forks: retry will not know of this one.")
    fork_id = option_text(request, _ID.name) or str(uuid.uuid4())
    taken = f"the ID '{fork_id}' is taken; choose another --id" if workflows_by_id(db, [fork_id]) else None
    takes_unread = bool(unread) and not point.may_send_again
    fork = Fork(original.id, fork_id, owner, version, queue, None, point.restart.cut, takes_unread)
    write = partial(_write, fork, corrected.input, corrected.result)
    change = CheckedWrite(
        [original], write, [check.recheck, placement.recheck], landed=partial(_landed, fork)
    )
    return draft.plan(
        [Result(original.id, Outcome.PLANNED)], change.batches, bad_owner or bad_version or taken
    )


def _describe_placement(
    db: Connection,
    request: Request,
    draft: Draft,
    original: Workflow,
    owner: str | None,
    version: str | None,
    placement: Placement,
) -> str:
    """Describe and check where the fork will run, and return its queue."""
    queue = option_text(request, _QUEUE.name) or queue_of(original)
    partition = "" if original.partition_key is None else f", partition {original.partition_key}"
    priority = f", priority {original.priority}" if original.priority else ""
    draft.facts += [("Version", version or "the latest"), ("Queue", queue + partition + priority)]
    if db.schema.has("workflow_status", "application_name"):
        draft.facts.append(("Owner", owner or "unclaimed: any application may take it"))
    draft.warnings += placement.notes_on_versions([(owner, version)])
    draft.warnings += placement.notes_on_queues([(owner, queue, original.partition_key)])
    draft.check(*placement.queue_hazards(owner, queue, original.partition_key))
    return queue


def _owner(
    db: Connection, request: Request, draft: Draft, original: Workflow, placement: Placement
) -> tuple[str | None, str | None]:
    """Return the fork's owner, and the objection to `--owner` if there is one."""
    default, asked = (
        placement.fork_owner_and_version(original, request.scope)[0],
        option_text(request, _OWNER.name),
    )
    if lacking := db.schema.lacks("workflow_status", "application_name"):
        return None, asked and f"--owner cannot be used: {lacking}"
    draft.defaults[_OWNER.name] = default or "unclaimed"
    draft.suggestions[_OWNER.name] = placement.owners
    if asked and asked not in (default, *placement.owners):
        draft.check(unknown_application(asked))
    return asked or default, None


def _version(
    request: Request, draft: Draft, original: Workflow, owner: str | None, placement: Placement
) -> tuple[str | None, str | None]:
    """Return the fork's version, and the objection to `--app-version` if there is one."""
    asked = option_text(request, APP_VERSION.name)
    known = placement.versions(owner)
    draft.suggestions[APP_VERSION.name] = placement.version_suggestions([owner])
    usual_owner, usual = placement.fork_owner_and_version(original, request.scope)
    default = usual if owner == usual_owner else placement.latest(owner) or original.version
    draft.defaults[APP_VERSION.name] = default or LATEST
    if asked is None:
        return default, None
    found = placement.resolve(asked, owner)
    if found.hazard and (known or asked != original.version):
        draft.check(found.hazard)
    return found.version or asked, found.refusal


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
    params=(STEP, APP_VERSION, _QUEUE, _OWNER, _ID, _INPUT, _RESULT, HARMLESS, EXECUTOR_GONE),
    key="f",
    needs=FORK_NEEDS,
    inserts_into=FORK_TABLES,
)

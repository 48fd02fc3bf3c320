"""The start action: enqueues a new workflow, with the owner, class and queue of its earlier runs."""

import uuid
from typing import NamedTuple

from dbos_tui.actions.declaration import Action, ActionParam, Plan, Request, Subject
from dbos_tui.actions.draft import Draft, Objection, drafted, option_text
from dbos_tui.actions.sdk_detection import owned_by, sdk_of_workflow, sdks_of, sdks_without_owners
from dbos_tui.actions.values.params import Editable, ValueParam
from dbos_tui.actions.workflows.placement import APP_VERSION, LATEST, Placement, queue_of
from dbos_tui.db.connection import Connection
from dbos_tui.db.queries.schedules.runs import recent_example_runs
from dbos_tui.db.queries.workflows.by_id import workflows_by_id
from dbos_tui.db.queries.workflows.earlier_runs import EarlierRun, earlier_runs
from dbos_tui.db.writes.starts import START_TABLES, NewWorkflow, insert_workflow
from dbos_tui.diagnosis.hazards.other_actions import unknown_name
from dbos_tui.frameworks import framework_hazards
from dbos_tui.frameworks.declaration import Operation
from dbos_tui.model import status
from dbos_tui.model.errors import Refused, UsageError
from dbos_tui.model.hazards import blocking
from dbos_tui.model.results import Result
from dbos_tui.model.scope import Scope
from dbos_tui.model.words import listed, nearest
from dbos_tui.model.workflow import INTERNAL_QUEUE, Workflow
from dbos_tui.payloads.formats import PORTABLE
from dbos_tui.reads.inspector import Inspector
from dbos_tui.sdk.declaration import Sdk

_NAME, _NONE = "NAME", "none"
LONGEST_TEXT = 500  # these are parts of indexes, whose entries Postgres limits

_ID = ActionParam("id", "ID", "the new workflow's ID (default: a new UUID)", metavar="ID")
_QUEUE = ActionParam("queue", "Queue", "the queue to run it on (default: the earlier run's)", metavar="Q")
_PARTITION = ActionParam("partition-key", "Partition", "its key in a partitioned queue", metavar="KEY")
_OWNER = ActionParam("owner", "Owner", "the application to run it, if several have this name", metavar="APP")
_CLASS = ActionParam("class", "Class", "its class, if several have this name; CLASS/NAME for an instance")


class _RunDefaults(NamedTuple):
    """The default owner, version, class and SDK of a new run, and the earlier run that they come from."""

    owner: str | None
    version: str | None
    class_name: str | None
    config_name: str | None
    sdk: Sdk | None
    earlier: Workflow | None = None


def _class_of(run: EarlierRun | _RunDefaults) -> str:
    """Return the class as `--class` takes it: `CLASS`, `CLASS/NAME` for an instance, or `none`."""
    return (run.class_name or _NONE) + (f"/{run.config_name}" if run.config_name else "")


def _signs_of_manual_input(run: EarlierRun) -> tuple[bool, ...]:
    """Return a sort key that is higher for a run whose input was likelier typed by hand, and so may be
    wrong.

    No column says who made a row.
    """
    workflow = run.workflow
    has_failed = workflow.status != status.SUCCESS
    return has_failed, bool(workflow.forked_from), workflow.queue == INTERNAL_QUEUE, run.has_input_in_row


def _template_run(db: Connection, request: Request) -> EarlierRun | None:
    """Return the earlier run to copy defaults from, or None. Object if several owners or classes match.

    That is the newest run that is least likely to have been typed by hand, and if possible one that has
    ended.
    """
    owner, class_name = option_text(request, _OWNER.name), option_text(request, _CLASS.name)
    runs = earlier_runs(db, request.targets[0], Scope.of_owner(owner) if owner else request.scope)
    runs = [run for run in runs if class_name in (None, _class_of(run))]
    runs = [run for run in runs if run.workflow.status in (status.SUCCESS, status.ERROR)] or runs
    if not (owner or request.scope.only_app):
        # Unclaimed rows beside an owner's are its own older ones, unless another SDK wrote them.
        kinds = {run.workflow.app: run.workflow for run in reversed(runs)}
        if len(kinds.keys() - {None}) > 1 or (
            len(kinds) > 1 and len({sdk_of_workflow(db, each) for each in kinds.values()}) > 1
        ):
            owners = listed(sorted(each or "an application with no name" for each in kinds))
            raise Objection(f"it has run in {owners}: choose with --owner, or with --class")
    runs = [run for run in runs if run.workflow.app] or runs
    if len(classes := sorted({_class_of(run) for run in runs})) > 1:
        raise Objection(f"it has run in the classes {listed(classes)}: choose with --class")
    # A portable run may have come from outside, and shows no types.
    runs = [run for run in runs if run.workflow.serialization != PORTABLE.name] or runs
    template = min(runs, key=_signs_of_manual_input, default=None)
    if template and template.object_name:
        raise Refused(
            f"it is a method of the durable object {template.object_name}, which only the SDK can call"
        )
    return template


def _check_unknown_name(request: Request, draft: Draft, names: list[str]) -> None:
    """Record the hazard of starting a name that has never run, with the nearest known name."""
    name, guess = draft.target, nearest(draft.target, [each for each in names if each != draft.target])
    narrowed = any(option_text(request, each.name) for each in (_OWNER, _CLASS)) or request.scope.apps
    draft.check(unknown_name(name, guess, is_narrowed=bool(narrowed)))


def _version(
    request: Request, draft: Draft, placement: Placement, owner: str | None, usual: str | None
) -> str | None:
    """Return the version that `--app-version` names, or else `usual`."""
    draft.defaults[APP_VERSION.name] = usual or LATEST
    draft.suggestions[APP_VERSION.name] = placement.version_suggestions([owner])
    if (asked := option_text(request, APP_VERSION.name)) is None:
        return usual
    found = placement.resolve(asked, owner)
    if found.refusal:
        raise Objection(found.refusal)
    draft.check(*filter(None, [found.hazard]))
    return found.version


def _owner_of_unknown(db: Connection, request: Request, placement: Placement) -> str | None:
    """Return the owner for a name that has never run: the only application in scope. Object if there are
    several.
    """
    owners = [each for each in placement.owners if request.scope.includes(each)]
    if option_text(request, _CLASS.name) and sdks_without_owners(db, recent_example_runs(db)):
        return None
    if len(owners) > 1:
        raise Objection(f"say which of {listed(owners)} is to run it, with --owner")
    return next(iter(owners), request.scope.only_app)


def _run_defaults(db: Connection, request: Request, draft: Draft, placement: Placement) -> _RunDefaults:
    """Return the new run's defaults, from an earlier run of the name or else from the options."""
    specimens, owner = recent_example_runs(db), option_text(request, _OWNER.name)
    names = list(dict.fromkeys(each.name for each in specimens if request.scope.includes(each.app)))
    alike_first = sorted(names, key=lambda name: draft.target.lower() not in name.lower())
    draft.suggestions |= {_NAME: alike_first, _OWNER.name: placement.owners}
    if owner and (lacking := db.schema.lacks("workflow_status", "application_name")):
        raise Objection(f"--owner cannot be used: {lacking}")
    if template := _template_run(db, request):
        earlier = template.workflow
        draft.facts.append(("Earlier run", earlier.id))
        draft.check(*framework_hazards(earlier, Operation.START))
        owner, version = placement.fork_owner_and_version(
            earlier, Scope.only(owner) if owner else request.scope
        )
        return _RunDefaults(
            owner, version, template.class_name, template.config_name, sdk_of_workflow(db, earlier), earlier
        )
    _check_unknown_name(request, draft, names)
    owner = owner or _owner_of_unknown(db, request, placement)
    sdks = sdks_of(db, owned_by(specimens, owner))
    class_name, _, config_name = (option_text(request, _CLASS.name) or "").partition("/")
    needing_class = next((each for each in sdks if each.inputs.needs_class), None)
    if (
        needing_class and not class_name and not blocking(draft.hazards)
    ):  # a mistyped name is the likelier cause
        raise Objection(f"{needing_class.name} finds a workflow by its class too: give that as --class")
    sdk = sdks[0] if len(sdks) == 1 else None
    return _RunDefaults(owner, placement.latest(owner), class_name or None, config_name or None, sdk)


def _queue(
    request: Request, draft: Draft, placement: Placement, defaults: _RunDefaults
) -> tuple[str, str | None]:
    """Return the new run's queue and partition key, and describe and check them in the draft."""
    usual = queue_of(defaults.earlier) if defaults.earlier else INTERNAL_QUEUE
    queue = option_text(request, _QUEUE.name) or usual
    usual_key = defaults.earlier.partition_key if defaults.earlier and queue == usual else None
    key = option_text(request, _PARTITION.name) or usual_key
    draft.defaults |= {_QUEUE.name: usual, _PARTITION.name: usual_key or _NONE}
    draft.suggestions[_QUEUE.name] = placement.queue_suggestions(defaults.owner)
    draft.facts.append(("Queue", queue + ("" if key is None else f", partition {key}")))
    draft.warnings += placement.notes_on_queues([(defaults.owner, queue, key)])
    draft.check(*placement.queue_hazards(defaults.owner, queue, key))
    return queue, key


@drafted
def _plan(db: Connection, request: Request, draft: Draft) -> Plan:
    from dbos_tui.actions.workflows.start_input import encode_start_input

    name, placement = draft.target, Placement(db)
    draft.headline = f"Start workflow {name}"
    if not name.strip():
        raise UsageError("give the workflow's name")
    for param in (_ID, _QUEUE, _PARTITION):
        if len(option_text(request, param.name) or "") > LONGEST_TEXT:
            raise UsageError(f"--{param.name} is longer than {LONGEST_TEXT} characters")
    defaults = _run_defaults(db, request, draft, placement)
    owner, class_name = defaults.owner, _class_of(defaults)
    draft.defaults |= {_ID.name: "a new UUID", _OWNER.name: owner or "unclaimed", _CLASS.name: class_name}
    draft.defaults[_INPUT.name] = "no arguments"
    if db.schema.has("workflow_status", "application_name"):
        draft.facts.append(("Owner", owner or "unclaimed: any application may take it"))
    draft.facts.append(("Class", class_name))
    queue, key = _queue(request, draft, placement, defaults)
    version = _version(request, draft, placement, owner, defaults.version)
    draft.facts.append(("Version", version or "the latest"))
    draft.warnings += placement.notes_on_versions([(owner, version)])
    text, tag = encode_start_input(db, draft, _INPUT.text_in(request), defaults.earlier, defaults.sdk)
    new_id = option_text(request, _ID.name) or str(uuid.uuid4())
    if workflows_by_id(db, [new_id]):
        raise Objection(f"the ID '{new_id}' is taken; choose another --id")
    new = NewWorkflow(
        new_id, name, defaults.class_name, defaults.config_name, owner, version, queue, key, text, tag
    )
    draft.logged |= {"queue": queue, "version": version}

    def apply(db: Connection) -> Result:
        if workflows_by_id(db, [new.id]):
            return draft.skipped(f"the ID '{new.id}' was taken after the plan was made")
        if not placement.latest_is_unchanged(db):
            return draft.skipped("another version became the latest after the plan was made")
        insert_workflow(db, new)
        return draft.done(new.id)

    return draft.change(apply, lambda db: bool(workflows_by_id(db, [new.id])))


def _input_to_edit(inspector: Inspector, request: Request) -> Editable:
    from dbos_tui.actions.workflows.start_input import input_to_edit

    try:
        template = _template_run(inspector.db, request)
    except Objection as objection:
        raise Refused(str(objection)) from None
    return input_to_edit(inspector.db, template.workflow if template else None)


_INPUT = ValueParam("input", "a JSON array of arguments, or an object of named ones", "JSON", _input_to_edit)

START = Action(
    "workflow",
    "start",
    "Start workflow",
    "enqueue a new workflow by its name",
    Subject.TYPED,
    _plan,
    (_INPUT, _ID, _QUEUE, _PARTITION, APP_VERSION, _OWNER, _CLASS),
    target_label=_NAME,
    needs=(("workflow_status", "inputs"),),
    inserts_into=START_TABLES,
)

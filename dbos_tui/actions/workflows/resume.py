"""Resume, and the rescue of work that is stranded on a version with no executor."""

from collections import defaultdict
from collections.abc import Sequence

from dbos_tui.actions.declaration import FORCE, Action, Param, Plan, Request, Subject
from dbos_tui.actions.draft import Draft, text_of
from dbos_tui.actions.workflows.guard import Change, no_new_forks
from dbos_tui.actions.workflows.placement import APP_VERSION, Placement
from dbos_tui.actions.workflows.selection import Selection, ids_of, tally_of
from dbos_tui.db.connection import Connection
from dbos_tui.db.queries.lineage import forks_of
from dbos_tui.db.writes.statuses import enqueue_again, set_columns
from dbos_tui.model import status
from dbos_tui.model.workflow import Workflow

_GONE = Param("executor-gone", "Executor is gone", "confirm that nothing is running the PENDING ones", bool)


def _why_not(workflow: Workflow, version: str | None, *, rescuing: bool) -> str | None:
    if workflow.status == status.SUCCESS:
        return "it has already succeeded"
    if workflow.status == status.ERROR:
        return "it ended in ERROR, which is for retry"
    if workflow.status == status.ENQUEUED and not workflow.queue:
        return None
    if rescuing:
        # This is what makes a second rescue harmless: by then the new version may be running it.
        on_version = workflow.is_active and workflow.version == version
        return f"it is already on that version ({version})" if on_version else None
    return "it is already ENQUEUED" if workflow.status == status.ENQUEUED else None


def _plan(db: Connection, request: Request) -> Plan:
    selection, placement = Selection(db, request), Placement(db)
    asked, found = text_of(request, APP_VERSION.name), selection.taken
    owners = dict.fromkeys(each.app for each in found)
    # An unclaimed row stays so, and the version alone decides who takes it.
    resolved = {
        owner: placement.resolve(asked, owner or request.scope.only_app, forced=request.forced)
        for owner in owners
        if asked
    }

    def version_for(workflow: Workflow) -> str | None:
        return resolved[workflow.app][0] if asked else workflow.version

    selection.leave(lambda each: resolved[each.app][1] if asked else None)
    objection = next(iter(resolved.values()))[1] if resolved and not selection.taken else None
    selection.leave(lambda each: _why_not(each, version_for(each), rescuing=bool(asked)))
    forks = forks_of(db, [each.id for each in selection.taken])
    if not request.forced:
        selection.leave(
            lambda each: (
                f"it has a fork, and both would run; --force goes ahead ({ids_of(forks[each.id])})"
                if each.id in forks
                else None
            )
        )
    taken = selection.taken
    facts, warnings = placement.describe(
        [(each, each.app or request.scope.only_app, version_for(each)) for each in taken]
    )
    draft = Draft("", selection.headline("Resume"), facts, [*selection.notes_on_owners(db), *warnings])
    draft.suggestions[APP_VERSION.name] = placement.version_suggestions(owners)
    draft.defaults[APP_VERSION.name] = "its own"
    if forked := [each for each in taken if each.id in forks]:
        draft.warnings.append(f"Will run as well as its fork: {ids_of(forked)}.")
    _warn(db, request, draft, selection)

    def write(db: Connection, rows: Sequence[Workflow]) -> None:
        alike = defaultdict(list)
        for row in rows:
            alike[version_for(row), bool(asked) and row.status == status.DELAYED].append(row.id)
        for (version, stays_delayed), ids in alike.items():
            (set_columns if stays_delayed else enqueue_again)(db, ids, {"application_version": version})

    rechecks = [no_new_forks(forks), placement.recheck]
    return draft.plan(selection.results(), Change(taken, write, rechecks).batches, objection)


def _warn(db: Connection, request: Request, draft: Draft, selection: Selection) -> None:
    taken, rescuing = selection.taken, text_of(request, APP_VERSION.name)
    if len(taken) > 1:
        draft.facts.insert(0, ("Status", tally_of(each.status for each in taken)))
    if rescuing and taken:
        draft.facts.append(("Leaves", tally_of(each.version or "no version" for each in taken)))
        draft.warnings.append("The new version must make the same steps, in order, as far as it has got.")
    if delayed := [each for each in taken if each.status == status.DELAYED]:
        effect = "Keeps its delay" if rescuing else "Starts now, before its delay is over"
        draft.warnings.append(f"{effect}: {ids_of(delayed)}.")
    if failed := [parent for parent in selection.parents_left(db) if parent.status == status.ERROR]:
        draft.warnings.append(f"A parent that has failed stays so until it is retried: {ids_of(failed)}.")
    if pending := [each for each in taken if each.status == status.PENDING]:
        executors = tally_of(each.executor or "unknown" for each in pending)
        draft.warnings.append(
            f"PENDING on executor {executors}. Confirm that it is gone: if not, a step may run twice."
        )
        draft.confirm_word = None if request.options.get(_GONE.name) else "gone"


RESUME = Action(
    "workflow",
    "resume",
    "Resume workflow",
    "continue cancelled or stranded workflows from their last step",
    Subject.WORKFLOW,
    _plan,
    (APP_VERSION, _GONE, FORCE),
    many=True,
    key="r",
    updates=("workflow_status",),
)

"""Renaming an application, and giving it the unclaimed rows. Both can be stopped and run again."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

from dbos_tui.actions.applications.hazards import unknown_application
from dbos_tui.actions.declaration import Action, ActionParam, Batch, Plan, Request, Subject
from dbos_tui.actions.draft import Draft, Objection, drafted, option_text
from dbos_tui.actions.sdk_detection import has_owners, owned_by, sdks_of
from dbos_tui.db.connection import Connection
from dbos_tui.db.queries.applications import ownership
from dbos_tui.db.queries.applications.ownership import Owners, TableRows
from dbos_tui.db.queries.schedules.runs import recent_example_runs
from dbos_tui.db.writes.applications import change_owner
from dbos_tui.diagnosis.hazards.other_actions import application_is_active
from dbos_tui.model.errors import UsageError
from dbos_tui.model.hazards import Hazard, HazardKind, WayForward
from dbos_tui.model.results import Outcome, Result
from dbos_tui.model.times import MINUTE
from dbos_tui.model.words import count_of
from dbos_tui.reads.action_log import entries_about

_NOUNS = {
    "queues": "queue",
    "workflow_schedules": "schedule",
    "application_versions": "version",
    "durable_object_state": "object value",
    "workflow_status": "workflow",
    "operation_outputs": "step",
}
LONGEST_NAME = 256
_USUAL_NAME = f"3 to {LONGEST_NAME} lowercase letters, digits, - or _"
_RUN_AGAIN = "run it again to move the rest"


def _counted(counts: Mapping[str, int], **nouns: str) -> str:
    """Return row counts by table as text, such as "2 queues, 5 workflows". `nouns` overrides a table's
    noun.
    """
    return ", ".join(count_of(n, (_NOUNS | nouns)[table]) for table, n in counts.items() if n) or "nothing"


class _OwnerChange:
    """Moves rows to another application: definitions and active workflows at once, then history in
    batches.
    """

    def __init__(self, draft: Draft, owners: Owners, new_owner: str) -> None:
        self._draft, self._owners, self._new_owner = draft, owners, new_owner
        self._moved: Counter[str] = Counter()
        self._current_parts: list[TableRows] = []
        self._after: str | None = None

    def batches(self) -> Iterator[Batch]:
        target = self._draft.target
        self._moved, self._after = Counter(), None
        # Log a failure first, which remains if the run is cut short. The last batch replaces it.
        yield Batch((), lambda db: [_unfinished(target)], bool)
        yield Batch([target], lambda db: self._move_parts(db, ownership.live_rows(db)), self._landed)
        yield Batch([target], self._move_slice, self._landed)
        while self._after is not None:
            yield Batch([target], self._move_slice, self._landed)

    def _move_parts(self, db: Connection, parts: list[TableRows]) -> list[Result]:
        """Give the old owner's rows in `parts` to the new application, and add them to the running totals."""
        self._current_parts = parts
        self._moved.update(ownership.count_owned(db, self._owners, parts))
        change_owner(db, self._owners, parts, self._new_owner)
        return []

    def _move_slice(self, db: Connection) -> list[Result]:
        """Give the next ID range of workflows and steps to the new owner.

        Return the action's result after the last range, and an empty list before that.
        """
        end = ownership.slice_end(db, self._after)
        self._move_parts(db, ownership.history_rows(db, self._after, end))
        self._after = end
        if end is not None:
            return []
        if not self._moved.total():
            return [self._draft.skipped("there was no such row to move")]
        return [replace(self._draft.done(), reason=f"moved {_counted(self._moved)}")]

    def _landed(self, db: Connection) -> bool:
        """Return whether the last batch was committed: the old owner holds none of its rows."""
        return not any(ownership.count_owned(db, self._owners, self._current_parts).values())


def _unfinished(target: str) -> Result:
    return Result(target, Outcome.FAILED, f"it did not finish; {_RUN_AGAIN}")


def _with_advice(db: Connection, results: list[Result]) -> list[Result]:
    """Reword failed results to say that one batch failed, and that a second run moves the rest."""
    return [
        replace(result, reason=f"a batch failed ({result.reason}); {_RUN_AGAIN}")
        if result.outcome is Outcome.FAILED and result.reason != _unfinished(result.target).reason
        else result
        for result in results
    ]


def _check_name(db: Connection, draft: Draft, name: str | None, holder: str | None) -> str:
    """Return `name` if it is a valid new name for the application `holder`, whose SDK sets the rules.
    Else raise UsageError.
    """
    if name is None or not name.strip() or len(name) > LONGEST_NAME:
        raise UsageError(f"give an application name of {_USUAL_NAME}")
    if not re.fullmatch("[a-z0-9_-]{3,}", name):
        sdks = sdks_of(db, owned_by(recent_example_runs(db), holder))
        if sdks and not any(sdk.owners.starts_under_any_name for sdk in sdks):
            raise UsageError(f"give an application name of {_USUAL_NAME}, not '{name[:80]}'")
        if not sdks:
            draft.warnings.append(f"Its SDK is not known, and some SDKs need a name of {_USUAL_NAME}.")
    return name


def _check_unclaimed(db: Connection, draft: Draft, taker: str) -> None:
    """Add the warnings and hazards of giving the unclaimed rows to the application `taker`."""
    draft.warnings.append("Other applications will no longer see or run the unclaimed rows.")
    specimens = recent_example_runs(db)
    own = sdks_of(db, owned_by(specimens, taker))
    for sdk in sdks_of(db, owned_by(specimens, None)):
        if not has_owners(db, sdk):
            draft.warnings.append(f"Some are {sdk.name}'s, which ignores owners and goes on running them.")
        elif own and sdk not in own:
            summary = (
                f"some unclaimed rows are {sdk.name} workflows, which {taker} ({own[0].name}) cannot run"
            )
            way = WayForward(f"let the {sdk.name} application adopt them, or wait until it is retired")
            draft.check(Hazard(HazardKind.STRANDS_WORK, summary, ways=(way,)))


def _holds_any(held: ownership.OwnedCounts) -> bool:
    return any((*held.live.values(), *held.history.values()))


def _was_renamed_before(request: Request, old: str, new: str) -> bool:
    """Return whether this machine's log has the same rename, which then only needs finishing."""
    return any(
        entry.action == RENAME.name
        and (entry.logged.get("from"), entry.logged.get("to")) == (old, new)
        and request.database
        and entry.is_about(request.database)
        and any(result.outcome is not Outcome.SKIPPED for result in entry.results)
        for entry in entries_about("app")
    )


def _plan_move(
    db: Connection, draft: Draft, owners: Owners, new_owner: str, nothing: str, hazards: Sequence[Hazard]
) -> Plan:
    """Plan giving the rows of `owners` to `new_owner`. With no such row, skip with the reason `nothing`."""
    held = ownership.read_owned_counts(db, owners)
    if held.history_is_whole and not _holds_any(held):
        return draft.no_change(nothing)
    draft.check(*hazards)
    history = (
        _counted(held.history) if held.history_is_whole else "every workflow and step: too many to count"
    )
    draft.facts += [
        ("At once", _counted(held.live, workflow_status="active workflow")),
        ("In all", history),
        ("If stopped", _RUN_AGAIN),
    ]
    if owners.unclaimed:
        _check_unclaimed(db, draft, owners.app or new_owner)
    draft.confirm_word = new_owner
    draft.logged = {"from": owners.app, "unclaimed": owners.unclaimed, "to": new_owner}
    plan = draft.plan([Result(draft.target, Outcome.PLANNED)], _OwnerChange(draft, owners, new_owner).batches)
    return replace(plan, afterwards=_with_advice)


@drafted
def _plan_rename(db: Connection, request: Request, draft: Draft) -> Plan:
    old, draft.headline = draft.target, f"Rename application {draft.target}."
    if not old:
        raise UsageError("name the application to rename")
    new = _check_name(db, draft, option_text(request, "new-name"), old)
    if new == old:
        raise Objection("that is already its name")
    draft.headline = f"Rename application {old} to {new}."
    now = db.now()
    active_at = ownership.last_activity(db, old, now - 5 * MINUTE)
    draft.check(*application_is_active(old, None if active_at is None else now - active_at))
    if active_at is None:
        draft.warnings.append(
            f"If {old} is running but idle, stop it first, or it goes on under its old name."
        )
    draft.warnings.append("A computed version includes the name, so active workflows may need a new version.")
    hazards = []
    if _holds_any(ownership.read_owned_counts(db, Owners(new))) and not _was_renamed_before(
        request, old, new
    ):
        summary = f"{new} already owns rows, and once merged the two applications cannot be told apart"
        way = WayForward("choose a name that is not in use")
        hazards.append(Hazard(HazardKind.MERGES_APPLICATIONS, summary, ways=(way,)))
    owners = Owners(old, unclaimed=bool(request.options.get("adopt-unclaimed")))
    return _plan_move(db, draft, owners, new, "no row belongs to an application of that name", hazards)


@drafted
def _plan_adopt(db: Connection, request: Request, draft: Draft) -> Plan:
    draft.headline = f"Give every unclaimed row to application {draft.target}."
    hazards = []
    if not _holds_any(ownership.read_owned_counts(db, Owners(draft.target))):
        _check_name(db, draft, draft.target, None)
        hazards.append(unknown_application(draft.target))
    return _plan_move(db, draft, Owners(None, unclaimed=True), draft.target, "no row is unclaimed", hazards)


_on_application = partial(
    Action,
    "app",
    subject=Subject.APPLICATION,
    needs=(("workflow_status", "application_name"),),
    updates=(*ownership.DEFINITIONS, *ownership.HISTORY),
)

RENAME = _on_application(
    "rename",
    "Rename application",
    "move all of an application's rows to a new name",
    plan=_plan_rename,
    params=(
        ActionParam("new-name", "New name", "its new name", metavar="NEW", positional=True, required=True),
        ActionParam("adopt-unclaimed", "Adopt unclaimed rows", "take the unclaimed rows as well", bool),
    ),
    key="e",
)
ADOPT = _on_application(
    "adopt", "Adopt unclaimed rows", "give the unclaimed rows to an application", plan=_plan_adopt, key="A"
)

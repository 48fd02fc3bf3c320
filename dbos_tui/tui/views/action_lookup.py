"""Finds the action that a key, a palette entry or a remedy stands for."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from dbos_tui.model import status
from dbos_tui.model.diagnosis import Remedy
from dbos_tui.tui import routes
from dbos_tui.tui.kit.keybar import Hint
from dbos_tui.tui.kit.shell import Route
from dbos_tui.tui.runtime.session import Session
from dbos_tui.tui.selection import CursorSelection
from dbos_tui.tui.views.wording import flags_in

if TYPE_CHECKING:  # the actions are imported after the first rows
    from dbos_tui.actions.declaration import Action

PAUSE_KEY = "p"
PAUSE_IS_CANCEL = "DBOS has no pause: cancelling stops a workflow at its next step, and r resumes it there."

# The key bar has room for a workflow's likeliest repairs only.
_LIKELY_BY_STATUS = {
    status.SUCCESS: ("fork",),
    status.ERROR: ("retry", "fork"),
    status.DELAYED: ("cancel", "resume", "delay"),
}
# Where the command line's verb says too little.
_KEY_BAR_WORDS = {
    "queue set": "edit limits",
    "app set-latest": "set latest version",
    "workflow delay": "change delay",
}


def all_actions() -> Sequence["Action"]:
    """Return the action catalog, which is imported on first use to keep the start quick."""
    from dbos_tui.actions.catalog import ACTIONS

    return ACTIONS


def action_named(name: str) -> "Action":
    return next(action for action in all_actions() if action.name == name)


def _needs_selection(action: "Action") -> bool:
    from dbos_tui.actions.declaration import Subject

    return action.subject not in (Subject.TYPED, Subject.DATABASE)


def available_actions(selection: CursorSelection) -> list["Action"]:
    """Return the actions that apply to the selection, and those that need no selection."""
    return [
        action
        for action in all_actions()
        if not _needs_selection(action)
        or (
            action.noun == selection.noun
            and (selection.name is not None or (action.many and selection.marked))
        )
    ]


def actions_with_keys(selection: CursorSelection) -> list["Action"]:
    """Return the actions whose keys work on the selection."""
    return [
        action
        for action in available_actions(selection)
        if action.key and action.noun == selection.noun and action.verb not in selection.hidden_verbs
    ]


def _remedy_actions(selection: CursorSelection) -> list["Action"]:
    """Return the action of the selection's remedy as a list of one, or an empty list if it has none with
    a key.
    """
    name = selection.remedy.action if selection.remedy else None
    return [action for action in all_actions() if action.name == name and action.key]


def key_bar_hints(session: Session, selection: CursorSelection) -> list[Hint]:
    """Return the key bar's hints for the actions on the selection, the likeliest first."""
    if session.why_closed or not session.has_actions or not (selection.noun or selection.remedy):
        return []
    words: dict[str, list[str]] = {}  # by key, since retry and resume share one
    for action in _key_bar_actions(selection):
        words.setdefault(str(action.key), []).append(_KEY_BAR_WORDS.get(action.name, action.verb))
    return [Hint(key, " or ".join(verbs)) for key, verbs in words.items()]


def _key_bar_actions(selection: CursorSelection) -> list["Action"]:
    actions = actions_with_keys(selection)
    if selection.marked or selection.remedy:
        first = _remedy_actions(selection)
        has_ended = "resume" in selection.hidden_verbs
        others = (each for each in actions if each.many and not (has_ended and each.verb == "cancel"))
        return [*first, *(action for action in others if action not in first)]
    if workflow := selection.workflow:
        usual = ("cancel", "resume", "fork") if workflow.is_active else ("resume", "fork")
        verbs = _LIKELY_BY_STATUS.get(workflow.status, usual)
        return [action for verb in verbs for action in actions if action.verb == verb]
    return actions


def route_for_key(session: Session, selection: CursorSelection, key: str) -> Route | None:
    """Return the route to the action that a key starts on the selection, or None."""
    if key == PAUSE_KEY and selection.workflow:
        return action_route(session, action_named("workflow cancel"), selection, PAUSE_IS_CANCEL)
    acts = [
        action_route(session, action, selection)
        for action in actions_with_keys(selection)
        if action.key == key
    ]
    if not acts and selection.remedy and any(action.key == key for action in _remedy_actions(selection)):
        return routes.PlanRemedy(selection.remedy, named=False)
    return routes.ChooseAction(acts) if len(acts) > 1 else next(iter(acts), None)


def action_route(
    session: Session, action: "Action", selection: CursorSelection, preface: str = ""
) -> routes.PlanAction:
    """Return the route to an action's dialog, with targets and options taken from the selection."""
    from dbos_tui.actions.declaration import Request

    taken = {param.name for param in action.params}
    options = {name: value for name, value in selection.options.items() if name in taken}
    if not _needs_selection(action):
        request = Request((), {}, session.scope)
    elif action.many and selection.marked:
        parents = selection.parents if action.verb == "retry" else ()
        targets = (*selection.marked, *parents)
        request = Request(targets, options, session.scope, selection.named, has_period=selection.has_period)
    else:
        request = Request((str(selection.name),), options, session.scope)
    return routes.PlanAction(action, request, preface)


def remedy_route(session: Session, remedy: Remedy, *, named: bool) -> routes.PlanAction:
    """Return the route to the dialog of a remedy's action, with the remedy's targets and options.

    The options that the user has to fill in are given empty, so that their fields are shown.
    """
    from dbos_tui.actions.declaration import Request

    blanks = dict.fromkeys(flags_in(" ".join(remedy.blanks)), "")
    request = Request(tuple(remedy.targets), {**blanks, **remedy.options}, session.scope, named)
    return routes.PlanAction(action_named(str(remedy.action)), request)

"""From a key, a palette entry or a remedy to the dialog of the action it means."""

from collections.abc import Mapping, Sequence
from functools import partial

from dbos_tui.actions.declaration import Action, Request, Subject
from dbos_tui.model import status
from dbos_tui.model.diagnosis import Remedy
from dbos_tui.tui.selection import Selection
from dbos_tui.tui.session import Session

PAUSE_KEY = "p"
PAUSE_IS_CANCEL = "DBOS has no pause: cancelling stops a workflow at its next step, and r resumes it there."

# The key bar has room for a workflow's likeliest repairs only.
_LIKELY_BY_STATUS = {
    status.SUCCESS: ("fork",),
    status.ERROR: ("retry", "fork"),
    status.DELAYED: ("delay", "cancel"),
}


def all_actions() -> Sequence[Action]:
    from dbos_tui.actions.catalog import ACTIONS

    return ACTIONS


def action_named(name: str) -> Action:
    return next(action for action in all_actions() if action.name == name)


def possible(selection: Selection) -> list[Action]:
    """Those that have what they need: a selected target, or one that is typed."""
    return [
        action
        for action in all_actions()
        if action.subject is Subject.TYPED
        or (
            action.noun == selection.noun
            and (selection.name is not None or (action.many and selection.marked))
        )
    ]


def keyed(selection: Selection) -> list[Action]:
    return [
        action
        for action in possible(selection)
        if action.key and action.noun == selection.noun and action.verb not in selection.unsuited
    ]


def _remedial(selection: Selection) -> list[Action]:
    name = selection.remedy.action if selection.remedy else None
    return [action for action in all_actions() if action.name == name and action.key]


def likely(session: Session, selection: Selection) -> list[Action]:
    """For the key bar."""
    if session.why_closed or not session.has_actions or not (selection.noun or selection.remedy):
        return []
    actions = keyed(selection)
    if selection.marked or selection.remedy:
        first = _remedial(selection)
        return [*first, *(action for action in actions if action.many and action not in first)]
    if workflow := selection.workflow:
        usual = ("cancel", "fork") if workflow.is_active else ("resume", "fork")
        verbs = _LIKELY_BY_STATUS.get(workflow.status, usual)
        return [action for verb in verbs for action in actions if action.verb == verb]
    return actions


def act_on_key(session: Session, selection: Selection, key: str) -> None:
    from dbos_tui.tui.dialogs.picker import Choice, Picker

    if key == PAUSE_KEY and selection.workflow:
        start(session, action_named("workflow cancel"), selection, PAUSE_IS_CANCEL)
        return
    actions = [action for action in keyed(selection) if action.key == key]
    if not actions and selection.remedy and any(action.key == key for action in _remedial(selection)):
        start_remedy(session, selection.remedy, named=False)
    elif len(actions) == 1:
        start(session, actions[0], selection)
    elif actions:
        choices = [
            Choice(each.title, each.help, partial(start, session, each, selection)) for each in actions
        ]
        session.go.open(Picker("Which one?", choices))


def start(session: Session, action: Action, selection: Selection, preface: str = "") -> None:
    taken = {param.name for param in action.params}
    options = {name: value for name, value in selection.options.items() if name in taken}
    if action.subject is Subject.TYPED:
        request = Request((), {}, session.scope)
    elif action.many and selection.marked:
        request = Request(selection.marked, options, session.scope, selection.named)
    else:
        request = Request((str(selection.name),), options, session.scope)
    _open(session, action, request, preface)


def start_remedy(session: Session, remedy: Remedy, *, named: bool) -> None:
    action = action_named(str(remedy.action))
    options: Mapping[str, object] = remedy.options
    _open(session, action, Request(tuple(remedy.targets), options, session.scope, named))


def _open(session: Session, action: Action, request: Request, preface: str = "") -> None:
    from dbos_tui.tui.dialogs.action import ActionDialog

    if session.why_closed:
        session.go.warn(f"cannot {action.verb}: {session.why_closed}")
    else:
        session.go.open(ActionDialog(session, action, request, preface))

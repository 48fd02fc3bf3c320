"""From a key, a palette entry or a remedy to the action it means."""

from collections.abc import Sequence

from dbos_tui.actions.declaration import Action, Request, Subject
from dbos_tui.model import status
from dbos_tui.model.diagnosis import Remedy
from dbos_tui.tui import links
from dbos_tui.tui.kit.shell import Link
from dbos_tui.tui.runtime.session import Session
from dbos_tui.tui.selection import Selection

PAUSE_KEY = "p"
PAUSE_IS_CANCEL = "DBOS has no pause: cancelling stops a workflow at its next step, and r resumes it there."
_UNSELECTED = (Subject.TYPED, Subject.DATABASE)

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
    """Those that have what they need: a selected target, or one that is typed, or none."""
    return [
        action
        for action in all_actions()
        if action.subject in _UNSELECTED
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
        has_ended = "resume" in selection.unsuited
        others = (each for each in actions if each.many and not (has_ended and each.verb == "cancel"))
        return [*first, *(action for action in others if action not in first)]
    if workflow := selection.workflow:
        usual = ("cancel", "fork") if workflow.is_active else ("resume", "fork")
        verbs = _LIKELY_BY_STATUS.get(workflow.status, usual)
        return [action for verb in verbs for action in actions if action.verb == verb]
    return actions


def link_for_key(session: Session, selection: Selection, key: str) -> Link | None:
    if key == PAUSE_KEY and selection.workflow:
        return link_to(session, action_named("workflow cancel"), selection, PAUSE_IS_CANCEL)
    acts = [link_to(session, action, selection) for action in keyed(selection) if action.key == key]
    if not acts and selection.remedy and any(action.key == key for action in _remedial(selection)):
        return links.Repair(selection.remedy, named=False)
    return links.EitherAct(acts) if len(acts) > 1 else next(iter(acts), None)


def link_to(session: Session, action: Action, selection: Selection, preface: str = "") -> links.Act:
    taken = {param.name for param in action.params}
    options = {name: value for name, value in selection.options.items() if name in taken}
    if action.subject in _UNSELECTED:
        request = Request((), {}, session.scope)
    elif action.many and selection.marked:
        parents = selection.parents if action.verb == "retry" else ()
        targets = (*selection.marked, *parents)
        request = Request(targets, options, session.scope, selection.named, has_period=selection.has_period)
    else:
        request = Request((str(selection.name),), options, session.scope)
    return links.Act(action, request, preface)


def remedy_link(session: Session, remedy: Remedy, *, named: bool) -> links.Act:
    request = Request(tuple(remedy.targets), remedy.options, session.scope, named)
    return links.Act(action_named(str(remedy.action)), request)

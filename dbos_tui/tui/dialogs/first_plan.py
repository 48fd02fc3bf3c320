"""Makes the first plan of a dialog, with the options that the dialog proposes by itself."""

from collections.abc import Mapping
from dataclasses import replace

from dbos_tui.actions.declaration import Action, Plan, Request
from dbos_tui.api import Database


def first_plan(db: Database, action: Action, request: Request) -> tuple[Mapping[str, object], Plan]:
    """Return the options that an action's dialog prefills, and its first plan, made with those options.

    The only such option is the application version on which to resume workflows.
    """
    proposed: dict[str, object] = {}
    if action.name == "workflow resume" and "app-version" not in request.options:
        from dbos_tui.reads.diagnosis.resume_version import version_to_resume_on

        if version := db.read(version_to_resume_on, request.targets):
            proposed["app-version"] = version
    return proposed, db.plan(action, replace(request, options={**request.options, **proposed}))

"""Checks that the scope names real applications. A mistyped one would show nothing, which looks like
health.
"""

from dbos_tui.db.queries.applications.listing import survey_applications
from dbos_tui.db.queries.applications.versions import read_versions
from dbos_tui.model.words import did_you_mean
from dbos_tui.reads.inspector import Inspector


def unknown_app_message(inspector: Inspector) -> str | None:
    """Return a message, with a suggestion, if the scope names an unknown application, or else None."""
    db, wanted = inspector.db, inspector.scope.apps
    if not wanted or not db.schema.has("workflow_status", "application_name"):
        return None
    known = {version.app for version in read_versions(db)}
    if not known.issuperset(wanted):
        known |= survey_applications(db).names
    unknown = next((name for name in wanted if name not in known), None)
    if unknown is None:
        return None
    hint = did_you_mean(unknown, filter(None, known), 0.6, "`app list --scan` finds them all")
    return f"no application named '{unknown}' is known here{hint}"

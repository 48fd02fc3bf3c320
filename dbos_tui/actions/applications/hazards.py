"""The hazard of giving rows to an application that the database has never seen."""

from dbos_tui.model.hazards import Hazard, HazardKind, WayForward


def unknown_application(name: str) -> Hazard:
    """Return the hazard of naming an owner that is probably mistyped, so that nothing runs its work."""
    summary = f"no application named {name} has been seen here, and no other would run this work"
    return Hazard(HazardKind.UNKNOWN_NAME, summary, ways=(WayForward("check the name"),))

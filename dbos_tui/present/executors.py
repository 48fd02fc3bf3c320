"""Versions and executors as columns and as JSON."""

from dbos_tui.diagnosis.facts import rough_duration
from dbos_tui.model.executors import ExecutorSummary, VersionState, VersionSummary
from dbos_tui.model.times import iso
from dbos_tui.present.json_documents import Document
from dbos_tui.present.tables import count_cell, owner_label
from dbos_tui.text.columns import Clock, Column, Tone, Toned

_STATE_LOOKS = {
    VersionState.LATEST: Toned("★ latest", Tone.GOOD),
    VersionState.DRAINING: Toned("◔ draining", Tone.BUSY),
    VersionState.DRAINED: Toned("✓ drained", Tone.MUTED),
    VersionState.STRANDED: Toned("? stranded", Tone.WARN),
}


def state_label(life: VersionSummary) -> Toned:
    return _STATE_LOOKS[life.sure_state] if life.sure_state else Toned("? unknown", Tone.MUTED)


def last_seen(at: int | None, clock: Clock) -> str:
    """Return how long ago a time was, as in "9s ago", or an empty string for None."""
    return "" if at is None else f"{rough_duration(clock.now - at)} ago"


VERSION_COLUMNS: tuple[Column[VersionSummary], ...] = (
    Column("VERSION", lambda v, _: v.name, least=16, most=72),
    Column("APP", lambda v, _: owner_label(v.app), least=8, most=24),
    Column("REGISTERED", lambda v, clock: clock.short(v.registered.created_at) if v.registered else ""),
    Column("STATE", lambda v, _: state_label(v)),
    Column("IN FLIGHT", lambda v, _: count_cell(v.in_flight, v.is_capped), right=True),
    Column("LAST ACTIVE", lambda v, clock: last_seen(v.last_seen, clock), right=True),
)

EXECUTOR_COLUMNS: tuple[Column[ExecutorSummary], ...] = (
    Column("EXECUTOR", lambda e, _: e.id, least=16, most=72),
    Column("APP", lambda e, _: owner_label(e.app), least=8, most=24),
    Column("VERSION", lambda e, _: e.version or "", least=16, most=72),
    Column("HOLDS", lambda e, _: count_cell(e.held), right=True),
    Column("LAST ACTIVE", lambda e, clock: last_seen(e.last_seen, clock), right=True),
    Column("NOW", lambda e, _: Toned("● connected", Tone.GOOD) if e.is_connected else ""),
)


def version_json(life: VersionSummary) -> Document:
    registered = life.registered
    return {
        "name": life.name,
        "application_name": life.app,
        "latest": life.state is VersionState.LATEST,
        "version_timestamp": iso(registered.timestamp if registered else None),
        "created_at": iso(registered.created_at if registered else None),
        "state": life.sure_state,
        "pinned": life.is_pinned,
        "in_flight": life.in_flight,
        "last_seen": iso(life.last_seen),
    }


def executor_json(life: ExecutorSummary) -> Document:
    return {
        "executor_id": life.id,
        "application_name": life.app,
        "application_version": life.version,
        "pending": life.held,
        "connected": life.is_connected,
        "last_seen": iso(life.last_seen),
    }

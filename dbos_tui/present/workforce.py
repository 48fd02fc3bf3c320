"""Versions and executors as columns and as JSON."""

from typing import NamedTuple

from dbos_tui.diagnosis.facts import rough
from dbos_tui.model.resources import Version
from dbos_tui.model.times import iso
from dbos_tui.model.workforce import ExecutorLife, VersionLife, VersionState
from dbos_tui.present.documents import Document
from dbos_tui.present.tables import count_cell, owner_label
from dbos_tui.text.columns import Clock, Column, Tone, Toned

_STATE_LOOKS = {
    VersionState.LATEST: Toned("★ latest", Tone.GOOD),
    VersionState.DRAINING: Toned("◔ draining", Tone.BUSY),
    VersionState.DRAINED: Toned("✓ drained", Tone.MUTED),
    VersionState.STRANDED: Toned("? stranded", Tone.WARN),
}


class VersionRow(NamedTuple):
    life: VersionLife
    registered: Version | None
    is_capped: bool  # there is more unfinished work than was counted

    @property
    def state(self) -> VersionState | None:
        """None where its work may be among what was not counted."""
        return None if self.is_capped and self.life.state is VersionState.DRAINED else self.life.state


def state_label(row: VersionRow) -> Toned:
    return _STATE_LOOKS[row.state] if row.state else Toned("? unknown", Tone.MUTED)


def last_seen(at: int | None, clock: Clock) -> str:
    return "" if at is None else f"{rough(clock.now - at)} ago"


VERSION_COLUMNS: tuple[Column[VersionRow], ...] = (
    Column("VERSION", lambda v, _: v.life.name, least=16, most=72),
    Column("APP", lambda v, _: owner_label(v.life.app), least=8, most=24),
    Column("REGISTERED", lambda v, clock: clock.short(v.registered.created_at) if v.registered else ""),
    Column("STATE", lambda v, _: state_label(v)),
    Column("IN FLIGHT", lambda v, _: count_cell(v.life.in_flight, v.is_capped), right=True),
    Column("LAST AT WORK", lambda v, clock: last_seen(v.life.last_seen, clock), right=True),
)

EXECUTOR_COLUMNS: tuple[Column[ExecutorLife], ...] = (
    Column("EXECUTOR", lambda e, _: e.id, least=16, most=72),
    Column("APP", lambda e, _: owner_label(e.app), least=8, most=24),
    Column("VERSION", lambda e, _: e.version or "", least=16, most=72),
    Column("HOLDS", lambda e, _: count_cell(e.held), right=True),
    Column("LAST AT WORK", lambda e, clock: last_seen(e.last_seen, clock), right=True),
)


def version_json(row: VersionRow) -> Document:
    life, registered = row.life, row.registered
    return {
        "name": life.name,
        "application_name": life.app,
        "latest": life.state is VersionState.LATEST,
        "version_timestamp": iso(registered.timestamp if registered else None),
        "created_at": iso(registered.created_at if registered else None),
        "state": row.state,
        "in_flight": life.in_flight,
        "last_seen": iso(life.last_seen),
    }


def executor_json(life: ExecutorLife) -> Document:
    return {
        "executor_id": life.id,
        "application_name": life.app,
        "application_version": life.version,
        "pending": life.held,
        "last_seen": iso(life.last_seen),
    }

"""Versions with their states, and the executors that have been seen."""

from dataclasses import dataclass

from dbos_tui.db.queries.counting import IN_FLIGHT_CAP
from dbos_tui.db.queries.versions import read_versions
from dbos_tui.diagnosis.facts import rough
from dbos_tui.model.notes import Note, NoteKind, capped, inferred
from dbos_tui.model.words import listed
from dbos_tui.model.workforce import ExecutorLife, VersionState, Workforce
from dbos_tui.present.workforce import (
    EXECUTOR_COLUMNS,
    VERSION_COLUMNS,
    VersionRow,
    executor_json,
    version_json,
)
from dbos_tui.reads.declaration import Answer, Read, Table
from dbos_tui.reads.session import Inspector
from dbos_tui.reads.workforce import workforce


@dataclass(kw_only=True)
class VersionsAnswer(Answer[VersionRow]):
    workforce: Workforce


def versions_and_executors(inspector: Inspector) -> VersionsAnswer:
    """The registered versions, newest first, and then those that only unfinished work names."""
    registered = {(each.app, each.name): each for each in read_versions(inspector.db, inspector.scope)}
    found = workforce(inspector)
    rows = [VersionRow(life, registered.get((life.app, life.name)), found.capped) for life in found.versions]
    notes = _notes(found, inspector.now())
    if any(row.state is VersionState.STRANDED for row in rows):
        notes.append(Note(NoteKind.INFERRED, "stranded is inferred from silence", footnote=True))
    return VersionsAnswer(rows, notes, "no version is registered", workforce=found)


def _notes(found: Workforce, now: int) -> list[Note]:
    notes = [capped(f"only {IN_FLIGHT_CAP:,} unfinished workflows of a status were counted")] * found.capped
    if found.versions or found.executors:
        notes.append(capped(f"signs of life are from the last {rough(now - found.since)}", footnote=True))
    return notes


def _versions(inspector: Inspector) -> VersionsAnswer:
    inspector.db.schema.require("application_versions")
    answer = versions_and_executors(inspector)
    if others := [f"{row.life.name} ({row.life.in_flight:,})" for row in answer.rows if not row.registered]:
        answer.notes.append(
            inferred(f"unfinished work also names versions not registered here: {listed(others)}")
        )
    answer.rows = [row for row in answer.rows if row.registered]
    return answer


def _executors(inspector: Inspector) -> Answer[ExecutorLife]:
    found = workforce(inspector)
    return Answer(
        found.executors, _notes(found, inspector.now()), "no executor holds work or has done any lately"
    )


VERSIONS = Read(
    ("app", "versions"),
    "list versions: latest, draining, drained or stranded",
    _versions,
    Table(VERSION_COLUMNS, version_json),
    lists=True,
)
EXECUTORS = Read(
    ("app", "executors"),
    "list executors with their last sign of life and the work that they hold",
    _executors,
    Table(EXECUTOR_COLUMNS, executor_json),
    lists=True,
)

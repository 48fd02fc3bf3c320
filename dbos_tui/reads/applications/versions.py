"""Versions with their states, and the executors that have been seen."""

from dataclasses import dataclass, replace

from dbos_tui.db.queries.applications.recent_activity import recent_activity_from_rows, select_recent_activity
from dbos_tui.db.queries.applications.unfinished_counts import held_from_rows, select_held
from dbos_tui.db.queries.counting import IN_FLIGHT_CAP
from dbos_tui.diagnosis.executors import executor_lives, standing_for, version_lives
from dbos_tui.diagnosis.facts import rough
from dbos_tui.model import status
from dbos_tui.model.diagnosis_facts import Sign
from dbos_tui.model.executors import ExecutorLife, VersionLife, VersionState
from dbos_tui.model.notes import Note, NoteKind, capped, inferred
from dbos_tui.model.words import listed
from dbos_tui.present.executors import EXECUTOR_COLUMNS, VERSION_COLUMNS, executor_json, version_json
from dbos_tui.reads.declaration import Answer, Read, Table
from dbos_tui.reads.diagnosis.finished_runs import RunLog
from dbos_tui.reads.diagnosis.shared_facts import facts_from_rows, version_statements, with_work_beside
from dbos_tui.reads.inspector import Inspector

SILENT_VERSIONS = 20
_FROM_SILENCE = Note(NoteKind.INFERRED, "stranded is inferred from a lack of activity", footnote=True)


@dataclass(kw_only=True)
class Workforce(Answer[VersionLife]):
    """The versions in scope, and the executors.

    Registered versions come newest first, followed by those that only unfinished work names.
    """

    executors: tuple[ExecutorLife, ...]  # last seen first


def workforce(inspector: Inspector) -> Workforce:
    """Return each version's state and each executor's last activity.

    It reads every unfinished row, and the steps of those on old versions that show no activity.
    """
    db, scope, thresholds = inspector.db, inspector.scope, inspector.thresholds
    since = db.now() - max(thresholds.look_back, thresholds.silence)
    found = db.batch(
        **version_statements(db), recent=select_recent_activity(db, since), held=select_held(db, scope)
    )
    held, is_capped = held_from_rows(found["held"])
    recent = recent_activity_from_rows(found["recent"], since)
    starts = (
        Sign(it.app, it.version, it.executor, None, int(it.last_started)) for it in held if it.last_started
    )
    facts = replace(
        facts_from_rows(inspector, found),
        recent=replace(recent, signs=(*recent.signs, *starts)),
        unfinished=[standing_for(each) for each in held if each.status == status.ENQUEUED],
    )
    started = {(each.app, each.version): standing_for(each) for each in held if each.status == status.PENDING}
    silent = [
        each for each in started.values() if facts.is_on_old_version(each) and not facts.version_seen(each)
    ]
    facts = RunLog(db, scope).with_usual(with_work_beside(db, facts, silent[:SILENT_VERSIONS]))
    # Work whose steps were not read is not known to be waiting.
    facts = replace(facts, unfinished=[*facts.unfinished, *silent[SILENT_VERSIONS:]])

    versions = version_lives(facts, held, scope, capped=is_capped)
    executors = executor_lives(facts, held, scope)
    notes = [capped(f"only {IN_FLIGHT_CAP:,} unfinished workflows of a status were counted")] * is_capped
    if versions or executors:
        notes.append(
            capped(f"signs of life are from the last {rough(db.now() - recent.since)}", footnote=True)
        )
    if any(each.state is VersionState.STRANDED for each in versions):
        notes.append(_FROM_SILENCE)
    return Workforce(versions, notes, "no version is registered", executors=executors)


def _versions(inspector: Inspector) -> Workforce:
    inspector.db.schema.require("application_versions")
    answer = workforce(inspector)
    if others := [f"{row.name} ({row.in_flight:,})" for row in answer.rows if not row.registered]:
        answer.notes.append(
            inferred(f"unfinished work also names versions not registered here: {listed(others)}")
        )
    if pinned := [row.name for row in answer.rows if row.is_pinned]:
        text = f"{listed(pinned)} seems pinned: deploys do not show here, so `problems` compares periods"
        answer.notes.append(Note(NoteKind.INFERRED, text, footnote=True))
    answer.rows = [row for row in answer.rows if row.registered]
    return answer


def _executors(inspector: Inspector) -> Answer[ExecutorLife]:
    found = workforce(inspector)
    notes = [note for note in found.notes if note is not _FROM_SILENCE]
    return Answer(found.executors, notes, "no executor holds work or has done any lately")


VERSIONS = Read(
    ("app", "versions"),
    "list versions: latest, draining, drained or stranded",
    _versions,
    Table(VERSION_COLUMNS, version_json),
    lists=True,
)
EXECUTORS = Read(
    ("app", "executors"),
    "list executors with when each was last active and the work that it holds",
    _executors,
    Table(EXECUTOR_COLUMNS, executor_json),
    lists=True,
)

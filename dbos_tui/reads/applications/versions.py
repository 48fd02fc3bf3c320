"""Versions with their states, and the executors that have been seen."""

from dataclasses import dataclass, replace

from dbos_tui.db.queries.applications.recent_activity import recent_activity_from_rows, select_recent_activity
from dbos_tui.db.queries.applications.unfinished_counts import (
    select_unfinished_counts,
    unfinished_counts_from_rows,
)
from dbos_tui.db.queries.counting import IN_FLIGHT_CAP
from dbos_tui.diagnosis.executors import executor_activity, placeholder_workflow, version_activity
from dbos_tui.diagnosis.facts import rough_duration
from dbos_tui.model import status
from dbos_tui.model.diagnosis_facts import ExecutorActivity
from dbos_tui.model.executors import ExecutorSummary, VersionState, VersionSummary
from dbos_tui.model.notes import Note, NoteKind, capped, inferred
from dbos_tui.model.words import listed
from dbos_tui.present.executors import EXECUTOR_COLUMNS, VERSION_COLUMNS, executor_json, version_json
from dbos_tui.reads.declaration import Answer, Read, TableOutput
from dbos_tui.reads.diagnosis.finished_runs import RunCache
from dbos_tui.reads.diagnosis.shared_facts import (
    facts_from_rows,
    version_statements,
    with_pending_on_versions,
)
from dbos_tui.reads.inspector import Inspector

SILENT_VERSIONS = 20
_FROM_SILENCE = Note(NoteKind.INFERRED, "stranded is inferred from a lack of activity", footnote=True)


@dataclass(kw_only=True)
class VersionsAndExecutors(Answer[VersionSummary]):
    """The versions in scope, and the executors.

    Registered versions come newest first, followed by those that only unfinished work names.
    """

    executors: tuple[ExecutorSummary, ...]  # last seen first


def versions_and_executors(inspector: Inspector) -> VersionsAndExecutors:
    """Return each version's state and each executor's last activity.

    It reads every unfinished row, and the steps of those on old versions that show no activity.
    """
    db, scope, thresholds = inspector.db, inspector.scope, inspector.thresholds
    since = db.now() - max(thresholds.look_back, thresholds.silence)
    found = db.batch(
        **version_statements(db),
        recent=select_recent_activity(db, since),
        held=select_unfinished_counts(db, scope),
    )
    held, is_capped = unfinished_counts_from_rows(found["held"])
    recent = recent_activity_from_rows(found["recent"], since)
    starts = (
        ExecutorActivity(it.app, it.version, it.executor, None, int(it.last_started))
        for it in held
        if it.last_started
    )
    facts = replace(
        facts_from_rows(inspector, found),
        recent=replace(recent, signs=(*recent.signs, *starts)),
        unfinished=[placeholder_workflow(each) for each in held if each.status == status.ENQUEUED],
    )
    started = {
        (each.app, each.version): placeholder_workflow(each) for each in held if each.status == status.PENDING
    }
    silent = [
        each for each in started.values() if facts.is_on_old_version(each) and not facts.version_seen(each)
    ]
    facts = RunCache(db, scope).with_usual(with_pending_on_versions(db, facts, silent[:SILENT_VERSIONS]))
    # Work whose steps were not read is not known to be waiting.
    facts = replace(facts, unfinished=[*facts.unfinished, *silent[SILENT_VERSIONS:]])

    versions = version_activity(facts, held, scope, capped=is_capped)
    executors = executor_activity(facts, held, scope)
    notes = [capped(f"only {IN_FLIGHT_CAP:,} unfinished workflows of a status were counted")] * is_capped
    if versions or executors:
        notes.append(
            capped(
                f"signs of life are from the last {rough_duration(db.now() - recent.since)}", footnote=True
            )
        )
    if any(each.state is VersionState.STRANDED for each in versions):
        notes.append(_FROM_SILENCE)
    return VersionsAndExecutors(versions, notes, "no version is registered", executors=executors)


def _versions(inspector: Inspector) -> VersionsAndExecutors:
    inspector.db.schema.require("application_versions")
    answer = versions_and_executors(inspector)
    if others := [f"{row.name} ({row.in_flight:,})" for row in answer.rows if not row.registered]:
        answer.notes.append(
            inferred(f"unfinished work also names versions not registered here: {listed(others)}")
        )
    if pinned := [row.name for row in answer.rows if row.is_pinned]:
        text = f"{listed(pinned)} seems pinned: deploys do not show here, so `problems` compares periods"
        answer.notes.append(Note(NoteKind.INFERRED, text, footnote=True))
    answer.rows = [row for row in answer.rows if row.registered]
    return answer


def _executors(inspector: Inspector) -> Answer[ExecutorSummary]:
    found = versions_and_executors(inspector)
    notes = [note for note in found.notes if note is not _FROM_SILENCE]
    return Answer(found.executors, notes, "no executor holds work or has done any lately")


VERSIONS = Read(
    ("app", "versions"),
    "list versions: latest, draining, drained or stranded",
    _versions,
    TableOutput(VERSION_COLUMNS, version_json),
    lists=True,
)
EXECUTORS = Read(
    ("app", "executors"),
    "list executors with when each was last active and the work that it holds",
    _executors,
    TableOutput(EXECUTOR_COLUMNS, executor_json),
    lists=True,
)

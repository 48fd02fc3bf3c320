"""The reads that Why and Problems share, and how their rows become facts."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace

from dbos_tui.db.connection import Connection, in_batches
from dbos_tui.db.queries.applications import recent_activity
from dbos_tui.db.queries.applications.connected_executors import (
    connected_executors_from_rows,
    select_connected_executors,
)
from dbos_tui.db.queries.applications.payload_formats import format_owners_from_rows, select_format_owners
from dbos_tui.db.queries.applications.versions import select_versions, version_from_row
from dbos_tui.db.queries.queues import backlog, locks
from dbos_tui.db.queries.steps import progress
from dbos_tui.db.queries.workflows.by_id import workflow_from_row
from dbos_tui.db.sql import Row, Sql, id_table
from dbos_tui.diagnosis.facts import Facts, SchemaFeatures
from dbos_tui.diagnosis.progress import progress_of, signs_in
from dbos_tui.diagnosis.unfinished_verdict import is_unhindered
from dbos_tui.model import status
from dbos_tui.model.diagnosis_facts import Lock, Progress, RecentActivity
from dbos_tui.model.errors import QueryFailed, Unsupported
from dbos_tui.model.notes import Note, unavailable
from dbos_tui.model.resources import Version
from dbos_tui.model.scope import Scope
from dbos_tui.model.workflow import Workflow
from dbos_tui.reads.inspector import Inspector

PROGRESS_AT_ONCE = 500

Statements = dict[str, Sql | None]
Found = Mapping[str, list[Row]]


def features_of(db: Connection) -> SchemaFeatures:
    """Return which optional tables and columns this database has."""
    schema = db.schema
    return SchemaFeatures(
        versions=schema.has("application_versions"),
        queues=schema.has("queues"),
        queues_all_registered=schema.has("queues") and schema.has("workflow_input"),
        steps=schema.has("operation_outputs"),
        step_times=schema.has("operation_outputs", "completed_at_epoch_ms"),
        owners=schema.has("workflow_status", "application_name"),
    )


def version_statements(db: Connection) -> Statements:
    """Return the statements for versions and connected executors, which every diagnosis needs."""
    return {
        "versions": select_versions(db),
        "apparent_latest": recent_activity.select_inferred_latest_version(db),
        "connected": select_connected_executors(db),
        "format_owners": select_format_owners(db),
    }


def versions_from_rows(found: Found) -> list[Version]:
    return [
        *map(version_from_row, found["versions"]),
        *map(recent_activity.inferred_version_from_row, found["apparent_latest"]),
    ]


def facts_from_rows(inspector: Inspector, found: Found) -> Facts:
    """Return the initial facts from the rows of `version_statements`. Later reads add the rest."""
    db = inspector.db
    recent = RecentActivity((), signs_since(inspector))
    return Facts(
        db.now(),
        features_of(db),
        versions_from_rows(found),
        inspector.thresholds,
        recent,
        format_owners=format_owners_from_rows(found["format_owners"]),
        connected=connected_executors_from_rows(found["connected"]),
    )


def signs_since(inspector: Inspector) -> int:
    """Return the earliest time at which activity counts as a sign of life under any threshold."""
    return inspector.now() - max(each.silence for each in inspector.thresholds.every())


def progress_statements(db: Connection, ids: Sql, children: int) -> Statements:
    """Return the statements for these workflows' last steps, active children and unread messages."""
    return {
        "tails": progress.select_tails(db, ids),
        "children": progress.select_active_children(db, ids, children),
        "unread": progress.select_unread(db, ids),
    }


def progress_from_rows(found: Found, ids: Iterable[str], now: int) -> dict[str, Progress]:
    """Return each workflow's progress, by ID, from the rows of `progress_statements`."""
    rows: dict[tuple[str, str], list[Row]] = defaultdict(list)
    for part in ("tails", "children", "unread"):
        for row in found.get(part, ()):
            rows[part, row["asked"]].append(row)
    return {
        each: progress_of(
            progress.tail_from_rows(rows["tails", each]),
            set(map(workflow_from_row, rows["children", each])),
            map(progress.unread_from_row, rows["unread", each]),
            now,
        )
        for each in ids
    }


def read_progress(db: Connection, ids: Sequence[str]) -> dict[str, Progress]:
    """Return each workflow's progress, by ID. Children are read only where the steps suggest some."""

    def read(batch: Sequence[str]) -> dict[str, Progress]:
        asked = id_table(batch)
        found = db.batch(tails=progress.select_tails(db, asked), unread=progress.select_unread(db, asked))
        parents = {row["asked"] for row in found["tails"] if row["may_have_children"]}
        if unsure := sorted(parents if db.schema.has("operation_outputs", "child_workflow_id") else batch):
            found |= db.batch(children=progress.select_active_children(db, id_table(unsure), 1))
        return progress_from_rows(found, batch, db.now())

    parts = db.each(read, list(in_batches(ids, PROGRESS_AT_ONCE)))
    return {each: own for part in parts for each, own in part.items()}


def read_waits(db: Connection, ids: Sequence[str], now: int) -> Iterator[tuple[str, Progress]]:
    """Yield each ID with its progress, read from its last steps alone, without children or messages."""
    for batch in in_batches(ids):
        tails = db.batch(tails=progress.select_tails(db, id_table(batch)))
        yield from progress_from_rows(tails, batch, now).items()


def with_pending_on_versions(
    db: Connection, facts: Facts, workflows: Sequence[Workflow], *, same_executor: bool = False
) -> Facts:
    """Return the facts with the other PENDING work on these workflows' versions.

    That work may show that a process is running, or that none is.
    """
    found = db.run(
        [backlog.select_pending_on_version(db, each, same_executor=same_executor) for each in workflows]
    )
    started = {row["workflow_uuid"]: workflow_from_row(row) for rows in found for row in rows}
    known = {**facts.progress, **read_progress(db, [each for each in started if each not in facts.progress])}
    recent = replace(facts.recent, signs=(*facts.recent.signs, *signs_in(started.values(), known, facts.now)))
    return replace(facts, progress=known, recent=recent, unfinished=[*facts.unfinished, *started.values()])


def with_stopped_crash_suspects(db: Connection, facts: Facts) -> Facts:
    """Return the facts with the workflows that may have caused a recovery loop and no longer run."""
    if all((it.recovery_attempts or 0) <= facts.limits(it).recoveries for it in facts.unfinished):
        return facts
    found = db.run(
        [backlog.select_stopped_after_recovery(db, it) for it in (status.CANCELLED, status.OUT_OF_ATTEMPTS)]
    )
    return replace(facts, stopped_loopers=[workflow_from_row(row) for rows in found for row in rows])


def with_locks(db: Connection, scope: Scope, facts: Facts) -> Facts:
    """Return the facts with the Postgres locks on queues where work waits for no other known reason."""
    if not db.dialect.is_postgres:
        return facts
    queues: list[str] = []
    for each in facts.unfinished:
        waited = each.status == status.ENQUEUED and facts.silence(each) >= facts.limits(each).grace
        if waited and each.queue and each.queue not in queues and is_unhindered(each, facts):
            queues.append(each.queue)
    found = db.run([locks.select_locks(db, scope, queue) for queue in queues])
    held = {queue: [Lock(**row) for row in rows] for queue, rows in zip(queues, found, strict=True)}
    return replace(facts, locks=held)


@contextmanager
def noting_failure(what: str, notes: list[Note]) -> Iterator[None]:
    """Turn a failed or unsupported query in the block into a "not checked" note, so other checks go on."""
    try:
        yield
    except (QueryFailed, Unsupported) as error:
        notes.append(unavailable(f"not checked: {what}, because {error}"))

"""The reads that Why and Problems share, and how their rows become facts."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from dbos_tui.db.connection import Connection
from dbos_tui.db.queries import progress, recent_activity
from dbos_tui.db.queries.steps import step_from_row
from dbos_tui.db.queries.versions import select_versions, version_from_row
from dbos_tui.db.queries.workflows import workflow_from_row
from dbos_tui.db.sql import Row, Sql
from dbos_tui.diagnosis.facts import Facts, Features
from dbos_tui.diagnosis.progress import progress_of
from dbos_tui.model.resources import Version
from dbos_tui.model.situation import Progress, RecentActivity
from dbos_tui.reads.session import Inspector

Statements = dict[str, Sql | None]
Found = Mapping[str, list[Row]]


def features_of(db: Connection) -> Features:
    schema = db.schema
    return Features(
        versions=schema.has("application_versions"),
        queues=schema.has("queues"),
        queues_all_registered=schema.has("queues") and schema.has("workflow_input"),
        step_times=schema.has("operation_outputs", "completed_at_epoch_ms"),
        owners=schema.has("workflow_status", "application_name"),
    )


def version_statements(db: Connection) -> Statements:
    return {"versions": select_versions(db), "apparent_latest": recent_activity.select_apparent_latest(db)}


def versions_from_rows(found: Found) -> list[Version]:
    return [
        *map(version_from_row, found["versions"]),
        *map(recent_activity.apparent_version_from_row, found["apparent_latest"]),
    ]


def facts_from_rows(inspector: Inspector, found: Found) -> Facts:
    """From `version_statements`. The rest is filled in as it is read."""
    db = inspector.db
    recent = RecentActivity((), db.now() - inspector.thresholds.silence)
    return Facts(db.now(), features_of(db), versions_from_rows(found), recent, {}, {}, inspector.thresholds)


def progress_statements(db: Connection, ids: Sql, children: int) -> Statements:
    return {
        "tails": progress.select_tails(db, ids),
        "children": progress.select_active_children(db, ids, children),
        "unread": progress.select_unread(db, ids),
    }


def progress_from_rows(found: Found, ids: Iterable[str], now: int) -> dict[str, Progress]:
    rows: dict[tuple[str, str], list[Row]] = defaultdict(list)
    for part in ("tails", "children", "unread"):
        for row in found.get(part, ()):
            rows[part, row["asked"]].append(row)
    return {
        each: progress_of(
            sorted(map(step_from_row, rows["tails", each]), key=lambda step: step.function_id),
            set(map(workflow_from_row, rows["children", each])),
            map(progress.unread_from_row, rows["unread", each]),
            now,
        )
        for each in ids
    }

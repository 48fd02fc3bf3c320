"""The reads that Why and Problems share, and how their rows become facts."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from dbos_tui.analysis.progress import progress_of
from dbos_tui.analysis.surroundings import Features
from dbos_tui.db.queries import progress, pulse
from dbos_tui.db.queries.steps import step_in
from dbos_tui.db.queries.versions import select_versions, version_in
from dbos_tui.db.queries.workflows import workflow_in
from dbos_tui.db.reader import Reader
from dbos_tui.db.sql import Row, Sql
from dbos_tui.model.resources import Version
from dbos_tui.model.situation import Progress

Statements = dict[str, Sql | None]
Found = Mapping[str, list[Row]]


def features_of(db: Reader) -> Features:
    schema = db.schema
    return Features(
        versions=schema.has("application_versions"),
        queues=schema.has("queues"),
        queues_all_registered=schema.has("queues") and schema.has("workflow_input"),
        step_times=schema.has("operation_outputs", "completed_at_epoch_ms"),
        owners=schema.has("workflow_status", "application_name"),
    )


def version_statements(db: Reader) -> Statements:
    return {"versions": select_versions(db), "apparent_latest": pulse.select_apparent_latest(db)}


def versions_in(found: Found) -> list[Version]:
    return [*map(version_in, found["versions"]), *map(pulse.apparent_version_in, found["apparent_latest"])]


def progress_statements(db: Reader, ids: Sql, children: int) -> Statements:
    return {
        "tails": progress.select_tails(db, ids),
        "children": progress.select_active_children(db, ids, children),
        "unread": progress.select_unread(db, ids),
    }


def progress_in(found: Found, ids: Iterable[str], now: int) -> dict[str, Progress]:
    rows: dict[tuple[str, str], list[Row]] = defaultdict(list)
    for part in ("tails", "children", "unread"):
        for row in found.get(part, ()):
            rows[part, row["asked"]].append(row)
    return {
        each: progress_of(
            sorted(map(step_in, rows["tails", each]), key=lambda step: step.function_id),
            set(map(workflow_in, rows["children", each])),
            map(progress.unread_in, rows["unread", each]),
            now,
        )
        for each in ids
    }

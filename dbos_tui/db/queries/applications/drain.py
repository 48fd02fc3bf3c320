"""Queries for the unfinished work that needs an executor on one version."""

from dbos_tui.db.connection import Connection
from dbos_tui.db.queries.counting import force_bitmap_scans
from dbos_tui.db.queries.scope import in_scope
from dbos_tui.db.queries.workflows.by_id import read_workflows
from dbos_tui.db.queries.workflows.listing import status_is
from dbos_tui.db.sql import Sql, all_of, join, sql, statuses
from dbos_tui.model import status
from dbos_tui.model.scope import Scope
from dbos_tui.model.workflow import Workflow

DESCRIBED_ROWS = 1_000
SEARCHED_ROWS = 50_000


def unfinished_conditions(db: Connection, scope: Scope, version: str, latest_for: Scope | None) -> list[Sql]:
    """Return a SQL condition for each active status, matching the workflows that need this version.

    Work with no version goes to the latest one, so it is included for the scope `latest_for`.
    """
    # The expression hides how common the version is, which could draw the planner off the status indexes.
    needs_it = sql("ws.application_version || '' = {version}", version=version)
    if latest_for:
        needs_it = sql(
            "({needs_it} OR ws.application_version IS NULL AND {scoped})",
            needs_it=needs_it,
            scoped=in_scope(db.schema, latest_for),
        )
    scoped = in_scope(db.schema, scope)
    return [all_of([status_is(name), needs_it, scoped]) for name in db.schema.active_statuses]


def count_unfinished(db: Connection, conditions: list[Sql]) -> int:
    """Count the workflows that meet the conditions, in one statement so that a change of status hides
    none.
    """
    counts = (
        sql("(SELECT count(*) FROM @workflow_status ws WHERE {each})", each=each) for each in conditions
    )
    found = db.batch(
        by_page=force_bitmap_scans(db), count=sql("SELECT {sum} AS total", sum=join(" + ", counts))
    )
    return int(found["count"][0]["total"])


def read_unfinished(db: Connection, conditions: list[Sql]) -> list[Workflow]:
    """Return the oldest `DESCRIBED_ROWS` workflows that meet each condition."""
    oldest = sql("ORDER BY ws.created_at + 0 LIMIT {most}", most=DESCRIBED_ROWS)
    return [workflow for found in read_workflows(db, conditions, oldest) for workflow in found]


def read_recent_versions(db: Connection, scope: Scope) -> dict[str, int | None]:
    """Return the versions of the newest workflows, each with the creation time of the last one that it
    ran.
    """
    statement = sql(
        """SELECT version, max(CASE WHEN status IN {executed} THEN created_at END) AS began
           FROM (SELECT ws.application_version AS version, ws.created_at, ws.status, {scoped} AS in_scope
                 FROM @workflow_status ws ORDER BY ws.created_at DESC LIMIT {rows}) s
           WHERE in_scope AND version IS NOT NULL GROUP BY version""",
        executed=statuses(status.PENDING, status.SUCCESS, status.ERROR),
        scoped=in_scope(db.schema, scope),
        rows=SEARCHED_ROWS,
    )
    return {row["version"]: row["began"] for row in db.rows(statement)}

"""Finds which applications have run workflows in which serialization format.

A named owner shows that the SDK release behind that format has application names.
"""

from collections import defaultdict

from dbos_tui.db.connection import Connection
from dbos_tui.db.sql import Row, Sql, sql

NEWEST_ROWS = 500


def select_format_owners(db: Connection) -> Sql | None:
    """Select the (serialization tag, application) pairs of recent successful workflows.

    It gives rows only if some version has no owner. Return None on a schema without owners.
    """
    if not db.schema.has("application_versions", "application_name"):
        return None
    return sql(
        """SELECT DISTINCT tag, app
           FROM (SELECT serialization AS tag, application_name AS app, status FROM @workflow_status
                 ORDER BY created_at DESC LIMIT {most}) s
           WHERE app IS NOT NULL AND status = 'SUCCESS'
             AND EXISTS (SELECT 1 FROM @application_versions WHERE application_name IS NULL)""",
        most=NEWEST_ROWS,
    )


def format_owners_from_rows(rows: list[Row]) -> dict[str | None, list[str]]:
    """Return the application names for each serialization tag."""
    owners = defaultdict(list)
    for row in rows:
        owners[row["tag"]].append(row["app"])
    return dict(owners)

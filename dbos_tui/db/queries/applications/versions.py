"""Application versions."""

from dbos_tui.db.connection import Connection
from dbos_tui.db.queries.scope import in_scope
from dbos_tui.db.sql import Row, Sql, sql
from dbos_tui.model.resources import Version
from dbos_tui.model.scope import EVERYTHING, Scope

MOST_VERSIONS = 20_000


def select_versions(db: Connection, scope: Scope = EVERYTHING) -> Sql | None:
    if not db.schema.has("application_versions"):
        return None
    return sql(
        "SELECT v.* FROM @application_versions v WHERE {scoped} ORDER BY version_timestamp DESC LIMIT {most}",
        scoped=in_scope(db.schema, scope, "application_versions", "v"),
        most=MOST_VERSIONS,
    )


def version_from_row(row: Row) -> Version:
    return Version(
        row["version_name"], row.get("application_name"), row["version_timestamp"], row["created_at"]
    )


def read_versions(db: Connection, scope: Scope = EVERYTHING) -> list[Version]:
    """Return the registered versions, newest first. A schema without that table has none."""
    return [version_from_row(row) for row in db.batch(versions=select_versions(db, scope))["versions"]]

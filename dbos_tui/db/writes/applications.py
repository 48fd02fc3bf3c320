"""Promotes a version to be the latest, and changes the owner of rows."""

from dbos_tui.db.connection import Connection
from dbos_tui.db.queries.applications.ownership import Owners, TableRows
from dbos_tui.db.queries.scope import in_scope
from dbos_tui.db.sql import sql, table
from dbos_tui.db.writes.rows import update
from dbos_tui.model.resources import Version
from dbos_tui.model.scope import Scope


def promote_version(db: Connection, version: Version, timestamp: int, owner: str | None) -> bool:
    """Set a version's timestamp and owner. Return False if its row has changed since it was read."""
    where = sql(
        "version_name = {name} AND version_timestamp = {timestamp} AND {held} RETURNING version_name",
        name=version.name,
        timestamp=version.timestamp,
        held=in_scope(db.schema, Scope((version.app,) if version.app else ()), *["application_versions"] * 2),
    )
    values = {"version_timestamp": timestamp, "application_name": owner}
    return bool(db.rows(update(db.schema, "application_versions", values, where)))


def change_owner(db: Connection, owners: Owners, parts: list[TableRows], new_owner: str) -> None:
    """Give the rows in `parts` that belong to `owners` to a new application."""
    db.run(
        [
            sql(
                "UPDATE {table} AS ws SET application_name = {new} WHERE {condition} AND {held}",
                table=table(part.table),
                new=new_owner,
                condition=part.condition,
                held=owners.sql_condition,
            )
            for part in parts
        ]
    )

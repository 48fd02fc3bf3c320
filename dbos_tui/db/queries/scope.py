"""The one place that builds the scope predicate."""

from dbos_tui.db.schema import Schema
from dbos_tui.db.sql import TRUE, Sql, sql
from dbos_tui.model.scope import Scope


def in_scope(schema: Schema, scope: Scope, table: str = "workflow_status", alias: str = "ws") -> Sql:
    """Return the condition that a row is unclaimed or belongs to one of the scope's applications.

    On a schema without owners, every row is unclaimed.
    """
    if scope.apps is None or not schema.has(table, "application_name"):
        return TRUE
    owner = schema.column(table, alias, "application_name")
    return sql("({owner} IN {apps} OR {owner} IS NULL)", owner=owner, apps=scope.apps)

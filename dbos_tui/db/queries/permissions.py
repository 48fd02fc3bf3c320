"""Checks the current role's write privileges."""

from collections.abc import Mapping, Sequence

from dbos_tui.db.connection import Connection
from dbos_tui.db.sql import sql


def missing_grants(db: Connection, wanted: Mapping[str, Sequence[str]]) -> dict[str, list[str]]:
    """Return, by privilege, the wanted tables that exist and on which this role lacks it."""
    pairs = [(privilege, table) for privilege, tables in wanted.items() for table in tables]
    if not (db.dialect.is_postgres and pairs):
        return {}
    checks = [
        sql(
            """SELECT 1 FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
               WHERE n.nspname = {schema} AND c.relname = {table}
               AND NOT CASE WHEN {privilege} = 'DELETE' THEN has_table_privilege(c.oid, {privilege})
                            ELSE has_any_column_privilege(c.oid, NULLIF({privilege}, 'DELETE')) END""",
            schema=db.schema.name,
            table=table,
            privilege=privilege,
        )
        for privilege, table in pairs
    ]
    missing: dict[str, list[str]] = {}
    for (privilege, table), lacking in zip(pairs, db.run(checks), strict=True):
        if lacking:
            missing.setdefault(privilege, []).append(table)
    return missing

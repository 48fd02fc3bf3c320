"""Reads the Postgres catalog."""

from collections import defaultdict
from collections.abc import Callable

from dbos_tui.db.dbos_tables import KNOWN_COLUMNS
from dbos_tui.db.postgres.other_databases import RunStatements
from dbos_tui.db.schema import Schema
from dbos_tui.db.sql import Row, sql
from dbos_tui.model.errors import Unreachable
from dbos_tui.model.target import PostgresTarget

MANY_DEAD_ROWS = 5_000

# pg_class has no index by schema, and the application's own tables may number thousands.
# Ordered by name first, it would be walked through an index, at ten times the pages of a scan.
_RELATIONS = """
    SELECT c.relname, a.attname, c.relkind IN ('i', 'I') AS is_index,
           has_schema_privilege(n.oid, 'USAGE') AND has_table_privilege(c.oid, 'SELECT') AS readable,
           CASE WHEN c.relrowsecurity THEN {hides_rows} ELSE FALSE END AS hides_rows
    FROM pg_namespace n
    JOIN pg_class c ON c.relnamespace = n.oid AND c.relkind IN ('r', 'p', 'v', 'f', 'i', 'I')
    LEFT JOIN LATERAL (
        SELECT attname, attnum FROM pg_attribute
        WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped AND c.relkind NOT IN ('i', 'I') OFFSET 0
    ) a ON TRUE
    WHERE n.nspname = {schema} ORDER BY a.attnum, c.relname LIMIT 50000"""
# A role sees every row if it is exempt, or if a policy of `USING (true)` admits it and none restricts it.
_HIDES_ROWS = """
    row_security_active(c.oid) AND NOT (
        SELECT (bool_or(polpermissive AND is_open) AND bool_and(polpermissive OR is_open)) IS TRUE
        FROM (SELECT polpermissive, pg_get_expr(polqual, polrelid) = 'true' AS is_open FROM pg_policy
              WHERE polrelid = c.oid AND polcmd IN ('r', '*') AND polqual IS NOT NULL AND EXISTS (
                  SELECT FROM unnest(polroles) r
                  WHERE CASE r WHEN 0 THEN TRUE ELSE pg_has_role(r, 'USAGE') END
              )) p)"""
_SERVER = """
    SELECT pg_is_in_recovery() AS standby, current_user AS role,
           current_setting('default_transaction_read_only') = 'on' AS read_only, {dead_rows} AS dead_rows"""
_DEAD_ROWS = """
    (SELECT pg_stat_get_dead_tuples(c.oid) FROM pg_class c, pg_namespace n
     WHERE c.relname = 'workflow_status' AND n.oid = c.relnamespace AND n.nspname = {schema})"""


def read_schema(run: RunStatements, target: PostgresTarget, where_else: Callable[[], str]) -> Schema:
    """Return the schema's tables, indexes and grants. `where_else` ends the error if it has no DBOS
    tables.
    """
    dead_rows = sql("0") if target.is_cockroach else sql(_DEAD_ROWS, schema=target.schema)
    hides_rows = sql("TRUE" if target.is_cockroach else _HIDES_ROWS)
    relations, (server,) = run(
        [sql(_RELATIONS, schema=target.schema, hides_rows=hides_rows), sql(_SERVER, dead_rows=dead_rows)]
    )
    tables, indexes, denied = defaultdict(list), set(), set()
    for row in relations:
        if row["is_index"]:
            indexes.add(row["relname"])
        elif row["readable"]:
            tables[row["relname"]].append(row["attname"])
        else:
            denied.add(row["relname"])
    if "workflow_status" in denied:
        raise Unreachable(
            f"role {server['role']} cannot read {target.schema}.workflow_status in {target.label}:"
            " it needs USAGE on the schema and SELECT on its tables"
        )
    if "workflow_uuid" not in tables.get("workflow_status", ()):
        raise Unreachable(f"{target.label} has no DBOS tables in schema '{target.schema}'; {where_else()}")
    columns = {table: tuple(names) for table, names in tables.items()}
    unvacuumed = server["dead_rows"] > MANY_DEAD_ROWS
    filtered = {row["relname"] for row in relations if row["hides_rows"] and row["readable"]}
    return Schema(
        columns,
        frozenset(indexes),
        frozenset(denied),
        _write_obstacle(target, server),
        target.schema,
        unvacuumed,
        row_security=frozenset(filtered & KNOWN_COLUMNS.keys()),
    )


def _write_obstacle(target: PostgresTarget, server: Row) -> str | None:
    """Return why actions cannot run on this server, or None if they can."""
    if target.is_cockroach:
        return "this is CockroachDB, and they need Postgres's transaction IDs; act through the SDK instead"
    if server["standby"]:
        return "this server is a read-only standby; connect to the primary to act"
    if server["read_only"]:
        return f"transactions of role {server['role']} are read-only by default"
    return None

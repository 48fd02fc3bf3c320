"""Doing the work of Postgres's foreign keys by hand: a statement for each table, not one for each row."""

from collections.abc import Sequence

from dbos_tui.db.connection import Connection
from dbos_tui.db.queries.orphans import orphan_tables
from dbos_tui.db.sql import Sql, join, name, sql, table
from dbos_tui.model.export import TableShape

_FIRES_ON_DELETE = 8  # a bit of pg_trigger.tgtype

_IN_USE_IF_SAFE = """
    WITH ours AS (
      SELECT c.oid, c.relname, c.relkind <> 'r' OR c.relhasrules OR c.relhassubclass AS is_unusual
      FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
      WHERE n.nspname = {schema} AND c.relname IN {tables})
    SELECT relname FROM ours
    WHERE (relname = 'workflow_status' OR pg_relation_size(oid) > 0)
      AND current_setting('is_superuser') = 'on'
      AND NOT EXISTS (SELECT FROM ours WHERE is_unusual)
      AND NOT EXISTS (
        SELECT FROM pg_trigger t JOIN ours ON ours.oid = t.tgrelid
        WHERE t.tgtype & {on_delete} <> 0 AND NOT EXISTS (
          SELECT FROM pg_constraint k JOIN ours child ON child.oid = k.conrelid
          JOIN pg_attribute a ON a.attrelid = child.oid AND ARRAY[a.attnum] = k.conkey
          WHERE k.oid = t.tgconstraint AND k.confdeltype = 'c' AND ours.relname = 'workflow_status'
            AND child.relname || '.' || a.attname IN {links}))"""

_BY_ID = "{alias} AS (DELETE FROM {table} WHERE {owner} = ANY (CAST((SELECT ids FROM gone) AS text[])))"
# For a table with one row to a workflow. Most lie together in time, and a walk finds them in half the time
# of a lookup for each. IS TRUE makes Postgres hash the IDs, however few it expects.
_BY_TIME_THEN_ID = """
    {near} AS (DELETE FROM {table} WHERE ctid = ANY (ARRAY(
      SELECT ctid FROM (SELECT ctid, {owner} FROM {table}
                        WHERE retention_timestamp >= (SELECT min(created_at) FROM workflows)
                        ORDER BY retention_timestamp LIMIT {rows}) walked
      WHERE ({owner} IN (SELECT id FROM workflows)) IS TRUE)) RETURNING {owner}),
    {alias} AS (DELETE FROM {table}
                WHERE {owner} = ANY (ARRAY(SELECT id FROM workflows EXCEPT TABLE {near})))"""


def tables_to_sweep(db: Connection) -> list[TableShape] | None:
    """Those that may hold a workflow's rows.

    None unless this role can turn triggers off, and a delete fires nothing but cascades into them.
    """
    if not db.dialect.is_postgres:
        return None
    shapes = orphan_tables(db)
    rows = db.query(
        _IN_USE_IF_SAFE,
        schema=db.schema.name,
        tables=["workflow_status", *(each.name for each in shapes)],
        on_delete=_FIRES_ON_DELETE,
        links=[f"{each.name}.{each.workflow_column}" for each in shapes],
    )
    in_use = {row["relname"] for row in rows}
    return [each for each in shapes if each.name in in_use] if in_use else None


def delete_without_cascades(db: Connection, chosen: Sql, most: int, tables: Sequence[TableShape]) -> None:
    """The rows `ws` must be locked already, so that none gains a message that this statement cannot see."""
    statement = sql(
        """WITH workflows AS (DELETE FROM @workflow_status ws WHERE {chosen}
                              RETURNING workflow_uuid AS id, created_at),
           gone AS (SELECT array_agg(id ORDER BY id) AS ids FROM workflows){rest} SELECT 1""",
        chosen=chosen,
        rest=join("", (sql(", {one}", one=_delete_from(db, each, most)) for each in tables)),
    )
    db.run([sql("SET LOCAL session_replication_role = replica"), statement])


def _delete_from(db: Connection, shape: TableShape, most: int) -> Sql:
    is_dated = len(shape.key) == 1 and db.schema.has_index(f"idx_{shape.name}_retention")
    return sql(
        _BY_TIME_THEN_ID if is_dated else _BY_ID,
        alias=name(f"of_{shape.name}"),
        near=name(f"near_{shape.name}"),
        table=table(shape.name),
        owner=name(shape.workflow_column),
        rows=most + most // 4,
    )

"""Finds orphans: rows whose workflow no longer exists."""

from typing import NamedTuple

from dbos_tui.db.connection import Connection
from dbos_tui.db.queries.retention.storage import RowCount, payload_size, sample_table, workflow_tables
from dbos_tui.db.queries.scope import in_scope
from dbos_tui.db.sql import TRUE, Sql, all_of, name, sql, table
from dbos_tui.model.export import TableShape
from dbos_tui.model.retention import ROW_BYTES
from dbos_tui.model.scope import Scope
from dbos_tui.model.times import HOUR

SAMPLED_ROWS = 20_000
# A message, or an input that has nothing else yet, may be ahead of its workflow's row.
CREATION_GRACE = HOUR


class OrphanCount(NamedTuple):
    rows: int
    bytes: int


def orphan_tables(db: Connection) -> list[TableShape]:
    """Return every table whose rows belong to a workflow, since SQLite may not enforce its foreign keys."""
    return workflow_tables(db)[1:]


def _lacks(table_name: str, workflow_id: Sql) -> Sql:
    """Return a test that the table has no row of this workflow. NOT EXISTS could become a full scan."""
    probe = "(SELECT 1 FROM {table} other WHERE other.workflow_uuid = {id} LIMIT 1) IS NULL"
    return sql(probe, table=table(table_name), id=workflow_id)


def is_orphan(db: Connection, shape: TableShape, scope: Scope, now: int) -> Sql:
    """Return a SQL test that row `t` belongs to a workflow that does not exist.

    Recent inputs and messages are excluded, since their workflow may be about to be created.
    """
    owner = sql("t.{column}", column=name(shape.workflow_column))
    conditions = [in_scope(db.schema, scope, shape.name, "t"), _lacks("workflow_status", owner)]
    if shape.name == "workflow_input" and db.schema.has(shape.name, "retention_timestamp"):
        later = [each for each in ("workflow_output", "operation_outputs") if db.schema.has(each)]
        young = sql("COALESCE(t.retention_timestamp, 0) > {time}", time=now - CREATION_GRACE)
        conditions.append(sql("NOT {new}", new=all_of([young, *(_lacks(each, owner) for each in later)])))
    if shape.name == "notifications":  # an old SDK on SQLite accepts one for a workflow that is yet to start
        conditions.append(sql("t.created_at_epoch_ms <= {time}", time=now - CREATION_GRACE))
    return all_of(conditions)


def count_orphans(db: Connection, shape: TableShape, extent: RowCount, scope: Scope) -> OrphanCount:
    """Count a table's orphans and their bytes, from a sample unless the table's row count is exact."""
    portion = sample_table(db, extent, "t", extent.rows if extent.exact else SAMPLED_ROWS)
    (row,) = db.query(
        """SELECT count(*) AS total, COALESCE(sum({size}), 0) AS bytes
           FROM {source} WHERE {chosen} AND {orphan}""",
        size=payload_size(db, shape, "t"),
        source=portion.source,
        chosen=portion.chosen,
        orphan=is_orphan(db, shape, scope, db.now()),
    )
    size = int(row["bytes"]) + row["total"] * ROW_BYTES
    return OrphanCount(round(row["total"] * portion.weight), round(size * portion.weight))


def next_orphans(
    db: Connection, shape: TableShape, after: str | None, most_rows: int
) -> tuple[list[str], str | None]:
    """Return the missing workflows' IDs among a table's next rows, and the ID to go on after, if any."""
    owner = name(shape.workflow_column)
    page = sql(
        "(SELECT {owner} AS id FROM {table} WHERE {after} ORDER BY {owner} LIMIT {most}) page",
        owner=owner,
        table=table(shape.name),
        after=TRUE if after is None else sql("{owner} > {after}", owner=owner, after=after),
        most=most_rows,
    )
    found = db.batch(
        end=sql("SELECT count(*) AS total, max(id) AS id FROM {page}", page=page),
        orphans=sql(
            "SELECT id FROM (SELECT DISTINCT id FROM {page} LIMIT {most}) p WHERE {gone}",
            page=page,
            most=most_rows,
            gone=_lacks("workflow_status", sql("p.id")),
        ),
    )
    (end,) = found["end"]
    return [row["id"] for row in found["orphans"]], end["id"] if end["total"] == most_rows else None

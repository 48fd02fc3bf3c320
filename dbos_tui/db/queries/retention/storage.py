"""Measures the size of the tables, and of workflows by name. Large tables are sampled."""

import random
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from math import log2
from typing import NamedTuple

from dbos_tui.db.connection import Connection, in_batches
from dbos_tui.db.sql import TRUE, Row, Sql, join, name, sql, table
from dbos_tui.model.export import SHAPES, TableShape
from dbos_tui.model.retention import StorageUsage

COUNTED_ROWS = 100_000
SCANNED_WORKFLOWS = 2_000_000
WORKFLOWS_PER_STATEMENT = 2_500
_HASH_RANGE = 2**31
_PAYLOAD_TABLES = ("workflow_status", "workflow_input", "workflow_output")
# These rows outlive their workflow on purpose: the SDK finds the stored objects through them.
_KEPT_AFTER_DELETION = ("external_objects",)


class RowCount(NamedTuple):
    """A table's row count. If it is not exact, it is Postgres's estimate or the span of SQLite's rowids."""

    table: str
    rows: int
    exact: bool
    first_rowid: int = 0


class TableSample(NamedTuple):
    """A sample of a table: `FROM {source} WHERE {chosen}` gives rows that each represent `weight` rows."""

    source: Sql
    chosen: Sql
    weight: float


def workflow_tables(db: Connection) -> list[TableShape]:
    """Return workflow_status, and then the tables whose rows belong to a workflow."""
    return [
        shape
        for shape in SHAPES.values()
        if db.schema.has(shape.name) and shape.name not in _KEPT_AFTER_DELETION
    ]


def payload_size(db: Connection, shape: TableShape, alias: str) -> Sql:
    """Return SQL for the total bytes in a row's payload columns."""
    sizes = (
        sql("COALESCE({size}, 0)", size=db.dialect.cell_size(shape.name, alias, column))
        for column in shape.payloads
        if db.schema.has(shape.name, column)
    )
    return join(" + ", [sql("CAST(0 AS bigint)"), *sizes])


def count_up_to(db: Connection, rows: Sql, most: int) -> int:
    """Count rows, stopping at `most`. `rows` is the SQL that follows FROM."""
    counting = "SELECT count(*) AS total FROM (SELECT 1 FROM {rows} LIMIT {most}) s"
    return int(db.query(counting, rows=rows, most=most)[0]["total"])


def row_count_of(db: Connection, table_name: str) -> RowCount:
    """Return a table's row count: exact up to `COUNTED_ROWS`, and estimated above that."""
    if (counted := count_up_to(db, table(table_name), COUNTED_ROWS + 1)) <= COUNTED_ROWS:
        return RowCount(table_name, counted, True)
    if db.dialect.is_postgres:
        return RowCount(table_name, max(counted, read_table_statistics(db)[table_name]["estimate"]), False)
    ends = "SELECT (SELECT min(rowid) FROM {t}) AS first, (SELECT max(rowid) FROM {t}) AS last"
    (row,) = db.query(ends, t=table(table_name))
    return RowCount(table_name, row["last"] - row["first"] + 1, False, row["first"])


def sample_table(db: Connection, extent: RowCount, alias: str, wanted: int) -> TableSample:
    """Return a repeatable sample of about `wanted` rows of a table, or all of it if it has no more."""
    source = sql("{table} {alias}", table=table(extent.table), alias=name(alias))
    if extent.rows <= wanted:
        return TableSample(source, TRUE, 1)
    weight = extent.rows / wanted
    if db.dialect.is_postgres:
        # SYSTEM takes whole pages, which is rougher, and reads no others.
        how = "{source} TABLESAMPLE " + ("BERNOULLI" if extent.exact else "SYSTEM")
        return TableSample(sql(how + " ({p}) REPEATABLE (0)", source=source, p=100 / weight), TRUE, weight)
    rowids: Sequence[int] = range(extent.first_rowid, extent.first_rowid + extent.rows)
    if extent.exact:
        rowids = [row["id"] for row in db.query("SELECT rowid AS id FROM {t}", t=table(extent.table))]
    drawn = db.dialect.in_ids(random.Random(0).sample(rowids, min(wanted, len(rowids))))
    return TableSample(source, sql("{alias}.rowid {drawn}", alias=name(alias), drawn=drawn), weight)


def workflows_to_scan(db: Connection) -> TableSample:
    """Return all of workflow_status as `ws`, or some of its pages where Postgres has too many to scan."""
    whole = TableSample(sql("@workflow_status ws"), TRUE, 1)
    if not db.dialect.is_postgres or count_up_to(db, whole.source, SCANNED_WORKFLOWS) < SCANNED_WORKFLOWS:
        return whole
    rows = max(read_table_statistics(db)["workflow_status"]["estimate"], SCANNED_WORKFLOWS + 1)
    return sample_table(db, RowCount("workflow_status", rows, False), "ws", SCANNED_WORKFLOWS // 2)


def in_random_share(db: Connection, share: float | Sql) -> Sql:
    """Return a condition that holds for that share of the rows `ws`, the same ones each time."""
    # SQLite has no hash function, so a row's number is squared and scrambled.
    mixed = "(ws.rowid * 1327217885 % {range})"
    hashed = (
        "(hashtext(ws.workflow_uuid) & ({range} - 1))"
        if db.dialect.is_postgres
        else f"({mixed} * {mixed} / 65536 % {{range}})"
    )
    return sql(hashed + " < {share} * CAST({range} AS double precision)", share=share, range=_HASH_RANGE)


def read_table_statistics(db: Connection) -> dict[str, Row]:
    """Return Postgres's figures for each table: `bytes` with indexes, `dead` rows and an `estimate` of
    rows.
    """
    rows = db.query(
        """SELECT c.relname, pg_total_relation_size(c.oid) AS bytes,
                  pg_stat_get_dead_tuples(c.oid) AS dead,
                  CAST(COALESCE(NULLIF(pg_stat_get_live_tuples(c.oid), 0), c.reltuples) AS bigint)
                  AS estimate
           FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
           WHERE n.nspname = {schema} AND c.relname IN {names}""",
        schema=db.schema.name,
        names=list(db.schema.tables),
    )
    return {row["relname"]: row for row in rows}


def read_file_size(db: Connection) -> tuple[int, int]:
    """Return the bytes in the SQLite file, and the bytes in its unused pages."""
    (row,) = db.query("SELECT * FROM pragma_page_size, pragma_page_count, pragma_freelist_count")
    return row["page_size"] * row["page_count"], row["page_size"] * row["freelist_count"]


def estimate_table_size(db: Connection, extent: RowCount, wanted: int) -> tuple[int, int]:
    """Estimate a SQLite table's rows and the bytes in their columns, from about `wanted` rows."""
    portion = sample_table(db, extent, "t", wanted)
    sizes = [
        sql("total({size})", size=db.dialect.cell_size(extent.table, "t", column))
        if extent.table in SHAPES and column in SHAPES[extent.table].payloads
        else sql("total(length(t.{column}))", column=name(column))
        for column in db.schema.tables[extent.table]
    ]
    (row,) = db.query(
        "SELECT count(*) AS total, {size} AS bytes FROM {source} WHERE {chosen}",
        size=join(" + ", sizes),
        source=portion.source,
        chosen=portion.chosen,
    )
    return round(row["total"] * portion.weight), round(row["bytes"] * portion.weight)


class NameCount(NamedTuple):
    """How many workflows of a name there are, either before or since some time."""

    name: str
    is_recent: bool
    total: int
    in_scope: int
    oldest_in_scope: int | None


def count_names(
    db: Connection, portion: TableSample, scoped: Sql, recent_since: int, most: int
) -> list[NameCount]:
    """Count a sample's workflows by name and by whether they are recent, in one scan, largest first."""
    rows = db.query(
        """SELECT COALESCE(ws.name, '') AS name, ws.created_at >= {since} AS is_recent, count(*) AS total,
                  count(*) FILTER (WHERE {scoped}) AS in_scope,
                  min(ws.created_at) FILTER (WHERE {scoped}) AS oldest_in_scope
           FROM {source} GROUP BY 1, 2 ORDER BY 4 DESC, 1, 2 LIMIT {most}""",
        since=recent_since,
        scoped=scoped,
        source=portion.source,
        most=most,
    )
    return [NameCount(**{**row, "is_recent": bool(row["is_recent"])}) for row in rows]


def sample_names(
    db: Connection,
    portion: TableSample,
    scoped: Sql,
    recent_since: int,
    shares: Mapping[tuple[str, bool], float],
) -> dict[str, bool]:
    """Return a random share of each name's workflow IDs, each with whether it is recent.

    A name that is not in `shares` is taken whole.
    """
    # Shares are rounded to powers of two, so that a row meets few cases however many names there are.
    alike: dict[tuple[float, bool], list[str]] = defaultdict(list)
    for (each, is_recent), exact in shares.items():
        alike[2.0 ** round(log2(exact)), is_recent].append(each)
    case = "WHEN (ws.created_at >= {since}) = {recent} AND COALESCE(ws.name, '') IN {names} THEN {share}"
    cases = [
        sql(case, since=recent_since, recent=is_recent, names=names, share=rounded)
        for (rounded, is_recent), names in alike.items()
    ]
    share = sql("CASE {cases} ELSE 1 END", cases=join(" ", cases))
    rows = db.query(
        """SELECT ws.workflow_uuid AS id, ws.created_at >= {since} AS is_recent FROM {source}
           WHERE {scoped} AND {sampled} LIMIT {most}""",
        since=recent_since,
        source=portion.source,
        scoped=scoped,
        sampled=in_random_share(db, share) if cases else TRUE,
        most=COUNTED_ROWS,
    )
    return {row["id"]: bool(row["is_recent"]) for row in rows}


def usage_by_name(db: Connection, ids: Sequence[str], weight: float = 1) -> dict[str, StorageUsage]:
    """Return the rows and bytes that these workflows take, by name and multiplied by `weight`."""
    found: dict[str, StorageUsage] = defaultdict(StorageUsage)
    for table_name, row in _sums(db, ids):
        usage, rows, size = found[row["name"]], row["total"] * weight, int(row["bytes"]) * weight
        usage.rows += rows
        usage.workflows += rows * (table_name == "workflow_status")
        if table_name in _PAYLOAD_TABLES:
            usage.payload_bytes += size
        elif table_name == "operation_outputs":
            usage.steps += rows
            usage.step_bytes += size
        else:
            usage.other_bytes += size
    return dict(found)


def total_usage(db: Connection, ids: Sequence[str]) -> StorageUsage:
    """Return the rows and bytes that these workflows take in all."""
    total = StorageUsage()
    for usage in usage_by_name(db, ids).values():
        total.add(usage)
    return total


def _sums(db: Connection, ids: Sequence[str]) -> Iterator[tuple[str, Row]]:
    shapes = workflow_tables(db)

    def sum_batch(batch: Sequence[str]) -> list[list[Row]]:
        chosen = db.dialect.in_ids(batch)
        statements = [
            sql(
                """SELECT COALESCE(ws.name, '') AS name, count(*) AS total, sum({size}) AS bytes
                   FROM @workflow_status ws CROSS JOIN {table} t
                   WHERE t.{owner} = ws.workflow_uuid AND ws.workflow_uuid {chosen} GROUP BY 1""",
                size=payload_size(db, shape, "t"),
                table=table(shape.name),
                owner=name(shape.workflow_column),
                chosen=chosen,
            )
            for shape in shapes
        ]
        return db.run(statements)

    for found in db.each(sum_batch, in_batches(ids, WORKFLOWS_PER_STATEMENT)):
        for shape, rows in zip(shapes, found, strict=True):
            yield from ((shape.name, row) for row in rows)

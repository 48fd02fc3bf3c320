"""Measures the rows and payload bytes that copying or deleting some workflows would touch."""

from collections.abc import Sequence
from typing import NamedTuple

from dbos_tui.db.connection import Connection
from dbos_tui.db.queries.retention.storage import payload_size
from dbos_tui.db.sql import Sql, join, name, sql, table
from dbos_tui.model.export import SHAPES, TableShape


class DataSize(NamedTuple):
    rows: int
    bytes: int


def data_size_of(db: Connection, ids: Sequence[str], most_rows: int) -> DataSize:
    """Return these workflows' rows and payload bytes, counting at most `most_rows` plus one in each table."""
    in_ids = db.dialect.in_ids(ids)

    def weigh(shape: TableShape) -> Sql:
        return sql(
            """SELECT count(*) AS total, COALESCE(sum(size), 0) AS bytes FROM
               (SELECT {size} AS size FROM {table} t WHERE t.{owner} {in_ids} LIMIT {most}) s""",
            size=payload_size(db, shape, "t"),
            table=table(shape.name),
            owner=name(shape.workflow_column),
            in_ids=in_ids,
            most=most_rows + 1,
        )

    weights = (weigh(shape) for shape in SHAPES.values() if shape.payloads and db.schema.has(shape.name))
    tables = db.rows(join(" UNION ALL ", weights))
    return DataSize(sum(row["total"] for row in tables), sum(int(row["bytes"]) for row in tables))

"""How much copying or deleting some workflows would move."""

from collections.abc import Sequence
from typing import NamedTuple

from dbos_tui.db.connection import Connection
from dbos_tui.db.queries.retention.storage import payload_size
from dbos_tui.db.sql import Sql, join, name, sql, table
from dbos_tui.model.export import SHAPES, TableShape


class Weight(NamedTuple):
    rows: int
    bytes: int


def weight_of(db: Connection, ids: Sequence[str], most_rows: int) -> Weight:
    """It stops counting a table once that is past `most_rows`."""
    # As an array, since Postgres may answer a join under a LIMIT by scanning the table.
    among = "= ANY (ARRAY(SELECT id FROM chosen))" if db.dialect.is_postgres else "IN (SELECT id FROM chosen)"

    def weigh(shape: TableShape) -> Sql:
        return sql(
            """SELECT count(*) AS total, COALESCE(sum(size), 0) AS bytes FROM
               (SELECT {size} AS size FROM {table} t WHERE t.{owner} {among} LIMIT {most}) s""",
            size=payload_size(db, shape, "t"),
            table=table(shape.name),
            owner=name(shape.workflow_column),
            among=sql(among),
            most=most_rows + 1,
        )

    weights = (weigh(shape) for shape in SHAPES.values() if shape.payloads and db.schema.has(shape.name))
    chosen = sql("WITH chosen (id) AS (VALUES {ids})", ids=join(", ", ([each] for each in ids)))
    tables = db.query("{chosen} {weights}", chosen=chosen, weights=join(" UNION ALL ", weights))
    return Weight(sum(row["total"] for row in tables), sum(int(row["bytes"]) for row in tables))

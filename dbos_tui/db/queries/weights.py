"""How much copying or deleting some workflows would move."""

from collections.abc import Sequence
from typing import NamedTuple

from dbos_tui.db.connection import Connection
from dbos_tui.db.sql import Sql, join, name, sql, table

# Each table's column for the workflow, and its payloads.
_STORED = {
    "workflow_status": ("workflow_uuid", ("inputs", "output", "error")),
    "workflow_input": ("workflow_uuid", ("inputs",)),
    "workflow_output": ("workflow_uuid", ("output", "error")),
    "operation_outputs": ("workflow_uuid", ("output", "error")),
    "workflow_events": ("workflow_uuid", ("value",)),
    "workflow_events_history": ("workflow_uuid", ("value",)),
    "streams": ("workflow_uuid", ("value",)),
    "notifications": ("destination_uuid", ("message",)),
}


class Weight(NamedTuple):
    rows: int
    bytes: int


def weight_of(db: Connection, ids: Sequence[str], most_rows: int) -> Weight:
    """It stops counting a table once that is past `most_rows`."""
    # As an array, since Postgres may answer a join under a LIMIT by scanning the table.
    among = "= ANY (ARRAY(SELECT id FROM chosen))" if db.dialect.is_postgres else "IN (SELECT id FROM chosen)"

    def weigh(table_name: str, owner: str, payloads: Sequence[str]) -> Sql:
        sizes = [
            sql("COALESCE({size}, 0)", size=db.dialect.cell_size(table_name, "t", column))
            for column in payloads
            if db.schema.has(table_name, column)
        ]
        return sql(
            """SELECT count(*) AS total, COALESCE(sum(size), 0) AS bytes FROM
               (SELECT {size} AS size FROM {table} t WHERE t.{owner} {among} LIMIT {most}) s""",
            size=join(" + ", [sql("CAST(0 AS bigint)"), *sizes]),
            table=table(table_name),
            owner=name(owner),
            among=sql(among),
            most=most_rows + 1,
        )

    tables = db.rows(
        sql(
            "WITH chosen (id) AS (VALUES {ids}) {tables}",
            ids=join(", ", ([each] for each in ids)),
            tables=join(
                " UNION ALL ", (weigh(t, *columns) for t, columns in _STORED.items() if db.schema.has(t))
            ),
        )
    )
    return Weight(sum(row["total"] for row in tables), sum(int(row["bytes"]) for row in tables))

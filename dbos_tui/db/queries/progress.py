"""How far started workflows have come: their last steps, unfinished children and unread messages."""

from collections.abc import Sequence

from dbos_tui.db.connection import Connection
from dbos_tui.db.queries.steps import step_columns
from dbos_tui.db.queries.workflows import workflow_columns
from dbos_tui.db.sql import FALSE, Row, Sql, join, sql, statuses
from dbos_tui.model import status
from dbos_tui.model.situation import Unread
from dbos_tui.model.workflow import NO_TOPIC

WAKE_TIME_BYTES = 400
UNREAD_ROWS = 10_000


def these(ids: Sequence[str]) -> Sql:
    """A table of IDs in a column `id`, as the statements here take them."""
    rows = join(", ", (sql("({id})", id=each) for each in ids))
    return sql("SELECT column1 AS id FROM (VALUES {rows}) given", rows=rows)


def _for_each(db: Connection, ids: Sql, columns: Sql, table: Sql, alias: str, rows: Sql) -> Sql:
    """For each `asked.id`, the few rows that `rows` (a WHERE clause with its LIMIT) finds in `table`."""
    if db.dialect.is_postgres:
        template = f"CROSS JOIN LATERAL (SELECT * FROM {{table}} {alias} {{rows}}) {alias}"
    else:
        template = (
            f"CROSS JOIN {{table}} {alias} ON {alias}.rowid IN (SELECT rowid FROM {{table}} {alias} {{rows}})"
        )
    return sql(
        "SELECT asked.id AS asked, {columns} FROM ({ids}) asked " + template,
        columns=columns,
        ids=ids,
        table=table,
        rows=rows,
    )


def select_tails(db: Connection, ids: Sql) -> Sql | None:
    """The last two steps of each, for `step_from_row`."""
    if not db.schema.has("operation_outputs"):
        return None
    rows = sql("WHERE oo.workflow_uuid = asked.id ORDER BY oo.function_id DESC LIMIT 2")
    return _for_each(db, ids, step_columns(db, WAKE_TIME_BYTES), sql("@operation_outputs"), "oo", rows)


def select_active_children(db: Connection, ids: Sql, most: int) -> Sql | None:
    """Up to `most` of each. A fork has its original's children, which only steps name."""
    by_parent = db.schema.has("workflow_status", "parent_workflow_id")
    # The expression keeps the planner from the indexes on status, which hold every active workflow.
    active = sql("ws.status || '' IN {active}", active=statuses(*status.ACTIVE))
    branches = []
    if by_parent:
        rows = sql(
            "WHERE ws.parent_workflow_id = asked.id AND {active} LIMIT {most}", active=active, most=most
        )
        branches.append((ids, rows))
    if db.schema.has("operation_outputs", "child_workflow_id"):
        rows = sql(
            """WHERE ws.workflow_uuid IN (
                 SELECT oo.child_workflow_id FROM @operation_outputs oo
                 WHERE oo.workflow_uuid = asked.id AND oo.function_name <> 'DBOS.getResult'
                   AND (SELECT {active} FROM @workflow_status ws
                        WHERE ws.workflow_uuid = oo.child_workflow_id)
                 ORDER BY oo.function_id LIMIT {most})""",
            active=active,
            most=most,
        )
        forks = sql(
            """SELECT id FROM ({ids}) every WHERE EXISTS (SELECT 1 FROM @workflow_status ws
                 WHERE ws.workflow_uuid = every.id AND ws.forked_from IS NOT NULL)""",
            ids=ids,
        )
        branches.append((forks if by_parent else ids, rows))
    columns = workflow_columns(db.schema)
    selects = [_for_each(db, asked, columns, sql("@workflow_status"), "ws", rows) for asked, rows in branches]
    return join(" UNION ALL ", selects) if selects else None


def select_unread(db: Connection, ids: Sql) -> Sql | None:
    """By workflow and topic. Schemas without `consumed` delete a message as it is read."""
    if not db.schema.has("notifications"):
        return None
    return sql(
        """SELECT asked, topic, count(*) AS total, min(sent_at) AS since
           FROM (SELECT n.destination_uuid AS asked, n.topic, n.created_at_epoch_ms AS sent_at
                 FROM @notifications n WHERE n.destination_uuid IN ({ids}) AND NOT {consumed} LIMIT {most}) s
           GROUP BY asked, topic ORDER BY since""",
        ids=ids,
        consumed=db.schema.column("notifications", "n", "consumed", FALSE),
        most=UNREAD_ROWS,
    )


def unread_from_row(row: Row) -> Unread:
    return Unread(None if row["topic"] == NO_TOPIC else row["topic"], row["total"], int(row["since"]))

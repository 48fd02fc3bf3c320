"""Reads the progress of started workflows: their last steps, unfinished children and unread messages."""

from collections.abc import Sequence

from dbos_tui.db.connection import Connection
from dbos_tui.db.queries.framework_rows import is_own_work
from dbos_tui.db.queries.steps.listing import error_columns, step_error
from dbos_tui.db.queries.workflows.by_id import workflow_columns
from dbos_tui.db.queries.workflows.filter_conditions import step_failed
from dbos_tui.db.sql import Row, Sql, join, sql, statuses
from dbos_tui.model import status
from dbos_tui.model.diagnosis_facts import LastSteps, UnreadMessages
from dbos_tui.model.stored import Slot, Stored
from dbos_tui.model.thresholds import CLOCK_SKEW
from dbos_tui.model.workflow import NO_TOPIC, Step

WAKE_TIME_BYTES = 400
ERROR_BYTES = 64_000
TAIL_STEPS = 100
UNREAD_ROWS = 10_000


def select_for_each_id(db: Connection, ids: Sql, columns: Sql, table: Sql, alias: str, rows: Sql) -> Sql:
    """Select `columns` of the rows of `table` that `rows` finds for each ID of an `id_table`.

    `rows` is a WHERE clause with a LIMIT, in which the ID is `asked.id`.
    """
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
    """Select the recent steps that `tail_from_rows` needs, for the workflows of an `id_table`.

    They are the last step of each workflow, earlier sleeps that follow a gap or have not ended, and the
    failures and sleeps since one of its own steps last succeeded.
    """
    if not db.schema.has("operation_outputs"):
        return None
    # A sleep is recorded as it begins, with an end that is only planned.
    columns = db.schema.sql(
        """oo.function_id, {oo.function_name} AS name, {oo.serialization} AS tag,
           {oo.started_at_epoch_ms} AS started, {oo.completed_at_epoch_ms} AS completed,
           CASE WHEN {oo.child_workflow_id} <> '' THEN 1 ELSE 0 END AS of_child,
           CASE WHEN {oo.function_name} = 'DBOS.sleep' THEN {oo.started_at_epoch_ms}
                ELSE {oo.completed_at_epoch_ms} END AS moved,
           CASE WHEN {oo.function_name} = 'DBOS.sleep' THEN substr(oo.output, 1, {chars}) END AS wake,
           CASE WHEN {is_work} THEN CASE WHEN {failed} THEN 1 ELSE 0 END END AS failed""",
        is_work=is_own_work(db.schema),
        failed=step_failed(db),
        chars=WAKE_TIME_BYTES,
    )
    rows = sql("WHERE oo.workflow_uuid = asked.id ORDER BY oo.function_id DESC LIMIT {most}", most=TAIL_STEPS)
    return sql(
        """SELECT t.*, oo.workflow_uuid, t.tag AS serialization, {error} FROM (
             SELECT s.*, row_number() OVER back AS place, lead(function_id) OVER back AS previous_id,
                    lead(name) OVER back AS previous_name,
                    max(of_child) OVER own = 1 OR count(*) OVER own = {most} AS may_have_children,
                    max(CASE WHEN failed = 1 THEN function_id END) OVER own AS last_failure,
                    COALESCE(max(CASE WHEN failed = 0 THEN function_id END) OVER own, -1) AS last_success,
                    max(CASE WHEN moved <= {until} THEN moved END) OVER own AS moved_at
             FROM ({steps}) s
             WINDOW own AS (PARTITION BY asked), back AS (PARTITION BY asked ORDER BY function_id DESC)) t
           LEFT JOIN {last_error}
           WHERE place = 1 OR (t.failed = 1 AND t.function_id > last_success)
              OR (t.name = 'DBOS.sleep' AND place < {most}
                  AND (COALESCE(t.function_id - previous_id, 0) <> 1 OR completed > {now}
                       OR (t.function_id > last_failure AND last_failure > last_success)))""",
        error=error_columns(db, ERROR_BYTES),
        last_error=_last_error(db),
        steps=select_for_each_id(db, ids, columns, sql("@operation_outputs"), "oo", rows),
        now=db.now(),
        until=db.now() + CLOCK_SKEW,
        most=TAIL_STEPS,
    )


def _last_error(db: Connection) -> Sql:
    """Return a SQL join that adds the full row `oo` to step `t`, if it is the last failure with no later
    success.
    """
    same = sql(
        """t.function_id = t.last_failure AND t.last_failure > t.last_success
           AND oo.workflow_uuid = t.asked AND oo.function_id = t.function_id"""
    )
    if db.dialect.is_postgres:
        return sql("LATERAL (SELECT * FROM @operation_outputs oo WHERE {same} LIMIT 1) oo ON TRUE", same=same)
    return sql("@operation_outputs oo ON {same}", same=same)


def tail_from_rows(rows: Sequence[Row]) -> LastSteps:
    """Return one workflow's last step, open sleeps and latest failures, from its rows of `select_tails`."""

    def with_previous(row: Row) -> tuple[Step, ...]:
        wake = Stored.of(row["wake"], row["tag"], Slot.OUTPUT) if isinstance(row["wake"], str) else None
        step = Step(
            row["function_id"],
            row["name"] or "",
            wake,
            started_at=row["started"],
            completed_at=row["completed"],
        )
        if row["previous_id"] is None:
            return (step,)
        return Step(row["previous_id"], row["previous_name"] or ""), step

    if not rows:
        return LastSteps()
    last, *earlier = sorted(rows, key=lambda row: row["place"])
    waits = tuple(with_previous(row) for row in earlier if row["name"] == "DBOS.sleep")
    failures = tuple(
        Step(row["function_id"], row["name"], error=step_error(row), completed_at=row["completed"])
        for row in (*reversed(earlier), last)
        if row["failed"] and row["function_id"] > row["last_success"]
    )
    return LastSteps(with_previous(last), waits, last["moved_at"], failures)


def select_active_children(db: Connection, ids: Sql, most: int) -> Sql | None:
    """Select up to `most` unfinished children of each workflow. A fork's are also found through its steps."""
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
    selects = [
        select_for_each_id(db, asked, columns, sql("@workflow_status"), "ws", rows)
        for asked, rows in branches
    ]
    return join(" UNION ALL ", selects) if selects else None


def select_unread(db: Connection, ids: Sql) -> Sql | None:
    """Select counts of unread messages by workflow and topic. Schemas without `consumed` keep only those."""
    if not db.schema.has("notifications"):
        return None
    return db.schema.sql(
        """SELECT asked, topic, count(*) AS total, min(sent_at) AS since
           FROM (SELECT n.destination_uuid AS asked, n.topic, n.created_at_epoch_ms AS sent_at
                 FROM @notifications n WHERE n.destination_uuid IN ({ids}) AND NOT {n.consumed} LIMIT {most}
           ) s GROUP BY asked, topic ORDER BY since""",
        ids=ids,
        most=UNREAD_ROWS,
    )


def unread_from_row(row: Row) -> UnreadMessages:
    return UnreadMessages(None if row["topic"] == NO_TOPIC else row["topic"], row["total"], int(row["since"]))

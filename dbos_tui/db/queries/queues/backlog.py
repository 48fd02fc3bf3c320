"""Queries for unfinished work: who waits on each queue, who holds its slots, and its recent starts."""

import json
from collections.abc import Sequence

from dbos_tui.db.connection import Connection
from dbos_tui.db.queries.queues.listing import select_queues
from dbos_tui.db.queries.scope import in_scope
from dbos_tui.db.queries.workflows.by_id import select_workflows
from dbos_tui.db.queries.workflows.listing import in_flight, status_is
from dbos_tui.db.sql import FALSE, NULL_TEXT, TRUE, Row, Sql, all_of, sql
from dbos_tui.model import status
from dbos_tui.model.diagnosis_facts import Cohort, QueuePosition, RateLimitStarts
from dbos_tui.model.scope import Scope
from dbos_tui.model.times import ENDLESS_SECONDS
from dbos_tui.model.workflow import Workflow

PENDING_ROWS = 2_000
BESIDE_ROWS = 100
PARKED_ROWS = 500
QUEUE_HEAD_ROWS = 500
WAITING_QUEUES = 100
UNINDEXED_ROWS = 50_000
RATE_ROWS = 50_000
LINE_ROWS = 100_000
LINE_HEAD_ROWS = 200
HOLDERS_FOLLOWED = 50
STOPPED_ROWS = 500


def on_queue(queue: str | None, name: str) -> Sql:
    """Return the condition that `ws` is on this queue (None: on no queue) and has the status `name`."""
    where = sql("ws.queue_name IS NULL") if queue is None else sql("ws.queue_name = {queue}", queue=queue)
    return all_of([where, in_flight() if name == status.PENDING else TRUE, status_is(name)])


def _dequeue_order(db: Connection) -> Sql:
    """Return the columns by which executors order a queue."""
    return sql(
        "ws.priority, ws.created_at" if db.schema.has("workflow_status", "priority") else "ws.created_at"
    )


def queue_head_clause(db: Connection, rows: int) -> Sql:
    """Return the ORDER BY and LIMIT that give the first `rows` workflows of a queue."""
    # Told the limit outright, Postgres reads and sorts all of a queue that it takes for a short one.
    return sql(
        "ORDER BY {index_prefix} {turn} LIMIT (SELECT {most})",
        # SQLite sorts the whole queue if it is given these two, and Postgres may if it is not.
        index_prefix=sql("ws.queue_name, ws.status," if db.dialect.is_postgres else ""),
        turn=_dequeue_order(db),
        most=rows,
    )


def select_pending(db: Connection, scope: Scope) -> Sql:
    """Select the oldest PENDING workflows: up to `PENDING_ROWS`, and one more to show that there are more."""
    where = all_of([status_is(status.PENDING), in_scope(db.schema, scope)])
    return select_workflows(db.schema, where, sql("ORDER BY ws.created_at LIMIT {n}", n=PENDING_ROWS + 1))


def select_pending_on_version(db: Connection, workflow: Workflow, *, same_executor: bool) -> Sql:
    """Select the oldest PENDING workflows on this one's version, and optionally on its executor."""
    where = [
        status_is(status.PENDING),
        in_scope(db.schema, Scope.of_owner(workflow.app)),
        sql("ws.application_version = {version}", version=workflow.version),
        sql("ws.executor_id = {executor}", executor=workflow.executor) if same_executor else TRUE,
    ]
    return select_workflows(db.schema, all_of(where), sql("ORDER BY ws.created_at LIMIT {n}", n=BESIDE_ROWS))


def select_delayed_or_suspended(db: Connection, scope: Scope, name: str) -> Sql | None:
    """Select the DELAYED or SUSPENDED workflows that are due first, up to `PARKED_ROWS` plus one."""
    if name not in db.schema.active_statuses:
        return None
    where = all_of([status_is(name), in_scope(db.schema, scope)])
    return select_workflows(
        db.schema, where, sql("ORDER BY ws.delay_until_epoch_ms LIMIT {n}", n=PARKED_ROWS + 1)
    )


def select_waiting_queues(db: Connection, scope: Scope) -> Sql:
    """Select the names of queues with ENQUEUED workflows, NULL included, up to `WAITING_QUEUES` plus one."""
    scoped = in_scope(db.schema, scope)
    if not db.schema.has_index("idx_workflow_status_in_flight"):
        return sql(
            """SELECT DISTINCT name FROM (SELECT ws.queue_name AS name FROM @workflow_status ws
                                          WHERE {enqueued} AND {scoped} LIMIT {rows}) s LIMIT {most}""",
            enqueued=status_is(status.ENQUEUED),
            scoped=scoped,
            rows=UNINDEXED_ROWS,
            most=WAITING_QUEUES + 1,
        )
    # Hops from one name to the next in the index, so that a deep backlog costs nothing.
    return sql(
        """WITH RECURSIVE names (name) AS (
             SELECT (SELECT ws.queue_name FROM @workflow_status ws
                     WHERE {in_flight} AND ws.queue_name IS NOT NULL ORDER BY ws.queue_name LIMIT 1)
             UNION ALL
             SELECT (SELECT ws.queue_name FROM @workflow_status ws
                     WHERE {in_flight} AND ws.queue_name > names.name ORDER BY ws.queue_name LIMIT 1)
             FROM names WHERE names.name IS NOT NULL)
           SELECT name FROM names WHERE CASE WHEN name IS NULL
             THEN (SELECT 1 FROM @workflow_status ws WHERE {on_none} AND {scoped}
                   ORDER BY ws.queue_name, ws.status, {turn} LIMIT 1)
             ELSE (SELECT 1 FROM @workflow_status ws WHERE ws.queue_name = names.name AND {enqueued}
                   AND {scoped} ORDER BY {turn} LIMIT 1) END = 1
           LIMIT {most}""",
        in_flight=in_flight(),
        on_none=on_queue(None, status.ENQUEUED),
        enqueued=status_is(status.ENQUEUED),
        scoped=scoped,
        turn=_dequeue_order(db),
        most=WAITING_QUEUES + 1,
    )


def select_cohorts(
    db: Connection, scope: Scope, queue: str | None, names: Sequence[str], *, partitioned: bool
) -> Sql:
    """Select a queue's first ENQUEUED workflows, grouped by application, version, format and partition.

    Those past their deadline are grouped apart, as is each workflow name in `names`, which have
    thresholds of their own.
    """
    head = queue_head_clause(db, QUEUE_HEAD_ROWS)
    waiting = all_of([on_queue(queue, status.ENQUEUED), in_scope(db.schema, scope)])
    if (
        scope.apps is not None
        and db.dialect.is_postgres
        and db.schema.has_index("idx_workflow_status_in_flight")
    ):
        waiting = all_of([waiting, _within_head(waiting, head)])
    return db.schema.sql(
        """SELECT app, version, name, tag, partition_key, min(since) AS since, min(passed) AS deadline,
                  {ids} AS ids
           FROM (SELECT ws.workflow_uuid, {ws.application_name} AS app, ws.application_version AS version,
                        CASE WHEN ws.name IN {names} THEN ws.name ELSE '' END AS name,
                        {ws.serialization} AS tag, {key} AS partition_key, {passed} AS passed,
                        CASE WHEN {ws.delay_until_epoch_ms} > ws.updated_at THEN {ws.delay_until_epoch_ms}
                             ELSE ws.updated_at END AS since
                 FROM @workflow_status ws WHERE {waiting} {head}) s
           GROUP BY app, version, name, tag, partition_key, passed IS NULL""",
        ids=sql("json_agg(workflow_uuid)" if db.dialect.is_postgres else "json_group_array(workflow_uuid)"),
        key=db.schema.sql("{ws.queue_partition_key}") if partitioned else NULL_TEXT,
        names=names,
        passed=db.schema.sql(
            "CASE WHEN {ws.workflow_deadline_epoch_ms} < {now} THEN {ws.workflow_deadline_epoch_ms} END",
            now=db.now(),
        ),
        waiting=waiting,
        head=head,
    )


def _within_head(waiting: Sql, head: Sql) -> Sql:
    """Return a SQL test that `ws` is between the first and last `waiting` rows that the clause `head`
    takes.

    The order is by priority and creation time. With this test, the index alone finds a few rows within
    another application's long queue.
    """
    places = sql("SELECT ws.priority, ws.created_at FROM @workflow_status ws WHERE {where}", where=waiting)
    return sql(
        """(ws.priority, ws.created_at) >= ({places} ORDER BY 1, 2 LIMIT 1)
           AND (ws.priority, ws.created_at) <=
               (SELECT * FROM ({places} {head}) s ORDER BY 1 DESC, 2 DESC LIMIT 1)""",
        places=places,
        head=head,
    )


def cohorts_from_rows(rows: list[Row], queue: str | None) -> list[Cohort]:
    """Return the groups that `select_cohorts` selected, each with one workflow that represents it."""
    groups = [(row, tuple(json.loads(row["ids"]))) for row in rows]
    capped = sum(len(ids) for _, ids in groups) >= QUEUE_HEAD_ROWS
    return [
        Cohort(
            Workflow(
                ids[0],
                status.ENQUEUED,
                row["name"],
                int(row["since"]),
                int(row["since"]),
                row["app"],
                row["version"],
                queue or None,
                row["partition_key"],
                deadline=row["deadline"],
                serialization=row["tag"],
            ),
            ids,
            capped,
        )
        for row, ids in groups
    ]


def select_named_queues(db: Connection, names: Sequence[str]) -> Sql | None:
    return select_queues(db, sql("q.name IN {names}", names=names))


def select_holders(db: Connection, queue: str) -> Sql:
    """Select a queue's PENDING workflows, which hold its concurrency slots, in every application."""
    return select_workflows(db.schema, on_queue(queue, status.PENDING), sql("LIMIT {n}", n=PENDING_ROWS))


def select_holder_ids(db: Connection, waiting: Workflow) -> Sql:
    """Select the IDs of the oldest PENDING workflows on the waiting one's queue, its own partition first."""
    same = db.schema.sql("{ws.queue_partition_key} = {own}", own=waiting.partition_key)
    return sql(
        """SELECT id FROM (SELECT ws.workflow_uuid AS id, ws.created_at, COALESCE({same}, FALSE) AS same
                           FROM @workflow_status ws WHERE {holding} LIMIT {rows}) s
           ORDER BY same DESC, created_at LIMIT {most}""",
        same=FALSE if waiting.partition_key is None else same,
        holding=on_queue(waiting.queue, status.PENDING),
        rows=PENDING_ROWS,
        most=HOLDERS_FOLLOWED,
    )


def select_starts(db: Connection, queue: str, *, by_partition: bool) -> Sql | None:
    """Select counts of the starts within the current period of a queue's rate limit, or its partitions'.

    A queue without a limit gives no rows.
    """
    if not (db.schema.has("queues") and db.schema.has("workflow_status", "rate_limited")):
        return None
    period = sql("q.rate_limit_period_sec")
    if by_partition:
        period = db.schema.sql(
            "COALESCE({q.partition_rate_limit_period_sec}, CASE WHEN q.partition_queue THEN {plain} END)",
            plain=period,
        )
    return db.schema.sql(
        """SELECT app, partition_key, count(*) AS total, min(at) AS first, max(at) AS last
           FROM (SELECT {ws.application_name} AS app, {key} AS partition_key, ws.started_at_epoch_ms AS at
                 FROM @workflow_status ws
                 WHERE ws.queue_name = {queue} AND ws.rate_limited = TRUE
                   AND ws.status NOT IN ('ENQUEUED', 'DELAYED')
                   AND ws.started_at_epoch_ms > (SELECT CAST({now} - 1000.0 * {period} AS bigint)
                                                 FROM @queues q WHERE q.name = {queue}
                                                   AND {period} < {endless})
                 LIMIT {most}) s
           GROUP BY app, partition_key""",
        key=db.schema.sql("{ws.queue_partition_key}") if by_partition else NULL_TEXT,
        queue=queue,
        now=db.now(),
        period=period,
        endless=ENDLESS_SECONDS,
        most=RATE_ROWS,
    )


def starts_from_rows(rows: list[Row]) -> tuple[RateLimitStarts, ...]:
    return tuple(
        RateLimitStarts(row["app"], row["partition_key"], row["total"], int(row["first"]), int(row["last"]))
        for row in rows
    )


def select_queue_position(db: Connection, waiting: Workflow) -> tuple[Sql, Sql]:
    """Return statements that count the workflows ahead of this one in its queue, and select the first few."""
    turn, own = _dequeue_order(db), [waiting.created_at]
    if db.schema.has("workflow_status", "priority"):
        own.insert(0, waiting.priority or 0)
    before = sql("({turn}) < {own}", turn=turn, own=own)
    if not db.dialect.is_postgres:
        # SQLite may date rows to the second, and then takes them in the order they were written.
        row = sql("(SELECT rowid FROM @workflow_status WHERE workflow_uuid = {id})", id=waiting.id)
        before = sql("({turn}, ws.rowid) < {own}", turn=turn, own=[*own, row])
    ahead = all_of(
        [on_queue(waiting.queue, status.ENQUEUED), before, in_scope(db.schema, Scope.of_owner(waiting.app))]
    )
    count = sql(
        "SELECT count(*) AS total FROM (SELECT 1 FROM @workflow_status ws WHERE {ahead} LIMIT {most}) s",
        ahead=ahead,
        most=LINE_ROWS,
    )
    head = db.schema.sql(
        """SELECT ws.workflow_uuid, ws.application_version AS version,
                  {ws.queue_partition_key} AS partition_key
           FROM @workflow_status ws WHERE {ahead} ORDER BY {turn} LIMIT {most}""",
        ahead=ahead,
        turn=turn,
        most=LINE_HEAD_ROWS,
    )
    return count, head


def queue_position_from_rows(
    count: list[Row], head: list[Row], versions: Sequence[str | None], key: str | None
) -> QueuePosition:
    """Return a workflow's position in its queue, counting only those on `versions` and in partition `key`."""
    competing = [
        row["workflow_uuid"]
        for row in head
        if (not versions or row["version"] in versions) and key in (None, row["partition_key"])
    ]
    total = count[0]["total"]
    ahead = round(total * len(competing) / len(head)) if head and key else total - len(head) + len(competing)
    return QueuePosition(ahead, total == len(head), next(iter(competing), None))


def select_waiting_named(db: Connection, queue: str, names: Sequence[str]) -> Sql:
    """Select how many workflows of these names wait on a queue, for each partition key."""
    return db.schema.sql(
        """SELECT partition_key, count(*) AS total
           FROM (SELECT ws.name, {ws.queue_partition_key} AS partition_key FROM @workflow_status ws
                 WHERE {waiting} LIMIT {most}) s
           WHERE name IN {names} GROUP BY partition_key""",
        waiting=on_queue(queue, status.ENQUEUED),
        most=UNINDEXED_ROWS,
        names=names,
    )


def select_stopped_after_recovery(db: Connection, name: str) -> Sql:
    """Select the workflows that had been recovered, among the newest with the final status `name`."""
    newest = select_workflows(
        db.schema, status_is(name), sql("ORDER BY ws.created_at DESC LIMIT {n}", n=STOPPED_ROWS)
    )
    return sql("SELECT * FROM ({newest}) s WHERE recovery_attempts > 1", newest=newest)

"""Reads when workflows joined each queue and when they finished, from the newest rows only."""

import json

from dbos_tui.db.connection import Connection
from dbos_tui.db.queries.end_times import end_times
from dbos_tui.db.queries.newest import select_newest
from dbos_tui.db.queries.scope import in_scope
from dbos_tui.db.sql import TRUE, Row, Sql, all_of, sql, statuses
from dbos_tui.model import status
from dbos_tui.model.queue_throughput import Flow, Flows
from dbos_tui.model.scope import Scope
from dbos_tui.model.times import HOUR

FLOW_ROWS = 5_000


def read_flows(db: Connection, scope: Scope, partition: str | None = None) -> Flows:
    """Return each queue's arrival and completion times for the last hour, in one round trip.

    The period is shorter if more than `FLOW_ROWS` workflows arrived or finished in it.
    """
    now, column = db.now(), db.schema.column
    since = now - HOUR
    key = sql("{key} = {own}", key=column("workflow_status", "ws", "queue_partition_key"), own=partition)
    counted = all_of([in_scope(db.schema, scope), TRUE if partition is None else key])

    def select(order: Sql, earliest: int, time: Sql, counts: Sql) -> Sql:
        columns = sql(
            "CASE WHEN {counted} AND {counts} THEN ws.queue_name END AS queue, {time} AS at",
            counted=counted,
            counts=counts,
            time=time,
        )
        return sql(
            """SELECT queue, count(*) AS total, min(place) AS earliest, {times} AS times
               FROM ({newest}) s
               GROUP BY queue""",
            times=sql(
                ("json_agg(at)" if db.dialect.is_postgres else "json_group_array(at)")
                + " FILTER (WHERE queue IS NOT NULL)"
            ),
            newest=select_newest(db, columns, order, FLOW_ROWS, after=earliest, before=now + 1),
        )

    due = sql(
        "CASE WHEN {delay} > ws.created_at THEN {delay} ELSE ws.created_at END",
        delay=column("workflow_status", "ws", "delay_until_epoch_ms", sql("0")),
    )
    finished = sql("ws.status IN {finished}", finished=statuses(*status.FINISHED))
    ends = end_times(db.schema)
    arrived, ended = db.run(
        [
            select(sql("ws.created_at"), since, due, sql("ws.status <> 'DELAYED'")),
            select(ends.order, ends.search_from(since), ends.ended, finished),
        ]
    )
    since = max(since, _cut_at(arrived) or since, (ends.is_indexed and _cut_at(ended)) or since)
    arrivals, completions = _times(arrived, since, now), _times(ended, since, now)
    flows = {
        queue: Flow(since, now, arrivals.get(queue, ()), completions.get(queue, ()))
        for queue in {*arrivals, *completions}
    }
    return Flows(since, now, flows, ends.is_indexed or _cut_at(ended) is None)


def _cut_at(rows: list[Row]) -> int | None:
    """Return the earliest time that was read if the row limit was reached, or else None."""
    is_cut = sum(row["total"] for row in rows) >= FLOW_ROWS
    return min(int(row["earliest"]) for row in rows) if is_cut else None


def _times(rows: list[Row], since: int, now: int) -> dict[str, tuple[int, ...]]:
    return {
        row["queue"]: tuple(sorted(int(time) for time in json.loads(row["times"]) if since < time <= now))
        for row in rows
        if row["queue"]
    }

"""What starting a workflow again from some step would keep, repeat and discard."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from dbos_tui.db.connection import Connection
from dbos_tui.db.queries.lineage import rows_for
from dbos_tui.db.sql import TRUE, Sql, sql
from dbos_tui.model.workflow import NO_TOPIC, Step

SAMPLE = 3
MOST_KEYS = 1_000
NO_EFFECT = -1  # before every step

CHILD_RESULT = "DBOS.getResult"
# Doing these again changes nothing outside the workflow.
_ONLY_LOOKS = (CHILD_RESULT, "DBOS.getEvent", "DBOS.sleep")


@dataclass(frozen=True)
class Span:
    """Some of a workflow's steps: how many, and the names of the first few."""

    count: int
    first: tuple[Step, ...]


class Split(NamedTuple):
    kept: Span
    dropped: Span
    repeated: Span  # those of the dropped ones that had an effect


def _had_effect(db: Connection) -> Sql:
    # Go records a success as an empty error.
    return sql(
        "oo.function_name NOT IN {names} AND COALESCE({size}, 0) = 0",
        names=_ONLY_LOOKS,
        size=db.dialect.size(sql("oo.error")),
    )


def split_at(db: Connection, workflow_id: str, start: int) -> Split:
    later = sql("oo.function_id >= {start}", start=start)
    conditions = (
        sql("oo.function_id < {start}", start=start),
        later,
        sql("{later} AND {effect}", later=later, effect=_had_effect(db)),
    )
    statements = [
        sql(
            """SELECT oo.function_id, oo.function_name, count(*) OVER () AS total FROM @operation_outputs oo
               WHERE oo.workflow_uuid = {id} AND {condition} ORDER BY oo.function_id LIMIT {most}""",
            id=workflow_id,
            condition=condition,
            most=SAMPLE,
        )
        for condition in conditions
    ]
    return Split._make(
        Span(rows[0]["total"] if rows else 0, tuple(Step(r["function_id"], r["function_name"]) for r in rows))
        for rows in db.run(statements)
    )


def last_effects(db: Connection, ids: Sequence[str]) -> dict[str, int]:
    """The last step that succeeded or started a child, for those that have one."""

    def select(batch: Sequence[str]) -> Sql:
        return sql(
            """SELECT oo.workflow_uuid, max(oo.function_id) AS step FROM @operation_outputs oo
               WHERE oo.workflow_uuid IN {ids} AND {effect} GROUP BY 1""",
            effect=_had_effect(db),
            ids=batch,
        )

    return {row["workflow_uuid"]: row["step"] for row in rows_for(db, ids, select)}


def child_steps(db: Connection, ids: Sequence[str]) -> Iterator[tuple[str, int, str, str]]:
    """The workflow, number, name and child of each step that started a child or read a result, in order."""

    def select(batch: Sequence[str]) -> Sql:
        return sql(
            """SELECT workflow_uuid, function_id, function_name, child_workflow_id FROM @operation_outputs
               WHERE workflow_uuid IN {ids} AND child_workflow_id <> '' ORDER BY function_id""",
            ids=batch,
        )

    for row in rows_for(db, ids, select):
        yield row["workflow_uuid"], row["function_id"], row["function_name"], row["child_workflow_id"]


def events_set_from(db: Connection, workflow_id: str, start: int) -> list[str]:
    rows = db.rows(
        sql(
            "SELECT DISTINCT key FROM @workflow_events_history"
            " WHERE workflow_uuid = {id} AND function_id >= {start} ORDER BY key LIMIT {most}",
            id=workflow_id,
            start=start,
            most=MOST_KEYS,
        )
    )
    return [row["key"] for row in rows]


def _is_unread(db: Connection) -> Sql:
    """Schemas without `consumed` delete a message as it is read."""
    return sql("NOT consumed") if db.schema.has("notifications", "consumed") else TRUE


def unread_counts(db: Connection, ids: Sequence[str]) -> dict[str, int]:
    """By workflow, for those that have any."""

    def select(batch: Sequence[str]) -> Sql:
        return sql(
            "SELECT destination_uuid, count(*) AS total FROM @notifications"
            " WHERE destination_uuid IN {ids} AND {unread} GROUP BY 1",
            ids=batch,
            unread=_is_unread(db),
        )

    rows = rows_for(db, ids if db.schema.has("notifications") else (), select)
    return {row["destination_uuid"]: row["total"] for row in rows}


def unread_messages(db: Connection, workflow_id: str) -> dict[str | None, int]:
    return _count_by_topic(db, workflow_id, _is_unread(db))


def messages_read_from(db: Connection, workflow_id: str, start: int) -> dict[str | None, int]:
    return _count_by_topic(db, workflow_id, sql("consumed_by_function_id >= {start}", start=start))


def _count_by_topic(db: Connection, workflow_id: str, condition: Sql) -> dict[str | None, int]:
    rows = db.rows(
        sql(
            "SELECT NULLIF(topic, {none}) AS topic, count(*) AS total FROM @notifications"
            " WHERE destination_uuid = {id} AND {condition} GROUP BY 1 ORDER BY 1 LIMIT {most}",
            none=NO_TOPIC,
            id=workflow_id,
            condition=condition,
            most=MOST_KEYS,
        )
    )
    return {row["topic"]: row["total"] for row in rows}

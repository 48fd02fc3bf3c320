"""What starting a workflow again from some step would keep, repeat and discard."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from dbos_tui.db.queries.lineage import rows_for
from dbos_tui.db.reader import Reader
from dbos_tui.db.sql import TRUE, Sql, sql
from dbos_tui.model.workflow import NO_TOPIC, Step

SAMPLE = 3
MOST_KEYS = 1_000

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


class Reach(NamedTuple):
    """The last step that did some work, and the last at which that succeeded; -1 for none."""

    work: int = -1
    effect: int = -1


def _is_work() -> Sql:
    return sql("oo.function_name NOT IN {names}", names=_ONLY_LOOKS)


def _had_effect(db: Reader) -> Sql:
    # Go records a success as an empty error.
    return sql("{work} AND COALESCE({size}, 0) = 0", work=_is_work(), size=db.dialect.size(sql("oo.error")))


def split_at(db: Reader, workflow_id: str, start: int) -> Split:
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


def reach_of(db: Reader, ids: Sequence[str]) -> dict[str, Reach]:
    def select(batch: Sequence[str]) -> Sql:
        return sql(
            """SELECT oo.workflow_uuid, max(oo.function_id) AS work,
                      max(CASE WHEN {effect} THEN oo.function_id ELSE -1 END) AS effect
               FROM @operation_outputs oo WHERE oo.workflow_uuid IN {ids} AND {work} GROUP BY 1""",
            effect=_had_effect(db),
            work=_is_work(),
            ids=batch,
        )

    return {row["workflow_uuid"]: Reach(row["work"], row["effect"]) for row in rows_for(db, ids, select)}


def child_steps(db: Reader, ids: Sequence[str]) -> dict[str, list[Step]]:
    """The steps that started a child or read its result, in order and without their payloads."""

    def select(batch: Sequence[str]) -> Sql:
        return sql(
            """SELECT workflow_uuid, function_id, function_name, child_workflow_id FROM @operation_outputs
               WHERE workflow_uuid IN {ids} AND child_workflow_id <> '' ORDER BY function_id""",
            ids=batch,
        )

    steps = defaultdict(list)
    for row in rows_for(db, ids, select):
        step = Step(row["function_id"], row["function_name"], child_id=row["child_workflow_id"])
        steps[row["workflow_uuid"]].append(step)
    return dict(steps)


def events_set_from(db: Reader, workflow_id: str, start: int) -> list[str]:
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


def unread_messages(db: Reader, ids: Sequence[str]) -> dict[str | None, int]:
    """Counts by topic. Schemas without `consumed` delete a message as it is read."""
    return _count_messages(
        db, ids, sql("NOT consumed") if db.schema.has("notifications", "consumed") else TRUE
    )


def messages_read_from(db: Reader, workflow_id: str, start: int) -> dict[str | None, int]:
    return _count_messages(db, [workflow_id], sql("consumed_by_function_id >= {start}", start=start))


def _count_messages(db: Reader, ids: Sequence[str], condition: Sql) -> dict[str | None, int]:
    def select(batch: Sequence[str]) -> Sql:
        return sql(
            "SELECT NULLIF(topic, {none}) AS topic, count(*) AS total FROM @notifications"
            " WHERE destination_uuid IN {ids} AND {condition} GROUP BY 1 ORDER BY 1",
            none=NO_TOPIC,
            ids=batch,
            condition=condition,
        )

    counts: dict[str | None, int] = defaultdict(int)
    for row in rows_for(db, ids if db.schema.has("notifications") else (), select):
        counts[row["topic"]] += row["total"]
    return dict(counts)

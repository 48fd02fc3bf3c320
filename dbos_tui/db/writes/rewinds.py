"""Rewinding finished workflows that the transaction has locked."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from dbos_tui.db.connection import Connection, in_batches
from dbos_tui.db.sql import Sql, sql
from dbos_tui.db.writes.forks import is_kept, kept_events
from dbos_tui.db.writes.locks import ROWS_PER_STATEMENT
from dbos_tui.db.writes.rows import values_table
from dbos_tui.db.writes.statuses import enqueue_again
from dbos_tui.model.restart import KeptSteps
from dbos_tui.model.stored import STREAM_END

REWIND_NEEDS = ("notifications", "consumed_by_function_id")
REWIND_INSERTS_INTO = ("workflow_events",)
REWIND_DELETES_FROM = (
    "workflow_events",
    "streams",
    "operation_outputs",
    "workflow_events_history",
    "notifications",
    "workflow_output",
)


class Rewind(NamedTuple):
    id: str
    cut: KeptSteps
    version: str | None


def rewind_workflows(db: Connection, rewinds: Sequence[Rewind]) -> None:
    """Delete the steps that each workflow does not keep, undo what they recorded, and enqueue it again."""
    for batch in in_batches(rewinds, ROWS_PER_STATEMENT):
        db.run([*_discard_steps(batch), *_discard_the_rest(db, batch)])
    by_version = defaultdict(list)
    for rewind in rewinds:
        by_version[rewind.version].append(rewind.id)
    for version, ids in by_version.items():
        enqueue_again(db, ids, {"output": None, "error": None, "application_version": version})


def _discard_steps(rewinds: Sequence[Rewind]) -> Iterator[Sql]:
    ranges = [(each.id, *dropped) for each in rewinds for dropped in each.cut.dropped_ranges()]
    for batch in in_batches(ranges, ROWS_PER_STATEMENT):
        yield sql(
            """DELETE FROM @operation_outputs WHERE (workflow_uuid, function_id) IN
               (SELECT t.workflow_uuid, t.function_id FROM {ranges} JOIN @operation_outputs t
                ON t.workflow_uuid = m.id AND t.function_id BETWEEN m.low AND m.high)""",
            ranges=values_table(("id", "low", "high"), batch),
        )


def _discard_the_rest(db: Connection, rewinds: Sequence[Rewind]) -> list[Sql]:
    """Return a rewind's statements that delete the result, and the dropped steps' events, stream ends and
    messages.
    """
    in_ids = db.dialect.in_ids([each.id for each in rewinds])
    cuts = values_table(("original", "id", "start"), [(each.id, each.id, each.cut.start) for each in rewinds])

    def dropped(
        table_name: str, columns: str, workflow: str = "workflow_uuid", step: str = "function_id"
    ) -> Sql:
        return sql(
            f"IN (SELECT {columns} FROM {{cuts}} JOIN @{table_name} t ON t.{workflow} = m.id"
            f" WHERE t.{step} IS NOT NULL AND NOT {{kept}})",
            cuts=cuts,
            kept=is_kept(sql(f"t.{step}")),
        )

    keys = dropped("workflow_events_history", "t.workflow_uuid, t.key")
    steps = "t.workflow_uuid, t.function_id"
    return [
        sql("DELETE FROM @workflow_events WHERE (workflow_uuid, key) {keys}", keys=keys),
        kept_events(db.schema, cuts, sql("(e.id, e.key) {keys}", keys=keys)),
        # Go writes the end of a stream bare, and the others as portable JSON.
        sql(
            "DELETE FROM @streams WHERE workflow_uuid {in_ids} AND (workflow_uuid, function_id) {dropped}"
            " AND (value = {bare} OR value = {quoted} AND serialization = 'portable_json')",
            in_ids=in_ids,
            dropped=dropped("streams", steps),
            bare=STREAM_END,
            quoted=f'"{STREAM_END}"',
        ),
        sql(
            "DELETE FROM @workflow_events_history WHERE (workflow_uuid, function_id) {dropped}",
            dropped=dropped("workflow_events_history", steps),
        ),
        sql(
            "DELETE FROM @notifications WHERE message_uuid {read}",
            read=dropped("notifications", "t.message_uuid", "destination_uuid", "consumed_by_function_id"),
        ),
        sql("DELETE FROM @workflow_output WHERE workflow_uuid {in_ids}", in_ids=in_ids),
    ]

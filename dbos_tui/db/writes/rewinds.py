"""Rewinding finished workflows that the transaction has locked."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from dbos_tui.db.connection import Connection, in_batches
from dbos_tui.db.schema import Schema
from dbos_tui.db.sql import Sql, sql
from dbos_tui.db.writes.forks import events_as_of
from dbos_tui.db.writes.locks import ROWS_PER_STATEMENT
from dbos_tui.db.writes.rows import values_table
from dbos_tui.db.writes.statuses import enqueue_again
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
    start: int
    version: str | None


def rewind_workflows(db: Connection, rewinds: Sequence[Rewind]) -> None:
    alike = defaultdict(list)
    for rewind in rewinds:
        alike[rewind.start, rewind.version].append(rewind.id)
    for (start, version), ids in alike.items():
        for batch in in_batches(ids, ROWS_PER_STATEMENT):
            db.run(_discard(db.schema, batch, start))
        enqueue_again(db, ids, {"output": None, "error": None, "application_version": version})


def _discard(schema: Schema, ids: Sequence[str], start: int) -> list[Sql]:
    later = sql("workflow_uuid IN {ids} AND function_id >= {start}", ids=ids, start=start)
    set_later = sql("IN (SELECT workflow_uuid, key FROM @workflow_events_history WHERE {later})", later=later)
    cuts = values_table(("original", "id", "start"), [(each, each, start) for each in ids])
    return [
        sql("DELETE FROM @workflow_events WHERE (workflow_uuid, key) {set_later}", set_later=set_later),
        events_as_of(schema, cuts, sql("(e.id, e.key) {set_later}", set_later=set_later)),
        # Go writes the end of a stream bare, and the others as portable JSON.
        sql(
            "DELETE FROM @streams WHERE {later}"
            " AND (value = {bare} OR value = {quoted} AND serialization = 'portable_json')",
            later=later,
            bare=STREAM_END,
            quoted=f'"{STREAM_END}"',
        ),
        sql("DELETE FROM @operation_outputs WHERE {later}", later=later),
        sql("DELETE FROM @workflow_events_history WHERE {later}", later=later),
        sql(
            "DELETE FROM @notifications WHERE destination_uuid IN {ids}"
            " AND (consumed_by_function_id >= {start} OR NOT consumed)",
            ids=ids,
            start=start,
        ),
        sql("DELETE FROM @workflow_output WHERE workflow_uuid IN {ids}", ids=ids),
    ]

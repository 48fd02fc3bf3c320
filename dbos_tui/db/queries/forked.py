"""Which workflows have been forked, on schemas that do not mark the original."""

from collections.abc import Sequence

from dbos_tui.db.reader import Reader, in_batches
from dbos_tui.db.sql import sql


def unmarked_originals(db: Reader, ids: Sequence[str]) -> set[str]:
    schema = db.schema
    if schema.has("workflow_status", "was_forked_from") or not schema.has("workflow_status", "forked_from"):
        return set()
    statement = "SELECT DISTINCT ws.forked_from FROM @workflow_status ws WHERE ws.forked_from IN {ids}"
    found = db.run([sql(statement, ids=batch) for batch in in_batches(ids)])
    return {row["forked_from"] for rows in found for row in rows}
